/** Fetches the files of a commit, with its submodules and its files in Git LFS. */
import { readdir, readFile, rm } from "node:fs/promises";
import { join, posix, relative } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { createDamageError, getInventoryFiles, readFileInventory } from "../inventory.ts";
import { confineLink, readPathType } from "../source-dir.ts";
import { type Checkout, CommitCache } from "./cache.ts";
import { type GitClient, openGit } from "./client.ts";
import {
  COMMIT,
  type CommitListing,
  createUnknownRevisionError,
  FULL_COMMIT,
  findTip,
  type GitRefs,
  parseListing,
  parseRefs,
  toRefPatterns,
} from "./refs.ts";

/** What `git lfs install` would have set. Without it, `pull` fetches the files and leaves the pointers in place. */
const LFS = [
  ...["-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true"],
  ...["-c", "filter.lfs.clean=git-lfs clean -- %f", "-c", "filter.lfs.smudge=git-lfs smudge -- %f", "lfs"],
];

/** Whether any `.gitattributes` among these files puts something in LFS. */
async function hasLfsFiles(root: string, files: readonly string[]): Promise<boolean> {
  for (const file of files.filter((path) => posix.basename(path) === ".gitattributes")) {
    if ((await readFile(join(root, file), "utf8").catch(() => "")).includes("filter=lfs")) return true;
  }
  return false;
}

/** Whether to fetch LFS files. A tenant asks by `enableLfs`, as in Argo CD; a user by having `git-lfs`, as in Git. */
async function shouldPullLfs(git: GitClient, { tenant, env }: Workspace): Promise<boolean> {
  if (tenant ? !git.enableLfs : /^(?:1|t|true|on|yes)$/i.test(env.GIT_LFS_SKIP_SMUDGE ?? "")) return false;
  const { ok } = await git.attempt(["lfs", "version"]);
  if (ok || !tenant) return ok;
  throw new FairleadError(
    "input",
    `${git.url} has enableLfs, which needs git-lfs on the controller's PATH. Install it with \`apt install git-lfs\` or \`conda install -c conda-forge git-lfs\`.`,
  );
}

/** Fetches the LFS files of a repository and its submodules. `bytes` is what the commit takes without them. */
async function pullLfs(git: GitClient, folders: readonly string[], bytes: number, workspace: Workspace): Promise<void> {
  if (workspace.tenant) {
    const listings = await Promise.all(folders.map((folder) => git.run([...LFS, "ls-files", "--debug"], folder)));
    const sizes = [...listings.join("\n").matchAll(/^ *size: (\d+)$/gm)];
    const total = sizes.reduce((sum, [, size]) => sum + Number(size), bytes);
    refuseIfTooLarge(git, total);
  }
  for (const folder of folders) {
    // A repository may name its own server in `.lfsconfig`, and GIT_ALLOW_PROTOCOL does not bind git-lfs.
    if (workspace.tenant?.allowLocalRepos === false) {
      const servers = (await git.run([...LFS, "env"], folder)).match(/^Endpoint\b.*/gm) ?? [];
      if (!servers.every((line) => /^[^=]*=https?:\/\//.test(line))) {
        throw new FairleadError("input", `The Git LFS server of ${git.url} must be reached by HTTP, HTTPS or SSH.`);
      }
    }
    const exit = await git.attempt([...LFS, "pull"], folder);
    workspace.requireOutput(exit, `git-lfs could not fetch the files of ${git.url}`);
  }
}

const MAX_TENANT_GIB = 1;
export const MAX_TENANT_BYTES = MAX_TENANT_GIB * 2 ** 30;
const ALL_REFS = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];

/** Fetches the files of a revision. A name is looked up every time, so only what cannot change comes from the cache. */
export async function checkOut(repoURL: string, revision: string, workspace: Workspace): Promise<Checkout> {
  const git = await openGit(repoURL, workspace);
  const patterns = toRefPatterns(revision);
  const listing = FULL_COMMIT.test(revision) ? "" : await git.run(["ls-remote", "--", git.url, ...patterns]);
  const tip = findTip(parseRefs(listing), revision);
  if (!tip && !COMMIT.test(revision)) throw createUnknownRevisionError(git.url, revision);
  const cache = await CommitCache.open(repoURL, workspace);
  const cached = await cache.find(tip?.commit ?? revision);
  const isOutdated = cached?.lacksLfs && (await shouldPullLfs(git, workspace));
  if (isOutdated) await cache.remove(cached.revision);
  const fill = async (folder: string) =>
    unpack(git, await fetchCommit(git, tip?.ref ?? revision, folder), folder, workspace);
  const checkout = cached && !isOutdated ? cached : await cache.add(fill);
  workspace.trackFiles(checkout.inventory);
  return checkout;
}

export async function listRefs(repoURL: string, workspace: Workspace): Promise<GitRefs> {
  const git = await openGit(repoURL, workspace);
  return parseRefs(await git.run(["ls-remote", "--", git.url]));
}

/** A tenant's checkout. */
export interface ListedCheckout extends Checkout {
  readonly listing: CommitListing;
  /** Git's own folder, if the checkout can be moved on to another commit. One with submodules or LFS cannot. */
  readonly gitDir?: string;
  /** How often it has been. */
  readonly advances?: number;
}

/** Puts a tenant's commit in an empty folder. `ref` is where it was seen, and `gitDir` where Git may keep its objects. */
export async function checkOutInto(
  folder: string,
  { repoURL, commit, ref }: { readonly repoURL: string; readonly commit: string; readonly ref?: string },
  workspace: Workspace,
  gitDir?: string,
): Promise<ListedCheckout> {
  const git = await openGit(repoURL, workspace);
  const found = await fetchCommit(git, commit, folder, { seenAt: ref, gitDir });
  const listing = parseListing(await git.run(["ls-tree", "-r", "-t", "-z", "--long", found], folder));
  refuseIfTooLarge(git, listing.bytes);
  const checkout = await unpack(git, found, folder, workspace, listing.bytes);
  const isPlain =
    !listing.ids.has(".gitmodules") && !(await hasLfsFiles(folder, getInventoryFiles(checkout.inventory)));
  if (gitDir && !isPlain) await rm(gitDir, { recursive: true });
  return { ...checkout, listing, gitDir: isPlain ? gitDir : undefined };
}

/** Throws if a checkout would be over the limit. A few kilobytes of objects can stand for a disk full of files. */
function refuseIfTooLarge({ url }: GitClient, bytes: number): void {
  if (bytes <= MAX_TENANT_BYTES) return;
  throw new FairleadError("input", `The files of ${url} take more than ${MAX_TENANT_GIB} GiB, which is the limit.`);
}

/** Checks a fetched commit out. `bytes` is what the commit takes without its files in LFS. */
async function unpack(git: GitClient, revision: string, root: string, workspace: Workspace, bytes = 0) {
  await git.run(["checkout", "--quiet", "--detach", revision], root);
  const repositories = [root, ...(await fetchSubmodules(git, root))];
  await checkLinks(root, root);
  let inventory = await readFileInventory(root);
  const hasLfs = await hasLfsFiles(root, getInventoryFiles(inventory));
  const pullsLfs = hasLfs && (await shouldPullLfs(git, workspace));
  if (pullsLfs) {
    await pullLfs(git, repositories, bytes, workspace);
    inventory = await readFileInventory(root);
  }
  // Git vouches that nothing had gone by the time of the inventory.
  for (const folder of repositories) {
    const [missing] = (await git.run(["ls-files", "-z", "--deleted"], folder)).split("\0");
    if (missing) throw createDamageError(`${relative(root, join(folder, missing))} is missing`);
  }
  await rm(join(root, ".git"), { recursive: true });
  return { root, revision, inventory, lacksLfs: hasLfs && !pullsLfs };
}

/** Fetches the submodules at any depth, and gives the folder of each. */
async function fetchSubmodules(git: GitClient, root: string): Promise<string[]> {
  if (!(await readPathType(join(root, ".gitmodules")))) return [];
  const submodule = (...args: string[]) => git.run(["submodule", "--quiet", ...args], root);
  await submodule("update", "--init", "--recursive");
  const paths = await submodule("foreach", "--recursive", 'printf "%s\\0" "$displaypath"');
  return paths.split("\0").flatMap((path) => (path ? join(root, path) : []));
}

interface FetchOptions {
  /** The ref at which a commit was seen. */
  readonly seenAt?: string;
  /** The flags that leave out what is not needed, where the server allows them. Default: the history. */
  readonly limits?: readonly string[];
  /** Where Git's own folder goes, if not in the checkout. */
  readonly gitDir?: string;
}

/** Fetches a full ref or a commit, and gives the id that came, since a branch may have moved since it was listed. */
export async function fetchCommit(
  git: GitClient,
  wanted: string,
  folder: string,
  { seenAt, gitDir, limits = ["--depth=1"] }: FetchOptions = {},
): Promise<string> {
  await git.run(["init", "--quiet", "--template=", ...(gitDir ? [`--separate-git-dir=${gitDir}`] : [])], folder);
  // Submodules may name their repositories relative to this one.
  await git.run(["remote", "add", "--", "origin", git.url], folder);
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
  const isCommit = COMMIT.test(wanted);
  const canAsk = !isCommit || FULL_COMMIT.test(wanted);
  // Not every server gives a shallow copy, or a commit that no ref points at.
  const isFetched = canAsk && (await git.attempt([...fetch, ...limits, "--", "origin", wanted], folder)).ok;
  const refs = isCommit ? [...ALL_REFS, ...(seenAt ? [seenAt] : [])] : [wanted];
  if (!isFetched) await git.run([...fetch, "--no-filter", "--", "origin", ...refs], folder);
  const found = await git.attempt(["rev-parse", "--verify", `${isCommit ? wanted : "FETCH_HEAD"}^{commit}`], folder);
  if (!found.ok) throw createUnknownRevisionError(git.url, wanted);
  return found.stdout.trim();
}

/** Throws if a link leads out of the checkout, as Argo CD does, since Helm and Jsonnet follow any link. */
async function checkLinks(root: string, folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await checkLinks(root, path);
    if (entry.isSymbolicLink()) await confineLink(root, path);
  }
}
