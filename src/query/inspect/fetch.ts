/** Brings an Application's sources to this machine. */
import { realpath } from "node:fs/promises";
import { relative } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { createCommitReader } from "../../source/fetch/commit-reader.ts";
import { fetchSource } from "../../source/fetch/fetch.ts";
import { checkOutInto, listRefs } from "../../source/fetch/git/checkout.ts";
import { type CommitMetadata, fetchCommitMetadata } from "../../source/fetch/git/commit.ts";
import { COMMIT, createUnknownRevisionError, findTip } from "../../source/fetch/git/refs.ts";
import { pullChart } from "../../source/fetch/helm.ts";
import { isOciSource } from "../../source/fetch/oci/reference.ts";
import { pullOciSource } from "../../source/fetch/oci/source.ts";
import { type FetchedDir, isWithin, readPathType } from "../../source/fetch/source-dir.ts";
import type { RepoAccess, RepoSource } from "../../source/resolve.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import { runProgram } from "../../source/workspace/program.ts";
import { runInWorkspace, Workspace } from "../../source/workspace/workspace.ts";
import type { SourceOverrides } from "./options.ts";

async function fetchInto(folder: string, { source, isGit, revision }: RepoSource, workspace: Workspace) {
  if (!isGit) return (isOciSource(source) ? pullOciSource : pullChart)(source, workspace, folder);
  const { repoURL } = source;
  const tip = findTip(await listRefs(repoURL, workspace), revision);
  if (!tip && !COMMIT.test(revision)) throw createUnknownRevisionError(withoutCredentials(repoURL), revision);
  const wanted = { repoURL, commit: tip?.commit ?? revision, ref: tip?.ref };
  return { path: folder, ...(await checkOutInto(folder, wanted, workspace)) };
}

/**
 * Fetches with the repository's Secret where there is one to read, and otherwise as the user. It is the user's turn too
 * if the Secret fails, as its proxy or its key may work only from the cluster.
 */
export async function fetchRepoSource(
  repoSource: RepoSource,
  pool: RenderPool,
  user: Workspace,
  signal: AbortSignal,
): Promise<FetchedDir> {
  const fetchAsUser = async () => (await fetchSource(repoSource.source, user)) as FetchedDir;
  if (!repoSource.credentials) return fetchAsUser();
  try {
    return await pool.fetch("checkout", repoSource, signal, async (workspace) =>
      fetchInto(await pool.createFolder(), repoSource, workspace),
    );
  } catch (error) {
    if (!(error instanceof FairleadError) || signal.aborted) throw error;
    return fetchAsUser().catch(() => Promise.reject(error));
  }
}

/** Reads commits with the repository's Secret where there is one to read, and otherwise as the user. */
export function createUserCommitReader(pool: RenderPool, repositories: RepoAccess, signal: AbortSignal) {
  const readWithSecret = createCommitReader(pool, true, signal);
  return (repoURL: string, commit: string): Promise<CommitMetadata> => {
    if (repositories.credentialsFor(repoURL)) return readWithSecret(repoURL, commit, repositories);
    const user = new Workspace({ name: "", namespace: "", signal });
    return runInWorkspace(user, () => fetchCommitMetadata(repoURL, commit, user));
  };
}

async function resolveFolder(path: string): Promise<string> {
  if ((await readPathType(path)) !== "folder") throw new FairleadError("input", `${path} is not a folder.`);
  return realpath(path);
}

async function findGitRoot(cwd: string, signal: AbortSignal): Promise<string | undefined> {
  const launch = { cwd, env: process.env, signal };
  const exit = await runProgram("git", ["rev-parse", "--show-toplevel"], launch).catch(() => undefined);
  return exit?.ok ? exit.stdout.replace(/\n$/, "") : undefined;
}

/** The root of a local folder's repository, and the way from there to the folder. */
export async function locateFolder(
  { path, repoRoot }: NonNullable<SourceOverrides["local"]>,
  signal: AbortSignal,
): Promise<{ root: string; path: string }> {
  const folder = await resolveFolder(path);
  const root = await resolveFolder(repoRoot ?? (await findGitRoot(folder, signal)) ?? folder);
  if (!isWithin(root, folder)) throw new FairleadError("input", `${path} is not inside the repository at ${root}.`);
  return { root, path: relative(root, folder) || "." };
}
