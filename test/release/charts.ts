import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, inject } from "vitest";
import { render } from "../../src/index.ts";
import { test as base, type TestApp } from "../support/app.ts";
import { annotated, secret } from "../support/objects.ts";
import { findProgram } from "../support/programs.ts";

/** `chart` is a chart in a new folder, which Fairlead and Helm deploy as the release `shop` in the namespace of `app`. */
export const test = base.extend<{ chart: TestChart }>({
  chart: async ({ app }, use) => use(await TestChart.open(app)),
});

/** Templates are written as JSON, so their own texts go in backticks. */
const asText = (content: unknown) => (typeof content === "string" ? content : JSON.stringify(content));

export function chartFiles(templates: unknown[], more: Record<string, unknown> = {}): Record<string, string> {
  const files = {
    "Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
    "templates/all.yaml": templates.map(asText).join("\n---\n"),
    ...more,
  };
  return Object.fromEntries(Object.entries(files).map(([path, content]) => [path, asText(content)]));
}

export const when = (condition: string, template: unknown) => `{{ if ${condition} }}\n${asText(template)}\n{{ end }}`;

export function helmHook(events: string, target, more: { weight?: number; policy?: string; logs?: string } = {}) {
  const annotations = {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": more.weight?.toString(),
    "helm.sh/hook-delete-policy": more.policy,
    "helm.sh/hook-output-log-policy": more.logs,
  };
  return annotated(JSON.parse(JSON.stringify(annotations)), target);
}

/** A password that is new at every render. */
export const RANDOM = secret("random", { token: "{{ randAlphaNum 20 }}" });

/** A password that `lookup` keeps, as databases' charts have. */
export const KEPT = secret("kept", {
  password:
    "{{ dig `data` `password` (randAlphaNum 20 | b64enc) (lookup `v1` `Secret` .Release.Namespace `kept`) | b64dec }}",
});

export class TestChart {
  readonly app: TestApp;
  readonly folder: string;
  /** The path of the `helm` that both tools use. */
  program: string;

  private constructor(app: TestApp, folder: string, program: string) {
    this.app = app;
    this.folder = folder;
    this.program = program;
  }

  static async open(app: TestApp) {
    const folder = await mkdtemp(join(tmpdir(), "fairlead-chart-"));
    app.afterwards(() => rm(folder, { recursive: true, force: true }));
    return new TestChart(app, folder, await findProgram("helm"));
  }

  get path() {
    return join(this.folder, "chart");
  }

  async write(templates: unknown[], more: Record<string, unknown> = {}) {
    for (const [path, text] of Object.entries(chartFiles(templates, more))) {
      await mkdir(dirname(join(this.path, path)), { recursive: true });
      await writeFile(join(this.path, path), text);
    }
  }

  get env() {
    const home = { HELM_CACHE_HOME: this.folder, HELM_CONFIG_HOME: this.folder, KUBECACHEDIR: "/dev/null/none" };
    return {
      ...process.env,
      ...home,
      KUBECONFIG: inject("kubeconfig"),
      PATH: `${dirname(this.program)}:${process.env.PATH}`,
    };
  }

  /** As docs/reference/library.md shows it. */
  async render(values?: object, { client = this.app.client, helm = {}, ...context }: Record<string, unknown> = {}) {
    const { name, namespace } = this.app;
    const source = { path: this.path, helm: { valuesObject: values, ...helm } };
    const given = { name, namespace, env: this.env, capabilities: () => client.capabilities(), ...context };
    return (await render(source, given)).manifests;
  }

  async trySync(values?: object, options: object = {}, context: object = {}) {
    return this.app.trySync([], { manifests: await this.render(values, context), prune: true, ...options });
  }

  async sync(values?: object, options: object = {}, context: object = {}) {
    const result = await this.trySync(values, options, context);
    expect(result.outcome, result.message).toBe("succeeded");
    return result;
  }

  async rollback(revision?: number) {
    const { name, namespace, client } = this.app;
    const result = await client.rollback({ name, namespace, revision, settle: 0 });
    expect(result?.outcome, result?.message).toBe("succeeded");
    return result;
  }

  async helm(...args: string[]) {
    const all = [...args, "--namespace", this.app.namespace];
    return (await promisify(execFile)(this.program, all, { env: this.env })).stdout;
  }

  helmUpgrade(values: object = {}, ...flags: string[]) {
    const sets = Object.entries(values).map(([key, value]) => `--set=${key}=${value}`);
    return this.helm("upgrade", "--install", "shop", this.path, "--disable-openapi-validation", ...sets, ...flags);
  }

  /** As in `["1 superseded", "2 deployed"]`. */
  async helmHistory() {
    const revisions = JSON.parse(await this.helm("history", "shop", "--output=json"));
    return revisions.map(({ revision, status }) => `${revision} ${status}`);
  }

  async helmValues() {
    return JSON.parse(await this.helm("get", "values", "shop", "--output=json"));
  }

  async data(id: string) {
    return (await this.app.get(id))?.data;
  }

  async uid(id: string) {
    return (await this.app.get(id))?.metadata.uid;
  }

  get warnings() {
    return this.app.events.flatMap((event) => (event.type === "warning" ? event.message : []));
  }
}
