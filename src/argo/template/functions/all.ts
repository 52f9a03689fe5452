/*
 * Go's own functions, and those of Sprig and Argo CD that give the same result each time. No library is used, since
 * none keeps to Go's results, and a name that comes out differently would replace an Application.
 */
import { capitalize } from "../../../core/wording.ts";
import { COLLECTIONS } from "./collections.ts";
import type { TemplateFunction } from "./define.ts";
import { FORMATS } from "./formats.ts";
import { LOGIC } from "./logic.ts";
import { PATTERNS, STRINGS } from "./strings.ts";

const PLAIN = Object.entries({ ...LOGIC, ...STRINGS, ...COLLECTIONS, ...PATTERNS, ...FORMATS });

const toMustName = (name: string): string => `must${capitalize(name)}`;

/** Every function, by name. A `must` form differs only in how it fails, and any failure ends a template. */
export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map([
  ...PLAIN.map(([name, body]) => [toMustName(name), body] as const),
  ...PLAIN,
]);

/** The functions that change their first argument. */
export const MUTATORS = ["set", "unset", "merge", "mergeOverwrite"].flatMap((name) => [name, toMustName(name)]);

const ENCODERS = /^(?:(?:to|mustTo)\w*(?:Json|Yaml)|quote|n?indent)$/;

/** Whether a call makes text that is meant to be read as YAML. */
export function isEncoding(name: string, [format]: readonly unknown[], result: unknown): boolean {
  // It escapes nothing.
  if (name === "squote") return /^'(?:[^'\n]|'')*'$/.test(String(result));
  return ENCODERS.test(name) || (name === "printf" && format === "%q");
}

/** The characters or items that no function takes long on, but for those with a regular expression. */
const SMALL_INPUT = 2000;

/** Whether one call may take far longer than reading its arguments would. */
export function mayTakeLong(name: string, args: readonly unknown[]): boolean {
  if (/^(?:r|mustR)egex/.test(name)) return true;
  if (/^(?:index|len|first|last|default|empty|not|and|or)$/.test(name)) return false;
  const measure = (each: unknown): number => (typeof each === "string" || Array.isArray(each) ? each.length : 1);
  return args.reduce((size: number, each) => size + measure(each), 0) > SMALL_INPUT;
}
