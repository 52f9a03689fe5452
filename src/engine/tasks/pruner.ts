import { isRecordNamespace } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, type ObjectRef, toRef } from "../../core/identity.ts";
import { getIn, getNumber } from "../../core/json.ts";
import { isWorkload } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { toFinding } from "../../health/finding.ts";
import { judgeRequestError } from "../../health/rejection.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { ObjectAddress } from "../../kube/cluster.ts";
import { CLAIMS } from "../../kube/endpoints.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import { HOOK_FINALIZER } from "../../plan/apply/tracking.ts";
import { type ResolvedSyncOptions, resolveSyncOptions } from "../../plan/desired/annotations.ts";
import {
  describeUnproven,
  guardOptOut,
  guardOwnership,
  indexUsage,
  isNamespaceOrCrd,
  type UsageIndex,
} from "../../plan/prune/guards.ts";
import { choosePropagation, type Propagation } from "../../plan/prune/order.ts";
import type { Task, TaskContext } from "../execute/executor.ts";
import type { Journal } from "../history/journal.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { RunPolicy } from "../request.ts";
import type { ObjectReport } from "../result.ts";
import type { SyncTarget } from "../target.ts";
import { checkPruneGuards, readPodUsage } from "./prune-guards.ts";
import { retryUntilAccepted, type TaskDeps, toObjectQuery, waitForDeletion } from "./task.ts";

interface PrunerDeps
  extends Pick<TaskDeps, "app" | "cluster" | "wording" | "observer" | "reader" | "write" | "emit">,
    Pick<SyncTarget, "findNextOwner" | "awaitHandover" | "waitsForApp"> {
  readonly prepared: Pick<PreparedSync, "operation" | "manifests" | "syncOptions">;
  readonly policy: Pick<RunPolicy, "pruneProtected" | "confirmDeletion">;
  readonly journal: Pick<Journal, "getEntry" | "forget">;
}

/** Whether the garbage collector would delete this StatefulSet's claims with it. */
function deletesClaims(live: KubeObject): boolean {
  return (
    live.kind === "StatefulSet" &&
    getIn(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete"
  );
}

/** Frees a StatefulSet's claims from it, and gives their names. Its controller would tie them again, so its policy goes first. */
async function releaseClaims(
  live: KubeObject,
  address: ObjectAddress,
  context: TaskContext,
  { cluster, observer, write }: Pick<PrunerDeps, "cluster" | "observer" | "write">,
): Promise<string[]> {
  const { uid, namespace } = live.metadata;
  const policy = { metadata: { uid }, spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } };
  const listing = cluster.list({ api: CLAIMS, namespace }, { signal: context.signal, metadataOnly: true });
  // With another policy, only a run that was cut short here can have left one tied.
  const claims = (await (deletesClaims(live) ? listing : ignoreForbidden(listing)))?.items ?? [];
  const tied = claims.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  if (tied.length === 0) return [];
  if (deletesClaims(live)) {
    const { generation = 0 } = (await write(context, (signal) => cluster.patch(address, "merge", policy, { signal })))
      .metadata;
    const hasSeen = (set: KubeObject): boolean => (getNumber(set, "status", "observedGeneration") ?? 0) >= generation;
    const query = toObjectQuery(live);
    await observer.waitFor((view) => (view.find(query) ?? []).every(hasSeen) || undefined, context.signal);
  }
  const untie = { metadata: { ownerReferences: [{ uid, $patch: "delete" }] } };
  const names = tied.flatMap(({ metadata }) => metadata.name ?? []);
  await Promise.all(
    names.map((name) =>
      write(context, (signal) => cluster.patch({ api: CLAIMS, namespace, name }, "strategic", untie, { signal })),
    ),
  );
  return names;
}

/** Deletes objects, behind the guards. */
export class Pruner {
  /** What was kept for good, so that no later run would delete it. */
  readonly retained: ObjectRef[] = [];
  readonly #deps: PrunerDeps;
  readonly #operation: "Prune" | "Delete";
  readonly #declared: readonly KubeObject[];
  /** The declared objects, and those that have been kept so far. */
  readonly #staying: ObjectRef[];
  /** The lists of pods that are in flight, which guards that ask at the same time share. */
  readonly #podLists = new Map<string | undefined, Promise<UsageIndex | undefined>>();
  #declaredUsage: UsageIndex | undefined;

  constructor(deps: PrunerDeps) {
    const { operation, manifests } = deps.prepared;
    const isDeletion = operation.type === "delete";
    this.#deps = deps;
    this.#operation = isDeletion ? "Delete" : "Prune";
    this.#declared = isDeletion ? [] : manifests.flatMap(({ object, placement }) => (placement.hook ? [] : object));
    this.#staying = this.#declared.map(toRef);
  }

  createTask(ref: ObjectRef): Task {
    const run = async (context: TaskContext): Promise<undefined> => {
      const result = await retryUntilAccepted(
        context,
        () => this.#remove(ref, context),
        (rejection) => () => judgeRequestError(ref, rejection),
      );
      if (result.action === "kept") this.#staying.push(ref);
      context.report(result);
    };
    return { isWorkload: false, run };
  }

  checkGuards(live: KubeObject, signal: AbortSignal): Promise<string | undefined> {
    const { app, cluster, wording, findNextOwner, policy } = this.#deps;
    return checkPruneGuards(live, {
      app,
      cluster,
      wording,
      findNextOwner,
      operation: this.#operation,
      pruneProtected: policy.pruneProtected,
      staying: this.#staying,
      readUsage: (ref) => this.#readUsage(ref, signal),
      signal,
    });
  }

  /** Deletes this very object, and waits until it has gone. */
  async deleteAndWait(
    live: KubeObject,
    address: ObjectAddress,
    context: TaskContext,
    onDeleting?: () => void,
  ): Promise<void> {
    await this.#sendDelete(live, address, context);
    const lingers =
      this.#choosePropagation(live) !== "Background" ||
      live.metadata.finalizers?.length ||
      isNamespaceOrCrd(live) ||
      live.kind === "Pod";
    if (!lingers) return;
    onDeleting?.();
    await waitForDeletion(live, this.#deps.observer, context);
  }

  /** Releases the claims that a StatefulSet owns, which would go with it past the guard on bound claims. */
  async retainClaims(live: KubeObject, address: ObjectAddress, context: TaskContext): Promise<void> {
    const names = live.kind === "StatefulSet" ? await releaseClaims(live, address, context, this.#deps) : [];
    const ref = toRef(live);
    const message = `The claims of ${formatRef(ref)} may hold data, and are kept despite its retention policy: ${truncateList(names).join(", ")}.`;
    if (names.length > 0) this.#deps.emit({ type: "warning", ref, message });
  }

  async #sendDelete(live: KubeObject, address: ObjectAddress, context: TaskContext): Promise<void> {
    const { cluster, write } = this.#deps;
    const { uid, deletionTimestamp } = live.metadata;
    const propagation = this.#choosePropagation(live);
    await this.#removeHookFinalizer(live, address, context);
    try {
      if (!deletionTimestamp) await write(context, (signal) => cluster.delete(address, { uid, propagation, signal }));
    } catch (error) {
      // The precondition: it has gone, and its name is another's.
      if (!hasStatus(error, 409)) throw error;
    }
  }

  /** Argo CD leaves this finalizer on a hook if it loses the Application during a sync, and nothing else would remove it. */
  async #removeHookFinalizer({ metadata }: KubeObject, address: ObjectAddress, context: TaskContext): Promise<void> {
    const { cluster, write } = this.#deps;
    const index = metadata.finalizers?.indexOf(HOOK_FINALIZER) ?? -1;
    if (index < 0) return;
    const path = `/metadata/finalizers/${index}`;
    const patch = [
      { op: "test", path: "/metadata/uid", value: metadata.uid },
      { op: "test", path, value: HOOK_FINALIZER },
      { op: "remove", path },
    ];
    try {
      await write(context, (signal) => cluster.patch(address, "json", patch, { signal }));
    } catch (error) {
      if (!hasStatus(error, 404, 422)) throw error;
    }
  }

  /** An object's sync options. The app's are not for its hooks, which have policies of their own. */
  #resolveOptions(live: KubeObject): ResolvedSyncOptions {
    const { journal, prepared } = this.#deps;
    return resolveSyncOptions(journal.getEntry(toRef(live))?.hook ? [] : prepared.syncOptions, live);
  }

  #choosePropagation(live: KubeObject): Propagation {
    return choosePropagation(toRef(live), this.#resolveOptions(live));
  }

  async #resolveAddress(ref: ObjectRef, signal: AbortSignal): Promise<ObjectAddress | undefined> {
    const { observer } = this.#deps;
    const catalog = observer.catalog.unavailable.has(ref.group)
      ? await observer.refreshCatalog(signal)
      : observer.catalog;
    const api = catalog.find(ref);
    const outage = catalog.unavailable.get(ref.group);
    if (!api && outage)
      throw new ApiError(503, "ServiceUnavailable", `The API ${ref.group} does not answer: ${outage}`);
    return api && { api, namespace: ref.namespace, name: ref.name };
  }

  async #awaitHandover(ref: ObjectRef, context: TaskContext): Promise<string | undefined> {
    const { awaitHandover, journal } = this.#deps;
    const onWait = (reason: string): void =>
      context.waitOn(() => toFinding("AwaitingHandover", ref, `is not pruned yet: ${reason}`));
    return journal.getEntry(ref)?.hook ? undefined : awaitHandover?.(ref, onWait, context.signal);
  }

  /** An object that a later run may yet delete stays in the record. */
  async #remove(ref: ObjectRef, context: TaskContext): Promise<Pick<ObjectReport, "action" | "note">> {
    const { reader, app, journal, policy, wording } = this.#deps;
    const hold = await this.#awaitHandover(ref, context);
    const address = await this.#resolveAddress(ref, context.signal);
    const live = address && (await reader.read(ref, address.api.version, context.signal));
    const foreign = live && guardOwnership(live, app, journal.getEntry(ref));
    if (address && live && !foreign) {
      const isGoing = live.metadata.deletionTimestamp !== undefined;
      const handling = this.#resolveOptions(live);
      const unwilling = isGoing
        ? undefined
        : (guardOptOut(live, handling, this.#operation, policy.confirmDeletion ?? false, wording) ??
          describeUnproven(journal.getEntry(ref), policy.pruneProtected, wording));
      if (unwilling && handling.Delete !== "confirm") this.retained.push(ref);
      const note = unwilling ?? (isGoing ? undefined : ((await this.checkGuards(live, context.signal)) ?? hold));
      if (note) return { action: "kept", note };
      if ((isRecordNamespace(app, ref) && !isGoing) || this.#deps.waitsForApp?.(ref)) {
        // It cannot go during this run. For the namespace that holds the lock, a step waits after the release.
        await this.#sendDelete(live, address, context);
        return { action: "deleting" };
      }
      if (!isGoing && !policy.pruneProtected) await this.retainClaims(live, address, context);
      await this.deleteAndWait(live, address, context, () => context.report({ action: "deleting" }));
    }
    journal.forget(ref);
    return foreign ? { action: "kept", note: foreign } : { action: "deleted" };
  }

  async #readUsage(ref: ObjectRef, signal: AbortSignal): Promise<readonly UsageIndex[]> {
    const { cluster, emit } = this.#deps;
    const { namespace } = ref;
    const listing =
      this.#podLists.get(namespace) ??
      readPodUsage(cluster, namespace, signal).finally(() => this.#podLists.delete(namespace));
    this.#podLists.set(namespace, listing);
    const pods = await listing;
    // A CronJob, or a workload with no replicas, has no pod just now.
    this.#declaredUsage ??= indexUsage(this.#declared.filter(isWorkload));
    if (pods) return [pods, this.#declaredUsage];
    const message = `This user may not list pods, so only the declared workloads were checked for use of ${formatRef(ref)}.`;
    emit({ type: "warning", ref, message });
    return [this.#declaredUsage];
  }
}
