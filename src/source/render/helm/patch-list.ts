/** Reads and checks a list of patches in the format of Kustomize's `patches`. */
import { dirname, isAbsolute, join } from "node:path";
import * as z from "zod/mini";
import { FairleadError } from "../../../core/errors.ts";
import { getIn, getText, isFields, toJson } from "../../../core/json.ts";
import { describeSchemaIssue, withoutNulls } from "../../parse/fields.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { readText } from "../../parse/text.ts";
import type { Patch } from "../../source.ts";

/** One patch that has passed the checks. Its text is JSON, so how the file was laid out makes no difference. */
export interface CheckedPatch extends Patch {
  readonly origin: string;
}

const text = z.optional(z.string());
const flag = z.optional(z.boolean());

const ENTRY = z.strictObject({
  patch: text,
  path: text,
  target: z.optional(
    z.strictObject({
      group: text,
      version: text,
      kind: text,
      name: text,
      namespace: text,
      labelSelector: text,
      annotationSelector: text,
    }),
  ),
  options: z.optional(z.strictObject({ allowNameChange: flag, allowKindChange: flag })),
});

/** A patch as it is written: with its text, or with the path of a file. */
type PatchEntry = z.infer<typeof ENTRY> & { readonly origin: string };

const KUSTOMIZATION_KINDS = ["Kustomization", "Component"];
const KUSTOMIZATION_FIELDS = ["apiVersion", "kind", "metadata", "patches"];
const OPERATIONS = ["add", "remove", "replace", "move", "copy", "test"];
const NEEDS_NAME = "a strategic-merge patch needs kind and metadata.name. With a target, any will do.";
const NEEDS_TARGET = "a JSON patch needs a target. Write it as an entry: - {target: {kind: …, name: …}, patch: …}";

/** The patches in these files, in order, with each `path` inlined. */
export async function readPatches(files: readonly string[]): Promise<CheckedPatch[]> {
  const patches: CheckedPatch[] = [];
  for (const file of files) {
    for (const { path, ...entry } of parseEntries(await readText(file, file, { utf16: true }), file)) {
      if (path === undefined) {
        patches.push(...checkEntry(entry));
        continue;
      }
      const named = isAbsolute(path) ? path : join(dirname(file), path);
      const origin = `${entry.origin} (${named})`;
      patches.push(...checkEntry({ ...entry, origin, patch: await readText(named, origin, { utf16: true }) }));
    }
  }
  return patches;
}

/** The patches in YAML text, which errors call `name`. It reads no file, since its author may not be trusted. */
export function parsePatches(yaml: string, name: string): CheckedPatch[] {
  return parseEntries(yaml, name).flatMap(checkEntry);
}

/** Checks patches that were made in code. Those that have passed them come back as they are. */
export function checkPatches(patches: readonly Patch[]): CheckedPatch[] {
  if (!Array.isArray(patches)) refuse("patches", "it must be a list.");
  return patches.flatMap((given, index) => {
    const entry = isFields(given) ? { ...given, origin: undefined } : given;
    return checkEntry(parseEntry(entry, getText(given, "origin") ?? `patches[${index}]`));
  });
}

function parseEntries(yaml: string, name: string): PatchEntry[] {
  const written = parseYaml(yaml, name).flatMap((document) => extractEntries(document, name));
  return written.map((entry, index) => parseEntry(entry, `${name}, patch ${index + 1}`));
}

/** The entries of one document: a list of them, a kustomization, or a strategic-merge patch. */
function extractEntries(document: unknown, name: string): readonly unknown[] {
  if (Array.isArray(document)) return document;
  if (!isFields(document)) refuse(name, "expected a list of patches, a mapping with patches:, or a patch.");
  if (!document.kind && ["patch", "path", "target"].some((field) => field in document)) {
    refuse(name, 'the entries are a list, so each starts with "- ".');
  }
  const isKustomization = document.kind
    ? KUSTOMIZATION_KINDS.includes(String(document.kind))
    : "patches" in document || !["apiVersion", "metadata", "spec"].some((field) => field in document);
  if (!isKustomization) return [{ patch: toJson(document) }];
  const other = Object.keys(document).find((field) => !KUSTOMIZATION_FIELDS.includes(field));
  if (other) refuse(name, `${other} is not supported. Of a kustomization's fields, only patches applies to a chart.`);
  const patches = document.patches ?? [];
  return Array.isArray(patches) ? patches : refuse(name, "patches must be a list.");
}

function parseEntry(value: unknown, origin: string): PatchEntry {
  if (!isFields(value)) refuse(origin, "expected a mapping with patch or path.");
  if ("op" in value) refuse(origin, NEEDS_TARGET);
  if (value.patch && typeof value.patch === "object") refuse(origin, 'patch must be text. Write "patch: |" above it.');
  const result = ENTRY.safeParse(withoutNulls(value));
  if (!result.success) refuse(origin, result.error.issues.map(describeIssue).join(" "));
  if ((result.data.patch === undefined) === (result.data.path === undefined)) {
    refuse(origin, "it needs either patch or path, and not both.");
  }
  return { ...result.data, origin };
}

function describeIssue(issue: z.core.$ZodIssue): string {
  return describeSchemaIssue(issue, "entry").replace(/^entry\.?/, "");
}

/** Gives a patch for each document of the entry. */
function checkEntry({ patch, path, origin, ...rest }: PatchEntry): CheckedPatch[] {
  if (path !== undefined) refuse(origin, "path can be used only in a patch file. Put the text in patch.");
  const documents = parseYaml(patch ?? "", origin);
  if (documents.length === 0) refuse(origin, "the patch is empty.");
  if (documents.length > 1 && rest.target) refuse(origin, "a patch with a target must be one document.");
  return documents.map((document, index) => {
    const where = documents.length > 1 ? `${origin}, document ${index + 1}` : origin;
    if (Array.isArray(document)) checkOperations(document, rest.target !== undefined, where);
    else if (!isFields(document))
      refuse(where, "expected a strategic-merge patch, or a list of JSON patch operations.");
    else if (!getText(document, "kind") || !getPatchName(document)) refuse(where, NEEDS_NAME);
    return { ...rest, patch: toJson(document), origin: where };
  });
}

function checkOperations(operations: readonly unknown[], hasTarget: boolean, origin: string): void {
  if (!hasTarget) refuse(origin, NEEDS_TARGET);
  if (operations.length === 0) refuse(origin, "the patch is empty.");
  for (const [index, operation] of operations.entries()) {
    const where = `${origin}, operation ${index + 1}`;
    const op = getText(operation, "op") ?? "";
    if (!OPERATIONS.includes(op)) refuse(where, `op must be one of ${OPERATIONS.join(", ")}.`);
    for (const field of ["move", "copy"].includes(op) ? ["path", "from"] : ["path"]) {
      if (!getText(operation, field)?.startsWith("/")) refuse(where, `${field} must start with a slash.`);
    }
    if (["add", "replace", "test"].includes(op) && getIn(operation, "value") === undefined) {
      refuse(where, `${op} needs a value.`);
    }
  }
}

export function getPatchName(patch: unknown): string | undefined {
  return getText(patch, "metadata", "name") ?? getText(patch, "metadata", "generateName");
}

function refuse(origin: string, problem: string): never {
  throw new FairleadError("input", `${origin}: ${problem}`);
}
