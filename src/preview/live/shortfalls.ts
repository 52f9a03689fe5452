/** Holds what a change adds to a namespace against what its quotas have left. It has no I/O. */
import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import { getFields, getIn, getList } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseQuantity } from "../../core/units.ts";
import type { SyncReview } from "../../engine/review.ts";
import { addUsage, countPods, getObjectUsage, getPodUsage, needsSurge, scaleUsage, type Usage } from "./usage.ts";

/** What one sync asks of one namespace. */
export interface Demand {
  /** What its creates and updates add, which may be less than nothing. */
  readonly added: Usage;
  /** What its prunes give back. */
  readonly freed: Usage;
  /** The rollouts that need room for one more pod while they last. */
  readonly surges: readonly { readonly ref: ObjectRef; readonly pod: Usage }[];
}

export interface Shortfall {
  readonly resource: string;
  /** Whether there is no room even once all is pruned. */
  readonly isCertain: boolean;
  readonly message: string;
}

const TOLERANCE = 1e-6;

export function computeDemand(
  { dryRuns, differences, state }: SyncReview,
  namespace: string,
  { ranges, prunes }: { readonly ranges: readonly KubeObject[]; readonly prunes: boolean },
): Demand {
  const measure = (object: KubeObject | undefined, ref: ObjectRef): Usage =>
    object ? getObjectUsage(object, state.catalog.find(ref)?.plural ?? "", ranges) : {};
  const writes = [...dryRuns]
    .filter(([{ ref, placement }, { need }]) => ref.namespace === namespace && !placement.hook && need !== "nothing")
    .map(([{ ref, key, object }, { after = object, effects }]) => ({
      ref,
      before: state.live.get(key),
      after,
      effects,
    }));
  const pruned = differences.filter(({ action, ref }) => prunes && action === "prune" && ref.namespace === namespace);
  const rollouts = writes.filter(
    ({ before, after, effects }) =>
      before && effects?.replacesPods && needsSurge(after) && countPods(after) === countPods(before),
  );
  return {
    added: addUsage(
      ...writes.flatMap(({ ref, before, after }) => [measure(after, ref), scaleUsage(measure(before, ref), -1)]),
    ),
    freed: addUsage(...pruned.map(({ ref }) => measure(state.live.get(toKey(ref)), ref))),
    surges: rollouts.map(({ ref, after }) => ({ ref, pod: getPodUsage(after, ranges) })),
  };
}

function formatAmount(resource: string, amount: number): string {
  if (/(^|\.)cpu$/.test(resource) && !Number.isInteger(amount)) return `${Math.round(amount * 1000)}m`;
  const power = /memory$|storage$|hugepages-/.test(resource)
    ? [4, 3, 2, 1].find((each) => amount >= 1024 ** each)
    : undefined;
  return power ? `${Number((amount / 1024 ** power).toFixed(2))}${"KMGT"[power - 1]}i` : String(Math.round(amount));
}

/** Whether a quota counts only some pods, as those of one priority. */
export function isScoped({ spec }: KubeObject): boolean {
  return getList(spec, "scopes").length > 0 || getIn(spec, "scopeSelector") !== undefined;
}

/** Where a quota has no room for one app's demand. `all` has that one, and those of the other apps of the change. */
export function findShortfalls(quota: KubeObject, own: Demand, all: readonly Demand[]): Shortfall[] {
  const [added, freed] = [addUsage(...all.map((each) => each.added)), addUsage(...all.map((each) => each.freed))];
  const name = `ResourceQuota/${quota.metadata.name} in ${quota.metadata.namespace}`;
  return Object.entries(getFields(quota, "spec", "hard")).flatMap(([resource, hard]): Shortfall[] => {
    const left = parseQuantity(hard) - parseQuantity(getIn(quota, "status", "used", resource) ?? 0);
    const format = (amount: number): string => formatAmount(resource, amount);
    const judge = (need: number, subject: string): Shortfall[] => {
      if (need <= TOLERANCE || !(need > left + TOLERANCE)) return [];
      const isCertain = need > left + (freed[resource] ?? 0) + TOLERANCE;
      const outlook = isCertain ? "" : " It fits only once what is pruned has gone.";
      const message = `${subject} ${format(need)} of ${resource}, and ${name} has ${format(Math.max(left, 0))} left of ${hard}.${outlook}`;
      return [{ resource, isCertain, message }];
    };
    const total = added[resource] ?? 0;
    const lasting = (own.added[resource] ?? 0) > TOLERANCE ? judge(total, "This change adds") : [];
    if (lasting.length > 0) return lasting;
    // What other workloads give up makes room for a rollout. What its own old pods will give up comes too late.
    const others = all
      .filter((each) => each !== own)
      .reduce((sum, each) => sum + Math.min(each.added[resource] ?? 0, 0), 0);
    return own.surges.flatMap(({ ref, pod }) =>
      (pod[resource] ?? 0) + others > left + TOLERANCE
        ? judge(pod[resource] ?? 0, `The rollout of ${formatRef(ref)} starts a pod before it stops one. That takes`)
        : [],
    );
  });
}
