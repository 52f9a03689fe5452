/** What the pull request, SCM provider and plugin generators ask of a host or a plugin, and what they are told. */
import { RE2JS } from "re2js";
import { FairleadError } from "../../../core/errors.ts";
import type { Fields } from "../../../core/json.ts";
import { MINUTE, SECOND } from "../../../core/units.ts";

export const SCM_PROVIDERS = ["github", "gitlab", "gitea"] as const;

/** A host and the login for it, as a set names them. */
export interface ScmHost {
  readonly provider: (typeof SCM_PROVIDERS)[number];
  readonly api?: string;
  /** Whether `api` was made from a row of a matrix, and so by whoever can change that row. */
  readonly isApiTemplated: boolean;
  readonly tokenRef?: { readonly secretName: string; readonly key: string };
  readonly appSecretName?: string;
  readonly caRef?: { readonly configMapName: string; readonly key: string };
  readonly insecure?: boolean;
}

export interface ListedPullRequest {
  readonly number: number;
  readonly title: string;
  readonly author: string;
  readonly branch: string;
  readonly targetBranch: string;
  readonly commit: string;
  readonly labels: readonly string[];
}

export interface ListedRepository {
  readonly id: number;
  readonly organization: string;
  readonly name: string;
  readonly urls: Readonly<Record<"ssh" | "https", string>>;
  readonly defaultBranch: string;
  readonly isArchived: boolean;
  /** Whether the host says that it has no commit. */
  readonly isEmpty: boolean;
  /** Undefined where they take a query of their own. */
  readonly labels?: readonly string[];
}

export interface ListedBranch {
  readonly name: string;
  readonly commit: string;
}

/** A query about one repository, which is named as in `owner/name`. On GitLab it may be named by its number. */
interface RepositoryQuery {
  readonly host: ScmHost;
  readonly repository: string;
}

interface QueryFields {
  /** Only GitLab is given `labels` and `state`. */
  pullRequests: RepositoryQuery & {
    readonly labels?: readonly string[];
    readonly state?: string;
    readonly mayBeMissing?: boolean;
  };
  /** All but `owner` are GitLab's. */
  repositories: {
    readonly host: ScmHost;
    readonly owner: string;
    readonly includeSubgroups?: boolean;
    readonly includeSharedProjects?: boolean;
    readonly includeArchivedRepos?: boolean;
    readonly topic?: string;
  };
  labels: RepositoryQuery;
  /** All branches, or the one that `only` names. */
  branches: RepositoryQuery & { readonly only?: string };
  path: RepositoryQuery & { readonly branch: ListedBranch; readonly path: string };
  plugin: { readonly configMap: string; readonly parameters: Fields };
}

/** The answer to each kind of query. A list is always whole. */
export interface RemoteAnswers {
  /** Undefined if the repository was not found, and `mayBeMissing`. */
  pullRequests: readonly ListedPullRequest[] | undefined;
  repositories: readonly ListedRepository[];
  labels: readonly string[];
  branches: readonly ListedBranch[];
  path: boolean;
  plugin: readonly Fields[];
}

export type QueryKind = keyof QueryFields;
export type RemoteQuery<K extends QueryKind = QueryKind> = { [P in K]: { readonly kind: P } & QueryFields[P] }[K];
export type ScmQuery = Exclude<RemoteQuery, { kind: "plugin" }>;

/** Answers a query, or rejects. `pollEvery` is how long the answer holds, in milliseconds. Without it, that is for ever. */
export type AskRemote = <Q extends RemoteQuery>(query: Q, pollEvery?: number) => Promise<RemoteAnswers[Q["kind"]]>;

/** One row of a generator, before its `values` are added. */
export interface FoundRow {
  readonly params: Fields;
  /** What tells it from the generator's other rows, and stays with each new commit. */
  readonly key?: string;
}

const DEFAULT_POLL = 30 * MINUTE;

/** The time between a generator's polls. As in Argo CD, `0` means that there are none. */
export function getPollInterval({
  requeueAfterSeconds,
}: {
  readonly requeueAfterSeconds?: number;
}): number | undefined {
  if (requeueAfterSeconds === undefined) return DEFAULT_POLL;
  return requeueAfterSeconds > 0 ? requeueAfterSeconds * SECOND : undefined;
}

type HostFields = Omit<ScmHost, "provider" | "isApiTemplated">;
type HostChoice = { readonly [P in ScmHost["provider"]]?: HostFields };

/** The provider that a generator names. Of several, Argo CD takes the first in this order too. */
export function getProvider(options: HostChoice): ScmHost["provider"] {
  const provider = SCM_PROVIDERS.find((each) => options[each]);
  if (provider) return provider;
  throw new FairleadError("input", `it needs one of ${SCM_PROVIDERS.join(", ")}`);
}

/** The host of a generator. `written` has its options before a matrix filled them in. */
export function toScmHost(options: HostChoice, written: HostChoice): ScmHost {
  const provider = getProvider(options);
  const { api, tokenRef, appSecretName, caRef, insecure } = options[provider] ?? {};
  const isApiTemplated = api !== written[provider]?.api;
  return { provider, api: api || undefined, isApiTemplated, tokenRef, appSecretName, caRef, insecure };
}

/** Compiles a filter's pattern, which is in Go's syntax and not anchored. An absent one matches all. */
export function compileMatch(pattern: string | undefined): (text: string) => boolean {
  if (pattern === undefined) return () => true;
  try {
    const expression = RE2JS.compile(pattern);
    return (text) => expression.test(text);
  } catch {
    throw new FairleadError("input", `the filter ${JSON.stringify(pattern)} is not a valid regular expression`);
  }
}
