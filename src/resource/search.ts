/** Finds any of many texts in another, in time that is linear in the length of them all. */

/** Where a match starts, and where it ends. */
export type Span = readonly [start: number, end: number];

/** The shortest text that can be found. Each is indexed by this many of its first characters. */
export const SHORTEST = 5;
/** A longer text is looked for in pieces of this length. That bounds the work at a position, and finds an excerpt too. */
const PIECE = 64;

function hashAt(text: string, start: number): number {
  let hash = 0;
  for (let index = start; index < start + SHORTEST; index++) hash = (hash * 131 + text.charCodeAt(index)) & 0xffffff;
  return hash;
}

/** Gives a function that lists the matches in a text, in order. Those that overlap or touch are one. */
export function createSearch(wanted: Iterable<string>): (text: string) => Span[] {
  const pieces = new Set<string>();
  /** By the hash of their start, the lengths that pieces have. */
  const lengths = new Map<number, number[]>();
  for (const whole of wanted) {
    for (let start = 0; start < whole.length && whole.length >= SHORTEST; start += PIECE) {
      // The last piece reaches back, so that it is no shorter than the others.
      const piece = whole.length - start < PIECE ? whole.slice(-PIECE) : whole.slice(start, start + PIECE);
      const hash = hashAt(piece, 0);
      const known = lengths.get(hash);
      if (!known) lengths.set(hash, [piece.length]);
      else if (!known.includes(piece.length)) known.push(piece.length);
      pieces.add(piece);
    }
  }
  return (text) => {
    const spans: [number, number][] = [];
    for (let start = 0; pieces.size > 0 && start + SHORTEST <= text.length; start++) {
      const candidates = lengths.get(hashAt(text, start));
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
