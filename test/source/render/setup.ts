import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect } from "vitest";
import { FairleadError, type RenderContext, render, type Source } from "../../../src/index.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { findJsonnet, findProgram } from "../../support/programs.ts";

const [helm, ...others] = await Promise.all([
  findProgram("helm"),
  findProgram("kustomize"),
  findProgram("sops"),
  findJsonnet(),
]);

export const PATH = [...[helm, ...others].map((path) => dirname(path)), process.env.PATH].join(delimiter);

export type Env = Record<string, string>;

/** None of the developer's settings, logins or caches. */
export function freshEnv(): Env & { HOME: string; PATH: string } {
  return { PATH, HOME: folderWith(), GIT_CONFIG_NOSYSTEM: "1" };
}

export async function rendered(source: Source, context: Partial<RenderContext> = {}) {
  const warnings: string[] = [];
  const onWarning = (message: string) => warnings.push(message);
  const result = await render(source, { name: "shop", namespace: "prod", env: freshEnv(), onWarning, ...context });
  const objects = result.manifests.map(({ object }) => object);
  return { ...result, objects, names: objects.map(({ metadata }) => metadata.name), warnings };
}

export async function refusal(source: unknown, context?: Partial<RenderContext>): Promise<string> {
  const error = await rendered(source as Source, context).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(FairleadError);
  return (error as FairleadError).message;
}

export function configMap(name: string): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
}

/** The files of a chart whose one ConfigMap shows what it was rendered with. */
export function chart(folder: string, { name = "web", version = "1.0.0", extra = "" } = {}): Record<string, string> {
  return {
    [`${folder}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: ${version}\n${extra}`,
    [`${folder}/values.yaml`]: "{}\n",
    [`${folder}/templates/shown.yaml`]: `${configMap("{{ .Release.Name }}-{{ .Chart.Name }}")}data:
  values: {{ toJson .Values | quote }}
  chart: {{ .Chart.Version }}
  namespace: {{ .Release.Namespace }}
  kube: {{ .Capabilities.KubeVersion.Version }}
  widgets: {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" | quote }}
  leases: {{ .Capabilities.APIVersions.Has "coordination.k8s.io/v1/Lease" | quote }}
`,
  };
}

export function packaged(name: string, version: string): string {
  const cwd = folderWith(chart("chart", { name, version }));
  execFileSync(helm, ["package", "chart"], { cwd, env: freshEnv() });
  return join(cwd, `${name}-${version}.tgz`);
}

export function filesOf(folder: string): Record<string, string> {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const read = (path: string, isFile: boolean) => [path, isFile ? readFileSync(path, "utf8") : ""];
  return Object.fromEntries(entries.map((entry) => read(join(entry.parentPath, entry.name), entry.isFile())));
}

/** An environment in which the program notes its arguments, as the process list would show them. */
export function spyingOn(program: string): { env: Env; argumentsSeen(): string } {
  const folder = folderWith();
  const script = `#!/bin/sh\necho "$@" >> '${folder}/seen'\nPATH='${PATH}' exec ${program} "$@"\n`;
  writeFileSync(join(folder, program), script, { mode: 0o755 });
  return {
    env: { ...freshEnv(), PATH: folder + delimiter + PATH },
    argumentsSeen: () => readFileSync(join(folder, "seen"), "utf8"),
  };
}

export function repository(files: Record<string, string>) {
  const folder = folderWith(files);
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  const env = freshEnv();
  const git = (...args: string[]) =>
    execFileSync("git", [...identity, ...args], { cwd: folder, env, stdio: "pipe" })
      .toString()
      .trim();
  const commit = (changes: Record<string, string> = {}) => {
    for (const [name, text] of Object.entries(changes)) writeFileSync(join(folder, name), text);
    git("add", "--all");
    git("commit", "--allow-empty", "--message=Change");
    return git("rev-parse", "HEAD");
  };
  git("init", "--initial-branch=main");
  return { folder, url: `file://${folder}`, git, commit, first: commit() };
}
