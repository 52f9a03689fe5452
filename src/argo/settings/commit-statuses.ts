/** Reads the fields of a repository's Secret that switch commit statuses on. */
import type { RepositoryCredentials } from "../../source/source.ts";
import { parseRepoAddress } from "../../source/url.ts";
import { SCM_PROVIDERS } from "../appset/generators/remote.ts";
import { parseBoolean, type SettingsData, type SettingsObject, type UnsupportedSetting } from "./objects.ts";
import { buildCredentials, mergeFields, type TrustStore } from "./repository-secret.ts";

/** Where the statuses of one repository's commits go, and with which login. */
export interface CommitStatusTarget {
  readonly provider: (typeof SCM_PROVIDERS)[number];
  readonly repoURL: string;
  /** Default: where such a host has its API. */
  readonly apiUrl?: string;
  /** What the name of each status starts with. */
  readonly prefix: string;
  /** It has a GitHub App, a `bearerToken` or a `password`. */
  readonly credentials: RepositoryCredentials;
}

const PUBLIC_HOSTS = new Map(
  Object.entries({ "github.com": "github", "gitlab.com": "gitlab", "gitea.com": "gitea", "codeberg.org": "gitea" }),
);

const isOff = ({ commitStatus = "" }: SettingsData): boolean =>
  !commitStatus.trim() || parseBoolean(commitStatus) === false;

/** Gives the target, or else what is wrong with the fields, as a clause. */
function parseTarget(
  repoURL: string,
  secrets: readonly SettingsObject[],
  trust: TrustStore,
): CommitStatusTarget | string {
  const data = mergeFields(secrets);
  const [setting, apiUrl, token] = [data.commitStatus, data.commitStatusApiUrl, data.commitStatusToken].map((each) =>
    each?.trim(),
  );
  const host = parseRepoAddress(repoURL)?.host;
  if (!host) return "the repository has no host";
  const named = parseBoolean(setting) ? PUBLIC_HOSTS.get(host) : setting?.toLowerCase().replace("forgejo", "gitea");
  const provider = SCM_PROVIDERS.find((each) => each === named);
  if (!provider) return `commitStatus must be one of ${SCM_PROVIDERS.join(", ")}`;
  if (apiUrl && !(/^https?:\/\/[^\s@?#]+$/.test(apiUrl) && URL.canParse(apiUrl)))
    return "commitStatusApiUrl must be an http(s) URL with no login or query";
  const own = buildCredentials(secrets, { host: apiUrl ? new URL(apiUrl).hostname : host, isSsh: false }, trust) ?? {};
  const credentials = token ? { ...own, githubApp: undefined, bearerToken: token } : own;
  if (!credentials.githubApp && !credentials.bearerToken && !credentials.password)
    return "it has no token. Put one in commitStatusToken";
  return { provider, repoURL, apiUrl, prefix: data.commitStatusPrefix?.trim() || "fairlead", credentials };
}

export function findCommitStatusTarget(
  url: string,
  secrets: readonly SettingsObject[],
  trust: TrustStore,
): CommitStatusTarget | undefined {
  const target = isOff(mergeFields(secrets)) ? "" : parseTarget(url, secrets, trust);
  return typeof target === "string" ? undefined : target;
}

/** Why the statuses that a repository's Secrets ask for cannot be set. That holds up no sync. */
export function checkCommitStatuses(url: string, secrets: readonly SettingsObject[]): UnsupportedSetting[] {
  const name = secrets.findLast(({ data }) => data.commitStatus)?.name;
  if (name === undefined || isOff(mergeFields(secrets))) return [];
  const fault = parseTarget(url, secrets, { authorities: {} });
  if (typeof fault !== "string") return [];
  return [{ kind: "Secret", name, message: `The Secret ${name} asks for commit statuses in vain: ${fault}.` }];
}
