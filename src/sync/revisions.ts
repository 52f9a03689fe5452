import type { Declared } from "../plan/declared.ts";
import { archiveWith, bounded, boundedBySize, type Chronicle, EMPTY_ARCHIVE } from "../record/history.ts";
import { DamagedRecord, type Place } from "../record/parts.ts";
import { type Archive, FORMAT, type Past } from "../record/state.ts";
import { readArchive, type Stored } from "../record/store.ts";
import type { App } from "../resource/app.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import { toJson } from "../resource/json.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import { withRender } from "../resource/release.ts";
import { parseManifests } from "../source/parse.ts";
import { completeImported } from "./helm-takeover.ts";
import { type AppSettings, DEFAULT_HISTORY_LIMIT, type SyncOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";

/** Only those that are set, so that an empty one makes no new revision. */
export function settingsOf({ syncOptions, ignoreDifferences, managedNamespaceMetadata }: AppSettings): AppSettings {
  return {
    ...(syncOptions?.length && { syncOptions }),
    ...(ignoreDifferences?.length && { ignoreDifferences }),
    ...(managedNamespaceMetadata && { managedNamespaceMetadata }),
  };
}

export interface Recalled {
  readonly manifests: readonly Manifest[];
  readonly settings: AppSettings;
  /** The objects that `manifests` lack, as their namespace's key has gone or may not be read. They have only names. */
  readonly sealed?: readonly Manifest[];
}

export function recall(app: App, { objects, revisions }: Archive, revision: number): Recalled | undefined {
  const found = revisions[revision];
  if (!found) return undefined;
  const parsed = new Map<number, Manifest[]>();
  const parse = (index: number): Manifest[] => {
    const kept = objects[index];
    if (!kept) throw new DamagedRecord(app, `revision ${revision} lacks an object`);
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
export async function earlierManifests(
  place: Place,
  stored: Stored | undefined,
  changed: readonly Declared[],
): Promise<Map<string, KubeObject>> {
  if (!stored || changed.length === 0) return new Map();
  const archive = await archiveOrEmpty(place, stored, () => undefined);
  const current = new Map(changed.map(({ key, object }) => [key, toJson(object)]));
  const lately = stored.state.history
    .slice(-2)
    .flatMap(({ revision }) => recall(place.app, archive, revision)?.manifests ?? []);
  const pairs = lately.map(({ object }) => [keyOf(refOf(object)), object] as const);
  return new Map(pairs.filter(([key, object]) => current.has(key) && current.get(key) !== toJson(object)));
}

/** A damaged archive costs the way back, and must not cost the way forward. */
export async function archiveOrEmpty(
  place: Place,
  stored: Stored | undefined,
  warn: (message: string) => void,
): Promise<Archive> {
  try {
    return await readArchive(place, stored);
  } catch (error) {
    if (!(error instanceof DamagedRecord)) throw error;
    warn("The manifests of earlier revisions cannot be read, so there is no going back to them.");
    return EMPTY_ARCHIVE;
  }
}

/** The history and the archive as they are once this run's revision is in them. */
export async function chronicleOf(
  place: Place,
  prepared: Prepared,
  options: SyncOptions,
  rollbackOf?: number,
): Promise<Chronicle> {
  const { stored, revision, digest, operation, renders, imported = [] } = prepared;
  if (prepared.isPartial) return { history: stored?.state.history ?? [] };
  const before = [...(stored?.state.history ?? []), ...imported.map(({ past }) => past)];
  // A rollback knows nothing of exclusions, and would apply these.
  const manifests = prepared.manifests.filter(({ excludedBy }) => !excludedBy);
  const isKnown = before.some((past) => past.revision === revision);
  const added: Past = {
    revision,
    digest,
    size: manifests.length,
    rollbackOf,
    by: operation.by,
    startedAt: operation.startedAt,
  };
  const history = bounded(isKnown ? before : [...before, added], options.historyLimit ?? DEFAULT_HISTORY_LIMIT);
  const inputsOf = (some: Prepared["renders"] = []): string => some.map(({ inputsDigest }) => inputsDigest).join();
  // It is read even where it need not change, so that a sync mends one that is damaged.
  const old = await archiveOrEmpty(place, stored, (message) => options.onEvent?.({ type: "warning", message }));
  const isWhole =
    stored?.format === FORMAT && old.revisions[revision]?.objects.every((index) => !old.objects[index]?.sealed);
  const isAsArchived = isKnown && isWhole && inputsOf(renders) === inputsOf(stored?.state.renders);
  if (isAsArchived && history.length === before.length) return { history };
  const last = imported.length > 0 && stored ? recall(place.app, old, stored.state.revision) : undefined;
  const contents = [
    ...imported.map((each) => completeImported(each, last)),
    { revision, manifests, settings: settingsOf(options) },
  ];
  const kept = contents.filter((each) => history.some((past) => past.revision === each.revision));
  const archive = archiveWith(old, history, kept);
  const fitting = boundedBySize(history, archive);
  return { history: fitting, archive: fitting.length < history.length ? archiveWith(archive, fitting, []) : archive };
}
