import { FairleadError } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import type { RepositoryCredentials } from "../../source/render/source.ts";
import { type Data, type Entry, isOpenTo, ownFirst, SECRET_TYPE } from "./entry.ts";
import { hostOf, isSsh, prefixOf, secretKeyOf } from "./repository-url.ts";
import type { Repositories } from "./settings.ts";

const FLAGS = ["insecure", "insecureIgnoreHostKey", "enableLfs", "useAzureWorkloadIdentity", "insecureOCIForceHttp"];
const [TRUE, FALSE] = [/^(1|t|true)$/i, /^(0|f|false|)$/i];

const UNSUPPORTED_LOGINS: Data = {
  githubAppPrivateKey: "a GitHub App",
  gcpServiceAccountKey: "a Google Cloud service account",
  useAzureWorkloadIdentity: "Azure workload identity",
  azureServicePrincipalClientSecret: "an Azure service principal",
};
const UNSUPPORTED: Data = {
  ...UNSUPPORTED_LOGINS,
  insecureOCIForceHttp: "a registry without TLS",
};
const LOGINS = ["username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData"].concat(
  Object.keys(UNSUPPORTED_LOGINS),
);

/** Which servers are who they say they are. */
export interface Trust {
  readonly knownHosts?: string;
  /** In PEM, by host name. */
  readonly authorities: Data;
}

export interface ProjectRepositories extends Repositories {
  readonly digest: string;
  /** What a repository's Secrets ask for in vain. It throws if one is malformed. */
  unsupportedFor(url: string): string[];
}

export function repositoriesOf(
  project: string,
  secrets: readonly Entry[],
  trust: Trust,
  forbids: Repositories["forbids"],
): ProjectRepositories {
  const ofType = (type: string) =>
    secrets.filter((secret) => secret.labels[SECRET_TYPE] === type && isOpenTo(project, secret)).sort(ownFirst);
  const exact = ofType("repository").filter((secret) => !forbids(urlOf(secret)));
  const byKey = new Map(exact.toReversed().map((secret) => [secretKeyOf(urlOf(secret)), secret]));
  const templates = ofType("repo-creds")
    .map((secret) => ({ secret, prefix: prefixOf(urlOf(secret)) ?? "" }))
    .filter(({ prefix }) => prefix !== "")
    .sort((one, other) => other.prefix.length - one.prefix.length);

  /** The one that wins comes last. */
  function secretsFor(url: string): Entry[] {
    const key = secretKeyOf(url);
    if (!key) return [];
    const own = byKey.get(key);
    if (own && LOGINS.some((field) => isSet(own.data, field))) return [own];
    const template = templates.find(({ prefix }) => `${key}/`.startsWith(prefix))?.secret;
    // A chart's dependency must not borrow the login of a repository that the project may not use.
    const isLent = template && [url, key].some((each) => !forbids(each));
    return [...(isLent ? [template] : []), ...(own ? [own] : [])];
  }

  return {
    digest: digestOf([[...exact, ...templates.map(({ secret }) => secret)].map(({ digest }) => digest), trust]),
    forbids,
    credentialsFor: (url) => credentialsOf(url, secretsFor(url), trust),
    unsupportedFor: (url) => secretsFor(url).flatMap(unsupportedIn),
  };
}

export function urlOf({ data }: Entry): string {
  return data.url ?? "";
}

function isSet(data: Data, field: string): boolean {
  return FLAGS.includes(field) ? TRUE.test(data[field]?.trim() ?? "") : Boolean(data[field]);
}

function credentialsOf(url: string, secrets: readonly Entry[], trust: Trust): RepositoryCredentials | undefined {
  const data = Object.fromEntries(secrets.flatMap((secret) => Object.entries(secret.data)).filter(([, text]) => text));
  const host = hostOf(url);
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

function unsupportedIn({ name, data }: Entry): string[] {
  const wrong = FLAGS.find((flag) => !isSet(data, flag) && !FALSE.test(data[flag]?.trim() ?? ""));
  if (wrong) throw new FairleadError("input", `The Secret ${name} cannot be used: ${wrong} must be true or false.`);
  return Object.entries(UNSUPPORTED)
    .filter(([field]) => isSet(data, field))
    .map(([field, what]) => `The Secret ${name} asks for ${what} (${field}), which is not supported.`);
}
