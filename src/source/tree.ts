/** The files of a repository, as generators and `check` see them. */

import { readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { FairleadError } from "../resource/errors.ts";
import { type Inventory, listEmptyFolders, listFiles } from "./render/inventory.ts";
import { confine, kindOf } from "./render/place.ts";
import { readText } from "./text.ts";

export interface Tree {
  /** From the root, in order. */
  readonly files: readonly string[];
  /** The submodules that were not fetched. What is in them is not known. */
  readonly gaps?: readonly string[];
  read(file: string): Promise<string>;
}

/** `root` is a real path. Without `files`, it holds just what is in the folder. */
export async function treeAt(root: string, files?: readonly string[], gaps: readonly string[] = []): Promise<Tree> {
  return {
    gaps,
    files: (files ?? (await filesUnder(root, ""))).toSorted(),
    async read(file) {
      const path = await confine({ root, path: root }, join(root, file), file);
      // A link may lead to a folder.
      if ((await kindOf(path)) !== "file") throw new FairleadError("input", `${file} is not a file.`);
      return readText(path, file);
    },
  };
}

/** Git makes no empty folder, but for a submodule that it has not fetched. */
export function treeOfCheckout(inventory: Inventory): Promise<Tree> {
  return treeAt(inventory.root, listFiles(inventory), listEmptyFolders(inventory));
}

async function filesUnder(root: string, folder: string): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true });
  const lists = entries.map((entry) => {
    const path = posix.join(folder, entry.name);
    if (entry.name === ".git") return [];
    if (entry.isDirectory()) return filesUnder(root, path);
    return entry.isFile() || entry.isSymbolicLink() ? [path] : [];
  });
  return (await Promise.all(lists)).flat();
}

/** The folders above a path, the outermost first. */
export function ancestorsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

const FOLDERS = new WeakMap<Tree, readonly string[]>();

/** As in Git, an empty folder is none. */
export function foldersIn(tree: Tree): readonly string[] {
  const folders = FOLDERS.get(tree) ?? [...new Set(tree.files.flatMap(ancestorsOf))];
  FOLDERS.set(tree, folders);
  return folders;
}
