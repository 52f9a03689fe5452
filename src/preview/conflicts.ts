/** The failures that show only in the order of a sync, or between Applications. It has no I/O. */

import { describeSharing, isExclusive } from "../check/placement.ts";
import { groupBy } from "../core/collections.ts";
import { truncateList } from "../core/errors.ts";
import { type ClusterView, UNKNOWN_VIEW } from "../core/view.ts";
import { DeadlockError } from "../plan/order/graph.ts";
import { planSync } from "../plan/planner.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import { type AppPair, type ClusterChange, type ClusterObjects, toClusterView } from "./ownership.ts";
import type { PreviewFinding } from "./report.ts";

const MAX_CYCLES = 5;

/** The cycles for which the planner would refuse an app's objects in this cluster. */
function findCycles(snapshot: AppSnapshot | undefined, view: ClusterView): DeadlockError["cycles"] {
  const { resolved, objects: declared } = snapshot ?? {};
  if (!resolved || !declared) return [];
  try {
    planSync({
      app: resolved.app,
      declared,
      syncOptions: resolved.options.syncOptions,
      view,
      pruneCandidates: [],
      strictOrder: false,
    });
    return [];
  } catch (error) {
    if (error instanceof DeadlockError) return error.cycles;
    throw error;
  }
}

/** A deadlock that the base does not have. One that only an empty cluster would meet stops no sync today. */
export function findDeadlocks({ base }: AppPair, head: AppSnapshot, cluster: ClusterChange): PreviewFinding[] {
  const findNew = (view: ClusterView): string[] => {
    const cycles = findCycles(head, view);
    const known = new Set(cycles.length > 0 ? findCycles(base, view).map(({ stepToFix }) => stepToFix) : []);
    return truncateList(
      cycles.flatMap(({ stepToFix, message }) => (known.has(stepToFix) ? [] : message)),
      MAX_CYCLES,
    );
  };
  const now = findNew(toClusterView(cluster));
  if (now.length > 0)
    return [
      { type: "deadlock", severity: "failure", message: ["The order of the sync has a deadlock:", ...now].join("\n") },
    ];
  const later = base ? findNew(UNKNOWN_VIEW) : [];
  const message = ["This sync goes through, but in an empty cluster its order would be a deadlock:", ...later].join(
    "\n",
  );
  return later.length > 0 ? [{ type: "deadlock", severity: "warning", message }] : [];
}

/** The other Applications that declare each of a snapshot's objects. Two of one name are one app, for two clusters. */
function listOtherOwners(app: AppPair, snapshot: AppSnapshot | undefined, cluster: ClusterObjects) {
  return (snapshot?.objects ?? [])
    .filter(isExclusive)
    .flatMap((declared) =>
      cluster
        .findOwners(declared.ref)
        .flatMap((each) => (each.app.name === app.name ? [] : { declared, otherOwner: each.app })),
    );
}

/** The objects that an app starts to declare, and that another has or wants too. */
export function findSharedResources(app: AppPair, head: AppSnapshot, cluster: ClusterChange): PreviewFinding[] {
  if (head.resolved?.options.adopt) return [];
  const shared = listOtherOwners(app, head, cluster.head).filter(
    ({ declared }) => !cluster.base.findOwners(declared.ref).some((each) => each.app === app),
  );
  // Two that overlap already fail already, or are for clusters that nothing here tells apart.
  const known = new Set(
    shared.length > 0 ? listOtherOwners(app, app.base, cluster.base).map(({ otherOwner }) => otherOwner) : [],
  );
  const byOtherOwner = groupBy(shared, ({ otherOwner }) => (known.has(otherOwner) ? undefined : otherOwner));
  return Array.from(byOtherOwner, ([otherOwner, some]) => {
    const message = describeSharing(
      otherOwner.name,
      some.map(({ declared }) => declared.ref),
      head.destination.namespace,
    );
    return { type: "shared-resource", severity: "failure", message, origin: some[0].declared.origin };
  });
}
