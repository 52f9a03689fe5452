/** Looks through a chart's folder for what Helm would take as absent, or as content, without a word. */
import { readdir, readFile, realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { FairleadError } from "../../resource/errors.ts";
import { isLfsPointerFile, LFS_POINTER } from "../lfs-pointer.ts";
import { kindOf, nameOf, type Place, refuseGap } from "./place.ts";

/** What Helm reads whether or not a template asks for it, in a chart or its subcharts. */
const LOADED =
  /^(?:charts\/[^/]+\/)*(?:(?:templates|crds)(?:\/.*)?|charts(?:\/[^/]+)?|(?:Chart|values|requirements)\.yaml|values\.schema\.json)$/;
/** No template makes objects out of these. If one is embedded, that is seen in the output. */
const MEDIA = /\.(?:png|jpe?g|gif|svg|ico|webp|pdf|mp4|md)$/i;

export async function refuseChartGaps(place: Place): Promise<void> {
  if ((await kindOf(place.path)) !== "folder") return;
  const leaves = await listLeaves(place.path, new Set());
  const isLoaded = (path: string) => LOADED.test(relative(place.path, path));
  let readsFiles: Promise<boolean> | undefined;
  const mayBeRead = async (path: string): Promise<boolean> => {
    if (isLoaded(path) || MEDIA.test(path)) return isLoaded(path);
    readsFiles ??= mentionFiles(leaves.filter(({ path, isFolder }) => !isFolder && isLoaded(path)));
    return readsFiles;
  };
  for (const { path, isFolder } of leaves) {
    if (isFolder) {
      if (await mayBeRead(path)) await refuseGap(place, path);
    } else if ((await isLfsPointerFile(path)) && (await mayBeRead(path))) {
      throw new FairleadError("input", `${nameOf(place, path)}: this is ${LFS_POINTER}`);
    }
  }
}

/** A file, or an empty folder. */
interface Leaf {
  readonly path: string;
  readonly isFolder: boolean;
}

/** What cannot be read is either in `.helmignore`, or an error for Helm to word. */
async function listLeaves(folder: string, visited: Set<string>): Promise<Leaf[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  if (entries?.length === 0) return [{ path: folder, isFolder: true }];
  const leaves: Leaf[][] = [];
  for (const entry of entries ?? []) {
    const path = join(folder, entry.name);
    const isFolder = entry.isSymbolicLink() ? (await kindOf(path)) === "folder" : entry.isDirectory();
    if (isFolder && entry.name !== ".git") leaves.push(await listLeaves(path, visited));
    else if (entry.isFile() || entry.isSymbolicLink()) leaves.push([{ path, isFolder: false }]);
  }
  return leaves.flat();
}

/** Whether any of these uses Helm's `.Files`, by which a template may read any file of its chart. */
async function mentionFiles(files: readonly Leaf[]): Promise<boolean> {
  for (const { path } of files) if ((await readFile(path).catch(() => "")).includes(".Files")) return true;
  return false;
}
