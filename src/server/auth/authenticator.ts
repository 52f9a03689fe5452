/** Finds out whom a token stands for, by the settings of the moment, and signs those of local accounts. */
import { randomUUID } from "node:crypto";
import { decodeJwt, jwtVerify, SignJWT } from "jose";
import { identifyLocal, LOCAL_ISSUER } from "../../argo/auth/accounts.ts";
import { identifyExternal } from "../../argo/auth/oidc.ts";
import type { Identity } from "../../argo/auth/policy.ts";
import type { Log } from "../../controller/options.ts";
import { getMessage } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LiveQuery, type QueryHost, type QueryResult } from "../../query/view/live-query.ts";
import { type Caller, createPrincipal, type Principal } from "../caller.ts";
import { HttpError } from "../errors.ts";
import { OidcProvider } from "./oidc.ts";
import { PasswordChecker } from "./passwords.ts";
import { ensureSigningKey, readServerSettings, type ServerSettings } from "./settings.ts";

export interface AuthenticatorOptions {
  readonly cluster: Cluster;
  readonly host: QueryHost;
  readonly namespaces: readonly [string, ...string[]];
  readonly log: Log;
}

/** What a request has brought. */
export interface Credentials {
  readonly token?: string;
  /** A provider's, where it gives groups only as user info. */
  readonly accessToken?: string;
  /** Whether the token is in a header. One in a cookie that has lapsed counts as none. */
  readonly isExplicit?: boolean;
}

/** How long a stream goes by one check of its token, if the settings stay as they are. */
const RECHECK_AFTER = MINUTE;

export class Authenticator {
  settings: ServerSettings;
  provider: OidcProvider | undefined;
  readonly #options: AuthenticatorOptions;
  readonly #query: LiveQuery<ServerSettings>;
  readonly #passwords = new PasswordChecker();
  #problems: readonly string[] = [];
  #providerDigest = "";

  static async open(options: AuthenticatorOptions): Promise<Authenticator> {
    const { cluster, host, namespaces } = options;
    const query = new LiveQuery<ServerSettings>(host, (scope, last) =>
      readServerSettings(cluster, namespaces[0], scope, last),
    );
    return new Authenticator(options, query, await host.createScope(host.signal).use(query));
  }

  private constructor(options: AuthenticatorOptions, query: LiveQuery<ServerSettings>, first: ServerSettings) {
    this.#options = options;
    this.#query = query;
    this.settings = first;
    query.follow((result) => this.#update(result), options.host.signal);
  }

  createCaller(credentials: Credentials): Caller {
    let last: { readonly settings: ServerSettings; readonly until: number; readonly principal: Principal } | undefined;
    return {
      identify: async () => {
        const { settings } = this;
        if (last?.settings === settings && last.until > Date.now()) return last.principal;
        const identity = await this.identify(credentials);
        if (!identity && (credentials.isExplicit || !settings.allowsAnonymous))
          throw new HttpError(401, credentials.token ? "invalid session: sign in again" : "no session information");
        const until = Math.min(identity?.expiresAt ?? Number.POSITIVE_INFINITY, Date.now() + RECHECK_AFTER);
        last = { settings, until, principal: createPrincipal(identity, settings, this.#options.namespaces) };
        return last.principal;
      },
      follow: (listener, until) => this.#query.follow(listener, until),
    };
  }

  /** Undefined for no token, and for one that is forged, has expired or has been revoked. */
  async identify({ token, accessToken }: Credentials): Promise<Identity | undefined> {
    const { signingKey, accounts, projects, rbac } = this.settings;
    const issuer = token && readIssuer(token);
    if (!token || !issuer) return undefined;
    if (issuer !== LOCAL_ISSUER) {
      const claims = await this.provider?.verify(token, accessToken);
      return claims && identifyExternal(claims, rbac.scopes);
    }
    const verified =
      signingKey && (await jwtVerify(token, signingKey, { algorithms: ["HS256"] }).catch(() => undefined));
    return verified && identifyLocal(verified.payload, accounts, projects);
  }

  /** Gives the token of a new session. */
  async logIn(name: string, password: string): Promise<string> {
    const { cluster, namespaces, log } = this.#options;
    const account = this.settings.accounts.get(name);
    await this.#passwords.check(name, password, account).catch((error: unknown) => {
      // A name of no account may be a password in the wrong field.
      log({ level: "warn", message: `A login was refused: ${getMessage(error)}`, user: account && name });
      throw error;
    });
    const signingKey = this.settings.signingKey ?? (await ensureSigningKey(cluster, namespaces[0]));
    // The watch may bring a new key only after the session's first request.
    if (!this.settings.signingKey) this.settings = { ...this.settings, signingKey };
    const now = Math.floor(Date.now() / SECOND);
    const exp = now + Math.ceil(this.settings.sessionDuration / SECOND);
    log({ level: "info", message: `${name} has signed in.`, user: name });
    const claims = { iss: LOCAL_ISSUER, sub: `${name}:login`, jti: randomUUID(), iat: now, exp };
    return new SignJWT(claims).setProtectedHeader({ alg: "HS256", typ: "JWT" }).sign(signingKey);
  }

  /** While the settings cannot be read, the last ones stay in force. */
  #update(result: QueryResult<ServerSettings>): void {
    const problems =
      "value" in result ? result.value.problems : [`The settings cannot be read: ${getMessage(result.error)}`];
    for (const message of problems)
      if (!this.#problems.includes(message)) this.#options.log({ level: "error", message });
    this.#problems = problems;
    if (!("value" in result)) return;
    this.settings = result.value;
    const { oidc, skipsOidcTlsCheck } = this.settings;
    const digest = toDigest([oidc, skipsOidcTlsCheck]);
    if (digest !== this.#providerDigest) this.provider = oidc && new OidcProvider(oidc, skipsOidcTlsCheck);
    this.#providerDigest = digest;
  }
}

/** The issuer that a token claims, which says only how to check it. */
function readIssuer(token: string): string | undefined {
  try {
    return decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}
