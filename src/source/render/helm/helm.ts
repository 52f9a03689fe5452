import { join, resolve } from "node:path";
import type { Manifest } from "../../../resource/object.ts";
import { splitDocuments } from "../../split.ts";
import { capabilitiesFor, type Job } from "../job.ts";
import { OutputReading } from "../output.ts";
import { kindOf, nameOf } from "../place.ts";
import type { Capabilities, HelmOptions } from "../source.ts";
import { withDependencies } from "./dependencies.ts";
import { valueArguments } from "./values.ts";

const MISSING_DEPENDENCY = /missing in charts\/ directory/;

export async function renderChart(options: HelmOptions, job: Job): Promise<Manifest[]> {
  const { place, workspace, expand } = job;
  const { context } = workspace;
  const values = await valueArguments(options, job);
  const flags = templateFlags(
    options,
    expand(options.namespace || context.namespace),
    await capabilitiesFor(options, job),
  );
  // Rendering needs no cluster, and Helm would complain about the permissions of the user's kubeconfig.
  const env = { KUBECONFIG: join(await workspace.scratch(), "no-kubeconfig"), HELM_DEBUG: undefined };
  const release = expand(options.releaseName || context.name);
  const template = (chart: string) =>
    workspace.attempt("helm", ["template", ...flags, ...values, "--", release, chart], { env });

  const isFolder = (await kindOf(place.path)) === "folder";
  let exit = await template(resolve(place.path));
  if (!exit.ok && isFolder && MISSING_DEPENDENCY.test(exit.stderr)) {
    exit = await template(await withDependencies(job, options.passCredentials));
  }
  workspace.relay("helm", exit);
  const name = nameOf(place, place.path);
  const output = workspace.outputOf(exit, `helm could not render ${name}`);
  // Helm starts a template's path with the chart's name, which its folder need not have.
  return manifestsIn(output, name, (template) => (isFolder ? join(name, template.replace(/^[^/]*\//, "")) : template));
}

/** Each value is joined to its flag, so that none can be taken for a flag of its own. */
function templateFlags(options: HelmOptions, namespace: string, { kubeVersion, apiVersions }: Capabilities): string[] {
  return [
    `--namespace=${namespace}`,
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
    ...(options.skipCrds ? [] : ["--include-crds"]),
    ...(options.skipTests ? ["--skip-tests"] : []),
    ...(options.skipSchemaValidation ? ["--skip-schema-validation"] : []),
  ];
}

function manifestsIn(output: string, chart: string, pathOf: (template: string) => string): Manifest[] {
  const reading = new OutputReading();
  let file = chart;
  const manifests = Array.from(splitDocuments(output, chart)).flatMap(({ text }) => {
    // Of a file of CRDs, only the first document is marked.
    const template = /^\s*# Source: (.+)/.exec(text)?.[1];
    if (template) file = pathOf(template);
    return reading.takeOutput(text, file);
  });
  return reading.finish(manifests);
}
