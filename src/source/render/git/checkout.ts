import { readdir, rm } from "node:fs/promises";
import { join, relative } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { listFiles, reportDamage, takeInventory } from "../inventory.ts";
import { confineLink, kindOf } from "../place.ts";
import type { Workspace } from "../workspace.ts";
import { type Checkout, CommitCache } from "./cache.ts";
import { type Git, openGit } from "./client.ts";
import { measureLfs, pullLfs, usesLfs, wantsLfs } from "./lfs.ts";
import { type Listing, listingIn } from "./listing.ts";
import { COMMIT, FULL_COMMIT, findTip, patternsFor, type Refs, refsIn, unknownRevision } from "./revision.ts";

const MAX_TENANT_GIB = 1;
const EVERYTHING = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];

/** The files of a revision. A name is looked up every time, so only what cannot change comes from the cache. */
export async function checkOut(repoURL: string, revision: string, workspace: Workspace): Promise<Checkout> {
  const git = await openGit(repoURL, workspace);
  const patterns = patternsFor(revision);
  const listing = FULL_COMMIT.test(revision) ? "" : await git.run(["ls-remote", "--", git.url, ...patterns]);
  const tip = findTip(refsIn(listing), revision);
  if (!tip && !COMMIT.test(revision)) throw unknownRevision(git.url, revision);
  const cache = await CommitCache.open(repoURL, workspace);
  const cached = await cache.find(tip?.commit ?? revision);
  const isOutdated = cached?.lacksLfs && (await wantsLfs(git, workspace));
  if (isOutdated) await cache.remove(cached.revision);
  const fill = async (folder: string) =>
    unpack(git, await fetchCommit(git, tip?.ref ?? revision, folder), folder, workspace);
  const checkout = cached && !isOutdated ? cached : await cache.add(fill);
  workspace.relyOn(checkout.inventory);
  return checkout;
}

export async function listRefs(repoURL: string, workspace: Workspace): Promise<Refs> {
  const git = await openGit(repoURL, workspace);
  return refsIn(await git.run(["ls-remote", "--", git.url]));
}

/** Puts a tenant's commit in an empty folder, and gives it with its listing. `ref` is where it was seen. */
export async function checkOutInto(
  folder: string,
  { repoURL, commit, ref }: { readonly repoURL: string; readonly commit: string; readonly ref?: string },
  workspace: Workspace,
): Promise<Checkout & { listing: Listing }> {
  const git = await openGit(repoURL, workspace);
  const found = await fetchCommit(git, commit, folder, ref);
  const listing = listingIn(await git.run(["ls-tree", "-r", "-t", "-z", "--long", found], folder));
  refuseIfTooLarge(git, listing.bytes);
  return { ...(await unpack(git, found, folder, workspace, listing.bytes)), listing };
}

/** A few kilobytes of objects can stand for a disk full of files. */
function refuseIfTooLarge({ url }: Git, bytes: number): void {
  if (bytes <= MAX_TENANT_GIB * 2 ** 30) return;
  throw new FairleadError("input", `The files of ${url} take more than ${MAX_TENANT_GIB} GiB, which is the limit.`);
}

/** `bytes` is what the commit takes without its files in LFS. */
async function unpack(git: Git, revision: string, root: string, workspace: Workspace, bytes = 0): Promise<Checkout> {
  await git.run(["checkout", "--quiet", "--detach", revision], root);
  const repositories = [root, ...(await fetchSubmodules(git, root))];
  await checkLinks(root, root);
  let inventory = await takeInventory(root);
  const hasLfs = await usesLfs(root, listFiles(inventory));
  const pullsLfs = hasLfs && (await wantsLfs(git, workspace));
  if (pullsLfs) {
    const sizes = workspace.tenant ? await Promise.all(repositories.map((folder) => measureLfs(git, folder))) : [];
    refuseIfTooLarge(
      git,
      sizes.reduce((sum, size) => sum + size, bytes),
    );
    for (const folder of repositories) await pullLfs(git, folder, workspace);
    inventory = await takeInventory(root);
  }
  // Git vouches that nothing had gone by the time of the inventory.
  for (const folder of repositories) {
    const [missing] = (await git.run(["ls-files", "-z", "--deleted"], folder)).split("\0");
    if (missing) throw reportDamage(`${relative(root, join(folder, missing))} is missing`);
  }
  await rm(join(root, ".git"), { recursive: true });
  return { root, revision, inventory, lacksLfs: hasLfs && !pullsLfs };
}

/** Gives the folder of each that was fetched, at any depth. */
async function fetchSubmodules(git: Git, root: string): Promise<string[]> {
  if (!(await kindOf(join(root, ".gitmodules")))) return [];
  await git.run(["submodule", "--quiet", "update", "--init", "--recursive"], root);
  const paths = await git.run(
    ["submodule", "--quiet", "foreach", "--recursive", 'printf "%s\\0" "$displaypath"'],
    root,
  );
  return paths.split("\0").flatMap((path) => (path ? join(root, path) : []));
}

/** `wanted` is a full ref or a commit. A branch may have moved since it was listed, so what came is what counts. */
async function fetchCommit(git: Git, wanted: string, folder: string, seenAt?: string): Promise<string> {
  await git.run(["init", "--quiet", "--template="], folder);
  // Submodules may name their repositories relative to this one.
  await git.run(["remote", "add", "--", "origin", git.url], folder);
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
  const isCommit = COMMIT.test(wanted);
  const canAsk = !isCommit || FULL_COMMIT.test(wanted);
  // Not every server gives a shallow copy, or a commit that no ref points at.
  const shallow = canAsk && (await git.attempt([...fetch, "--depth=1", "--", "origin", wanted], folder)).ok;
  const refs = isCommit ? [...EVERYTHING, ...(seenAt ? [seenAt] : [])] : [wanted];
  if (!shallow) await git.run([...fetch, "--", "origin", ...refs], folder);
  const found = await git.attempt(["rev-parse", "--verify", `${isCommit ? wanted : "FETCH_HEAD"}^{commit}`], folder);
  if (!found.ok) throw unknownRevision(git.url, wanted);
  return found.stdout.trim();
}

/** Helm and Jsonnet follow any link, so none may lead out, as in Argo CD. */
async function checkLinks(root: string, folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await checkLinks(root, path);
    if (entry.isSymbolicLink()) await confineLink(root, path);
  }
}
