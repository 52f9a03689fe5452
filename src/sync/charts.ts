/** Lets a chart be rendered for the app that it is deployed as. */
import { renderRelease } from "../release/renderer.ts";
import { checkRender } from "../release/reuse.ts";
import type { StoredRender } from "../resource/release.ts";
import type { ReleaseRenderer } from "../source/render/helm/chart.ts";
import { archiveOrEmpty, recall } from "./revisions.ts";
import { readOwnRecord, recordPlace, type Site } from "./site.ts";

export function rendererFor(site: Site): ReleaseRenderer {
  return async (chart, request) => {
    const stored = await readOwnRecord(site, request.signal);
    // A sync warns of a damaged archive.
    const archive = await archiveOrEmpty(recordPlace(site, request.signal), stored, () => undefined);
    const manifests = (stored && recall(site.app, archive, stored.state.revision)?.manifests) ?? [];
    return renderRelease(site, { stored, manifests }, chart, request);
  };
}

/** Whether renders from a while ago still stand. */
export async function checkRenders(
  site: Site,
  renders: readonly StoredRender[],
  signal?: AbortSignal,
): Promise<boolean> {
  const stored = await readOwnRecord(site, signal);
  return (await Promise.all(renders.map((render) => checkRender(site, stored, render, signal)))).every(Boolean);
}
