/** Lets a chart be rendered for the app that it is deployed as. */

import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { toRef } from "../../core/identity.ts";
import type { StoredRender } from "../../core/release.ts";
import { readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Archive } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { renderRelease, verifyRender } from "../../release/renderer.ts";
import { isDeleted } from "../../release/state.ts";
import type { ReleaseRenderer, ReleaseRequest } from "../../source/render/helm/chart.ts";
import { type LoadedRevision, readArchiveOrEmpty, unpackRevision } from "../history/revisions.ts";
import { locateRecord, readOwnRecord, type SyncTarget, toAppSelector } from "../target.ts";

/** Whether a revision has live objects whose copies cannot be unsealed. One whose namespace has gone loses nothing. */
async function hasSealedLive(
  { app, cluster }: SyncTarget,
  loaded: LoadedRevision | undefined,
  signal?: AbortSignal,
): Promise<boolean> {
  const wanted = (loaded?.sealed ?? []).map(({ object }) => ({ ref: toRef(object), essential: false }));
  if (wanted.length === 0) return false;
  const catalog = await cluster.readCatalog({ signal });
  const live = await readSnapshot(wanted, { cluster, catalog, labelSelector: toAppSelector(app), signal });
  return live.objects.length > 0;
}

/** The archive, without which a chart would replace every password that it has drawn. */
async function readRenders(
  target: SyncTarget,
  stored: StoredRecord | undefined,
  { signal, rerender }: ReleaseRequest,
): Promise<Archive> {
  const refuseLoss = (): void => {
    if (rerender || !stored?.state.renders) return;
    const remedy = "Pass --rerender to draw them anew, or delete the record to go on from Helm's release";
    const loss = `The record of ${formatApp(target.app)} has lost the chart's random values`;
    throw new FairleadError("refused", `${loss}. ${remedy}.`);
  };
  const archive = await readArchiveOrEmpty(locateRecord(target, signal), stored, refuseLoss);
  const mayBeSealed = stored && archive.objects.some(({ sealed }) => sealed);
  if (mayBeSealed && (await hasSealedLive(target, unpackRevision(target.app, archive, stored.state.revision), signal)))
    refuseLoss();
  return archive;
}

export function createReleaseRenderer(target: SyncTarget): ReleaseRenderer {
  return async (chart, request) => {
    const stored = await readOwnRecord(target, request.signal);
    const archive = await readRenders(target, stored, request);
    const { revision = 0, history = [] } = stored?.state ?? {};
    const good = isDeleted(stored) ? undefined : history.findLast(({ hasSucceeded }) => hasSucceeded)?.revision;
    const manifests = unpackRevision(target.app, archive, revision)?.manifests ?? [];
    const lastSucceeded =
      (good !== undefined && good !== revision && unpackRevision(target.app, archive, good)?.manifests) || [];
    return renderRelease(target, { stored, manifests, lastSucceeded }, chart, request);
  };
}

/** Whether renders from a while ago still stand. */
export async function verifyRenders(
  target: SyncTarget,
  renders: readonly StoredRender[],
  signal?: AbortSignal,
): Promise<boolean> {
  const stored = await readOwnRecord(target, signal);
  return (await Promise.all(renders.map((render) => verifyRender(target, stored, render, signal)))).every(Boolean);
}
