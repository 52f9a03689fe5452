/** Reads the fields of `repository` and `repo-creds` Secrets. */

import { FairleadError } from "../../core/errors.ts";
import type { GitHubApp, RepositoryCredentials } from "../../source/source.ts";
import { trimSlashes } from "../../source/url.ts";
import type { SettingsData, SettingsObject, UnsupportedSetting } from "./objects.ts";

/** Which servers are who they say they are. */
export interface TrustStore {
  readonly knownHosts?: string;
  /** The certificate authorities to trust, in PEM, by host name. */
  readonly authorities: SettingsData;
}

const FLAGS = [
  "insecure",
  "insecureIgnoreHostKey",
  "enableLfs",
  "enableOCI",
  "useAzureWorkloadIdentity",
  "insecureOCIForceHttp",
  "forceHttpBasicAuth",
];
const [TRUE, FALSE] = [/^(1|t|true)$/i, /^(0|f|false|)$/i];

const UNSUPPORTED_LOGINS: SettingsData = {
  gcpServiceAccountKey: "a Google Cloud service account",
  useAzureWorkloadIdentity: "Azure workload identity",
  azureServicePrincipalClientSecret: "an Azure service principal",
};
const LOGINS = [
  ...["username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData", "githubAppPrivateKey"],
  ...Object.keys(UNSUPPORTED_LOGINS),
];

const GITHUB_API = "https://api.github.com";

function isSet(data: SettingsData, field: string): boolean {
  return FLAGS.includes(field) ? TRUE.test(data[field]?.trim() ?? "") : Boolean(data[field]);
}

export function hasLogin({ data }: SettingsObject): boolean {
  return LOGINS.some((field) => isSet(data, field));
}

export function isRegistrySecret({ data }: SettingsObject): boolean {
  return isSet(data, "enableOCI") || data.type?.trim() === "oci" || Boolean(data.url?.trim().startsWith("oci://"));
}

/** The fields of the Secrets that apply to one repository. A later Secret wins. */
export function mergeFields(secrets: readonly SettingsObject[]): SettingsData {
  return Object.fromEntries(secrets.flatMap((secret) => Object.entries(secret.data)).filter(([, text]) => text));
}

function findAuthority({ authorities }: TrustStore, host: string): string | undefined {
  return Object.hasOwn(authorities, host) ? authorities[host] : undefined;
}

export function buildCredentials(
  secrets: readonly SettingsObject[],
  { host, isSsh }: { readonly host: string; readonly isSsh: boolean },
  trust: TrustStore,
): RepositoryCredentials | undefined {
  const data = mergeFields(secrets);
  const credentials: RepositoryCredentials = {
    username: data.username,
    password: data.password,
    bearerToken: data.bearerToken,
    sshPrivateKey: data.sshPrivateKey,
    sshKnownHosts: isSsh ? trust.knownHosts : undefined,
    githubApp: usesGitHubApp(data) && !findGitHubAppFault(data) ? buildGitHubApp(data, trust) : undefined,
    tlsClientCert: data.tlsClientCertData,
    tlsClientKey: data.tlsClientCertKey,
    ca: findAuthority(trust, host),
    insecure: isSet(data, "insecure") || isSet(data, "insecureIgnoreHostKey"),
    plainHttp: isSet(data, "insecureOCIForceHttp"),
    proxy: data.proxy?.trim(),
    noProxy: data.noProxy?.trim(),
    forceHttpBasicAuth: isSet(data, "forceHttpBasicAuth"),
    enableLfs: isSet(data, "enableLfs"),
  };
  const given = Object.entries(credentials).filter(([, value]) => value);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** As in Argo CD, a password, a token or an SSH key comes before an App. */
function usesGitHubApp(data: SettingsData): boolean {
  return Boolean(data.githubAppPrivateKey) && !data.password && !data.bearerToken && !data.sshPrivateKey;
}

function getApiUrl(data: SettingsData): string {
  return trimSlashes(data.githubAppEnterpriseBaseUrl?.trim()) || GITHUB_API;
}

function findGitHubAppFault(data: SettingsData): string | undefined {
  if (!/^0*[1-9]\d{0,14}$/.test(data.githubAppID?.trim() ?? "")) return "githubAppID must be the App's number";
  if (!/^\d{0,15}$/.test(data.githubAppInstallationID?.trim() ?? "")) return "githubAppInstallationID must be a number";
  const apiUrl = getApiUrl(data);
  const isUrl = /^https?:\/\/[^\s@?#{}]+$/.test(apiUrl) && URL.canParse(apiUrl);
  return isUrl ? undefined : "githubAppEnterpriseBaseUrl must be an http(s) URL with no credentials or query";
}

function buildGitHubApp(data: SettingsData, trust: TrustStore): GitHubApp {
  const apiUrl = getApiUrl(data);
  return {
    id: Number(data.githubAppID),
    installationId: Number(data.githubAppInstallationID) || undefined,
    privateKey: data.githubAppPrivateKey ?? "",
    apiUrl,
    ca: findAuthority(trust, new URL(apiUrl).hostname),
  };
}

/** What the Secrets of one repository ask for in vain. It throws if one is malformed. */
export function findUnsupportedFields(secrets: readonly SettingsObject[]): UnsupportedSetting[] {
  const merged = mergeFields(secrets);
  return secrets.flatMap(({ name, data }) => {
    const wrong = FLAGS.find((flag) => !isSet(data, flag) && !FALSE.test(data[flag]?.trim() ?? ""));
    const fault = wrong ? `${wrong} must be true or false` : usesGitHubApp(data) && findGitHubAppFault(merged);
    if (fault) throw new FairleadError("input", `The Secret ${name} cannot be used: ${fault}.`);
    return Object.entries(UNSUPPORTED_LOGINS)
      .filter(([field]) => isSet(data, field))
      .map(([field, what]) => ({
        kind: "Secret",
        name,
        message: `The Secret ${name} asks for ${what} (${field}), which is not supported.`,
      }));
  });
}
