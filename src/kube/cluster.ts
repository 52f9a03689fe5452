import type { ApiCatalog, ApiKind } from "../core/identity.ts";
import type { KubeObject } from "../core/object.ts";

/** All that a request's path needs to know of a kind. */
export type Endpoint = Pick<ApiKind, "group" | "version" | "kind" | "plural">;

export interface ObjectAddress {
  readonly api: Endpoint;
  readonly namespace?: string;
  readonly name: string;
}

/** The objects of a kind that a list or a watch covers. A namespaced kind with no namespace means every namespace. */
export interface Collection {
  readonly api: Endpoint;
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface CallOptions {
  /** Aborting rejects the call with the signal's reason, in the queue, in flight or between retries. */
  readonly signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  readonly dryRun?: boolean;
  /** Default `fairlead`. */
  readonly fieldManager?: string;
  /** What the server does about unknown fields. Default `Strict`. */
  readonly fieldValidation?: "Strict" | "Warn" | "Ignore";
  readonly subresource?: string;
  /** False for an apply that is not to be sent again once it may have arrived. */
  readonly isRepeatable?: boolean;
  /** Takes the server's warnings for this call, in place of the connection's listener. */
  readonly onWarning?: (message: string) => void;
  /** Whether it goes ahead of queued calls, so that a lock's renewal never waits behind bulk work. */
  readonly urgent?: boolean;
}

export type PatchType = "merge" | "strategic" | "json";

interface DeleteCallOptions extends WriteOptions {
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly propagation?: "Foreground" | "Background" | "Orphan";
  readonly gracePeriodSeconds?: number;
}

export interface ListCallOptions extends CallOptions {
  /** Read one page of at most this many. Without it, every page is read. */
  readonly limit?: number;
  /** Items have only apiVersion, kind and metadata. */
  readonly metadataOnly?: boolean;
}

export interface ObjectList {
  /** Each has its apiVersion and kind, which the server leaves out. */
  readonly items: readonly KubeObject[];
  readonly resourceVersion: string;
  /** False when `limit` cut the list short. */
  readonly complete: boolean;
}

export type WatchEvent =
  /** A list is about to be requested: what follows reflects every write that has been answered by now. */
  | { readonly type: "listing" }
  /** The whole collection: first, and again whenever the watch could not resume. */
  | { readonly type: "listed"; readonly items: readonly KubeObject[]; readonly resourceVersion?: string }
  | { readonly type: "changed" | "deleted"; readonly object: KubeObject };

export interface WatchOptions {
  /** Objects have only their metadata. */
  readonly metadataOnly?: boolean;
  /** Takes a list's items page by page, so that a large one is never whole in memory. `listed` then has none. */
  onPage?(items: readonly KubeObject[]): void;
  /** Told whether changes would now be heard of at once. That is not so from a lost connection until the next. */
  onConnection?(isConnected: boolean): void;
}

interface PodLogOptions extends CallOptions {
  readonly container: string;
  readonly previous?: boolean;
  readonly tailLines: number;
}

export interface LogStreamOptions extends Omit<PodLogOptions, "tailLines"> {
  /** Go on until the container ends. */
  readonly follow?: boolean;
  readonly tailLines?: number;
  readonly sinceSeconds?: number;
  /** In RFC 3339. The node rounds it down to a second. */
  readonly sinceTime?: string;
}

/**
 * A connection to one API server. Calls are queued to a bounded concurrency and retried while the failure is a
 * passing one. They reject with an `ApiError` for an answer, or a `FairleadError` where there was none.
 */
export interface Cluster {
  readonly server: string;
  /** The context's namespace, or `default`. */
  readonly namespace: string;
  /** Whether the kubeconfig marks this as a sandbox in which no container runs and no webhook is called. */
  readonly rehearsal: boolean;
  /** The time by the server's clock, in milliseconds, as far as its Date headers show this machine's to be off. */
  now(): number;
  /** The server's version, such as `v1.34.3`. */
  readVersion(options?: CallOptions): Promise<string>;
  /** Reads discovery, which is cached until `refresh` or until it is older than `maxAge`. Callers share a request. */
  readCatalog(options?: CallOptions & { readonly refresh?: boolean; readonly maxAge?: number }): Promise<ApiCatalog>;
  /** Reads one object. Undefined when there is no such object. */
  get(address: ObjectAddress, options?: CallOptions & { readonly urgent?: boolean }): Promise<KubeObject | undefined>;
  list(collection: Collection, options?: ListCallOptions): Promise<ObjectList>;
  /**
   * Lists, then follows changes through dropped connections and expired versions. Resolves once `signal` aborts, and
   * rejects only for an answer that retrying cannot change, such as 403 or 404, or if the first list fails as a call.
   */
  watch(
    collection: Collection,
    listener: (event: WatchEvent) => void,
    signal: AbortSignal,
    options?: WatchOptions,
  ): Promise<void>;
  /** Server-side apply, forcing conflicts. */
  apply(api: Endpoint, object: KubeObject, options?: WriteOptions): Promise<{ object: KubeObject; created: boolean }>;
  /** Creates an object. A retry after a lost reply can meet its own first write, as 409. So can one of `update`. */
  create(api: Endpoint, object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  update(api: Endpoint, object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  patch(address: ObjectAddress, type: PatchType, patch: unknown, options?: WriteOptions): Promise<KubeObject>;
  /** Deletes an object. False when there was no such object. A precondition that does not hold is a 409. */
  delete(address: ObjectAddress, options?: DeleteCallOptions): Promise<boolean>;
  /** Reads a container's log. It is best effort, so never retried: it rejects if the node does not answer in 3 s. */
  readLogs(namespace: string, pod: string, options: PodLogOptions): Promise<string>;
  /** Gives a container's log in whole lines, each led by its time. It is never retried, and has no time limit. */
  streamLogs(namespace: string, pod: string, options: LogStreamOptions, onLine: (line: string) => void): Promise<void>;
  /** Until the signal aborts, tells why the server has become unusable, and with undefined that it is usable again. */
  followOutages(listener: (outage: string | undefined) => void, signal: AbortSignal): void;
  /** Ends every call, watch and socket. */
  close(): void;
}

/** Objects as watches have them, so that a read needs no request. An answer may be a moment old. */
export interface ObjectCache {
  /** Undefined if only the server can tell. */
  find(address: ObjectAddress): Promise<KubeObject | "absent" | undefined>;
}

export interface ConnectOptions {
  /** A kubeconfig's path. Default: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  readonly kubeconfig?: string;
  /** A kubeconfig's YAML or JSON, in place of a path. Its own paths start from the current folder. */
  readonly kubeconfigText?: string;
  readonly context?: string;
  /** The user to impersonate. */
  readonly as?: string;
  readonly asGroups?: readonly string[];
  readonly asUid?: string;
}
