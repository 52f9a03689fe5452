/** What was fetched, noted while it was known to be whole. A file that goes later would look as if it had been removed. */
import type { Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { FairleadError } from "../../core/errors.ts";

export interface FileInventory {
  readonly root: string;
  /** Each file, link and empty folder by its path from the root, with a stamp that changes when it does. */
  readonly stamps: readonly (readonly [path: string, stamp: string])[];
}

const FOLDER = "folder";
const AT_ONCE = 256;
/** Stands for bytes of a name that are not UTF-8. Nothing can open such a path. */
const UNSPELLABLE = "\uFFFD";

export async function readFileInventory(root: string): Promise<FileInventory> {
  const paths = await listLeaves(root, "");
  return { root, stamps: await Promise.all(paths.map(async (path) => [path, toStamp(await lstat(join(root, path)))])) };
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
  const compare = async ([path, noted]: FileInventory["stamps"][number]): Promise<string | undefined> => {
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
