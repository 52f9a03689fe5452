import { listAt, textAt } from "../../resource/json.ts";
import { podTemplatePath } from "../../resource/kinds.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Compared, Comparison } from "../../sync/compare.ts";
import type { Desired } from "../sources/sources.ts";
import { type Brief, basisOf } from "./brief.ts";

export type Seen = Omit<Compared, "live" | "rules">;

/** What is kept of a comparison. */
export interface Sight extends Omit<Comparison, "objects" | "catalog" | "redact" | "hookProducts"> {
  readonly desired: Desired;
  readonly basis: string;
  readonly objects: readonly Seen[];
  readonly images: readonly string[];
}

function imagesOf(object: KubeObject): string[] {
  const template = podTemplatePath(object);
  if (!template) return [];
  const containers = ["initContainers", "containers"].flatMap((list) => listAt(object, ...template, "spec", list));
  return containers.flatMap((container) => textAt(container, "image") ?? []);
}

export function sightOf(brief: Brief, desired: Desired, comparison: Comparison): Sight {
  const { objects, catalog: _catalog, redact: _redact, hookProducts: _hookProducts, ...rest } = comparison;
  const images = objects.flatMap(({ live, state }) => (live && state !== "hook" ? imagesOf(live) : []));
  return {
    ...rest,
    desired,
    basis: basisOf(brief, brief.sources, desired.revisions),
    objects: objects.map(({ live: _live, rules: _rules, ...seen }) => seen),
    images: [...new Set(images)].sort(),
  };
}

export function differs({ state }: Seen): boolean {
  return state === "changed" || state === "drifted";
}

export function isPrunable({ state, kept }: Seen): boolean {
  return state === "left" && !kept;
}

/** Hooks are not compared, so only the record can tell. One that is random at each rendering is no change. */
export function hasNewHooks({ hooks, basis, recorded }: Sight): boolean {
  return hooks !== undefined && hooks !== recorded?.hooks && basis !== recorded?.basis;
}

/** Why a sync would be refused outright. */
export function objectionIn({ forbidden, excluded }: Sight): string | undefined {
  return forbidden ?? excluded;
}

export function isInSync(sight: Sight): boolean {
  const counts = (seen: Seen): boolean => differs(seen) || (seen.state === "left" && !seen.isExtraneous);
  return !sight.objects.some(counts) && !sight.namespaceDiffers && !hasNewHooks(sight) && !objectionIn(sight);
}

/** Whether a whole sync of these manifests has succeeded, or would have nothing to do. What differs then is drift. */
export function isApplied(sight: Sight, prunes: boolean): boolean {
  const { recorded, digest, basis, objects } = sight;
  if (objectionIn(sight) || (recorded && recorded.outcome !== "succeeded")) return false;
  if (recorded?.digest === digest || recorded?.basis === basis) return true;
  const hasWork = objects.some((seen) => differs(seen) || (prunes && isPrunable(seen)));
  const lacksRecord = !recorded && objects.length > 0;
  return (
    !hasWork && !lacksRecord && !sight.newRender?.usesHelmStorage && !sight.namespaceDiffers && !hasNewHooks(sight)
  );
}
