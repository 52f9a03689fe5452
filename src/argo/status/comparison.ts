import { getList, getText } from "../../core/json.ts";
import { findPodTemplatePath } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import type { Comparison } from "../../engine/compare.ts";
import type { ResourceDiffState } from "../../engine/compare-objects.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import type { SourceOutcome } from "../api/progress.ts";
import { isSameRevisions, type Revisions } from "../api/rollout.ts";
import { hashInputs, type ResolvedApplication } from "../resolve.ts";

export type ResourceSummary = Omit<ResourceDiffState, "live" | "rules">;

/** What the controller keeps of a comparison: all but the live objects. */
export interface ComparisonResult extends Omit<Comparison, "objects" | "catalog" | "redact" | "hookProducts"> {
  readonly desired: ManifestResponse;
  readonly basis: string;
  readonly objects: readonly ResourceSummary[];
  readonly images: readonly string[];
}

/** What is compared besides the latest revision, for an app that may be held. */
export interface ComparisonScope {
  /** Earlier revisions that it may take. */
  readonly earlier?: Revisions;
  readonly includesDeployed: boolean;
}

export function coversScope(done: ComparisonScope | undefined, wanted: ComparisonScope): boolean {
  const hasEarlier = !wanted.earlier || isSameRevisions(wanted.earlier, done?.earlier);
  return hasEarlier && (!wanted.includesDeployed || done?.includesDeployed === true);
}

/** How the last comparison went. */
export interface LastComparison {
  readonly key: string;
  readonly specHash: string;
  /** Its result. While the sources are refused or cannot be read, it is that of the manifests that were deployed last. */
  readonly comparison?: ComparisonResult;
  /** What else it was to compare, and the results. `deployed` is there only if those manifests are not the latest. */
  readonly scope?: ComparisonScope;
  readonly earlier?: ComparisonResult;
  readonly deployed?: ComparisonResult;
  readonly error?: string;
  /** Whether the error only says that values from the cluster are not there yet. */
  readonly awaitsValues?: boolean;
  /** Whether it only says that a server does not answer. */
  readonly isOutage?: boolean;
  /** The commits that it tried, and when it learnt of them. */
  readonly tried: Pick<SourceOutcome, "commits" | "time">;
  /** The request for a refresh that it answers. */
  readonly refresh?: string;
}

function getImages(object: KubeObject): string[] {
  const template = findPodTemplatePath(object);
  if (!template) return [];
  const containers = ["initContainers", "containers"].flatMap((list) => getList(object, ...template, "spec", list));
  // An image may have come from encrypted values.
  return containers.flatMap((container) => getText(container, "image") ?? []).map(createRedactor([object]));
}

export function toComparisonResult(
  resolved: ResolvedApplication,
  desired: ManifestResponse,
  compared: Comparison,
): ComparisonResult {
  const { objects, catalog: _catalog, redact: _redact, hookProducts: _hookProducts, ...rest } = compared;
  const images = objects.flatMap(({ live, state }) => (live && state !== "hook" ? getImages(live) : []));
  return {
    ...rest,
    desired,
    basis: hashInputs(resolved, resolved.sources, desired),
    objects: objects.map(({ live: _live, rules: _rules, ...resource }) => resource),
    images: [...new Set(images)].sort(),
  };
}

/** Whether a comparison may stand for a later commit. What becomes of a left-over object depends on other apps too. */
export function mayCarryOver(
  last: LastComparison | undefined,
): last is LastComparison & { comparison: ComparisonResult } {
  return !last?.error && last?.comparison?.objects.every(({ state }) => state !== "left") === true;
}

/** The last comparison at other revisions, if those have given the very same manifests. */
export function carryOver(
  last: LastComparison | undefined,
  resolved: ResolvedApplication,
  desired: ManifestResponse,
): Pick<LastComparison, "comparison" | "scope" | "earlier" | "deployed"> | undefined {
  if (!mayCarryOver(last) || last.comparison.desired.manifests !== desired.manifests) return undefined;
  const { comparison, scope, earlier, deployed } = last;
  const basis = hashInputs(resolved, resolved.sources, desired);
  return { comparison: { ...comparison, desired, basis }, scope, earlier, deployed };
}

export function isModified({ state }: ResourceSummary): boolean {
  return state === "changed" || state === "drifted";
}

export function isPrunable({ state, kept }: ResourceSummary): boolean {
  return state === "left" && !kept;
}

/**
 * Whether Argo CD has deployed these very manifests, and so run their hooks, and the app has no record yet. A leftover
 * counts against that only if it is due to be pruned, as Argo CD would then have synced again.
 */
export function isTakeover({ recorded, objects }: ComparisonResult, prunes = false): boolean {
  const plain = objects.filter((each) => (each.state === "left" ? prunes && isPrunable(each) : each.state !== "hook"));
  return (
    !recorded &&
    plain.every(({ state }) => state === "same") &&
    plain.some(({ isTrackedByArgoCd }) => isTrackedByArgoCd)
  );
}

/** Whether the hooks differ from the record's, as they are not compared. One that is random at each render is no change. */
export function hasNewHooks(comparison: ComparisonResult): boolean {
  const { hooks, basis, recorded } = comparison;
  return hooks !== undefined && hooks !== recorded?.hooks && basis !== recorded?.basis && !isTakeover(comparison);
}

/** Why a sync would be refused outright. */
export function findRefusal({ forbidden, excluded }: ComparisonResult): string | undefined {
  return forbidden ?? excluded;
}

export function isInSync(comparison: ComparisonResult): boolean {
  const counts = (resource: ResourceSummary): boolean =>
    isModified(resource) || (resource.state === "left" && !resource.isExtraneous);
  return (
    !comparison.objects.some(counts) &&
    !comparison.namespaceDiffers &&
    !hasNewHooks(comparison) &&
    !findRefusal(comparison)
  );
}

/** Whether a full sync of these manifests has succeeded, or would have nothing to do. What differs then is drift. */
export function isApplied(comparison: ComparisonResult, prunes: boolean): boolean {
  const { recorded, digest, basis, objects } = comparison;
  if (findRefusal(comparison) || (recorded && recorded.outcome !== "succeeded")) return false;
  if (recorded?.digest === digest || recorded?.basis === basis) return true;
  const hasWork = objects.some((resource) => isModified(resource) || (prunes && isPrunable(resource)));
  const lacksRecord = !recorded && objects.length > 0;
  return (
    !hasWork &&
    !lacksRecord &&
    !comparison.newRender?.usesHelmStorage &&
    !comparison.namespaceDiffers &&
    !hasNewHooks(comparison)
  );
}
