/** Lets a chart be rendered for the app that it is deployed as. */

import { APP_LABEL, formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { toRef } from "../../core/identity.ts";
import type { StoredRender } from "../../core/release.ts";
import { readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Archive } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { renderRelease } from "../../release/renderer.ts";
import { verifyRender } from "../../release/reuse.ts";
import { isDeleted } from "../../release/state.ts";
import type { ReleaseRenderer, ReleaseRequest } from "../../source/render/helm/chart.ts";
import { type LoadedRevision, readArchiveOrEmpty, unpackRevision } from "../history/revisions.ts";
import { locateRecord, readOwnRecord, type SyncTarget } from "../target.ts";

/** Whether a revision has live objects whose copies cannot be unsealed. One whose namespace has gone loses nothing. */
async function hasSealedLive(
  { app, cluster }: SyncTarget,
  recalled: LoadedRevision | undefined,
  signal?: AbortSignal,
): Promise<boolean> {
  const wanted = (recalled?.sealed ?? []).map(({ object }) => ({ ref: toRef(object), essential: false }));
  if (wanted.length === 0) return false;
  const labelSelector = `${APP_LABEL}=${app.name}`;
  const live = await readSnapshot(wanted, {
    cluster,
    catalog: await cluster.readCatalog({ signal }),
    labelSelector,
    signal,
  });
  return live.objects.length > 0;
}

/** The archive, without which a chart would replace every password that it has drawn. */
async function readRenders(
  site: SyncTarget,
  stored: StoredRecord | undefined,
  { signal, rerender }: ReleaseRequest,
): Promise<Archive> {
  const refuseLoss = (): void => {
    if (rerender || !stored?.state.renders) return;
    const remedy = "Pass --rerender to draw them anew, or delete the record to go on from Helm's release";
    throw new FairleadError(
      "refused",
      `The record of ${formatApp(site.app)} has lost the chart's random values. ${remedy}.`,
    );
  };
  const archive = await readArchiveOrEmpty(locateRecord(site, signal), stored, refuseLoss);
  const mayBeSealed = stored && archive.objects.some(({ sealed }) => sealed);
  if (mayBeSealed && (await hasSealedLive(site, unpackRevision(site.app, archive, stored.state.revision), signal)))
    refuseLoss();
  return archive;
}

export function createReleaseRenderer(site: SyncTarget): ReleaseRenderer {
  return async (chart, request) => {
    const stored = await readOwnRecord(site, request.signal);
    const archive = await readRenders(site, stored, request);
    const { revision = 0, history = [] } = stored?.state ?? {};
    const good = isDeleted(stored) ? undefined : history.findLast(({ hasSucceeded }) => hasSucceeded)?.revision;
    const manifests = unpackRevision(site.app, archive, revision)?.manifests ?? [];
    const lastSucceeded =
      (good !== undefined && good !== revision && unpackRevision(site.app, archive, good)?.manifests) || [];
    return renderRelease(site, { stored, manifests, lastSucceeded }, chart, request);
  };
}

/** Whether renders from a while ago still stand. */
export async function verifyRenders(
  site: SyncTarget,
  renders: readonly StoredRender[],
  signal?: AbortSignal,
): Promise<boolean> {
  const stored = await readOwnRecord(site, signal);
  return (await Promise.all(renders.map((render) => verifyRender(site, stored, render, signal)))).every(Boolean);
}
