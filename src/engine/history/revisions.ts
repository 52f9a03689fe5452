/** An app's revisions: reads them from the archive and from Helm, and adds a run's own. */

import type { App } from "../../core/app.ts";
import { type ApiCatalog, toKey, toRef } from "../../core/identity.ts";
import { toJson } from "../../core/json.ts";
import type { KubeObject, Manifest } from "../../core/object.ts";
import { formatRelease, withRender } from "../../core/release.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import {
  EMPTY_ARCHIVE,
  type HistoryUpdate,
  trimHistory,
  trimHistoryBySize,
  updateArchive,
} from "../../record/history.ts";
import { DamagedRecordError, type RecordLocation } from "../../record/parts.ts";
import { type Archive, RECORD_FORMAT, type RevisionRecord } from "../../record/state.ts";
import { readArchive, type StoredRecord } from "../../record/store.ts";
import { type ReleaseState, readReleaseState } from "../../release/state.ts";
import { parseManifests } from "../../source/parse/manifests.ts";
import { completeImported, type HelmTakeover, readTakeover } from "../helm/takeover.ts";
import { type AppSettings, DEFAULT_HISTORY_LIMIT } from "../options.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { EngineRequest } from "../request.ts";
import { locateRecord, readRecordAndKinds, type SyncTarget } from "../target.ts";

export interface LoadedRevision {
  readonly manifests: readonly Manifest[];
  readonly settings: AppSettings;
  /** The objects that `manifests` lack, as their namespace's key has gone or may not be read. They have only names. */
  readonly sealed?: readonly Manifest[];
}

export function unpackRevision(app: App, archive: Archive, revision: number): LoadedRevision | undefined {
  const { objects, revisions } = archive;
  const found = revisions[revision];
  if (!found) return undefined;
  const parsed = new Map<number, Manifest[]>();
  const parse = (index: number): Manifest[] => {
    const kept = objects[index];
    if (!kept) throw new DamagedRecordError(app, `revision ${revision} lacks an object`);
    const { json, sealed: _sealed, ...place } = kept;
    const manifests =
      parsed.get(index) ?? parseManifests(json, place.origin.file).map(({ object }) => ({ object, ...place }));
    parsed.set(index, manifests);
    return manifests;
  };
  const settings = found.settings as AppSettings;
  const isSealed = (index: number): boolean => objects[index]?.sealed !== undefined;
  if (found.objects.some(isSealed) || found.renders?.some(({ sealed, output }) => sealed || output.some(isSealed))) {
    // A render with gaps must never be deployed again, so it is left out.
    const manifests = found.objects.filter((index) => !isSealed(index)).flatMap(parse);
    return { manifests, settings, sealed: found.objects.filter(isSealed).flatMap(parse) };
  }
  const renders = new Map(
    (found.renders ?? []).flatMap(({ places, output, sealed: _sealed, ...stored }) => {
      const render = { ...stored, output: output.flatMap(parse) };
      return places.map((place) => [place, render] as const);
    }),
  );
  const manifests = found.objects.flatMap((index, place) =>
    parse(index).map((each) => withRender(each, renders.get(place))),
  );
  return { manifests, settings };
}

/** By key, the manifests that these objects last had. A run that was cut short has already archived their new ones. */
export async function readEarlierManifests(
  place: RecordLocation,
  stored: StoredRecord | undefined,
  changed: readonly DesiredObject[],
): Promise<Map<string, KubeObject>> {
  if (!stored || changed.length === 0) return new Map();
  const archive = await readArchiveOrEmpty(place, stored);
  const current = new Map(changed.map(({ key, object }) => [key, toJson(object)]));
  const lately = stored.state.history
    .slice(-2)
    .flatMap(({ revision }) => unpackRevision(place.app, archive, revision)?.manifests ?? []);
  const pairs = lately.map(({ object }) => [toKey(toRef(object)), object] as const);
  return new Map(pairs.filter(([key, object]) => current.has(key) && current.get(key) !== toJson(object)));
}

/** Reads the archive, or gives an empty one if it is damaged. That rules out a rollback, and must not stop a sync. */
export async function readArchiveOrEmpty(
  place: RecordLocation,
  stored: StoredRecord | undefined,
  warn?: (message: string) => void,
): Promise<Archive> {
  try {
    return await readArchive(place, stored);
  } catch (error) {
    if (!(error instanceof DamagedRecordError)) throw error;
    warn?.("The manifests of earlier revisions cannot be read, so there is no going back to them.");
    return EMPTY_ARCHIVE;
  }
}

/** The history and the archive as they are once this run's revision is in them. */
export async function prepareHistoryUpdate(
  place: RecordLocation,
  prepared: PreparedSync,
  { desired, policy, mode, context }: EngineRequest,
): Promise<HistoryUpdate | undefined> {
  const { stored, revision, digest, operation, renders, imported = [] } = prepared;
  if (prepared.isPartial) return undefined;
  const before = [...(stored?.state.history ?? []), ...imported.map(({ past }) => past)];
  // A rollback knows nothing of exclusions, and would apply these.
  const manifests = prepared.manifests.filter(({ excludedBy }) => !excludedBy);
  const isKnown = before.some((past) => past.revision === revision);
  const added: RevisionRecord = {
    revision,
    digest,
    size: manifests.length,
    rollbackOf: mode.type === "rollback" ? mode.to : undefined,
    by: operation.by,
    startedAt: operation.startedAt,
  };
  const history = trimHistory(isKnown ? before : [...before, added], policy.historyLimit ?? DEFAULT_HISTORY_LIMIT);
  const joinInputs = (some: PreparedSync["renders"] = []): string =>
    some.map(({ inputsDigest }) => inputsDigest).join();
  // It is read even where it need not change, so that a sync mends one that is damaged.
  const old = await readArchiveOrEmpty(place, stored, (message) => context.onEvent?.({ type: "warning", message }));
  const isWhole =
    stored?.format === RECORD_FORMAT && old.revisions[revision]?.objects.every((index) => !old.objects[index]?.sealed);
  const isAsArchived = isKnown && isWhole && joinInputs(renders) === joinInputs(stored?.state.renders);
  if (isAsArchived && history.length === before.length) return { history };
  const last = imported.length > 0 && stored ? unpackRevision(place.app, old, stored.state.revision) : undefined;
  const own = { revision, manifests, settings: desired.settings };
  const contents = [...imported.map((each) => completeImported(each, last)), own];
  const kept = contents.filter((each) => history.some((past) => past.revision === each.revision));
  const archive = updateArchive(old, history, kept);
  const fitting = trimHistoryBySize(history, archive);
  return { history: fitting, archive: fitting.length < history.length ? updateArchive(archive, fitting, []) : archive };
}

/** An app's revisions, with those that Helm has deployed since the last sync. */
export interface AppHistory {
  readonly stored: StoredRecord;
  readonly catalog: ApiCatalog;
  /** The oldest first. */
  readonly revisions: readonly RevisionRecord[];
  readonly releases: readonly ReleaseState[];
  readonly takeover: HelmTakeover;
  loadRevision(revision: number): LoadedRevision | undefined;
}

/** Reads the releases of the record's revision, and what Helm has deployed in them since. */
export async function readHelmChanges(
  target: SyncTarget,
  record: Pick<AppHistory, "stored" | "catalog">,
  signal?: AbortSignal,
): Promise<Pick<AppHistory, "releases" | "takeover">> {
  const { stored } = record;
  const refs = new Map(stored.state.renders?.map(({ release }) => [formatRelease(release), release]));
  const releases = await Promise.all([...refs.values()].map((ref) => readReleaseState(target, ref, stored, signal)));
  return { releases, takeover: await readTakeover(target, releases, record, signal) };
}

/** Undefined if there is no such app. */
export async function readHistory(target: SyncTarget, signal?: AbortSignal): Promise<AppHistory | undefined> {
  const { stored, catalog } = await readRecordAndKinds(target, [], signal);
  if (!stored) return undefined;
  const [archive, { releases, takeover }] = await Promise.all([
    readArchiveOrEmpty(locateRecord(target, signal), stored),
    readHelmChanges(target, { stored, catalog }, signal),
  ]);
  const loadRevision = (revision: number): LoadedRevision | undefined => {
    const imported = takeover.revisions.find((each) => each.revision === revision);
    if (!imported) return unpackRevision(target.app, archive, revision);
    return completeImported(imported, unpackRevision(target.app, archive, stored.state.revision));
  };
  const revisions = [...stored.state.history, ...takeover.revisions.map(({ past }) => past)];
  return { stored, catalog, revisions, releases, takeover, loadRevision };
}

/** The manifests that were deployed last. Undefined if the record does not have them all. */
export async function readDeployedManifests(
  target: SyncTarget,
  signal: AbortSignal,
): Promise<readonly Manifest[] | undefined> {
  const history = await readHistory(target, signal);
  const loaded = history?.stored.state.digest ? history.loadRevision(history.stored.state.revision) : undefined;
  return loaded?.sealed ? undefined : loaded?.manifests;
}
