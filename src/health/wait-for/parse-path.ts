/** A parsed JSONPath. It is plain data, as a plan must be. */
export type JsonPath = readonly Step[];

export interface Step {
  /** Whether it applies at every depth, as after `..`. */
  readonly deep: boolean;
  readonly selectors: readonly Selector[];
}

export type Selector =
  | { readonly is: "key"; readonly key: string }
  | { readonly is: "index"; readonly index: number }
  | { readonly is: "slice"; readonly from?: number; readonly to?: number; readonly by: number }
  | { readonly is: "wildcard" }
  | { readonly is: "filter"; readonly test: Test };

export type Operator = "==" | "!=" | "<" | "<=" | ">" | ">=";

export type Test =
  | { readonly is: "any" | "all"; readonly tests: readonly Test[] }
  | { readonly is: "not"; readonly test: Test }
  | { readonly is: "exists"; readonly operand: Operand }
  | { readonly is: "comparison"; readonly operator: Operator; readonly left: Operand; readonly right: Operand };

export type Operand =
  | { readonly is: "literal"; readonly value: string | number | boolean | null }
  | { readonly is: "path"; readonly from: "item" | "root"; readonly path: JsonPath };

const NAME = /(?:\\.|[^\s.,[\]{}()$@*'"=!<>&|\\])+/y;
const QUOTED = /\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/y;
const INTEGER = /\s*-?\d+/y;
const CONSTANT = /\s*(?:-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false|null)/y;
const DEEPEST_NESTING = 32;

class Cursor {
  private readonly text: string;
  private position = 0;

  constructor(text: string) {
    this.text = text;
  }

  /** Moves past a match of a sticky pattern, and gives it without the spaces before it. */
  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const [match] = pattern.exec(this.text) ?? [];
    this.position += match?.length ?? 0;
    return match?.trimStart();
  }

  need(pattern: RegExp, what: string): string {
    return this.take(pattern) ?? this.fail(what);
  }

  fail(what: string): never {
    const rest = this.text.slice(this.position).trim();
    throw new SyntaxError(`${what} is expected at ${rest ? JSON.stringify(rest) : "the end"}`);
  }
}

const withoutEscapes = (text: string): string => text.replace(/\\(.)/g, "$1");

function readQuoted(cursor: Cursor): string | undefined {
  const quoted = cursor.take(QUOTED);
  return quoted && withoutEscapes(quoted.slice(1, -1));
}

function readInteger(cursor: Cursor): number | undefined {
  const digits = cursor.take(INTEGER);
  return digits === undefined ? undefined : Number(digits);
}

function readOperand(cursor: Cursor, depth: number): Operand {
  const start = cursor.take(/\s*[@$]/y);
  if (start) return { is: "path", from: start === "@" ? "item" : "root", path: readSteps(cursor, depth) };
  return { is: "literal", value: readQuoted(cursor) ?? JSON.parse(cursor.need(CONSTANT, "a path or a value")) };
}

function readSimpleTest(cursor: Cursor, depth: number): Test {
  if (depth > DEEPEST_NESTING) cursor.fail("less nesting");
  if (cursor.take(/\s*!/y)) return { is: "not", test: readSimpleTest(cursor, depth + 1) };
  if (cursor.take(/\s*\(/y)) {
    const test = readTest(cursor, depth + 1);
    cursor.need(/\s*\)/y, '")"');
    return test;
  }
  const left = readOperand(cursor, depth + 1);
  const operator = cursor.take(/\s*(?:[=!<>]=|[<>])/y) as Operator | undefined;
  if (operator) return { is: "comparison", operator, left, right: readOperand(cursor, depth + 1) };
  return left.is === "path" ? { is: "exists", operand: left } : cursor.fail("a comparison");
}

function readList<T>(cursor: Cursor, separator: RegExp, readItem: () => T): T[] {
  const items = [readItem()];
  while (cursor.take(separator)) items.push(readItem());
  return items;
}

function readTest(cursor: Cursor, depth: number): Test {
  const readAll = (): Test => ({ is: "all", tests: readList(cursor, /\s*&&/y, () => readSimpleTest(cursor, depth)) });
  return { is: "any", tests: readList(cursor, /\s*\|\|/y, readAll) };
}

function readSelector(cursor: Cursor, depth: number): Selector {
  if (cursor.take(/\s*\*/y)) return { is: "wildcard" };
  if (cursor.take(/\s*\?/y)) return { is: "filter", test: readTest(cursor, depth) };
  const key = readQuoted(cursor);
  if (key !== undefined) return { is: "key", key };
  const from = readInteger(cursor);
  if (!cursor.take(/\s*:/y)) return { is: "index", index: from ?? cursor.fail("an index, a quoted key or a filter") };
  const to = readInteger(cursor);
  const by = (cursor.take(/\s*:/y) ? readInteger(cursor) : undefined) ?? 1;
  return by > 0 ? { is: "slice", from, to, by } : cursor.fail("a step above 0");
}

function readSteps(cursor: Cursor, depth: number): Step[] {
  const steps: Step[] = [];
  for (;;) {
    const opening = cursor.take(/\.{0,2}\[|\.\.?/y);
    if (!opening) return steps;
    const deep = opening.startsWith("..");
    if (opening.endsWith("[")) {
      steps.push({ deep, selectors: readList(cursor, /\s*,/y, () => readSelector(cursor, depth)) });
      cursor.need(/\s*\]/y, '"]"');
    } else if (cursor.take(/\*/y)) steps.push({ deep, selectors: [{ is: "wildcard" }] });
    else steps.push({ deep, selectors: [{ is: "key", key: withoutEscapes(cursor.need(NAME, "a field's name")) }] });
  }
}

/**
 * Reads what stands between the braces of `kubectl -o jsonpath`, or throws a `SyntaxError`. Filters may also have
 * `&&`, `||`, `!` and no parentheses, as in RFC 9535, which Pulumi follows.
 */
export function parsePath(text: string): JsonPath {
  const cursor = new Cursor(text.trim());
  cursor.take(/[$@]/y);
  const path = readSteps(cursor, 0);
  if (path.length === 0 || cursor.take(/$/y) === undefined) cursor.fail('"." or "["');
  return path;
}
