import type { ConnectOptions } from "../cluster/cluster.ts";
import type { LogEntry } from "./log.ts";

/** Durations are in milliseconds. */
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
