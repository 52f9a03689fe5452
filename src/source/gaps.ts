/** Tells a path that holds nothing from one whose content cannot be seen. Only the first means that objects were removed. */
import { lstat, readdir, readFile, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { explainFileError } from "./file-errors.ts";

const ABSENT = ["ENOENT", "ENOTDIR", "ENAMETOOLONG"];
const SUBMODULE_PATH = /^\s*path\s*=\s*"?(.*?)"?\s*$/gm;

export const UNFETCHED =
  "this is a Git submodule that was not fetched. It needs an entry in .gitmodules without update = none, and in a clone of your own, git submodule update --init --recursive.";

export interface Gap {
  readonly path: string;
  readonly problem: string;
}

/**
 * Why there is no telling what is at a path: it is, or is behind, a broken link, a closed folder or a submodule that was
 * not fetched. `isCheckout` says that Git alone made the files, so that every empty folder is such a submodule.
 */
export async function findGap(path: string, isCheckout = false): Promise<Gap | undefined> {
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
