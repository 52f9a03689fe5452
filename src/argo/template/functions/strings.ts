/** Functions on names, strings and paths, and regular expressions in Go's syntax, which take linear time. */

import { posix } from "node:path";
import { type Matcher, RE2JS } from "re2js";
import { capitalize } from "../../../core/wording.ts";
import { checkLength, formatNonNil, formatValue } from "../values.ts";
import { any, count, fixed, flag, refuse, type TemplateFunctions, text } from "./define.ts";

const LONGEST_NAME = 253;
const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export function isObjectName(text: string): boolean {
  return text.length <= LONGEST_NAME && NAME.test(text);
}

/** Argo CD's `normalize`. */
export function normalizeName(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^-a-z0-9.]/gu, "-")
    .slice(0, LONGEST_NAME)
    .replace(/^[-.]+|[-.]+$/g, "");
}

/** Argo CD's `slugify`, which may take a length and whether to keep words whole before its text. */
function slugify(args: readonly unknown[]): string {
  const [givenLength = 50, givenFlag = true] = args.slice(0, -1);
  const [value, longest, keepsWords] = [text(args.at(-1)), count(givenLength), flag(givenFlag)];
  const cut = normalizeName(value).slice(0, keepsWords ? undefined : longest);
  const slug = cut.replace(/[-.]+/g, "-").replace(/-$/, "");
  if (longest <= 0 || slug.length <= longest) return slug;
  const wordsEnd = slug.lastIndexOf("-", longest);
  return slug.slice(0, wordsEnd > 0 ? wordsEnd : longest);
}

const toNumberedMap = (parts: readonly string[]) => Object.fromEntries(parts.map((part, index) => [`_${index}`, part]));
const cleanPath = (path: string): string => posix.normalize(path).replace(/(?<=.)\/$/, "");

/** Joins the words in lower case, with a joint for each space, `-` and `_`, and before a word's first capital. */
function joinWords(value: string, joint: string): string {
  return value.replace(/[\s_-]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])/g, joint).toLowerCase();
}

function trimCharacters(characters: string, value: string): string {
  const all = [...value];
  const stays = (character: string): boolean => !characters.includes(character);
  return all.slice(Math.max(all.findIndex(stays), 0), all.findLastIndex(stays) + 1).join("");
}

function replaceText(old: string, fresh: string, value: string): string {
  checkLength(value.split(old).length * (fresh.length - old.length));
  return value.replaceAll(old, () => fresh);
}

function splitInto(separator: string, most: number, value: string): string[] {
  const parts = value.split(separator);
  if (most < 0 || parts.length <= most) return parts;
  return most === 0 ? [] : [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)];
}

function indent(width: number, value: string): string {
  const margin = " ".repeat(width);
  return margin + replaceText("\n", `\n${margin}`, value);
}

function sliceText(start: number, end: number, value: string): string {
  const stop = end < 0 ? value.length : Math.min(end, value.length);
  return start > stop ? refuse("the start is past the end") : value.slice(Math.max(start, 0), stop);
}

const defineQuote = (quote: (text: string) => string) => (args: readonly unknown[]) =>
  formatNonNil(args).map(quote).join(" ");

export const STRINGS: TemplateFunctions = {
  normalize: fixed([text], normalizeName),
  slugify,
  toString: fixed([any], formatValue),
  lower: fixed([text], (value) => value.toLowerCase()),
  upper: fixed([text], (value) => value.toUpperCase()),
  title: fixed([text], (value) => value.replace(/[\p{L}\p{N}_]+/gu, capitalize)),
  snakecase: fixed([text], (value) => joinWords(value, "_")),
  kebabcase: fixed([text], (value) => joinWords(value, "-")),
  camelcase: fixed([text], (value) =>
    value
      .split(/[\s_-]/)
      .map(capitalize)
      .join(""),
  ),
  trim: fixed([text], (value) => value.trim()),
  trimAll: fixed([text, text], trimCharacters),
  trimPrefix: fixed([text, text], (start, value) => (value.startsWith(start) ? value.slice(start.length) : value)),
  trimSuffix: fixed([text, text], (end, value) => (end && value.endsWith(end) ? value.slice(0, -end.length) : value)),
  nospace: fixed([text], (value) => value.replace(/\s/g, "")),
  trunc: fixed([count, text], (length, value) => (length < 0 ? value.slice(length) : value.slice(0, length))),
  substr: fixed([count, count, text], sliceText),
  repeat: fixed([count, text], (times, value) => value.repeat(times)),
  replace: fixed([text, text, text], replaceText),
  contains: fixed([text, text], (part, value) => value.includes(part)),
  hasPrefix: fixed([text, text], (start, value) => value.startsWith(start)),
  hasSuffix: fixed([text, text], (end, value) => value.endsWith(end)),
  cat: (args) => formatNonNil(args).join(" "),
  join: fixed([text, any], (joint, items) => formatNonNil([items].flat()).join(joint)),
  splitList: fixed([text, text], (separator, value) => value.split(separator)),
  split: fixed([text, text], (separator, value) => toNumberedMap(value.split(separator))),
  splitn: fixed([text, count, text], (separator, most, value) => toNumberedMap(splitInto(separator, most, value))),
  quote: defineQuote((each) => JSON.stringify(each)),
  squote: defineQuote((each) => `'${each}'`),
  indent: fixed([count, text], indent),
  nindent: fixed([count, text], (width, value) => `\n${indent(width, value)}`),

  base: fixed([text], (path) => posix.basename(path) || (path ? "/" : ".")),
  dir: fixed([text], (path) => cleanPath(path.slice(0, path.lastIndexOf("/") + 1))),
  ext: fixed([text], (path) => /\.[^./]*$/.exec(path)?.[0] ?? ""),
  clean: fixed([text], cleanPath),
  isAbs: fixed([text], posix.isAbsolute),
};

function pattern(value: unknown): RE2JS {
  const source = text(value);
  try {
    return RE2JS.compile(source);
  } catch {
    return refuse("the regular expression is not valid");
  }
}

/** The matches in a text. Go takes no empty match right after another match. */
function* findMatches(expression: RE2JS, value: string): Generator<Matcher> {
  const matcher = expression.matcher(value);
  for (let end = -1; matcher.find(); end = matcher.end()) if (matcher.end() !== end) yield matcher;
}

function replaceMatches(expression: RE2JS, value: string, replacement: (match: Matcher) => string): string {
  let [result, end] = ["", 0];
  for (const match of findMatches(expression, value)) {
    result += value.slice(end, match.start()) + replacement(match);
    end = match.end();
    checkLength(result.length);
  }
  return result + value.slice(end);
}

/** Replaces `$1`, `${1}` and `$name`. A group that does not exist stands for nothing. */
function expandGroups(template: string, expression: RE2JS, match: Matcher): string {
  return template.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    const group = /^\d+$/.test(name) ? Number(name) : expression.namedGroups()[name];
    return typeof group === "number" && group <= expression.groupCount() ? (match.group(group) ?? "") : "";
  });
}

function findAll(expression: RE2JS, value: string, most: number): string[] {
  const all = Array.from(findMatches(expression, value), (match) => match.group() ?? "");
  return most < 0 ? all : all.slice(0, most);
}

export const PATTERNS: TemplateFunctions = {
  regexMatch: fixed([pattern, text], (expression, value) => expression.test(value)),
  regexFind: fixed([pattern, text], (expression, value) => findAll(expression, value, 1)[0] ?? ""),
  regexFindAll: fixed([pattern, text, count], findAll),
  regexReplaceAll: fixed([pattern, text, text], (expression, value, template) =>
    replaceMatches(expression, value, (match) => expandGroups(template, expression, match)),
  ),
  regexReplaceAllLiteral: fixed([pattern, text, text], (expression, value, literal) =>
    replaceMatches(expression, value, () => literal),
  ),
  regexSplit: fixed([pattern, text, count], (expression, value, most) =>
    most === 0 ? [] : expression.split(value, most),
  ),
  regexQuoteMeta: fixed([text], RE2JS.quote),
};
