/** The controller's public options, its handle and its log. */
import type { ConnectOptions } from "../kube/cluster.ts";

/** One line of the controller's log. It never holds a secret value. */
export interface LogEntry {
  readonly level: "debug" | "info" | "warn" | "error";
  readonly message: string;
  /** The Application or the set that it is about, as `namespace/name`. */
  readonly application?: string;
  readonly applicationSet?: string;
  readonly [field: string]: string | number | boolean | undefined;
}

export type Log = (entry: LogEntry) => void;

/** The options of `startController`. Durations are in milliseconds. */
export interface ControllerOptions extends ConnectOptions {
  /** Where Applications are. The first also holds the settings and the replicas' Leases. Default: `fairlead`. */
  readonly namespaces?: readonly string[];
  /** Add the CRDs and the first namespace, where they are absent. */
  readonly installCrds?: boolean;
  /** Let Applications name repositories on this machine. */
  readonly allowLocalRepos?: boolean;
  /** How often repositories are polled. It wins over `timeout.reconciliation` in `argocd-cm`; 0 is never. */
  readonly pollEvery?: number;
  /** Where to serve metrics, health and webhooks, as `host:port`. Port 0 takes a free one. Default: nowhere. */
  readonly listen?: string;
  /** The folder of a render server, which then runs Helm, Kustomize and Jsonnet. The start waits for it to answer. */
  readonly renderServer?: string;
  /** The folder in which the sidecars of plugins have their sockets, each in a subfolder. Default: there are none. */
  readonly pluginSockets?: string;
  readonly onLog?: (entry: LogEntry) => void;
  /** Gives up the start. It does not stop a controller that has started. */
  readonly signal?: AbortSignal;
}

export interface Controller {
  /** The base of its endpoints, if it listens. */
  readonly url?: string;
  /** Resolves once it has stopped, and rejects if it had to stop by itself, as when it has lost a right. */
  readonly stopped: Promise<void>;
  /** Interrupts its operations, records them and hands its Applications to the other replicas. */
  stop(): Promise<void>;
}
