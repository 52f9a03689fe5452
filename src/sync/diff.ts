import { withoutChatter } from "../plan/change.ts";
import { type Declared, stepId } from "../plan/declared.ts";
import { type Difference, sidesOf } from "../plan/difference.ts";
import { discreet, redactDifference } from "../plan/discretion.ts";
import { describeUnproven, notOurs, optedOut, usageBy } from "../plan/guards.ts";
import { handlingOf } from "../plan/sync-options.ts";
import { asIfApplied, predecessorsOf } from "../plan/takeover.ts";
import type { Entry } from "../record/state.ts";
import { formatApp, ownerOf } from "../resource/app.ts";
import { keyOf, kindKey, refTo } from "../resource/identity.ts";
import { fieldsAt, withField } from "../resource/json.ts";
import { isWorkload } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { withoutCredentials } from "../source/render/url.ts";
import type { Assessment } from "./assess.ts";
import { applyNamespace } from "./namespace.ts";
import type { PlanOptions } from "./options.ts";
import { prepare } from "./prepare.ts";
import type { Prepared, Trial } from "./prepared.ts";
import { type Circumstances, protectionOf } from "./protection.ts";
import type { Site } from "./site.ts";

export function changeOf(
  { ref, origin, object, key, handling, manager }: Declared,
  trial: Trial,
  { live }: Pick<Assessment, "live">,
): Difference[] {
  if (trial.need === "nothing") return [];
  const found = trial.before ?? live.get(key);
  const before = found?.metadata.deletionTimestamp ? undefined : found;
  // Where the server would not try it yet, the result is worked out here.
  const after =
    trial.after ?? (before ? asIfApplied(before, object, predecessorsOf(before, handling, manager), manager) : object);
  // A controller may have written between the read and the dry run.
  const sides = before ? sidesOf(withoutChatter(before), withoutChatter(after)) : sidesOf(before, after);
  const action = trial.need === "recreate" ? "recreate" : before ? "update" : "create";
  return sides ? [{ ref, action, origin, ...sides }] : [];
}

/** Hooks are made anew on every sync, which is no difference. New values in one that pods may be using are. */
function hookChangeOf(hook: Declared, id: string, { live }: Prepared): Difference[] {
  const { ref, origin, object, key, placement } = hook;
  const before =
    ["Secret", "ConfigMap"].includes(kindKey(ref)) && id === stepId(hook, placement.phases[0] ?? "")
      ? live.get(key)
      : undefined;
  const sides = before && sidesOf(before, withField(before, ["data"], isEmpty(object.data) ? undefined : object.data));
  return sides ? [{ ref, action: "update", origin, ...sides }] : [];
}

function isEmpty(data: unknown): boolean {
  return Object.keys(fieldsAt(data)).length === 0;
}

export async function namespaceChangeOf(
  { cluster, app }: Site,
  { live, manifests }: Pick<Assessment, "live" | "manifests">,
  options: PlanOptions,
): Promise<Difference[]> {
  const ref = refTo("Namespace", app.namespace);
  if (!options.managedNamespaceMetadata || manifests.some(({ key }) => key === keyOf(ref))) return [];
  const before = live.get(keyOf(ref));
  const sides = sidesOf(
    before,
    await applyNamespace(cluster, app, options.managedNamespaceMetadata, { dryRun: true, signal: options.signal }),
  );
  return sides ? [{ ref, action: before ? "update" : "create", ...sides }] : [];
}

/** The guards as they will be once the declared objects are running and the other leavers have gone. */
export function afterTheSync(
  { cluster, app }: Site,
  { manifests }: Pick<Assessment, "manifests">,
  { pruneProtected, signal }: PlanOptions,
): Circumstances {
  const plain = manifests.filter(({ placement }) => !placement.hook);
  const usage = usageBy(plain.map(({ object }) => object).filter(isWorkload));
  return {
    ...{ cluster, app, pruneProtected, signal },
    operation: "Prune",
    staying: plain.map(({ ref }) => ref),
    usageBeside: async () => [usage],
    willHaveGone: (object) => ownerOf(object) === formatApp(app),
  };
}

/** Why a prune would leave a live object. */
export async function reasonToKeep(
  live: KubeObject,
  entry: Entry,
  given: Circumstances,
  { syncOptions = [], confirmDeletion = false }: PlanOptions,
): Promise<string | undefined> {
  return (
    notOurs(live, given.app, entry) ??
    describeUnproven(entry, given.pruneProtected) ??
    optedOut(live, handlingOf(syncOptions, live), "Prune", confirmDeletion) ??
    protectionOf(live, given)
  );
}

async function pruneOf(
  entry: Entry,
  prepared: Prepared,
  given: Circumstances,
  options: PlanOptions,
): Promise<Difference[]> {
  const { ref } = entry;
  const live = prepared.live.get(keyOf(ref));
  if (!live || live.metadata.deletionTimestamp) return [];
  return (await reasonToKeep(live, entry, given, options))
    ? []
    : [{ ref, action: "prune", ...sidesOf(live, undefined) }];
}

/** In the plan's order. */
export async function diff(
  site: Site,
  options: PlanOptions,
  onHazard: (message: string) => void,
): Promise<Difference[]> {
  const prepared = await prepare(site, options, "diff");
  for (const { message } of prepared.plan.hazards) onHazard(message);
  const circumstances = afterTheSync(site, prepared, options);
  const differences = prepared.plan.steps.map((step) => {
    const declared = prepared.declared.get(step.id);
    const trial = declared && prepared.trials.get(declared);
    if (declared && trial)
      return declared.placement.hook ? hookChangeOf(declared, step.id, prepared) : changeOf(declared, trial, prepared);
    const entry = step.type === "remove" ? prepared.inventory.get(keyOf(step.ref)) : undefined;
    return entry && !entry.hook ? pruneOf(entry, prepared, circumstances, options) : [];
  });
  const all = (await Promise.all([namespaceChangeOf(site, prepared, options), ...differences])).flat();
  const redacted = all.map((each) => redactDifference(each, prepared.redact));
  if (!options.discreet) return redacted;
  const hide = (side: KubeObject | undefined): KubeObject | undefined => discreet(side, withoutCredentials);
  return redacted.map((each) => ({ ...each, before: hide(each.before), after: hide(each.after) }));
}
