/** The files of a repository as generators and `check` see them, and the three ways in which Argo CD matches their paths. */

import { readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import type { TextMatcher } from "../../core/glob.ts";
import { compileGlob } from "../../core/glob.ts";
import { readText } from "../parse/text.ts";
import { compilePathGlob } from "../path-glob.ts";
import { type FileInventory, getEmptyFolders, getInventoryFiles } from "./inventory.ts";
import { confine, readPathType } from "./source-dir.ts";

/** Compiles a glob that has no braces, and takes `[^a]` as well as `[!a]`. */
function compilePlainGlob(pattern: string): TextMatcher {
  return compileGlob(
    pattern
      .replaceAll("[^", "[!")
      .replace(/\\(.)|\{/g, (brace, escaped = brace) => `[${escaped}]`)
      .replace(/\*+/g, "*"),
  );
}

/** Compiles a glob as Go's `path.Match`: no wildcard crosses a slash. */
export function compileFolderGlob(pattern: string): TextMatcher {
  const matchers = pattern.split("/").map(compilePlainGlob);
  return (path) => {
    const names = path.split("/");
    return names.length === matchers.length && matchers.every((matches, index) => matches(names[index] ?? ""));
  };
}

/** Compiles a pattern as `git ls-files`: a star crosses slashes, and a folder stands for all that it holds. */
export function compilePathspec(pattern: string): TextMatcher {
  const clean = posix.normalize(pattern).replace(/\/$/, "");
  const matches = compilePlainGlob(clean);
  return (path) => clean === "." || path.startsWith(`${clean}/`) || matches(path);
}

/** Compiles a glob in which only `**` crosses slashes. */
export function compileStrictGlob(pattern: string): TextMatcher {
  return compilePathGlob(posix.join(".", pattern), { dot: true, nonegate: true, noextglob: true, posix: true });
}

export interface RepoTree {
  /** The paths of the files, from the root, in order. */
  readonly files: readonly string[];
  /** The submodules that were not fetched. What is in them is not known. */
  readonly gaps?: readonly string[];
  read(file: string): Promise<string>;
}

/** Opens a folder as a tree. `root` is a real path. Without `files`, it holds just what is in the folder. */
export async function openTree(
  root: string,
  files?: readonly string[],
  gaps: readonly string[] = [],
): Promise<RepoTree> {
  return {
    gaps,
    files: (files ?? (await listFilesUnder(root, ""))).toSorted(),
    async read(file) {
      const path = await confine({ root, path: root }, join(root, file), file);
      // A link may lead to a folder.
      if ((await readPathType(path)) !== "file") throw new FairleadError("input", `${file} is not a file.`);
      return readText(path, file);
    },
  };
}

/** Opens a checkout as a tree. Git makes no empty folder, but for a submodule that it has not fetched. */
export function openCheckoutTree(inventory: FileInventory): Promise<RepoTree> {
  return openTree(inventory.root, getInventoryFiles(inventory), getEmptyFolders(inventory));
}

async function listFilesUnder(root: string, folder: string): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true });
  const lists = entries.map((entry) => {
    const path = posix.join(folder, entry.name);
    if (entry.name === ".git") return [];
    if (entry.isDirectory()) return listFilesUnder(root, path);
    return entry.isFile() || entry.isSymbolicLink() ? [path] : [];
  });
  return (await Promise.all(lists)).flat();
}

/** The folders above a path, the outermost first. */
export function getAncestors(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

const FOLDERS = new WeakMap<RepoTree, readonly string[]>();

/** The folders of a tree. As in Git, an empty folder is none. */
export function getFolders(tree: RepoTree): readonly string[] {
  const folders = FOLDERS.get(tree) ?? [...new Set(tree.files.flatMap(getAncestors))];
  FOLDERS.set(tree, folders);
  return folders;
}
