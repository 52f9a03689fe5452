/** The public calls to a repository's host. Each loads its code on demand, so that other commands start quickly. */
import type { ScmEnv } from "./environment.ts";
import type { CommentOptions, CommentResult, ScmOptions } from "./options.ts";
import type { PullRequest } from "./pull-request.ts";

export type { ScmProvider } from "./pull-request.ts";
export type { CommentOptions, CommentResult, PullRequest, ScmOptions };

/** The pull request at a URL, or else the one that this CI job runs for, if there is one. It asks no host. */
export async function findPullRequest(url?: string, env: ScmEnv = process.env): Promise<PullRequest | undefined> {
  return (await import("./environment.ts")).findPullRequest(env, url);
}

/** A checkout's name for a pull request's base branch, as in `origin/main`. It asks the host if the CI has not said. */
export async function findBaseRef(
  pullRequest: PullRequest,
  checkout: string,
  options: ScmOptions = {},
): Promise<string> {
  return (await import("./base.ts")).findBaseRef(pullRequest, checkout, options);
}

/** Makes or updates the one comment that the token's own user keeps on a pull request. */
export async function upsertComment(pullRequest: PullRequest, options: CommentOptions): Promise<CommentResult> {
  return (await import("./comment.ts")).upsertComment(pullRequest, options);
}
