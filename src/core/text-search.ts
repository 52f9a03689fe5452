/** Finds many texts at once in another, in time that is linear in both. */
import type { TextSpan } from "./sensitive-fields.ts";

/** Lists the matches in a text, in order. Those that overlap or touch are one. */
type Search = (text: string) => TextSpan[];

/** The shortest text that can be found. Each is indexed by this many of its first characters. */
export const MIN_MATCH_LENGTH = 5;
/** A longer text is looked for in pieces of this length. That bounds the work at a position, and finds an excerpt too. */
const PIECE_LENGTH = 64;

function hashPrefix(text: string, start: number): number {
  let hash = 0;
  for (let index = start; index < start + MIN_MATCH_LENGTH; index++)
    hash = (hash * 131 + text.charCodeAt(index)) & 0xffffff;
  return hash;
}

function createExactSearch(wanted: Iterable<string>): Search {
  const pieces = new Set<string>();
  /** By the hash of their start, the lengths that pieces have. */
  const lengths = new Map<number, number[]>();
  for (const whole of wanted) {
    for (let start = 0; start < whole.length && whole.length >= MIN_MATCH_LENGTH; start += PIECE_LENGTH) {
      // The last piece reaches back, so that it is no shorter than the others.
      const piece =
        whole.length - start < PIECE_LENGTH ? whole.slice(-PIECE_LENGTH) : whole.slice(start, start + PIECE_LENGTH);
      const hash = hashPrefix(piece, 0);
      const known = lengths.get(hash);
      if (!known) lengths.set(hash, [piece.length]);
      else if (!known.includes(piece.length)) known.push(piece.length);
      pieces.add(piece);
    }
  }
  return (text) => {
    const spans: [number, number][] = [];
    for (let start = 0; pieces.size > 0 && start + MIN_MATCH_LENGTH <= text.length; start++) {
      const candidates = lengths.get(hashPrefix(text, start));
      if (!candidates) continue;
      for (const length of candidates) {
        const [last, end] = [spans.at(-1), start + length];
        if (end > text.length || end <= (last?.[1] ?? 0) || !pieces.has(text.slice(start, end))) continue;
        if (last && start <= last[1]) last[1] = end;
        else spans.push([start, end]);
      }
    }
    return spans;
  };
}

/** A line break that YAML has put in place of a space, also where that YAML has been quoted since. */
const FOLD = /\\{0,2}(?:\n|\\n) +(?:\\{1,2} )?/g;

/** The matches in a text whose folded lines are joined again, by their places in the text as it is. */
function searchUnfolded(text: string, search: Search): TextSpan[] {
  const folds = [...text.matchAll(FOLD)];
  if (folds.length === 0) return [];
  let [next, removed] = [0, 0];
  // It is asked in rising order.
  const toOriginal = (position: number): number => {
    for (let fold = folds[next]; fold && fold.index - removed < position; fold = folds[++next])
      removed += fold[0].length - 1;
    return position + removed;
  };
  return search(text.replace(FOLD, " ")).map(([start, end]) => [toOriginal(start), toOriginal(end)]);
}

function mergeSpans(spans: readonly TextSpan[]): TextSpan[] {
  const merged: [number, number][] = [];
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

/** Builds the search for these texts. It also finds one that a YAML writer has folded at its spaces. */
export function createSearch(wanted: Iterable<string>): Search {
  const all = [...wanted];
  const search = createExactSearch(all);
  if (!all.some((text) => text.includes(" "))) return search;
  return (text) => mergeSpans([...search(text), ...searchUnfolded(text, search)]);
}
