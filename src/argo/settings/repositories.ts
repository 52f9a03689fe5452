/** Matches repository URLs to a project's rules, and to the Secrets that hold their credentials. */

import { unescape as percentDecode } from "node:querystring";
import { FairleadError } from "../../core/errors.ts";
import { compileGlob, type TextMatcher } from "../../core/glob.ts";
import { toDigest } from "../../core/json.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import type { RepositoryCredentials } from "../../source/source.ts";
import {
  compareOwnFirst,
  isOpenTo,
  SECRET_TYPE,
  type SettingsData,
  type SettingsObject,
  type UnsupportedSetting,
} from "./objects.ts";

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

/** Compiles an item of `sourceRepos`. It takes a URL as it was written. */
export function compileRepoPattern(glob: string): TextMatcher {
  if (glob === "*") return () => true;
  const matches = compileGlob(normalizeSpelling(glob), { strict: true, inPath: true });
  return (url) => {
    const address = normalizeRepoUrl(url) ?? "";
    return matches(address) || matches(address.replace(OCI, "")) || (url.endsWith("/") && matches(`${address}/`));
  };
}

/** What a Secret's URL is compared by. */
export function toSecretKey(url: string): string | undefined {
  return normalizeRepoUrl(url)?.replace(OCI, "");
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

const FLAGS = ["insecure", "insecureIgnoreHostKey", "enableLfs", "useAzureWorkloadIdentity", "insecureOCIForceHttp"];
const [TRUE, FALSE] = [/^(1|t|true)$/i, /^(0|f|false|)$/i];

const UNSUPPORTED_LOGINS: SettingsData = {
  githubAppPrivateKey: "a GitHub App",
  gcpServiceAccountKey: "a Google Cloud service account",
  useAzureWorkloadIdentity: "Azure workload identity",
  azureServicePrincipalClientSecret: "an Azure service principal",
};
const UNSUPPORTED: SettingsData = {
  ...UNSUPPORTED_LOGINS,
  insecureOCIForceHttp: "a registry without TLS",
};
const LOGINS = ["username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData"].concat(
  Object.keys(UNSUPPORTED_LOGINS),
);

/** Which servers are who they say they are. */
export interface TrustStore {
  readonly knownHosts?: string;
  /** The certificate authorities to trust, in PEM, by host name. */
  readonly authorities: SettingsData;
}

export interface ProjectRepositories extends RepoAccess {
  readonly digest: string;
  /** What a repository's Secrets ask for in vain. It throws if one is malformed. */
  unsupportedFor(url: string): UnsupportedSetting[];
}

export function createRepoAccess(
  project: string,
  secrets: readonly SettingsObject[],
  trust: TrustStore,
  forbids: RepoAccess["forbids"],
): ProjectRepositories {
  const ofType = (type: string) =>
    secrets.filter((secret) => secret.labels[SECRET_TYPE] === type && isOpenTo(project, secret)).sort(compareOwnFirst);
  const exact = ofType("repository").filter((secret) => !forbids(getSecretUrl(secret)));
  const byKey = new Map(exact.toReversed().map((secret) => [toSecretKey(getSecretUrl(secret)), secret]));
  const templates = ofType("repo-creds")
    .map((secret) => ({ secret, prefix: toCredentialsPrefix(getSecretUrl(secret)) ?? "" }))
    .filter(({ prefix }) => prefix !== "")
    .sort((one, other) => other.prefix.length - one.prefix.length);

  /** The Secrets that apply to a repository. The one that wins comes last. */
  function secretsFor(url: string): SettingsObject[] {
    const key = toSecretKey(url);
    if (!key) return [];
    const own = byKey.get(key);
    if (own && LOGINS.some((field) => isSet(own.data, field))) return [own];
    const template = templates.find(({ prefix }) => `${key}/`.startsWith(prefix))?.secret;
    // A chart's dependency must not borrow the login of a repository that the project may not use.
    const isLent = template && [url, key].some((each) => !forbids(each));
    return [...(isLent ? [template] : []), ...(own ? [own] : [])];
  }

  return {
    digest: toDigest([[...exact, ...templates.map(({ secret }) => secret)].map(({ digest }) => digest), trust]),
    forbids,
    credentialsFor: (url) => buildCredentials(url, secretsFor(url), trust),
    unsupportedFor: (url) => secretsFor(url).flatMap(findUnsupportedFields),
  };
}

export function getSecretUrl({ data }: SettingsObject): string {
  return data.url ?? "";
}

function isSet(data: SettingsData, field: string): boolean {
  return FLAGS.includes(field) ? TRUE.test(data[field]?.trim() ?? "") : Boolean(data[field]);
}

function buildCredentials(
  url: string,
  secrets: readonly SettingsObject[],
  trust: TrustStore,
): RepositoryCredentials | undefined {
  const data = Object.fromEntries(secrets.flatMap((secret) => Object.entries(secret.data)).filter(([, text]) => text));
  const host = getRepoHost(url);
  const credentials: RepositoryCredentials = {
    username: data.username,
    password: data.password,
    bearerToken: data.bearerToken,
    sshPrivateKey: data.sshPrivateKey,
    sshKnownHosts: isSsh(url) ? trust.knownHosts : undefined,
    tlsClientCert: data.tlsClientCertData,
    tlsClientKey: data.tlsClientCertKey,
    ca: Object.hasOwn(trust.authorities, host) ? trust.authorities[host] : undefined,
    insecure: isSet(data, "insecure") || isSet(data, "insecureIgnoreHostKey"),
    proxy: data.proxy,
    enableLfs: isSet(data, "enableLfs"),
  };
  const given = Object.entries(credentials).filter(([, value]) => value);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

function findUnsupportedFields({ name, data }: SettingsObject): UnsupportedSetting[] {
  const wrong = FLAGS.find((flag) => !isSet(data, flag) && !FALSE.test(data[flag]?.trim() ?? ""));
  if (wrong) throw new FairleadError("input", `The Secret ${name} cannot be used: ${wrong} must be true or false.`);
  return Object.entries(UNSUPPORTED)
    .filter(([field]) => isSet(data, field))
    .map(([field, what]) => ({
      kind: "Secret",
      name,
      message: `The Secret ${name} asks for ${what} (${field}), which is not supported.`,
    }));
}
