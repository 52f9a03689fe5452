/** Fetches one source's files: from Git, from a chart repository or registry, or from this machine. */
import { join, sep } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { getTargetRevision } from "../../core/revision.ts";
import type { Source } from "../source.ts";
import { withoutCredentials } from "../url.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { checkOut } from "./git/checkout.ts";
import { pullChart } from "./helm.ts";
import { readFileInventory } from "./inventory.ts";
import { confine, readPathType, type SourceDir } from "./source-dir.ts";

/** Whether it comes from a chart repository, a registry or a packaged chart's URL, and so not from Git. */
export function isChartSource({ chart, repoURL = "" }: Source): boolean {
  return Boolean(chart) || repoURL.startsWith("oci://") || isPackagedChart(repoURL);
}

/** Brings a source's files to this machine, unless they are here. */
export async function fetchSource(source: Source, workspace: Workspace): Promise<SourceDir> {
  const { repoURL, path } = source;
  if (!repoURL) return openLocalSource(source);
  const fetched = workspace.tenant?.findFetched(source);
  if (isChartSource(source)) {
    const chart =
      fetched ?? (await workspace.labelWait(`helm to fetch ${repoURL}`, pullChart({ ...source, repoURL }, workspace)));
    if (fetched) workspace.alias(fetched.root + sep, "");
    else workspace.trackFiles(await readFileInventory(chart.root));
    return chart;
  }
  const { root, revision } =
    fetched ??
    (await workspace.labelWait(`git to fetch ${repoURL}`, checkOut(repoURL, getTargetRevision(source), workspace)));
  workspace.alias(root + sep, "");
  workspace.alias(root, ".");
  const dir = { root, revision, path: join(root, path ?? "") };
  await confine(dir, dir.path, `The path ${path}`);
  if (await readPathType(dir.path)) return dir;
  if (fetched?.isWorkTree) throw new FairleadError("input", `The repository has no ${path}.`);
  throw new FairleadError("input", `${withoutCredentials(repoURL)} has no ${path} at ${revision.slice(0, 7)}.`);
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
