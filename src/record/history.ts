import { toUnsortedJson } from "../resource/json.ts";
import type { Manifest, Origin } from "../resource/object.ts";
import type { Archive, Head, Past } from "./state.ts";

export const EMPTY_ARCHIVE: Archive = { objects: [], revisions: {} };

/** The newest `limit` revisions, and the last one that succeeded, without which there would be no way back. */
export function bounded(history: readonly Past[], limit: number): Past[] {
  const lastGood = history.findLast(({ hasSucceeded }) => hasSucceeded);
  return history.filter((past, index) => past === lastGood || index >= history.length - Math.max(limit, 1));
}

/** The history with how the head's operation stands. A revision that has once succeeded stays one to go back to. */
export function withOperation(history: readonly Past[], { revision, source, operation }: Omit<Head, "size">): Past[] {
  const { type, by, startedAt, finishedAt, outcome, message } = operation;
  return history.map((past) => {
    if (past.revision !== revision || type !== "sync") return past;
    const hasSucceeded = past.hasSucceeded === true || outcome === "succeeded";
    return { ...past, source, by, startedAt, finishedAt, outcome, message, hasSucceeded };
  });
}

/** An archive of these revisions and one more. An object that several of them share is held once. */
export function archiveWith(
  old: Archive,
  kept: readonly Past[],
  revision: number,
  manifests: readonly Manifest[],
  settings: unknown,
): Archive {
  const places = new Map<string, number>();
  const objects: { json: string; origin: Origin }[] = [];
  const place = (json: string, origin: Origin): number => {
    if (!places.has(json)) places.set(json, objects.push({ json, origin }) - 1);
    return places.get(json) ?? 0;
  };
  const newest = { objects: manifests.map(({ object, origin }) => place(toUnsortedJson(object), origin)), settings };
  const earlier = kept.flatMap(({ revision: number }) => {
    const found = number === revision ? undefined : old.revisions[number];
    const members = found?.objects.flatMap((index) => old.objects[index] ?? []) ?? [];
    return found ? [[number, { ...found, objects: members.map(({ json, origin }) => place(json, origin)) }]] : [];
  });
  return { ...old, objects, revisions: { ...Object.fromEntries(earlier), [revision]: newest } };
}

export interface Chronicle {
  readonly history: readonly Past[];
  /** Given only when it changes. */
  readonly archive?: Archive;
}
