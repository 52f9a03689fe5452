/** Lets a chart be rendered for the app that it is deployed as. */
import type { Archive } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import { renderRelease } from "../release/renderer.ts";
import { verifyRender } from "../release/reuse.ts";
import { isDeleted } from "../release/state.ts";
import { formatApp } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import type { StoredRender } from "../resource/release.ts";
import type { ReleaseRenderer, ReleaseRequest } from "../source/render/helm/chart.ts";
import { archiveOrEmpty, recall } from "./revisions.ts";
import { readOwnRecord, recordPlace, type Site } from "./site.ts";

/** The archive, without which a chart would replace every password that it has drawn. */
async function readRenders(
  site: Site,
  stored: Stored | undefined,
  { signal, rerender }: ReleaseRequest,
): Promise<Archive> {
  return archiveOrEmpty(recordPlace(site, signal), stored, () => {
    if (rerender || !stored?.state.renders) return;
    const remedy = "Pass --rerender to draw them anew, or delete the record to go on from Helm's release";
    throw new FairleadError(
      "refused",
      `The record of ${formatApp(site.app)} has lost the chart's random values. ${remedy}.`,
    );
  });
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
