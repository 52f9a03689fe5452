/** How to reach a server and as whom, and the cache that keeps a credential until it expires. */
import type { OutgoingHttpHeaders } from "node:http";
import { raceAbort, withChildAbort } from "../core/abort.ts";
import { FairleadError } from "../core/errors.ts";

/** What proves who is calling. All of it is secret. */
export interface Credential {
  /** The value of the Authorization header. */
  readonly authorization?: string;
  /** A client certificate and its key, in PEM. */
  readonly cert?: string;
  readonly key?: string;
  /** When to ask for another, in epoch milliseconds. Without it, this one is used until the server refuses it. */
  readonly expires?: number;
}

/**
 * Loads a credential: at first use, at expiry and after a 401, when it is told which one was `refused`. The signal aborts
 * when the connection is closed.
 */
export interface CredentialSource {
  (signal: AbortSignal, refused?: Credential): Promise<Credential>;
  /** Whether it only reads files, so that a load which was not needed has troubled nobody. */
  readonly isStored?: boolean;
}

export interface Impersonation {
  readonly user: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** How to get to a server, and to know that it is the right one. */
export interface ServerConfig {
  /** An http or https URL, which may have a path. */
  readonly server: string;
  /** Authorities in PEM. Default: those that Node trusts. */
  readonly ca?: string;
  readonly tlsServerName?: string;
  readonly insecure?: boolean;
  /** An http, https or socks5 URL. */
  readonly proxy?: string;
}

/** Everything needed to use one cluster, wherever it was written down. */
export interface RestConfig extends ServerConfig {
  readonly credentials?: CredentialSource;
  readonly impersonate?: Impersonation;
  readonly namespace?: string;
  readonly rehearsal?: boolean;
  readonly disableCompression?: boolean;
}

export function isSameCredential(one: Credential, other: Credential): boolean {
  return one.authorization?.trim() === other.authorization?.trim() && one.cert === other.cert;
}

export function hasExpired({ expires = Number.POSITIVE_INFINITY }: Credential): boolean {
  return Date.now() >= expires;
}

/** Keeps a credential until it expires or is refused. Concurrent calls share one load, so a plugin runs once. */
export class CredentialCache {
  readonly #load: () => Promise<Credential>;
  #held: Credential | undefined;
  #refused: Credential | undefined;
  #loading: Promise<Credential> | undefined;
  #loader: AbortController | undefined;

  constructor(source: CredentialSource | undefined, closed: AbortSignal) {
    this.#load = () =>
      withChildAbort([closed], async (loader) => {
        this.#loader = loader;
        return (await source?.(loader.signal, this.#refused)) ?? {};
      });
  }

  /** Ends the load that is under way, if there is one. The next call starts another. */
  abortLoad(reason: unknown): void {
    if (this.#loading) this.#loader?.abort(reason);
  }

  async load(signal: AbortSignal): Promise<Credential> {
    if (this.#held && !hasExpired(this.#held)) return this.#held;
    this.#loading ??= this.#reload().finally(() => {
      this.#loading = undefined;
    });
    return raceAbort(this.#loading, signal);
  }

  /** After a 401: a different credential to try, if there is one now. */
  async replace(refused: Credential, signal: AbortSignal): Promise<Credential | undefined> {
    if (this.#held === refused) [this.#held, this.#refused] = [undefined, refused];
    const next = await this.load(signal);
    return isSameCredential(next, refused) ? undefined : next;
  }

  async #reload(): Promise<Credential> {
    const { authorization, ...rest } = await this.#load();
    this.#refused = undefined;
    this.#held = { ...rest, authorization: authorization && toHeaderValue(authorization, "The token") };
    return this.#held;
  }
}

export function toImpersonationHeaders(as: Impersonation | undefined): OutgoingHttpHeaders {
  if (!as) return {};
  const headers: OutgoingHttpHeaders = { "impersonate-user": toHeaderValue(as.user, "The user to impersonate") };
  if (as.uid) headers["impersonate-uid"] = toHeaderValue(as.uid, "The UID to impersonate");
  if (as.groups?.length) {
    headers["impersonate-group"] = as.groups.map((group) => toHeaderValue(group, "A group to impersonate"));
  }
  for (const [key, values] of Object.entries(as.extra ?? {})) {
    const name = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29").toLowerCase();
    headers[`impersonate-extra-${name}`] = values.map((value) => toHeaderValue(value, "An extra to impersonate"));
  }
  return headers;
}

/** A text as a header's value. Node writes each character of a header as one byte, and the server reads UTF-8. */
function toHeaderValue(text: string, what: string): string {
  if (/\p{Cc}/u.test(text.trim())) throw new FairleadError("input", `${what} has a control character in it.`);
  return Buffer.from(text.trim()).toString("latin1");
}
