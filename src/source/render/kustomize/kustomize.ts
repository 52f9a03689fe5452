/** Renders a kustomization. One with charts is rendered as a chart is, so that their random values are kept in the same way. */

import { hash } from "node:crypto";
import { readFile, realpath } from "node:fs/promises";
import { basename, join, relative, resolve, sep } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { getFields, getList, toDigest, toJson } from "../../../core/json.ts";
import type { Manifest } from "../../../core/object.ts";
import type { ClusterApis } from "../../../core/release.ts";
import { confine, formatSourcePath, readPathType, refuseGap } from "../../fetch/source-dir.ts";
import { readArgoConfig } from "../../parse/config-files.ts";
import { KUSTOMIZATIONS } from "../../parse/files.ts";
import { isLfsPointerFile } from "../../parse/gaps.ts";
import { OutputParseContext, parseYaml } from "../../parse/manifests.ts";
import { readText } from "../../parse/text.ts";
import type { KustomizeOptions, RenderContext, Source } from "../../source.ts";
import type { InputRecorder } from "../../workspace/workspace.ts";
import type { ChartView } from "../helm/chart.ts";
import { createPointerError, readChartFiles, refuseChartGaps } from "../helm/files.ts";
import { mergeCapabilities, type Renderer, type RenderJob, renderForRelease } from "../job.ts";
import { buildEdits, copyWithLinks } from "./edits.ts";
import { inlineKsops } from "./ksops.ts";
import { FileOverlay } from "./overlay.ts";
import { RemoteBases } from "./remotes.ts";
import { findKustomization, type KustomizationScan, scanKustomization } from "./scan.ts";
import { readSecretInputs } from "./secrets.ts";

export const KUSTOMIZE: Renderer = {
  type: "Kustomize",
  block: "kustomize",
  needs: "kustomization.yaml",
  detect: async (path, isFolder) => isFolder && (await findKustomization(path)) !== undefined,
  render: async (source, job) => ({ manifests: await renderKustomization(source, job) }),
  async recordInputs({ kustomize: options = {} }, job, survey) {
    const read = (path: string): Promise<string> => {
      survey.recordRead(path);
      return readText(path);
    };
    const additions = { patches: options.patches, components: await resolveComponents(options, job) };
    const { folders, paths, charts, buildsPlugins } = await scanKustomization(job.dir, additions, read);
    // A base's folder may hold much that it does not name, such as other apps.
    const named = buildsPlugins ? [...folders, ...paths] : paths.filter((path) => !folders.includes(path));
    const files = folders.flatMap((folder) => KUSTOMIZATIONS.map((name) => join(folder, name)));
    for (const path of [...files, ...named, ...charts]) survey.recordRead(path);
  },
};

async function renderKustomization({ repoURL, kustomize: given = {} }: Source, job: RenderJob): Promise<Manifest[]> {
  const { dir, workspace } = job;
  const { tenant, context } = workspace;
  if (given.version) workspace.warn("kustomize.version is ignored: the kustomize on the PATH is used.");
  const file = (await findKustomization(dir.path)) ?? dir.path;
  const options = { ...given, components: await resolveComponents(given, job) };
  const { patches = [], components } = options;
  const overlay = new FileOverlay(job);
  const found = await scanKustomization(dir, { patches, components }, overlay.readText);
  const { folders, mayHaveCharts } = found;
  workspace.hideOnDemand(() => readSecretInputs(dir, found, { patches }));
  // Without its flags, Kustomize itself keeps what no scan can find inside the kustomization's folder.
  const flags = found.buildsPlugins && context.limits?.confinesBuiltPlugins ? [] : await readBuildFlags(context);
  const enablesHelm = flags.some((flag) => /^--enable-helm(?:=true)?$/.test(flag));
  const bases = new RemoteBases(job, repoURL, found, enablesHelm);
  bases.checkOwn();
  if (tenant?.recorder) recordInputs(tenant.recorder, found, flags);
  const inflatesCharts = mayHaveCharts && enablesHelm;
  await refuseGaps(found, job);
  const edits = buildEdits(options, job.expand);
  const failure = `kustomize could not render ${formatSourcePath(dir, dir.path)}`;
  await decryptInputs(found, overlay);
  const isInMemory = overlay.paths.length > 0;
  const ensureFolder = () => (isInMemory ? workspace.ensureTmpfs() : workspace.ensureScratch());
  // Kustomize hands a chart its values in a temporary file.
  const env = { ...(await bases.authorize()), ...(isInMemory && inflatesCharts && { TMPDIR: await ensureFolder() }) };

  let folder = await realpath(dir.path);
  // Kustomize writes edits, and the charts that it fetches, into the kustomizations' own folders.
  if (isInMemory || inflatesCharts || edits.length > 0 || patches.length > 0) {
    await addPatches(join(folder, basename(file)), file, patches, overlay);
    folder = await makeWritableCopy(join(await ensureFolder(), "copy"), folder, folders, overlay, job);
  }
  for (const args of edits)
    workspace.requireOutput(await workspace.run("kustomize", args, { cwd: folder, env }), failure);
  const build = async (apis?: ClusterApis): Promise<Manifest[]> => {
    const args = ["build", ...(apis ? toClusterFlags(apis) : []), ...flags, "--", folder];
    const exit = await workspace.run("kustomize", args, { cwd: dir.root ?? ".", env });
    const output = workspace.requireOutputAndWarn("kustomize", await bases.redact(exit), failure);
    const parsing = new OutputParseContext();
    return parsing.finish(parsing.parseOutput(output, formatSourcePath(dir, file)));
  };
  if (!inflatesCharts) return build();
  const cluster = await context.capabilities?.();
  const apis = mergeCapabilities(options, job.expand, cluster);
  if (!cluster?.renderRelease) return build(apis);

  // A local folder is the same one wherever it is checked out.
  const name = dir.root === undefined ? "kustomization" : `kustomization ${formatSourcePath(dir, dir.path)}`;
  const release = { name, namespace: context.namespace, isKustomization: true };
  const digests = { files: toDigest([options, await digestFiles(found)]), patches: "" };
  const output = { release: { ...release, version: 0 }, ownApiVersions: [], subcharts: "", isSelfContained: true };
  const render = async (view: ChartView) => ({ ...output, manifests: await build(view.apis) });
  const chart = { release, apis, hasValues: false, sensitiveValues: workspace.sensitiveValues, digests, render };
  return renderForRelease(cluster.renderRelease, chart, workspace);
}

function recordInputs(recorder: InputRecorder, scan: KustomizationScan, flags: readonly string[]): void {
  const { folders, paths, remotes, downloads, chartRepos } = scan;
  for (const path of [...folders, ...paths]) recorder.recordRead(path);
  for (const url of [...remotes, ...downloads, ...chartRepos]) recorder.recordFetch(url);
  // With plugins, or with no load restrictions, it can read what no scan finds.
  if (flags.some((flag) => !flag.startsWith("--enable-helm"))) recorder.markUnbounded();
}

/**
 * Throws if an input's content cannot be seen. Kustomize fails on a file that it cannot find, but may take a pointer
 * for content, and a chart as it finds it.
 */
async function refuseGaps({ paths, charts }: KustomizationScan, { dir }: RenderJob): Promise<void> {
  for (const path of new Set(paths)) if (await isLfsPointerFile(path)) throw createPointerError(dir, path);
  for (const path of new Set(charts)) await refuseChartGaps({ ...dir, path });
}

async function decryptInputs(
  { folders, paths, keptEncrypted }: KustomizationScan,
  overlay: FileOverlay,
): Promise<void> {
  for (const path of paths) if (!keptEncrypted.includes(resolve(path))) await overlay.decrypt(path);
  for (const folder of folders) await inlineKsops(folder, overlay);
}

async function resolveComponents({ components = [], ignoreMissingComponents }: KustomizeOptions, job: RenderJob) {
  const { dir, workspace } = job;
  const present: string[] = [];
  for (const component of components) {
    const path = await confine(dir, join(dir.path, component), `The component ${component}`);
    // `kustomize edit` would expand a glob, to folders that were not checked.
    if (/[*?[]/.test(component) && !component.includes("://")) {
      throw new FairleadError("input", `The component ${component} is a glob. Name each one.`);
    }
    // One that is missing may come with a later commit.
    workspace.tenant?.recorder?.recordRead(path);
    if (ignoreMissingComponents) await refuseGap(dir, path);
    if (!ignoreMissingComponents || (await readPathType(path))) present.push(component);
  }
  return present;
}

async function readBuildFlags({ config, kustomizeBuildOptions = [] }: RenderContext): Promise<string[]> {
  const configured = config === undefined ? undefined : (await readArgoConfig(config))["kustomize.buildOptions"];
  const flags = [...(configured?.match(/\S+/g) ?? []), ...kustomizeBuildOptions];
  // With no output to read, the app would look empty.
  const diverting = flags.find((flag) => /^(?:-[oh]|--(?:output|help)(?:=|$))/.test(flag));
  if (diverting) throw new FairleadError("input", `${diverting} cannot be one of Kustomize's build options.`);
  return flags;
}

function toClusterFlags({ kubeVersion, apiVersions }: ClusterApis): string[] {
  const versions = apiVersions.map((version) => `--helm-api-versions=${version}`);
  return kubeVersion ? [`--helm-kube-version=${kubeVersion}`, ...versions] : versions;
}

/** Copies the kustomizations to `target`, with the overlay's files, and gives the place of `folder` in the copy. */
async function makeWritableCopy(
  target: string,
  folder: string,
  folders: readonly string[],
  overlay: FileOverlay,
  { dir, workspace }: RenderJob,
) {
  const original = dir.root ?? sep;
  await copyWithLinks(original, target, [...folders, ...overlay.paths]);
  await overlay.writeInto(target, original);
  workspace.alias(dir.root === undefined ? target : target + sep, "");
  return join(target, relative(original, folder));
}

/** Adds patches to the kustomization at `path`. It is written anew even with none, as it may be a link to the user's file. */
async function addPatches(
  path: string,
  name: string,
  patches: readonly unknown[],
  overlay: FileOverlay,
): Promise<void> {
  const text = await overlay.readText(path);
  const [kustomization] = parseYaml(text, name);
  const patched = { ...getFields(kustomization), patches: [...getList(kustomization, "patches"), ...patches] };
  overlay.set(path, patches.length > 0 ? toJson(patched) : text);
}

/** A digest of the kustomizations and all that they name, as the output may show a value only as a salted hash. */
async function digestFiles({ folders, paths }: KustomizationScan): Promise<string> {
  const own = (await Promise.all(folders.map(findKustomization))).filter((file) => file !== undefined);
  const read = async (path: string): Promise<unknown> => {
    const kind = await readPathType(path);
    if (kind === "file") return hash("sha256", await readFile(path));
    return kind && !folders.includes(await realpath(path)) ? readChartFiles(path) : undefined;
  };
  return toDigest(await Promise.all([...own, ...paths, ...folders.map((folder) => join(folder, "charts"))].map(read)));
}
