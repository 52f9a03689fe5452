import { cp, lstat, realpath } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { FairleadError } from "../resource/errors.ts";
import { explainFileError } from "../source/file-errors.ts";
import { KUSTOMIZATIONS } from "../source/folders.ts";
import { findGap } from "../source/gaps.ts";
import { confineLink, isWithin, kindOf } from "../source/render/place.ts";
import { runProgram } from "../source/render/program.ts";
import { type Tree, treeAt } from "../source/tree.ts";

/** A repository as it is on this machine, with what is not committed yet. */
export interface WorkTree {
  readonly root: string;
  /** The file or folder that was asked about, from the root. */
  readonly scope: string;
  readonly tree: Tree;
  readonly remotes: readonly string[];
  /** The files and whole folders that are here, and that Git ignores. */
  readonly ignored: readonly string[];
  /** Why the controller would render nothing from it. */
  readonly flaw?: string;
}

const CHART_USERS = ["Chart.yaml", ...KUSTOMIZATIONS];

/** What Git ignores would never reach a cluster, and is left out. A folder outside Git is a repository of its own. */
export async function openWorkTree(path: string, signal?: AbortSignal): Promise<WorkTree> {
  const real = await realpath(path).catch((error: unknown) => {
    throw new FairleadError("input", `${path}: ${explainFileError(error)}`);
  });
  const folder = (await kindOf(real)) === "folder" ? real : dirname(real);
  const git = async (cwd: string, ...args: string[]): Promise<string> => {
    const launch = { cwd, env: process.env, signal };
    const exit = await runProgram("git", ["-c", "core.fsmonitor=false", ...args], launch).catch(() => undefined);
    signal?.throwIfAborted();
    return exit?.ok ? exit.stdout : "";
  };
  const top = (await git(folder, "rev-parse", "--show-toplevel")).replace(/\n$/, "");
  const listed = top ? await git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard") : "";
  const known = [...new Set(listed.split("\0"))].filter(Boolean);
  const isInGit = known.some((file) => isWithin(real, join(top, file)));
  const root = isInGit ? top : folder;
  const all = isInGit ? known : (await treeAt(root)).files;
  const entries = await Promise.all(all.map((file) => lstat(join(root, file)).catch(() => undefined)));
  const links = all.filter((_, index) => entries[index]?.isSymbolicLink());
  const outcomes = await Promise.allSettled(links.map((link) => confineLink(root, join(root, link))));
  const remotes = isInGit ? await git(root, "config", "--get-regexp", "^remote\\..*\\.url$") : "";
  const ignored = isInGit
    ? await git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    : "";
  // Git lists a submodule as it does a file.
  const submodules = all.filter((_, index) => entries[index]?.isDirectory());
  const gaps = await Promise.all(submodules.map((path) => findGap(join(root, path), true)));
  return {
    root,
    scope: relative(root, real) || ".",
    tree: await treeAt(
      root,
      all.filter((_, index) => entries[index]),
      submodules.filter((_, index) => gaps[index]),
    ),
    ignored: ignored.split("\0").flatMap((entry) => entry.replace(/\/$/, "") || []),
    remotes: remotes.match(/(?<=^\S+ ).+/gm) ?? [],
    flaw: outcomes.flatMap((outcome) => (outcome.status === "rejected" ? String(outcome.reason.message) : []))[0],
  };
}

/**
 * Copies what a checkout would hold, and the charts that were fetched for a chart or a kustomization. Those stand in for
 * the ones that the controller would fetch.
 */
export async function copyAsCheckedOut({ root, tree, ignored }: WorkTree, target: string): Promise<void> {
  const caches = tree.files.flatMap((file) =>
    CHART_USERS.includes(basename(file)) ? join(dirname(file), "charts") : [],
  );
  const absent = new Set(ignored.filter((entry) => !caches.some((cache) => isWithin(cache, entry))));
  const filter = (path: string): boolean => basename(path) !== ".git" && !absent.has(relative(root, path));
  await cp(root, target, { recursive: true, verbatimSymlinks: true, filter });
}
