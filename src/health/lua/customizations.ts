import { FairleadError } from "../../resource/errors.ts";
import { at, isFields } from "../../resource/json.ts";
import { kindPatternOf } from "../../resource/kind-pattern.ts";
import type { HealthScript } from "./lookup.ts";

const PREFIX = "resource.customizations";
const SPLIT_KEY = /^resource\.customizations\.([^.]*)\.(.*)$/;
const OTHER_TYPES = ["actions", "ignoreDifferences", "ignoreResourceUpdates", "knownTypeFields"];

type Data = Readonly<Record<string, string>>;
type ParseYaml = (text: string, name: string) => readonly unknown[];
/** One field or more of a pattern's script. */
type Setting = Pick<HealthScript, "pattern"> & Partial<HealthScript>;

/** The health scripts in an argocd-cm's data. A split key overrides the same field of the single key's entry. */
export function scriptsInConfig(data: Data, file: string, parseYaml: ParseYaml): HealthScript[] {
  const where = `${file}: ${PREFIX}`;
  const [entries = {}] = parseYaml(data[PREFIX] ?? "", where);
  if (!isFields(entries)) throw new FairleadError("input", `${where} must be a mapping, with a key for each kind.`);
  const settings = [
    ...Object.entries(entries).map(([pattern, entry]) => settingOfEntry(pattern, entry, `${where}[${pattern}]`)),
    ...Object.entries(data).flatMap(([key, value]) => settingOfKey(key, value, `${file}: ${key}`) ?? []),
  ];
  const scripts = new Map<string, HealthScript>();
  for (const setting of settings) {
    const earlier = scripts.get(setting.pattern) ?? { text: "", name: "", useOpenLibs: false };
    scripts.set(setting.pattern, { ...earlier, ...setting });
  }
  return [...scripts.values()].filter(({ text }) => text !== "");
}

function settingOfEntry(pattern: string, entry: unknown, name: string): Setting {
  const text = at(entry, "health.lua") ?? "";
  if (!isFields(entry ?? {}) || typeof text !== "string") {
    throw new FairleadError("input", `${name} must be a mapping, with the script's text as its health.lua.`);
  }
  const useOpenLibs = flagOf(at(entry, "health.lua.useOpenLibs") ?? false, `${name}: health.lua.useOpenLibs`);
  return { pattern, text, name, useOpenLibs };
}

function settingOfKey(key: string, value: string, name: string): Setting | undefined {
  const [, type, kind = ""] = SPLIT_KEY.exec(key) ?? [];
  if (type === undefined || OTHER_TYPES.includes(type)) return undefined;
  const pattern = kindPatternOf(key, kind, name);
  if (type === "health") return { pattern, text: value, name };
  if (type === "useOpenLibs") return { pattern, useOpenLibs: flagOf(value, name) };
  const known = ["health", "useOpenLibs", ...OTHER_TYPES].join(", ");
  throw new FairleadError("input", `${name} has the unknown type "${type}". The types are ${known}.`);
}

function flagOf(value: unknown, name: string): boolean {
  const word = String(value).trim();
  if (/^(1|t|true)$/i.test(word)) return true;
  if (/^(0|f|false)$/i.test(word)) return false;
  throw new FairleadError("input", `${name} must be true or false.`);
}
