/** Opens the base and the work tree, and finds the Applications of each. */
import { posix } from "node:path";
import type { OfflineRenderer } from "../check/renderer.ts";
import { getScanContext } from "../check/scan.ts";
import { createAssumingResolver, readSettingsFiles } from "../check/settings.ts";
import type { WorkTree } from "../check/work-tree.ts";
import { LOCAL_DEPENDENCY } from "../source/fetch/dependencies.ts";
import { LocalClone, type MergeBase } from "./clone.ts";
import type { ScannedSide } from "./compare.ts";
import { ChangedPaths } from "./inputs.ts";
import type { PreviewOptions } from "./report.ts";
import { RepoSide, type SideDeps } from "./side.ts";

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

export async function scanSides(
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
    plugins: { plugins, pluginTimeout },
    changed: new ChangedPaths(exported.changed),
    followed: mergeBase.followed,
    nowhere: await renderer.createFolder(),
    async openRevision(revision) {
      const commit = await clone.resolveRevision(revision);
      if (commit && !revisions.has(commit)) revisions.set(commit, exportOther(commit));
      return commit ? revisions.get(commit) : undefined;
    },
  };
  const assumed = new Set(options.live ? [] : [`The clusters have what ${mergeBase.ref} declares.`]);
  const scanSide = async (
    files: RepoSide,
    urls: readonly string[],
    assume: (text: string) => void,
  ): Promise<ScannedSide> => {
    const scan = await files.scan(urls);
    const resolveProject = createAssumingResolver(scan.settings, assume, () => {});
    return { files, scan, context: { ...getScanContext(scan, settingsFiles), resolveProject } };
  };
  const base = await scanSide(new RepoSide(exported.workTree, mergeBase.commit.slice(0, 12), deps), repoURLs, () => {});
  // The base says which address means this repository, since the branch may have removed the evidence.
  const { guessed } = base.scan.ownUrls;
  const headFiles = new RepoSide(workTree, MERGED, deps, base.files);
  const head = await scanSide(headFiles, guessed ? [guessed] : repoURLs, (text) => assumed.add(text));
  if (guessed) assumed.add(`${guessed} is this repository, since its paths are here.`);
  return { sides: { base, head }, mergeBase, changed: deps.changed, assumed };
}

/** Stands for the commit that the merge will make. */
const MERGED = "merge-commit";
