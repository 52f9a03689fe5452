/** Follows a repository from its files to every Application that they lead to. */

import { posix } from "node:path";
import { type Application, getSources } from "../argo/api/application.ts";
import { APPLICATIONS } from "../argo/api/names.ts";
import type { GeneratorInputs } from "../argo/appset/generators/params.ts";
import { findPatches } from "../argo/status/staleness.ts";
import { toApiVersion } from "../core/identity.ts";
import { getText, toDigest } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { isWithin } from "../source/fetch/source-dir.ts";
import { withoutNulls } from "../source/parse/fields.ts";
import type { Source } from "../source/source.ts";
import { checkSourceFields } from "./application.ts";
import { createTreeFetcher, type ExpandedSet, expandSet, OfflineError } from "./applicationset.ts";
import { filterByRole, getKindAndName, getManifestName, getRole } from "./argo-objects.ts";
import { discoverArgoObjects } from "./discovery.ts";
import type { OfflineRenderOutput, OfflineRenderRequest, OfflineRenderResult, WorkTreeRenderer } from "./renderer.ts";
import type { CheckFinding } from "./report.ts";
import { loadOfflineSettings, type OfflineSettings } from "./settings.ts";
import { identifyOwnUrls, type OwnRepoUrls, type WorkTree } from "./work-tree.ts";

/**
 * Puts rendered objects in the place of those that they were rendered from. One object is often found several times: in
 * its file, and in what a kustomization or a parent app makes of that.
 */
export function overlayRendered(earlier: readonly Manifest[], outputs: readonly OfflineRenderOutput[]): Manifest[] {
  const replaced = new Set<Manifest>();
  const later = outputs.flatMap(({ manifests, read }) => {
    const argoObjects = manifests.filter(getRole);
    if (argoObjects.length === 0) return [];
    const files = new Set([...read, ...manifests.map(({ origin }) => origin.file)]);
    const isNear = ({ origin }: Manifest): boolean => read.some((path) => isWithin(path, origin.file));
    const identities = new Set(argoObjects.map(getKindAndName));
    const originals = earlier.filter(
      (each) => files.has(each.origin.file) || (identities.has(getKindAndName(each)) && isNear(each)),
    );
    for (const each of originals) replaced.add(each);
    return argoObjects.map((manifest) => {
      // Rendered output has no lines, and the file that a person would edit has.
      const [original, duplicate] = originals.filter((each) => getKindAndName(each) === getKindAndName(manifest));
      return original && !duplicate && !manifest.origin.line ? { ...original, object: manifest.object } : manifest;
    });
  });
  return deduplicate([...earlier.filter((each) => !replaced.has(each)), ...later]);
}

/** Drops exact repeats. Two of one name that differ both stay, as those of two clusters do. */
function deduplicate(manifests: readonly Manifest[]): Manifest[] {
  const keyOf = (each: Manifest): string => toDigest([getKindAndName(each), { ...each.object, metadata: undefined }]);
  return [...new Map(manifests.map((each) => [keyOf(each), each])).values()];
}

export interface CheckDeps {
  readonly workTree: WorkTree;
  readonly renderer: WorkTreeRenderer;
  readonly given: readonly Manifest[];
  readonly repoURLs: readonly string[];
  readonly mayFetch: boolean;
  readonly signal: AbortSignal;
}

export interface ScannedApp {
  readonly app: Manifest;
  readonly set?: Manifest;
  readonly rendered?: OfflineRenderResult;
}

export interface RepoScan {
  readonly argoObjects: readonly Manifest[];
  readonly settings: OfflineSettings;
  readonly ownUrls: OwnRepoUrls;
  readonly sets: readonly ExpandedSet[];
  readonly apps: readonly ScannedApp[];
  readonly findings: readonly CheckFinding[];
}

/** How deep apps of apps are followed. A chart can make a new child for ever. */
const MAX_APP_DEPTH = 10;

/**
 * The build options of Kustomize that are passed on. The others let a kustomization run programs, which reading a
 * repository must not.
 */
const HARMLESS_FLAGS = /--enable-helm(?:=\w+)?(?!\S)|--load[-_]restrictor[= ]\w+/g;

const isOutput = (rendered: OfflineRenderResult | undefined): rendered is OfflineRenderOutput =>
  Boolean(rendered && "read" in rendered);

export async function scanRepository(deps: CheckDeps): Promise<RepoScan> {
  const { workTree, given, repoURLs, signal } = deps;
  const discovery = await discoverArgoObjects(workTree, signal);
  const isInScope = ({ origin }: Manifest): boolean => isWithin(workTree.scope, origin.file);
  const folders = [...discovery.kustomizations, ...discovery.charts].filter((each) => isWithin(workTree.scope, each));
  const first = await loadOfflineSettings(discovery.written, given);
  const roots = await Promise.all(
    folders.map(async (folder) => ({ folder, made: await renderRootFolder(folder, first, deps) })),
  );
  const outside = new Set(filterByRole(discovery.written, "application", "set").filter((each) => !isInScope(each)));
  const written = discovery.written.filter((each) => !outside.has(each));
  const base = overlayRendered(written, roots.map(({ made }) => made).filter(isOutput));
  const ownUrls = identifyOwnUrls(workTree, repoURLs, filterByRole([...base, ...outside], "application", "set"));

  const { isSettled, ...found } = await expandUntilSettled(base, ownUrls, deps);
  const used = new Set(
    found.apps.flatMap(({ app }) => getValidSources(app).map(({ path }) => posix.join(path ?? "", "."))),
  );
  const findings = [
    ...discovery.unread.filter(({ origin }) => isWithin(workTree.scope, origin?.file ?? "")),
    ...filterByRole(found.argoObjects, "stray")
      .filter(isInScope)
      .map(({ object, origin }): CheckFinding => {
        const meant = `${toApiVersion(APPLICATIONS)} has Application, ApplicationSet and AppProject`;
        return { type: "broken", origin, message: `There is no ${object.apiVersion} ${object.kind}: ${meant}.` };
      }),
    // An app that has the folder for its source tells of the same failure.
    ...roots.flatMap(({ folder, made }) =>
      isOutput(made) || used.has(folder)
        ? []
        : describeRootFailure(folder, made.failure, discovery.charts.includes(folder)),
    ),
  ];
  if (!isSettled) findings.push({ type: "broken", message: `Apps of apps go deeper than ${MAX_APP_DEPTH} levels.` });
  return { ...found, ownUrls, findings };
}

/** Expands and renders what is known, until that shows nothing new. */
async function expandUntilSettled(base: readonly Manifest[], { isOwn }: OwnRepoUrls, deps: CheckDeps) {
  const { workTree, renderer, given, mayFetch, signal } = deps;
  const remote = createTreeFetcher(signal);
  const tree: GeneratorInputs["tree"] = async (revision) => {
    if (isOwn(revision.repoURL)) return workTree.tree;
    if (mayFetch) return remote(revision);
    throw new OfflineError(revision.repoURL);
  };
  const contentOf = (all: readonly Manifest[]): string => toDigest(all.map(({ object }) => toDigest(object)).sort());
  for (let argoObjects = base, depth = 1; ; depth++) {
    const settings = await loadOfflineSettings(argoObjects, given);
    const sets = await Promise.all(
      filterByRole(argoObjects, "set").map((set) => expandSet(set, { ...settings.generatorInputs, tree })),
    );
    const members: ScannedApp[] = [
      ...filterByRole(argoObjects, "application").map((app) => ({ app })),
      ...sets.flatMap(({ set, applications = [] }) => applications.map((app) => ({ app, set }))),
    ];
    const apps = await Promise.all(
      members.map(async (member) => {
        const request = buildRequest(member.app, settings);
        return { ...member, rendered: request && (await renderer.render(request, isOwn)) };
      }),
    );
    const next = overlayRendered(base, apps.map(({ rendered }) => rendered).filter(isOutput));
    const isSettled = contentOf(next) === contentOf(argoObjects);
    if (isSettled || depth > MAX_APP_DEPTH) return { argoObjects, settings, sets, apps, isSettled };
    argoObjects = next;
  }
}

function getValidSources(app: Manifest): readonly Source[] {
  if (checkSourceFields(app).length > 0) return [];
  const { source, sources } = withoutNulls(app.object.spec ?? {}) as Application["spec"];
  return getSources({ source, sources: Array.isArray(sources) ? sources : [] });
}

function getSafeBuildOptions({ argoCdConfig }: OfflineSettings): string[] {
  return (argoCdConfig.config.kustomizeBuildOptions.join(" ").match(HARMLESS_FLAGS) ?? []).flatMap((flag) =>
    flag.split(" "),
  );
}

function buildRequest(app: Manifest, settings: OfflineSettings): OfflineRenderRequest | undefined {
  const sources = getValidSources(app);
  if (sources.length === 0) return undefined;
  return {
    name: getManifestName(app),
    namespace: getText(app.object, "spec", "destination", "namespace") ?? "",
    project: getText(app.object, "spec", "project") || "default",
    sources,
    patches: findPatches(app.object),
    kustomizeBuildOptions: getSafeBuildOptions(settings),
  };
}

/** Renders a folder that no Application needs to name, as someone would by hand, to start a cluster off. */
function renderRootFolder(
  path: string,
  settings: OfflineSettings,
  { workTree, renderer }: CheckDeps,
): Promise<OfflineRenderResult> {
  const sources = [{ repoURL: `file://${encodeURI(workTree.root)}`, path }];
  const request = { name: "bootstrap", namespace: "argocd", project: "default", sources };
  return renderer.render({ ...request, kustomizeBuildOptions: getSafeBuildOptions(settings) }, () => true);
}

function describeRootFailure(folder: string, { type, message }: CheckFinding, isChart: boolean): CheckFinding {
  const origin = { file: folder };
  return isChart
    ? { type, origin, message: `The Applications of this chart are not checked. ${message}` }
    : {
        type: "note",
        origin,
        message: `Its Applications are checked without this kustomization's changes. ${message}`,
      };
}
