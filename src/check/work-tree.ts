/** The repository as it is on this machine, and which of the URLs that Applications name mean it. */
import { cp, lstat, realpath } from "node:fs/promises";
import { basename, dirname, join, posix, relative } from "node:path";
import { normalizeRepoUrl } from "../argo/settings/repositories.ts";
import { groupBy } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { getIn, getText, isFields } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { confineLink, isWithin, readPathType } from "../source/fetch/source-dir.ts";
import { compilePathspec, getFolders, openTree, type RepoTree } from "../source/fetch/tree.ts";
import { explainFileError } from "../source/parse/context.ts";
import { findGoTexts } from "../source/parse/fields.ts";
import { KUSTOMIZATIONS } from "../source/parse/files.ts";
import { findGap } from "../source/parse/gaps.ts";
import { withoutCredentials } from "../source/url.ts";
import { runProgram } from "../source/workspace/program.ts";

/** A repository as it is on this machine, with what is not committed yet. */
export interface WorkTree {
  readonly root: string;
  /** The file or folder that was asked about, from the root. */
  readonly scope: string;
  readonly tree: RepoTree;
  readonly remotes: readonly string[];
  /** The files and whole folders that are here, and that Git ignores. */
  readonly ignored: readonly string[];
  /** Why the controller would render nothing from it. */
  readonly flaw?: string;
}

const CHART_USERS = ["Chart.yaml", ...KUSTOMIZATIONS];

/** Lists the repository that holds a path, without what Git ignores. A folder outside Git is one of its own. */
export async function openWorkTree(path: string, signal?: AbortSignal): Promise<WorkTree> {
  const real = await realpath(path).catch((error: unknown) => {
    throw new FairleadError("input", `${path}: ${explainFileError(error)}`);
  });
  const folder = (await readPathType(real)) === "folder" ? real : dirname(real);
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
  const all = isInGit ? known : (await openTree(root)).files;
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
  const withGaps = submodules.filter((_, index) => gaps[index]);
  const present = all.filter((_, index) => entries[index]);
  return {
    root,
    scope: relative(root, real) || ".",
    tree: await openTree(root, present, withGaps),
    ignored: ignored.split("\0").flatMap((entry) => entry.replace(/\/$/, "") || []),
    remotes: remotes.match(/(?<=^\S+ ).+/gm) ?? [],
    flaw: outcomes.flatMap((outcome) => (outcome.status === "rejected" ? String(outcome.reason.message) : []))[0],
  };
}

/** Copies what a checkout would hold, and fetched charts, which stand in for those the controller would fetch. */
export async function copyAsCheckedOut({ root, tree, ignored }: WorkTree, target: string): Promise<void> {
  const caches = tree.files.flatMap((file) =>
    CHART_USERS.includes(basename(file)) ? join(dirname(file), "charts") : [],
  );
  const absent = new Set(ignored.filter((entry) => !caches.some((cache) => isWithin(cache, entry))));
  const filter = (path: string): boolean => basename(path) !== ".git" && !absent.has(relative(root, path));
  await cp(root, target, { recursive: true, verbatimSymlinks: true, filter });
}

interface RepoReference {
  readonly url: string;
  /** The path that is asked of the repository. It may be a generator's pattern. */
  readonly path: string;
}

/** A repository's key, which is the same over SSH and HTTPS. */
function toRepoKey(url: string): string {
  return (normalizeRepoUrl(url) ?? url).replace(/^\w+:\/\//, "").replace(/^[^/]*@/, "");
}

interface OwnUrls {
  isOwn(url: string): boolean;
  readonly guessed: string | undefined;
}

/** Which URLs mean the work tree. `guessed` is one that was taken for it on the evidence of its paths. */
export function identifyOwnUrls(workTree: WorkTree, given: readonly string[], manifests: readonly Manifest[]): OwnUrls {
  const known = new Set([workTree.root, ...workTree.remotes, ...given].map(toRepoKey));
  const uses = manifests.flatMap(({ object }) => findRepoReferences(object.spec));
  const isSettled = given.length > 0 || uses.some(({ url }) => known.has(toRepoKey(url)));
  // A fork, an unpacked archive and a mirror inside the cluster all go by another address.
  const guessed = isSettled ? undefined : guessOwnUrl(uses, workTree);
  if (guessed) known.add(toRepoKey(guessed));
  return { isOwn: (url: string) => known.has(toRepoKey(url)), guessed: guessed && withoutCredentials(guessed) };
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
      ? posix.basename(toRepoKey(url)) === posix.basename(root).toLowerCase()
      : [getFolders(tree), tree.files].some((paths) => paths.some(compilePathspec(posix.join(".", path))));
  const plausible = [...groupBy(uses, ({ url }) => toRepoKey(url)).values()].flatMap((all) => {
    const here = all.filter(isHere);
    return here.length > all.length / 2 ? [here] : [];
  });
  return plausible.sort((a, b) => b.length - a.length)[0]?.[0]?.url;
}
