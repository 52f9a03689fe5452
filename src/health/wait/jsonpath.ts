/** Parses and evaluates the JSONPath of a `waitFor` annotation. */
import { getFields, getIn, getList, toJson } from "../../core/json.ts";

/** The steps of a path. A `deep` one applies at every depth, as after `..`. */
type JsonPath = readonly { readonly deep: boolean; readonly selectors: readonly Selector[] }[];

/** Finds values from the current one, or from the root. */
type Query = (value: unknown, root: unknown) => readonly unknown[];
/** A map's key, or any other way to select from a value. */
type Selector = string | Query;
type Filter = (item: unknown, root: unknown) => boolean;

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

/** Parses a path from the item or from the root, if one is next. */
function parseSubpath(cursor: Cursor, depth: number): Query | undefined {
  const start = cursor.take(/\s*[@$]/y);
  if (!start) return undefined;
  const path = parseSteps(cursor, depth);
  return (item, root) => selectJsonPath(path, start === "@" ? item : root, root);
}

function parseLiteral(cursor: Cursor): Query {
  const value = parseQuoted(cursor) ?? JSON.parse(cursor.need(CONSTANT, "a path or a value"));
  return () => [value];
}

function parseSimpleFilter(cursor: Cursor, depth: number): Filter {
  if (depth > DEEPEST_NESTING) cursor.fail("less nesting");
  if (cursor.take(/\s*!/y)) {
    const test = parseSimpleFilter(cursor, depth + 1);
    return (item, root) => !test(item, root);
  }
  if (cursor.take(/\s*\(/y)) {
    const test = parseFilter(cursor, depth + 1);
    cursor.need(/\s*\)/y, '")"');
    return test;
  }
  const path = parseSubpath(cursor, depth + 1);
  const left = path ?? parseLiteral(cursor);
  const operator = cursor.take(/\s*(?:[=!<>]=|[<>])/y);
  if (!operator) return path ? (item, root) => path(item, root).length > 0 : cursor.fail("a comparison");
  const right = parseSubpath(cursor, depth + 1) ?? parseLiteral(cursor);
  return (item, root) => {
    // As in kubectl, an item that lacks the field passes no comparison, not even `!=`.
    const [lefts, rights] = [left(item, root), right(item, root)];
    return lefts.length === 1 && rights.length === 1 && compare(lefts[0], operator, rights[0]);
  };
}

function parseSeparated<T>(cursor: Cursor, separator: RegExp, parseItem: () => T): T[] {
  const items = [parseItem()];
  while (cursor.take(separator)) items.push(parseItem());
  return items;
}

function parseFilter(cursor: Cursor, depth: number): Filter {
  const parseAll = () => parseSeparated(cursor, /\s*&&/y, () => parseSimpleFilter(cursor, depth));
  const alternatives = parseSeparated(cursor, /\s*\|\|/y, parseAll);
  return (item, root) => alternatives.some((tests) => tests.every((test) => test(item, root)));
}

function parseSelector(cursor: Cursor, depth: number): Selector {
  if (cursor.take(/\s*\*/y)) return getChildren;
  if (cursor.take(/\s*\?/y)) {
    const test = parseFilter(cursor, depth);
    return (value, root) => getChildren(value).filter((item) => test(item, root));
  }
  return parseQuoted(cursor) ?? parseIndexOrSlice(cursor);
}

function parseIndexOrSlice(cursor: Cursor): Query {
  const from = parseInteger(cursor);
  if (!cursor.take(/\s*:/y)) {
    const index = from ?? cursor.fail("an index, a quoted key or a filter");
    return (value) => [getList(value).at(index)];
  }
  const to = parseInteger(cursor);
  const by = (cursor.take(/\s*:/y) ? parseInteger(cursor) : undefined) ?? 1;
  if (by <= 0) cursor.fail("a step above 0");
  const isOnStep = (_: unknown, index: number): boolean => index % by === 0;
  return (value) => getList(value).slice(from, to).filter(isOnStep);
}

function parseSteps(cursor: Cursor, depth: number): JsonPath {
  const steps: JsonPath[number][] = [];
  for (;;) {
    const opening = cursor.take(/\.{0,2}\[|\.\.?/y);
    if (!opening) return steps;
    const deep = opening.startsWith("..");
    if (opening.endsWith("[")) {
      steps.push({ deep, selectors: parseSeparated(cursor, /\s*,/y, () => parseSelector(cursor, depth)) });
      cursor.need(/\s*\]/y, '"]"');
    } else if (cursor.take(/\*/y)) steps.push({ deep, selectors: [getChildren] });
    else steps.push({ deep, selectors: [withoutEscapes(cursor.need(NAME, "a field's name"))] });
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
  const keys = Object.keys(getFields(value)).sort();
  return keys.map((key) => getIn(value, key));
}

function withDescendants(value: unknown): unknown[] {
  return [value, ...getChildren(value).flatMap(withDescendants)];
}

function compare(left: unknown, operator: string, right: unknown): boolean {
  if (operator === "==" || operator === "!=") return (toJson(left) === toJson(right)) === (operator === "==");
  if (typeof left !== typeof right || (typeof left !== "number" && typeof left !== "string")) return false;
  if (left === right) return operator.endsWith("=");
  return left < (right as typeof left) === operator.startsWith("<");
}

/** Every value that the path leads to. What is absent or of another shape gives none. */
export function selectJsonPath(path: JsonPath, start: unknown, root: unknown = start): unknown[] {
  const select = (value: unknown, selector: Selector) =>
    typeof selector === "string" ? [getIn(getFields(value), selector)] : selector(value, root);
  let values = [start];
  for (const { deep, selectors } of path) {
    values = (deep ? values.flatMap(withDescendants) : values)
      .flatMap((value) => selectors.flatMap((selector) => select(value, selector)))
      .filter((value) => value !== undefined);
  }
  return values;
}
