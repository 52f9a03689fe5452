/** Parses and evaluates the JSONPath of a `waitFor` annotation. */
import { getFields, getIn, getList, toJson } from "../../core/json.ts";

/** The steps of a path. A `deep` one applies at every depth, as after `..`. */
type JsonPath = readonly { readonly deep: boolean; readonly selectors: readonly Selector[] }[];

/** Finds values from the current one, or from the root. */
type Query = (value: unknown, walk: PathWalk) => readonly unknown[];
/** A map's key, or any other way to select from a value. */
type Selector = string | Query;
type Filter = (item: unknown, walk: PathWalk) => boolean;

const NAME = /(?:\\.|[^\s.,[\]{}()$@*'"=!<>&|\\])+/y;
const QUOTED = /\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/y;
const INTEGER = /\s*-?\d+/y;
const CONSTANT = /\s*(?:-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false|null)/y;
const DEEPEST_NESTING = 32;

const MOST_STEPS = 250_000;
const CHARACTERS_A_STEP = 16;

export class PathTooCostlyError extends Error {}

/** The evaluation of paths on one object. It counts steps, as each step of a path can multiply the values. */
export class PathWalk {
  readonly root: unknown;
  #left = MOST_STEPS;

  constructor(root: unknown) {
    this.root = root;
  }

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw new PathTooCostlyError(`more than ${MOST_STEPS.toLocaleString("en-US")} steps`);
  }
}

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
  return (item, walk) => selectJsonPath(path, start === "@" ? item : walk.root, walk);
}

function parseLiteral(cursor: Cursor): Query {
  const value = parseQuoted(cursor) ?? JSON.parse(cursor.need(CONSTANT, "a path or a value"));
  return () => [value];
}

function parseSimpleFilter(cursor: Cursor, depth: number): Filter {
  if (depth > DEEPEST_NESTING) cursor.fail("less nesting");
  if (cursor.take(/\s*!/y)) {
    const test = parseSimpleFilter(cursor, depth + 1);
    return (item, walk) => !test(item, walk);
  }
  if (cursor.take(/\s*\(/y)) {
    const test = parseFilter(cursor, depth + 1);
    cursor.need(/\s*\)/y, '")"');
    return test;
  }
  const path = parseSubpath(cursor, depth + 1);
  const left = path ?? parseLiteral(cursor);
  const operator = cursor.take(/\s*(?:[=!<>]=|[<>])/y);
  if (!operator) return path ? (item, walk) => path(item, walk).length > 0 : cursor.fail("a comparison");
  const right = parseSubpath(cursor, depth + 1) ?? parseLiteral(cursor);
  return (item, walk) => {
    // As in kubectl, an item that lacks the field passes no comparison, not even `!=`.
    const [lefts, rights] = [left(item, walk), right(item, walk)];
    return lefts.length === 1 && rights.length === 1 && compare(lefts[0], operator, rights[0], walk);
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
  return (item, walk) => alternatives.some((tests) => tests.every((test) => test(item, walk)));
}

function parseSelector(cursor: Cursor, depth: number): Selector {
  if (cursor.take(/\s*\*/y)) return getChildren;
  if (cursor.take(/\s*\?/y)) {
    const test = parseFilter(cursor, depth);
    return (value, walk) => getChildren(value, walk).filter((item) => test(item, walk));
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
  return (value, walk) => getChildren(getList(value), walk).slice(from, to).filter(isOnStep);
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
function getChildren(value: unknown, walk: PathWalk): readonly unknown[] {
  const keys = Array.isArray(value) ? undefined : Object.keys(getFields(value)).sort();
  const children = keys?.map((key) => getIn(value, key)) ?? getList(value);
  walk.spend(children.length);
  return children;
}

function listDescendants(value: unknown, walk: PathWalk, found: unknown[] = []): unknown[] {
  found.push(value);
  for (const child of getChildren(value, walk)) listDescendants(child, walk, found);
  return found;
}

function compare(left: unknown, operator: string, right: unknown, walk: PathWalk): boolean {
  const [leftText, rightText] = [toJson(left), toJson(right)];
  walk.spend(1 + (leftText.length + rightText.length) / CHARACTERS_A_STEP);
  if (operator === "==" || operator === "!=") return (leftText === rightText) === (operator === "==");
  if (typeof left !== typeof right || (typeof left !== "number" && typeof left !== "string")) return false;
  if (left === right) return operator.endsWith("=");
  return left < (right as typeof left) === operator.startsWith("<");
}

/** Every value that the path leads to. What is absent or of another shape gives none. */
export function selectJsonPath(path: JsonPath, start: unknown, walk = new PathWalk(start)): unknown[] {
  const select = (value: unknown, selector: Selector) => {
    walk.spend(1);
    return typeof selector === "string" ? [getIn(getFields(value), selector)] : selector(value, walk);
  };
  walk.spend(1 + path.length);
  let values = [start];
  for (const { deep, selectors } of path) {
    values = (deep ? values.flatMap((value) => listDescendants(value, walk)) : values)
      .flatMap((value) => selectors.flatMap((selector) => select(value, selector)))
      .filter((value) => value !== undefined);
  }
  return values;
}
