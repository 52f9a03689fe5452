/** Makes a record of what Argo CD has deployed, for an Application that has had no sync here. */

import { withStamp } from "../../core/app.ts";
import { type ObjectRef, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { isTrackedByArgoCd } from "../../plan/apply/tracking.ts";
import { findOtherOwner } from "../../plan/hazards/preflight.ts";
import { planSync } from "../../plan/planner.ts";
import { withLock } from "../execute/session.ts";
import { loadAppState } from "../prepare/app-state.ts";
import { dryRunChanges } from "../prepare/dry-run.ts";
import { keepRecordHead } from "../prepare/prepare.ts";
import { type InternalSyncOptions, splitRequest } from "../request.ts";
import { locateRecord, type SyncTarget } from "../target.ts";
import { indexInventory, readPlacement } from "./inventory.ts";
import { Journal } from "./journal.ts";
import { prepareHistoryUpdate } from "./revisions.ts";

/**
 * Stamps and records the objects that Argo CD tracks for an app that has had no sync here, and says whether there were
 * any. It applies nothing. `undeclared` takes only the `listed` ones that the manifests lack, for a sync to prune. `all`
 * takes the declared ones too, and archives the manifests for their delete hooks.
 */
export async function recordTrackedObjects(
  target: SyncTarget,
  options: InternalSyncOptions,
  listed: readonly ObjectRef[],
  scope: "all" | "undeclared",
): Promise<boolean> {
  const { app, cluster, forbids } = target;
  const request = splitRequest(options);
  const state = await loadAppState(
    target,
    request,
    listed.map((ref) => ({ ref, version: "", wave: 0 })),
  );
  const declared = new Set(scope === "all" ? [] : state.manifests.map(({ key }) => key));
  const isWanted = (ref: ObjectRef): boolean => !declared.has(toKey(ref)) && !forbids?.(ref);
  const tracked = state.live.objects.filter(
    (live) => isTrackedByArgoCd(live, app) && !findOtherOwner(live, app) && isWanted(toRef(live)),
  );
  if (state.stored?.state.digest || tracked.length === 0) return false;
  await withLock(target, request.context, async (session) => {
    const inventory = indexInventory(state.stored, app, state.catalog);
    for (const live of tracked) {
      const [ref, { version }, { uid }] = [toRef(live), splitApiVersion(live.apiVersion), live.metadata];
      const api = state.catalog.find(ref, version);
      if (!api) continue;
      const { metadata } = withStamp(
        { apiVersion: live.apiVersion, kind: live.kind, metadata: { name: ref.name, namespace: ref.namespace, uid } },
        app,
      );
      await session.lock.guard(
        (signal) => cluster.patch({ ...ref, api }, "merge", { metadata }, { signal }),
        session.signal,
      );
      inventory.set(toKey(ref), { ref, version, uid, ...readPlacement(live) });
    }
    const plan = planSync({ app, declared: [], view: state.live, pruneCandidates: [], strictOrder: false });
    const {
      input: { updater },
    } = await dryRunChanges(target, request, state, { applied: [], pruned: [] }, "sync");
    const prepared = {
      ...state,
      ...(scope === "undeclared" && keepRecordHead(state)),
      plan,
      updater,
      inventory,
      pruneCandidates: [],
      declared: new Map(),
      dryRuns: new Map(),
    };
    const update = await prepareHistoryUpdate(locateRecord(target, session.signal), prepared, request);
    await new Journal(session, prepared, update).save();
  });
  return true;
}
