/** Functions that print, encode, decode and hash values. */

import { hash } from "node:crypto";
import { dump } from "js-yaml";
import { toJson } from "../../../core/json.ts";
import { parseYaml } from "../../../source/parse/manifests.ts";
import { formatValue, getGoKind, isNil } from "../values.ts";
import { any, count, fixed, headed, list, map, refuse, type TemplateFunctions, text } from "./define.ts";

const VERB = /%([-+0]*)(\d*)(?:\.(\d+))?(.?)/gs;

function formatVerb(verb: string, value: unknown, precision: number | undefined): string {
  const isNumber = getGoKind(value) === "float64";
  if (verb === "v" || (verb === "t" && typeof value === "boolean")) return formatValue(value);
  if (verb === "s" && !isNil(value)) return formatValue(value).slice(0, precision);
  if (verb === "q" && !isNil(value)) return JSON.stringify(formatValue(value));
  if (verb === "d" && isNumber) return String(value);
  if (verb === "f" && isNumber) return Number(value).toFixed(precision ?? 6);
  if (verb === "x") return isNumber ? Number(value).toString(16) : Buffer.from(text(value)).toString("hex");
  // Go would print its complaint into the result.
  return refuse(`%${verb} cannot print ${isNil(value) ? "a value that is absent" : `a ${getGoKind(value)}`}`);
}

function printf(format: string, args: readonly unknown[]): string {
  const left = args.toReversed();
  const result = format.replace(VERB, (_, flags: string, width: string, digits: string | undefined, verb: string) => {
    if (verb === "%") return verb;
    const value = left.pop();
    const body = formatVerb(verb, value, digits === undefined ? undefined : Number(digits));
    const signed = flags.includes("+") && "df".includes(verb) && Number(value) >= 0 ? `+${body}` : body;
    const length = count(Number(width));
    if (flags.includes("-")) return signed.padEnd(length);
    if (!flags.includes("0")) return signed.padStart(length);
    const [sign = ""] = (typeof value === "number" && /^[-+]/.exec(signed)) || [];
    return sign + signed.slice(sign.length).padStart(length - sign.length, "0");
  });
  return left.length > 0 ? refuse("it has more arguments than verbs") : result;
}

/** Go's `print`. A space goes between two values only if neither is a string. */
function print(args: readonly unknown[]): string {
  const isSpaced = (index: number) =>
    index > 0 && args.slice(index - 1, index + 1).every((each) => typeof each !== "string");
  return args.map((each, index) => (isSpaced(index) ? " " : "") + formatValue(each)).join("");
}

/** Escapes what HTML would read, as Go's JSON encoder does. */
function escapeHtml(json: string): string {
  return json.replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
}

/** Go's `url.QueryEscape`. */
export function escapeQuery(value: string): string {
  return new URLSearchParams({ "": value }).toString().slice(1).replaceAll("*", "%2A").replaceAll("%7E", "~");
}

function fromJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function toYaml(value: unknown): string {
  const options = { sortKeys: true, noArrayIndent: true, lineWidth: -1, quotingType: '"' } as const;
  return dump(JSON.parse(toJson(value)), options).replace(/\n$/, "");
}

const fromYaml = (yaml: string): unknown => parseYaml(yaml, "its text")[0];
const defineHash = (algorithm: string) => fixed([text], (value) => hash(algorithm, value));

export const FORMATS: TemplateFunctions = {
  print,
  println: (args) => `${args.map(formatValue).join(" ")}\n`,
  printf: headed(text, any, printf),
  urlquery: (args) => escapeQuery(print(args)),
  toJson: fixed([any], (value) => escapeHtml(toJson(value))),
  toPrettyJson: fixed([any], (value) => escapeHtml(toJson(value, 2))),
  toRawJson: fixed([any], (value) => toJson(value)),
  fromJson: fixed([text], fromJson),
  mustFromJson: fixed([text], (json) => fromJson(json) ?? refuse("that is not JSON")),
  toYaml: fixed([any], toYaml),
  fromYaml: fixed([text], (yaml) => map(fromYaml(yaml) ?? {})),
  fromYamlArray: fixed([text], (yaml) => list(fromYaml(yaml) ?? [])),
  b64enc: fixed([text], (value) => Buffer.from(value).toString("base64")),
  b64dec: fixed([text], (value) => Buffer.from(value, "base64").toString()),
  sha1sum: defineHash("sha1"),
  sha256sum: defineHash("sha256"),
  sha512sum: defineHash("sha512"),
};
