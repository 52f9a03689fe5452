import { readdir, readlink, rm } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { confine, kindOf } from "../place.ts";
import type { Exit } from "../program.ts";
import { secretsOf } from "../url.ts";
import type { Workspace } from "../workspace.ts";
import { type Checkout, CommitCache } from "./cache.ts";
import { gitEnvironment } from "./environment.ts";
import { COMMIT, FULL_COMMIT, findTip, gitRemoteOf, isLocal, patternsFor } from "./revision.ts";

interface Git {
  readonly url: string;
  attempt(args: readonly string[], cwd?: string): Promise<Exit>;
  run(args: readonly string[], cwd?: string): Promise<string>;
}

const EVERYTHING = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];

/** The files of a revision. A name is looked up every time, so only what cannot change comes from the cache. */
export async function checkOut(repoURL: string, revision: string, workspace: Workspace): Promise<Checkout> {
  const git = gitFor(repoURL, workspace);
  const patterns = patternsFor(revision);
  const listing = FULL_COMMIT.test(revision) ? "" : await git.run(["ls-remote", "--", git.url, ...patterns]);
  const tip = findTip(listing, revision);
  if (!tip && !COMMIT.test(revision)) throw unknownRevision(git, revision);
  const cache = await CommitCache.open(repoURL, workspace);
  const cached = await cache.find(tip?.commit ?? revision);
  if (cached) return cached;
  return cache.add(async (folder) => {
    const commit = await fetchCommit(git, tip?.ref ?? revision, folder);
    await git.run(["checkout", "--quiet", "--detach", commit], folder);
    if (await kindOf(join(folder, ".gitmodules"))) {
      await git.run(["submodule", "--quiet", "update", "--init", "--recursive"], folder);
    }
    await rm(join(folder, ".git"), { recursive: true });
    await checkLinks(folder, folder);
    return commit;
  });
}

function gitFor(repoURL: string, workspace: Workspace): Git {
  const remote = gitRemoteOf(repoURL);
  for (const secret of secretsOf(remote)) workspace.hide(secret);
  const env = gitEnvironment(workspace.env, { remote, local: isLocal(remote) });
  const attempt: Git["attempt"] = (args, cwd) => workspace.attempt("git", args, { cwd, env });
  return {
    url: remote.url,
    attempt,
    run: async (args, cwd) => workspace.outputOf(await attempt(args, cwd), `git could not fetch ${remote.url}`),
  };
}

/** `wanted` is a full ref or a commit. A branch may have moved since it was listed, so what came is what counts. */
async function fetchCommit(git: Git, wanted: string, folder: string): Promise<string> {
  await git.run(["init", "--quiet", "--template="], folder);
  // Submodules may name their repositories relative to this one.
  await git.run(["remote", "add", "--", "origin", git.url], folder);
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
  const isCommit = COMMIT.test(wanted);
  const canAsk = !isCommit || FULL_COMMIT.test(wanted);
  // Not every server gives a shallow copy, or a commit that no ref points at.
  const shallow = canAsk && (await git.attempt([...fetch, "--depth=1", "--", "origin", wanted], folder)).ok;
  if (!shallow) await git.run([...fetch, "--", "origin", ...(isCommit ? EVERYTHING : [wanted])], folder);
  const found = await git.attempt(["rev-parse", "--verify", `${isCommit ? wanted : "FETCH_HEAD"}^{commit}`], folder);
  if (!found.ok) throw unknownRevision(git, wanted);
  return found.stdout.trim();
}

function unknownRevision({ url }: Git, revision: string): FairleadError {
  return new FairleadError("input", `${url} has no branch, tag or commit ${revision}.`);
}

/** Helm and Jsonnet follow any link, so none may lead out, as in Argo CD. */
async function checkLinks(root: string, folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await checkLinks(root, path);
    if (!entry.isSymbolicLink()) continue;
    const target = await readlink(path);
    const what = `The symbolic link ${relative(root, path)}`;
    await confine({ root, path }, resolve(folder, target), what);
    await confine({ root, path }, path, what);
  }
}
