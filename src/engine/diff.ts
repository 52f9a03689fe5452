import { formatApp, getOwnerApp } from "../core/app.ts";
import { makeRef, toKey, toKindKey } from "../core/identity.ts";
import { getFields, withField } from "../core/json.ts";
import { isWorkload } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, type Redact } from "../core/redact.ts";
import { withoutVolatileFields } from "../plan/apply/controller-fields.ts";
import { findPredecessors, simulateApply } from "../plan/apply/migration.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import { type DesiredObject, toStepId } from "../plan/desired/objects.ts";
import { type Difference, redactDifference, redactObject, toDiffSides } from "../plan/diff/difference.ts";
import { describeUnproven, guardOptOut, guardOwnership, indexUsage } from "../plan/prune/guards.ts";
import type { InventoryEntry } from "../record/state.ts";
import { withoutCredentials } from "../source/url.ts";
import { readArchiveOrEmpty } from "./history/revisions.ts";
import type { PlanOptions } from "./options.ts";
import type { AppState } from "./prepare/app-state.ts";
import { prepareSync } from "./prepare/prepare.ts";
import type { ObjectDryRun, PreparedSync } from "./prepare/prepared.ts";
import { type EngineRequest, splitRequest } from "./request.ts";
import { locateRecord, type SyncTarget } from "./target.ts";
import { applyNamespace } from "./tasks/namespace.ts";
import { checkPruneGuards, type PruneGuardContext } from "./tasks/prune-guards.ts";

export function diffObject(
  { ref, origin, object, key, handling, manager }: DesiredObject,
  dryRun: ObjectDryRun,
  { live }: Pick<AppState, "live">,
): Difference[] {
  if (dryRun.need === "nothing") return [];
  const found = dryRun.before ?? live.get(key);
  const before = found?.metadata.deletionTimestamp ? undefined : found;
  // Where the server would not try it yet, the result is worked out here.
  const after =
    dryRun.after ??
    (before ? simulateApply(before, object, findPredecessors(before, handling, manager), manager) : object);
  // A controller may have written between the read and the dry run.
  const sides = before
    ? toDiffSides(withoutVolatileFields(before), withoutVolatileFields(after))
    : toDiffSides(before, after);
  const action = dryRun.need === "recreate" ? "recreate" : before ? "update" : "create";
  return sides ? [{ ref, action, origin, ...sides }] : [];
}

/** Hooks are made anew on every sync, which is no difference. New values in one that pods may be using are. */
function diffHook(hook: DesiredObject, id: string, { live }: PreparedSync): Difference[] {
  const { ref, origin, object, key, placement } = hook;
  const before =
    ["Secret", "ConfigMap"].includes(toKindKey(ref)) && id === toStepId(hook, placement.phases[0] ?? "")
      ? live.get(key)
      : undefined;
  const sides =
    before && toDiffSides(before, withField(before, ["data"], isEmpty(object.data) ? undefined : object.data));
  return sides ? [{ ref, action: "update", origin, ...sides }] : [];
}

function isEmpty(data: unknown): boolean {
  return Object.keys(getFields(data)).length === 0;
}

export async function dryRunNamespace(
  { cluster, app }: SyncTarget,
  { live, manifests }: Pick<AppState, "live" | "manifests">,
  { desired: { settings }, context: { signal } }: EngineRequest,
): Promise<Difference[]> {
  const ref = makeRef("Namespace", app.namespace);
  if (!settings.managedNamespaceMetadata || manifests.some(({ key }) => key === toKey(ref))) return [];
  const before = live.get(toKey(ref));
  const sides = toDiffSides(
    before,
    await applyNamespace(cluster, app, settings.managedNamespaceMetadata, { dryRun: true, signal }),
  );
  return sides ? [{ ref, action: before ? "update" : "create", ...sides }] : [];
}

/** The guards as they will be once the declared objects are running and the other pruned objects have gone. */
export function predictGuardContext(
  { cluster, app, wording }: SyncTarget,
  { manifests }: Pick<AppState, "manifests">,
  { policy: { pruneProtected }, context: { signal } }: EngineRequest,
): PruneGuardContext {
  const plain = manifests.filter(({ placement }) => !placement.hook);
  const usage = indexUsage(plain.map(({ object }) => object).filter(isWorkload));
  return {
    cluster,
    app,
    wording,
    pruneProtected,
    signal,
    operation: "Prune",
    staying: plain.map(({ ref }) => ref),
    readUsage: async () => [usage],
    willHaveGone: (object) => getOwnerApp(object) === formatApp(app),
  };
}

/** Why a prune would leave a live object. */
export async function findReasonToKeep(
  live: KubeObject,
  entry: InventoryEntry,
  given: PruneGuardContext,
  { desired, policy }: EngineRequest,
): Promise<string | undefined> {
  return (
    guardOwnership(live, given.app, entry) ??
    describeUnproven(entry, given.pruneProtected, given.wording) ??
    guardOptOut(
      live,
      resolveSyncOptions(desired.settings.syncOptions ?? [], live),
      "Prune",
      policy.confirmDeletion ?? false,
      given.wording,
    ) ??
    checkPruneGuards(live, given)
  );
}

async function diffPruneCandidate(
  entry: InventoryEntry,
  prepared: PreparedSync,
  given: PruneGuardContext,
  request: EngineRequest,
): Promise<Difference[]> {
  const { ref } = entry;
  const live = prepared.live.get(toKey(ref));
  if (!live || live.metadata.deletionTimestamp) return [];
  return (await findReasonToKeep(live, entry, given, request))
    ? []
    : [{ ref, action: "prune", ...toDiffSides(live, undefined) }];
}

/** Reads the Secrets of earlier revisions, whose passwords a live object may still repeat. */
async function readPastSecrets(
  target: SyncTarget,
  { stored, inventory }: PreparedSync,
  signal?: AbortSignal,
): Promise<Redact | undefined> {
  if (![...inventory.values()].some(({ ref }) => toKindKey(ref) === "Secret")) return undefined;
  const { objects } = await readArchiveOrEmpty(locateRecord(target, signal), stored, () => undefined);
  return createRedactor(objects.filter(({ json }) => json.includes('"Secret"')).map(({ json }) => JSON.parse(json)));
}

/** How a sync would change each object, in the plan's order. */
export async function diff(
  target: SyncTarget,
  options: PlanOptions,
  onHazard: (message: string) => void,
): Promise<Difference[]> {
  const request = splitRequest(options);
  const prepared = await prepareSync(target, request, "diff");
  for (const { message } of prepared.plan.hazards) onHazard(message);
  const guardContext = predictGuardContext(target, prepared, request);
  const differences = prepared.plan.steps.map((step) => {
    const declared = prepared.declared.get(step.id);
    const dryRun = declared && prepared.dryRuns.get(declared);
    if (declared && dryRun)
      return declared.placement.hook ? diffHook(declared, step.id, prepared) : diffObject(declared, dryRun, prepared);
    const entry = step.type === "remove" ? prepared.inventory.get(toKey(step.ref)) : undefined;
    return entry && !entry.hook ? diffPruneCandidate(entry, prepared, guardContext, request) : [];
  });
  const all = (await Promise.all([dryRunNamespace(target, prepared, request), ...differences])).flat();
  const redactPast = all.some(({ before }) => before)
    ? await readPastSecrets(target, prepared, options.signal)
    : undefined;
  const redact: Redact = (text) => prepared.redact(redactPast?.(text) ?? text);
  const redacted = all.map((each) => redactDifference(each, redact));
  if (!options.hidesSensitiveValues) return redacted;
  const hide = (side: KubeObject | undefined): KubeObject | undefined => redactObject(side, withoutCredentials);
  return redacted.map((each) => ({ ...each, before: hide(each.before), after: hide(each.after) }));
}
