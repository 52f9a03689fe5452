import { hash } from "node:crypto";
import { dump } from "js-yaml";
import { toJson } from "../../../resource/json.ts";
import { parseYaml } from "../../../source/parse.ts";
import { any, type Functions, fixed, list, map, refuse, text } from "./define.ts";

/** Go escapes what HTML would read. */
function escaped(json: string): string {
  return json.replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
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
const hashing = (algorithm: string) => fixed([text], (value) => hash(algorithm, value));

export const ENCODINGS: Functions = {
  toJson: fixed([any], (value) => escaped(toJson(value))),
  toPrettyJson: fixed([any], (value) => escaped(toJson(value, 2))),
  toRawJson: fixed([any], (value) => toJson(value)),
  fromJson: fixed([text], fromJson),
  mustFromJson: fixed([text], (json) => fromJson(json) ?? refuse("that is not JSON")),
  toYaml: fixed([any], toYaml),
  fromYaml: fixed([text], (yaml) => map(fromYaml(yaml) ?? {})),
  fromYamlArray: fixed([text], (yaml) => list(fromYaml(yaml) ?? [])),
  b64enc: fixed([text], (value) => Buffer.from(value).toString("base64")),
  b64dec: fixed([text], (value) => Buffer.from(value, "base64").toString()),
  sha1sum: hashing("sha1"),
  sha256sum: hashing("sha256"),
  sha512sum: hashing("sha512"),
};
