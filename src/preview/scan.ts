/** Opens the base and the work tree, and finds the Applications of each. */

import { posix } from "node:path";
import { createRemoteOpener } from "../check/remote.ts";
import type { OfflineRenderer } from "../check/renderer.ts";
import { findScanRoots, getScanContext, type RepoScan, type ScanRoots } from "../check/scan.ts";
import { createAssumingResolver, readSettingsFiles } from "../check/settings.ts";
import type { WorkTree } from "../check/work-tree.ts";
import { LOCAL_DEPENDENCY } from "../source/fetch/dependencies.ts";
import { LocalClone, type MergeBase } from "./clone.ts";
import type { ScannedSide, Sides } from "./compare.ts";
import { ChangedPaths } from "./inputs.ts";
import { isParent } from "./parents.ts";
import { RepoSide, type SideDeps, type SideOptions } from "./repo-side.ts";
import type { PreviewOptions } from "./report.ts";
import { isBranchDeployed, listFollowed, USUAL_BRANCHES } from "./revisions.ts";

/** The charts that the user has fetched, where they are what the controller would fetch for both sides. */
async function listFreshCharts(workTree: WorkTree, clone: LocalClone, { commit }: MergeBase): Promise<string[]> {
  if (workTree.fetchedCharts.length === 0) return [];
  const changed = await clone.listChanges(commit);
  const isFresh = async (entry: string): Promise<boolean> => {
    const folder = entry.slice(0, Math.max(`/${entry}/`.lastIndexOf("/charts/"), 0));
    const files = ["Chart.yaml", "Chart.lock", "requirements.yaml"].map((name) => posix.join(folder, name));
    const texts = await Promise.all(files.map((file) => workTree.tree.read(file).catch(() => "")));
    return !files.some((file) => changed.has(file)) && !texts.some((text) => text.includes(LOCAL_DEPENDENCY));
  };
  const verdicts = await Promise.all(workTree.fetchedCharts.map(isFresh));
  return workTree.fetchedCharts.filter((_, index) => verdicts[index]);
}

/** Copies both sides, and finds the roots of each. `scan` follows those, and renders the `parents` whatever their files say. */
export async function openSides(
  given: WorkTree,
  renderer: OfflineRenderer,
  options: PreviewOptions & { signal: AbortSignal },
) {
  const { repoURLs = [], fetch: mayFetch = false, plugins, pluginTimeout, signal } = options;
  const clone = new LocalClone(given, signal);
  const [mergeBase, settingsFiles] = await Promise.all([
    clone.findMergeBase(options.base),
    readSettingsFiles(options.config),
  ]);
  const charts = await listFreshCharts(given, clone, mergeBase);
  const workTree = await clone.exportWorkTree(await renderer.createFolder(), charts);
  const exported = await clone.exportCommit(mergeBase.commit, await renderer.createFolder(), charts);
  const revisions = new Map<string, Promise<WorkTree>>();
  const exportOther = async (commit: string) =>
    (await clone.exportCommit(commit, await renderer.createFolder())).workTree;
  const deps: SideDeps = {
    renderer,
    mayFetch,
    signal,
    given: settingsFiles,
    openRemote: createRemoteOpener(mayFetch, signal),
    plugins: { plugins, pluginTimeout },
    changed: new ChangedPaths(exported.changed),
    emptyDir: await renderer.createFolder(),
    async openRevision(revision) {
      const commit = await clone.resolveRevision(revision);
      if (commit && !revisions.has(commit)) revisions.set(commit, exportOther(commit));
      return commit ? revisions.get(commit) : undefined;
    },
  };
  const assumed = new Set(options.live ? [] : [`The clusters have what ${mergeBase.ref} declares.`]);
  const baseTree = { workTree: exported.workTree, revision: mergeBase.commit.slice(0, 12) };
  const headTree = { workTree, revision: MERGED };
  const baseStart = await findRoots(baseTree, repoURLs, deps);
  // The base says which address means this repository, since the branch may have removed the evidence.
  const { guessed, isOwn } = baseStart.roots.ownUrls;
  if (guessed) assumed.add(`${guessed} is this repository, since its paths are here.`);
  const shared = { files: baseStart.files, repoURLs: new Set<string>() };
  const headStart = await findRoots({ ...headTree, base: shared }, guessed ? [guessed] : repoURLs, deps);

  const { branches } = mergeBase;
  const openBase = (isDeployed: boolean) => {
    const followed = listFollowed(branches, isDeployed);
    return { followed, files: new RepoSide({ ...baseTree, isOwn, followed }, deps) };
  };
  const undeployed = openBase(false);
  const isInDoubt = branches.base !== undefined && !USUAL_BRANCHES.includes(branches.base);
  const specs = isInDoubt ? listSpecs(baseStart.roots, await undeployed.files.scan(baseStart.roots, new Set())) : [];
  const { followed, files } = isBranchDeployed(branches.base ?? "", specs, isOwn) ? openBase(true) : undeployed;

  const toSide = (files: RepoSide, scan: RepoScan, assume: (text: string) => void): ScannedSide => {
    const resolveProject = createAssumingResolver(scan.settings, assume, () => {});
    return { files, scan, context: { ...getScanContext(scan, settingsFiles), resolveProject } };
  };
  const scan = async (parents: ReadonlySet<string>): Promise<Sides> => {
    const baseScan = await files.scan(baseStart.roots, parents);
    const base = { files, repoURLs: listRepoURLs(baseScan) };
    const headFiles = new RepoSide({ ...headTree, isOwn: headStart.roots.ownUrls.isOwn, followed, base }, deps);
    const headScan = await headFiles.scan(headStart.roots, new Set([...parents, ...listParents(baseScan)]));
    return { base: toSide(files, baseScan, () => {}), head: toSide(headFiles, headScan, (text) => assumed.add(text)) };
  };
  return { scan, mergeBase, changed: deps.changed, assumed, hasAppsOutside: headStart.roots.outside.length > 0 };
}

/** A root is a folder of the side itself, so it needs to know neither the repository's addresses nor its branches. */
async function findRoots(side: Omit<SideOptions, "isOwn" | "followed">, repoURLs: readonly string[], deps: SideDeps) {
  const files = new RepoSide({ ...side, isOwn: () => false, followed: [] }, deps);
  const { given, signal } = deps;
  const { workTree } = side;
  const roots = await findScanRoots({ workTree, given, signal, repoURLs, render: (each) => files.render(each) });
  return { files, roots };
}

function listSpecs({ outside }: ScanRoots, { apps, sets }: RepoScan): unknown[] {
  return [...outside, ...apps.map(({ app }) => app), ...sets.map(({ set }) => set)].map(({ object }) => object.spec);
}

function listRepoURLs({ apps }: RepoScan): Set<string> {
  return new Set(apps.flatMap(({ request }) => request?.sources.flatMap(({ repoURL }) => repoURL ?? []) ?? []));
}

function listParents({ apps }: RepoScan): string[] {
  return apps.flatMap(({ request, rendered }) => (request && isParent(rendered) ? request.name : []));
}

/** Stands for the commit that the merge will make. */
const MERGED = "merge-commit";
