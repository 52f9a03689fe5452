/** What Fairlead asks of a repository's host. Each provider has a file beside this one. */
import type { ScmApi } from "../api.ts";

export interface ScmComment {
  /** It is higher for a later comment. */
  readonly id: number;
  /** As `readViewer` names a user. */
  readonly author: string | undefined;
  readonly body: string;
}

/** Where a pull request stands now. */
export interface PullRequestState {
  readonly baseBranch: string;
  readonly headCommit: string | undefined;
}

/** The calls for one repository. `number` is a pull request's. */
export interface ScmClient {
  /** The user or app that the token stands for. */
  readViewer(): Promise<string>;
  readPullRequest(number: number): Promise<PullRequestState>;
  listComments(number: number): Promise<ScmComment[]>;
  createComment(number: number, body: string): Promise<void>;
  updateComment(number: number, id: number, body: string): Promise<void>;
  deleteComment(number: number, id: number): Promise<void>;
}

/** All that differs between providers. */
export interface ScmDriver {
  /** The most bytes in a comment. */
  readonly commentLimit: number;
  /** The sentence that says which rights a token needs to comment. */
  readonly commentAccess: string;
  /** Disarms what the host would run as a command. */
  escapeComment?(body: string): string;
  createClient(api: ScmApi, repository: string): ScmClient;
}
