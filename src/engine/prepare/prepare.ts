import { withChildAbort } from "../../core/abort.ts";
import { FairleadError, RefusalError } from "../../core/errors.ts";
import { makeRef, toKey } from "../../core/identity.ts";
import { mayHoldData } from "../../core/kinds.ts";
import { formatRelease } from "../../core/release.ts";
import { findObject } from "../../core/view.ts";
import type { OptionWording } from "../../core/wording.ts";
import { fetchIsAdmin } from "../../kube/access-review.ts";
import { resolveSyncOptions } from "../../plan/desired/annotations.ts";
import { isLastingHelmHook } from "../../plan/desired/hooks.ts";
import { type DesiredObject, indexByStep } from "../../plan/desired/objects.ts";
import { describeForeignFields } from "../../plan/diff/foreign-fields.ts";
import { checkObstacles, checkPruneAll } from "../../plan/hazards/preflight.ts";
import { findRestartNotices } from "../../plan/hazards/unapplied.ts";
import type { Notice, Plan } from "../../plan/plan.ts";
import { planSync } from "../../plan/planner.ts";
import { describeUnproven, guardOptOut } from "../../plan/prune/guards.ts";
import {
  type Displacement,
  describeDisplacement,
  findDisplacements,
  moveBeforeOperators,
  type PruneCandidate,
} from "../../plan/prune/order.ts";
import type { InventoryEntry } from "../../record/state.ts";
import { createNoNamespaceError } from "../execute/session.ts";
import { findOutdated } from "../helm/releases.ts";
import { describeRecovery, toPruneCandidates } from "../history/inventory.ts";
import {
  type EngineRequest,
  type InternalSyncOptions,
  type RunPolicy,
  type SyncMode,
  splitRequest,
} from "../request.ts";
import type { SyncTarget } from "../target.ts";
import { type AppState, loadAppStateWithRecovery } from "./app-state.ts";
import { checkDryRuns, type DryRunPurpose, dryRunChanges } from "./dry-run.ts";
import { type PreparedSync, pickRevision } from "./prepared.ts";
import { checkRights } from "./rights.ts";

interface SyncDraft extends PreparedSync {
  /** Whether the app's namespace exists, or may have to be made. */
  readonly namespaceState: "there" | "absent" | "unknown";
}

function asksForNamespace({ desired: { settings }, policy }: EngineRequest): boolean {
  const { managedNamespaceMetadata, syncOptions = [] } = settings;
  return Boolean(
    policy.createNamespace || managedNamespaceMetadata || resolveSyncOptions(syncOptions).CreateNamespace === "true",
  );
}

/** Whether the app's namespace may have to be made. Throws if it is absent, is needed and may not be made. */
function findNamespaceState(
  { app, forbids, wording }: SyncTarget,
  { stored, manifests, live }: AppState,
  request: EngineRequest,
): SyncDraft["namespaceState"] {
  const { settings } = request.desired;
  if (app.application ? !app.namespace : stored) return "there";
  const home = makeRef("Namespace", app.namespace);
  const found = findObject(live, home);
  const isAsked = asksForNamespace(request);
  const bar = isAsked && (found === "absent" || settings.managedNamespaceMetadata) && forbids?.(home);
  if (bar) throw new FairleadError("refused", `The namespace ${app.namespace} cannot be made or changed: ${bar}.`);
  const mayCreate = isAsked || manifests.some(({ key }) => key === toKey(home));
  const isNeeded = !app.application || manifests.some(({ ref }) => ref.namespace === app.namespace);
  if (found === "absent" && isNeeded && !mayCreate) throw createNoNamespaceError(app.namespace, wording);
  return mayCreate && typeof found === "string" && !forbids?.(home) ? found : "there";
}

/** Whether a revision after a rollback's target created this object. One that Helm deployed counts as the app's own. */
function wasCreatedSince({ ref, adopted, release, createdIn }: InventoryEntry, mode: SyncMode): boolean {
  if (mode.type !== "rollback" || !mode.added.has(toKey(ref))) return false;
  return (!adopted || release !== undefined) && (createdIn === undefined || createdIn > mode.to);
}

/** What the app is to lose. Throws if that looks like an accident. */
function selectPruned(
  { app, forbids, wording }: SyncTarget,
  { manifests, inventory, pruneCandidates, live }: AppState,
  { policy: { prune = false, allowEmpty = false, requireOverlap = false, keepsData }, mode }: EngineRequest,
): InventoryEntry[] {
  const isIncluded = ({ ref }: InventoryEntry): boolean => mode.type !== "selective" || mode.includes(ref);
  const isLasting = ({ ref, hook }: InventoryEntry): boolean =>
    hook === true && isLastingHelmHook(live.get(toKey(ref)));
  const isDue = (entry: InventoryEntry): boolean =>
    keepsData ? prune && !mayHoldData(entry.ref) : prune || wasCreatedSince(entry, mode);
  const pruned = pruneCandidates.filter(
    (entry) => isDue(entry) && !isLasting(entry) && isIncluded(entry) && !forbids?.(entry.ref),
  );
  const plain = manifests.filter(({ placement }) => !placement.hook);
  const known = plain.filter(({ key }) => inventory.has(key)).length;
  const leaving = pruned.filter(({ hook, unproven }) => !hook && !unproven).length;
  checkPruneAll(app, { declared: plain.length, known, leaving }, allowEmpty, requireOverlap, wording);
  return pruned;
}

/** Whether a prune will keep an object whatever else is in the cluster. */
function isKeptByItself(
  entry: InventoryEntry,
  { live, syncOptions }: AppState,
  policy: RunPolicy,
  wording: OptionWording,
): boolean {
  const found = live.get(toKey(entry.ref));
  const optOut =
    found &&
    guardOptOut(found, resolveSyncOptions(syncOptions, found), "Prune", policy.confirmDeletion ?? false, wording);
  return Boolean(optOut ?? describeUnproven(entry, policy.pruneProtected, wording));
}

function selectApplied(manifests: readonly DesiredObject[], mode: SyncMode): readonly DesiredObject[] {
  const chosen =
    mode.type === "selective"
      ? manifests.filter(({ ref, placement }) => !placement.hook && mode.includes(ref))
      : manifests;
  if (!mode.skipsLastWaveWait) return chosen;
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

/** Keeps the record's head as it is, since a sync of some objects must not pass for one of the revision. */
export function keepRecordHead({ stored, operation }: AppState): Partial<PreparedSync> {
  const last = stored?.state.operation;
  const head = pickRevision(stored?.state ?? { revision: 0, digest: "" });
  return { ...head, isPartial: true, operation: last?.type === "sync" ? last : operation };
}

/** Loads the app's state, with its chart rendered afresh if its release has been deployed since that was rendered. */
async function loadCurrentAppState(target: SyncTarget, request: EngineRequest): Promise<AppState> {
  const first = await loadAppStateWithRecovery(target, request);
  const outdated = findOutdated(first.releases);
  if (!outdated) return first;
  const manifests = await outdated.renderAgain?.(request.desired.manifests);
  const second =
    manifests && (await loadAppStateWithRecovery(target, { ...request, desired: { ...request.desired, manifests } }));
  if (second && !findOutdated(second.releases)) return second;
  const change = `The release ${formatRelease(outdated.release)} has changed since its chart was rendered`;
  throw new FairleadError("locked", `${change}, so nothing was written. Try again.`);
}

/** What a plan is made of, beside the app's state. */
interface OrderedChanges extends Pick<PreparedSync, "plan" | "declared"> {
  /** The objects that a prune will remove, unless something still uses them. */
  readonly removable: readonly PruneCandidate[];
  readonly displacements: readonly Displacement[];
  /** A notice for each declared object in whose way something stays. */
  readonly blocked: readonly Notice[];
}

/** Decides what is applied and pruned, and in which order. It is pure. */
function orderChanges(target: SyncTarget, state: AppState, request: EngineRequest): OrderedChanges {
  const { live, syncOptions } = state;
  const { skipHooks, strictOrder = false } = request.policy;
  const pruned = selectPruned(target, state, request);
  const chosen = selectApplied(state.manifests, request.mode);
  const isRemovable = (entry: InventoryEntry): boolean => !isKeptByItself(entry, state, request.policy, target.wording);
  const removable = new Set<PruneCandidate>(pruned.filter(isRemovable));
  const clashes = findDisplacements(chosen, state.pruneCandidates, live);
  const displacements = clashes.filter(({ holder }) => removable.has(holder));
  const blocked = clashes.filter(({ holder }) => !removable.has(holder)).map(describeDisplacement);
  const pruneCandidates = moveBeforeOperators(toPruneCandidates(pruned, live, syncOptions), live);
  const changes = { app: target.app, declared: chosen, view: live, pruneCandidates, displacements };
  const plan = planSync({ ...changes, strictOrder, skipHooks, syncOptions });
  return { plan, declared: indexByStep(chosen, plan), removable: [...removable], displacements, blocked };
}

/** Everything that comes before a sync's first write: read, plan, dry-run and check. It throws if the sync is refused. */
export async function prepareSync(
  target: SyncTarget,
  request: EngineRequest,
  purpose: DryRunPurpose = "sync",
): Promise<SyncDraft> {
  const { app, cluster, wording } = target;
  const { desired, policy, context } = request;
  if (desired.manifests.length === 0 && !policy.allowEmpty) {
    const advice = wording.enable("allowEmpty");
    throw new FairleadError("input", `There are no objects to sync. If the app is meant to be empty, ${advice}.`);
  }
  // An Application's sync may need no right at all. Any other needs those to its record, so it can ask while it reads.
  if (app.application || purpose === "diff") return draftSync(target, request, purpose);
  const asking = new AbortController();
  const isAdmin = withChildAbort([context.signal, asking.signal], ({ signal }) => fetchIsAdmin(cluster, signal));
  // Its failure is thrown in its turn, after those of the reads.
  isAdmin.catch(() => {});
  return draftSync(target, request, purpose, isAdmin).finally(() => asking.abort());
}

async function draftSync(
  target: SyncTarget,
  request: EngineRequest,
  purpose: DryRunPurpose,
  isAdmin?: Promise<boolean>,
): Promise<SyncDraft> {
  const { app, wording } = target;
  const { policy, mode, context } = request;
  const state = await (purpose === "sync" ? loadCurrentAppState : loadAppStateWithRecovery)(target, request);
  const objection = state.forbidden ?? state.excluded;
  if (objection) throw new RefusalError("refused", { summary: "Nothing was written.", causes: [objection] });
  const namespaceState = findNamespaceState(target, state, request);

  const { plan, declared, removable, displacements, blocked } = orderChanges(target, state, request);
  const applied = [...new Set(declared.values())];
  checkObstacles(applied, { app, wording, catalog: state.catalog, view: state.live, mayAdopt: state.mayAdopt });

  const { input, dryRuns } = await dryRunChanges(target, request, state, { applied, pruned: removable }, purpose);
  const hazards = [...plan.hazards, ...blocked, ...findDryRunHazards(state, dryRuns)];
  const head = mode.type === "selective" && keepRecordHead(state);
  const { updater } = input;
  const restoresNamespace = app.application !== undefined && asksForNamespace(request);
  const draft = {
    ...state,
    ...head,
    namespaceState,
    restoresNamespace,
    plan: { ...plan, hazards },
    declared,
    dryRuns,
    updater,
  };
  if (purpose !== "diff") await checkRights(target, draft, policy, context.signal, isAdmin);
  checkDryRuns(dryRuns, input, displacements, blocked);
  return draft;
}

/** Prepares a sync and dry-runs all of it, even a first install. It writes nothing. */
export function dryRunSync(target: SyncTarget, options: InternalSyncOptions): Promise<PreparedSync> {
  return prepareSync(target, splitRequest(options), "plan");
}

/** What a sync would do, with the server's warnings on its dry run among the hazards. */
export async function planOnCluster(target: SyncTarget, options: InternalSyncOptions): Promise<Plan> {
  const { plan, dryRuns, redact } = await dryRunSync(target, options);
  const warned = [...dryRuns].flatMap(([{ ref, origin }, { warnings = [] }]) =>
    warnings.map((text) => ({ ref, origin, message: redact(text) })),
  );
  return { ...plan, hazards: [...plan.hazards, ...warned] };
}
