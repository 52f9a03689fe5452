/** Follows a repository's files to every Application and set that they lead to, with no cluster. */

import { posix } from "node:path";
import { type Application, getSources, toInstanceName } from "../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS } from "../argo/api/names.ts";
import type { GeneratorInputs, RepoRevision } from "../argo/appset/generators/params.ts";
import { listRepoAliases } from "../argo/settings/repositories.ts";
import { findPatches } from "../argo/status/staleness.ts";
import { toApiVersion } from "../core/identity.ts";
import { getText, toDigest } from "../core/json.ts";
import { getAnnotation, type Manifest } from "../core/object.ts";
import { isWithin } from "../source/fetch/source-dir.ts";
import type { RepoTree } from "../source/fetch/tree.ts";
import { withoutNulls } from "../source/parse/fields.ts";
import { selectHarmlessFlags } from "../source/render/kustomize/flags.ts";
import type { Source } from "../source/source.ts";
import { checkSourceFields } from "./application.ts";
import { expandSet } from "./applicationset.ts";
import { discoverArgoObjects, filterByRole, getKindAndName, getManifestName, getRole } from "./discovery.ts";
import type { OpenRemote } from "./remote.ts";
import type { OfflineRenderRequest, OfflineRenderResult } from "./renderer.ts";
import type { CheckFinding } from "./report.ts";
import { findRepoRules, loadOfflineSettings, type OfflineSettings } from "./settings.ts";
import { identifyOwnUrls, type WorkTree } from "./work-tree.ts";

/** Puts rendered objects in the place of their originals, as one is found both in its file and in what is rendered. */
function overlayRendered(earlier: readonly Manifest[], renders: readonly { rendered?: OfflineRenderResult }[]) {
  const outputs = renders.flatMap(({ rendered }) => rendered?.output ?? []);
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

/** What makes two of Argo CD's objects the same. Two of one name that differ are two, as those of two clusters are. */
export function toContentKey(manifest: Manifest): string {
  return toDigest([getKindAndName(manifest), { ...manifest.object, metadata: undefined }]);
}

function deduplicate(manifests: readonly Manifest[]): Manifest[] {
  return [...new Map(manifests.map((each) => [toContentKey(each), each])).values()];
}

/** Whether an address means the repository that is scanned. */
export type IsOwn = (url: string) => boolean;

export interface ScanDeps {
  readonly workTree: WorkTree;
  /** The settings that the user has given, which win over those that are found. */
  readonly given: readonly Manifest[];
  readonly repoURLs: readonly string[];
  readonly signal: AbortSignal;
  /** Renders an app's sources. It may give nothing for an app that is known to declare none of Argo CD's objects. */
  render(request: OfflineRenderRequest, isOwn: IsOwn): Promise<OfflineRenderResult | undefined>;
  /** Opens the files that a Git generator reads. */
  openTree(revision: RepoRevision, isOwn: IsOwn): Promise<RepoTree>;
  readonly openRemote: OpenRemote;
}

export type ScanRoots = Awaited<ReturnType<typeof findScanRoots>>;
export type RepoScan = Awaited<ReturnType<typeof followRoots>>;

/** What the scan has found out about the cluster and about Argo CD. */
export function getScanContext({ settings, argoObjects }: RepoScan, given: readonly Manifest[]) {
  return {
    controllerNamespace: settings.controllerNamespace ?? "argocd",
    healthCheck: settings.argoCdConfig.config.healthCheck,
    storageClasses: filterByRole([...argoObjects, ...given], "class").map(({ object }) => object),
  };
}

/** The address of the work tree, for a folder that no Application names. */
export const THIS_REPOSITORY = "file:///repository";

/** How deep apps of apps are followed. A chart can make a new child for ever. */
const MAX_APP_DEPTH = 10;

export async function scanRepository(deps: ScanDeps): Promise<RepoScan> {
  return followRoots(await findScanRoots(deps), deps);
}

/** What the files declare with no Application rendered, and which addresses mean this repository. */
export async function findScanRoots(deps: Omit<ScanDeps, "openTree" | "openRemote">) {
  const { workTree, given, repoURLs, signal } = deps;
  const discovery = await discoverArgoObjects(workTree, signal);
  const isInScope = ({ origin }: Manifest): boolean => isWithin(workTree.scope, origin.file);
  const folders = [...discovery.kustomizations, ...discovery.charts].filter((each) => isWithin(workTree.scope, each));
  const first = await loadOfflineSettings(discovery.written, given);
  const roots = await Promise.all(
    folders.map(async (folder) => ({ folder, rendered: await renderRootFolder(folder, first, deps) })),
  );
  const outside = new Set(filterByRole(discovery.written, "application", "set").filter((each) => !isInScope(each)));
  const written = discovery.written.filter((each) => !outside.has(each));
  const base = overlayRendered(written, roots);
  const ownUrls = identifyOwnUrls(workTree, repoURLs, filterByRole([...base, ...outside], "application", "set"));
  return { discovery, roots, base, outside: [...outside], ownUrls };
}

/** Follows the roots through sets and apps of apps. */
export async function followRoots({ discovery, roots, base, ownUrls }: ScanRoots, deps: Omit<ScanDeps, "repoURLs">) {
  const { workTree } = deps;
  const isInScope = ({ origin }: Manifest): boolean => isWithin(workTree.scope, origin.file);
  const { isSettled, ...found } = await expandUntilSettled(base, ownUrls.isOwn, deps);
  const sources = found.apps.flatMap(({ app }) => getValidSources(app));
  const used = new Set(sources.map(({ path }) => posix.join(path ?? "", ".")));
  const findings = [
    ...discovery.unread.filter(({ origin }) => isWithin(workTree.scope, origin?.file ?? "")),
    ...filterByRole(found.argoObjects, "stray").filter(isInScope).map(describeStray),
    // An app that has the folder for its source tells of the same failure.
    ...roots.flatMap(({ folder, rendered }) =>
      rendered?.failure && !used.has(folder)
        ? describeRootFailure(folder, rendered.failure, discovery.charts.includes(folder))
        : [],
    ),
  ];
  if (!isSettled) findings.push({ type: "broken", message: `Apps of apps go deeper than ${MAX_APP_DEPTH} levels.` });
  return { ...found, roots, ownUrls, findings };
}

/** Expands and renders what is known, until that shows nothing new. */
async function expandUntilSettled(base: readonly Manifest[], isOwn: IsOwn, deps: Omit<ScanDeps, "repoURLs">) {
  const { given } = deps;
  const tree: GeneratorInputs["tree"] = (revision) => deps.openTree(revision, isOwn);
  const renders = new Map<string, ReturnType<ScanDeps["render"]>>();
  const renderOnce = (request: OfflineRenderRequest) => {
    const key = toRequestKey(request);
    if (!renders.has(key)) renders.set(key, deps.render(request, isOwn));
    return renders.get(key);
  };
  const digestAll = (all: readonly Manifest[]): string => toDigest(all.map(({ object }) => toDigest(object)).sort());
  for (let argoObjects = base, depth = 1; ; depth++) {
    const settings = await loadOfflineSettings(argoObjects, given);
    const sets = await Promise.all(
      filterByRole(argoObjects, "set").map((set) =>
        expandSet(set, { ...settings.generatorInputs, tree, ask: deps.openRemote(set, settings.parameters) }),
      ),
    );
    const members: { app: Manifest; set?: Manifest }[] = [
      ...filterByRole(argoObjects, "application").map((app) => ({ app })),
      ...sets.flatMap(({ set, applications = [] }) => applications.map((app) => ({ app, set }))),
    ];
    const apps = await Promise.all(
      members.map(async (member) => {
        const request = buildRequest(member.app, settings);
        return { ...member, request, rendered: request && (await renderOnce(request)) };
      }),
    );
    const next = overlayRendered(base, apps);
    const isSettled = digestAll(next) === digestAll(argoObjects);
    if (isSettled || depth > MAX_APP_DEPTH) return { argoObjects, settings, sets, apps, isSettled };
    argoObjects = next;
  }
}

/** What makes two requests the same. */
export function toRequestKey(request: OfflineRenderRequest): string {
  return toDigest({ ...request, rules: request.rules?.digest });
}

function getValidSources(app: Manifest): readonly Source[] {
  if (checkSourceFields(app).length > 0) return [];
  const { source, sources } = withoutNulls(app.object.spec ?? {}) as Application["spec"];
  return getSources({ source, sources: Array.isArray(sources) ? sources : [] });
}

function getSafeBuildOptions({ argoCdConfig }: OfflineSettings): string[] {
  return selectHarmlessFlags(argoCdConfig.config.kustomizeBuildOptions);
}

/** What an Application is rendered from. Undefined if it has no sources that could be tried. */
export function buildRequest(app: Manifest, settings: OfflineSettings): OfflineRenderRequest | undefined {
  const sources = getValidSources(app);
  if (sources.length === 0) return undefined;
  const project = getText(app.object, "spec", "project") || "default";
  return {
    name: getManifestName(app),
    instanceName: toInstanceName({ ...app.object.metadata, name: getManifestName(app) }, settings.controllerNamespace),
    rules: findRepoRules(app, settings),
    namespace: getText(app.object, "spec", "destination", "namespace") ?? "",
    project,
    sources,
    aliases: listRepoAliases(project, settings.secrets),
    patches: findPatches(app.object),
    valuesFrom: getAnnotation(app.object, ANNOTATIONS.valuesFrom)?.value,
    kustomizeBuildOptions: getSafeBuildOptions(settings),
    limits: settings.limits,
  };
}

/** Renders a folder that no Application needs to name, as someone would by hand, to start a cluster off. */
function renderRootFolder(path: string, settings: OfflineSettings, { render }: Pick<ScanDeps, "render">) {
  const sources = [{ repoURL: THIS_REPOSITORY, path }];
  const request = { name: "bootstrap", namespace: "argocd", project: "default", sources };
  return render({ ...request, kustomizeBuildOptions: getSafeBuildOptions(settings) }, () => true);
}

function describeStray({ object, origin }: Manifest): CheckFinding {
  const meant = `${toApiVersion(APPLICATIONS)} has Application, ApplicationSet and AppProject`;
  return { type: "broken", origin, message: `There is no ${object.apiVersion} ${object.kind}: ${meant}.` };
}

function describeRootFailure(folder: string, { type, message }: CheckFinding, isChart: boolean): CheckFinding {
  const origin = { file: folder };
  if (isChart) return { type, origin, message: `The Applications of this chart are not checked. ${message}` };
  const consequence = "Its Applications are checked without this kustomization's changes.";
  return { type: "note", origin, message: `${consequence} ${message}` };
}
