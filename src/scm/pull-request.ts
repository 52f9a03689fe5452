/** What a pull request is to Fairlead, and how its URL is read. GitLab's merge requests go by the same name. */
import { FairleadError } from "../core/errors.ts";

/** The API that a host speaks. GitHub Enterprise counts as `github`, and Forgejo as `gitea`. */
export type ScmProvider = "github" | "gitlab" | "gitea";

/** A repository on a host. */
export interface ScmRepository {
  readonly provider: ScmProvider;
  /** The root of the host's REST API, with no slash at its end. */
  readonly apiUrl: string;
  /** As in `owner/name`. On GitLab it may have subgroups. */
  readonly repository: string;
}

/** A pull request, with what the CI says of it. It holds no token, so it is safe to print. */
export interface PullRequest extends ScmRepository {
  readonly number: number;
  /** The branch that it is to be merged into. */
  readonly baseBranch?: string;
  /** The commit that the CI's run is for. */
  readonly headCommit?: string;
  /** Whether its branch is in another repository. */
  readonly isFromFork?: boolean;
  /** The environment variables that may hold a token for this host, in order. */
  readonly tokenVariables: readonly string[];
}

/** The variable whose token goes to whichever host the pull request is on. */
export const TOKEN_VARIABLE = "FAIRLEAD_SCM_TOKEN";

/** Each host words the path in its own way. Gitea may be served under a folder, which is the first group. */
const PATHS: readonly (readonly [ScmProvider, RegExp])[] = [
  ["gitlab", /^()\/(.+\/.+?)\/-\/merge_requests\/([1-9]\d*)(?:\/|$)/],
  ["github", /^()\/([^/]+\/[^/]+)\/pull\/([1-9]\d*)(?:\/|$)/],
  ["gitea", /^(.*?)\/([^/]+\/[^/]+)\/pulls\/([1-9]\d*)(?:\/|$)/],
];

/** Reads a web address. No error repeats the text, which may have a token in it. */
export function parseWebUrl(text: string, subject: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new FairleadError("input", `${subject} must start with https:// or http://.`);
  }
  if (url.username || url.password) {
    throw new FairleadError("input", `${subject} must have no login in it. Put the token in ${TOKEN_VARIABLE}.`);
  }
  return url;
}

/** A URL as others are joined to it: with no query, and no slash at its end. */
export function toRootUrl({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/+$/, "");
}

/** Where a host has its API, unless its administrator has moved it. */
export function toApiUrl(provider: ScmProvider, serverUrl: string): string {
  if (provider !== "github") return `${serverUrl}/api/${provider === "gitlab" ? "v4" : "v1"}`;
  const { hostname } = new URL(serverUrl);
  const isCloud = /^(www\.)?github\.com$|\.ghe\.com$/.test(hostname);
  return isCloud ? `https://api.${hostname.replace(/^www\./, "")}` : `${serverUrl}/api/v3`;
}

/** The pull request at the address of its page. `apiUrl` overrides where its host's API is. */
export function parsePullRequestUrl(text: string, apiUrl?: string): PullRequest {
  const url = parseWebUrl(text, "The pull request's URL");
  for (const [provider, pattern] of PATHS) {
    const [, folder, path, number] = pattern.exec(url.pathname) ?? [];
    if (path === undefined) continue;
    return {
      provider,
      apiUrl: apiUrl ?? toApiUrl(provider, url.origin + folder),
      repository: provider === "gitlab" && apiUrl ? withoutServerFolder(path, apiUrl) : path,
      number: Number(number),
      tokenVariables: [TOKEN_VARIABLE],
    };
  }
  throw new FairleadError(
    "input",
    "The pull request's URL must end in /OWNER/REPO/pull/N for GitHub, /OWNER/REPO/pulls/N for Gitea or Forgejo, " +
      "or /GROUP/PROJECT/-/merge_requests/N for GitLab.",
  );
}

/** A folder that GitLab is served under looks like a group. Only the API's address tells them apart. */
function withoutServerFolder(path: string, apiUrl: string): string {
  const folder = new URL(apiUrl).pathname.replace(/api\/v4$/, "").slice(1);
  return path.startsWith(folder) ? path.slice(folder.length) : path;
}
