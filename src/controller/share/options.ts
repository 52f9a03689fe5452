import type { Cluster, Endpoint } from "../../cluster/cluster.ts";
import { SECOND } from "../../resource/duration.ts";
import type { Log } from "../log.ts";
import type { Push } from "../sources/sources.ts";

export const LEASES: Endpoint = { group: "coordination.k8s.io", version: "v1", kind: "Lease", plural: "leases" };

/** In milliseconds. */
export const TIMING = {
  renewEvery: 2.5 * SECOND,
  /** A replica gives up its Applications this long after its last renewal, which is before the others take them. */
  fenceAfter: 7 * SECOND,
  deadAfter: 10 * SECOND,
};

export type Timing = Readonly<typeof TIMING>;

/** `onChange`, `onFatal` and `onPush` are called only between joining and closing. */
export interface ShareOptions {
  readonly cluster: Cluster;
  /** Where the replicas' Leases are. */
  readonly namespace: string;
  /** Where this replica serves Applications. */
  readonly namespaces: readonly string[];
  readonly log: Log;
  /** `includes` may now answer differently. */
  onChange(): void;
  /** It cannot go on, as when it has lost a right, and includes nothing from now on. It must still be closed. */
  onFatal(error: unknown): void;
  /** Another replica has announced this. */
  onPush(push: Push): void;
  /** Gives up the joining. It has no effect afterwards. */
  readonly signal?: AbortSignal;
  readonly timing?: Timing;
}
