/** What becomes of the objects that an Application no longer declares, by the engine's own guards. It has no I/O. */

import { APPLICATION_WORDING } from "../argo/status/wording.ts";
import type { Resolved } from "../check/application.ts";
import { toKey } from "../core/identity.ts";
import type { KubeObject } from "../core/object.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import { isLastingHelmHook } from "../plan/desired/hooks.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import {
  canBeInUse,
  guardInUse,
  guardOptOut,
  guardProtected,
  guardRetainedContents,
  isNamespaceOrCrd,
} from "../plan/prune/guards.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import { markArgoCdRemovals, type RemovalPolicy } from "./controllers.ts";
import { type AppPair, type ClusterChange, indexContents, toDeployed } from "./ownership.ts";
import type { ObjectChange } from "./report.ts";

export interface RemovalContext {
  readonly app: AppPair;
  /** The side whose options hold. */
  readonly snapshot: AppSnapshot;
  readonly cluster: ClusterChange;
  readonly operation: "Prune" | "Delete";
  /** Why none of the objects goes, as a clause. */
  readonly keepReason?: string;
}

function guardObject(declared: DesiredObject, { snapshot, cluster, operation }: RemovalContext): string | undefined {
  const { syncOptions = [], pruneProtected } = snapshot.resolved?.options ?? {};
  const live = toDeployed(declared);
  if (operation === "Prune" && isLastingHelmHook(live)) return "Helm never prunes a hook";
  if (
    snapshot.rendered?.output?.unread?.some(
      (ref) => toKey({ namespace: declared.ref.namespace, ...ref }) === declared.key,
    )
  )
    return "a file that is left out still declares it";
  const precious = pruneProtected ? undefined : guardProtected(live);
  return (
    guardOptOut(live, resolveSyncOptions(syncOptions, live), operation, false, APPLICATION_WORDING) ??
    (canBeInUse(declared.ref) ? guardInUse(declared.ref, [cluster.head.usage]) : undefined) ??
    (precious && `${precious}; ${APPLICATION_WORDING.name("pruneProtected")} deletes it`)
  );
}

/** Says of each of these objects whether it is deleted, kept or taken over. */
export function predictRemovals(undeclared: readonly DesiredObject[], context: RemovalContext): ObjectChange[] {
  const { app, snapshot, cluster, operation, keepReason } = context;
  const policy: RemovalPolicy = { action: operation === "Prune" ? "prune" : "delete", keepReason };
  const findNextOwner = ({ ref, placement }: DesiredObject) =>
    placement.hook ? undefined : cluster.head.findOwners(ref).find((each) => each.app !== app)?.app.name;
  const reasons = new Map(undeclared.map((each) => [each, guardObject(each, context)]));
  const findKept = indexContents(undeclared.flatMap((each) => (reasons.get(each) ? each.ref : [])));
  const guardContents = (holder: KubeObject) =>
    guardRetainedContents(holder, findKept(holder)) ?? guardRetainedContents(holder, cluster.head.contents(holder));
  const predict = (declared: DesiredObject): ObjectChange => {
    const { ref, origin, object, placement } = declared;
    const common = { ref, origin, ...(placement.hook && { isHook: true }) };
    const movedTo = findNextOwner(declared);
    if (movedTo) return { ...common, action: "move", movedTo };
    const guard = reasons.get(declared) ?? (isNamespaceOrCrd(object) ? guardContents(object) : undefined);
    return { ...common, ...decideRemoval(policy, guard) };
  };
  const removals = undeclared.map((each) => ({ change: predict(each), live: each.object }));
  return markArgoCdRemovals(removals, policy, snapshot.resolved?.options.syncOptions ?? []);
}

/** Whether an object goes or is kept. `guard` is its own reason to stay, which a deletion with no cascade never reaches. */
export function decideRemoval(
  { action, keepReason }: RemovalPolicy,
  guard: string | undefined,
): Pick<ObjectChange, "action" | "reason"> {
  const reason = action === "delete" ? (keepReason ?? guard) : (guard ?? keepReason);
  return reason ? { action: "keep", reason } : { action };
}

/** Why an app's deletion takes none of its objects, as a clause. */
export function findCascadeKeepReason(cascades: boolean | undefined): string | undefined {
  return cascades ? undefined : "its Application has no finalizer that deletes it";
}

/** Why an app's automated sync prunes nothing, as a clause. */
export function findPruneKeepReason(
  app: Pick<Resolved, "automated"> | undefined,
  isEmpty: boolean,
): string | undefined {
  if (!app?.automated?.prune) return "the app does not prune by itself";
  return isEmpty && !app.automated.allowEmpty ? "the app would be empty" : undefined;
}
