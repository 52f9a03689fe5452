import { FairleadError } from "../../resource/errors.ts";
import { parseKindKey } from "../../resource/identity.ts";
import { at, isFields } from "../../resource/json.ts";
import { kindPatternOf } from "../../resource/kind-pattern.ts";
import { checkedRule } from "./check.ts";
import type { IgnoreRule } from "./rule.ts";

const SINGLE_KEY = "resource.customizations";
const SPLIT_PREFIX = `${SINGLE_KEY}.ignoreDifferences.`;

type ParseYaml = (text: string, name: string) => readonly unknown[];

/** The rules in an argocd-cm's data. A split key replaces the single key's entry for the same kind. */
export function rulesInConfig(
  data: Readonly<Record<string, string>>,
  file: string,
  parseYaml: ParseYaml,
): IgnoreRule[] {
  const where = `${file}: ${SINGLE_KEY}`;
  const [entries = {}] = parseYaml(data[SINGLE_KEY] ?? "", where);
  if (!isFields(entries)) throw new FairleadError("input", `${where} must be a mapping, with a key for each kind.`);
  const settings = new Map<string, { readonly value: unknown; readonly name: string }>();
  for (const [pattern, entry] of Object.entries(entries)) {
    settings.set(pattern, { value: at(entry, "ignoreDifferences"), name: `${where}[${pattern}].ignoreDifferences` });
  }
  for (const [key, value] of Object.entries(data)) {
    const name = `${file}: ${key}`;
    if (!key.startsWith(SPLIT_PREFIX)) continue;
    settings.set(kindPatternOf(key, key.slice(SPLIT_PREFIX.length), name), { value, name });
  }
  return [...settings].flatMap(([pattern, { value, name }]) => {
    const fields = typeof value === "string" ? parseYaml(value, name)[0] : value;
    if (fields === undefined || fields === null) return [];
    return checkedRule(isFields(fields) ? { ...fields, ...parseKindKey(pattern) } : fields, name);
  });
}
