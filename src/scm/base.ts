/** Finds what a pull request is to be compared with. */
import { findBranchRef } from "./checkout.ts";
import { openClient } from "./connect.ts";
import type { ScmOptions } from "./options.ts";
import type { PullRequest } from "./pull-request.ts";
import { withRetries } from "./retry.ts";

async function readBaseBranch(pullRequest: PullRequest, options: ScmOptions): Promise<string> {
  const client = openClient(pullRequest, options);
  return (await withRetries(options, () => client.readPullRequest(pullRequest.number))).baseBranch;
}

export async function findBaseRef(pullRequest: PullRequest, checkout: string, options: ScmOptions): Promise<string> {
  const branch = pullRequest.baseBranch ?? (await readBaseBranch(pullRequest, options));
  return findBranchRef(checkout, branch, options.signal);
}
