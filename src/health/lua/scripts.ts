/** Users' health scripts: how argocd-cm holds them. */

import { FairleadError } from "../../core/errors.ts";
import { getIn, isFields } from "../../core/json.ts";
import { parseKindPattern } from "../../core/kinds.ts";

export interface HealthScript {
  /** A kind key such as `apps/Deployment`, or a glob of them. */
  readonly pattern: string;
  readonly text: string;
  readonly useOpenLibs: boolean;
  /** The script's key or file, as messages name it. */
  readonly name: string;
}

const PREFIX = "resource.customizations";
const SPLIT_KEY = /^resource\.customizations\.([^.]*)\.(.*)$/;
const OTHER_TYPES = ["actions", "ignoreDifferences", "ignoreResourceUpdates", "knownTypeFields"];

type ParseYaml = (text: string, name: string) => readonly unknown[];
/** One field or more of a pattern's script. */
type ScriptSetting = Pick<HealthScript, "pattern"> & Partial<HealthScript>;

/** The health scripts in an argocd-cm's data. A split key overrides the same field of the single key's entry. */
export function parseHealthScripts(data: Record<string, string>, file: string, parseYaml: ParseYaml): HealthScript[] {
  const where = `${file}: ${PREFIX}`;
  const [entries = {}] = parseYaml(data[PREFIX] ?? "", where);
  if (!isFields(entries)) throw new FairleadError("input", `${where} must be a mapping, with a key for each kind.`);
  const settings = [
    ...Object.entries(entries).map(([pattern, entry]) => parseEntry(pattern, entry, `${where}[${pattern}]`)),
    ...Object.entries(data).flatMap(([key, value]) => parseSplitKey(key, value, `${file}: ${key}`) ?? []),
  ];
  const scripts = new Map<string, HealthScript>();
  for (const setting of settings) {
    const earlier = scripts.get(setting.pattern) ?? { text: "", name: "", useOpenLibs: false };
    scripts.set(setting.pattern, { ...earlier, ...setting });
  }
  return [...scripts.values()].filter(({ text }) => text !== "");
}

function parseEntry(pattern: string, entry: unknown, name: string): ScriptSetting {
  const text = getIn(entry, "health.lua") ?? "";
  if (!isFields(entry ?? {}) || typeof text !== "string") {
    throw new FairleadError("input", `${name} must be a mapping, with the script's text as its health.lua.`);
  }
  const useOpenLibs = parseFlag(getIn(entry, "health.lua.useOpenLibs") ?? false, `${name}: health.lua.useOpenLibs`);
  return { pattern, text, name, useOpenLibs };
}

function parseSplitKey(key: string, value: string, name: string): ScriptSetting | undefined {
  const [, type, kind = ""] = SPLIT_KEY.exec(key) ?? [];
  if (type === undefined || OTHER_TYPES.includes(type)) return undefined;
  const pattern = parseKindPattern(key, kind, name);
  if (type === "health") return { pattern, text: value, name };
  if (type === "useOpenLibs") return { pattern, useOpenLibs: parseFlag(value, name) };
  const known = ["health", "useOpenLibs", ...OTHER_TYPES].join(", ");
  throw new FairleadError("input", `${name} has the unknown type "${type}". The types are ${known}.`);
}

function parseFlag(value: unknown, name: string): boolean {
  const word = String(value).trim();
  if (/^(1|t|true)$/i.test(word)) return true;
  if (/^(0|f|false)$/i.test(word)) return false;
  throw new FairleadError("input", `${name} must be true or false.`);
}
