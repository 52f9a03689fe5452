/**
 * Versions and ranges as Argo CD, Helm and Sprig read them, by the rules of Masterminds' semver. npm's differ: it has no
 * commas and no `!=`, takes `v1.3` for no version, and lets a range reach few pre-releases.
 */

export interface Version {
  /** Major, minor and patch. One that was left out is 0. */
  readonly numbers: readonly bigint[];
  readonly prerelease: readonly string[];
}

export type VersionRange = (version: Version) => boolean;

/** The version in a comparison. */
interface Bound extends Version {
  /** How many of its numbers were given, before any wildcard. */
  readonly precision: number;
}

const LABELS = String.raw`[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*`;
const SUFFIX = String.raw`(?:-(${LABELS}))?(?:\+${LABELS})?`;
const VERSION = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})${SUFFIX}$`);
const NUMBER = String.raw`(?:\d+|[xX*])`;
const COMPARISON = new RegExp(String.raw`^([!=<>~^]*)v?(${NUMBER}(?:\.${NUMBER}){0,2})${SUFFIX}$`);
const DIGITS = /^\d+$/;
const MAX_RANGE_LENGTH = 512;

export function parseVersion(text: string): Version | undefined {
  const [, numbers, prerelease] = VERSION.exec(text) ?? [];
  return numbers === undefined ? undefined : toVersion(numbers.split("."), prerelease);
}

function toVersion(numbers: readonly string[], prerelease: string | undefined): Version {
  return { numbers: [0, 1, 2].map((index) => BigInt(numbers[index] ?? 0)), prerelease: prerelease?.split(".") ?? [] };
}

const compare = <T>(a: T, b: T): number => Number(a > b) - Number(a < b);

/** Compares the first `count` numbers. */
function compareNumbers(a: Version, b: Version, count: number): number {
  const orders = a.numbers.slice(0, count).map((number, index) => compare(number, b.numbers[index] ?? 0n));
  return orders.find(Boolean) ?? 0;
}

function compareLabels(a: string, b: string | undefined): number {
  if (b === undefined) return 1;
  if (DIGITS.test(a) && DIGITS.test(b)) return compare(BigInt(a), BigInt(b));
  return compare(DIGITS.test(b), DIGITS.test(a)) || compare(a, b);
}

function comparePrereleases({ prerelease: a }: Version, { prerelease: b }: Version): number {
  if (a.length === 0 || b.length === 0) return compare(b.length, a.length);
  return a.map((label, index) => compareLabels(label, b[index])).find(Boolean) ?? compare(a.length, b.length);
}

export function compareVersions(a: Version, b: Version): number {
  return compareNumbers(a, b, 3) || comparePrereleases(a, b);
}

type Operator = (version: Version, bound: Bound) => boolean;

const isPartial = ({ precision }: Bound): boolean => precision === 1 || precision === 2;
const isAtLeast: Operator = (version, bound) => compareVersions(version, bound) >= 0;

const isAtMost: Operator = (version, bound) =>
  (bound.precision === 3 ? compareVersions(version, bound) : compareNumbers(version, bound, bound.precision || 2)) <= 0;

const isAbove: Operator = (version, bound) =>
  (isPartial(bound) ? compareNumbers(version, bound, bound.precision) : compareVersions(version, bound)) > 0;

const isInTilde: Operator = (version, bound) => {
  const isOpen = !isPartial(bound) && bound.numbers.every((number) => number === 0n);
  return isAtLeast(version, bound) && (isOpen || compareNumbers(version, bound, Math.min(bound.precision, 2)) === 0);
};

const isInCaret: Operator = (version, bound) => {
  const fixed = Math.min(bound.numbers.findIndex(Boolean) + 1 || 3, bound.precision || 3);
  return isAtLeast(version, bound) && compareNumbers(version, bound, fixed) === 0;
};

const isEqual: Operator = (version, bound) =>
  bound.precision === 3 ? compareVersions(version, bound) === 0 : isInTilde(version, bound);

const isUnequal: Operator = (version, bound) =>
  compareNumbers(version, bound, bound.precision || 3) !== 0 ||
  (bound.precision !== 1 && comparePrereleases(version, bound) !== 0);

const OPERATORS: Readonly<Record<string, Operator>> = {
  "": isEqual,
  "=": isEqual,
  "!=": isUnequal,
  ">": isAbove,
  "<": (version, bound) => !isAtLeast(version, bound),
  ">=": isAtLeast,
  "=>": isAtLeast,
  "<=": isAtMost,
  "=<": isAtMost,
  "~": isInTilde,
  "~>": isInTilde,
  "^": isInCaret,
};

function parseComparison(text: string): { operator: Operator; bound: Bound } | undefined {
  const [, sign = "", numbers, prerelease] = COMPARISON.exec(text) ?? [];
  const operator = OPERATORS[sign];
  if (numbers === undefined || !operator) return undefined;
  const given = numbers.replace(/[xX*].*/, "").match(/\d+/g) ?? [];
  return { operator, bound: { ...toVersion(given, prerelease), precision: given.length } };
}

/** Parses comparisons that must all hold. They admit pre-releases only if one of them names a pre-release. */
function parseConjunction(text: string): VersionRange | undefined {
  const words = text
    .replace(/([^\s,]+)\s+-\s+/g, ">=$1 <=")
    .replace(/([=<>~^])\s+/g, "$1")
    .trim()
    .split(/\s*,\s*|\s+/);
  const comparisons = words.flatMap((word) => parseComparison(word) ?? []);
  if (comparisons.length < words.length) return undefined;
  const takesPrereleases = comparisons.some(({ bound }) => bound.prerelease.length > 0);
  return (version) =>
    (takesPrereleases || version.prerelease.length === 0) &&
    comparisons.every(({ operator, bound }) => operator(version, bound));
}

export function parseRange(text: string): VersionRange | undefined {
  if (text.length > MAX_RANGE_LENGTH) return undefined;
  const choices = text.split("||").map(parseConjunction);
  return choices.includes(undefined) ? undefined : (version) => choices.some((holds) => holds?.(version));
}

/** The text of the highest version in a range. Of equal ones, the first wins. */
export function findHighest(texts: readonly string[], range: VersionRange): string | undefined {
  let highest: { text: string; version: Version } | undefined;
  for (const text of texts) {
    const version = parseVersion(text);
    if (version && range(version) && (!highest || compareVersions(version, highest.version) > 0)) {
      highest = { text, version };
    }
  }
  return highest?.text;
}
