/** Renders a chart as a real install or upgrade would: by Helm's dry run, against a stand-in for the cluster. */

import { join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { toApiNames } from "../../../core/identity.ts";
import { getList, getText, toJson } from "../../../core/json.ts";
import type { Manifest } from "../../../core/object.ts";
import { findSecretValues } from "../../../core/redact.ts";
import { type HelmRelease, isCrdsPath, isFromCrds, isReleaseObject, type ReleaseRef } from "../../../core/release.ts";
import type { HelmOptions } from "../../source.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { RenderJob } from "../job.ts";
import { getDefinedKinds, type StubApiState, startStubApiServer } from "./api-server.ts";
import { type ChartNaming, type ChartOutput, type ChartView, parseHelmOutput, parseRelease } from "./chart.ts";
import type { ChartFiles } from "./files.ts";
import type { ChartValues } from "./values.ts";

/** A chart that is to be rendered, with its options and values. */
export interface ChartJob extends RenderJob {
  readonly repoURL: string | undefined;
  readonly release: ReleaseRef;
  readonly naming: ChartNaming;
  readonly options: HelmOptions;
  readonly values: ChartValues;
  /** The plain text of its own `values.yaml`, if that is encrypted. */
  readonly plainDefaults?: Buffer;
}

/** All that a run of Helm is given, apart from the cluster. */
interface HelmInvocation extends ChartJob {
  readonly path: string;
  readonly files: ChartFiles;
  /** What an earlier run with the same values gave, which saves asking for the CRDs again. */
  readonly earlier?: ChartOutput;
}

const UNSERVED_KIND = /no matches for kind \\?"(\w+)\\?" in version \\?"([^"\\]+)/g;
const NO_SERVER_DRY_RUN = /invalid argument "server" for "--dry-run"/;
/** What Helm says of every dry run with CRDs, and which does not hold for this one. */
const CRD_WARNING = /^.*contains CRDs\. Rendering may fail.*\n/m;

/** Helm's settings that would lead it to another cluster or another store of releases. */
const CLUSTER_SETTINGS = /^HELM_(?:KUBE|DRIVER|NAMESPACE|DEBUG)/;

async function buildHelmEnv(workspace: Workspace, url: string): Promise<Record<string, string | undefined>> {
  const clusters = [{ name: "stand-in", cluster: { server: url } }];
  const contexts = [{ name: "stand-in", context: { cluster: "stand-in" } }];
  const file = await workspace.write(toJson({ clusters, contexts, "current-context": "stand-in" }));
  const kubeconfig = join(await workspace.ensureScratch(), file);
  const unset = Object.keys(workspace.env).filter((name) => CLUSTER_SETTINGS.test(name));
  return {
    ...Object.fromEntries(unset.map((name) => [name, undefined])),
    KUBECONFIG: kubeconfig,
    // Under a file, where Helm can write none of its cache. It does without, and saves a sync to disk for each API.
    KUBECACHEDIR: join(kubeconfig, "cache"),
    HELM_QPS: "1000",
    HELM_BURST_LIMIT: "1000",
  };
}

const withApis = (view: StubApiState, added: readonly string[]): StubApiState => ({
  ...view,
  apis: { ...view.apis, apiVersions: [...new Set([...view.apis.apiVersions, ...added])] },
});

/**
 * Runs Helm against the stub API server. Helm fails on an object whose kind is not served. The engine waits for such a
 * kind, as one that a declared CRD or an operator will add, so Helm is then told that it is there.
 */
async function runHelm(run: HelmInvocation, view: StubApiState, command: readonly string[]) {
  const { workspace, release, options, values, path } = run;
  const args = [
    ...[...command, "--dry-run=server", "--disable-openapi-validation", `--namespace=${release.namespace}`],
    ...(options.skipSchemaValidation ? ["--skip-schema-validation"] : []),
    ...[...values.flags, "--", release.name, path],
  ];
  const lookUp: StubApiState["lookUp"] = async (query) => {
    const objects = await view.lookUp(query);
    // Helm's errors may quote what a chart has looked up.
    for (const { text } of findSecretValues(objects)) workspace.hide(text);
    return objects;
  };
  const server = await startStubApiServer(release, { ...view, lookUp });
  workspace.alias(server.url, "");
  const exit = await buildHelmEnv(workspace, server.url)
    .then((env) => workspace.run("helm", args, { env }))
    .finally(server.close);
  if (server.failure !== undefined) throw server.failure;
  if (NO_SERVER_DRY_RUN.test(exit.stderr))
    throw new FairleadError("input", "Deploying a chart needs Helm 3.13 or later.");
  const unserved = [...exit.stderr.matchAll(UNSERVED_KIND)]
    .flatMap(([, kind, apiVersion = ""]) => [apiVersion, `${apiVersion}/${kind}`])
    .filter((name) => !view.apis.apiVersions.includes(name));
  if (!exit.ok && unserved.length > 0) return runHelm(run, withApis(view, unserved), command);
  return { ...exit, stderr: exit.stderr.replace(CRD_WARNING, ""), ownershipChecks: server.ownershipChecks };
}

/** Renders a chart's CRDs. Only `helm template` says which subcharts' CRDs the values switch on. */
async function renderCrds(run: HelmInvocation, view: ChartView): Promise<Manifest[]> {
  const hasCrds = Object.keys(run.files).some((path) => isCrdsPath(`chart/${path}`));
  if (run.options.skipCrds || !hasCrds) return [];
  const { kubeVersion, apiVersions } = view.apis;
  const command = [
    ...["template", "--include-crds", ...(view.previousVersion === undefined ? [] : ["--is-upgrade"])],
    // For Helm 3, which does not ask the server.
    ...[`--kube-version=${kubeVersion}`, ...apiVersions.map((name) => `--api-versions=${name}`)],
  ];
  const exit = await runHelm(run, { ...view, toleratesUnknownApis: true }, command);
  return parseHelmOutput(
    run.workspace.requireOutput(exit, `helm could not render ${run.naming.chart}`),
    run.naming,
    isCrdsPath,
  );
}

interface ChartDryRun {
  readonly release: HelmRelease;
  readonly manifests: Manifest[];
  /** The APIs that the chart's own CRDs add. */
  readonly ownApiVersions: string[];
}

export async function dryRunChart(given: HelmInvocation, view: ChartView): Promise<ChartDryRun> {
  const { workspace, naming, options } = given;
  const base = view.baseValues ? [`--values=${await workspace.writeInMemory(toJson(view.baseValues))}`] : [];
  const run = { ...given, values: { flags: [...base, ...given.values.flags] } };
  // A real install creates the CRDs before it renders.
  const crds = given.earlier?.manifests.filter(isFromCrds) ?? (await renderCrds(run, view));
  const ownKinds = crds.flatMap(({ object }) => getDefinedKinds(object));
  const ownApiVersions = ownKinds.flatMap(toApiNames);
  const withCrds = withApis({ ...view, kinds: [...view.kinds, ...ownKinds] }, ownApiVersions);
  const command = view.previousVersion === undefined ? ["install"] : ["upgrade", "--reset-values"];
  const exit = await runHelm(run, withCrds, [...command, "--output=json"]);
  const printed: HelmRelease = JSON.parse(
    workspace.requireOutputAndWarn("helm", exit, `helm could not render ${naming.chart}`),
  );
  // Helm has fetched a URL by itself, or a release has had these values since before they were decrypted.
  if (getText(printed.config, "sops", "mac")) {
    const remedy = "Put secrets:// before the URL of an encrypted value file, and do not reuse values that hold one";
    throw new FairleadError("input", `The values of ${naming.chart} hold SOPS ciphertext. ${remedy}.`);
  }
  const hooks = printed.hooks?.filter((hook) => !(options.skipTests && getList(hook, "events").includes("test")));
  const release = { ...printed, hooks };
  const manifests = parseRelease(release, naming);
  // A lookup that was taken for a question of ownership has found nothing, and the chart would make a new password.
  if (exit.ownershipChecks > manifests.filter(isReleaseObject).length) {
    throw new FairleadError("failed", "This version of Helm looks objects up in a way that Fairlead cannot follow.");
  }
  return { release, manifests: [...crds, ...manifests], ownApiVersions };
}
