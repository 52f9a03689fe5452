/** What becomes of the objects that an Application no longer declares, by the engine's own guards. It has no I/O. */
import { APPLICATION_WORDING } from "../argo/status/wording.ts";
import type { Resolved } from "../check/application.ts";
import { toKey } from "../core/identity.ts";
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
import { type AppPair, type ClusterChange, toDeployed } from "./ownership.ts";
import type { ObjectChange } from "./report.ts";
import type { AppVersion } from "./version.ts";

export interface RemovalContext {
  readonly app: AppPair;
  /** The version whose options hold. */
  readonly version: AppVersion;
  readonly cluster: ClusterChange;
  readonly operation: "Prune" | "Delete";
  /** Why none of the objects goes, as a clause. */
  readonly hold?: string;
}

function guardObject(declared: DesiredObject, { version, cluster, operation }: RemovalContext): string | undefined {
  const { syncOptions = [], pruneProtected } = version.resolved?.options ?? {};
  const live = toDeployed(declared);
  if (operation === "Prune" && isLastingHelmHook(live)) return "Helm never prunes a hook";
  if (
    version.rendered?.output?.unread?.some(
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
  const { app, cluster, operation, hold } = context;
  const findNextOwner = ({ ref, placement }: DesiredObject) =>
    placement.hook ? undefined : cluster.head.findOwners(ref).find((each) => each.app !== app)?.app.name;
  const reasons = new Map(undeclared.map((each) => [each, guardObject(each, context)]));
  const listStaying = () => [
    ...undeclared.filter((each) => reasons.get(each)).map(({ ref }) => ref),
    ...cluster.head.all.filter(({ declared }) => !declared.placement.hook).map(({ declared }) => declared.ref),
  ];
  return undeclared.map((declared): ObjectChange => {
    const { ref, origin, object, placement } = declared;
    const common = { ref, origin, ...(placement.hook && { isHook: true }) };
    const movedTo = findNextOwner(declared);
    if (movedTo) return { ...common, action: "move", movedTo };
    const holdsOthers = isNamespaceOrCrd(object) ? guardRetainedContents(object, listStaying()) : undefined;
    const reason = (operation === "Delete" && hold) || (reasons.get(declared) ?? holdsOthers ?? hold);
    return reason
      ? { ...common, action: "keep", reason }
      : { ...common, action: operation === "Prune" ? "prune" : "delete" };
  });
}

/** Why an app's automated sync prunes nothing, as a clause. */
export function findPruneHold(app: Pick<Resolved, "automated"> | undefined, isEmpty: boolean): string | undefined {
  if (!app?.automated?.prune) return "the app does not prune by itself";
  return isEmpty && !app.automated.allowEmpty ? "the app would be empty" : undefined;
}
