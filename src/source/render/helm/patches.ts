import { FairleadError, truncateList } from "../../../core/errors.ts";
import { formatRef, toRef } from "../../../core/identity.ts";
import { getIn, getText, toJson, withField } from "../../../core/json.ts";
import type { KubeObject, Manifest } from "../../../core/object.ts";
import { findSecretValues } from "../../../core/redact.ts";
import { parseYaml } from "../../parse/manifests.ts";
import type { PatchTarget } from "../../source.ts";
import type { RenderJob } from "../job.ts";
import { findPatchedSecrets } from "../secrets.ts";
import { buildPatched } from "./patch-build.ts";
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
