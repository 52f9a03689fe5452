import { realpath, rm, writeFile } from "node:fs/promises";
import { basename, join, relative, sep } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { fieldsAt, listAt, toJson } from "../../../resource/json.ts";
import type { Manifest } from "../../../resource/object.ts";
import type { ClusterApis } from "../../../resource/release.ts";
import { readArgoConfig } from "../../argocd-config.ts";
import { isLfsPointerFile, LFS_POINTER } from "../../lfs-pointer.ts";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { refuseChartGaps } from "../chart-gaps.ts";
import { kustomizationIn } from "../detect.ts";
import { gitEnvironment } from "../git/environment.ts";
import { capabilitiesFor, type Job, renderForRelease } from "../job.ts";
import { OutputReading } from "../output.ts";
import { confine, kindOf, nameOf, refuseGap } from "../place.ts";
import type { KustomizeOptions, RenderContext } from "../source.ts";
import type { Witness } from "../tenant.ts";
import { editsFor } from "./edits.ts";
import { loadKustomization } from "./inflation.ts";
import { loginsFor, repositoryOf } from "./remotes.ts";
import { readSecretInputs } from "./secrets.ts";
import { shadow } from "./shadow.ts";
import { type Survey, survey } from "./survey.ts";

export async function renderKustomization(given: KustomizeOptions, job: Job): Promise<Manifest[]> {
  const { place, workspace } = job;
  if (given.version) workspace.warn("kustomize.version is ignored: the kustomize on the PATH is used.");
  const file = (await kustomizationIn(place.path)) ?? place.path;
  const options = { ...given, components: await componentsOf(given, job) };
  const { patches = [], components } = options;
  const found = await survey(place, { patches, components });
  const { folders, remotes, mayHaveCharts } = found;
  workspace.hideOnDemand(() => readSecretInputs(place, found, { patches }));
  const flags = await buildFlags(workspace.context);
  if (workspace.tenant?.witness) tell(workspace.tenant.witness, found, flags);
  const inflatesCharts = mayHaveCharts && flags.some((flag) => /^--enable-helm(?:=true)?$/.test(flag));
  await refuseGaps(found, job);
  const edits = editsFor(options, job.expand);
  const failure = `kustomize could not render ${nameOf(place, place.path)}`;
  // Remote bases are fetched with git.
  const { tenant } = workspace;
  const logins = tenant && job.repoURL && remotes.length > 0 ? loginsFor(job.repoURL, remotes, tenant) : [];
  const env = await gitEnvironment(workspace, { logins, local: place.root === undefined });

  let folder = await realpath(place.path);
  // Kustomize writes edits, and the charts that it fetches, into the kustomizations' own folders.
  if (inflatesCharts || edits.length > 0 || patches.length > 0) {
    folder = await writableCopy(folder, folders, job);
    await replaceKustomization(join(folder, basename(file)), file, patches);
  }
  for (const args of edits)
    workspace.outputOf(await workspace.attempt("kustomize", args, { cwd: folder, env }), failure);
  const build = async (apis?: ClusterApis): Promise<Manifest[]> => {
    const args = ["build", ...(apis ? clusterFlags(apis) : []), ...flags, "--", folder];
    const exit = await workspace.attempt("kustomize", args, { cwd: place.root ?? ".", env });
    workspace.relay("kustomize", exit);
    const reading = new OutputReading();
    return reading.finish(reading.takeOutput(workspace.outputOf(exit, failure), nameOf(place, file)));
  };
  if (!inflatesCharts) return build();
  const cluster = await workspace.context.capabilities?.();
  const apis = capabilitiesFor(options, cluster, job.expand);
  if (!cluster?.renderRelease) return build(apis);
  return renderForRelease(
    cluster.renderRelease,
    await loadKustomization(job, { options, survey: found, apis }, build),
    job,
  );
}

function tell(witness: Witness, { folders, paths, remotes, downloads }: Survey, flags: readonly string[]): void {
  for (const path of [...folders, ...paths]) witness.reads(path);
  // A base that is not in the repository may also be a misspelt path.
  for (const url of [...remotes.filter((base) => repositoryOf(base) || URL.canParse(base)), ...downloads])
    witness.fetches(url);
  // With plugins, or with no load restrictions, it can read what no survey finds.
  if (flags.some((flag) => !flag.startsWith("--enable-helm"))) witness.roams();
}

/** Kustomize fails on a file that it cannot find, but may take a pointer for content, and a chart as it finds it. */
async function refuseGaps({ paths, charts }: Survey, { place }: Job): Promise<void> {
  for (const path of new Set(paths)) {
    if (await isLfsPointerFile(path))
      throw new FairleadError("input", `${nameOf(place, path)}: this is ${LFS_POINTER}`);
  }
  for (const path of new Set(charts)) await refuseChartGaps({ ...place, path });
}

async function componentsOf({ components = [], ignoreMissingComponents }: KustomizeOptions, job: Job) {
  const { place, workspace } = job;
  const present: string[] = [];
  for (const component of components) {
    const path = await confine(place, join(place.path, component), `The component ${component}`);
    // `kustomize edit` would expand a glob, to folders that were not checked.
    if (/[*?[]/.test(component) && !component.includes("://")) {
      throw new FairleadError("input", `The component ${component} is a glob. Name each one.`);
    }
    // One that is missing may come with a later commit.
    workspace.tenant?.witness?.reads(path);
    if (ignoreMissingComponents) await refuseGap(place, path);
    if (!ignoreMissingComponents || (await kindOf(path))) present.push(component);
  }
  return present;
}

async function buildFlags({ config, kustomizeBuildOptions = [] }: RenderContext): Promise<string[]> {
  const configured = config === undefined ? undefined : (await readArgoConfig(config))["kustomize.buildOptions"];
  const flags = [...(configured?.match(/\S+/g) ?? []), ...kustomizeBuildOptions];
  // With no output to read, the app would look empty.
  const diverting = flags.find((flag) => /^(?:-[oh]|--(?:output|help)(?:=|$))/.test(flag));
  if (diverting) throw new FairleadError("input", `${diverting} cannot be one of Kustomize's build options.`);
  return flags;
}

function clusterFlags({ kubeVersion, apiVersions }: ClusterApis): string[] {
  const versions = apiVersions.map((version) => `--helm-api-versions=${version}`);
  return kubeVersion ? [`--helm-kube-version=${kubeVersion}`, ...versions] : versions;
}

async function writableCopy(folder: string, folders: readonly string[], { place, workspace }: Job): Promise<string> {
  const original = place.root ?? sep;
  const target = join(await workspace.scratch(), "copy");
  await shadow(original, target, folders);
  workspace.alias(place.root === undefined ? target : target + sep, "");
  return join(target, relative(original, folder));
}

/** The copy is made anew, since it may be a link to the user's file. */
async function replaceKustomization(copy: string, original: string, patches: readonly unknown[]): Promise<void> {
  const text = await readText(original);
  const [kustomization] = parseYaml(text, original);
  const patched = { ...fieldsAt(kustomization), patches: [...listAt(kustomization, "patches"), ...patches] };
  await rm(copy);
  await writeFile(copy, patches.length > 0 ? toJson(patched) : text);
}
