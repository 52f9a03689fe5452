import type { Past } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import type { ReleaseState } from "../release/state.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { completeImported, type HelmTakeover, readTakeover } from "./helm-takeover.ts";
import type { AppSettings } from "./options.ts";
import { readRecordedReleases } from "./releases.ts";
import { archiveOrEmpty, type Recalled, recall } from "./revisions.ts";
import { recordPlace, type Site } from "./site.ts";

/** An app's revisions, with those that Helm has deployed since the last sync. */
export interface AppHistory {
  /** The oldest first. */
  readonly revisions: readonly Past[];
  readonly releases: readonly ReleaseState[];
  readonly takeover: HelmTakeover;
  recall(revision: number): Recalled | undefined;
  /** The manifests that were deployed last, by either tool. */
  recallLatest(): Recalled | undefined;
}

export async function readHistory(
  site: Site,
  ground: { readonly stored: Stored; readonly catalog: Catalog },
  signal: AbortSignal | undefined,
): Promise<AppHistory> {
  const { stored } = ground;
  const [archive, releases] = await Promise.all([
    archiveOrEmpty(recordPlace(site, signal), stored, () => undefined),
    readRecordedReleases(site, stored, signal),
  ]);
  const takeover = await readTakeover(site, releases, ground, signal);
  const recallAny = (revision: number): Recalled | undefined => {
    const imported = takeover.revisions.find((each) => each.revision === revision);
    if (!imported) return recall(site.app, archive, revision);
    const { manifests, settings } = completeImported(imported, recall(site.app, archive, stored.state.revision));
    return { manifests, settings: settings as AppSettings };
  };
  return {
    ...{ releases, takeover, recall: recallAny },
    revisions: [...stored.state.history, ...takeover.revisions.map(({ past }) => past)],
    recallLatest: () => recallAny(takeover.revisions.at(-1)?.revision ?? stored.state.revision),
  };
}
