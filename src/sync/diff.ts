import type { Cluster } from "../cluster/cluster.ts";
import { contentsOf } from "../observe/contents.ts";
import type { Declared } from "../plan/declared.ts";
import { type Difference, sidesOf } from "../plan/difference.ts";
import {
  canBeInUse,
  holdsData,
  holdsOthers,
  holdsStaying,
  inUse,
  isContainer,
  notOurs,
  optedOut,
} from "../plan/guards.ts";
import { handlingOf } from "../plan/sync-options.ts";
import { asIfApplied, predecessorsOf } from "../plan/takeover.ts";
import type { Entry } from "../record/state.ts";
import { type App, formatApp, ownerOf } from "../resource/app.ts";
import { keyOf } from "../resource/identity.ts";
import { isWorkload } from "../resource/kinds.ts";
import type { PlanOptions } from "./options.ts";
import type { Trial } from "./preflight.ts";
import { prepare } from "./prepare.ts";
import type { Prepared } from "./prepared.ts";

function changeOf({ ref, origin, object, key, handling }: Declared, trial: Trial, { live }: Prepared): Difference[] {
  if (trial.need === "nothing") return [];
  const found = trial.before ?? live.get(key);
  const before = found?.metadata.deletionTimestamp ? undefined : found;
  // Where the server would not try it yet, or would make it anew, the result is worked out here.
  const sides = sidesOf(
    before,
    trial.after ?? (before ? asIfApplied(before, object, predecessorsOf(before, handling)) : object),
  );
  const action = trial.need === "recreate" ? "recreate" : before ? "update" : "create";
  return sides ? [{ ref, action, origin, ...sides }] : [];
}

/** The guards as they will be once the declared objects are running and the other leavers have gone. */
async function pruneOf(
  { ref, uid }: Entry,
  cluster: Cluster,
  app: App,
  prepared: Prepared,
  options: PlanOptions,
): Promise<Difference[]> {
  const live = prepared.live.get(keyOf(ref));
  if (!live || live.metadata.deletionTimestamp) return [];
  const staying = [...prepared.declared.values()].filter(({ placement }) => !placement.hook);
  const precious = async (): Promise<string | undefined> =>
    isContainer(live)
      ? holdsOthers(await contentsOf(live, cluster, options.signal), (each) => ownerOf(each) === formatApp(app))
      : holdsData(live);
  const kept =
    notOurs(live, app, uid) ??
    optedOut(live, handlingOf(prepared.syncOptions, live), "Prune", options.confirmDeletion ?? false) ??
    (canBeInUse(ref)
      ? inUse(ref, staying.map(({ object }) => object).filter(isWorkload))
      : holdsStaying(
          live,
          staying.map((each) => each.ref),
        )) ??
    (options.pruneProtected ? undefined : await precious());
  return kept ? [] : [{ ref, action: "prune", ...sidesOf(live, undefined) }];
}

/** In the plan's order. Hooks run on every sync, so they are no difference. */
export async function diff(
  cluster: Cluster,
  app: App,
  options: PlanOptions,
  onHazard: (message: string) => void,
): Promise<Difference[]> {
  const prepared = await prepare(cluster, app, options, "diff");
  for (const { message } of prepared.plan.hazards) onHazard(message);
  const differences = prepared.plan.steps.map((step) => {
    const declared = prepared.declared.get(step.id);
    const trial = declared && prepared.trials.get(declared);
    if (declared && trial) return declared.placement.hook ? [] : changeOf(declared, trial, prepared);
    const entry = step.type === "remove" ? prepared.inventory.get(keyOf(step.ref)) : undefined;
    return entry && !entry.hook ? pruneOf(entry, cluster, app, prepared, options) : [];
  });
  return (await Promise.all(differences)).flat();
}
