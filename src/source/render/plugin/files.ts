/** The files that a plugin gets. It always works on a copy, since `init` commonly writes. */
import { chmod, constants, copyFile, lstat, mkdir, mkdtemp, readlink, realpath, symlink } from "node:fs/promises";
import { join, posix, relative } from "node:path";
import { readFileInventory } from "../../fetch/inventory.ts";
import { confineLink, isWithin, refuseGap, type SourceDir } from "../../fetch/source-dir.ts";
import { getAncestors } from "../../fetch/tree.ts";
import { runProgram } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { RenderJob } from "../job.ts";

export interface RepoFiles {
  readonly root: string;
  /** Everything from the root, with each folder before what it holds. */
  readonly entries: readonly RepoEntry[];
}

export interface SourceFiles extends RepoFiles {
  /** The source's folder, from the root. */
  readonly appPath: string;
}

/** The fields are those of a tar header. */
export interface RepoEntry {
  readonly name: string;
  readonly type: "directory" | "file" | "symlink";
  readonly mode: number;
  readonly size?: number;
  readonly linkname?: string;
}

/** Lists the source's whole repository. For a local folder, that is what Git does not ignore in its work tree. */
export async function listRepoFiles({ dir, workspace }: RenderJob): Promise<RepoFiles> {
  if (dir.root !== undefined) return listFolder(dir.root);
  const folder = await realpath(dir.path);
  const workTree = await listWorkTree(folder, workspace);
  return workTree ? readEntries(workTree.root, workTree.leaves) : listFolder(folder);
}

/** Finds the source among the files. It throws if a submodule there was not fetched, as that would look like a removal. */
export async function locateSource({ root, entries }: RepoFiles, dir: SourceDir): Promise<SourceFiles> {
  const appPath = relative(root, await realpath(dir.path)) || ".";
  for (const { name, type } of entries) {
    if (type === "directory" && isWithin(appPath, name)) await refuseGap(dir, join(root, name));
  }
  return { root, entries, appPath };
}

async function listFolder(root: string): Promise<RepoFiles> {
  return readEntries(root, await listLeaves(root, "."));
}

async function readEntries(root: string, leaves: readonly string[]): Promise<RepoFiles> {
  const names = [...new Set(leaves.flatMap((leaf) => [...getAncestors(leaf), leaf]))].sort();
  return { root, entries: (await Promise.all(names.map((name) => readEntry(root, name)))).flat() };
}

async function listLeaves(root: string, folder: string): Promise<string[]> {
  return (await readFileInventory(join(root, folder))).stamps.map(([path]) => posix.join(folder, path));
}

/** Undefined if Git knows nothing in the folder, which then stands by itself. */
async function listWorkTree(folder: string, { env, context: { signal } }: Workspace) {
  const git = async (cwd: string, ...args: string[]): Promise<string> => {
    const options = { cwd, env, signal };
    const exit = await runProgram("git", ["-c", "core.fsmonitor=false", ...args], options).catch(() => undefined);
    signal?.throwIfAborted();
    return exit?.ok ? exit.stdout : "";
  };
  const root = (await git(folder, "rev-parse", "--show-toplevel")).replace(/\n$/, "");
  const listing = root && (await git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"));
  const listed = listing.split("\0").filter(Boolean);
  if (!listed.some((path) => isWithin(folder, join(root, path)))) return undefined;
  // Git lists a submodule as it does a file, and still lists a file that has been deleted.
  const expand = async (path: string): Promise<string[]> => {
    const stats = await lstat(join(root, path)).catch(() => undefined);
    if (stats?.isDirectory()) return listLeaves(root, path);
    return stats ? [path] : [];
  };
  return { root, leaves: (await Promise.all(listed.map(expand))).flat() };
}

async function readEntry(root: string, name: string): Promise<RepoEntry[]> {
  const path = join(root, name);
  const stats = await lstat(path);
  const mode = stats.mode & 0o777;
  if (stats.isDirectory()) return [{ name, type: "directory", mode }];
  if (stats.isFile()) return [{ name, type: "file", mode, size: stats.size }];
  if (!stats.isSymbolicLink()) return [];
  // No link may lead from the copy back to the original, or anywhere else.
  await confineLink(root, path);
  return [{ name, type: "symlink", mode, linkname: await readlink(path) }];
}

/** Copies the files to a new scratch folder, and gives that. */
export async function copyRepoFiles(files: RepoFiles, keepsModes: boolean, workspace: Workspace): Promise<string> {
  const copy = await mkdtemp(join(await workspace.ensureScratch(), "plugin-"));
  workspace.alias(`${copy}/`, "");
  workspace.alias(copy, ".");
  for (const { name, type, mode, linkname } of files.entries) {
    workspace.context.signal?.throwIfAborted();
    const target = join(copy, name);
    if (type === "directory") await mkdir(target, { recursive: true });
    if (linkname !== undefined) await symlink(linkname, target);
    if (type !== "file") continue;
    await copyFile(join(files.root, name), target, constants.COPYFILE_FICLONE);
    await chmod(target, keepsModes ? mode : 0o644);
  }
  return copy;
}
