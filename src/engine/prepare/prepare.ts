import { FairleadError } from "../../core/errors.ts";
import { makeRef, toKey } from "../../core/identity.ts";
import { formatRelease } from "../../core/release.ts";
import { findObject } from "../../core/view.ts";
import { resolveSyncOptions } from "../../plan/desired/annotations.ts";
import { isLastingHelmHook } from "../../plan/desired/hooks.ts";
import { type DesiredObject, indexByStep } from "../../plan/desired/objects.ts";
import { describeForeignFields } from "../../plan/diff/foreign-fields.ts";
import { checkObstacles, checkPruneAll } from "../../plan/hazards/preflight.ts";
import { findRestartNotices } from "../../plan/hazards/unapplied.ts";
import type { Notice, Plan } from "../../plan/plan.ts";
import { planSync } from "../../plan/planner.ts";
import { describeUnproven, guardOptOut } from "../../plan/prune/guards.ts";
import type { PruneCandidate } from "../../plan/prune/order.ts";
import { describeDisplacement, findDisplacements, moveBeforeOperators } from "../../plan/prune/order.ts";
import type { InventoryEntry } from "../../record/state.ts";
import { createNoNamespaceError } from "../execute/session.ts";
import { findOutdated } from "../helm/releases.ts";
import { toPruneCandidates } from "../history/inventory.ts";
import type { RunRequest } from "../request.ts";
import type { SyncTarget } from "../target.ts";
import { type AppState, loadAppStateWithRecovery } from "./app-state.ts";
import { checkDryRuns, type DryRunPurpose, dryRunChanges } from "./dry-run.ts";
import type { PreparedSync } from "./prepared.ts";
import { describeRecovery } from "./recovery.ts";
import { checkRights } from "./rights.ts";

export interface SyncDraft extends PreparedSync {
  /** The app's namespace. */
  readonly home: "there" | "absent" | "unknown";
}

/** Whether the app's namespace may have to be made. Throws if it is absent, is needed and may not be made. */
function findNamespaceState(
  { app, forbids }: SyncTarget,
  { stored, manifests, live }: AppState,
  order: RunRequest,
): SyncDraft["home"] {
  if (app.application ? !app.namespace : stored) return "there";
  const home = makeRef("Namespace", app.namespace);
  const found = findObject(live, home);
  const isAsked =
    order.createNamespace ||
    order.managedNamespaceMetadata ||
    resolveSyncOptions(order.syncOptions ?? []).CreateNamespace === "true";
  const bar = isAsked && (found === "absent" || order.managedNamespaceMetadata) && forbids?.(home);
  if (bar) throw new FairleadError("refused", `The namespace ${app.namespace} cannot be made or changed: ${bar}.`);
  const mayCreate = isAsked || manifests.some(({ key }) => key === toKey(home));
  const isNeeded = !app.application || manifests.some(({ ref }) => ref.namespace === app.namespace);
  if (found === "absent" && isNeeded && !mayCreate) throw createNoNamespaceError(app.namespace);
  return mayCreate && typeof found === "string" && !forbids?.(home) ? found : "there";
}

/** Whether a revision after a rollback's target created this object. One that Helm deployed counts as the app's own. */
function wasCreatedSince(
  { ref, adopted, release, createdIn }: InventoryEntry,
  { of, added }: NonNullable<RunRequest["rollback"]>,
): boolean {
  return added.has(toKey(ref)) && (!adopted || release !== undefined) && (createdIn === undefined || createdIn > of);
}

/** What the app is to lose. Throws if that looks like an accident. */
function selectPruned(
  { app, forbids }: SyncTarget,
  { manifests, inventory, pruneCandidates: leavers, live }: AppState,
  order: RunRequest,
): InventoryEntry[] {
  const { prune = false, allowEmpty = false, requireOverlap = false, rollback, only = () => true } = order;
  const isDue = (entry: InventoryEntry): boolean =>
    prune || (rollback !== undefined && wasCreatedSince(entry, rollback));
  const isLasting = ({ ref, hook }: InventoryEntry): boolean =>
    hook === true && isLastingHelmHook(live.get(toKey(ref)));
  const pruned = leavers.filter(
    (entry) => isDue(entry) && !isLasting(entry) && only(entry.ref) && !forbids?.(entry.ref),
  );
  const plain = manifests.filter(({ placement }) => !placement.hook);
  const known = plain.filter(({ key }) => inventory.has(key)).length;
  const leaving = pruned.filter(({ hook, unproven }) => !hook && !unproven).length;
  checkPruneAll(app, { declared: plain.length, known, leaving }, allowEmpty, requireOverlap);
  return pruned;
}

/** Whether a prune will keep an object whatever else is in the cluster. */
function isKeptByItself(entry: InventoryEntry, { live, syncOptions }: AppState, order: RunRequest): boolean {
  const found = live.get(toKey(entry.ref));
  const optOut =
    found && guardOptOut(found, resolveSyncOptions(syncOptions, found), "Prune", order.confirmDeletion ?? false);
  return Boolean(optOut ?? describeUnproven(entry, order.pruneProtected));
}

function selectApplied(
  manifests: readonly DesiredObject[],
  { only, leavesLastWave }: RunRequest,
): readonly DesiredObject[] {
  const chosen = only ? manifests.filter(({ ref, placement }) => !placement.hook && only(ref)) : manifests;
  if (!leavesLastWave) return chosen;
  const last = chosen.reduce((most, { placement }) => Math.max(most, placement.wave), Number.NEGATIVE_INFINITY);
  return chosen.map((each) => (each.placement.wave === last ? { ...each, rules: { skip: true } } : each));
}

/** The hazards that take more than the order to see. */
function findDryRunHazards({ live, recovered }: AppState, dryRuns: PreparedSync["dryRuns"]): Notice[] {
  const updates = new Map([...dryRuns].flatMap(([each, { effects }]) => (effects ? [[each, effects] as const] : [])));
  const foreign = [...dryRuns].flatMap(([{ key, ref, object, placement, handling }, { need }]) => {
    const found = placement.hook || handling.Replace === "true" || need === "recreate" ? undefined : live.get(key);
    const sentences = found ? describeForeignFields(found, object) : [];
    return sentences.map((sentence) => ({ ref, message: `${sentence} A sync leaves that as it is.` }));
  });
  return [...describeRecovery(recovered), ...findRestartNotices(updates), ...foreign];
}

/** A sync of some objects must not pass for one of the revision. */
function keepRecordHead({ stored, operation }: AppState): Partial<PreparedSync> {
  const { revision = 0, digest = "", source, hooks, basis, renders, operation: last } = stored?.state ?? {};
  return {
    isPartial: true,
    revision,
    digest,
    source,
    hooks,
    basis,
    renders,
    operation: last?.type === "sync" ? last : operation,
  };
}

/** Assesses an order, with its chart rendered afresh if its release has been deployed since that was rendered. */
async function loadCurrentAppState(site: SyncTarget, order: RunRequest): Promise<AppState> {
  const first = await loadAppStateWithRecovery(site, order);
  const outdated = findOutdated(first.releases);
  if (!outdated) return first;
  const manifests = await outdated.renderAgain?.(order.manifests);
  const second = manifests && (await loadAppStateWithRecovery(site, { ...order, manifests }));
  if (second && !findOutdated(second.releases)) return second;
  const release = formatRelease(outdated.release);
  throw new FairleadError(
    "locked",
    `The release ${release} has changed since its chart was rendered, so nothing was written. Try again.`,
  );
}

/** Reads, plans and tries. */
export async function prepareSync(
  site: SyncTarget,
  order: RunRequest,
  purpose: DryRunPurpose = "sync",
): Promise<SyncDraft> {
  const { app, cluster } = site;
  const { skipHooks, syncOptions = [], strictOrder = false } = order;
  if (order.manifests.length === 0 && !order.allowEmpty) {
    throw new FairleadError(
      "input",
      "There are no objects to sync. If the app is meant to be empty, pass --allow-empty.",
    );
  }
  const assessment = await (purpose === "sync"
    ? loadCurrentAppState(site, order)
    : loadAppStateWithRecovery(site, order));
  const { catalog, live, mayAdopt, forbidden, excluded } = assessment;
  const objection = forbidden ?? excluded;
  if (objection) throw new FairleadError("refused", `Nothing was written.\n${objection}`);
  const home = findNamespaceState(site, assessment, order);
  const pruned = selectPruned(site, assessment, order);

  const chosen = selectApplied(assessment.manifests, order);
  const leavers = moveBeforeOperators(toPruneCandidates(pruned, live, syncOptions), live);
  const going = new Set<PruneCandidate>(pruned.filter((entry) => !isKeptByItself(entry, assessment, order)));
  const clashes = findDisplacements(chosen, assessment.pruneCandidates, live);
  const displacements = clashes.filter(({ holder }) => going.has(holder));
  const blocked = clashes.filter(({ holder }) => !going.has(holder)).map(describeDisplacement);
  const ordered = planSync({
    app,
    declared: chosen,
    view: live,
    leavers,
    displacements,
    strictOrder,
    skipHooks,
    syncOptions,
  });
  const declared = indexByStep(chosen, ordered);
  const applied = [...new Set(declared.values())];
  checkObstacles(applied, { app, catalog, view: live, mayAdopt });

  const { input, dryRuns } = await dryRunChanges(site, order, assessment, { applied, pruned: [...going] }, purpose);
  const plan = { ...ordered, hazards: [...ordered.hazards, ...blocked, ...findDryRunHazards(assessment, dryRuns)] };
  const partial = order.only && keepRecordHead(assessment);
  const draft = { ...assessment, ...partial, home, plan, declared, dryRuns, updater: input.updater };
  if (purpose !== "diff") await checkRights(cluster, draft, order);
  checkDryRuns(dryRuns, input, displacements, blocked);
  return draft;
}

/** What a sync would do, with the server's warnings on its dry run among the hazards. */
export async function planOnCluster(site: SyncTarget, order: RunRequest): Promise<Plan> {
  const { plan, dryRuns, redact } = await prepareSync(site, order, "plan");
  const warned = [...dryRuns].flatMap(([{ ref, origin }, { warnings = [] }]) =>
    warnings.map((text) => ({ ref, origin, message: redact(text) })),
  );
  return { ...plan, hazards: [...plan.hazards, ...warned] };
}
