/** The options and results of the public calls. */
import type { ScmEnv } from "./environment.ts";

export interface ScmOptions {
  /** Has the token and the proxy settings. Default: `process.env`. */
  readonly env?: ScmEnv;
  readonly signal?: AbortSignal;
  /** The limit on each request, in milliseconds. Default: 20 seconds. */
  readonly requestTimeout?: number;
  /** @internal Waits between tries. */
  readonly pause?: (milliseconds: number) => Promise<void>;
}

export interface CommentOptions extends ScmOptions {
  /** Gives the comment's Markdown, in at most `limit` characters. It may be called again with a lower limit. */
  readonly format: (limit: number) => string;
  /** Tells this comment from Fairlead's others on the same pull request. */
  readonly key?: string;
  /** Whether a comment is made if there is none yet. Default: true. */
  readonly mayCreate?: boolean;
  /**
   * A path in the checkout that the comment is about. Nothing is written for a commit that is not the pull request's
   * head, and this tells the commit where the CI does not.
   */
  readonly checkout?: string;
}

export interface CommentResult {
  /**
   * - `omitted`: there was no comment, and none was to be made.
   * - `outdated`: the pull request's head is another commit, so nothing was written.
   */
  readonly outcome: "created" | "updated" | "unchanged" | "omitted" | "outdated";
  /** The pull request's head, as its host tells it. */
  readonly headCommit: string | undefined;
}
