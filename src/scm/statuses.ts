/** The statuses of commits, on each kind of host. */
import type { ScmApi } from "./api.ts";
import { hasStatus } from "./errors.ts";
import type { ScmProvider } from "./pull-request.ts";

export interface CommitStatus {
  readonly sha: string;
  /** A later status of the same name takes its place. */
  readonly name: string;
  readonly state: keyof (typeof STATES)[ScmProvider];
  readonly description: string;
  readonly url?: string;
}

/** GitHub has no state for what was neither done nor failed, and `success` would be false. */
const STATES = {
  github: { pending: "pending", success: "success", failure: "failure", superseded: "error" },
  gitea: { pending: "pending", success: "success", failure: "failure", superseded: "warning" },
  gitlab: { pending: "pending", success: "success", failure: "failed", superseded: "canceled" },
} as const;

const LONGEST_DESCRIPTION = { github: 140, gitlab: 255, gitea: 500 };

/** The sentence that says which rights a token needs to set a status. */
export const STATUS_ACCESS: Readonly<Record<ScmProvider, string>> = {
  github: "It needs the permission `statuses: write`, or as a classic token the repo:status scope.",
  gitlab: "It needs the api scope, and a role that may push to the branch.",
  gitea: "It needs the scope write:repository.",
};

/** Cuts a text to what the host takes. */
export function cutDescription(text: string, provider: ScmProvider = "github"): string {
  // GitHub refuses a description with a character beyond the Basic Multilingual Plane.
  const line = text
    .replace(/[\u{10000}-\u{10ffff}]/gu, "")
    .replace(/\s+/g, " ")
    .trim();
  const longest = LONGEST_DESCRIPTION[provider];
  return line.length <= longest ? line : `${line.slice(0, longest - 1)}…`;
}

/** A repository's path in the API of GitHub or Gitea. */
export function toRepoPath(repository: string): string {
  return `repos/${repository.split("/").map(encodeURIComponent).join("/")}`;
}

export async function createCommitStatus(
  api: ScmApi,
  provider: ScmProvider,
  repository: string,
  status: CommitStatus,
): Promise<void> {
  const { sha, name, state, description, url } = status;
  const root = provider === "gitlab" ? `projects/${encodeURIComponent(repository)}` : toRepoPath(repository);
  const body = {
    state: STATES[provider][state],
    [provider === "gitlab" ? "name" : "context"]: name,
    description: cutDescription(description, provider),
    target_url: url || undefined,
  };
  await api.send("POST", `${root}/statuses/${encodeURIComponent(sha)}`, body).catch((error: unknown) => {
    // GitLab refuses a status that leaves the state as it is.
    if (!hasStatus(error, 400) || !error.message.includes("Cannot transition status")) throw error;
  });
}
