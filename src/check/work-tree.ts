/** The repository as it is on this machine, and which of the URLs that Applications name mean it. */
import { constants, copyFile, cp, link, lstat, mkdir, readlink, realpath } from "node:fs/promises";
import { basename, dirname, join, posix, relative } from "node:path";
import { groupBy } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { getIn, getText, isFields } from "../core/json.ts";
import { Limiter } from "../core/limiter.ts";
import type { Manifest } from "../core/object.ts";
import { confineLink, isWithin, readPathType } from "../source/fetch/source-dir.ts";
import { compilePathspec, getFolders, openTree, type RepoTree } from "../source/fetch/tree.ts";
import { explainFileError } from "../source/parse/context.ts";
import { findGoTexts } from "../source/parse/fields.ts";
import { KUSTOMIZATIONS } from "../source/parse/files.ts";
import { findGap } from "../source/parse/gaps.ts";
import { toRepoIdentity, withoutCredentials } from "../source/url.ts";
import { type ProgramExit, type ProgramOptions, runProgram } from "../source/workspace/program.ts";

/** A repository as it is on this machine, with what is not committed yet. */
export interface WorkTree {
  readonly root: string;
  /** The file or folder that was asked about, from the root. */
  readonly scope: string;
  readonly tree: RepoTree;
  readonly remotes: readonly string[];
  /** The files and whole folders that are here, and that Git ignores. */
  readonly ignored: readonly string[];
  /** Those of them that are fetched charts, and stand in for the ones that the controller would fetch. */
  readonly fetchedCharts: readonly string[];
  /** The target of each symbolic link, both from the root. */
  readonly links: ReadonlyMap<string, string>;
  /** Why the controller would render nothing from it. */
  readonly linkError?: string;
}

const CHART_USERS = ["Chart.yaml", ...KUSTOMIZATIONS];
const COPIES_AT_ONCE = 32;

/** Runs git in a repository of the user's. It changes nothing there, and starts no monitor. */
export function runLocalGit(
  cwd: string,
  args: readonly string[],
  options: Partial<ProgramOptions>,
): Promise<ProgramExit> {
  const env = { ...process.env, GIT_OPTIONAL_LOCKS: "0", ...options.env };
  return runProgram("git", ["-c", "core.fsmonitor=false", ...args], { signal: undefined, ...options, cwd, env });
}

/** Lists the repository that holds a path, without what Git ignores. A folder outside Git is one of its own. */
export async function openWorkTree(path: string, signal?: AbortSignal): Promise<WorkTree> {
  const real = await realpath(path).catch((error: unknown) => {
    throw new FairleadError("input", `${path}: ${explainFileError(error)}`);
  });
  const folder = (await readPathType(real)) === "folder" ? real : dirname(real);
  const git = async (cwd: string, ...args: string[]): Promise<string> => {
    const exit = await runLocalGit(cwd, args, { signal }).catch(() => undefined);
    signal?.throwIfAborted();
    return exit?.ok ? exit.stdout : "";
  };
  const top = (await git(folder, "rev-parse", "--show-toplevel")).replace(/\n$/, "");
  const listed = top ? await git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard") : "";
  const known = [...new Set(listed.split("\0"))].filter(Boolean);
  const isInGit = known.some((file) => isWithin(real, join(top, file)));
  const root = isInGit ? top : folder;
  const [files, remotes = "", others = ""] = await Promise.all([
    inspectFiles(root, isInGit ? known : (await openTree(root)).files),
    isInGit ? git(root, "config", "--get-regexp", "^remote\\..*\\.url$") : undefined,
    isInGit ? git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") : undefined,
  ]);
  const ignored = others.split("\0").flatMap((entry) => entry.replace(/\/$/, "") || []);
  const caches = files.tree.files.flatMap((file) =>
    CHART_USERS.includes(basename(file)) ? join(dirname(file), "charts") : [],
  );
  return {
    ...files,
    scope: relative(root, real) || ".",
    ignored,
    fetchedCharts: ignored.filter((entry) => caches.some((cache) => isWithin(cache, entry))),
    remotes: remotes.match(/(?<=^\S+ ).+/gm) ?? [],
  };
}

/** What is in a folder, of the files, links and submodules that it should have. */
export async function inspectFiles(
  root: string,
  all: readonly string[],
): Promise<Pick<WorkTree, "root" | "tree" | "links" | "linkError">> {
  const entries = await Promise.all(all.map((file) => lstat(join(root, file)).catch(() => undefined)));
  const links = all.filter((_, index) => entries[index]?.isSymbolicLink());
  const outcomes = await Promise.allSettled(links.map((path) => confineLink(root, join(root, path))));
  const readTarget = async (path: string) =>
    [path, posix.join(dirname(path), await readlink(join(root, path)), ".")] as const;
  // Git lists a submodule as it does a file.
  const submodules = all.filter((_, index) => entries[index]?.isDirectory());
  const gaps = await Promise.all(submodules.map((path) => findGap(join(root, path), true)));
  const withGaps = submodules.filter((_, index) => gaps[index]);
  const present = all.filter((_, index) => entries[index]);
  return {
    root,
    tree: await openTree(root, present, withGaps),
    links: new Map(await Promise.all(links.map(readTarget))),
    linkError: outcomes.flatMap((outcome) => (outcome.status === "rejected" ? String(outcome.reason.message) : []))[0],
  };
}

interface CopyOptions {
  readonly omitted?: ReadonlySet<string>;
  /** Whether files are hard links, which is quicker. Both folders must then be this process's own, on one disk. */
  readonly shares?: boolean;
}

/** Copies what a checkout would hold, and the fetched charts. */
export async function copyAsCheckedOut(
  { root, tree, fetchedCharts }: WorkTree,
  target: string,
  { omitted, shares }: CopyOptions = {},
): Promise<void> {
  const paths = [...tree.files, ...fetchedCharts].filter((path) => !omitted?.has(path));
  for (const folder of new Set(paths.map(dirname))) await mkdir(join(target, folder), { recursive: true });
  const limit = new Limiter(COPIES_AT_ONCE);
  const options = { recursive: true, verbatimSymlinks: true, filter: (path: string) => basename(path) !== ".git" };
  const copy = async (from: string, to: string): Promise<void> =>
    !(await lstat(from)).isFile()
      ? cp(from, to, options)
      : shares
        ? link(from, to)
        : copyFile(from, to, constants.COPYFILE_FICLONE);
  await Promise.all(paths.map((path) => limit.add(() => copy(join(root, path), join(target, path)))));
}

interface RepoReference {
  readonly url: string;
  /** The path that is asked of the repository. It may be a generator's pattern. */
  readonly path: string;
}

export interface OwnUrls {
  isOwn(url: string): boolean;
  readonly guessed: string | undefined;
}

/** Which URLs mean the work tree. `guessed` is one that was taken for it on the evidence of its paths. */
export function identifyOwnUrls(workTree: WorkTree, given: readonly string[], manifests: readonly Manifest[]): OwnUrls {
  const known = new Set([workTree.root, ...workTree.remotes, ...given].map(toRepoIdentity));
  const uses = manifests.flatMap(({ object }) => findRepoReferences(object.spec));
  const isSettled = given.length > 0 || uses.some(({ url }) => known.has(toRepoIdentity(url)));
  // A fork, an unpacked archive and a mirror inside the cluster all go by another address.
  const guessed = isSettled ? undefined : guessOwnUrl(uses, workTree);
  if (guessed) known.add(toRepoIdentity(guessed));
  return { isOwn: (url: string) => known.has(toRepoIdentity(url)), guessed: guessed && withoutCredentials(guessed) };
}

/** The repositories and paths that are named in sources and in Git generators, however deep. */
function findRepoReferences(value: unknown): RepoReference[] {
  if (Array.isArray(value)) return value.flatMap(findRepoReferences);
  if (!isFields(value)) return [];
  const url = getText(value, "repoURL");
  if (!url) return Object.values(value).flatMap(findRepoReferences);
  const paths = findGoTexts([value, getIn(value, "directories"), getIn(value, "files")], ["path"]);
  return paths.filter((path) => !`${url}${path}`.includes("{{")).map((path) => ({ url, path }));
}

/** The URL that most likely means the work tree. Most of the paths that are asked of it must be here. */
function guessOwnUrl(uses: readonly RepoReference[], { tree, root }: WorkTree): string | undefined {
  const isHere = ({ url, path }: RepoReference): boolean =>
    posix.join(".", path, ".") === "."
      ? posix.basename(toRepoIdentity(url)) === posix.basename(root).toLowerCase()
      : [getFolders(tree), tree.files].some((paths) => paths.some(compilePathspec(posix.join(".", path))));
  const plausible = [...groupBy(uses, ({ url }) => toRepoIdentity(url)).values()].flatMap((all) => {
    const here = all.filter(isHere);
    return here.length > all.length / 2 ? [here] : [];
  });
  return plausible.sort((a, b) => b.length - a.length)[0]?.[0]?.url;
}
