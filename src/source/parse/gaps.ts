/** Tells a path that holds nothing from a gap, whose content cannot be seen. Only the first means that objects were removed. */
import { lstat, readdir, readFile, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { getFields } from "../../core/json.ts";
import type { Manifest } from "../../core/object.ts";
import { explainFileError, ParseContext } from "./context.ts";

const ABSENT = ["ENOENT", "ENOTDIR", "ENAMETOOLONG"];
const SUBMODULE_PATH = /^\s*path\s*=\s*"?(.*?)"?\s*$/gm;

export const UNFETCHED =
  "this is a Git submodule that was not fetched. It needs an entry in .gitmodules without update = none, and in a clone of your own, git submodule update --init --recursive.";

/**
 * Why there is no telling what is at a path: it is, or is behind, a broken link, a closed folder or a submodule that was
 * not fetched. `isCheckout` says that Git alone made the files, so that every empty folder is such a submodule.
 */
export async function findGap(
  path: string,
  isCheckout = false,
): Promise<{ path: string; problem: string } | undefined> {
  try {
    const stats = await stat(path);
    const isEmpty = stats.isDirectory() && (await readdir(path).catch(() => undefined))?.length === 0;
    return isEmpty && (isCheckout || (await isSubmodule(path))) ? { path, problem: UNFETCHED } : undefined;
  } catch (error) {
    if ((await lstat(path).catch(() => undefined))?.isSymbolicLink()) {
      return { path, problem: `this link's target ${explainFileError(error)}` };
    }
    if (!ABSENT.includes((error as NodeJS.ErrnoException).code ?? ""))
      return { path, problem: explainFileError(error) };
    return dirname(path) === path ? undefined : findGap(dirname(path), isCheckout);
  }
}

async function isSubmodule(folder: string): Promise<boolean> {
  const real = await realpath(folder);
  for (let below = real; dirname(below) !== below; below = dirname(below)) {
    const above = dirname(below);
    const file = join(above, ".gitmodules");
    if (!(await lstat(file).catch(() => undefined))?.isFile()) continue;
    const entries = (await readFile(file, "utf8").catch(() => "")).matchAll(SUBMODULE_PATH);
    if ([...entries].some(([, path = ""]) => resolve(above, path) === real)) return true;
  }
  return false;
}

const MAX_POINTER_BYTES = 1024;
const POINTER =
  /^version https:\/\/(?:git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(?:ext-.*\r?\n)*oid sha256:[\da-f]{64}\r?\nsize \d+\s*$/;

export const LFS_POINTER =
  "a Git LFS pointer, and not the file's content. Install git-lfs, and in a clone of your own run git lfs pull. For the controller, set enableLfs on the repository's Secret.";

export function isLfsPointer(text: string): boolean {
  return text.length < MAX_POINTER_BYTES && POINTER.test(text);
}

/** Whether a file is Git's stand-in for one in Git LFS. False for what cannot be read, which its reader reports. */
export async function isLfsPointerFile(path: string): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile() || stats.size >= MAX_POINTER_BYTES) return false;
  return isLfsPointer(await readFile(path, "utf8").catch(() => ""));
}

/** Throws if a program has put a pointer into an object's data. That shows even those that it fetched by itself. */
export function refuseEmbeddedPointers(manifests: readonly Manifest[]): void {
  const parsing = new ParseContext();
  // What has a line was written so by its author.
  for (const { object, origin } of manifests.filter((each) => each.origin.line === undefined)) {
    const entries = ["data", "binaryData", "stringData"].flatMap((field) => Object.entries(getFields(object, field)));
    for (const [key, value] of entries) {
      if (typeof value !== "string" || value.length >= MAX_POINTER_BYTES) continue;
      if (!isLfsPointer(value) && !isLfsPointer(Buffer.from(value, "base64").toString())) continue;
      parsing.report(origin, `the key ${key} of ${object.kind}/${object.metadata.name} is ${LFS_POINTER}`);
    }
  }
  parsing.finish(undefined);
}
