import { FairleadError } from "../../resource/errors.ts";
import { isFields } from "../../resource/json.ts";
import type { IgnoreRule } from "./rule.ts";

const TEXTS = ["group", "kind", "name", "namespace"];
const LISTS = ["jsonPointers", "jqPathExpressions", "managedFieldsManagers"];

const isText = (value: unknown) => typeof value === "string";

function problemOfField(key: string, value: unknown): string | undefined {
  if (TEXTS.includes(key)) return isText(value) ? undefined : `${key} must be a string`;
  if (!LISTS.includes(key)) return `"${key}" is not a field of a rule. It has ${[...TEXTS, ...LISTS].join(", ")}`;
  if (!Array.isArray(value) || !value.every(isText)) return `${key} must be a list of strings`;
  if (key !== "jsonPointers") return undefined;
  const wrong = value.find((pointer) => !pointer.startsWith("/") || /~(?![01])/.test(pointer));
  if (wrong === undefined) return undefined;
  return `"${wrong}" is not a JSON pointer. One starts with /, and writes a key's / as ~1 and its ~ as ~0`;
}

/** `name` is how an error names the rule. A field that YAML left empty counts as absent. */
export function checkedRule(rule: unknown, name: string): IgnoreRule {
  if (!isFields(rule)) throw new FairleadError("input", `${name} must be a mapping.`);
  const fields = Object.entries(rule).filter(([, value]) => value !== null && value !== undefined);
  const [problem] = fields.flatMap(([key, value]) => problemOfField(key, value) ?? []);
  if (problem) throw new FairleadError("input", `${name}: ${problem}.`);
  if (!rule.kind) throw new FairleadError("input", `${name} needs a kind. "*" matches every kind.`);
  return { ...Object.fromEntries(fields), kind: String(rule.kind) };
}
