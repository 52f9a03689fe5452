/** Renders a Helm chart, fetching its dependencies if it lacks them. */

import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { basename, isAbsolute, join, resolve, sep } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { toDigest } from "../../../core/json.ts";
import type { Manifest } from "../../../core/object.ts";
import type { ClusterApis } from "../../../core/release.ts";
import { buildDependencies, LOCAL_DEPENDENCY, readDependencies } from "../../fetch/dependencies.ts";
import { isPackagedChart } from "../../fetch/fetch.ts";
import { readChartVersion } from "../../fetch/helm.ts";
import { confine, formatSourcePath, readPathType } from "../../fetch/source-dir.ts";
import { readText } from "../../parse/text.ts";
import { decryptFile } from "../../sops/decrypt.ts";
import { findFileToDecrypt } from "../../sops/file.ts";
import type { Source } from "../../source.ts";
import { mergeCapabilities, type Renderer, type RenderJob, renderForRelease } from "../job.ts";
import { type ChartOutput, type ChartView, type LoadedChart, parseHelmOutput } from "./chart.ts";
import type { ChartJob } from "./dry-run.ts";
import { dryRunChart } from "./dry-run.ts";
import { readChartCredentials, readChartFiles, refuseChartGaps } from "./files.ts";
import { recordChartInputs } from "./inputs.ts";
import { checkPatches } from "./patch-list.ts";
import { patchManifests } from "./patches.ts";
import { gatherValues, hideValues } from "./values.ts";

const DEFAULTS = "values.yaml";
const MISSING_DEPENDENCY = /missing in charts\/ directory/;

export const HELM: Renderer = {
  type: "Helm",
  block: "helm",
  needs: "Chart.yaml",
  appliesPatches: true,
  detect: async (path, isFolder) =>
    isFolder ? (await readPathType(join(path, "Chart.yaml"))) === "file" : isPackagedChart(path),
  async render(source, job) {
    await refuseChartGaps(job.dir);
    const manifests = await patchManifests(await renderChart(source, job), job);
    return { manifests, revision: job.dir.revision ?? (await readChartVersion(job.dir.path)) };
  },
  recordInputs: recordChartInputs,
};

/** Renders a chart for its release or, with no cluster, as a first install that finds nothing. */
async function renderChart({ repoURL, helm: options = {} }: Source, given: RenderJob): Promise<Manifest[]> {
  const { dir, workspace, expand } = given;
  const { context } = workspace;
  const chart = formatSourcePath(dir, dir.path);
  workspace.hideOnDemand(() => readChartCredentials(dir.path));
  const isFolder = (await readPathType(dir.path)) === "folder";
  // Helm starts a template's path with the chart's name, which its folder need not have.
  const fileOf = (template: string): string => (isFolder ? join(chart, template.replace(/^[^/]*\//, "")) : template);
  const release = {
    // A release's name may have no underscore, so it never has the Application's namespace.
    name: expand(options.releaseName || context.name).replaceAll(context.instanceName ?? context.name, context.name),
    namespace: expand(options.namespace || context.namespace) || "default",
  };
  const job = {
    ...given,
    repoURL,
    options,
    release,
    naming: { chart, fileOf },
    plainDefaults: await decryptDefaults(given),
    values: await gatherValues(options, given),
  };
  const cluster = await context.capabilities?.();
  const apis = mergeCapabilities(options, expand, cluster);
  if (!cluster?.renderRelease) return templateChart(job, apis);

  // Helm's own list has the built-in API versions whatever it is told, and a chart with `apiVersions` relies on that.
  const builtIn = cluster.apiVersions.filter((each) => /^(?:(?:[a-z]+|[a-z.]+\.k8s\.io)\/)?v\d\w*$/.test(each));
  const apiVersions = [...new Set([...apis.apiVersions, ...builtIn])];
  return renderForRelease(cluster.renderRelease, await loadChart(job, { ...apis, apiVersions }), workspace);
}

/** The plain text of the chart's own `values.yaml`, if that is encrypted. */
async function decryptDefaults({ dir, workspace }: RenderJob): Promise<Buffer | undefined> {
  const path = join(dir.path, DEFAULTS);
  const file = findFileToDecrypt(await readText(path).catch(() => ""), path);
  return file && decryptFile(file, workspace.cleanMessage(path), workspace);
}

/** The chart's path or, since Helm reads the defaults by itself, that of a copy in memory where they are decrypted. */
async function withPlainDefaults(chart: string, { plainDefaults, workspace, naming }: ChartJob): Promise<string> {
  if (!plainDefaults) return chart;
  const copy = await mkdtemp(join(await workspace.ensureTmpfs(), "chart-"));
  workspace.alias(copy, naming.chart);
  await cp(chart, copy, { recursive: true, dereference: true, filter: (path) => basename(path) !== ".git" });
  await rm(join(copy, DEFAULTS));
  await writeFile(join(copy, DEFAULTS), plainDefaults, { mode: 0o600 });
  return copy;
}

/** `chart` is a chart with its dependencies, and `path` is what Helm is given for it. */
type RunHelm<T> = (path: string, chart: string) => Promise<T>;

/** Runs Helm on the chart or, if that lacks its dependencies, on a copy that has them. */
function createChartRunner(job: ChartJob): <T>(run: RunHelm<T>) => Promise<T> {
  let copy: Promise<string> | undefined;
  return async (runHelm) => {
    const run = async (chart: string) => runHelm(await withPlainDefaults(chart, job), chart);
    if (copy) return run(await copy);
    try {
      return await run(resolve(job.dir.path));
    } catch (error) {
      const lacksDependency = error instanceof FairleadError && MISSING_DEPENDENCY.test(error.message);
      if (!lacksDependency || (await readPathType(job.dir.path)) !== "folder") throw error;
      copy = fetchDependencies(job);
      return run(await copy);
    }
  };
}

async function loadChart(job: ChartJob, apis: ClusterApis): Promise<LoadedChart> {
  const { dir, workspace, release, options, values } = job;
  const own = await readChartFiles(dir.path);
  const switches = [Boolean(options.skipCrds), Boolean(options.skipTests)];
  const patches = checkPatches(workspace.context.patches ?? []).map(({ origin: _origin, ...patch }) => patch);
  const run = createChartRunner(job);
  /** The outputs so far, by the digest of their base values. */
  const outputs = new Map<string, ChartOutput>();
  const render = async (view: ChartView, path: string, chart: string): Promise<ChartOutput> => {
    const isSelfContained = chart === resolve(dir.path);
    const files = isSelfContained ? own : await readChartFiles(chart);
    const key = toDigest(view.baseValues);
    hideValues(view.baseValues, workspace);
    const invocation = { ...job, path, files, earlier: outputs.get(key) };
    const subchartFiles = Object.entries(files).filter(([file]) => /^charts\/.*(?<!\/Chart\.lock)$/.test(file));
    const subcharts = toDigest([Object.fromEntries(subchartFiles), switches]);
    const output = { ...(await dryRunChart(invocation, view)), isSelfContained, subcharts };
    outputs.set(key, output);
    return output;
  };
  return {
    release,
    apis,
    hasValues: values.flags.length > 0,
    sensitiveValues: workspace.sensitiveValues,
    digests: { files: toDigest([own, switches]), values: values.digest, patches: toDigest(patches) },
    render: (view) => run((path, chart) => render(view, path, chart)),
  };
}

async function templateChart(job: ChartJob, { kubeVersion, apiVersions }: ClusterApis): Promise<Manifest[]> {
  const { workspace, release, naming, options, values } = job;
  // Each value is joined to its flag, so that none can be taken for a flag of its own.
  const flags = [
    `--namespace=${release.namespace}`,
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
    ...(options.skipCrds ? [] : ["--include-crds"]),
    ...(options.skipTests ? ["--skip-tests"] : []),
    ...(options.skipSchemaValidation ? ["--skip-schema-validation"] : []),
    ...values.flags,
  ];
  // Helm would complain about the permissions of the user's kubeconfig, which it does not need.
  const KUBECONFIG = join(await workspace.ensureScratch(), "no-kubeconfig");
  // So short a run spends a fifth of its time on collecting garbage, at Go's default.
  const env = { KUBECONFIG, HELM_DEBUG: undefined, GOGC: "400" };
  return createChartRunner(job)(async (path) => {
    const exit = await workspace.run("helm", ["template", ...flags, "--", release.name, path], { env });
    return parseHelmOutput(
      workspace.requireOutputAndWarn("helm", exit, `helm could not render ${naming.chart}`),
      naming,
    );
  });
}

/** Gives a copy of the chart with its dependencies in place. `helm dependency build` writes where it works. */
async function fetchDependencies({ dir, workspace, options, repoURL }: ChartJob): Promise<string> {
  const chart = resolve(dir.path);
  const dependencies = await readDependencies(chart, repoURL, workspace);
  const copies = join(await workspace.ensureScratch(), "copy");
  workspace.alias(copies + (dir.root === undefined ? "" : dir.root + sep), "");
  const folders = new Set([chart]);
  for (const { location } of dependencies.filter((each) => each.location.startsWith(LOCAL_DEPENDENCY))) {
    const path = location.slice(LOCAL_DEPENDENCY.length);
    const folder = await confine(dir, resolve(chart, path), `The dependency ${location}`);
    workspace.tenant?.recorder?.recordRead(folder);
    if (!isAbsolute(path) && (await readPathType(folder))) folders.add(folder);
  }
  // Each keeps its whole path, so that they find each other as before.
  const filter = (path: string) => basename(path) !== ".git" && path !== copies;
  for (const folder of folders) await cp(folder, join(copies, folder), { recursive: true, dereference: true, filter });
  const failure = `helm could not fetch the dependencies of ${formatSourcePath(dir, dir.path)}`;
  await buildDependencies(join(copies, chart), dependencies, workspace, { ...options, failure });
  return join(copies, chart);
}
