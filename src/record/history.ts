import { toUnsortedJson } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { collectRenders, getRender } from "../core/release.ts";
import type { Archive, ArchivedObject, ArchivedRender, ArchivedRevision, RecordHead, RevisionRecord } from "./state.ts";

export const EMPTY_ARCHIVE: Archive = { objects: [], revisions: {} };

/**
 * The newest `limit` revisions, and the last one that succeeded, without which there would be no way back. The target of
 * a rollback that has yet to succeed stays too, so that it can be tried again.
 */
export function trimHistory(history: readonly RevisionRecord[], limit: number): RevisionRecord[] {
  const lastGood = history.findLast(({ hasSucceeded }) => hasSucceeded);
  const target = history.at(-1) === lastGood ? undefined : history.at(-1)?.rollbackOf;
  return history.filter(
    (entry, index) => entry === lastGood || entry.revision === target || index >= history.length - Math.max(limit, 1),
  );
}

/** The history with how the head's operation stands. A revision that has once succeeded stays one to go back to. */
export function withOperation(
  history: readonly RevisionRecord[],
  { revision, source, operation }: Omit<RecordHead, "size">,
): RevisionRecord[] {
  const { type, by, startedAt, finishedAt, outcome, message } = operation;
  return history.map((entry) => {
    if (entry.revision !== revision || type !== "sync") return entry;
    const hasSucceeded = entry.hasSucceeded === true || outcome === "succeeded";
    return { ...entry, source, by, startedAt, finishedAt, outcome, message, hasSucceeded };
  });
}

/** What one revision declared. */
export interface RevisionContents {
  readonly revision: number;
  readonly manifests: readonly Manifest[];
  readonly settings: unknown;
}

/** An archive of the `kept` revisions, with `added` in place of what `old` has. An object that several share is held once. */
export function updateArchive(
  old: Archive,
  kept: readonly RevisionRecord[],
  added: readonly RevisionContents[],
): Archive {
  const indexes = new Map<string, number>();
  const objects: ArchivedObject[] = [];
  const hold = (object: ArchivedObject): number => {
    const key = (object.template ?? "") + (object.sealed?.data ?? object.json);
    if (!indexes.has(key)) indexes.set(key, objects.push(object) - 1);
    return indexes.get(key) ?? 0;
  };
  const add = ({ object, origin, template }: Manifest): number =>
    hold({ json: toUnsortedJson(object), origin, template });
  const move = (some: readonly number[]): number[] => some.flatMap((index) => old.objects[index] ?? []).map(hold);

  const archive = ({ manifests, settings }: RevisionContents): ArchivedRevision => {
    const renders = collectRenders(manifests).map((render): ArchivedRender => {
      const { printed: _printed, renderAgain: _renderAgain, output, ...stored } = render;
      const places = manifests.flatMap((manifest, place) => (getRender(manifest) === render ? place : []));
      return { ...stored, output: output.map(add), places };
    });
    return { objects: manifests.map(add), settings, ...(renders.length > 0 && { renders }) };
  };
  const revisions = new Map(added.toReversed().map((contents) => [contents.revision, archive(contents)]));
  for (const { revision } of kept) {
    const found = revisions.has(revision) ? undefined : old.revisions[revision];
    const renders = found?.renders?.map((render) => ({ ...render, output: move(render.output) }));
    if (found) revisions.set(revision, { ...found, objects: move(found.objects), ...(renders && { renders }) });
  }
  return { ...old, objects, revisions: Object.fromEntries(revisions) };
}

/** How much text the archive may hold beyond that of the present revision and of the last one that succeeded. */
const MAX_OLDER_BYTES = 16 * 1024 * 1024;

/** The history without the oldest revisions for which the archive has no room. Every sync of a new one reads it all. */
export function trimHistoryBySize(
  history: readonly RevisionRecord[],
  { objects, revisions }: Archive,
): RevisionRecord[] {
  const held = new Set<number>();
  const hold = ({ revision }: RevisionRecord): number => {
    const { objects: declared = [], renders = [] } = revisions[revision] ?? {};
    const used = new Set([...declared, ...renders.flatMap(({ output }) => output)]);
    const added = [...used].filter((index) => !held.has(index));
    for (const index of added) held.add(index);
    return added.reduce((sum, index) => sum + (objects[index]?.json.length ?? 0), 0);
  };
  const kept = new Set(trimHistory(history, 1));
  for (const entry of kept) hold(entry);
  let room = MAX_OLDER_BYTES;
  for (const entry of history.toReversed()) {
    room -= hold(entry);
    if (room >= 0) kept.add(entry);
  }
  return history.filter((entry) => kept.has(entry));
}

export interface HistoryUpdate {
  readonly history: readonly RevisionRecord[];
  /** The archive, given only when it changes. */
  readonly archive?: Archive;
}
