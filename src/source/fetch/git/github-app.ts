/**
 * Turns a GitHub App's key into the token that git logs in with. Credentials hold the key and never a token, so a new
 * token changes no digest, and causes no fetch or render.
 */
import { createPrivateKey } from "node:crypto";
import { raceAbort } from "../../../core/abort.ts";
import { FairleadError, getMessage } from "../../../core/errors.ts";
import { getIn, getList, getText, toDigest } from "../../../core/json.ts";
import { MINUTE, SECOND } from "../../../core/units.ts";
import type { GitHubApp, RepositoryCredentials } from "../../source.ts";
import { parseRepoAddress } from "../../url.ts";
import { type HttpOptions, type HttpRequest, sendRequest } from "../http.ts";

type AppCredentials = RepositoryCredentials & { readonly githubApp: GitHubApp };

interface InstallationToken {
  readonly token: string;
  readonly expiresAt: number;
}

interface CacheEntry {
  current?: InstallationToken;
  renewal?: Promise<InstallationToken>;
}

/** How long before its end a token is renewed. No program runs for as long. */
const RENEW_BEFORE = 10 * MINUTE;
const TIME_LIMIT = 15 * SECOND;
const PAGE_SIZE = 100;

/** The tokens, by a digest of all that they were asked for with. One is shared only by those who hold the same key. */
const TOKENS = new Map<string, CacheEntry>();

/** The token for a repository: the last one while it has time left, and otherwise a new one. */
export async function ensureAppToken(
  url: string,
  credentials: AppCredentials,
  { env, signal }: Omit<HttpOptions, "credentials">,
): Promise<string> {
  for (const [key, { current, renewal }] of TOKENS) {
    if (!renewal && !lastsFor(current, 0)) TOKENS.delete(key);
  }
  const key = toCacheKey(url, credentials);
  const entry = TOKENS.get(key) ?? {};
  TOKENS.set(key, entry);
  if (entry.current && lastsFor(entry.current, RENEW_BEFORE)) return entry.current.token;
  entry.renewal ??= renewToken(entry, () => requestToken(getOwner(url), credentials, env));
  return (await raceAbort(entry.renewal, signal)).token;
}

/** Drops a token that the host has turned down, as it does once the App is installed anew. */
export function forgetAppToken(url: string, credentials: AppCredentials): void {
  TOKENS.delete(toCacheKey(url, credentials));
}

export function hasGitHubApp(credentials: RepositoryCredentials | undefined): credentials is AppCredentials {
  return credentials?.githubApp !== undefined;
}

function lastsFor(token: InstallationToken | undefined, milliseconds: number): boolean {
  return token !== undefined && token.expiresAt > Date.now() + milliseconds;
}

function getOwner(url: string): string {
  return parseRepoAddress(url)?.path.toLowerCase().split("/").find(Boolean) ?? "";
}

function toCacheKey(url: string, credentials: AppCredentials): string {
  return toDigest([credentials, credentials.githubApp.installationId ?? getOwner(url)]);
}

/** While GitHub gives no new token, the old one serves for as long as it lasts. */
async function renewToken(entry: CacheEntry, request: () => Promise<InstallationToken>): Promise<InstallationToken> {
  try {
    entry.current = await request();
    return entry.current;
  } catch (error) {
    if (entry.current && lastsFor(entry.current, MINUTE)) return entry.current;
    throw error;
  } finally {
    entry.renewal = undefined;
  }
}

async function requestToken(owner: string, credentials: AppCredentials, env: HttpOptions["env"]) {
  const { id: appId, installationId: given, apiUrl, ca } = credentials.githubApp;
  const signal = AbortSignal.timeout(TIME_LIMIT);
  try {
    const privateKey = parsePrivateKey(credentials.githubApp.privateKey);
    const [{ createAppAuth }, octokit] = await Promise.all([import("@octokit/auth-app"), import("@octokit/request")]);
    const fetch = (url: string, init: HttpRequest) =>
      sendRequest(new URL(url), init, { credentials: { ...credentials, ca }, env, signal });
    const log = { warn: () => {} };
    const request = octokit.request.defaults({ baseUrl: apiUrl, request: { fetch, log } });
    const auth = createAppAuth({ appId, privateKey, request, log });
    const readPage = async (page: number): Promise<unknown> => {
      const options = { page, per_page: PAGE_SIZE, request: { hook: auth.hook } };
      return (await request("GET /app/installations", options)).data;
    };
    const installationId = given ?? (await findInstallation(owner, readPage));
    const { token, expiresAt } = await auth({ type: "installation", installationId });
    if (!/^[!-~]+$/.test(token ?? "") || Number.isNaN(Date.parse(expiresAt)))
      throw new Error("the answer has no token");
    return { token, expiresAt: Date.parse(expiresAt) };
  } catch (error) {
    const cause = signal.aborted ? `there was no answer within ${TIME_LIMIT / SECOND} s` : describeFailure(error);
    throw new FairleadError("failed", `The GitHub App ${appId} cannot log in at ${apiUrl}: ${cause}.`);
  }
}

/** The key in PKCS #8. A parser's own error is not shown, as it may quote the key. */
function parsePrivateKey(pem: string): string {
  try {
    const key = createPrivateKey(pem.trim());
    if (key.asymmetricKeyType === "rsa") return String(key.export({ type: "pkcs8", format: "pem" }));
  } catch {
    // It is reported below.
  }
  throw new Error("githubAppPrivateKey is not an RSA key in PEM");
}

/** The App's installation for the user or organization that owns a repository. */
async function findInstallation(owner: string, readPage: (page: number) => Promise<unknown>): Promise<number> {
  for (let page = 1; ; page++) {
    const installations = getList(await readPage(page));
    const found = installations.find((each) => getText(each, "account", "login")?.toLowerCase() === owner);
    if (found) return Number(getIn(found, "id"));
    if (installations.length < PAGE_SIZE) throw new Error(`it is not installed for ${owner}`);
  }
}

/** An answer's status and GitHub's own words. A gateway's page is left out, since it may repeat the request. */
function describeFailure(error: unknown): string {
  const { response } = error as { response?: { status: number; data: unknown } };
  if (!response) return getMessage(error).replace(/\.$/, "");
  const message = getText(response.data, "message")?.replace(/eyJ[\w.-]+/g, "…");
  return `the answer was ${response.status}${message ? ` (${message.slice(0, 200)})` : ""}`;
}
