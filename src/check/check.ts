/** Checks a repository: it follows the files to every Application and set that they lead to, and reports on each. */

import { posix } from "node:path";
import { type Application, getSources, toInstanceName } from "../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS } from "../argo/api/names.ts";
import type { GeneratorInputs } from "../argo/appset/generators/params.ts";
import { CONFIG_MAP } from "../argo/settings/config.ts";
import type { UnsupportedSetting } from "../argo/settings/objects.ts";
import { listRepoAliases } from "../argo/settings/repositories.ts";
import { findPatches } from "../argo/status/staleness.ts";
import { FairleadError } from "../core/errors.ts";
import { toApiVersion } from "../core/identity.ts";
import { getText, toDigest } from "../core/json.ts";
import { formatOrigin, getAnnotation, type Manifest } from "../core/object.ts";
import { createRedactor, redactMessages } from "../core/redact.ts";
import { compareText } from "../plan/order/graph.ts";
import { isWithin } from "../source/fetch/source-dir.ts";
import { withoutNulls } from "../source/parse/fields.ts";
import type { Source } from "../source/source.ts";
import { withoutCredentials } from "../source/url.ts";
import { type CheckContext, checkApplication, checkSourceFields } from "./application.ts";
import { createTreeFetcher, expandSet } from "./applicationset.ts";
import { discoverArgoObjects, filterByRole, getKindAndName, getManifestName, getRole } from "./discovery.ts";
import { OfflineError, type OfflineRenderRequest, type OfflineRenderResult, WorkTreeRenderer } from "./renderer.ts";
import type { Checked, CheckFinding, CheckOptions, CheckReport } from "./report.ts";
import {
  createAssumingResolver,
  findRepoRules,
  loadOfflineSettings,
  type OfflineSettings,
  readSettingsFiles,
} from "./settings.ts";
import { identifyOwnUrls, openWorkTree, type WorkTree } from "./work-tree.ts";

export async function checkRepository(path: string, options: CheckOptions): Promise<CheckReport> {
  const { repoURLs = [], fetch: mayFetch = false, signal = new AbortController().signal } = options;
  const [workTree, given] = await Promise.all([openWorkTree(path, signal), readSettingsFiles(options.config)]);
  const renderer = new WorkTreeRenderer(workTree, { mayFetch, signal });
  const plugins = { plugins: options.plugins, pluginTimeout: options.pluginTimeout };
  const deps = { workTree, renderer, given, repoURLs, mayFetch, plugins, signal };
  const found = await scanRepository(deps).finally(() => renderer.close());
  if (found.apps.length + found.sets.length + found.findings.length > 0) {
    const secrets = [...given, ...found.argoObjects].map(({ object }) => object);
    return redactMessages(buildReport(found, given), createRedactor(secrets));
  }
  const advice = "Give the folder of their manifests, or the whole repository.";
  throw new FairleadError("input", `${path} holds no Application and no ApplicationSet. ${advice}`);
}

function buildReport(found: RepoScan, given: readonly Manifest[]): CheckReport {
  const { settings, argoObjects, ownUrls } = found;
  const assumed = new Set<string>();
  // What a project or a Secret asks for in vain is told once, and not for each of its apps.
  const unsupported = new Map<string, UnsupportedSetting>();
  const resolveProject = createAssumingResolver(
    settings,
    (assumption) => assumed.add(assumption),
    (setting) => unsupported.set(setting.message, setting),
  );
  const context: CheckContext = {
    home: settings.home ?? "argocd",
    owners: new Map(),
    healthCheck: settings.argoCdConfig.config.healthCheck,
    storageClasses: filterByRole([...argoObjects, ...given], "class").map(({ object }) => object),
    resolveProject,
  };
  const applications = found.apps.map(({ app, set, rendered }) => {
    const objects = rendered?.output?.manifests.map(({ object }) => object);
    const findings = redactMessages(checkApplication(app, context, rendered), createRedactor(objects ?? []));
    const maker = set && { applicationSet: getManifestName(set) };
    return { ...toChecked(app, findings), ...maker, ...(objects && { objects: objects.length }) };
  });
  const applicationSets = found.sets.map(({ set, findings, applications }) => ({
    ...toChecked(set, findings),
    ...(applications && { applications: applications.length }),
  }));
  const holders = filterByRole([...given, ...argoObjects], "project", "secret");
  const unsupportedFindings = [...unsupported.values()].map(({ kind, name, message }): CheckFinding => {
    const holder = holders.find((each) => each.object.kind === kind && getManifestName(each) === name);
    return { type: "unsupported", message, origin: holder?.origin };
  });
  return {
    version: 1,
    applications: applications.sort(compareByName),
    applicationSets: applicationSets.sort(compareByName),
    projects: [...new Set(settings.projects.map(({ name }) => name))].sort(),
    findings: [...found.findings, ...settings.findings, ...unsupportedFindings].map(withoutUrlCredentials),
    assumptions: [
      ...(ownUrls.guessed ? [`${ownUrls.guessed} is this repository, since its paths are here.`] : []),
      "Every revision of this repository is as the files are now.",
      settings.configFiles.length > 0
        ? `${CONFIG_MAP} is as in ${settings.configFiles.join(" and ")}.`
        : `${CONFIG_MAP} is empty, since none was found.`,
      ...[...assumed].sort(),
    ],
  };
}

function toChecked(manifest: Manifest, findings: readonly CheckFinding[]): Checked {
  const has = (type: CheckFinding["type"]): boolean => findings.some((each) => each.type === type);
  const isUnrendered = (["broken", "needs-network", "needs-plugin", "needs-secrets"] as const).some(has);
  const verdict = has("unsupported") ? "unsupported" : isUnrendered ? "not-rendered" : "works";
  const { origin } = manifest;
  return { name: getManifestName(manifest), origin, verdict, findings: findings.map(withoutUrlCredentials) };
}

function withoutUrlCredentials(finding: CheckFinding): CheckFinding {
  return { ...finding, message: withoutCredentials(finding.message) };
}

function compareByName(a: Checked, b: Checked): number {
  return compareText(a.name, b.name) || compareText(formatOrigin(a.origin), formatOrigin(b.origin));
}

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

/** Drops exact repeats. Two of one name that differ both stay, as those of two clusters do. */
function deduplicate(manifests: readonly Manifest[]): Manifest[] {
  const toContentKey = (each: Manifest): string =>
    toDigest([getKindAndName(each), { ...each.object, metadata: undefined }]);
  return [...new Map(manifests.map((each) => [toContentKey(each), each])).values()];
}

interface CheckDeps {
  readonly workTree: WorkTree;
  readonly renderer: WorkTreeRenderer;
  readonly given: readonly Manifest[];
  readonly repoURLs: readonly string[];
  readonly mayFetch: boolean;
  readonly plugins: Pick<CheckOptions, "plugins" | "pluginTimeout">;
  readonly signal: AbortSignal;
}

type RepoScan = Awaited<ReturnType<typeof scanRepository>>;

/** How deep apps of apps are followed. A chart can make a new child for ever. */
const MAX_APP_DEPTH = 10;

/** Kustomize's options that are passed on. The others let it run programs, which reading a repository must not. */
const HARMLESS_FLAGS = /--enable-helm(?:=\w+)?(?!\S)|--load[-_]restrictor[= ]\w+/g;

async function scanRepository(deps: CheckDeps) {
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

  const { isSettled, ...found } = await expandUntilSettled(base, ownUrls.isOwn, deps);
  const sources = found.apps.flatMap(({ app }) => getValidSources(app));
  const used = new Set(sources.map(({ path }) => posix.join(path ?? "", ".")));
  const findings = [
    ...discovery.unread.filter(({ origin }) => isWithin(workTree.scope, origin?.file ?? "")),
    ...filterByRole(found.argoObjects, "stray").filter(isInScope).map(describeStray),
    // An app that has the folder for its source tells of the same failure.
    ...roots.flatMap(({ folder, rendered: { failure } }) =>
      failure && !used.has(folder) ? describeRootFailure(folder, failure, discovery.charts.includes(folder)) : [],
    ),
  ];
  if (!isSettled) findings.push({ type: "broken", message: `Apps of apps go deeper than ${MAX_APP_DEPTH} levels.` });
  return { ...found, ownUrls, findings };
}

/** Expands and renders what is known, until that shows nothing new. */
async function expandUntilSettled(base: readonly Manifest[], isOwn: (url: string) => boolean, deps: CheckDeps) {
  const { workTree, renderer, given, mayFetch, signal } = deps;
  const remote = createTreeFetcher(signal);
  const tree: GeneratorInputs["tree"] = async (revision) => {
    if (isOwn(revision.repoURL)) return workTree.tree;
    if (mayFetch) return remote(revision);
    throw new OfflineError(revision.repoURL);
  };
  const digestAll = (all: readonly Manifest[]): string => toDigest(all.map(({ object }) => toDigest(object)).sort());
  for (let argoObjects = base, depth = 1; ; depth++) {
    const settings = await loadOfflineSettings(argoObjects, given);
    const sets = await Promise.all(
      filterByRole(argoObjects, "set").map((set) => expandSet(set, { ...settings.generatorInputs, tree })),
    );
    const members: { app: Manifest; set?: Manifest }[] = [
      ...filterByRole(argoObjects, "application").map((app) => ({ app })),
      ...sets.flatMap(({ set, applications = [] }) => applications.map((app) => ({ app, set }))),
    ];
    const apps = await Promise.all(
      members.map(async (member) => {
        const request = buildRequest(member.app, settings);
        return { ...member, rendered: request && (await renderer.render({ ...request, ...deps.plugins }, isOwn)) };
      }),
    );
    const next = overlayRendered(base, apps);
    const isSettled = digestAll(next) === digestAll(argoObjects);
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
  const flags = argoCdConfig.config.kustomizeBuildOptions.join(" ").match(HARMLESS_FLAGS) ?? [];
  return flags.flatMap((flag) => flag.split(" "));
}

function buildRequest(app: Manifest, settings: OfflineSettings): OfflineRenderRequest | undefined {
  const sources = getValidSources(app);
  if (sources.length === 0) return undefined;
  const project = getText(app.object, "spec", "project") || "default";
  return {
    name: getManifestName(app),
    instanceName: toInstanceName({ ...app.object.metadata, name: getManifestName(app) }, settings.home),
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
function renderRootFolder(path: string, settings: OfflineSettings, { workTree, renderer }: CheckDeps) {
  const sources = [{ repoURL: `file://${encodeURI(workTree.root)}`, path }];
  const request = { name: "bootstrap", namespace: "argocd", project: "default", sources };
  return renderer.render({ ...request, kustomizeBuildOptions: getSafeBuildOptions(settings) }, () => true);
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
