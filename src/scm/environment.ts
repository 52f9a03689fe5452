/** Finds the pull request of a CI's run, and the token for its host, in the environment. */
import { readFile } from "node:fs/promises";
import { FairleadError } from "../core/errors.ts";
import { getIn, getNumber, getText, parseJson } from "../core/json.ts";
import {
  type PullRequest,
  parsePullRequestUrl,
  parseWebUrl,
  TOKEN_VARIABLE,
  toApiUrl,
  toRootUrl,
} from "./pull-request.ts";

export type ScmEnv = Readonly<Record<string, string | undefined>>;

/** The host that runs this job, and the pull request that the job is for, if there is one. */
interface CiRun {
  readonly serverUrl: string;
  readonly host: Pick<PullRequest, "provider" | "apiUrl" | "tokenVariables">;
  readonly pullRequest: PullRequest | undefined;
}

function getRootUrl(env: ScmEnv, name: string): string | undefined {
  const text = env[name];
  return text ? toRootUrl(parseWebUrl(text, name)) : undefined;
}

/** GitHub Actions, and the Actions of Gitea and Forgejo, which set GitHub's variables too. */
function detectActions(env: ScmEnv, event: unknown): CiRun | undefined {
  const isMarkedGitea = Boolean(env.GITEA_ACTIONS || env.FORGEJO_ACTIONS || env.FORGEJO_SERVER_URL);
  const serverUrl = (isMarkedGitea || env.GITHUB_ACTIONS) && getRootUrl(env, "GITHUB_SERVER_URL");
  if (!serverUrl) return undefined;
  const givenApiUrl = getRootUrl(env, "GITHUB_API_URL");
  const provider = isMarkedGitea || givenApiUrl?.endsWith("/api/v1") ? "gitea" : "github";
  const ownVariables = provider === "gitea" ? ["GITEA_TOKEN", "FORGEJO_TOKEN"] : [];
  const host = {
    provider,
    apiUrl: givenApiUrl ?? toApiUrl(provider, serverUrl),
    tokenVariables: [TOKEN_VARIABLE, ...ownVariables, "GITHUB_TOKEN"],
  } as const;
  const pull = getIn(event, "pull_request");
  const commentedOn = getIn(event, "issue", "pull_request") ? getNumber(event, "issue", "number") : undefined;
  const number =
    getNumber(pull, "number") ?? commentedOn ?? Number(/^refs\/pull\/(\d+)\//.exec(env.GITHUB_REF ?? "")?.[1]);
  const [head, base] = ["head", "base"].map((side) => getText(pull, side, "repo", "full_name"));
  const repository = env.GITHUB_REPOSITORY;
  if (!number || !repository) return { serverUrl, host, pullRequest: undefined };
  const baseBranch = getText(pull, "base", "ref") || env.GITHUB_BASE_REF || undefined;
  // GITHUB_SHA is a merge commit, or under `pull_request_target` the base's.
  const headCommit = getText(pull, "head", "sha");
  return {
    serverUrl,
    host,
    pullRequest: { ...host, repository, number, baseBranch, headCommit, isFromFork: head !== base },
  };
}

function detectGitLab(env: ScmEnv): CiRun | undefined {
  const serverUrl = env.GITLAB_CI && getRootUrl(env, "CI_SERVER_URL");
  if (!serverUrl) return undefined;
  const host = {
    provider: "gitlab",
    apiUrl: getRootUrl(env, "CI_API_V4_URL") ?? toApiUrl("gitlab", serverUrl),
    tokenVariables: [TOKEN_VARIABLE, "GITLAB_TOKEN"],
  } as const;
  // CI_PROJECT_PATH is the fork's, in a fork's pipeline.
  const { CI_MERGE_REQUEST_PROJECT_PATH: repository, CI_MERGE_REQUEST_SOURCE_PROJECT_PATH: source } = env;
  const number = Number(env.CI_MERGE_REQUEST_IID);
  if (!number || !repository) return { serverUrl, host, pullRequest: undefined };
  const baseBranch = env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME || undefined;
  // The first is set only where the pipeline's own commit is a merge with the target.
  const headCommit = env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA || env.CI_COMMIT_SHA || undefined;
  const isFromFork = Boolean(source) && source !== repository;
  return { serverUrl, host, pullRequest: { ...host, repository, number, baseBranch, headCommit, isFromFork } };
}

/**
 * The pull request at a URL, or else the one that the CI runs for. `event` is the payload of an Actions event.
 * A variable such as GITHUB_TOKEN belongs to the CI's own host, so it is not offered to a URL elsewhere.
 */
export function detectPullRequest(env: ScmEnv, event: unknown, url?: string): PullRequest | undefined {
  const run = detectActions(env, event) ?? detectGitLab(env);
  const apiUrl = getRootUrl(env, "FAIRLEAD_SCM_API_URL");
  if (url === undefined) return run?.pullRequest && { ...run.pullRequest, apiUrl: apiUrl ?? run.host.apiUrl };
  const isOnOwnHost = run && toRootUrl(parseWebUrl(url, "The pull request's URL")).startsWith(`${run.serverUrl}/`);
  if (!isOnOwnHost) return parsePullRequestUrl(url, apiUrl);
  const named = parsePullRequestUrl(url, apiUrl ?? run.host.apiUrl);
  const isOwn = named.repository === run.pullRequest?.repository && named.number === run.pullRequest.number;
  return { ...(isOwn ? run.pullRequest : {}), ...named, tokenVariables: run.host.tokenVariables };
}

/** `detectPullRequest`, with the event read from its file. */
export async function findPullRequest(env: ScmEnv, url?: string): Promise<PullRequest | undefined> {
  // Without the file, the variables still tell the number and the base.
  const event = env.GITHUB_EVENT_PATH ? await readFile(env.GITHUB_EVENT_PATH, "utf8").catch(() => "") : "";
  return detectPullRequest(env, parseJson(event), url);
}

/** A token, and the name by which messages speak of it. */
export interface ScmToken {
  readonly value: string;
  readonly source: string;
  /** With this, `value` may be a password too. Only Gitea takes that. */
  readonly username?: string;
}

/** The variable that is for a public host, unless the CI has it for its own. */
const PUBLIC_VARIABLES: Readonly<Record<string, string>> = {
  "https://api.github.com": "GITHUB_TOKEN",
  "https://gitlab.com/api/v4": "GITLAB_TOKEN",
};

/** The variables that may hold a token for an API. Only the environment says which that is, and never a repository. */
export function listTokenVariables(apiUrl: string, env: ScmEnv): readonly string[] {
  const host = (detectActions(env, undefined) ?? detectGitLab(env))?.host;
  const own = host?.tokenVariables ?? [TOKEN_VARIABLE];
  const isOwn = apiUrl === (getRootUrl(env, "FAIRLEAD_SCM_API_URL") ?? host?.apiUrl);
  const usual = PUBLIC_VARIABLES[apiUrl];
  return [...(isOwn ? own : []), ...(usual && !own.includes(usual) ? [usual] : [])];
}

/** The token for a pull request's host. Throws if there is none that can be used. */
export function getToken({ provider, tokenVariables, isFromFork }: PullRequest, env: ScmEnv): ScmToken {
  const source = tokenVariables.find((name) => env[name]?.trim());
  const value = source && env[source]?.trim();
  if (!source || !value) {
    const advice = [
      `There is no token. Put one in ${tokenVariables.join(" or ")}.`,
      provider === "gitlab" && "It needs the api scope, since a job's own token cannot write notes.",
      isFromFork && "A run for a fork is not given the repository's secrets.",
    ];
    throw new FairleadError("denied", advice.filter(Boolean).join(" "));
  }
  if (!/^[!-~]+$/.test(value)) throw new FairleadError("denied", `${source} has characters that no token has.`);
  if (provider === "gitlab" && value === env.CI_JOB_TOKEN) {
    throw new FairleadError(
      "denied",
      `${source} is the job's own token, which cannot write notes. Use an access token with the api scope.`,
    );
  }
  return { value, source };
}
