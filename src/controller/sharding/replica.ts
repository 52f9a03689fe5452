/** A replica as its Lease describes it, and which replica an Application is assigned to. */

import { hash } from "node:crypto";
import type { Application } from "../../argo/api/application.ts";
import { REPLICA_LABEL, REPLICA_NAMESPACES } from "../../argo/api/names.ts";
import { getIn, getNumber, getText, getTexts } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Log } from "../options.ts";
import type { PushEvent } from "../repo/types.ts";

/** The timing of the replicas' Leases, in milliseconds. */
export const LEASE_TIMING = {
  renewEvery: 2.5 * SECOND,
  /** A replica gives up its Applications this long after its last renewal, which is before the others take them. */
  fenceAfter: 7 * SECOND,
  deadAfter: 10 * SECOND,
  /** How long renewals may be forbidden before the replica ends. A role that is being replaced is soon back. */
  deniedFor: MINUTE,
};

export type LeaseTiming = Readonly<typeof LEASE_TIMING>;

/** The most that a slow server lengthens a Lease, and so the wait for a replica that dies meanwhile. */
export const MAX_STRETCH = 6;

/** The factor by which a Lease is lengthened after a renewal that took `latency`. Three such renewals fit in a term. */
export function computeStretch(latency: number, { fenceAfter }: LeaseTiming): number {
  return Math.min(MAX_STRETCH, Math.max(1, (3 * latency) / fenceAfter));
}

/** `onChange`, `onFatal` and `onPush` are called only between joining and closing. */
export interface ShardOptions {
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
  onPush(push: PushEvent): void;
  /** Gives up the joining. It has no effect afterwards. */
  readonly signal?: AbortSignal;
  readonly timing?: LeaseTiming;
}

export interface Replica {
  /** The name of its Lease, which is new with each start. */
  readonly name: string;
  /** Where it serves Applications. */
  readonly namespaces: readonly string[];
  /** The latest webhooks that reached it, oldest first. */
  readonly pushes: readonly NumberedPush[];
}

export interface NumberedPush extends PushEvent {
  /** Its place among the replica's pushes, from 1. */
  readonly number: number;
}

const PUSHES = "fairlead.dev/pushes";

/** How much room the pushes get: half of what the server allows an object's annotations. */
const MAX_PUSHES_BYTES = 128 * 1024;

export function buildReplicaLease(replica: Replica, namespace: string, now: number, duration: number): KubeObject {
  const { name, namespaces, pushes } = replica;
  return {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: {
      name,
      namespace,
      labels: { [REPLICA_LABEL]: "true" },
      annotations: {
        [REPLICA_NAMESPACES]: namespaces.join(","),
        ...(pushes.length > 0 && { [PUSHES]: JSON.stringify(pushes) }),
      },
    },
    spec: {
      holderIdentity: name,
      leaseDurationSeconds: Math.ceil(duration / SECOND),
      renewTime: new Date(now).toISOString().replace("Z", "000Z"),
    },
  };
}

export function parseReplica({ metadata: { name = "", annotations = {} } }: KubeObject): Replica {
  return {
    name,
    namespaces: annotations[REPLICA_NAMESPACES]?.split(",") ?? [],
    pushes: parsePushes(annotations[PUSHES]),
  };
}

function parseRepository(value: unknown): PushEvent["repository"] {
  const [provider, path] = [getText(value, "provider"), getText(value, "path")];
  return provider && path ? { provider, path, id: getNumber(value, "id") } : undefined;
}

function parsePushes(text = "[]"): NumberedPush[] {
  try {
    return Array.from(JSON.parse(text), (push) => ({
      number: getNumber(push, "number") ?? 0,
      urls: getTexts(push, "urls"),
      repository: parseRepository(getIn(push, "repository")),
    }));
  } catch {
    // Someone has edited it. Polling finds those commits.
    return [];
  }
}

/** Adds a push. It stands for earlier ones to its repository, and the oldest make room. */
export function withPush(pushes: readonly NumberedPush[], push: NumberedPush): NumberedPush[] {
  const isSame = ({ urls, repository }: PushEvent): boolean =>
    urls.join() === push.urls.join() && repository?.path === push.repository?.path;
  const kept = [...pushes.filter((each) => !isSame(each)), push];
  while (Buffer.byteLength(JSON.stringify(kept)) > MAX_PUSHES_BYTES) kept.shift();
  return kept;
}

/** Assigns an Application by rendezvous hashing, so that when a replica comes or goes, only its own ones move. */
export function chooseReplica(
  replicas: readonly Replica[],
  { metadata }: Pick<Application, "metadata">,
): Replica | undefined {
  let best: { replica: Replica; score: string } | undefined;
  for (const replica of replicas) {
    if (!replica.namespaces.includes(metadata.namespace)) continue;
    const score = hash("sha256", `${replica.name}/${metadata.namespace}/${metadata.name}`);
    if (!best || score > best.score) best = { replica, score };
  }
  return best?.replica;
}
