import { formatRef, type ObjectReport, type Verdict } from "../../index.ts";
import type { Line } from "./line.ts";
import { nameOf } from "./objects.ts";
import { groupBy, wrapList } from "./words.ts";

/** More objects than this are no longer read one by one. */
export const MANY = 20;
/** More objects than this share one statement of their reason. */
export const FEW = 5;

type Named = Pick<ObjectReport, "ref" | "hook" | "verdict">;

export function firstNames(objects: readonly Named[], namespace: string): string[] {
  const names = objects.slice(0, MANY).map((object) => nameOf(object, namespace));
  return objects.length > MANY ? [...names, `and ${objects.length - MANY} more`] : names;
}

function causeOf(verdict: Verdict): string {
  const [deeper] = verdict.waitsOn ?? [];
  return deeper ? causeOf(deeper) : `${formatRef(verdict.subject)} ${verdict.message}`;
}

/** A block for each object, except that many with one root cause get one between them. */
export function byCause<T extends Named>(
  objects: readonly T[],
  namespace: string,
  block: (object: T, verdict: Verdict) => Line[],
): Line[][] {
  const blockOf = (object: T): Line[] => (object.verdict ? block(object, object.verdict) : []);
  const judged = objects.filter(({ verdict }) => verdict);
  const blocks = [...groupBy(judged, ({ verdict }) => (verdict ? causeOf(verdict) : "")).values()].flatMap(
    ([first, ...others]) => {
      if (!first) return [];
      if (others.length < FEW) return [first, ...others].map(blockOf);
      const rest = wrapList(firstNames(others, namespace)).map((text): Line => ({ depth: 2, text }));
      return [[...blockOf(first), { depth: 1, text: `${others.length} more have the same cause:` }, ...rest]];
    },
  );
  const omitted: Line[] = [{ text: `and ${blocks.length - MANY} more, which -o json lists`, style: "dim" }];
  return blocks.length > MANY ? [...blocks.slice(0, MANY), omitted] : blocks;
}
