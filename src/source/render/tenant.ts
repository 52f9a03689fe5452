/** How a source is rendered for someone who may not use this machine's files, settings or logins. */
import { dirname } from "node:path";
import type { Place } from "./place.ts";
import type { Environment } from "./program.ts";
import type { RepositoryCredentials, Source } from "./source.ts";

/** Is told, before it happens, what a render takes besides its options. */
export interface Witness {
  /** A file or a whole folder, which need not exist. */
  reads(path: string): void;
  /** It may read anywhere in the repository, or use the commit's name. */
  roams(): void;
  /** Something from the network. This may throw to refuse it. */
  fetches(url: string): void;
}

export interface Tenant {
  readonly witness?: Witness;
  /** Where scratch folders go. */
  readonly folder: string;
  readonly allowLocalRepos: boolean;
  /** Of one source's manifests. */
  readonly maxBytes: number;
  /** Why a repository that the files name may not be used, as a clause. */
  forbids(url: string): string | undefined;
  credentialsFor(url: string): RepositoryCredentials | undefined;
  /** The source's whole repository or chart, if it has been fetched already. */
  placeOf(source: Source): Required<Place> | undefined;
  /** Every program is started through this. */
  inTurn<T>(launch: () => Promise<T>): Promise<T>;
}

/** What finds programs and the way out to the network. */
const INHERITED = /^(?:PATH|SSL_CERT_(?:FILE|DIR)|(?:HTTPS?|NO)_PROXY|(?:https?|no)_proxy)$/;

/** A home of its own hides the user's settings, and keeps what Helm caches from the next tenant. */
export function tenantEnvironment(base: Environment, scratch: string): Environment {
  return {
    ...Object.fromEntries(Object.entries(base).filter(([name]) => INHERITED.test(name))),
    HOME: scratch,
    TMPDIR: scratch,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CEILING_DIRECTORIES: dirname(scratch),
  };
}
