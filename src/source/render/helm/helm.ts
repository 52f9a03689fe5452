import { join, resolve } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { digestOf } from "../../../resource/json.ts";
import type { Manifest } from "../../../resource/object.ts";
import type { ClusterApis } from "../../../resource/release.ts";
import { capabilitiesFor, type Job, renderForRelease } from "../job.ts";
import { kindOf, nameOf } from "../place.ts";
import type { HelmOptions } from "../source.ts";
import type { ChartOutput, ChartView, LoadedChart } from "./chart.ts";
import { withDependencies } from "./dependencies.ts";
import { type DryRun, dryRunChart } from "./dry-run.ts";
import { readChartCredentials, readChartFiles } from "./files.ts";
import { parseOutput } from "./output.ts";
import { checkPatches } from "./patch-list.ts";
import { type ChartValues, gatherValues, hideValues } from "./values.ts";

const MISSING_DEPENDENCY = /missing in charts\/ directory/;

type ChartJob = Job & Pick<DryRun, "release" | "naming" | "options"> & { readonly values: ChartValues };

/** With a cluster, the chart is rendered for its release. With none, it is rendered as a first install that finds nothing. */
export async function renderChart(options: HelmOptions, given: Job): Promise<Manifest[]> {
  const { place, workspace, expand } = given;
  const { context } = workspace;
  const chart = nameOf(place, place.path);
  workspace.hideOnDemand(() => readChartCredentials(place.path));
  const isFolder = (await kindOf(place.path)) === "folder";
  // Helm starts a template's path with the chart's name, which its folder need not have.
  const fileOf = (template: string): string => (isFolder ? join(chart, template.replace(/^[^/]*\//, "")) : template);
  const release = {
    name: expand(options.releaseName || context.name),
    namespace: expand(options.namespace || context.namespace) || "default",
  };
  const job = { ...given, options, release, naming: { chart, fileOf }, values: await gatherValues(options, given) };
  const cluster = await context.capabilities?.();
  const apis = capabilitiesFor(options, cluster, expand);
  if (!cluster?.renderRelease) return templateChart(job, apis);

  // Helm's own list has the built-in API versions whatever it is told, and a chart with `apiVersions` relies on that.
  const builtIn = cluster.apiVersions.filter((each) => /^(?:(?:[a-z]+|[a-z.]+\.k8s\.io)\/)?v\d\w*$/.test(each));
  const apiVersions = [...new Set([...apis.apiVersions, ...builtIn])];
  return renderForRelease(cluster.renderRelease, await loadChart(job, { ...apis, apiVersions }), job);
}

/** Runs Helm on the chart or, if that lacks its dependencies, on a copy that has them. */
function withChartPath(job: ChartJob): <T>(run: (path: string) => Promise<T>) => Promise<T> {
  let copy: Promise<string> | undefined;
  return async (run) => {
    if (copy) return run(await copy);
    try {
      return await run(resolve(job.place.path));
    } catch (error) {
      const lacksDependency = error instanceof FairleadError && MISSING_DEPENDENCY.test(error.message);
      if (!lacksDependency || (await kindOf(job.place.path)) !== "folder") throw error;
      copy = withDependencies(job, job.options.passCredentials);
      return run(await copy);
    }
  };
}

async function loadChart(job: ChartJob, apis: ClusterApis): Promise<LoadedChart> {
  const { place, workspace, release, naming, options, values } = job;
  const own = await readChartFiles(place.path);
  const switches = [Boolean(options.skipCrds), Boolean(options.skipTests)];
  const patches = checkPatches(workspace.context.patches ?? []).map(({ origin: _origin, ...patch }) => patch);
  const run = withChartPath(job);
  /** By the digest of their base values. */
  const outputs = new Map<string, ChartOutput>();
  const render = async (view: ChartView, path: string): Promise<ChartOutput> => {
    const isSelfContained = path === resolve(place.path);
    const files = isSelfContained ? own : await readChartFiles(path);
    const key = digestOf(view.baseValues);
    hideValues(view.baseValues, workspace);
    const dryRun = {
      workspace,
      release,
      naming,
      options,
      values: values.flags,
      path,
      files,
      earlier: outputs.get(key),
    };
    const subchartFiles = Object.entries(files).filter(([file]) => /^charts\/.*(?<!\/Chart\.lock)$/.test(file));
    const subcharts = digestOf([Object.fromEntries(subchartFiles), switches]);
    const output = { ...(await dryRunChart(dryRun, view)), isSelfContained, subcharts };
    outputs.set(key, output);
    return output;
  };
  return {
    ...{ release, apis, hasValues: values.flags.length > 0 },
    digests: { files: digestOf([own, switches]), values: values.digest, patches: digestOf(patches) },
    render: (view) => run((path) => render(view, path)),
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
  const env = { KUBECONFIG: join(await workspace.scratch(), "no-kubeconfig"), HELM_DEBUG: undefined };
  return withChartPath(job)(async (path) => {
    const exit = await workspace.attempt("helm", ["template", ...flags, "--", release.name, path], { env });
    workspace.relay("helm", exit);
    return parseOutput(workspace.outputOf(exit, `helm could not render ${naming.chart}`), naming);
  });
}
