import type { Address, Cluster } from "../cluster/cluster.ts";
import type { Observer } from "../observe/observer.ts";
import { ifAllowed } from "../observe/survey.ts";
import { at, numberAt } from "../resource/json.ts";
import { CLAIM } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Turn } from "./execution.ts";
import { queryOf } from "./follow.ts";
import type { Write } from "./session.ts";

const CLAIMS = { group: "", version: "v1", kind: CLAIM, plural: "persistentvolumeclaims" };

interface Tools {
  readonly cluster: Cluster;
  readonly observer: Observer;
  readonly write: Write;
}

/** Whether the garbage collector would delete this StatefulSet's claims with it. */
function takesItsClaims(live: KubeObject): boolean {
  return (
    live.kind === "StatefulSet" && at(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete"
  );
}

/** Frees a StatefulSet's claims from it, and gives their names. Its controller would tie them again, so its policy goes first. */
export async function releaseClaims(
  live: KubeObject,
  address: Address,
  turn: Turn,
  { cluster, observer, write }: Tools,
): Promise<string[]> {
  const { uid, namespace } = live.metadata;
  const policy = { metadata: { uid }, spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } };
  const listing = cluster.list({ api: CLAIMS, namespace }, { signal: turn.signal, metadataOnly: true });
  // With another policy, only a run that was cut short here can have left one tied.
  const claims = (await (takesItsClaims(live) ? listing : ifAllowed(listing)))?.items ?? [];
  const tied = claims.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  if (tied.length === 0) return [];
  if (takesItsClaims(live)) {
    const { generation = 0 } = (await write(turn, (signal) => cluster.patch(address, "merge", policy, { signal })))
      .metadata;
    const hasSeen = (set: KubeObject): boolean => (numberAt(set, "status", "observedGeneration") ?? 0) >= generation;
    await observer.until((view) => (view.find(queryOf(live)) ?? []).every(hasSeen) || undefined, turn.signal);
  }
  const untie = { metadata: { ownerReferences: [{ uid, $patch: "delete" }] } };
  const names = tied.flatMap(({ metadata }) => metadata.name ?? []);
  await Promise.all(
    names.map((name) =>
      write(turn, (signal) => cluster.patch({ api: CLAIMS, namespace, name }, "strategic", untie, { signal })),
    ),
  );
  return names;
}
