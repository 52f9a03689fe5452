/** What was fetched, noted while it was known to be whole. A file that goes later would look as if it had been removed. */
import type { Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { FairleadError } from "../../core/errors.ts";

/** A path from the root, with a stamp that changes when what is there does. */
type FileStamp = readonly [path: string, stamp: string];

export interface FileInventory {
  readonly root: string;
  /** Each file, link and empty folder, in the order of their paths. */
  readonly stamps: readonly FileStamp[];
}

const FOLDER = "folder";
const AT_ONCE = 256;
/** Stands for bytes of a name that are not UTF-8. Nothing can open such a path. */
const UNSPELLABLE = "\uFFFD";

export async function readFileInventory(root: string): Promise<FileInventory> {
  return { root, stamps: sortByPath(await readStamps(root, await listLeaves(root, ""))) };
}

function readStamps(root: string, paths: readonly string[]): Promise<FileStamp[]> {
  return Promise.all(paths.map(async (path) => [path, toStamp(await lstat(join(root, path)))]));
}

const sortByPath = (stamps: FileStamp[]): FileStamp[] => stamps.sort(([a], [b]) => (a < b ? -1 : 1));

/** The inventory without the files that have `gone`, and with those `written`. Undefined if one of these is missing. */
export async function updateInventory(
  { root, stamps }: FileInventory,
  gone: readonly string[],
  written: readonly string[],
): Promise<FileInventory | undefined> {
  const dropped = new Set(gone);
  const added = await readStamps(root, written).catch(() => undefined);
  return added && { root, stamps: sortByPath([...stamps.filter(([path]) => !dropped.has(path)), ...added]) };
}

/** The part of an inventory that is at or under these paths. */
export function narrowInventory({ root, stamps }: FileInventory, paths: readonly string[]): FileInventory {
  const countBefore = (bound: string): number => {
    let [low, high] = [0, stamps.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((stamps[middle]?.[0] ?? "") < bound) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const slice = (from: string, to: string) => stamps.slice(countBefore(from), countBefore(to));
  // "0" is the character after the slash.
  return { root, stamps: paths.flatMap((path) => [...slice(path, `${path}\0`), ...slice(`${path}/`, `${path}0`)]) };
}

/** The paths of the files and links. */
export function getInventoryFiles({ stamps }: FileInventory): string[] {
  return stamps.flatMap(([path, noted]) => (noted === FOLDER ? [] : path));
}

export function getEmptyFolders({ stamps }: FileInventory): string[] {
  return stamps.flatMap(([path, noted]) => (noted === FOLDER && path !== "." ? path : []));
}

/** The first thing that has gone or changed, as a clause. What was added does not count: Kustomize may keep charts there. */
export async function findDamage({ root, stamps }: FileInventory): Promise<string | undefined> {
  const compare = async ([path, noted]: FileStamp): Promise<string | undefined> => {
    const stats = await lstat(join(root, path)).catch(() => undefined);
    if (!stats) return `${path} is missing`;
    return toStamp(stats) === noted ? undefined : `${path} has changed`;
  };
  for (let start = 0; start < stamps.length; start += AT_ONCE) {
    const damage = (await Promise.all(stamps.slice(start, start + AT_ONCE).map(compare))).find(Boolean);
    if (damage) return damage;
  }
  return undefined;
}

export function createDamageError(damage: string): FairleadError {
  return new FairleadError(
    "failed",
    `The fetched copy of the source was damaged while it was in use: ${damage}. The next try fetches it again.`,
  );
}

/** The size and the time of the last write, which Git goes by too. Reading every file would cost more than the render. */
function toStamp(stats: Stats): string {
  return stats.isDirectory() ? FOLDER : `${stats.size} ${stats.mtimeMs}`;
}

async function listLeaves(root: string, folder: string): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true });
  if (entries.length === 0) return [folder || "."];
  const lists = entries
    .filter(({ name }) => name !== ".git" && !name.includes(UNSPELLABLE))
    .map((entry) => {
      const path = posix.join(folder, entry.name);
      return entry.isDirectory() ? listLeaves(root, path) : [path];
    });
  return (await Promise.all(lists)).flat();
}
