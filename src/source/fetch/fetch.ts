/** Fetches one source's files: from Git, from a chart repository, from a registry, or from this machine. */
import { join, sep } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { getTargetRevision } from "../../core/revision.ts";
import type { Source } from "../source.ts";
import { withoutCredentials } from "../url.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { checkOut } from "./git/checkout.ts";
import { pullChart, refuseChartPath } from "./helm.ts";
import { readFileInventory } from "./inventory.ts";
import { isOciSource } from "./oci/reference.ts";
import { pullOciSource } from "./oci/source.ts";
import { confine, type FetchedDir, readPathType, type SourceDir } from "./source-dir.ts";

/** Whether it comes from a chart repository, a registry or a packaged chart's URL, and so not from Git. */
export function isChartSource({ chart, repoURL = "" }: Source): boolean {
  return Boolean(chart) || repoURL.startsWith("oci://") || isPackagedChart(repoURL);
}

/** Brings a source's files to this machine, unless they are here. */
export async function fetchSource(source: Source, workspace: Workspace): Promise<SourceDir> {
  const { repoURL, path } = source;
  if (!repoURL) return openLocalSource(source);
  const fetched = workspace.tenant?.findFetched(source) ?? (await fetchRemote({ ...source, repoURL }, workspace));
  const { root, revision, isArtifact } = fetched;
  workspace.alias(root + sep, "");
  if (isChartSource(source) && !isArtifact) {
    refuseChartPath(source);
    return fetched;
  }
  workspace.alias(root, ".");
  const dir = { root, revision, isArtifact, path: join(root, path ?? "") };
  await confine(dir, dir.path, `The path ${path}`);
  if (await readPathType(dir.path)) return dir;
  if (fetched.isWorkTree) throw new FairleadError("input", `The repository has no ${path}.`);
  const shown = isArtifact ? revision : revision.slice(0, 7);
  throw new FairleadError("input", `${withoutCredentials(repoURL)} has no ${path} at ${shown}.`);
}

/** Fetches a whole repository, chart or artifact, for as long as the workspace lasts. */
async function fetchRemote(source: Source & { readonly repoURL: string }, workspace: Workspace): Promise<FetchedDir> {
  const { repoURL } = source;
  if (!isChartSource(source)) {
    const checkingOut = checkOut(repoURL, getTargetRevision(source), workspace);
    const { root, revision } = await workspace.labelWait(`git to fetch ${repoURL}`, checkingOut);
    return { root, revision, path: root };
  }
  const pulled = isOciSource(source)
    ? await workspace.labelWait(`${repoURL} to be fetched`, pullOciSource(source, workspace))
    : await workspace.labelWait(`helm to fetch ${repoURL}`, pullChart(source, workspace));
  workspace.trackFiles(await readFileInventory(pulled.root));
  return pulled;
}

async function openLocalSource({ path, chart, targetRevision }: Source): Promise<SourceDir> {
  if (chart || targetRevision) {
    throw new FairleadError("input", `The source has a ${chart ? "chart" : "targetRevision"}, so it needs a repoURL.`);
  }
  if (!path) throw new FairleadError("input", "The source needs a repoURL or a path.");
  if (!(await readPathType(path)))
    throw new FairleadError("input", `${path}: cannot be read: no such file or directory`);
  // To the reader of files, - would be standard input.
  return { path: path === "-" ? "./-" : path };
}

export function isPackagedChart(path: string): boolean {
  return /\.(?:tgz|tar\.gz)$/.test(path);
}
