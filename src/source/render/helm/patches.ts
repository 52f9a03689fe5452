/** Applies the context's patches to what a chart rendered, by `kustomize build`, and tells which result is whose. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { FairleadError, truncateList } from "../../../core/errors.ts";
import { formatRef, toKey, toRef } from "../../../core/identity.ts";
import type { FieldPath } from "../../../core/json.ts";
import { getFields, getIn, getText, isFields, toJson, withField } from "../../../core/json.ts";
import type { KubeObject, Manifest } from "../../../core/object.ts";
import { findSecretValues } from "../../../core/redact.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { extractObjects } from "../../parse/objects.ts";
import type { PatchTarget } from "../../source.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { RenderJob } from "../job.ts";
import { findPatchedSecrets } from "../secrets.ts";
import { type CheckedPatch, checkPatches, getPatchName } from "./patch-list.ts";

/** A kind or name that is no regular expression. */
const LITERAL = /^[\w-]+$/;

/**
 * The manifests after the context's patches, in the same order and without those that were deleted. One that ends up
 * unchanged is the very same. Each patch has its own run of Kustomize, so that an error or an idle patch can be named.
 */
export async function patchManifests(manifests: readonly Manifest[], job: RenderJob): Promise<Manifest[]> {
  const { workspace } = job;
  const patches = checkPatches(workspace.context.patches ?? []);
  if (patches.length === 0) return manifests as Manifest[];
  let objects: readonly (KubeObject | undefined)[] = manifests.map(({ object }) => object);
  for (const patch of patches) {
    const present = objects.filter((object) => object !== undefined);
    const results = await applyPatch(present, patch, job);
    objects = objects.map((object) => (object && results.has(object) ? results.get(object) : object));
  }
  return manifests.flatMap((manifest, index) => {
    const object = objects[index];
    if (!object) return [];
    const isUnchanged = object === manifest.object || toJson(object) === toJson(manifest.object);
    return isUnchanged ? manifest : { ...manifest, object };
  });
}

/** What becomes of each object that the patch may touch. A deleted one becomes undefined. */
async function applyPatch(objects: readonly KubeObject[], patch: CheckedPatch, job: RenderJob) {
  const { workspace } = job;
  const { target, options, origin } = patch;
  const [written] = parseYaml(patch.patch, origin);
  const body = Array.isArray(written) ? written : withField(written, ["metadata", "name"], getPatchName(written));
  const chosen = target
    ? objects.filter((object) => mayMatch(object, target))
    : findNamed(objects, body, workspace.context.namespace);
  if (!target && chosen.length === 0) await reportUnmatched(objects, body, origin, job);
  // Kustomize may quote the values of the chart's Secrets, and those that the patch gives a Secret.
  for (const { text } of findSecretValues([objects, body])) workspace.hide(text);
  for (const value of findPatchedSecrets(body)) workspace.hide(value);
  const built = await buildPatched(chosen, { body, target: target ?? {}, options, origin }, workspace);
  if (target && chosen.every((object) => built.get(object) === object)) {
    workspace.warn(`${origin}: it changes nothing in this chart. Check its target.`);
  }
  return new Map(chosen.map((object) => [object, built.get(object)]));
}

/** Whether a target may match. Kustomize does the matching: this only spares it, say, megabytes of CRDs. */
function mayMatch(object: KubeObject, target: PatchTarget): boolean {
  const ref = toRef(object);
  return (["kind", "name"] as const).every((key) => !LITERAL.test(target[key] ?? "") || target[key] === ref[key]);
}

/**
 * The objects that a strategic-merge patch names. No namespace means the app's, on either side. A patch with none also
 * finds an object that is in just one other namespace, as when the release has its own.
 */
function findNamed(objects: readonly KubeObject[], patch: unknown, appNamespace: string): KubeObject[] {
  const named = objects.filter(
    (object) =>
      object.kind === getIn(patch, "kind") &&
      toRef(object).name === getPatchName(patch) &&
      object.apiVersion === (getIn(patch, "apiVersion") ?? object.apiVersion),
  );
  const namespaces = named.map(({ metadata }) => metadata.namespace ?? appNamespace);
  const wanted = getText(patch, "metadata", "namespace");
  if (!wanted && new Set(namespaces).size === 1) return named;
  return named.filter((_, index) => namespaces[index] === (wanted || appNamespace));
}

/** Reports a patch that names no object. That is an error, unless it may be meant for another of the app's charts. */
async function reportUnmatched(objects: readonly KubeObject[], patch: unknown, origin: string, job: RenderJob) {
  const { workspace, countCharts } = job;
  const appNamespace = workspace.context.namespace;
  const describe = (object: unknown): string => {
    const ref = { group: "", kind: getText(object, "kind") ?? "", name: getPatchName(object) ?? "" };
    const apiVersion = getText(object, "apiVersion");
    const name = formatRef({ ...ref, namespace: getText(object, "metadata", "namespace") }, appNamespace);
    return apiVersion ? `${apiVersion} ${name}` : name;
  };
  const ofKind = objects.filter(({ kind }) => kind === getIn(patch, "kind"));
  const sameName = ofKind.filter((object) => getPatchName(object) === getPatchName(patch));
  const similar = truncateList([...new Set((sameName.length > 0 ? sameName : ofKind).map(describe))]).join(", ");
  const message = `${origin}: the chart has no ${describe(patch)}.${similar && ` It has ${similar}.`}`;
  if ((await countCharts()) < 2) throw new FairleadError("input", message);
  workspace.warn(message);
}

/**
 * Starts the escape of what Kustomize would alter or refuse, as plain text that it carries through. Objects and patches
 * are escaped alike, so merge keys, paths and tests still agree.
 */
const MARK = "zqesc";

const FRAGILE = new RegExp(
  [
    MARK,
    // Kustomize acts on its own annotations, such as local-config, and removes them.
    String.raw`config(?=\.(?:kubernetes|k8s)\.io[/~])`,
    // It reads its own JSON as YAML, in which these are a merge key, line breaks or errors.
    "<<",
    String.raw`[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\p{Surrogate}]`,
  ].join("|"),
  "gu",
);
const ESCAPED_TEXT = new RegExp(`${MARK}([0-9a-f]+)x`, "g");
const ESCAPED_SCALAR = new RegExp(`^${MARK}-(json|bigint)-(.+)$`);

const encode = (text: string): string => `${MARK}${Buffer.from(text, "utf16le").toString("hex")}x`;

/**
 * A copy that is safe to give to Kustomize. Numbers and booleans become text, since a JSON patch rounds integers past
 * 2^53, and a merge turns `port: 80` into text where the value that it replaces was in quotes.
 */
function escapeValue(value: unknown): unknown {
  if (typeof value === "string") return value.replace(FRAGILE, encode);
  if (typeof value === "bigint") return `${MARK}-bigint-${value}`;
  if (typeof value === "number" || typeof value === "boolean") return `${MARK}-json-${value}`;
  if (Array.isArray(value)) return value.map(escapeValue);
  if (!isFields(value)) return value;
  const entries = Object.entries(value).map(([key, field]) => {
    const escaped = escapeValue(field);
    // Kustomize takes any kind that ends in List for a list of objects.
    const isKind = key === "kind" && typeof escaped === "string";
    return [escapeValue(key), isKind ? escaped.replace(/List$/, encode) : escaped];
  });
  return Object.fromEntries(entries);
}

/** The reverse of `escapeValue`. */
function unescapeValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unescapeValue);
  if (isFields(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [unescapeText(key), unescapeValue(field)]));
  }
  if (typeof value !== "string") return value;
  const [, type, literal] = ESCAPED_SCALAR.exec(value) ?? [];
  if (literal === undefined) return unescapeText(value);
  return type === "bigint" ? BigInt(literal) : JSON.parse(literal);
}

/** Restores the escaped stretches of a text, such as one of Kustomize's messages. */
function unescapeText(text: string): string {
  return text.replace(ESCAPED_TEXT, (_, hex: string) => Buffer.from(hex, "hex").toString("utf16le"));
}

/** A patch as Kustomize is given it: parsed, and always with a target. */
interface TargetedPatch extends Pick<CheckedPatch, "options" | "origin"> {
  readonly body: unknown;
  readonly target: PatchTarget;
}

/** The field that holds an object's position in its batch. A patch may well replace the name or the annotations. */
const POSITION = "fairleadPosition";
const NAME: FieldPath = ["metadata", "name"];
const NAMESPACE: FieldPath = ["metadata", "namespace"];
const ANNOTATIONS: FieldPath = ["metadata", "annotations"];

/** What the patch makes of each object: an equal one if it does not touch it, and none if it deletes it. */
async function buildPatched(objects: readonly KubeObject[], patch: TargetedPatch, workspace: Workspace) {
  const results = new Map<KubeObject, KubeObject>();
  const appNamespace = workspace.context.namespace;
  // A target's namespace should also find the objects that leave theirs to the app.
  const namespace = patch.target.namespace ? appNamespace : undefined;
  for (const batch of splitByIdentity(objects, appNamespace)) {
    const inputs = batch.map((object, position) => ({ ...withIdentity(object, namespace), [POSITION]: position }));
    for (const output of await runKustomize(inputs, patch, workspace)) {
      const original = batch[Number(getIn(output, POSITION))] ?? findReplaced(batch, output, patch);
      results.set(original, checkResult(restoreIdentity(output, original, namespace), original, patch));
    }
  }
  return results;
}

/** Batches in which no two objects have one identity. Kustomize refuses that, though a hook may share a name. */
function splitByIdentity(objects: readonly KubeObject[], appNamespace: string): KubeObject[][] {
  const batches: KubeObject[][] = [];
  const counts = new Map<string, number>();
  for (const object of objects) {
    const namespace = object.metadata.namespace ?? appNamespace;
    // To Kustomize, an object with no namespace is in `default`.
    const key = toKey({ ...toRef(object), namespace: namespace === appNamespace ? "default" : namespace });
    const count = counts.get(key) ?? 0;
    counts.set(key, count + 1);
    batches[count] ??= [];
    batches[count].push(object);
  }
  return batches;
}

/** Lends the object a name if it has only a generateName, and `namespace` if it has none. */
function withIdentity(object: KubeObject, namespace: string | undefined): KubeObject {
  const named = withField(object, NAME, toRef(object).name);
  return withField(named, NAMESPACE, object.metadata.namespace ?? (namespace || undefined));
}

/** Takes back what was lent, and puts back the empty annotations that Kustomize drops. */
function restoreIdentity(output: unknown, original: KubeObject, namespace: string | undefined): unknown {
  const completed = withIdentity(original, namespace);
  let restored = withField(output, [POSITION], undefined);
  for (const path of [NAME, NAMESPACE]) {
    if (getIn(output, ...path) === getIn(completed, ...path))
      restored = withField(restored, path, getIn(original, ...path));
  }
  const hasNone = (object: unknown) => Object.keys(getFields(object, ...ANNOTATIONS)).length === 0;
  if (!hasNone(original) || !hasNone(output)) return restored;
  return withField(restored, ANNOTATIONS, original.metadata.annotations);
}

/** The object that a patch has replaced whole, position and all. */
function findReplaced(batch: readonly KubeObject[], output: unknown, { origin }: TargetedPatch): KubeObject {
  const [found, ...others] = batch.filter(
    (object) => object.kind === getIn(output, "kind") && toRef(object).name === getIn(output, ...NAME),
  );
  if (found && others.length === 0) return found;
  throw new FairleadError("input", `${origin}: it replaces a whole object, and which one cannot be told.`);
}

/** Checks what a patch made of an object. A patched object has to pass the checks that the chart's own did. */
function checkResult(result: unknown, original: KubeObject, { origin }: TargetedPatch): KubeObject {
  if (toJson(result) === toJson(original)) return original;
  const refuse = (problem: string): never => {
    throw new FairleadError("input", `${origin}: in the patched ${formatRef(toRef(original))}, ${problem}`);
  };
  const [checked] = extractObjects(result, (_, problem) => refuse(problem));
  return checked?.object ?? refuse("no object is left.");
}

/** Runs Kustomize with one patch. It gets only the files written here, so a patch can reach no other, nor a URL. */
async function runKustomize(objects: readonly unknown[], patch: TargetedPatch, workspace: Workspace) {
  const { body, target, options, origin } = patch;
  const folder = await mkdtemp(join(await workspace.ensureScratch(), "patch-"));
  const patches = [{ path: "patch.json", target: escapeValue(target), options }];
  const files = {
    "kustomization.yaml": toJson({ resources: ["objects.yaml"], patches }),
    "objects.yaml": objects.map((object) => toJson(escapeValue(object))).join("\n---\n"),
    "patch.json": toJson(escapeValue(body)),
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text, { mode: 0o600 });
  const exit = await workspace.run("kustomize", ["build", "."], { cwd: folder });
  // It quotes the value that it stumbled on, which may be a secret too short to be redacted.
  const stderr = unescapeText(exit.stderr.replace(/:? *node contents:.*/s, "")).replaceAll(folder, ".");
  const output = workspace.requireOutputAndWarn(
    "kustomize",
    { ...exit, stderr },
    `${origin}: kustomize could not apply it`,
  );
  return parseYaml(output, `${origin}, as applied`).map(unescapeValue);
}
