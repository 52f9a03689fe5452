/** The files that a plugin gets. It always works on a copy, since `init` commonly writes. */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { chmod, constants, copyFile, lstat, mkdir, mkdtemp, readlink, realpath, symlink } from "node:fs/promises";
import { join, posix, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { type Pack, pack } from "tar-stream";
import { readFileInventory } from "../../fetch/inventory.ts";
import { confineLink, isWithin, refuseGap } from "../../fetch/source-dir.ts";
import { getAncestors } from "../../fetch/tree.ts";
import { runProgram } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { RenderJob } from "../job.ts";

export interface RepoFiles {
  readonly root: string;
  /** The source's folder, from the root. */
  readonly appPath: string;
  /** Everything from the root, with each folder before what it holds. */
  readonly entries: readonly RepoEntry[];
}

/** The fields are those of a tar header. */
interface RepoEntry {
  readonly name: string;
  readonly type: "directory" | "file" | "symlink";
  readonly mode: number;
  readonly size?: number;
  readonly linkname?: string;
}

export interface RepoArchive {
  readonly file: string;
  readonly size: number;
  /** Its SHA-256, in hexadecimal. */
  readonly checksum: string;
}

/** Lists the source's whole repository. For a local folder, that is what Git does not ignore in its work tree. */
export async function listRepoFiles({ dir, workspace }: RenderJob): Promise<RepoFiles> {
  const folder = await realpath(dir.path);
  const workTree = dir.root === undefined ? await listWorkTree(folder, workspace) : undefined;
  const root = dir.root ?? workTree?.root ?? folder;
  const leaves = workTree?.leaves ?? (await listLeaves(root, "."));
  const names = [...new Set(leaves.flatMap((leaf) => [...getAncestors(leaf), leaf]))].sort();
  const entries = (await Promise.all(names.map((name) => readEntry(root, name)))).flat();
  // A submodule that was not fetched would look as if its objects had been removed.
  for (const { name, type } of entries) {
    if (type === "directory" && isWithin(folder, join(root, name))) await refuseGap(dir, join(root, name));
  }
  return { root, appPath: relative(root, folder) || ".", entries };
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

/** Copies the files to a new scratch folder, and gives the source's folder there. */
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
  return join(copy, files.appPath);
}

/** Packs the files as a tar.gz in the scratch folder. A sidecar wants its size and checksum before its first byte. */
export async function writeRepoArchive(files: RepoFiles, workspace: Workspace): Promise<RepoArchive> {
  const file = join(await mkdtemp(join(await workspace.ensureScratch(), "plugin-")), "repository.tar.gz");
  const { signal } = workspace.context;
  const tar = pack();
  const output = createWriteStream(file);
  // It only crosses a socket on this machine, so speed counts for more than size.
  const written = pipeline(tar, createGzip({ level: 1 }), output, { signal });
  await Promise.all([written, packEntries(files, tar).catch((error: Error) => tar.destroy(error))]);
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash, { signal });
  return { file, size: output.bytesWritten, checksum: hash.digest("hex") };
}

async function packEntries({ root, entries }: RepoFiles, tar: Pack): Promise<void> {
  for (const entry of entries) {
    if (entry.type === "file") await pipeline(createReadStream(join(root, entry.name)), tar.entry({ ...entry }));
    else tar.entry({ ...entry });
  }
  tar.finalize();
}
