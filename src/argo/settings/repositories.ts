/** Matches repository URLs to a project's rules, and to the Secrets that hold their credentials. */

import { unescape as percentDecode } from "node:querystring";
import { compileGlob, type TextMatcher } from "../../core/glob.ts";
import { toDigest } from "../../core/json.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import type { DependencyAccess, DependencyRef } from "../../source/source.ts";
import { DOCKER_HUB_HOSTS, parseAlias, trimSlashes } from "../../source/url.ts";
import { type CommitStatusTarget, checkCommitStatuses, findCommitStatusTarget } from "./commit-statuses.ts";
import {
  compareOwnFirst,
  isOpenTo,
  SECRET_TYPE,
  type SettingsData,
  type SettingsObject,
  type UnsupportedSetting,
} from "./objects.ts";
import {
  buildCredentials,
  findUnsupportedFields,
  hasLogin,
  isRegistrySecret,
  type TrustStore,
} from "./repository-secret.ts";

const SCP_LIKE = /^([^/:@]*@[^/:@]*):/;
/**
 * The scheme of a registry. A registry is written with its scheme in a chart's dependencies, and without it in a source
 * or a Secret.
 */
const OCI = /^oci:\/\//;

/** Gives one spelling for all the URLs of a repository, so that a denial holds for each. It also suits a pattern. */
function normalizeSpelling(text: string): string {
  return percentDecode(text.trim())
    .toLowerCase()
    .replace(SCP_LIKE, "$1/")
    .replace(/^ssh:\/\/([^/]*?)(?::22)?(?=\/|$)/, "$1")
    .replace(/^(https?:\/\/)[^/]*@/, "$1")
    .replace(/^(https:\/\/[^/]*):443(?=\/|$)|^(http:\/\/[^/]*):80(?=\/|$)/, "$1$2")
    .replace(/^(https?:\/\/[^/:]*)\.(?=[:/]|$)/, "$1")
    .replace(/(?<![:/])\/{2,}/g, "/")
    .replace(/(?:\.git)?\/?$/, "");
}

/**
 * The URL in the form that rules are matched against. Undefined for an address that may lead elsewhere than it seems
 * to.
 */
export function normalizeRepoUrl(url: string): string | undefined {
  const text = url.trim().replace(/[?#].*/s, "");
  if (/[\\\p{Cc}]|(^|\/)\.\.?(\/|$)/u.test(percentDecode(text))) return undefined;
  if (!/^https?:/i.test(text)) return normalizeSpelling(text);
  // As the renderer reads it: the parser forgives missing slashes, and folds the host's letters.
  const parsed = URL.canParse(text) ? new URL(text) : undefined;
  return parsed && normalizeSpelling(parsed.origin + parsed.pathname);
}

/** Compiles an item of `sourceRepos`. It takes a URL as it was written. Without `inPath`, `*` goes past a slash. */
export function compileRepoPattern(glob: string, { inPath = true } = {}): TextMatcher {
  if (glob === "*") return () => true;
  const matches = compileGlob(normalizeSpelling(glob), { strict: true, inPath });
  return (url) => {
    const address = normalizeRepoUrl(url) ?? "";
    return listSpellings(address).some(
      (each) => matches(each) || matches(each.replace(OCI, "")) || (url.endsWith("/") && matches(`${each}/`)),
    );
  };
}

/** An address under each of its registry's names, of which Docker Hub has three. */
function listSpellings(address: string): string[] {
  const [, scheme = "", host = "", path = ""] = /^(oci:\/\/)?([^/]*)(.*)/s.exec(address) ?? [];
  return DOCKER_HUB_HOSTS.includes(host) ? DOCKER_HUB_HOSTS.map((each) => scheme + each + path) : [address];
}

/** What a Secret's URL is compared by. */
export function toSecretKey(url: string): string | undefined {
  const address = normalizeRepoUrl(url);
  return address && listSpellings(address.replace(OCI, ""))[0];
}

/** What the keys under a `repo-creds` URL start with, once a slash is added to them. It never ends within a host. */
export function toCredentialsPrefix(url: string): string | undefined {
  const key = toSecretKey(url);
  if (!key) return undefined;
  return /[/:]$/.test(url.trim()) || !key.replace("://", "").includes("/") ? `${key}/` : key;
}

export function getRepoHost(url: string): string {
  return /^(?:\w+:\/\/)?(?:[^/]*@)?([^/:]*)/.exec(normalizeRepoUrl(url) ?? "")?.[1] ?? "";
}

export function isSsh(url: string): boolean {
  return /^ssh:\/\//i.test(url.trim()) || SCP_LIKE.test(url.trim());
}

export interface ProjectRepositories extends RepoAccess {
  readonly digest: string;
  /** What a repository's Secrets ask for in vain. It throws if one is malformed. */
  unsupportedFor(url: string): UnsupportedSetting[];
  findCommitStatusTarget(url: string): CommitStatusTarget | undefined;
}

/** A project's rules on repositories. Each gives why one may not be used, as a clause. */
interface RepoRules {
  checkRepository(url: string): string | undefined;
  checkRepositoryDenials(url: string): string | undefined;
}

const NO_RULES: RepoRules = { checkRepository: () => undefined, checkRepositoryDenials: () => undefined };

export function createRepoAccess(
  project: string,
  secrets: readonly SettingsObject[],
  trust: TrustStore,
  { checkRepository: forbids, checkRepositoryDenials: denies }: RepoRules = NO_RULES,
): ProjectRepositories {
  const ofType = (type: string) =>
    secrets.filter((secret) => secret.labels[SECRET_TYPE] === type && isOpenTo(project, secret)).sort(compareOwnFirst);
  const exact = ofType("repository").filter((secret) => !forbids(getSecretUrl(secret)));
  const byKey = new Map(exact.toReversed().map((secret) => [toSecretKey(getSecretUrl(secret)), secret]));
  const templates = ofType("repo-creds")
    .map((secret) => ({ secret, prefix: toCredentialsPrefix(getSecretUrl(secret)) ?? "" }))
    .filter(({ prefix }) => prefix !== "")
    .sort((one, other) => other.prefix.length - one.prefix.length);

  const hasCommitStatuses = secrets.some(({ data }) => data.commitStatus);

  /** The Secrets that apply to a repository. The one that wins comes last. */
  function secretsFor(url: string, own = byKey.get(toSecretKey(url))): SettingsObject[] {
    const key = toSecretKey(url);
    if (!key) return [];
    if (own && hasLogin(own)) return [own];
    const template = templates.find(({ prefix }) => `${key}/`.startsWith(prefix))?.secret;
    // A chart's dependency must not borrow the login of a repository that the project may not use.
    const isLent = template && [url, key].some((each) => !forbids(each));
    return [...(isLent ? [template] : []), ...(own ? [own] : [])];
  }

  const toCredentials = (url: string, found: readonly SettingsObject[]) =>
    buildCredentials(found, { host: getRepoHost(url), isSsh: isSsh(url) }, trust);

  /** The registry's Secret with the longest URL that holds a chart. */
  function findRegistrySecret(address: string): SettingsObject | undefined {
    const parts = toSecretKey(address)?.split("/") ?? [];
    const holders = parts.map((_part, index) => byKey.get(parts.slice(0, parts.length - index).join("/")));
    return holders.find((secret) => secret && isRegistrySecret(secret));
  }

  /** As in Argo CD, a dependency need not be in `sourceRepos`, but then it gets no credentials. */
  function resolveDependency({ name, repository }: DependencyRef): DependencyAccess {
    const alias = parseAlias(repository);
    const named = alias ? exact.find(({ data }) => data.name?.trim() === alias) : undefined;
    if (alias !== undefined && (!named || /[/\\]/.test(alias))) {
      return {
        refusal: `the project ${project} has no repository Secret whose name field is ${JSON.stringify(alias)}`,
      };
    }
    const url = named ? getChartRepoUrl(named) : repository;
    const address = OCI.test(url) ? `${trimSlashes(url)}/${name}` : url;
    const refusal = denies(url) ?? denies(address);
    if (refusal) return { refusal };
    const holder = OCI.test(url) ? findRegistrySecret(address) : undefined;
    const choices = [named && secretsFor(url, named), secretsFor(url), secretsFor(address, holder)];
    const found = choices.filter((each) => each !== undefined);
    const chosen = found.find((each) => each.some(hasLogin)) ?? found.find((each) => each.length > 0) ?? [];
    return { url, credentials: toCredentials(url, chosen) };
  }

  /** A file may be read if the project allows its URL or a repository that it is under, and denies neither. */
  function forbidsDownload(url: string): string | undefined {
    const parts = normalizeRepoUrl(url)?.split("/") ?? [];
    // After the scheme and the host, a repository has a name with .git, or an owner and a name.
    const isRepository = (length: number) => length > 4 || /^[^?#]*?\/\/[^/]*\/[^/]*\.git\//.test(url);
    const lengths = parts.map((_part, length) => length).filter((length) => length > 3);
    const toUrl = (length: number) => parts.slice(0, length).join("/");
    const denial = [url, ...lengths.map(toUrl)].map((each) => denies(each)).find(Boolean);
    return (
      denial ?? (lengths.filter(isRepository).some((length) => !forbids(toUrl(length))) ? undefined : forbids(url))
    );
  }

  return {
    digest: toDigest([[...exact, ...templates.map(({ secret }) => secret)].map(({ digest }) => digest), trust]),
    forbids,
    forbidsDownload,
    credentialsFor: (url) => toCredentials(url, secretsFor(url)),
    resolveDependency,
    unsupportedFor: (url) => [...findUnsupportedFields(secretsFor(url)), ...checkCommitStatuses(url, secretsFor(url))],
    findCommitStatusTarget: (url) =>
      hasCommitStatuses && !forbids(url) ? findCommitStatusTarget(url, secretsFor(url), trust) : undefined,
  };
}

export function getSecretUrl({ data }: SettingsObject): string {
  return data.url ?? "";
}

/** A Secret's URL as a chart's dependency would write it, which is with the scheme of a registry. */
function getChartRepoUrl(secret: SettingsObject): string {
  const url = getSecretUrl(secret).trim();
  return url.includes("://") ? url : `oci://${url}`;
}

/** The URLs of the repositories that a project's charts may refer to by name. */
export function listRepoAliases(project: string, secrets: readonly SettingsObject[]): SettingsData {
  const open = secrets.filter((secret) => secret.labels[SECRET_TYPE] === "repository" && isOpenTo(project, secret));
  const named = open.filter(({ data }) => data.name && data.url).sort(compareOwnFirst);
  return Object.fromEntries(named.toReversed().map((secret) => [secret.data.name?.trim(), getChartRepoUrl(secret)]));
}
