/** Talks to an OpenID provider: the code flow with PKCE, the check of its tokens, and its user info. */

import { createRemoteJWKSet, customFetch as joseFetch, jwtVerify } from "jose";
import * as client from "openid-client";
import { hasAudience, type OidcConfig } from "../../argo/auth/oidc.ts";
import { formatBasicAuth } from "../../core/basic-auth.ts";
import { memoize } from "../../core/collections.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { type Fields, getIn, getText, toDigest } from "../../core/json.ts";
import { MINUTE, parseDuration } from "../../core/units.ts";
import { sendRequest } from "../../source/fetch/http.ts";
import { trimSlashes } from "../../source/url.ts";
import { HttpError } from "../errors.ts";

/** What the browser keeps from the start of a login to its end. */
export interface PendingLogin {
  readonly state: string;
  readonly nonce: string;
  readonly verifier: string;
}

interface FetchOptions {
  readonly method: string;
  readonly headers: Headers | Record<string, string>;
  readonly body?: unknown;
  readonly signal?: AbortSignal;
}

/** Those with a public key. A shared one would let whoever has the client's secret sign in as anyone. */
const ALGORITHMS = ["RS", "PS", "ES"].flatMap((type) => [256, 384, 512].map((bits) => type + bits)).concat("EdDSA");
/** jose's codes for a provider whose keys cannot be had, which is no fault of the token. */
const KEYS_UNAVAILABLE = ["ERR_JWKS_TIMEOUT", "ERR_JOSE_GENERIC", "ERR_JWKS_INVALID", undefined];

/** HTTP Basic with no more escapes than are needed. The library's also escapes `-` and `_`, which Gitea does not undo. */
function authenticateByBasic(secret: string): client.ClientAuth {
  return (_server, { client_id }, _body, headers) =>
    headers.set("authorization", formatBasicAuth(encodeURIComponent(client_id), encodeURIComponent(secret)));
}

export class OidcProvider {
  readonly config: OidcConfig;
  readonly #fetch: (url: string, options: FetchOptions) => Promise<Response>;
  readonly #userInfos = new Map<string, Promise<Fields | undefined>>();
  #discovery: ReturnType<OidcProvider["discover"]> | undefined;

  constructor(config: OidcConfig, insecure: boolean) {
    this.config = config;
    this.#fetch = (url, { method, headers, body, signal }) =>
      sendRequest(
        new URL(url),
        { method, headers: Object.fromEntries(new Headers(headers)), body: body ? String(body) : undefined },
        { credentials: { ca: config.rootCA, insecure }, env: process.env, signal },
      ).catch((error: unknown) => {
        throw new FairleadError("unreachable", `${config.name} cannot be reached: ${getMessage(error)}.`);
      });
  }

  async beginLogin(redirectUri: string): Promise<{ url: string; pending: PendingLogin }> {
    const { requestedScopes, requestedIDTokenClaims: claims, domainHint } = this.config;
    const pending = {
      state: client.randomState(),
      nonce: client.randomNonce(),
      verifier: client.randomPKCECodeVerifier(),
    };
    const url = client.buildAuthorizationUrl((await this.#ensureDiscovered()).server, {
      redirect_uri: redirectUri,
      scope: [...new Set(["openid", ...requestedScopes])].join(" "),
      state: pending.state,
      nonce: pending.nonce,
      code_challenge: await client.calculatePKCECodeChallenge(pending.verifier),
      code_challenge_method: "S256",
      ...(claims && { claims: JSON.stringify({ id_token: claims }) }),
      ...(domainHint && { domain_hint: domainHint }),
    });
    return { url: url.href, pending };
  }

  /** Trades the code in `callback` for tokens. */
  async finishLogin(
    callback: URL,
    { state, nonce, verifier }: PendingLogin,
  ): Promise<{ idToken: string; accessToken: string }> {
    const { server } = await this.#ensureDiscovered();
    try {
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier, idTokenExpected: true };
      const tokens = await client.authorizationCodeGrant(server, callback, checks);
      return { idToken: tokens.id_token ?? "", accessToken: tokens.access_token };
    } catch (error) {
      const why =
        getText(error, "error_description") ?? getText(error, "error") ?? getMessage(getIn(error, "cause") ?? error);
      throw new HttpError(401, `The login at ${this.config.name} has failed: ${why.slice(0, 300)}`);
    }
  }

  /** The claims of a token of the provider's that is meant for this server. Undefined for any other. */
  async verify(idToken: string, accessToken: string | undefined): Promise<Fields | undefined> {
    const { server, keys } = await this.#ensureDiscovered();
    const rules = { issuer: server.serverMetadata().issuer, algorithms: ALGORITHMS, requiredClaims: ["exp", "sub"] };
    const verified = await jwtVerify(idToken, keys, rules).catch((error: unknown) => {
      if (error instanceof FairleadError) throw error;
      if (KEYS_UNAVAILABLE.includes(getText(error, "code"))) throw this.#toOutage(error);
    });
    const claims = verified?.payload;
    if (!claims?.sub || !hasAudience(claims, this.config)) return undefined;
    if (!this.config.enableUserInfoGroups || !accessToken) return claims;
    const info = await this.#readUserInfo(accessToken);
    return info?.sub === claims.sub ? { ...claims, groups: info.groups } : undefined;
  }

  async discover() {
    const { issuer, clientID, clientSecret } = this.config;
    const execute = issuer.startsWith("http:") ? [client.allowInsecureRequests] : [];
    const options = { [client.customFetch]: this.#fetch, execute, timeout: 10 };
    const found = await client.discovery(new URL(issuer), clientID, undefined, undefined, options);
    const metadata = found.serverMetadata();
    const takesPost = metadata.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    const authenticate = takesPost ? client.ClientSecretPost : authenticateByBasic;
    const server = new client.Configuration(
      metadata,
      clientID,
      undefined,
      clientSecret ? authenticate(clientSecret) : client.None(),
    );
    server[client.customFetch] = this.#fetch;
    for (const each of execute) each(server);
    return { server, keys: createRemoteJWKSet(new URL(metadata.jwks_uri ?? ""), { [joseFetch]: this.#fetch }) };
  }

  #ensureDiscovered() {
    this.#discovery ??= this.discover().catch((error: unknown) => {
      this.#discovery = undefined;
      throw this.#toOutage(error);
    });
    return this.#discovery;
  }

  #toOutage(error: unknown): FairleadError {
    const cause = getIn(error, "cause");
    if (cause instanceof FairleadError) return cause;
    return new FairleadError(
      "unreachable",
      `${this.config.issuer} does not answer as an OpenID provider: ${getMessage(error)}.`,
    );
  }

  /** Undefined if the provider no longer takes the token. */
  #readUserInfo(accessToken: string): Promise<Fields | undefined> {
    const { issuer, userInfoBaseURL = issuer, userInfoPath, userInfoCacheExpiration = "" } = this.config;
    const key = toDigest(accessToken);
    const read = async (): Promise<Fields | undefined> => {
      const { server } = await this.#ensureDiscovered();
      const url = userInfoPath
        ? `${trimSlashes(userInfoBaseURL)}/${userInfoPath.replace(/^\//, "")}`
        : server.serverMetadata().userinfo_endpoint;
      const request = {
        method: "GET",
        headers: { authorization: `Bearer ${accessToken}` },
        signal: AbortSignal.timeout(10_000),
      };
      const response = await this.#fetch(url ?? issuer, request);
      if (!response.ok && response.status !== 401)
        throw this.#toOutage(`its user info is answered with ${response.status}`);
      setTimeout(() => this.#userInfos.delete(key), parseDuration(userInfoCacheExpiration) || 5 * MINUTE).unref();
      return response.ok ? ((await response.json()) as Fields) : undefined;
    };
    const forget = (error: unknown): never => {
      this.#userInfos.delete(key);
      throw error;
    };
    return memoize(this.#userInfos, key, () => read().catch(forget));
  }
}
