/** Keeps one comment on a pull request up to date. */
import { readCheckedOutCommits } from "./checkout.ts";
import { type CommentPlan, composeComment, planComment, selectOwnComments, toMarker } from "./comment-plan.ts";
import { openClient } from "./connect.ts";
import { hasStatus, ScmError } from "./errors.ts";
import type { CommentOptions, CommentResult } from "./options.ts";
import type { ScmClient } from "./providers/client.ts";
import { DRIVERS } from "./providers/drivers.ts";
import type { PullRequest } from "./pull-request.ts";
import { withRetries } from "./retry.ts";

/** The commits that the comment speaks for. There are none if nothing tells. */
async function findCommits({ headCommit }: PullRequest, { checkout, signal }: CommentOptions): Promise<string[]> {
  if (headCommit) return [headCommit];
  return checkout === undefined ? [] : readCheckedOutCommits(checkout, signal);
}

async function writePlan(client: ScmClient, number: number, plan: CommentPlan, body: string): Promise<void> {
  if (plan.outcome === "created") await client.createComment(number, body);
  if (!("id" in plan)) return;
  if (plan.outcome === "updated") {
    await client.updateComment(number, plan.id, body).catch((error: unknown) => {
      // Someone has deleted it since it was listed. The next try will see that.
      throw hasStatus(error, 404) ? new ScmError(error.code, error.message, { retryAfter: 0 }) : error;
    });
  }
  for (const id of plan.duplicates) {
    await client.deleteComment(number, id).catch((error: unknown) => {
      // The other run was quicker.
      if (!hasStatus(error, 404)) throw error;
    });
  }
}

export async function upsertComment(pullRequest: PullRequest, options: CommentOptions): Promise<CommentResult> {
  const { number, provider } = pullRequest;
  const marker = toMarker(options.key);
  const body = composeComment(marker, options.format, DRIVERS[provider]);
  const commits = await findCommits(pullRequest, options);
  const client = openClient(pullRequest, options);
  const viewer = await withRetries(options, () => client.readViewer());

  const reconcile = async (mayCreate: boolean): Promise<CommentResult> => {
    const own = selectOwnComments(await client.listComments(number), viewer, marker);
    // No host writes on a condition, so the head is read last, just before the write.
    const { headCommit } = await client.readPullRequest(number);
    const plan = planComment({ own, body, mayCreate, commits, headCommit });
    await writePlan(client, number, plan, body);
    return { outcome: plan.outcome, headCommit };
  };

  const result = await withRetries(options, () => reconcile(options.mayCreate ?? true));
  if (result.outcome !== "created") return result;
  // Another run may have made one at the same moment. If this look fails, the comment stands, and the next run looks.
  await withRetries(options, () => reconcile(false)).catch((error: unknown) => {
    if (!(error instanceof ScmError)) throw error;
  });
  return result;
}
