/** Lets a chart be rendered for the app that it is deployed as. */
import { survey } from "../observe/survey.ts";
import type { Archive } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import { renderRelease } from "../release/renderer.ts";
import { verifyRender } from "../release/reuse.ts";
import { isDeleted } from "../release/state.ts";
import { APP_LABEL, formatApp } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { refOf } from "../resource/identity.ts";
import type { StoredRender } from "../resource/release.ts";
import type { ReleaseRenderer, ReleaseRequest } from "../source/render/helm/chart.ts";
import { archiveOrEmpty, type Recalled, recall } from "./revisions.ts";
import { readOwnRecord, recordPlace, type Site } from "./site.ts";

/** Whether a revision has live objects whose copies cannot be unsealed. One whose namespace has gone loses nothing. */
async function hasSealedLive(
  { app, cluster }: Site,
  recalled: Recalled | undefined,
  signal?: AbortSignal,
): Promise<boolean> {
  const wanted = (recalled?.sealed ?? []).map(({ object }) => ({ ref: refOf(object), essential: false }));
  if (wanted.length === 0) return false;
  const labelSelector = `${APP_LABEL}=${app.name}`;
  const live = await survey(wanted, { cluster, catalog: await cluster.catalog({ signal }), labelSelector, signal });
  return live.objects.length > 0;
}

/** The archive, without which a chart would replace every password that it has drawn. */
async function readRenders(
  site: Site,
  stored: Stored | undefined,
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
  const archive = await archiveOrEmpty(recordPlace(site, signal), stored, refuseLoss);
  const mayBeSealed = stored && archive.objects.some(({ sealed }) => sealed);
  if (mayBeSealed && (await hasSealedLive(site, recall(site.app, archive, stored.state.revision), signal)))
    refuseLoss();
  return archive;
}

export function createReleaseRenderer(site: Site): ReleaseRenderer {
  return async (chart, request) => {
    const stored = await readOwnRecord(site, request.signal);
    const archive = await readRenders(site, stored, request);
    const { revision = 0, history = [] } = stored?.state ?? {};
    const good = isDeleted(stored) ? undefined : history.findLast(({ hasSucceeded }) => hasSucceeded)?.revision;
    const manifests = recall(site.app, archive, revision)?.manifests ?? [];
    const lastSucceeded = (good !== undefined && good !== revision && recall(site.app, archive, good)?.manifests) || [];
    return renderRelease(site, { stored, manifests, lastSucceeded }, chart, request);
  };
}

/** Whether renders from a while ago still stand. */
export async function verifyRenders(
  site: Site,
  renders: readonly StoredRender[],
  signal?: AbortSignal,
): Promise<boolean> {
  const stored = await readOwnRecord(site, signal);
  return (await Promise.all(renders.map((render) => verifyRender(site, stored, render, signal)))).every(Boolean);
}
