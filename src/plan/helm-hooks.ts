/** Helm's meaning of hooks: which of them an install, an upgrade or a rollback runs, and in what order. */
import { ownerOf } from "../resource/app.ts";
import { kindKeyOf, refOf } from "../resource/identity.ts";
import { CLAIM, CRD, isWorkload, VOLUME } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { isFromCrds, type ReleaseAction } from "../resource/release.ts";
import type { Phase } from "../resource/stage.ts";
import { checkDuplicates, type Declared } from "./declared.ts";
import type { Graph } from "./graph.ts";
import { endsByItself } from "./hooks.ts";
import { compareText, type Node } from "./node.ts";
import { HELM_HOOKS } from "./placement.ts";
import { deployerOf } from "./takeover.ts";

/** What Helm's hooks are to run for. With none, the release does not change. */
export type HookTrigger = ReleaseAction | "test" | undefined;

/** Whether an object outlives its release, and so does not show that the release is there. */
export function isLeftover(object: KubeObject): boolean {
  const isKept = object.metadata.annotations?.["helm.sh/resource-policy"] === "keep";
  return isKept || [CLAIM, VOLUME, CRD, "Namespace"].includes(kindKeyOf(object));
}

/**
 * Whether an app has been deployed before, going by its declared objects, of which those that are not live are
 * undefined. A Secret that someone made by hand ahead of the install does not count.
 */
export function isInstalled(objects: readonly (KubeObject | undefined)[]): boolean {
  const telling = objects.filter((object) => !object || !isLeftover(object));
  const live = telling.filter(
    (object): object is KubeObject => object !== undefined && !object.metadata.deletionTimestamp,
  );
  const isDeployed = (object: KubeObject): boolean =>
    isWorkload(object) ||
    (object.metadata.namespace !== undefined && (ownerOf(object) ?? deployerOf(object)) !== undefined) ||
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
  declared: readonly Declared[],
  triggerOf: (hook: Declared) => HookTrigger,
): readonly Declared[] {
  if (!declared.some(({ placement }) => placement.helmEvents)) return declared;
  const selected = declared.map((each): Declared => {
    const { helmEvents } = each.placement;
    if (!helmEvents || each.excludedBy) return each;
    return { ...each, placement: { ...each.placement, phases: selectPhases(helmEvents, triggerOf(each)) } };
  });
  checkDuplicates(selected, ({ phases }) => phases);
  const first = selected.filter(({ placement }) => placement.helmEvents && placement.phases.includes("PreSync"));
  if (first.length === 0) return selected;
  const wave = Math.min(...first.map(({ placement }) => placement.wave)) - 1;
  const goesFirst = (each: Declared): boolean =>
    isFromCrds(each) && !each.placement.hook && each.placement.phases.length > 0;
  return selected.map((each) =>
    goesFirst(each) ? { ...each, placement: { ...each.placement, phases: ["PreSync"], wave } } : each,
  );
}

/**
 * Makes the Helm hooks of one stage, which share a weight, run one at a time by name. One that needs another of them
 * goes after it, where Helm would wait in vain.
 */
export function orderHelmHooks(members: readonly Node[], graph: Graph): void {
  const hooks = members.filter(({ declared }) => declared.placement.helmEvents);
  const byId = new Map(hooks.map((node) => [node.id, node]));
  const byName = hooks.toSorted((a, b) => compareText(a.declared.ref.name, b.declared.ref.name));
  const ordered = graph.sorted(byName.map(({ id }) => id)).flatMap((id) => byId.get(id) ?? []);
  for (const [index, { id }] of ordered.entries()) {
    const before = ordered[index - 1];
    if (before) graph.add([id], [{ on: before.id, until: endsByItself(before.declared.ref) ? "ready" : "written" }]);
  }
}

/** Whether a live object is a Helm hook that may hold state, such as a Secret or a database. Helm never prunes a hook. */
export function isLastingHelmHook(live: KubeObject | undefined): boolean {
  const annotations = live?.metadata.annotations ?? {};
  return live !== undefined && "helm.sh/hook" in annotations && !endsByItself(refOf(live));
}
