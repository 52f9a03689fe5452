/** A replica as its Lease tells of it, and which replica an Application falls to. */
import { hash } from "node:crypto";
import type { Application } from "../../application/application.ts";
import { SECOND } from "../../resource/duration.ts";
import { numberAt, textsAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Push } from "../sources/sources.ts";

export interface Member {
  /** Its Lease's. It is new with each start. */
  readonly name: string;
  /** Where it serves Applications. */
  readonly namespaces: readonly string[];
  /** The latest webhooks that reached it, oldest first. */
  readonly pushes: readonly NumberedPush[];
}

export interface NumberedPush extends Push {
  /** It counts from 1. */
  readonly number: number;
}

export const REPLICA_LABEL = "fairlead.dev/replica";
const NAMESPACES = "fairlead.dev/namespaces";
const PUSHES = "fairlead.dev/pushes";

/** Half of what the server allows an object's annotations. */
const MAX_PUSHES_BYTES = 128 * 1024;

export function leaseOf(member: Member, namespace: string, now: number, duration: number): KubeObject {
  const { name, namespaces, pushes } = member;
  return {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: {
      name,
      namespace,
      labels: { [REPLICA_LABEL]: "true" },
      annotations: {
        [NAMESPACES]: namespaces.join(","),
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

export function memberOf({ metadata: { name = "", annotations = {} } }: KubeObject): Member {
  return { name, namespaces: annotations[NAMESPACES]?.split(",") ?? [], pushes: pushesOf(annotations[PUSHES]) };
}

function pushesOf(text = "[]"): NumberedPush[] {
  try {
    return Array.from(JSON.parse(text), (push) => ({
      number: numberAt(push, "number") ?? 0,
      urls: textsAt(push, "urls"),
    }));
  } catch {
    // Someone has edited it. Polling finds those commits.
    return [];
  }
}

/** A push stands for earlier ones to its repository, and the oldest make room. */
export function withPush(pushes: readonly NumberedPush[], push: NumberedPush): NumberedPush[] {
  const kept = [...pushes.filter(({ urls }) => urls.join() !== push.urls.join()), push];
  while (Buffer.byteLength(JSON.stringify(kept)) > MAX_PUSHES_BYTES) kept.shift();
  return kept;
}

/** Rendezvous hashing: when a member comes or goes, only the Applications that it gains or had change hands. */
export function ownerAmong(
  members: readonly Member[],
  { metadata }: Pick<Application, "metadata">,
): Member | undefined {
  let best: { member: Member; score: string } | undefined;
  for (const member of members) {
    if (!member.namespaces.includes(metadata.namespace)) continue;
    const score = hash("sha256", `${member.name}/${metadata.namespace}/${metadata.name}`);
    if (!best || score > best.score) best = { member, score };
  }
  return best?.member;
}
