/** Deletes what an Application leaves behind: its objects, its finalizers and its record. */

import type { Application, ApplicationCondition } from "../../argo/api/application.ts";
import { isCascading, isHookFinalizer, toApp } from "../../argo/api/names.ts";
import { getApprovalTime, isRunning } from "../../argo/api/operation.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { withMetadata } from "../../argo/appset/ownership.ts";
import { RESUME_BACKOFF } from "../../argo/operation/backoff.ts";
import { endOperation, TERMINATED } from "../../argo/operation/state.ts";
import { type ResolvedApplication, resolveApplication } from "../../argo/resolve.ts";
import { UnknownClusterError } from "../../argo/settings/clusters.ts";
import { withTransitionTimes } from "../../argo/status/build.ts";
import { describeProgress, describeSyncFailure } from "../../argo/status/results.ts";
import { hashSpec } from "../../argo/status/staleness.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { getRecordName } from "../../core/app.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import type { Manifest } from "../../core/object.ts";
import { MINUTE } from "../../core/units.ts";
import { deleteApp } from "../../engine/delete.ts";
import { recordTrackedObjects } from "../../engine/history/argo-cd.ts";
import type { ObjectReport, SyncEvent } from "../../engine/result.ts";
import { supervise } from "../../engine/supervise.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { SECRETS } from "../../kube/endpoints.ts";
import { dropRecord, HEAD_LABEL, readRecordVersion } from "../../record/store.ts";
import type { PhaseReconciler, ReconcileContext } from "./context.ts";
import { createDeletionHandoverWait } from "./prune-holds.ts";
import type { PatchResult } from "./status-patcher.ts";
import { createApplicationTarget, createManifestRequest } from "./target.ts";

/** The finalizers that are not the controller's to remove. */
export function getForeignFinalizers({ metadata }: Application): string[] {
  return (metadata.finalizers ?? []).filter((each) => !isCascading(each) && !isHookFinalizer(each));
}

/** One attempt at deleting the objects of an Application that is being deleted. */
class CascadeDeletion {
  /** Never rejects. */
  readonly done: Promise<void>;
  outcome: "running" | "succeeded" | { readonly failure: ApplicationCondition } = "running";
  readonly #context: ReconcileContext;
  readonly #abort = new AbortController();
  readonly #reports = new Map<string, ObjectReport>();
  #blocker: string | undefined;

  constructor(application: Application, isApproved: boolean, context: ReconcileContext) {
    this.#context = context;
    this.done = this.#cascade(application, isApproved).then(
      () => this.#end("succeeded"),
      (error) => this.#end({ failure: { type: "DeletionError", message: formatMessage(error) } }),
    );
  }

  get progress(): string | undefined {
    return this.#blocker ?? describeProgress([...this.#reports.values()]);
  }

  stop(): void {
    this.#abort.abort();
  }

  #end(outcome: CascadeDeletion["outcome"]): void {
    this.outcome = outcome;
    this.#context.onChange();
  }

  /** Resolves the spec. Undefined if there is nothing to delete, or no way to reach it. */
  #resolve(application: Application, isRecorded: boolean): ResolvedApplication | undefined {
    const { services, onWarning } = this.#context;
    // One that nobody has ever synced may well have an invalid spec.
    if (!isRecorded && !parseApplicationStatus(application.status).resources?.length) return undefined;
    try {
      return resolveApplication(application, services.settings);
    } catch (error) {
      if (!(error instanceof UnknownClusterError) && (isRecorded || !(error instanceof FairleadError))) throw error;
      return void onWarning(formatMessage(`Its objects stay where they are. ${getMessage(error)}`));
    }
  }

  /** Records what Argo CD has deployed for an Application that has not been synced here. */
  async #takeOver(application: Application, resolved: ResolvedApplication): Promise<void> {
    const { signal } = this.#abort;
    const { resources = [] } = parseApplicationStatus(application.status);
    const refs = resources.map(({ group = "", kind, namespace, name }) => ({ group, kind, namespace, name }));
    // Only the sources have its delete hooks. Without any, a repository that has gone holds nothing up.
    const manifests = application.metadata.finalizers?.some(isHookFinalizer) ? await this.#render(application) : [];
    const target = createApplicationTarget(resolved, this.#context.services);
    await recordTrackedObjects(target, { ...resolved.options, manifests, signal }, refs);
  }

  async #render(application: Application): Promise<readonly Manifest[]> {
    const { settings, caches, sources } = this.#context.services;
    const resolved = resolveApplication(withMetadata(application, { deletionTimestamp: undefined }), settings);
    const cache = caches.acquire(resolved.projectContext.target.reader);
    try {
      const request = createManifestRequest(resolved, { ...this.#context, cache });
      return (await sources.readOnce(request, this.#abort.signal)).manifests;
    } finally {
      caches.release(cache);
    }
  }

  async #cascade(application: Application, confirmDeletion: boolean): Promise<void> {
    const { services, onWarning, onChange } = this.#context;
    const { signal } = this.#abort;
    const finalizer = application.metadata.finalizers?.find(isCascading);
    const isRecorded = (await readRecordVersion(services.cluster, toApp(application), signal)) !== undefined;
    const resolved = this.#resolve(application, isRecorded);
    if (!resolved) return;
    const awaitHandover = createDeletionHandoverWait(this.#context.getApplication, services.index);
    const target = { ...createApplicationTarget(resolved, services), awaitHandover };
    const onWait = (reason: string): void => {
      this.#blocker = `Each of its objects stays for now: ${reason}.`;
      onChange();
    };
    // Whether the delete hooks run depends on whether another takes over.
    await awaitHandover(undefined, onWait, signal);
    this.#blocker = undefined;
    if (!isRecorded) await this.#takeOver(application, resolved);
    const [, policy] = finalizer?.split("/") ?? [];
    const onEvent = (event: SyncEvent): void => {
      if (event.type === "warning") onWarning(formatMessage(event.message));
      if (event.type === "object") this.#reports.set(event.object.id, event.object);
      onChange();
    };
    const options = {
      ...resolved.options,
      confirmDeletion,
      awaitsConfirmation: true,
      keepsObjects: !finalizer,
      signal,
      onEvent,
      syncOptions: [...(resolved.options.syncOptions ?? []), ...(policy ? [`PrunePropagationPolicy=${policy}`] : [])],
    };
    const result = await supervise(options, undefined, (checked) => deleteApp(target, checked));
    if (result && result.outcome !== "succeeded") throw new FairleadError("failed", describeSyncFailure(result));
    for (const { ref, action, note } of result?.objects ?? []) {
      if (action === "kept") onWarning(formatMessage(`${formatRef(ref)} outlives its Application: ${note}.`));
    }
  }
}

/** Sees an Application through its deletion: its objects first, and then its finalizers. */
export class DeletionReconciler implements PhaseReconciler {
  readonly #context: ReconcileContext;
  #deletion: CascadeDeletion | undefined;
  #failure: ApplicationCondition | undefined;
  #attempts = NO_ATTEMPTS;
  /** The spec and the approval of the last attempt. A change of either is worth another at once. */
  #attemptedWith: string | undefined;

  constructor(context: ReconcileContext) {
    this.#context = context;
  }

  async reconcile(application: Application, now: number): Promise<number | undefined> {
    const foreign = getForeignFinalizers(application);
    if (foreign.length === (application.metadata.finalizers ?? []).length) return void this.#deletion?.stop();
    const outcome = this.#deletion?.outcome;
    if (outcome === "succeeded") return void (await this.#context.setFinalizers(application, foreign));
    if (typeof outcome === "object") this.#failure = outcome.failure;
    const wakeAt = outcome === "running" ? undefined : this.#startIfDue(application, now);
    const progress = this.#deletion?.outcome === "running" ? this.#deletion.progress : undefined;
    // Most deletions are over before they have anything to say.
    if (!progress && !this.#failure) return wakeAt;
    const result = await this.#patchStatus(application, progress, now);
    return result.type === "deferred" ? Math.min(result.until, wakeAt ?? result.until) : wakeAt;
  }

  async close(): Promise<void> {
    this.#deletion?.stop();
    await this.#deletion?.done;
  }

  #startIfDue(application: Application, now: number): number | undefined {
    const approval = getApprovalTime(application);
    const inputs = `${hashSpec(application)} ${approval}`;
    if (inputs !== this.#attemptedWith) this.#attempts = NO_ATTEMPTS;
    this.#attemptedWith = inputs;
    const due = computeNextAttempt(this.#attempts, RESUME_BACKOFF);
    if (due > now) return due;
    this.#attempts = recordAttempt(this.#attempts, RESUME_BACKOFF, now);
    // An approval from before the deletion was for a prune.
    const isApproved = (approval ?? 0) >= Date.parse(application.metadata.deletionTimestamp ?? "");
    this.#deletion = new CascadeDeletion(application, isApproved, this.#context);
    return undefined;
  }

  #patchStatus(application: Application, progress: string | undefined, now: number): Promise<PatchResult> {
    const before = parseApplicationStatus(application.status);
    const state = before.operationState;
    const status = {
      ...before,
      operationState: state && isRunning(state) ? endOperation(state, "Failed", TERMINATED, now) : state,
      health: { ...before.health, status: "Progressing", message: progress ?? "It is being deleted." } as const,
      conditions: this.#failure && withTransitionTimes([this.#failure], before, now),
    };
    return this.#context.patch(application, { status, operation: undefined }, now);
  }
}

/** How old a record must be to count as orphaned. A younger one may be another replica's, for a new Application. */
const MIN_ORPHAN_AGE = MINUTE;

interface OrphanScope {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly signal?: AbortSignal;
}

/** Deletes the records of Applications that went while no replica was looking. They hold those apps' Secrets. */
export async function deleteOrphanedRecords(
  { cluster, namespace, signal }: OrphanScope,
  present: () => Application[],
): Promise<void> {
  const heads = { api: SECRETS, namespace, labelSelector: HEAD_LABEL };
  const { items } = await cluster.list(heads, { signal, metadataOnly: true });
  const here = present().filter(({ metadata }) => metadata.namespace === namespace);
  const wanted = new Set(here.map((each) => getRecordName(toApp(each))));
  for (const { metadata } of items) {
    const name = metadata.labels?.[HEAD_LABEL] ?? "";
    const app = { name, namespace, application: { name, namespace, isElsewhere: false } };
    const isOld = cluster.now() - Date.parse(metadata.creationTimestamp ?? "") > MIN_ORPHAN_AGE;
    if (isOld && metadata.name === getRecordName(app) && !wanted.has(metadata.name))
      await dropRecord({ cluster, app, signal });
  }
}
