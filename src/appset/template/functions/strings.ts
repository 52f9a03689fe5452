import { posix } from "node:path";
import { normalized, slugOf } from "../../names.ts";
import { checkedLength } from "../budget.ts";
import { present, show } from "../values.ts";
import { any, count, type Functions, fixed, flag, refuse, text } from "./define.ts";

const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);
const numbered = (parts: readonly string[]) => Object.fromEntries(parts.map((part, index) => [`_${index}`, part]));
const cleaned = (path: string): string => posix.normalize(path).replace(/(?<=.)\/$/, "");

/** With a joint for each space, `-` and `_`, and before each capital that starts a word. */
function jointed(value: string, joint: string): string {
  return value.replace(/[\s_-]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])/g, joint).toLowerCase();
}

function trimmed(characters: string, value: string): string {
  const all = [...value];
  const stays = (character: string): boolean => !characters.includes(character);
  return all.slice(Math.max(all.findIndex(stays), 0), all.findLastIndex(stays) + 1).join("");
}

function replaced(old: string, fresh: string, value: string): string {
  checkedLength(value.split(old).length * (fresh.length - old.length));
  return value.replaceAll(old, () => fresh);
}

function splitInto(separator: string, most: number, value: string): string[] {
  const parts = value.split(separator);
  if (most < 0 || parts.length <= most) return parts;
  return most === 0 ? [] : [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)];
}

function indented(width: number, value: string): string {
  const margin = " ".repeat(width);
  return margin + replaced("\n", `\n${margin}`, value);
}

function substring(start: number, end: number, value: string): string {
  const stop = end < 0 ? value.length : Math.min(end, value.length);
  return start > stop ? refuse("the start is past the end") : value.slice(Math.max(start, 0), stop);
}

function slugify(args: readonly unknown[]): string {
  const [longest = 50, keepsWords = true] = args.slice(0, -1);
  return slugOf(text(args.at(-1)), count(longest), flag(keepsWords));
}

export const STRINGS: Functions = {
  normalize: fixed([text], normalized),
  slugify,
  toString: fixed([any], show),
  lower: fixed([text], (value) => value.toLowerCase()),
  upper: fixed([text], (value) => value.toUpperCase()),
  title: fixed([text], (value) => value.replace(/[\p{L}\p{N}_]+/gu, capitalized)),
  snakecase: fixed([text], (value) => jointed(value, "_")),
  kebabcase: fixed([text], (value) => jointed(value, "-")),
  camelcase: fixed([text], (value) =>
    value
      .split(/[\s_-]/)
      .map(capitalized)
      .join(""),
  ),
  trim: fixed([text], (value) => value.trim()),
  trimAll: fixed([text, text], trimmed),
  trimPrefix: fixed([text, text], (start, value) => (value.startsWith(start) ? value.slice(start.length) : value)),
  trimSuffix: fixed([text, text], (end, value) => (end && value.endsWith(end) ? value.slice(0, -end.length) : value)),
  nospace: fixed([text], (value) => value.replace(/\s/g, "")),
  trunc: fixed([count, text], (length, value) => (length < 0 ? value.slice(length) : value.slice(0, length))),
  substr: fixed([count, count, text], substring),
  repeat: fixed([count, text], (times, value) => value.repeat(times)),
  replace: fixed([text, text, text], replaced),
  contains: fixed([text, text], (part, value) => value.includes(part)),
  hasPrefix: fixed([text, text], (start, value) => value.startsWith(start)),
  hasSuffix: fixed([text, text], (end, value) => value.endsWith(end)),
  cat: (args) => present(args).join(" "),
  join: fixed([text, any], (joint, items) => present([items].flat()).join(joint)),
  splitList: fixed([text, text], (separator, value) => value.split(separator)),
  split: fixed([text, text], (separator, value) => numbered(value.split(separator))),
  splitn: fixed([text, count, text], (separator, most, value) => numbered(splitInto(separator, most, value))),
  quote: (args) =>
    present(args)
      .map((each) => JSON.stringify(each))
      .join(" "),
  squote: (args) =>
    present(args)
      .map((each) => `'${each}'`)
      .join(" "),
  indent: fixed([count, text], indented),
  nindent: fixed([count, text], (width, value) => `\n${indented(width, value)}`),

  base: fixed([text], (path) => posix.basename(path) || (path ? "/" : ".")),
  dir: fixed([text], (path) => cleaned(path.slice(0, path.lastIndexOf("/") + 1))),
  ext: fixed([text], (path) => /\.[^./]*$/.exec(path)?.[0] ?? ""),
  clean: fixed([text], cleaned),
  isAbs: fixed([text], posix.isAbsolute),
};
