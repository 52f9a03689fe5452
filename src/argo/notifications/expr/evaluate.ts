/** Evaluates an expression. As in expr, a key that is absent is nil, and a member of nil is an error. */
import { type Fields, getIn, isFields, isSameJson, toJson } from "../../../core/json.ts";
import { FUNCTIONS } from "../../template/functions/all.ts";
import { any, fixed, flag, list, refuse, type TemplateFunction, text } from "../../template/functions/define.ts";
import { GoDuration, GoTime, parseGoDuration, parseTime } from "../../template/time.ts";
import { formatValue, GoObject, isNil } from "../../template/values.ts";
import type { Expression } from "./parse.ts";

export interface ExpressionScope {
  readonly variables: Fields;
  readonly now: number;
  readonly item?: unknown;
}

/** What a chain gives from a `?.` that has met nil up to its end. */
const SKIPPED = Symbol("skipped");

const callShared = (name: string, ...args: unknown[]): unknown => FUNCTIONS.get(name)?.(args);
const numeric = (value: unknown): number => (typeof value === "number" ? value : refuse("it needs a number"));

const PLAIN_BUILTINS = new Map<string, TemplateFunction>(
  Object.entries({
    len: fixed([any], (value) => (typeof value === "string" ? [...value].length : callShared("len", value))),
    string: fixed([any], formatValue),
    int: fixed([any], (value) => callShared("int", value)),
    lower: fixed([text], (value) => value.toLowerCase()),
    upper: fixed([text], (value) => value.toUpperCase()),
    trim: fixed([text], (value) => value.trim()),
    split: fixed([text, text], (value, separator) => value.split(separator)),
    join: ([items, joint = ""]: readonly unknown[]) => list(items).map(text).join(text(joint)),
    hasPrefix: fixed([text, text], (value, start) => value.startsWith(start)),
    hasSuffix: fixed([text, text], (value, end) => value.endsWith(end)),
    first: fixed([list], (items) => items[0]),
    last: fixed([list], (items) => items.at(-1)),
    toJSON: fixed([any], (value) => toJson(value, 2)),
    date: fixed([text], parseTime),
    duration: fixed([text], parseGoDuration),
  }),
);

type ListBuiltin = (items: readonly unknown[], ask: (item: unknown) => unknown) => unknown;

const select: (...args: Parameters<ListBuiltin>) => unknown[] = (items, ask) => items.filter((each) => flag(ask(each)));

/** The builtins whose second argument is evaluated for each item of the first. */
const LIST_BUILTINS = new Map<string, ListBuiltin>([
  ["any", (items, ask) => items.some((each) => flag(ask(each)))],
  ["all", (items, ask) => items.every((each) => flag(ask(each)))],
  ["none", (items, ask) => !items.some((each) => flag(ask(each)))],
  ["find", (items, ask) => items.find((each) => flag(ask(each)))],
  ["one", (items, ask) => select(items, ask).length === 1],
  ["count", (items, ask) => select(items, ask).length],
  ["filter", select],
  ["map", (items, ask) => items.map(ask)],
]);

export const BUILTINS: readonly string[] = [...PLAIN_BUILTINS.keys(), ...LIST_BUILTINS.keys(), "now"];

const isTimed = (value: unknown): value is GoTime | GoDuration =>
  value instanceof GoTime || value instanceof GoDuration;

function isEqual(a: unknown, b: unknown): boolean {
  if (isTimed(a) && isTimed(b)) return a.milliseconds === b.milliseconds;
  return isNil(a) || isNil(b) ? isNil(a) && isNil(b) : isSameJson(a, b);
}

function compare(a: unknown, b: unknown): number {
  if (typeof a === "string") return Number(a > text(b)) - Number(a < text(b));
  return isTimed(a) && isTimed(b) ? a.milliseconds - b.milliseconds : numeric(a) - numeric(b);
}

function add(a: unknown, b: unknown): unknown {
  if (a instanceof GoTime) return a.call("Add", [b]);
  if (a instanceof GoDuration && b instanceof GoDuration) return new GoDuration(a.milliseconds + b.milliseconds);
  return typeof a === "string" ? a + text(b) : numeric(a) + numeric(b);
}

function multiply(a: unknown, b: unknown): unknown {
  if (a instanceof GoDuration) return new GoDuration(a.milliseconds * numeric(b));
  return b instanceof GoDuration ? multiply(b, a) : numeric(a) * numeric(b);
}

function isIn(item: unknown, holder: unknown): boolean {
  if (isFields(holder)) return getIn(holder, text(item)) !== undefined;
  return !isNil(holder) && list(holder).some((each) => isEqual(each, item));
}

const OPERATORS = new Map<string, (a: unknown, b: unknown) => unknown>([
  ["==", isEqual],
  ["!=", (a, b) => !isEqual(a, b)],
  ["<", (a, b) => compare(a, b) < 0],
  [">", (a, b) => compare(a, b) > 0],
  ["<=", (a, b) => compare(a, b) <= 0],
  [">=", (a, b) => compare(a, b) >= 0],
  ["in", isIn],
  ["contains", (a, b) => !isNil(a) && text(a).includes(text(b))],
  ["startsWith", (a, b) => !isNil(a) && text(a).startsWith(text(b))],
  ["endsWith", (a, b) => !isNil(a) && text(a).endsWith(text(b))],
  ["matches", (a, b) => !isNil(a) && callShared("regexMatch", b, a)],
  ["+", add],
  ["-", (a, b) => (a instanceof GoTime && b instanceof GoTime ? a.call("Sub", [b]) : add(a, multiply(b, -1)))],
  ["*", multiply],
  ["/", (a, b) => numeric(a) / numeric(b)],
  ["%", (a, b) => numeric(a) % numeric(b)],
]);

function getMember(holder: unknown, key: unknown): unknown {
  if (isNil(holder)) refuse(`${formatValue(key)} is asked of nil`);
  if (isFields(holder)) return getIn(holder, text(key));
  const [items, index] = [list(holder), numeric(key)];
  return index < items.length && index >= -items.length ? items.at(index) : refuse(`the list has no item ${index}`);
}

function callMethod(holder: unknown, name: string, args: readonly unknown[]): unknown {
  if (holder instanceof GoObject) return holder.call(name, args);
  const member = getIn(holder, name);
  return typeof member === "function" ? member(args) : refuse(`there is no function ${name} there`);
}

function evaluateBuiltin(name: string, args: readonly Expression[], scope: ExpressionScope): unknown {
  if (name === "now") return new GoTime(scope.now);
  const overList = LIST_BUILTINS.get(name);
  if (!overList) return PLAIN_BUILTINS.get(name)?.(args.map((each) => evaluate(each, scope)));
  const [items, predicate] = args;
  if (!items || !predicate) refuse(`${name} takes a list and a predicate`);
  return overList(list(evaluate(items, scope)), (item) => evaluate(predicate, { ...scope, item }));
}

function evaluateBinary(operator: string, left: unknown, getRight: () => unknown): unknown {
  if (operator === "and") return flag(left) && getRight();
  if (operator === "or") return flag(left) || getRight();
  return operator === "??" ? (left ?? getRight()) : OPERATORS.get(operator)?.(left, getRight());
}

export function evaluate(expression: Expression, scope: ExpressionScope): unknown {
  const run = (inner: Expression): unknown => evaluate(inner, scope);
  switch (expression.type) {
    case "literal":
      return expression.value;
    case "variable":
      return getIn(scope.variables, expression.name);
    case "item":
      return scope.item;
    case "list":
      return expression.items.map(run);
    case "member": {
      const holder = run(expression.of);
      const isSkipped = holder === SKIPPED || (expression.isOptional && isNil(holder));
      return isSkipped ? SKIPPED : getMember(holder, run(expression.key));
    }
    case "method": {
      const holder = run(expression.of);
      return holder === SKIPPED ? SKIPPED : callMethod(holder, expression.name, expression.args.map(run));
    }
    case "chain": {
      const value = run(expression.of);
      return value === SKIPPED ? null : value;
    }
    case "builtin":
      return evaluateBuiltin(expression.name, expression.args, scope);
    case "unary": {
      const { operator, operand } = expression;
      return operator === "not" ? !flag(run(operand)) : multiply(run(operand), operator === "-" ? -1 : 1);
    }
    case "binary":
      return evaluateBinary(expression.operator, run(expression.left), () => run(expression.right));
    case "conditional":
      return run(flag(run(expression.test)) ? expression.yes : expression.no);
  }
}
