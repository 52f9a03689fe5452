/** An ApplicationSet's spec. An unknown field is an error, since a misspelt `exclude` or policy could delete an app. */
import * as z from "zod/mini";
import { APPLICATIONS } from "../application/names.ts";
import type { Path } from "../resource/json.ts";
import { pathOf, withoutNulls } from "../source/validation.ts";
import { SetError, UnsupportedError } from "./problem.ts";

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const texts = z.optional(z.array(z.string()));
const textMap = z.optional(z.record(z.string(), z.string()));
const fields = z.record(z.string(), z.unknown());

export const METADATA = z.strictObject({
  name: text,
  namespace: text,
  labels: textMap,
  annotations: textMap,
  finalizers: texts,
});

const TEMPLATE = z.strictObject({ metadata: z.optional(METADATA), spec: z.optional(fields) });

export const SELECTOR = z.strictObject({
  matchLabels: textMap,
  matchExpressions: z.optional(
    z.array(
      z.strictObject({ key: z.string(), operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]), values: texts }),
    ),
  ),
});

const template = z.optional(TEMPLATE);
const patterns = z._default(z.array(z.strictObject({ path: z.string(), exclude: flag })), []);

const GENERATORS = {
  list: z.strictObject({ elements: z._default(z.array(fields), []), elementsYaml: text, template }),
  clusters: z.strictObject({ selector: z.optional(SELECTOR), flatList: flag, values: textMap, template }),
  git: z.strictObject({
    repoURL: z.string(),
    revision: text,
    directories: patterns,
    files: patterns,
    pathParamPrefix: text,
    requeueAfterSeconds: z.optional(z.int()),
    values: textMap,
    template,
  }),
  matrix: z.strictObject({ generators: z.array(fields), template }),
  merge: z.strictObject({ generators: z.array(fields), mergeKeys: z.array(z.string()), template }),
};

type Kind = keyof typeof GENERATORS;
export type Options<K extends Kind> = z.infer<(typeof GENERATORS)[K]>;
export type Generator = { [K in Kind]: { readonly kind: K; readonly options: Options<K> } }[Kind];

export const POLICIES = {
  sync: { updates: true, deletes: true },
  "create-only": { updates: false, deletes: false },
  "create-update": { updates: true, deletes: false },
  "create-delete": { updates: false, deletes: true },
} as const;

const SPEC = z.strictObject({
  generators: z.array(fields),
  template: TEMPLATE,
  templatePatch: text,
  goTemplate: flag,
  goTemplateOptions: z.optional(
    z.array(z.enum(["missingkey=error", "missingkey=default", "missingkey=invalid", "missingkey=zero"])),
  ),
  syncPolicy: z.optional(
    z.strictObject({
      applicationsSync: z.optional(z.enum(Object.keys(POLICIES))),
      preserveResourcesOnDeletion: flag,
    }),
  ),
  preservedFields: z.optional(z.strictObject({ annotations: texts, labels: texts })),
  ignoreApplicationDifferences: z.optional(
    z.array(z.strictObject({ name: text, jsonPointers: texts, jqPathExpressions: texts })),
  ),
  strategy: z.optional(z.strictObject({ type: text, deletionOrder: text, rollingSync: z.optional(z.unknown()) })),
  applyNestedSelectors: flag,
});

export type SetSpec = z.infer<typeof SPEC>;

export function checked<T>(schema: z.ZodMiniType<T>, value: unknown, at: Path): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { issues } = result.error;
  // A misspelt field also shows as a missing one, and says more.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const path = issue ? [...at, ...pathOf(issue)] : at;
  if (issue?.code === "unrecognized_keys")
    throw new SetError([...path, ...issue.keys.slice(0, 1)], "it is not a known field");
  if (issue?.code === "invalid_value") throw new SetError(path, `it must be one of ${issue.values.join(", ")}`);
  const expected = issue?.code === "invalid_type" ? issue.expected.replace(/record|object/, "mapping") : "valid value";
  throw new SetError(path, `it must be a ${expected.replace("array", "list").replace("int", "whole number")}`);
}

export function checkSetSpec(given: unknown): SetSpec {
  const spec = checked(SPEC, withoutNulls(given), ["spec"]);
  for (const field of ["type", "deletionOrder"] as const) {
    const value = spec.strategy?.[field] || "AllAtOnce";
    if (value === "AllAtOnce") continue;
    const problem = `${value} is not supported, and without it every Application would change at once`;
    throw new SetError(["spec", "strategy", field], new UnsupportedError(problem));
  }
  return spec;
}

export function ignoreRulesOf({ ignoreApplicationDifferences = [] }: SetSpec) {
  return ignoreApplicationDifferences.map((rule) => ({ ...rule, group: APPLICATIONS.group, kind: APPLICATIONS.kind }));
}

/** The generators in one item of a list of them. It is nearly always one. */
export function generatorsIn(item: Readonly<Record<string, unknown>>, path: Path): Generator[] {
  const kinds = Object.keys(item).filter((key) => key !== "selector");
  if (kinds.length === 0) throw new SetError(path, "it names no generator. For every cluster, write clusters: {}");
  return kinds.map((kind) => {
    if (Object.hasOwn(GENERATORS, kind)) {
      return { kind, options: checked<unknown>(GENERATORS[kind as Kind], item[kind], [...path, kind]) } as Generator;
    }
    const problem = `the generator ${kind} is not supported. There are ${Object.keys(GENERATORS).join(", ")}`;
    throw new SetError([...path, kind], new UnsupportedError(problem));
  });
}
