/** How a function states what it takes. As in Go, a value of another type is an error, and so is one that is absent. */
import { FairleadError } from "../../../core/errors.ts";
import { type Fields, isFields } from "../../../core/json.ts";
import { getGoKind, isNil } from "../values.ts";

export type TemplateFunction = (args: readonly unknown[]) => unknown;
export type TemplateFunctions = Readonly<Record<string, TemplateFunction>>;

type Take<T> = (value: unknown) => T;
type Takes<A extends unknown[]> = { readonly [K in keyof A]: Take<A[K]> };

const LARGEST_COUNT = 100_000;

export function refuse(problem: string): never {
  throw new FairleadError("input", problem);
}

function refuseType(wanted: string, value: unknown): never {
  return refuse(`it needs ${wanted}, and got ${isNil(value) ? "no value" : `a ${getGoKind(value)}`}`);
}

export const any: Take<unknown> = (value) => value;
export const text: Take<string> = (value) => (typeof value === "string" ? value : refuseType("a string", value));
export const flag: Take<boolean> = (value) => (typeof value === "boolean" ? value : refuseType("true or false", value));
export const list: Take<readonly unknown[]> = (value) => (Array.isArray(value) ? value : refuseType("a list", value));
export const map: Take<Fields> = (value) => (isFields(value) ? value : refuseType("a map", value));

/** Takes a length or an index. */
export const count: Take<number> = (value) => {
  if (!Number.isInteger(value)) return refuseType("a whole number", value);
  return Math.abs(Number(value)) <= LARGEST_COUNT ? Number(value) : refuse(`a count may be at most ${LARGEST_COUNT}`);
};

/** Takes a number. Sprig's arithmetic takes anything, and what is no number counts as 0. */
export const number: Take<number> = (value) => (typeof value === "object" ? 0 : Number(value) || 0);
export const integer: Take<number> = (value) => Math.trunc(number(value));

export function fixed<A extends unknown[]>(takes: Takes<A>, body: (...args: A) => unknown): TemplateFunction {
  return (args) => {
    if (args.length !== takes.length) refuse(`it takes ${takes.length} arguments, and got ${args.length}`);
    return body(...(takes.map((take, index) => take(args[index])) as A));
  };
}

export function variadic<T>(take: Take<T>, body: (items: T[]) => unknown): TemplateFunction {
  return (args) => body(args.map(take));
}

/** Defines a function that takes one argument, and any number of others after it. */
export function headed<H, T>(head: Take<H>, take: Take<T>, body: (first: H, rest: T[]) => unknown): TemplateFunction {
  return ([first, ...rest]) => body(head(first), rest.map(take));
}
