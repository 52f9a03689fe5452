/** Applies one patch by `kustomize build`, and tells which result is whose. */

import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { formatRef, toKey, toRef } from "../../../core/identity.ts";
import type { FieldPath } from "../../../core/json.ts";
import { getFields, getIn, toJson, withField } from "../../../core/json.ts";
import type { KubeObject } from "../../../core/object.ts";
import { parseYaml } from "../../parse/manifests.ts";
import { extractObjects } from "../../parse/objects.ts";
import type { PatchTarget } from "../../source.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { escapeValue, unescapeText, unescapeValue } from "./patch-escape.ts";
import type { CheckedPatch } from "./patch-list.ts";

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
export async function buildPatched(
  objects: readonly KubeObject[],
  patch: TargetedPatch,
  workspace: Workspace,
): Promise<Map<KubeObject, KubeObject>> {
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
  const folder = await mkdtemp(join(await workspace.ensureTmpfs(), "patch-"));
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
