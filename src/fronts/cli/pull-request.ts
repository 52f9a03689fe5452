/** The pull request that `preview` runs for: its base branch, and the comment on it. */
import { getMessage } from "../../core/errors.ts";
import {
  type CommentOptions,
  type CommentResult,
  FairleadError,
  findBaseRef,
  findPullRequest,
  type PullRequest,
  upsertComment,
} from "../../index.ts";
import { EXIT } from "./exit-codes.ts";
import type { Invocation } from "./invocation.ts";
import { renderParagraph } from "./render/line.ts";

export interface PullRequestFlags {
  readonly base?: string;
  /** The pull request's URL, or true for the one that the CI runs for. */
  readonly comment?: string | true;
  readonly commentKey?: string;
}

const NO_PULL_REQUEST = "This is not a CI job for a pull request. Give --comment the pull request's URL.";
const NO_RESULT = "### The preview stopped with no result\n\nThe log of the latest commit's job says why.";

const OUTCOMES: Readonly<Record<Exclude<CommentResult["outcome"], "outdated">, string>> = {
  created: "Commented on the pull request.",
  updated: "Updated the comment on the pull request.",
  unchanged: "The comment on the pull request is up to date.",
  omitted: "Nothing changes, so the pull request gets no comment.",
};

/** One run of `preview` as its pull request sees it. With no pull request and no `--comment`, it does nothing. */
class PullRequestRun {
  readonly #invocation: Invocation;
  readonly #path: string;
  readonly #flags: PullRequestFlags;
  readonly #pullRequest: PullRequest | undefined;
  /** Why the host did not tell the base. A report against a guess is printed, but is not put on the pull request. */
  #baseError: unknown;

  constructor(invocation: Invocation, path: string, flags: PullRequestFlags, pullRequest: PullRequest | undefined) {
    this.#invocation = invocation;
    this.#path = path;
    this.#flags = flags;
    this.#pullRequest = pullRequest;
  }

  /** What to compare with, or undefined for the preview's own default. */
  async findBase(): Promise<string | undefined> {
    const { base, comment } = this.#flags;
    const { signal, warn } = this.#invocation;
    if (base !== undefined || !this.#pullRequest) return base;
    // Only `--comment` allows a call to the host.
    if (comment === undefined && !this.#pullRequest.baseBranch) return undefined;
    return findBaseRef(this.#pullRequest, this.#path, { signal }).catch((error: unknown) => {
      if (!(error instanceof FairleadError) || error.code === "input") throw error;
      this.#baseError = error;
      warn("The host did not tell the pull request's base branch, so the default branch stands in for it.");
      return undefined;
    });
  }

  /** Writes the comment if one is asked for, and says how that went. Gives an exit code if it failed. */
  async comment(format: CommentOptions["format"], mayCreate: boolean): Promise<number | undefined> {
    if (this.#flags.comment === undefined) return undefined;
    const { signal, terminal, warn } = this.#invocation;
    try {
      const { outcome, headCommit = "" } = await this.#upsert(format, mayCreate);
      if (outcome !== "outdated") terminal.log([{ text: OUTCOMES[outcome] }]);
      else
        warn(
          `No comment was written: the pull request's head is ${headCommit.slice(0, 7)}, and this run is for another commit.`,
        );
      return undefined;
    } catch (error) {
      signal.throwIfAborted();
      terminal.log(renderParagraph("failed", `The comment could not be written. ${getMessage(error)}`));
      return error instanceof FairleadError && error.code === "input" ? EXIT.input : EXIT.notCommented;
    }
  }

  /** Takes back an earlier commit's report, which would pass for this one's. The error is not fit for every reader. */
  async retractComment(): Promise<void> {
    const { signal, warn } = this.#invocation;
    if (this.#flags.comment === undefined || !this.#pullRequest || signal.aborted) return;
    await this.#upsert(() => NO_RESULT, false).catch((error: unknown) => {
      warn(`The pull request may still have an earlier commit's comment. ${getMessage(error)}`);
    });
  }

  async #upsert(format: CommentOptions["format"], mayCreate: boolean): Promise<CommentResult> {
    if (!this.#pullRequest) throw new FairleadError("input", NO_PULL_REQUEST);
    if (this.#baseError) throw this.#baseError;
    const { signal } = this.#invocation;
    return upsertComment(this.#pullRequest, {
      format,
      mayCreate,
      key: this.#flags.commentKey,
      checkout: this.#path,
      signal,
    });
  }
}

/** Finds the pull request in the flags or the CI's environment. It asks no host yet. */
export async function openPullRequestRun(
  invocation: Invocation,
  path: string,
  flags: PullRequestFlags,
): Promise<PullRequestRun> {
  const { base, comment, commentKey } = flags;
  if (commentKey !== undefined && comment === undefined)
    throw new FairleadError("input", "--comment-key needs --comment.");
  const isNeeded = comment !== undefined || base === undefined;
  const pullRequest = isNeeded ? await findPullRequest(comment === true ? undefined : comment) : undefined;
  return new PullRequestRun(invocation, path, flags, pullRequest);
}
