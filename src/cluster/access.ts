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

/** Called at first use, at expiry and after a 401. The signal aborts when the connection is closed. */
export type CredentialSource = (signal: AbortSignal) => Promise<Credential>;

export interface Impersonation {
  readonly user: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** How to get to a server, and to know that it is the right one. */
export interface Route {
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
export interface Access extends Route {
  readonly credentials?: CredentialSource;
  readonly impersonate?: Impersonation;
  readonly namespace?: string;
  readonly rehearsal?: boolean;
  readonly disableCompression?: boolean;
}
