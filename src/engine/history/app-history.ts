import type { ApiCatalog } from "../../core/identity.ts";
import type { RevisionRecord } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { ReleaseState } from "../../release/state.ts";
import { readRecordedReleases } from "../helm/releases.ts";
import { completeImported, type HelmTakeover, readTakeover } from "../helm/takeover.ts";
import type { AppSettings } from "../options.ts";
import { locateRecord, type SyncTarget } from "../target.ts";
import { type LoadedRevision, readArchiveOrEmpty, unpackRevision } from "./revisions.ts";

/** An app's revisions, with those that Helm has deployed since the last sync. */
export interface AppHistory {
  /** The oldest first. */
  readonly revisions: readonly RevisionRecord[];
  readonly releases: readonly ReleaseState[];
  readonly takeover: HelmTakeover;
  loadRevision(revision: number): LoadedRevision | undefined;
  /** The manifests that were deployed last, by either tool. */
  loadLatest(): LoadedRevision | undefined;
}

export async function readHistory(
  target: SyncTarget,
  recordAndKinds: { readonly stored: StoredRecord; readonly catalog: ApiCatalog },
  signal: AbortSignal | undefined,
): Promise<AppHistory> {
  const { stored } = recordAndKinds;
  const [archive, releases] = await Promise.all([
    readArchiveOrEmpty(locateRecord(target, signal), stored, () => undefined),
    readRecordedReleases(target, stored, signal),
  ]);
  const takeover = await readTakeover(target, releases, recordAndKinds, signal);
  const loadAnyRevision = (revision: number): LoadedRevision | undefined => {
    const imported = takeover.revisions.find((each) => each.revision === revision);
    if (!imported) return unpackRevision(target.app, archive, revision);
    const { manifests, settings } = completeImported(
      imported,
      unpackRevision(target.app, archive, stored.state.revision),
    );
    return { manifests, settings: settings as AppSettings };
  };
  return {
    releases,
    takeover,
    loadRevision: loadAnyRevision,
    revisions: [...stored.state.history, ...takeover.revisions.map(({ past }) => past)],
    loadLatest: () => loadAnyRevision(takeover.revisions.at(-1)?.revision ?? stored.state.revision),
  };
}
