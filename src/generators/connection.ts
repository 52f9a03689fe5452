/** Where a query goes, and with which login. */
import { FairleadError } from "../core/errors.ts";
import type { ScmToken } from "../scm/environment.ts";
import type { RepositoryCredentials } from "../source/source.ts";

export interface Connection {
  readonly apiUrl: string;
  readonly token?: ScmToken;
  /** The certificates, and the GitHub App if that is the login. */
  readonly transport?: RepositoryCredentials;
  /** The limit on each request, in milliseconds. */
  readonly requestTimeout?: number;
  /** The name of the set, which a plugin is told. */
  readonly setName?: string;
}

/** Checks a token. An empty one is an error, since an anonymous list would pass for the whole. */
export function toToken(text: string | undefined, source: string): ScmToken {
  const value = text?.trim() ?? "";
  if (/^[!-~]+$/.test(value)) return { value, source };
  throw new FairleadError("input", `${source} ${value ? "has characters that no token has" : "has no token"}`);
}
