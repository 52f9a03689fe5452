import { FairleadError } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import { checkRepoSource, type RepoAccess } from "../resolve.ts";
import type { RenderPool } from "../workspace/pool.ts";
import { type CommitMetadata, fetchCommitMetadata } from "./git/commit.ts";

/** Reads a commit's metadata with a project's credentials. It rejects for a repository that the project may not use. */
export type CommitReader = (repoURL: string, commit: string, repositories: RepoAccess) => Promise<CommitMetadata>;

/** A commit gains tags, and a repository that has failed comes back. */
const KEEP_FOR = MINUTE;

/** Creates a reader whose callers share a fetch, if they have the same credentials. */
export function createCommitReader(pool: RenderPool, allowLocalRepos: boolean, signal: AbortSignal): CommitReader {
  const recent = new Map<string, Promise<CommitMetadata>>();
  return async (repoURL, commit, repositories) => {
    const source = checkRepoSource({ repoURL, targetRevision: commit, path: "." }, repositories, allowLocalRepos);
    if (!source.isGit) throw new FairleadError("input", "Only a Git repository has commits.");
    const key = `${source.key} ${commit}`;
    const known = recent.get(key);
    if (known) return known;
    const reading = pool.fetch("poll", source, signal, (workspace) => fetchCommitMetadata(repoURL, commit, workspace));
    recent.set(key, reading);
    return reading.finally(() => setTimeout(() => recent.delete(key), KEEP_FOR).unref());
  };
}
