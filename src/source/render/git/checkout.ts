import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { confineLink, kindOf } from "../place.ts";
import type { Exit } from "../program.ts";
import type { Workspace } from "../workspace.ts";
import { type Checkout, CommitCache } from "./cache.ts";
import { gitEnvironment } from "./environment.ts";
import { type Listing, listingIn } from "./listing.ts";
import {
  COMMIT,
  FULL_COMMIT,
  findTip,
  gitRemoteOf,
  isLocal,
  patternsFor,
  type Refs,
  refsIn,
  unknownRevision,
} from "./revision.ts";

interface Git {
  readonly url: string;
  attempt(args: readonly string[], cwd?: string): Promise<Exit>;
  run(args: readonly string[], cwd?: string): Promise<string>;
}

const MAX_TENANT_GIB = 1;
const EVERYTHING = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];

/** The files of a revision. A name is looked up every time, so only what cannot change comes from the cache. */
export async function checkOut(repoURL: string, revision: string, workspace: Workspace): Promise<Checkout> {
  const git = await gitFor(repoURL, workspace);
  const patterns = patternsFor(revision);
  const listing = FULL_COMMIT.test(revision) ? "" : await git.run(["ls-remote", "--", git.url, ...patterns]);
  const tip = findTip(refsIn(listing), revision);
  if (!tip && !COMMIT.test(revision)) throw unknownRevision(git.url, revision);
  const cache = await CommitCache.open(repoURL, workspace);
  const cached = await cache.find(tip?.commit ?? revision);
  if (cached) return cached;
  return cache.add(async (folder) => unpack(git, await fetchCommit(git, tip?.ref ?? revision, folder), folder));
}

export async function listRefs(repoURL: string, workspace: Workspace): Promise<Refs> {
  const git = await gitFor(repoURL, workspace);
  return refsIn(await git.run(["ls-remote", "--", git.url]));
}

/** Puts a tenant's commit in an empty folder, and gives its full name and its listing. `ref` is where it was seen. */
export async function checkOutInto(
  folder: string,
  { repoURL, commit, ref }: { readonly repoURL: string; readonly commit: string; readonly ref?: string },
  workspace: Workspace,
): Promise<{ revision: string; listing: Listing }> {
  const git = await gitFor(repoURL, workspace);
  const found = await fetchCommit(git, commit, folder, ref);
  const listing = listingIn(await git.run(["ls-tree", "-r", "-t", "-z", "--long", found], folder));
  // A few kilobytes of objects can stand for a disk full of files.
  if (listing.bytes <= MAX_TENANT_GIB * 2 ** 30) return { revision: await unpack(git, found, folder), listing };
  throw new FairleadError("input", `The files of ${git.url} take more than ${MAX_TENANT_GIB} GiB, which is the limit.`);
}

async function unpack(git: Git, commit: string, folder: string): Promise<string> {
  await git.run(["checkout", "--quiet", "--detach", commit], folder);
  if (await kindOf(join(folder, ".gitmodules"))) {
    await git.run(["submodule", "--quiet", "update", "--init", "--recursive"], folder);
  }
  await rm(join(folder, ".git"), { recursive: true });
  await checkLinks(folder, folder);
  return commit;
}

async function gitFor(repoURL: string, workspace: Workspace): Promise<Git> {
  const remote = gitRemoteOf(repoURL);
  const login = { remote, credentials: workspace.tenant?.credentialsFor(repoURL), wholeHost: true };
  const env = await gitEnvironment(workspace, { logins: [login], local: isLocal(remote) });
  const attempt: Git["attempt"] = (args, cwd) => workspace.attempt("git", args, { cwd, env });
  return {
    url: remote.url,
    attempt,
    run: async (args, cwd) => workspace.outputOf(await attempt(args, cwd), `git could not fetch ${remote.url}`),
  };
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
