import type { OutgoingHttpHeaders } from "node:http";
import { FairleadError } from "../resource/errors.ts";
import { unlessAborted, withChildAbort } from "./abort.ts";
import type { Credential, CredentialSource, Impersonation } from "./access.ts";

/** Keeps a credential until it expires or is refused. Concurrent calls share one load, so a plugin runs once. */
export class CredentialCache {
  readonly #load: () => Promise<Credential>;
  #held: Credential | undefined;
  #loading: Promise<Credential> | undefined;
  #loader: AbortController | undefined;

  constructor(source: CredentialSource | undefined, closed: AbortSignal) {
    this.#load = () =>
      withChildAbort([closed], async (loader) => {
        this.#loader = loader;
        return (await source?.(loader.signal)) ?? {};
      });
  }

  /** Ends the load that is under way, if there is one. The next call starts another. */
  giveUp(reason: unknown): void {
    if (this.#loading) this.#loader?.abort(reason);
  }

  async current(signal: AbortSignal): Promise<Credential> {
    if (this.#held && Date.now() < (this.#held.expires ?? Number.POSITIVE_INFINITY)) return this.#held;
    this.#loading ??= this.#reload().finally(() => {
      this.#loading = undefined;
    });
    return unlessAborted(this.#loading, signal);
  }

  /** After a 401: whether there is now a different credential to try. */
  async replace(refused: Credential, signal: AbortSignal): Promise<boolean> {
    if (this.#held === refused) this.#held = undefined;
    const next = await this.current(signal);
    return next.authorization !== refused.authorization || next.cert !== refused.cert;
  }

  async #reload(): Promise<Credential> {
    const { authorization, ...rest } = await this.#load();
    this.#held = { ...rest, authorization: authorization && headerValue(authorization, "The token") };
    return this.#held;
  }
}

export function impersonationHeaders(as: Impersonation | undefined): OutgoingHttpHeaders {
  if (!as) return {};
  const headers: OutgoingHttpHeaders = { "impersonate-user": headerValue(as.user, "The user to impersonate") };
  if (as.uid) headers["impersonate-uid"] = headerValue(as.uid, "The UID to impersonate");
  if (as.groups?.length) {
    headers["impersonate-group"] = as.groups.map((group) => headerValue(group, "A group to impersonate"));
  }
  for (const [key, values] of Object.entries(as.extra ?? {})) {
    const name = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29").toLowerCase();
    headers[`impersonate-extra-${name}`] = values.map((value) => headerValue(value, "An extra to impersonate"));
  }
  return headers;
}

/** Node writes each character of a header as one byte, and the server reads UTF-8. */
function headerValue(text: string, what: string): string {
  if (/\p{Cc}/u.test(text.trim())) throw new FairleadError("input", `${what} has a control character in it.`);
  return Buffer.from(text.trim()).toString("latin1");
}
