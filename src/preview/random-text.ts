/** Compares texts that are partly random, by several draws of each. It has no I/O. */
import { differsFromDraws } from "../release/random.ts";

/** One text, as each render of one side has it. */
type Draws = readonly string[];

/** A line, or a whole PEM block, whose lines vary in number. */
const LINE = /-----BEGIN [^-]+-----[^-]*-----END [^-]+-----|[^\n]+\n?|\n/g;
/** The runs that a random value may be, the narrowest first: a word, base64, and a salted hash or base64 for URLs. */
const ALPHABETS = [/([a-z\d]+)/i, /([a-z\d+/]+)/i, /([\w+/.-]+)/];
/** A key or a certificate, also in base64. Its length and its first letters vary by chance. */
const KEY = /-----BEGIN |LS0tLS1CRUdJTi/;
const NUMBER = /^\d+$/;

export const varies = (draws: readonly unknown[]): boolean => draws.some((draw) => draw !== draws[0]);

/** The draws of each part of a text. Undefined if the draws differ in their number of parts. */
function splitDraws(draws: Draws, split: (text: string) => readonly string[]): Draws[] | undefined {
  const all = draws.map(split);
  if (varies(all.map(({ length }) => length))) return undefined;
  return all[0]?.map((_, index) => all.map((parts) => parts[index] ?? ""));
}

const splitLines = (draws: Draws): Draws[] | undefined => splitDraws(draws, (text) => text.match(LINE) ?? []);

/** Runs of an alphabet, and what is between them. Undefined if that varies too, as the alphabet is then too narrow. */
function splitRuns(draws: Draws, alphabet: RegExp): Draws[] | undefined {
  if (draws.every((draw) => draw.startsWith("-----BEGIN "))) return [draws];
  const parts = splitDraws(draws, (text) => text.split(alphabet));
  // Signs that are themselves random may come in the same order by chance, but hardly at the same places.
  const isCut = (run: Draws): boolean =>
    alphabet !== ALPHABETS.at(-1) && varies(run.map(({ length }) => length)) && !run.every((draw) => NUMBER.test(draw));
  return parts?.some((part, index) => (index % 2 === 0 ? varies(part) : isCut(part))) ? undefined : parts;
}

function getSteadyStart([first = "", ...others]: Draws): string {
  let length = 0;
  while (length < first.length && others.every((other) => other[length] === first[length])) length++;
  return first.slice(0, length);
}

/** Whether two sides differ where all draws of each start alike, or end alike. */
function differsAtEnds(base: Draws, head: Draws): boolean {
  const reverse = (draws: Draws): Draws => draws.map((draw) => [...draw].reverse().join(""));
  const startsDiffer = (...sides: Draws[]): boolean => {
    const [one = "", other = ""] = sides.map(getSteadyStart);
    // One character may have few values, as in a UUID, and so be steady by chance.
    return Math.min(one.length, other.length) > 1 && !one.startsWith(other) && !other.startsWith(one);
  };
  return startsDiffer(base, head) || startsDiffer(reverse(base), reverse(head));
}

/** By how much the sides differ in length, if each has a fixed one. */
function getLengthChange(base: Draws, head: Draws): number {
  const [before = [], after = []] = [base, head].map((draws) => draws.map(({ length }) => length));
  return varies(before) || varies(after) ? 0 : Math.abs((before[0] ?? 0) - (after[0] ?? 0));
}

function differsInRun(base: Draws, head: Draws): boolean {
  if (head.some((draw) => base.includes(draw))) return false;
  if (!varies(base) || !varies(head)) return true;
  const all = [...base, ...head];
  if (all.every((draw) => KEY.test(draw))) return false;
  // A number may be a digit shorter by chance, and start with the same one.
  if (all.every((draw) => NUMBER.test(draw))) return getLengthChange(base, head) > 1;
  return getLengthChange(base, head) > 0 || differsAtEnds(base, head);
}

/** For a random value of any characters, whose bounds are not known. */
function differsRoughly(base: Draws, head: Draws): boolean {
  return differsInRun(base, head) || differsFromDraws(base[0], head) || differsFromDraws(head[0], base);
}

function differsInParts(base: readonly Draws[], head: readonly Draws[], differs: typeof differsInRun): boolean {
  return base.length !== head.length || base.some((part, index) => differs(part, head[index] ?? []));
}

function differsInLine(base: Draws, head: Draws): boolean {
  for (const alphabet of ALPHABETS) {
    const [before, after] = [splitRuns(base, alphabet), splitRuns(head, alphabet)];
    if (before && after) return differsInParts(before, after, differsInRun);
  }
  return differsRoughly(base, head);
}

/** Whether a text differs between the sides in anything but the runs that differ between the draws of one side. */
export function differsBeyondChance(base: Draws, head: Draws): boolean {
  const [before, after] = [splitLines(base), splitLines(head)];
  return before && after ? differsInParts(before, after, differsInLine) : differsRoughly(base, head);
}

function maskRuns(draws: Draws, toMask: (run: string) => string): string {
  const maskLine = (line: Draws): string => {
    const runs = ALPHABETS.map((alphabet) => splitRuns(line, alphabet)).find(Boolean);
    return runs?.map((run) => (varies(run) ? toMask(run[0] ?? "") : run[0])).join("") ?? line[0] ?? "";
  };
  return splitLines(draws)?.map(maskLine).join("") ?? draws[0] ?? "";
}

/** The first draw of each side, with a mask for each random run. There are none if the masks would hide the change. */
export function maskRandomRuns(base: Draws, head: Draws): [drawn: string, shown: string][] {
  for (const toMask of [() => "<random>", ({ length }: string) => `<${length} random>`]) {
    const [before, after] = [maskRuns(base, toMask), maskRuns(head, toMask)];
    if (before !== after)
      return [
        [base[0] ?? "", before],
        [head[0] ?? "", after],
      ];
  }
  return [];
}
