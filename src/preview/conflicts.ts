/** The failures that show only in the order of a sync, or between Applications. It has no I/O. */
import { groupBy } from "../core/collections.ts";
import { FairleadError, RefusalError, truncateList } from "../core/errors.ts";
import { formatRef, toKey } from "../core/identity.ts";
import { hasKey } from "../core/kinds.ts";
import { locateField } from "../core/object.ts";
import type { Reference } from "../core/references.ts";
import { isSharedCrd } from "../core/release.ts";
import { type ClusterView, UNKNOWN_VIEW } from "../core/view.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { findHookProducts } from "../plan/hazards/hook-products.ts";
import { findRequiredReferences } from "../plan/hazards/notices.ts";
import { planSync } from "../plan/planner.ts";
import { type AppPair, type ClusterChange, type ClusterObjects, toClusterView } from "./ownership.ts";
import type { PreviewFinding } from "./report.ts";
import type { AppVersion } from "./version.ts";

/** The cycles for which the planner would refuse an app's objects in this cluster. */
function findCycles(version: AppVersion | undefined, view: ClusterView): readonly string[] {
  const { resolved, objects: declared } = version ?? {};
  if (!resolved || !declared) return [];
  try {
    planSync({
      app: resolved.app,
      declared,
      syncOptions: resolved.options.syncOptions,
      view,
      pruneCandidates: [],
      strictOrder: false,
    });
    return [];
  } catch (error) {
    if (error instanceof RefusalError) return error.problem.causes;
    if (error instanceof FairleadError) return [error.message];
    throw error;
  }
}

/** A deadlock that the base does not have. One that only an empty cluster would meet stops no sync today. */
export function findDeadlocks({ base }: AppPair, head: AppVersion, cluster: ClusterChange): PreviewFinding[] {
  const withoutPlaces = (cycle: string): string => cycle.replace(/:\d+\b/g, "");
  const findNew = (view: ClusterView): string[] => {
    const cycles = findCycles(head, view);
    const known = cycles.length > 0 ? findCycles(base, view).map(withoutPlaces) : [];
    return cycles.filter((cycle) => !known.includes(withoutPlaces(cycle)));
  };
  const now = findNew(toClusterView(cluster));
  if (now.length > 0)
    return [
      { type: "deadlock", severity: "failure", message: ["The order of the sync has a deadlock:", ...now].join("\n") },
    ];
  const later = base ? findNew(UNKNOWN_VIEW) : [];
  const message = ["This sync goes through, but in an empty cluster its order would be a deadlock:", ...later].join(
    "\n",
  );
  return later.length > 0 ? [{ type: "deadlock", severity: "warning", message }] : [];
}

const isExclusive = (declared: DesiredObject): boolean => !declared.placement.hook && !isSharedCrd(declared);

/** The other Applications that declare each of a version's objects. Two of one name are one app, for two clusters. */
function listRivals(app: AppPair, version: AppVersion | undefined, cluster: ClusterObjects) {
  return (version?.objects ?? [])
    .filter(isExclusive)
    .flatMap((declared) =>
      cluster
        .findOwners(declared.ref)
        .flatMap((each) => (each.app.name === app.name ? [] : { declared, rival: each.app })),
    );
}

/** The objects that an app starts to declare, and that another has or wants too. */
export function findSharedResources(app: AppPair, head: AppVersion, cluster: ClusterChange): PreviewFinding[] {
  if (head.resolved?.options.adopt) return [];
  const shared = listRivals(app, head, cluster.head).filter(
    ({ declared }) => !cluster.base.findOwners(declared.ref).some((each) => each.app === app),
  );
  // Two that overlap already fail already, or are for clusters that nothing here tells apart.
  const known = new Set(shared.length > 0 ? listRivals(app, app.base, cluster.base).map(({ rival }) => rival) : []);
  const byRival = groupBy(shared, ({ rival }) => (known.has(rival) ? undefined : rival));
  return Array.from(byRival, ([rival, some]) => {
    const names = truncateList(some.map(({ declared }) => formatRef(declared.ref, head.destination.namespace))).join(
      ", ",
    );
    const message = `The Application ${rival.name} also declares ${names}, and only one app can have an object.`;
    return { type: "shared-resource", severity: "failure", message, origin: some[0].declared.origin };
  });
}

/** What the work tree takes away of a reference's target, as a clause. */
function describeLoss({ to, keys }: Reference, { base, head }: ClusterChange): string | undefined {
  const [[before], [after]] = [base.findProviders(to), head.findProviders(to)];
  if (!before) return undefined;
  if (!after) return "which this change removes";
  const isDeclared = [before, after].every(({ declared }) => declared.key === toKey(to));
  const lost = keys.filter(
    (key) => isDeclared && hasKey(before.declared.object, key) && !hasKey(after.declared.object, key),
  );
  return lost.length > 0 ? `from which this change removes the key ${lost.join(", ")}` : undefined;
}

/** The references of an app's objects that the base satisfies, and the work tree does not. */
export function findMissingReferences(head: AppVersion, cluster: ClusterChange): PreviewFinding[] {
  const { objects = [], destination } = head;
  const findings = objects.flatMap((declared) =>
    findRequiredReferences(declared).flatMap((reference): PreviewFinding[] => {
      const { to, verb, path, strength } = reference;
      // A namespace that holds something is kept.
      const loss = to.kind === "Namespace" ? undefined : describeLoss(reference, cluster);
      if (!loss || findHookProducts(objects).has(toKey(to))) return [];
      const [user, target] = [declared.ref, to].map((ref) => formatRef(ref, destination.namespace));
      const severity = strength === "required" ? "failure" : "warning";
      return [
        {
          type: "missing-reference",
          severity,
          message: `${user} ${verb} ${target}, ${loss}.`,
          origin: locateField(declared, path),
        },
      ];
    }),
  );
  return [...groupBy(findings, ({ message }) => message).values()].map(([first]) => first);
}
