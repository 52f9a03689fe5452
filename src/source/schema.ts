/** The schema of a source's fields. */
import * as z from "zod/mini";
import { FairleadError } from "../core/errors.ts";
import { type FieldPath, isFields } from "../core/json.ts";
import { getIssuePath, withoutNulls } from "./parse/fields.ts";
import { formatPath } from "./parse/objects.ts";
import type { Source } from "./source.ts";

/** A text that may become an argument. No program can be given a NUL. */
const word = z.string().check(z.regex(/^[^\0]*$/));
const text = z.optional(word);
const flag = z.optional(z.boolean());
const fields = z.record(z.string(), z.unknown());
const textMap = z.optional(z.record(word, word));
const listOf = <T extends z.ZodMiniType>(item: T) => z.optional(z.array(item));
const block = <T extends z.core.$ZodLooseShape>(shape: T) => z.optional(z.strictObject(shape));
const variables = listOf(z.strictObject({ name: word, value: z.string(), code: flag }));
const cluster = { kubeVersion: text, apiVersions: listOf(word), namespace: text, version: text };

const SOURCE = z.strictObject({
  repoURL: text,
  targetRevision: text,
  tagPrefix: text,
  path: text,
  chart: text,
  ref: text,
  name: text,
  directory: block({
    recurse: flag,
    include: text,
    exclude: text,
    disableExtensionFilter: flag,
    jsonnet: block({ extVars: variables, tlas: variables, libs: listOf(word) }),
  }),
  helm: block({
    ...cluster,
    releaseName: text,
    valueFiles: listOf(word),
    ignoreMissingValueFiles: flag,
    values: text,
    valuesObject: z.optional(fields),
    parameters: listOf(z.strictObject({ name: word, value: text, forceString: flag })),
    fileParameters: listOf(z.strictObject({ name: word, path: word })),
    skipCrds: flag,
    skipTests: flag,
    skipSchemaValidation: flag,
    passCredentials: flag,
  }),
  kustomize: block({
    ...cluster,
    namePrefix: text,
    nameSuffix: text,
    images: listOf(word),
    replicas: listOf(z.strictObject({ name: word, count: z.union([z.number(), word]) })),
    patches: listOf(fields),
    components: listOf(word),
    ignoreMissingComponents: flag,
    commonLabels: textMap,
    forceCommonLabels: flag,
    labelWithoutSelector: flag,
    labelIncludeTemplates: flag,
    commonAnnotations: textMap,
    forceCommonAnnotations: flag,
    commonAnnotationsEnvsubst: flag,
  }),
  plugin: block({
    name: text,
    env: listOf(z.strictObject({ name: z.string().check(z.regex(/^[^\0=]+$/)), value: text })),
    parameters: listOf(z.strictObject({ name: word, string: text, array: listOf(word), map: textMap })),
  }),
});

/** Checks a source. An unknown field is an error, since ignoring it would deploy something that was not meant. */
export function checkSource(value: unknown, label: string): Source {
  const result = SOURCE.safeParse(withoutNulls(value));
  if (result.success) return result.data;
  const lines = findSourceErrors(value).map(({ path, problem }) => `${label}: ${formatPath(path) || "it"} ${problem}.`);
  throw new FairleadError("input", lines.join("\n"));
}

/** What is wrong with a source's fields. Each problem reads on from its field's name. */
export function findSourceErrors(value: unknown): { path: FieldPath; problem: string }[] {
  return (SOURCE.safeParse(withoutNulls(value)).error?.issues ?? []).flatMap((issue) => {
    const path = getIssuePath(issue);
    if (issue.code === "invalid_type") return { path, problem: `must be of type ${issue.expected}` };
    if (issue.code !== "unrecognized_keys") return { path, problem: "is not valid" };
    return issue.keys.map((key) => ({ path: [...path, key], problem: "is not a known field" }));
  });
}

/** Whether options say nothing, as `directory: {recurse: false}` does. */
export function isBlank(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (!isFields(value)) return !value;
  return Object.entries(value).every(([key, field]) =>
    key === "valuesObject" ? Object.keys(field ?? {}).length === 0 : isBlank(field),
  );
}
