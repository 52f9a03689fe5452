/** Hooks: how a run of one is named and recognized, and which of Helm's are due for a release's action. */

import { getOwnerApp, withAnnotations } from "../../core/app.ts";
import { getKindKey, type ObjectRef, toKey, toKindKey, toRef } from "../../core/identity.ts";
import { getIn, getNumber, toDigest } from "../../core/json.ts";
import { CLAIM, CRD, isWorkload, VOLUME } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { isFromCrds, type ReleaseAction } from "../../core/release.ts";
import type { Phase } from "../../core/stage.ts";
import { findDeployingTool } from "../apply/tracking.ts";
import { HELM_HOOKS } from "./annotations.ts";
import { checkDuplicates, type DesiredObject, withPhases } from "./objects.ts";

/** The annotation by which a later run knows a hook: `<operation>/<phase>/<digest of its manifest>`. */
const OPERATION_MARK = "fairlead.dev/operation";
const MAX_NAME = 63;

export function isJobOrPod(ref: ObjectRef): boolean {
  return ["batch/Job", "Pod"].includes(toKindKey(ref));
}

/** What an object is called in a phase of an operation. A hook with `generateName` is named as Argo CD does. */
export function resolveHookRef(
  { ref, object }: DesiredObject,
  phase: string,
  digest: string,
  { startedAt, namedAt = startedAt }: { readonly startedAt: string; readonly namedAt?: string },
): ObjectRef {
  if (object.metadata.name) return ref;
  const suffix = `${digest.slice(0, 7)}-${phase.toLowerCase()}-${Math.floor(Date.parse(namedAt) / 1000)}`;
  const room = MAX_NAME - suffix.length;
  // Two long prefixes may differ only in what is cut off.
  const prefix = ref.name.length > room ? `${ref.name.slice(0, room - 7)}${toDigest(ref.name).slice(0, 6)}-` : ref.name;
  return { ...ref, name: `${prefix}${suffix}` };
}

function formatSignature({ digest }: DesiredObject, phase: string): string {
  return `/${phase}/${digest.slice(0, 12)}`;
}

export function withOperationMark(
  object: KubeObject,
  hook: DesiredObject,
  phase: string,
  operation: string,
): KubeObject {
  return withAnnotations(object, { [OPERATION_MARK]: `${operation}${formatSignature(hook, phase)}` });
}

export function isOfOperation({ metadata }: KubeObject, operation: string): boolean {
  return metadata.annotations?.[OPERATION_MARK]?.startsWith(`${operation}/`) === true;
}

/** Whether a live object was made from this marked one, and so in the same phase of the same operation. */
export function isMadeFrom(live: KubeObject, sent: KubeObject): boolean {
  const mark = sent.metadata.annotations?.[OPERATION_MARK];
  const isSameObject = toKey(toRef(live)) === toKey(toRef(sent));
  return isSameObject && mark !== undefined && live.metadata.annotations?.[OPERATION_MARK] === mark;
}

/** Whether a Job or a pod is at work, and has had no failure. */
export function isRunningCleanly(live: KubeObject): boolean {
  if (live.metadata.deletionTimestamp || !isJobOrPod(toRef(live))) return false;
  if (live.kind === "Pod") return getIn(live, "status", "phase") === "Running";
  return Boolean(getNumber(live, "status", "ready")) && !getNumber(live, "status", "failed");
}

/**
 * Whether a live object is this hook's run: this operation made it, or an earlier one made it from the same manifest
 * and it is still at work. Killing a migration to start the same one again helps nobody.
 */
export function isRunOf(live: KubeObject, hook: DesiredObject, phase: string, operation: string): boolean {
  const mark = live.metadata.annotations?.[OPERATION_MARK] ?? "";
  const signature = formatSignature(hook, phase);
  return mark === `${operation}${signature}` || (mark.endsWith(signature) && isRunningCleanly(live));
}

/** What Helm's hooks are to run for. With none, the release does not change. */
export type HookTrigger = ReleaseAction | "test" | undefined;

/** Whether an object outlives its release, and so does not show that the release is there. */
export function isKeptAfterUninstall(object: KubeObject): boolean {
  const isKept = object.metadata.annotations?.["helm.sh/resource-policy"] === "keep";
  return isKept || [CLAIM, VOLUME, CRD, "Namespace"].includes(getKindKey(object));
}

/**
 * Whether an app has been deployed before, going by its declared objects, of which those that are not live are
 * undefined. A Secret that someone made by hand ahead of the install does not count.
 */
export function isInstalled(objects: readonly (KubeObject | undefined)[]): boolean {
  const telling = objects.filter((object) => !object || !isKeptAfterUninstall(object));
  const live = telling.filter((object) => object !== undefined).filter(({ metadata }) => !metadata.deletionTimestamp);
  const isDeployed = (object: KubeObject): boolean =>
    isWorkload(object) ||
    (object.metadata.namespace !== undefined && (getOwnerApp(object) ?? findDeployingTool(object)) !== undefined) ||
    Boolean(object.metadata.managedFields?.some(({ manager }) => manager?.startsWith("argocd-")));
  return live.some(isDeployed) || (live.length > 0 && live.length === telling.length);
}

function selectPhases(events: readonly string[], trigger: HookTrigger): Phase[] {
  if (trigger === "test") return events.some((event) => /^test(-success)?$/.test(event)) ? ["Test"] : [];
  const due = events.filter((event) => event.endsWith("-delete") || event.endsWith(`-${trigger}`));
  return [...new Set(due.flatMap((event) => HELM_HOOKS.get(event) ?? []))];
}

/** Leaves each Helm hook only the phases of the events that are due, and puts a chart's `crds` ahead of them. */
export function selectHelmHooks(
  declared: readonly DesiredObject[],
  getTrigger: (hook: DesiredObject) => HookTrigger,
): readonly DesiredObject[] {
  if (!declared.some(({ placement }) => placement.helmEvents)) return declared;
  const selected = declared.map((each): DesiredObject => {
    const { helmEvents } = each.placement;
    return helmEvents && !each.excludedBy ? withPhases(each, selectPhases(helmEvents, getTrigger(each))) : each;
  });
  checkDuplicates(selected, ({ phases }) => phases);
  const first = selected.filter(({ placement }) => placement.helmEvents && placement.phases.includes("PreSync"));
  if (first.length === 0) return selected;
  const wave = Math.min(...first.map(({ placement }) => placement.wave)) - 1;
  const goesFirst = (each: DesiredObject): boolean =>
    isFromCrds(each) && !each.placement.hook && each.placement.phases.length > 0;
  return selected.map((each) => (goesFirst(each) ? withPhases(each, ["PreSync"], wave) : each));
}

/** Whether a live object is a Helm hook that may hold state, such as a Secret or a database. Helm never prunes a hook. */
export function isLastingHelmHook(live: KubeObject | undefined): boolean {
  const annotations = live?.metadata.annotations ?? {};
  return live !== undefined && "helm.sh/hook" in annotations && !isJobOrPod(toRef(live));
}
