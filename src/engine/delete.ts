import { type App, buildUnstampPatch, formatApp, hasStampOf, isRecordNamespace } from "../core/app.ts";
import { groupBy } from "../core/collections.ts";
import { FairleadError, truncateList } from "../core/errors.ts";
import { formatRef, toKindKey, toRef } from "../core/identity.ts";
import { CRD } from "../core/kinds.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { findObject } from "../core/view.ts";
import type { OptionWording } from "../core/wording.ts";
import { Observer } from "../kube/cache/observer.ts";
import { ignoreForbidden } from "../kube/cache/snapshot.ts";
import { NAMESPACES } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import { isInstalled, resolveHookRef } from "../plan/desired/hooks.ts";
import { type DesiredObject, indexByStep } from "../plan/desired/objects.ts";
import { planDeletion } from "../plan/planner.ts";
import { moveBeforeOperators } from "../plan/prune/order.ts";
import { deleteKeys } from "../record/encryption.ts";
import type { InventoryEntry, RecordedOperation, RecordHead } from "../record/state.ts";
import { isInstalledInHelm } from "../release/state.ts";
import { SyncOperation } from "./execute/operation.ts";
import { createOperation, type LockedSession, resumeOperation, withLockAndFreshState } from "./execute/session.ts";
import { HelmStorage } from "./helm/storage.ts";
import { toPruneCandidates } from "./history/inventory.ts";
import type { AppSettings, DeleteOptions } from "./options.ts";
import { type RecordedApp, readRecordedApp } from "./prepare/app-state.ts";
import type { PreparedSync } from "./prepare/prepared.ts";
import { checkRights } from "./prepare/rights.ts";
import type { RunPolicy } from "./request.ts";
import type { SyncResult } from "./result.ts";
import { locateRecord, type SyncTarget } from "./target.ts";
import { waitForEarlierHooks } from "./watch/earlier-hooks.ts";

/** The sync options add to those of the last revision. */
interface DeleteRequest extends DeleteOptions, Pick<AppSettings, "syncOptions">, Pick<RunPolicy, "waitsForHooks"> {
  /** Delete nothing while something awaits confirmation, where the default is to keep just that. */
  readonly awaitsConfirmation?: boolean;
  /** Run the delete hooks, and delete nothing else. */
  readonly keepsObjects?: boolean;
  /** The manifests to take the delete hooks from, in place of the record's. */
  readonly manifests?: readonly Manifest[];
}

function checkConfirmed(live: readonly KubeObject[], syncOptions: readonly string[], wording: OptionWording): void {
  const unconfirmed = live.filter((object) => resolveSyncOptions(syncOptions, object).Delete === "confirm");
  if (unconfirmed.length === 0) return;
  const names = truncateList(unconfirmed.map((object) => formatRef(toRef(object)))).join(", ");
  const remedy = `${wording.name("confirmDeletion")} lets the deletion begin`;
  throw new FairleadError("refused", `Delete=confirm is set for ${names}; ${remedy}.`);
}

/** Throws if a damaged archive may have held hooks or, before format 2, options that keep objects. */
function checkDeletableWithoutArchive(app: App, { hooks, syncOptions }: RecordHead): void {
  const lost = hooks ? "hooks" : !syncOptions && !app.application && "sync options";
  if (!lost) return;
  const remedy = "Sync it to mend the record, or pass --no-hooks to delete it without them";
  const loss = `The record of ${formatApp(app)} has lost its ${lost}, which may bear on a deletion`;
  throw new FairleadError("refused", `${loss}. ${remedy}.`);
}

/** Starts or resumes a deletion. A hook that has succeeded never runs again, as what it needed may have gone. */
function chooseDeleteOperation(last: RecordedOperation, now: number): RecordedOperation {
  if (last.type !== "delete") return createOperation("delete", now, last);
  return last.outcome === "failed"
    ? { ...createOperation("delete", now, last), hooksDone: last.hooksDone }
    : resumeOperation(last);
}

/** Who goes on with the app's objects, as after a rename. Its delete hooks would then act on what is still in use. */
function findNextOwner({ findNextOwner }: SyncTarget, pruneCandidates: readonly InventoryEntry[]): string | undefined {
  for (const { ref, hook } of pruneCandidates) {
    const nextOwner = hook || [CRD, "Namespace"].includes(toKindKey(ref)) ? undefined : findNextOwner?.(ref);
    if (nextOwner) return nextOwner;
  }
  return undefined;
}

/** The delete hooks that cannot be created, since their namespace has gone or is going. */
async function findHooksWithoutNamespace(
  { cluster }: SyncTarget,
  { manifests }: RecordedApp,
  signal: AbortSignal | undefined,
): Promise<DesiredObject[]> {
  const hooks = manifests.filter(
    ({ ref, placement }) => ref.namespace && placement.phases.some((phase) => phase.endsWith("Delete")),
  );
  // A hook may bring its own namespace.
  const brought = new Set(
    manifests.flatMap(({ ref, placement }) => (placement.hook && ref.kind === "Namespace" ? ref.name : [])),
  );
  const findIn = async ([name = "", members]: [string | undefined, readonly DesiredObject[]]): Promise<
    readonly DesiredObject[]
  > => {
    const read = cluster.get({ api: NAMESPACES, name }, { signal });
    const hasGone = await ignoreForbidden(read.then((live) => !live || live.metadata.deletionTimestamp !== undefined));
    return hasGone && !brought.has(name) ? members : [];
  };
  return (await Promise.all([...groupBy(hooks, ({ ref }) => ref.namespace)].map(findIn))).flat();
}

interface PreparedDeletion extends Omit<PreparedSync, "stored">, Pick<RecordedApp, "stored" | "releaseStates"> {
  /** The adopted objects that the app gives back. */
  readonly released: readonly KubeObject[];
  readonly warning?: string;
  /** Whether a migration that is under way still matters: to a delete hook, or to whoever takes the objects over. */
  readonly needsHooksToEnd: boolean;
}

async function prepareDeletion(target: SyncTarget, options: DeleteRequest): Promise<PreparedDeletion | undefined> {
  const { skipHooks } = options;
  const { app, cluster, forbids } = target;
  // Its manifests have the delete hooks, and the options that may forbid deleting.
  const deployed = await readRecordedApp(target, options);
  if (!deployed) return undefined;
  const { stored, digest, live, syncOptions, manifests: all, inventory: listed } = deployed;
  if (deployed.lacksManifests && !skipHooks) checkDeletableWithoutArchive(app, stored.state);
  if (options.awaitsConfirmation && !options.confirmDeletion && !options.keepsObjects)
    checkConfirmed(live.objects, syncOptions, target.wording);
  const isToDelete = ({ ref, adopted }: InventoryEntry): boolean =>
    findObject(live, ref) !== "absent" && !(adopted && options.keepAdopted);
  const inventory = new Map([...listed].filter(([, entry]) => isToDelete(entry)));
  const allowed = [...inventory.values()].filter(({ ref }) => !forbids?.(ref));
  const pruneCandidates = options.keepsObjects ? [] : allowed;
  const released = [...listed.keys()]
    .flatMap((key) => (inventory.has(key) ? [] : (live.get(key) ?? [])))
    .filter((object) => hasStampOf(object, app));

  const hasHooks = all.some(({ placement }) => placement.phases.some((phase) => phase.endsWith("Delete")));
  const nextOwner = findNextOwner(target, allowed);
  const impossible = skipHooks ? [] : await findHooksWithoutNamespace(target, deployed, options.signal);
  // Helm has run the delete hooks already.
  const wasUninstalled =
    deployed.releaseStates.some(
      ({ recorded, revisions }) => recorded[0]?.usesHelmStorage && !isInstalledInHelm(revisions),
    ) && !isInstalled(all.filter(({ placement }) => !placement.hook).map(({ key }) => live.get(key)));
  const operation = chooseDeleteOperation(stored.state.operation, cluster.now());
  const plan = planDeletion({
    app,
    declared: all.filter((each) => !impossible.includes(each)),
    view: live,
    pruneCandidates: moveBeforeOperators(toPruneCandidates(pruneCandidates, live, syncOptions), live),
    isDue: (id) => !skipHooks && !nextOwner && !wasUninstalled && !operation.hooksDone.includes(id),
    nameOf: (hook, phase) => resolveHookRef(hook, phase, digest, operation),
  });
  const dropsHooks = hasHooks && !skipHooks && nextOwner;
  const gone =
    impossible[0] && `A delete hook does not run, since the namespace ${impossible[0].ref.namespace} has gone.`;
  const warning = dropsHooks ? `The delete hooks do not run, since ${nextOwner} takes objects over.` : gone;
  // A release goes on for whoever keeps its objects.
  const isImported = deployed.renders?.some(({ lastImportedUid }) => lastImportedUid);
  const releaseStates =
    nextOwner || options.keepsObjects || (options.keepAdopted && isImported) ? [] : deployed.releaseStates;
  const planned = { plan, operation, declared: indexByStep(all, plan) };
  const prepared = {
    ...deployed,
    ...planned,
    inventory,
    pruneCandidates,
    released,
    warning,
    releaseStates,
    needsHooksToEnd: hasHooks || nextOwner !== undefined,
  };
  await checkRights(target, prepared, options, options.signal);
  return prepared;
}

/** Takes the stamp off the objects that the app gives back. A later app of its name would take them for its own. */
async function unstampReleased(session: LockedSession, { released, catalog }: PreparedDeletion): Promise<void> {
  const { cluster, lock, signal } = session;
  const unstamp = async (object: KubeObject): Promise<void> => {
    const ref = toRef(object);
    const api = catalog.find(ref);
    if (!api) return;
    const patch = buildUnstampPatch(object);
    await lock
      .guard((guarded) => cluster.patch({ ...ref, api }, "merge", patch, { signal: guarded }), signal)
      .catch((error) => {
        if (!hasStatus(error, 403, 404, 409)) throw error;
      });
  };
  await Promise.all(released.map(unstamp));
}

/** Removes an app's objects and its record. Undefined if there is no such app. */
export async function deleteApp(target: SyncTarget, options: DeleteRequest): Promise<SyncResult | undefined> {
  const { app, cluster } = target;
  const startedAt = performance.now();
  const first = await prepareDeletion(target, options);
  const hasWaited =
    options.waitsForHooks && first?.needsHooksToEnd && (await waitForEarlierHooks(target, first, options));
  const draft = hasWaited ? await prepareDeletion(target, options) : first;
  if (!draft) return undefined;

  const observer = new Observer(cluster, draft.catalog);
  try {
    const again = (): ReturnType<typeof prepareDeletion> => prepareDeletion(target, options);
    const locked = await withLockAndFreshState(target, options, draft, again, async (session, prepared) => {
      if (!prepared) return undefined;
      const { steps } = prepared.plan;
      const operation = new SyncOperation(session, prepared, { observer, policy: options, context: options });
      // It comes before the intent, which no longer lists those objects.
      await unstampReleased(session, prepared);
      await operation.begin();
      if (prepared.warning) options.onEvent?.({ type: "warning", message: prepared.warning });
      const execution = await operation.execute(steps);
      const namespaceStep = steps.find(
        (step) =>
          step.type === "remove" &&
          isRecordNamespace(app, step.ref) &&
          operation.results.get(step.id)?.action === "deleting",
      );
      // The app's own namespace takes the record with it. Otherwise the record stays for as long as it lists anything.
      const isDone = execution.outcome === "succeeded" && operation.isInventoryEmpty;
      if (execution.outcome === "succeeded" && !namespaceStep)
        await new HelmStorage(session, options).deleteReleases(prepared.releaseStates);
      if (!namespaceStep) await (isDone ? operation.journal.erase() : operation.journal.finish(execution));
      else await deleteKeys(locateRecord(target, session.signal), prepared.stored.keyNamespaces);
      return { operation, namespaceStep, execution };
    });
    if (!locked) return undefined;
    const { operation, namespaceStep, execution } = locked;
    // The lock goes with that namespace too, so the wait for it comes after the release.
    const awaitsNamespace = namespaceStep && execution.outcome === "succeeded";
    const last = awaitsNamespace ? await operation.execute([{ ...namespaceStep, after: [] }]) : execution;
    return operation.buildResult(last, startedAt);
  } finally {
    observer.close();
  }
}
