/** Chooses the renderer for one source whose files are at hand, and runs it. */
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { getIn, isFields, mergePatch, toJson } from "../../core/json.ts";
import { fetchSource, isChartSource } from "../fetch/fetch.ts";
import { isOciSource } from "../fetch/oci/reference.ts";
import { formatSourcePath, readPathType, refuseGap, type SourceDir } from "../fetch/source-dir.ts";
import { KUSTOMIZATIONS } from "../parse/files.ts";
import { parseYaml } from "../parse/manifests.ts";
import { readText } from "../parse/text.ts";
import { checkSource, isBlank } from "../schema.ts";
import type { RenderContext, Rendered, Source, SourceType } from "../source.ts";
import type { InputSurvey, Workspace } from "../workspace/workspace.ts";
import { DIRECTORY } from "./directory.ts";
import { HELM } from "./helm/helm.ts";
import { createVariableExpander, type Renderer } from "./job.ts";
import { KUSTOMIZE } from "./kustomize/kustomize.ts";
import { enforceLimits, forbidsTool } from "./limits.ts";
import { discoverPlugin, PLUGIN } from "./plugin/renderer.ts";

/**
 * Every type of source. Where a folder's files allow several, the first wins. A new type is a file that exports a
 * `Renderer` and a row here, with its name and its options declared in source.ts and schema.ts.
 */
const RENDERERS: readonly Renderer[] = [KUSTOMIZE, HELM, DIRECTORY, PLUGIN];

/** What one source gave. It has no type if it only lends value files. */
export type RenderResult = Rendered & { readonly type?: SourceType };

export async function renderSource(given: Source, dir: SourceDir, workspace: Workspace): Promise<RenderResult> {
  const { context, tenant } = workspace;
  const detected = await detectRenderers(dir.path);
  tenant?.recorder?.recordRead(dir.path);
  const source = await readOverrides(given, dir, workspace);
  if (toJson(source).includes("ARGOCD_APP_REVISION")) tenant?.recorder?.markUnbounded();
  const expand = createVariableExpander(source, context, dir.revision);
  const job = { dir, workspace, expand, countCharts: () => countCharts(workspace) };
  const asked = findAskedRenderers(source);
  // As in Argo CD, a source that names no tool is offered to the plugins before its files decide.
  const discovered = asked.length === 0 ? await discoverPlugin(source, job) : undefined;
  context.onDetect?.(discovered || source.plugin ? PLUGIN.type : detected[0].type);
  const renderer = discovered ?? chooseRenderer(asked, detected, formatSourcePath(dir, dir.path));
  if (!renderer.appliesPatches && context.patches?.length && (await countCharts(workspace)) === 0) {
    workspace.warn("The patches have no effect: they are for a Helm chart, and no source is one.");
  }
  await enforceLimits(source, job);
  const why = forbidsTool(context.limits, renderer.block);
  // Argo CD would deploy the files as they are, and prune all that the tool had made.
  if (why) throw new FairleadError("input", `The source needs ${renderer.type}, and ${why}.`);
  const { revision = dir.revision, ...rendered } = await renderer.render(source, job);
  return { type: renderer.type, ...rendered, revision };
}

/** Records what `renderSource` would read, without rendering. The source's folder need not exist. */
export async function recordSourceInputs(given: Source, dir: SourceDir, workspace: Workspace, survey: InputSurvey) {
  const { context } = workspace;
  for (const name of [...KUSTOMIZATIONS, "Chart.yaml", ...listOverrideFiles(context)])
    survey.recordRead(join(dir.path, name));
  const source = await readOverrides(given, dir, workspace);
  const [asked] = findAskedRenderers(source);
  const mayBeDiscovered = !asked && Boolean(context.plugins?.length);
  if (mayBeDiscovered || toJson(source).includes("ARGOCD_APP_REVISION")) survey.markUnbounded();
  const expand = createVariableExpander(source, context, dir.revision);
  const renderer = asked ?? (await detectRenderers(dir.path))[0];
  await renderer.recordInputs(source, { dir, workspace, expand, countCharts: () => countCharts(workspace) }, survey);
}

type DetectedRenderers = readonly [Renderer, ...Renderer[]];

/** Every renderer that the files allow, the one that they suggest first. */
async function detectRenderers(path: string): Promise<DetectedRenderers> {
  const isFolder = (await readPathType(path)) === "folder";
  const fits = await Promise.all(RENDERERS.map((renderer) => renderer.detect(path, isFolder)));
  const [first = DIRECTORY, ...rest] = RENDERERS.filter((_, index) => fits[index]);
  return [first, ...rest];
}

/** The renderers for which a source has options. Empty ones say nothing, but `plugin: {}` asks for discovery. */
function findAskedRenderers(source: Source): Renderer[] {
  return RENDERERS.filter(({ block }) => (block === "plugin" ? source.plugin : !isBlank(source[block])));
}

/** Chooses a source's renderer. As in Argo CD, a block of options decides the type, or else the files do. */
function chooseRenderer(given: readonly Renderer[], detected: DetectedRenderers, name: string): Renderer {
  if (given.length > 1) {
    const blocks = given.map(({ block }) => block).sort();
    throw new FairleadError("input", `A source has one type, but this has ${blocks.join(" and ")} options.`);
  }
  const [chosen = detected[0]] = given;
  if (detected.includes(chosen)) return chosen;
  throw new FairleadError("input", `The source has ${chosen.block} options, but ${name} has no ${chosen.needs}.`);
}

function listOverrideFiles({ instanceName, name }: RenderContext): string[] {
  return [".argocd-source.yaml", `.argocd-source-${instanceName ?? name}.yaml`];
}

/** The source with the options of its folder's `.argocd-source.yaml` files merged in. */
async function readOverrides(given: Source, dir: SourceDir, workspace: Workspace): Promise<Source> {
  let source = given;
  for (const name of listOverrideFiles(workspace.context)) {
    const file = join(dir.path, name);
    if (await lstat(file).catch(() => undefined)) await refuseGap(dir, file);
    if ((await readPathType(file)) !== "file") continue;
    const [patch = {}] = parseYaml(await readText(file), file);
    if (!isFields(patch)) throw new FairleadError("input", `${file} must hold a mapping.`);
    const { directory, helm, kustomize, plugin } = checkSource(mergePatch(source, patch), file);
    if ((plugin?.name || "") !== (given.plugin?.name || "") || (given.plugin && !plugin)) {
      const rule = "A repository may set a plugin's env and parameters, but only the source itself names the plugin.";
      throw new FairleadError("input", `${file} changes which plugin is run. ${rule}`);
    }
    source = { ...given, directory, helm, kustomize, plugin };
    for (const field of findReplacedFields(given, patch))
      workspace.warn(`${file} replaces the ${field} that was given.`);
  }
  return source;
}

/** The given fields that an override file replaces. A list goes whole, so one parameter drops all the caller's. */
function findReplacedFields(given: unknown, patch: unknown, path: readonly string[] = []): string[] {
  if (isFields(patch))
    return Object.keys(patch).flatMap((key) => findReplacedFields(getIn(given, key), patch[key], [...path, key]));
  return path.length < 2 || isBlank(given) || toJson(given) === toJson(patch) ? [] : [path.join(".")];
}

/** How many of the app's sources are charts. Where their files are not at hand, each that may be one counts. */
async function countCharts(workspace: Workspace): Promise<number> {
  const isChart = async (source: Source): Promise<boolean> => {
    if (source.plugin) return false;
    if (isChartSource(source) && !isOciSource(source)) return true;
    // It only lends value files.
    if (source.ref && !(source.repoURL && source.path)) return false;
    if (source.repoURL && !workspace.tenant) return true;
    const { path } = await fetchSource(source, workspace);
    return !isBlank(source.helm) || (await detectRenderers(path))[0] === HELM;
  };
  // A source that cannot be had fails when it is rendered itself.
  const answers = await Promise.all((workspace.context.sources ?? []).map((each) => isChart(each).catch(() => false)));
  return answers.filter(Boolean).length;
}
