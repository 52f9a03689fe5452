/** The desired objects that a sync does not apply, such as expired Jobs and CRDs that someone else keeps up to date. */

import { formatRef, makeRef, toKindKey } from "../../core/identity.ts";
import { getNumber } from "../../core/json.ts";
import { CRD } from "../../core/kinds.ts";
import { getRender, isSharedCrd } from "../../core/release.ts";
import { type ClusterView, findLive, findObject } from "../../core/view.ts";
import { capitalize } from "../../core/wording.ts";
import { isRunOnEverySync } from "../apply/recreation.ts";
import { findDeployingTool } from "../apply/tracking.ts";
import type { ObstacleContext } from "../hazards/preflight.ts";
import { findOtherOwner } from "../hazards/preflight.ts";
import { compareText } from "../order/graph.ts";
import type { SkipNotice } from "../plan.ts";
import { SYNC_PHASES } from "./annotations.ts";
import type { DesiredObject } from "./objects.ts";
import { withPhases } from "./objects.ts";

/** Whether this is a Job that Kubernetes deletes once it has finished, and whose readiness means that it has succeeded. */
export function isExpiringJob(declared: DesiredObject): boolean {
  const { ref, object, placement, rules } = declared;
  const hasTtl = toKindKey(ref) === "batch/Job" && getNumber(object, "spec", "ttlSecondsAfterFinished") !== undefined;
  return hasTtl && !placement.hook && !rules.skip && !rules.waitFor && !isRunOnEverySync(declared);
}

export const EXPIRED = "it has succeeded, and its ttlSecondsAfterFinished has removed it";

/** Whether a namespace has been deleted since this time, and with it whatever a Job did there. */
function wasDeletedSince(namespace: string, time: string | undefined, view: ClusterView): boolean {
  const live = findObject(view, makeRef("Namespace", namespace));
  if (typeof live === "string") return live === "absent";
  return time !== undefined && Date.parse(live.metadata.creationTimestamp ?? "") > Date.parse(time);
}

/** Takes out each Job that has run with this very manifest, and has gone. `syncedAt` is when the last sync ended. */
export function skipExpiredJobs(
  declared: readonly DesiredObject[],
  recorded: ReadonlyMap<string, { readonly digest?: string; readonly expires?: true }>,
  syncedAt: string | undefined,
  view: ClusterView,
): DesiredObject[] {
  return declared.map((each) => {
    const entry = recorded.get(each.key);
    if (!entry?.expires || entry.digest !== each.digest || wasDeletedSince(each.ref.namespace ?? "", syncedAt, view))
      return each;
    const live = findObject(view, each.ref);
    const hasGone = typeof live === "string" ? live === "absent" : live.metadata.deletionTimestamp !== undefined;
    return hasGone ? { ...withPhases(each, []), skipReason: EXPIRED } : each;
  });
}

const NOT_TAKEN_BACK = "a rollback does not take a CRD back";

/** Takes the CRDs that exist out of a rollback. With an older schema, the server would drop fields from stored objects. */
export function skipLiveCrds(declared: readonly DesiredObject[], view: ClusterView): DesiredObject[] {
  return declared.map((each) =>
    toKindKey(each.ref) === CRD && findLive(view, each.ref)
      ? { ...withPhases(each, []), skipReason: NOT_TAKEN_BACK }
      : each,
  );
}

type SharedCrdContext = Omit<ObstacleContext, "catalog"> & { readonly isRollback: boolean };

function findSkipReason(crd: DesiredObject, context: SharedCrdContext): string | undefined {
  const { app, view, isRollback, mayAdopt, wording } = context;
  const live = findLive(view, crd.ref);
  if (!live) return undefined;
  if (isRollback) return NOT_TAKEN_BACK;
  if (mayAdopt(live)) return undefined;
  const otherOwner = findOtherOwner(live, app);
  const deployer = findDeployingTool(live);
  const isStranger = deployer && ![(app.application ?? app).name, getRender(crd)?.release.name].includes(deployer.name);
  const owner = otherOwner ? `app ${otherOwner}` : isStranger && `${deployer.tool} ${deployer.name}`;
  if (!owner) return undefined;
  return `it is shared with the ${owner}. ${capitalize(wording.enable("adopt"))} to update it from here`;
}

/**
 * Takes out of a sync the CRDs from `crds` folders that someone else keeps up to date. Two releases that took turns to
 * write one could put an older schema back, and the server would then drop fields from stored objects.
 */
export function skipSharedCrds(declared: readonly DesiredObject[], context: SharedCrdContext): DesiredObject[] {
  return declared.map((each) => {
    const skipReason = isSharedCrd(each) && !each.excludedBy ? findSkipReason(each, context) : undefined;
    return skipReason ? { ...withPhases(each, []), skipReason } : each;
  });
}

function describeSkip({ placement, excludedBy, skipReason }: DesiredObject, skipHooks: boolean): string | undefined {
  const { phases, hook, helmEvents } = placement;
  if (excludedBy) return `is ruled out by ${excludedBy}`;
  if (skipReason) return `is left as it is: ${skipReason}`;
  if (!phases.some((phase) => phase === "SyncFail" || SYNC_PHASES.includes(phase))) {
    if (helmEvents) return "is a Helm hook that is not due";
    return phases.length === 0 ? "is marked Skip" : "is a hook that runs when the app is deleted";
  }
  return hook && skipHooks ? "is a hook, and hooks are switched off" : undefined;
}

/** A notice for each desired object that a sync does not apply, which says why. */
export function findSkipNotices(declared: readonly DesiredObject[], skipHooks: boolean): SkipNotice[] {
  const notices = declared.flatMap((each) => {
    const why = describeSkip(each, skipHooks);
    return why ? { ref: each.ref, origin: each.origin, message: `${formatRef(each.ref)} ${why}.` } : [];
  });
  return notices.sort((a, b) => compareText(a.message, b.message));
}
