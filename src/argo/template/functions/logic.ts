/** Comparisons, defaults, types and arithmetic. */
import { isDeepStrictEqual } from "node:util";
import { parseRange, parseVersion } from "../../../core/semver.ts";
import { getGoKind, isEmpty, isNil } from "../values.ts";
import { any, fixed, flag, headed, integer, number, refuse, type TemplateFunctions, text, variadic } from "./define.ts";

function checkAlike(a: unknown, b: unknown): void {
  if (getGoKind(a) !== getGoKind(b) || typeof a === "object")
    refuse(`it cannot compare a ${getGoKind(a)} and a ${getGoKind(b)}`);
}

function equals(a: unknown, b: unknown): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  checkAlike(a, b);
  return a === b;
}

function defineComparison(holds: (order: number) => boolean) {
  return fixed([any, any], (a, b) => {
    checkAlike(a, b);
    const [left, right] = typeof a === "string" ? [a, text(b)] : [number(a), number(b)];
    return holds(Number(left > right) - Number(left < right));
  });
}

const divisor = (value: unknown): number => integer(value) || refuse("it cannot divide by 0");

function isInRange(range: string, given: string): boolean {
  const version = parseVersion(given) ?? refuse("the version is not valid");
  return (parseRange(range) ?? refuse("the range is not valid"))(version);
}

export const LOGIC: TemplateFunctions = {
  // The run stops at the first argument that decides these two.
  and: (args) => args.at(-1),
  or: (args) => args.at(-1),
  not: fixed([any], isEmpty),
  eq: headed(any, any, (a, others) => others.some((b) => equals(a, b))),
  ne: fixed([any, any], (a, b) => !equals(a, b)),
  lt: defineComparison((order) => order < 0),
  le: defineComparison((order) => order <= 0),
  gt: defineComparison((order) => order > 0),
  ge: defineComparison((order) => order >= 0),
  deepEqual: fixed([any, any], isDeepStrictEqual),
  semverCompare: fixed([text, text], isInRange),

  default: ([fallback, value]) => (isEmpty(value) ? fallback : value),
  empty: fixed([any], isEmpty),
  coalesce: (args) => args.find((each) => !isEmpty(each)),
  all: (args) => !args.some(isEmpty),
  any: (args) => !args.every(isEmpty),
  ternary: fixed([any, any, flag], (yes, no, condition) => (condition ? yes : no)),
  fail: fixed([text], refuse),
  kindOf: fixed([any], getGoKind),
  kindIs: fixed([text, any], (kind, value) => getGoKind(value) === kind),

  int: fixed([integer], any),
  int64: fixed([integer], any),
  float64: fixed([number], any),
  atoi: fixed([text], (digits) => (/^[-+]?\d+$/.test(digits) ? Number(digits) : 0)),
  add: variadic(integer, (terms) => terms.reduce((sum, term) => sum + term, 0)),
  add1: fixed([integer], (value) => value + 1),
  sub: fixed([integer, integer], (a, b) => a - b),
  mul: variadic(integer, (factors) => factors.reduce((product, factor) => product * factor, 1)),
  div: fixed([integer, divisor], (a, b) => Math.trunc(a / b)),
  mod: fixed([integer, divisor], (a, b) => a % b),
  max: headed(integer, integer, (first, rest) => Math.max(first, ...rest)),
  min: headed(integer, integer, (first, rest) => Math.min(first, ...rest)),
  floor: fixed([number], Math.floor),
  ceil: fixed([number], Math.ceil),
};
