import type { Cluster } from "../cluster/cluster.ts";
import { formatRight, missingRights, type Right } from "../observe/rights.ts";
import { needsPruneProtected, optedOut } from "../plan/guards.ts";
import { endsByItself } from "../plan/hooks.ts";
import { runsEachSync } from "../plan/recreation.ts";
import { handlingOf } from "../plan/sync-options.ts";
import { recordName } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import { keyOf, type ObjectRef, refTo } from "../resource/identity.ts";
import { LEASE } from "../resource/kinds.ts";
import { appliedBy } from "./inventory.ts";
import type { Consents, DeleteOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";

/** Only those that the run is sure to use. */
function rightsFor(prepared: Prepared, { confirmDeletion = false, pruneProtected }: Consents): Right[] {
  const { plan, catalog, trials, live, syncOptions } = prepared;
  const on = (ref: ObjectRef, ...verbs: Right["verb"][]): Right[] => {
    const api = catalog.find(ref);
    return api ? verbs.map((verb) => ({ verb, api, namespace: ref.namespace, name: ref.name })) : [];
  };
  const applies = appliedBy(prepared).flatMap(({ ref, declared }) => {
    const need = trials.get(declared)?.need;
    if (!live.get(keyOf(ref))) return on(ref, "create", "patch");
    const isReplaced = need === "recreate" || runsEachSync(declared) || (declared.placement.hook && endsByItself(ref));
    if (isReplaced) return on(ref, "delete", "create", "patch");
    return need === "nothing" ? [] : on(ref, "patch");
  });
  const removals = plan.steps.flatMap((step) => {
    const found = step.type === "remove" ? live.get(keyOf(step.ref)) : undefined;
    const operation = step.stage.phase === "Delete" ? "Delete" : "Prune";
    if (step.type !== "remove" || !found) return [];
    const isKept =
      optedOut(found, handlingOf(syncOptions, found), operation, confirmDeletion) ??
      (!pruneProtected && needsPruneProtected(found));
    return isKept ? [] : on(step.ref, "delete");
  });
  // Whoever could make these and not update them would be stopped halfway. The controller writes them as itself.
  const bookkeeping = (plan.app.application ? [] : ["Secret", LEASE]).flatMap((kind) =>
    on(refTo(kind, recordName(plan.app), plan.app.namespace), "update"),
  );
  return [...applies, ...removals, ...bookkeeping];
}

/** Throws if the user lacks a right that the run needs. A dry run would miss a first install, and every deletion. */
export async function checkRights(cluster: Cluster, prepared: Prepared, options: DeleteOptions): Promise<void> {
  const missing = await missingRights(cluster, rightsFor(prepared, options), options.signal);
  if (missing.length === 0) return;
  const lines = [...new Set(missing.map((right) => `cannot ${formatRight(right)}`))];
  throw new FairleadError(
    "denied",
    ["This user lacks rights that the run needs, so nothing was written.", ...firstFew(lines, 20)].join("\n"),
  );
}
