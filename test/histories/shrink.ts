/**
 * Shrinks a history by leaving out steps and their optional keys. fast-check's own shrinking tries one candidate at a
 * time, and a history with a pause takes 10 s, so this tries all of a round's candidates at once.
 */
import type { Step } from "./steps.ts";

const REQUIRED = ["type", "id"];

/** The paths of all that may be left out at this depth, as in `/2/fault`. */
function listPaths(value: unknown, depth: number, path = ""): string[] {
  if (depth === 0) return [path];
  if (typeof value !== "object") return [];
  return Object.entries(value).flatMap(([key, child]) =>
    REQUIRED.includes(key) ? [] : listPaths(child, depth - 1, `${path}/${key}`),
  );
}

function omit<T>(value: T, paths: string[], path = ""): T {
  if (typeof value !== "object") return value;
  const entries = Object.entries(value)
    .filter(([key]) => !paths.includes(`${path}/${key}`))
    .map(([key, child]) => [key, omit(child, paths, `${path}/${key}`)]);
  return Array.isArray(value) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
}

/** Finds what can go singly, and then leaves out as much of that as can go together. */
async function shrinkAt(history: Step[], depth: number, fails: (history: Step[]) => Promise<boolean>) {
  const paths = listPaths(history, depth);
  const singly = await Promise.all(paths.map((path) => fails(omit(history, [path]))));
  const spare = paths.filter((_, index) => singly[index]);
  if (spare.length === 0) return history;
  const candidates = spare.map((_, index) => omit(history, spare.slice(0, index + 1)));
  if (spare.length === 1 || (await fails(candidates.at(-1)))) return candidates.at(-1);
  const together = await Promise.all(candidates.slice(1, -1).map(fails));
  return candidates[together.lastIndexOf(true) + 1];
}

/** A history that still fails, and from which nothing more can be left out. */
export async function shrinkHistory(history: Step[], fails: (history: Step[]) => Promise<boolean>): Promise<Step[]> {
  let smallest = history;
  for (let depth = 1; listPaths(smallest, depth).length > 0; depth++) smallest = await shrinkAt(smallest, depth, fails);
  return smallest === history ? history : shrinkHistory(smallest, fails);
}
