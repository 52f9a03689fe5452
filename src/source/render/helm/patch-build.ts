/** Has `kustomize build` apply one patch to some objects, and tells which result is whose. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { formatRef, keyOf, refOf } from "../../../resource/identity.ts";
import { at, fieldsAt, type Path, toJson, withField } from "../../../resource/json.ts";
import type { KubeObject } from "../../../resource/object.ts";
import { objectsIn } from "../../objects.ts";
import { parseYaml } from "../../parse.ts";
import type { Workspace } from "../workspace.ts";
import type { PatchTarget } from "./patch.ts";
import { escapeValue, unescapeText, unescapeValue } from "./patch-escapes.ts";
import type { CheckedPatch } from "./patch-list.ts";

/** A patch as Kustomize is given it: parsed, and always with a target. */
export interface TargetedPatch extends Pick<CheckedPatch, "options" | "origin"> {
  readonly body: unknown;
  readonly target: PatchTarget;
}

/** The field that holds an object's position in its batch. A patch may well replace the name or the annotations. */
const POSITION = "fairleadPosition";
const NAME: Path = ["metadata", "name"];
const NAMESPACE: Path = ["metadata", "namespace"];
const ANNOTATIONS: Path = ["metadata", "annotations"];

/** What the patch makes of each object: an equal one if it does not touch it, and none if it deletes it. */
export async function buildPatched(
  objects: readonly KubeObject[],
  patch: TargetedPatch,
  workspace: Workspace,
): Promise<Map<KubeObject, KubeObject>> {
  const results = new Map<KubeObject, KubeObject>();
  const home = workspace.context.namespace;
  // A target's namespace should also find the objects that leave theirs to the app.
  const namespace = patch.target.namespace ? home : undefined;
  for (const batch of splitNamesakes(objects, home)) {
    const inputs = batch.map((object, position) => ({ ...complete(object, namespace), [POSITION]: position }));
    for (const output of await runKustomize(inputs, patch, workspace)) {
      const original = batch[Number(at(output, POSITION))] ?? findReplaced(batch, output, patch);
      results.set(original, checkResult(restore(output, original, namespace), original, patch));
    }
  }
  return results;
}

/** Batches in which no two objects have one identity. Kustomize refuses that, though a hook may share a name. */
function splitNamesakes(objects: readonly KubeObject[], home: string): KubeObject[][] {
  const batches: KubeObject[][] = [];
  const counts = new Map<string, number>();
  for (const object of objects) {
    const namespace = object.metadata.namespace ?? home;
    // To Kustomize, an object with no namespace is in `default`.
    const key = keyOf({ ...refOf(object), namespace: namespace === home ? "default" : namespace });
    const count = counts.get(key) ?? 0;
    counts.set(key, count + 1);
    batches[count] ??= [];
    batches[count].push(object);
  }
  return batches;
}

/** Lends the object a name if it has only a generateName, and `namespace` if it has none. */
function complete(object: KubeObject, namespace: string | undefined): KubeObject {
  const named = withField(object, NAME, refOf(object).name);
  return withField(named, NAMESPACE, object.metadata.namespace ?? (namespace || undefined));
}

/** Takes back what was lent, and puts back the empty annotations that Kustomize drops. */
function restore(output: unknown, original: KubeObject, namespace: string | undefined): unknown {
  const completed = complete(original, namespace);
  let restored = withField(output, [POSITION], undefined);
  for (const path of [NAME, NAMESPACE]) {
    if (at(output, ...path) === at(completed, ...path)) restored = withField(restored, path, at(original, ...path));
  }
  const hasNone = (object: unknown) => Object.keys(fieldsAt(object, ...ANNOTATIONS)).length === 0;
  return hasNone(original) && hasNone(output)
    ? withField(restored, ANNOTATIONS, original.metadata.annotations)
    : restored;
}

/** The object that a patch has replaced whole, position and all. */
function findReplaced(batch: readonly KubeObject[], output: unknown, { origin }: TargetedPatch): KubeObject {
  const [found, ...others] = batch.filter(
    (object) => object.kind === at(output, "kind") && refOf(object).name === at(output, ...NAME),
  );
  if (found && others.length === 0) return found;
  throw new FairleadError("input", `${origin}: it replaces a whole object, and which one cannot be told.`);
}

/** A patched object has to pass the checks that the chart's own did. */
function checkResult(result: unknown, original: KubeObject, { origin }: TargetedPatch): KubeObject {
  if (toJson(result) === toJson(original)) return original;
  const refuse = (problem: string): never => {
    throw new FairleadError("input", `${origin}: in the patched ${formatRef(refOf(original))}, ${problem}`);
  };
  const [checked] = objectsIn(result, (_, problem) => refuse(problem));
  return checked?.object ?? refuse("no object is left.");
}

/** The kustomization names only the two files that are written here, so a patch can reach no other file and no URL. */
async function runKustomize(objects: readonly unknown[], patch: TargetedPatch, workspace: Workspace) {
  const { body, target, options, origin } = patch;
  const folder = await mkdtemp(join(await workspace.scratch(), "patch-"));
  const files = {
    "kustomization.yaml": toJson({
      resources: ["objects.yaml"],
      patches: [{ path: "patch.json", target: escapeValue(target), options }],
    }),
    "objects.yaml": objects.map((object) => toJson(escapeValue(object))).join("\n---\n"),
    "patch.json": toJson(escapeValue(body)),
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text, { mode: 0o600 });
  const exit = await workspace.attempt("kustomize", ["build", "."], { cwd: folder });
  // It quotes the value that it stumbled on, which may be a secret too short to be redacted.
  const stderr = unescapeText(exit.stderr.replace(/:? *node contents:.*/s, "")).replaceAll(folder, ".");
  workspace.relay("kustomize", { ...exit, stderr });
  const output = workspace.outputOf({ ...exit, stderr }, `${origin}: kustomize could not apply it`);
  return parseYaml(output, `${origin}, as applied`).map(unescapeValue);
}
