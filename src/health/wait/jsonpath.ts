/** Parses and evaluates the JSONPath of a `waitFor` annotation. */
import { isFields, toJson } from "../../core/json.ts";

/** A parsed JSONPath. It is plain data, as a plan must be. */
export type JsonPath = readonly PathStep[];

export interface PathStep {
  /** Whether it applies at every depth, as after `..`. */
  readonly deep: boolean;
  readonly selectors: readonly PathSelector[];
}

export type PathSelector =
  | { readonly is: "key"; readonly key: string }
  | { readonly is: "index"; readonly index: number }
  | { readonly is: "slice"; readonly from?: number; readonly to?: number; readonly by: number }
  | { readonly is: "wildcard" }
  | { readonly is: "filter"; readonly test: PathFilter };

export type PathOperator = "==" | "!=" | "<" | "<=" | ">" | ">=";

export type PathFilter =
  | { readonly is: "any" | "all"; readonly tests: readonly PathFilter[] }
  | { readonly is: "not"; readonly test: PathFilter }
  | { readonly is: "exists"; readonly operand: PathOperand }
  | {
      readonly is: "comparison";
      readonly operator: PathOperator;
      readonly left: PathOperand;
      readonly right: PathOperand;
    };

export type PathOperand =
  | { readonly is: "literal"; readonly value: string | number | boolean | null }
  | { readonly is: "path"; readonly from: "item" | "root"; readonly path: JsonPath };

const NAME = /(?:\\.|[^\s.,[\]{}()$@*'"=!<>&|\\])+/y;
const QUOTED = /\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/y;
const INTEGER = /\s*-?\d+/y;
const CONSTANT = /\s*(?:-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false|null)/y;
const DEEPEST_NESTING = 32;

class Cursor {
  readonly #text: string;
  #position = 0;

  constructor(text: string) {
    this.#text = text;
  }

  /** Moves past a match of a sticky pattern, and gives it without the spaces before it. */
  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#position;
    const [match] = pattern.exec(this.#text) ?? [];
    this.#position += match?.length ?? 0;
    return match?.trimStart();
  }

  need(pattern: RegExp, what: string): string {
    return this.take(pattern) ?? this.fail(what);
  }

  fail(what: string): never {
    const rest = this.#text.slice(this.#position).trim();
    throw new SyntaxError(`${what} is expected at ${rest ? JSON.stringify(rest) : "the end"}`);
  }
}

const withoutEscapes = (text: string): string => text.replace(/\\(.)/g, "$1");

function parseQuoted(cursor: Cursor): string | undefined {
  const quoted = cursor.take(QUOTED);
  return quoted && withoutEscapes(quoted.slice(1, -1));
}

function parseInteger(cursor: Cursor): number | undefined {
  const digits = cursor.take(INTEGER);
  return digits === undefined ? undefined : Number(digits);
}

function parseOperand(cursor: Cursor, depth: number): PathOperand {
  const start = cursor.take(/\s*[@$]/y);
  if (start) return { is: "path", from: start === "@" ? "item" : "root", path: parseSteps(cursor, depth) };
  return { is: "literal", value: parseQuoted(cursor) ?? JSON.parse(cursor.need(CONSTANT, "a path or a value")) };
}

function parseSimpleFilter(cursor: Cursor, depth: number): PathFilter {
  if (depth > DEEPEST_NESTING) cursor.fail("less nesting");
  if (cursor.take(/\s*!/y)) return { is: "not", test: parseSimpleFilter(cursor, depth + 1) };
  if (cursor.take(/\s*\(/y)) {
    const test = parseFilter(cursor, depth + 1);
    cursor.need(/\s*\)/y, '")"');
    return test;
  }
  const left = parseOperand(cursor, depth + 1);
  const operator = cursor.take(/\s*(?:[=!<>]=|[<>])/y) as PathOperator | undefined;
  if (operator) return { is: "comparison", operator, left, right: parseOperand(cursor, depth + 1) };
  return left.is === "path" ? { is: "exists", operand: left } : cursor.fail("a comparison");
}

function parseSeparated<T>(cursor: Cursor, separator: RegExp, parseItem: () => T): T[] {
  const items = [parseItem()];
  while (cursor.take(separator)) items.push(parseItem());
  return items;
}

function parseFilter(cursor: Cursor, depth: number): PathFilter {
  const parseAll = (): PathFilter => ({
    is: "all",
    tests: parseSeparated(cursor, /\s*&&/y, () => parseSimpleFilter(cursor, depth)),
  });
  return { is: "any", tests: parseSeparated(cursor, /\s*\|\|/y, parseAll) };
}

function parseSelector(cursor: Cursor, depth: number): PathSelector {
  if (cursor.take(/\s*\*/y)) return { is: "wildcard" };
  if (cursor.take(/\s*\?/y)) return { is: "filter", test: parseFilter(cursor, depth) };
  const key = parseQuoted(cursor);
  if (key !== undefined) return { is: "key", key };
  const from = parseInteger(cursor);
  if (!cursor.take(/\s*:/y)) return { is: "index", index: from ?? cursor.fail("an index, a quoted key or a filter") };
  const to = parseInteger(cursor);
  const by = (cursor.take(/\s*:/y) ? parseInteger(cursor) : undefined) ?? 1;
  return by > 0 ? { is: "slice", from, to, by } : cursor.fail("a step above 0");
}

function parseSteps(cursor: Cursor, depth: number): PathStep[] {
  const steps: PathStep[] = [];
  for (;;) {
    const opening = cursor.take(/\.{0,2}\[|\.\.?/y);
    if (!opening) return steps;
    const deep = opening.startsWith("..");
    if (opening.endsWith("[")) {
      steps.push({ deep, selectors: parseSeparated(cursor, /\s*,/y, () => parseSelector(cursor, depth)) });
      cursor.need(/\s*\]/y, '"]"');
    } else if (cursor.take(/\*/y)) steps.push({ deep, selectors: [{ is: "wildcard" }] });
    else steps.push({ deep, selectors: [{ is: "key", key: withoutEscapes(cursor.need(NAME, "a field's name")) }] });
  }
}

/**
 * Parses what stands between the braces of `kubectl -o jsonpath`, or throws a `SyntaxError`. Filters may also have
 * `&&`, `||`, `!` and no parentheses, as in RFC 9535, which Pulumi follows.
 */
export function parseJsonPath(text: string): JsonPath {
  const cursor = new Cursor(text.trim());
  cursor.take(/[$@]/y);
  const path = parseSteps(cursor, 0);
  if (path.length === 0 || cursor.take(/$/y) === undefined) cursor.fail('"." or "["');
  return path;
}

/** A list's items or a map's values. Those are in key order, so that the first does not depend on the server. */
function getChildren(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  return isFields(value)
    ? Object.keys(value)
        .sort()
        .map((key) => value[key])
    : [];
}

function withDescendants(value: unknown): unknown[] {
  return [value, ...getChildren(value).flatMap(withDescendants)];
}

function compare(left: unknown, operator: PathOperator, right: unknown): boolean {
  if (operator === "==" || operator === "!=") return (toJson(left) === toJson(right)) === (operator === "==");
  if (typeof left !== typeof right || (typeof left !== "number" && typeof left !== "string")) return false;
  if (left === right) return operator.endsWith("=");
  return left < (right as typeof left) === operator.startsWith("<");
}

function evaluateOperand(operand: PathOperand, item: unknown, root: unknown): unknown[] {
  if (operand.is === "literal") return [operand.value];
  return selectJsonPath(operand.path, operand.from === "item" ? item : root, root);
}

function matchesFilter(test: PathFilter, item: unknown, root: unknown): boolean {
  switch (test.is) {
    case "any":
      return test.tests.some((each) => matchesFilter(each, item, root));
    case "all":
      return test.tests.every((each) => matchesFilter(each, item, root));
    case "not":
      return !matchesFilter(test.test, item, root);
    case "exists":
      return evaluateOperand(test.operand, item, root).length > 0;
    case "comparison": {
      // As in kubectl, an item that lacks the field passes no comparison, not even `!=`.
      const [left, right] = [evaluateOperand(test.left, item, root), evaluateOperand(test.right, item, root)];
      return left.length === 1 && right.length === 1 && compare(left[0], test.operator, right[0]);
    }
  }
}

function applySelector(selector: PathSelector, value: unknown, root: unknown): readonly unknown[] {
  const items: readonly unknown[] = Array.isArray(value) ? value : [];
  switch (selector.is) {
    case "key":
      return isFields(value) && Object.hasOwn(value, selector.key) ? [value[selector.key]] : [];
    case "index":
      return [items.at(selector.index)];
    case "slice":
      return items.slice(selector.from, selector.to).filter((_, index) => index % selector.by === 0);
    case "wildcard":
      return getChildren(value);
    case "filter":
      return getChildren(value).filter((item) => matchesFilter(selector.test, item, root));
  }
}

/** Every value that the path leads to. What is absent or of another shape gives none. */
export function selectJsonPath(path: JsonPath, start: unknown, root: unknown = start): unknown[] {
  let values = [start];
  for (const { deep, selectors } of path) {
    values = (deep ? values.flatMap(withDescendants) : values)
      .flatMap((value) => selectors.flatMap((selector) => applySelector(selector, value, root)))
      .filter((value) => value !== undefined);
  }
  return values;
}
