import { DEFAULT_SCHEMA, dump, Type } from "js-yaml";

const BIG_INTEGER = new Type("bigint", {
  kind: "scalar",
  resolve: () => false,
  predicate: (value) => typeof value === "bigint",
  represent: String,
});

const DUMP_OPTIONS = { schema: DEFAULT_SCHEMA.extend({ implicit: [BIG_INTEGER] }), lineWidth: -1, noRefs: true };

/** Replaces tabs and carriage returns with symbols. One would turn a whole embedded file into a single quoted line. */
function withVisibleWhitespace(_key: string, value: unknown): unknown {
  return typeof value === "string" && value.includes("\n") ? value.replaceAll("\t", "␉").replaceAll("\r", "␍") : value;
}

/** YAML for a person to compare: keys are sorted, and no line is folded. */
export function toDisplayYaml(value: unknown): string {
  return dump(value, { ...DUMP_OPTIONS, sortKeys: true, noArrayIndent: true, replacer: withVisibleWhitespace });
}

/** YAML for a program to read. */
export function toExactYaml(value: unknown): string {
  return dump(value, DUMP_OPTIONS);
}
