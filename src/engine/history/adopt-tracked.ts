/** Makes a record of what Argo CD has deployed, for an Application that is deleted before its first sync here. */

import { withStamp } from "../../core/app.ts";
import { type ObjectRef, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { isTrackedByArgoCd } from "../../plan/apply/tracking.ts";
import { findOtherOwner } from "../../plan/hazards/preflight.ts";
import { planSync } from "../../plan/planner.ts";
import type { InventoryEntry } from "../../record/state.ts";
import { withLock } from "../execute/session.ts";
import { loadAppState } from "../prepare/app-state.ts";
import { dryRunChanges } from "../prepare/dry-run.ts";
import { type InternalSyncOptions, splitRequest } from "../request.ts";
import { locateRecord, type SyncTarget } from "../target.ts";
import { readPlacement } from "./inventory.ts";
import { Journal } from "./journal.ts";
import { prepareHistoryUpdate } from "./revisions.ts";

/**
 * Stamps and records those of the declared and the `listed` objects that Argo CD tracks for the app, and archives the
 * manifests for their delete hooks. It applies nothing, and does nothing if there is no such object.
 */
export async function recordTrackedObjects(
  target: SyncTarget,
  options: InternalSyncOptions,
  listed: readonly ObjectRef[],
): Promise<void> {
  const { app, cluster, forbids } = target;
  const request = splitRequest(options);
  const state = await loadAppState(
    target,
    request,
    listed.map((ref) => ({ ref, version: "", wave: 0 })),
  );
  const tracked = state.live.objects.filter(
    (live) => isTrackedByArgoCd(live, app) && !findOtherOwner(live, app) && !forbids?.(toRef(live)),
  );
  if (state.stored || tracked.length === 0) return;
  await withLock(target, request.context, async (session) => {
    const inventory = new Map<string, InventoryEntry>();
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
}
