/** Asks an OCI registry what a tag such as `latest` stands for. Helm takes only versions and digests. */
import { hash } from "node:crypto";
import validRange from "semver/ranges/valid.js";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import type { RepositoryCredentials } from "../source.ts";
import { isLoopbackRegistry } from "../url.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { sendRequest } from "./http.ts";

const MANIFEST_TYPES = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";

/** The digest in a revision, as in `sha256:…` or `1.2.3@sha256:…`. With one, the tag counts for nothing. */
export function parseDigest(revision: string): string | undefined {
  const digest = /^(?:[\w.+-]*@)?(sha\d+:.*)/s.exec(revision)?.[1];
  if (digest === undefined || /^(?:sha256:[\da-f]{64}|sha512:[\da-f]{128})$/.test(digest)) return digest;
  throw new FairleadError("input", "A digest is sha256: and 64 hexadecimal digits in lower case.");
}

/** Whether a revision is a tag that is neither a version nor a range. */
export function isNamedTag(revision: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(revision) && revision !== "HEAD" && !validRange(revision, { loose: true });
}

/** The digest of a tag at an `oci://` address. Undefined if the registry shows none. */
export async function resolveTag(
  address: string,
  tag: string,
  credentials: RepositoryCredentials,
  { env, context: { signal } }: Workspace,
): Promise<string | undefined> {
  const { host, pathname } = new URL(address);
  const get = (url: URL, authorization?: string) => {
    const headers = { accept: `${MANIFEST_TYPES}, application/json`, ...(authorization && { authorization }) };
    return sendRequest(url, { headers }, { credentials, env, signal });
  };
  const ask = async (scheme: string): Promise<string | undefined> => {
    const origin = `${scheme}://${host === "docker.io" ? "registry-1.docker.io" : host}`;
    const url = new URL(`${origin}/v2${pathname}/manifests/${tag}`);
    let answer = await get(url);
    if (answer.status === 401) answer = await get(url, await answerChallenge(answer, url, credentials, get));
    if (answer.ok) return `sha256:${hash("sha256", Buffer.from(await answer.arrayBuffer()))}`;
    if ([400, 401, 403, 404].includes(answer.status)) return undefined;
    throw new Error(`the answer was ${answer.status}`);
  };
  try {
    return await ask(credentials.plainHttp ? "http" : "https").catch((error: NodeJS.ErrnoException) => {
      const isPlain =
        isLoopbackRegistry(address) && /WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(error.code ?? "");
      return isPlain ? ask("http") : Promise.reject(error);
    });
  } catch (error) {
    throw new FairleadError("input", `The tag ${tag} of ${address} cannot be looked up: ${getMessage(error)}.`);
  }
}

/** The `Authorization` header that a registry asks for: the login itself, or a token that is given for it. */
async function answerChallenge(
  refusal: Response,
  url: URL,
  { username = "", password = "", bearerToken }: RepositoryCredentials,
  get: (url: URL, authorization?: string) => Promise<Response>,
): Promise<string | undefined> {
  const basic = username || password ? `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` : undefined;
  const challenge = refusal.headers.get("www-authenticate") ?? "";
  if (!/^bearer /i.test(challenge)) return basic;
  if (bearerToken && !basic) return `Bearer ${bearerToken.trim()}`;
  const read = (name: string) => new RegExp(`\\b${name}="([^"]*)"`, "i").exec(challenge)?.[1];
  const realm = new URL(read("realm") ?? "");
  if (![url.protocol, "https:"].includes(realm.protocol)) throw new Error("its token service does not use TLS");
  for (const name of ["service", "scope"]) {
    const value = read(name);
    if (value) realm.searchParams.set(name, value);
  }
  const answer = await get(realm, basic);
  if (answer.status >= 500 || answer.status === 429) throw new Error(`its token service answered ${answer.status}`);
  const body: unknown = await answer.json().catch(() => undefined);
  const token = getText(body, "token") ?? getText(body, "access_token");
  return token && `Bearer ${token}`;
}
