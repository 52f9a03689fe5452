/** Argo CD's `ignoreDifferences` rules: their shape, their validation, and how argocd-cm holds them. */

import { FairleadError } from "../../../core/errors.ts";
import { parseKindKey } from "../../../core/identity.ts";
import { getIn, isFields } from "../../../core/json.ts";
import { parseKindPattern } from "../../../core/kinds.ts";
import type { KubeObject } from "../../../core/object.ts";

/** An item of an Argo CD Application's `ignoreDifferences`. `group` and `kind` may be globs. */
export interface IgnoreRule {
  readonly group?: string;
  readonly kind: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly jsonPointers?: readonly string[];
  readonly jqPathExpressions?: readonly string[];
  readonly managedFieldsManagers?: readonly string[];
}

/**
 * The declared object with each ignored field that it declares as the live object has it, or left out where the live
 * object has none. It is the very same object if no rule touches it. For a write that replaces the object, it also has
 * the ignored fields that only the live object has.
 */
export type Ignorer = (declared: KubeObject, live: KubeObject, write?: "apply" | "replace") => KubeObject;

/** A rule that cannot be evaluated. The fault is the rule's, and not that of the object that it met. */
export class IgnoreRuleError extends FairleadError {
  constructor(message: string) {
    super("input", message);
  }
}

/** Gives an `Ignorer` for these pairs of a declared and a live object, once jq has run on them. */
export type IgnorerSource = (pairs: readonly (readonly [KubeObject, KubeObject])[]) => Promise<Ignorer>;

const TEXTS = ["group", "kind", "name", "namespace"];
const LISTS = ["jsonPointers", "jqPathExpressions", "managedFieldsManagers"];

const isText = (value: unknown) => typeof value === "string";

function findFieldProblem(key: string, value: unknown): string | undefined {
  if (TEXTS.includes(key)) return isText(value) ? undefined : `${key} must be a string`;
  if (!LISTS.includes(key)) return `"${key}" is not a field of a rule. It has ${[...TEXTS, ...LISTS].join(", ")}`;
  if (!Array.isArray(value) || !value.every(isText)) return `${key} must be a list of strings`;
  if (key !== "jsonPointers") return undefined;
  const wrong = value.find((pointer) => !pointer.startsWith("/") || /~(?![01])/.test(pointer));
  if (wrong === undefined) return undefined;
  return `"${wrong}" is not a JSON pointer. One starts with /, and writes a key's / as ~1 and its ~ as ~0`;
}

/** Validates a rule, which errors call `name`. A field that YAML left empty counts as absent. */
export function parseIgnoreRule(rule: unknown, name: string): IgnoreRule {
  if (!isFields(rule)) throw new FairleadError("input", `${name} must be a mapping.`);
  const fields = Object.entries(rule).filter(([, value]) => value !== null && value !== undefined);
  const [problem] = fields.flatMap(([key, value]) => findFieldProblem(key, value) ?? []);
  if (problem) throw new FairleadError("input", `${name}: ${problem}.`);
  if (!rule.kind) throw new FairleadError("input", `${name} needs a kind. "*" matches every kind.`);
  return { ...Object.fromEntries(fields), kind: String(rule.kind) };
}

const SINGLE_KEY = "resource.customizations";
const SPLIT_PREFIX = `${SINGLE_KEY}.ignoreDifferences.`;

/** The rules in an argocd-cm's data. A split key replaces the single key's entry for the same kind. */
export function parseConfigIgnoreRules(
  data: Readonly<Record<string, string>>,
  file: string,
  parseYaml: (text: string, name: string) => readonly unknown[],
): IgnoreRule[] {
  const where = `${file}: ${SINGLE_KEY}`;
  const [entries = {}] = parseYaml(data[SINGLE_KEY] ?? "", where);
  if (!isFields(entries)) throw new FairleadError("input", `${where} must be a mapping, with a key for each kind.`);
  const settings = new Map<string, { readonly value: unknown; readonly name: string }>();
  for (const [pattern, entry] of Object.entries(entries)) {
    settings.set(pattern, { value: getIn(entry, "ignoreDifferences"), name: `${where}[${pattern}].ignoreDifferences` });
  }
  for (const [key, value] of Object.entries(data)) {
    const name = `${file}: ${key}`;
    if (!key.startsWith(SPLIT_PREFIX)) continue;
    settings.set(parseKindPattern(key, key.slice(SPLIT_PREFIX.length), name), { value, name });
  }
  return [...settings].flatMap(([pattern, { value, name }]) => {
    const fields = typeof value === "string" ? parseYaml(value, name)[0] : value;
    if (fields === undefined || fields === null) return [];
    return parseIgnoreRule(isFields(fields) ? { ...fields, ...parseKindKey(pattern) } : fields, name);
  });
}
