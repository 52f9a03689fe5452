/** Asks the server before the first write whether this user may make every change. */

import { getRecordName } from "../../core/app.ts";
import { RefusalError, truncateList } from "../../core/errors.ts";
import { makeRef, type ObjectRef, toKey } from "../../core/identity.ts";
import { LEASE } from "../../core/kinds.ts";
import type { OptionWording } from "../../core/wording.ts";
import { fetchMissingPermissions, formatPermission, type Permission } from "../../kube/access-review.ts";
import { isRunOnEverySync } from "../../plan/apply/recreation.ts";
import { resolveSyncOptions } from "../../plan/desired/annotations.ts";
import { isJobOrPod } from "../../plan/desired/hooks.ts";
import { guardOptOut, guardProtected } from "../../plan/prune/guards.ts";
import { resolveAppliedObjects } from "../history/inventory.ts";
import type { Overrides } from "../options.ts";
import type { SyncTarget } from "../target.ts";
import type { PreparedSync } from "./prepared.ts";

/** The rights that the run is sure to use, and has not used yet. */
function findRequiredRights(prepared: PreparedSync, overrides: Overrides, wording: OptionWording): Permission[] {
  const { confirmDeletion = false, pruneProtected } = overrides;
  const { plan, catalog, dryRuns, live, syncOptions } = prepared;
  const on = (ref: ObjectRef, ...verbs: Permission["verb"][]): Permission[] => {
    const api = catalog.find(ref);
    return api ? verbs.map((verb) => ({ verb, api, namespace: ref.namespace, name: ref.name })) : [];
  };
  const applies = resolveAppliedObjects(prepared).flatMap(({ ref, declared }) => {
    const { need, wasTried } = dryRuns.get(declared) ?? {};
    if (!live.get(toKey(ref))) return on(ref, "create", "patch");
    const isReplaced =
      need === "recreate" || isRunOnEverySync(declared) || (declared.placement.hook && isJobOrPod(ref));
    if (isReplaced) return on(ref, "delete", "create", "patch");
    // An update that the server has tried has shown the right to it.
    return need === "nothing" || wasTried ? [] : on(ref, "patch");
  });
  const removals = plan.steps.flatMap((step) => {
    const found = step.type === "remove" ? live.get(toKey(step.ref)) : undefined;
    const operation = step.stage.phase === "Delete" ? "Delete" : "Prune";
    if (step.type !== "remove" || !found) return [];
    const isKept =
      guardOptOut(found, resolveSyncOptions(syncOptions, found), operation, confirmDeletion, wording) ??
      (!pruneProtected && guardProtected(found));
    return isKept ? [] : on(step.ref, "delete");
  });
  // Whoever could make these and not update them would be stopped halfway. The controller writes them as itself.
  const bookkeeping = (plan.app.application ? [] : ["Secret", LEASE]).flatMap((kind) =>
    on(makeRef(kind, getRecordName(plan.app), plan.app.namespace), "update"),
  );
  return [...applies, ...removals, ...bookkeeping];
}

/** Throws if the user lacks a right that the run needs. A dry run would miss a first install, and every deletion. */
export async function checkRights(
  { cluster, wording }: Pick<SyncTarget, "cluster" | "wording">,
  prepared: PreparedSync,
  overrides: Overrides,
  signal: AbortSignal | undefined,
  isAdmin?: Promise<boolean>,
): Promise<void> {
  const missing = await fetchMissingPermissions(
    cluster,
    findRequiredRights(prepared, overrides, wording),
    signal,
    isAdmin,
  );
  if (missing.length === 0) return;
  const lines = [...new Set(missing.map((right) => `cannot ${formatPermission(right)}`))];
  throw new RefusalError("denied", {
    summary: "This user lacks rights that the run needs, so nothing was written.",
    causes: truncateList(lines, 20),
  });
}
