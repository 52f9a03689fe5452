/** Deletes the objects of an Application that is being deleted. */

import type { Application, ApplicationCondition } from "../../argo/api/application.ts";
import { getSources } from "../../argo/api/application.ts";
import { isCascading, isHookFinalizer, toApp } from "../../argo/api/names.ts";
import { listTargetRevisions } from "../../argo/api/progress.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { withMetadata } from "../../argo/appset/ownership.ts";
import { listResources } from "../../argo/ownership.ts";
import { type ResolvedApplication, resolveApplication } from "../../argo/resolve.ts";
import { findDeletionBlocker } from "../../argo/rollout/deletion.ts";
import { UnknownClusterError } from "../../argo/settings/clusters.ts";
import { describeHookWait, describeProgress, describeSyncFailure } from "../../argo/status/results.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import type { Manifest } from "../../core/object.ts";
import { deleteApp } from "../../engine/delete.ts";
import { recordTrackedObjects } from "../../engine/history/adopt-tracked.ts";
import type { ObjectReport, SyncEvent } from "../../engine/result.ts";
import { supervise } from "../../engine/supervise.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { readOwnRecord } from "../../engine/target.ts";
import { readRecordVersion } from "../../record/store.ts";
import type { ReconcileContext } from "./context.ts";
import { createDeletionHandoverWait } from "./handover-wait.ts";
import { createApplicationTarget, createManifestRequest } from "./target.ts";

interface DeletionAttempt {
  readonly isApproved: boolean;
  /** Whether a delete hook has failed in an earlier attempt. */
  readonly isRetry: boolean;
}

/** One attempt at deleting the objects of an Application that is being deleted. */
export class CascadeDeletion {
  /** Never rejects. */
  readonly done: Promise<void>;
  outcome: "running" | "succeeded" | { readonly failure: ApplicationCondition } = "running";
  readonly #context: ReconcileContext;
  readonly #abort = new AbortController();
  readonly #reports = new Map<string, ObjectReport>();
  #blocker: string | undefined;

  constructor(application: Application, attempt: DeletionAttempt, context: ReconcileContext) {
    this.#context = context;
    this.done = this.#cascade(application, attempt).then(
      () => this.#end("succeeded"),
      (error) => this.#end({ failure: { type: "DeletionError", message: formatMessage(error) } }),
    );
  }

  get progress(): string | undefined {
    return this.#blocker ?? describeProgress([...this.#reports.values()]);
  }

  get hasFailedHook(): boolean {
    return [...this.#reports.values()].some(({ hook, verdict }) => hook && verdict?.state === "failed");
  }

  stop(): void {
    this.#abort.abort();
  }

  #end(outcome: CascadeDeletion["outcome"]): void {
    this.outcome = outcome;
    this.#abort.abort();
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

  /** Waits for those that may take its objects over, on which its delete hooks depend. Gives the wait for later. */
  async #awaitOthers(
    application: Application,
    { projectContext }: ResolvedApplication,
  ): Promise<SyncTarget["awaitHandover"]> {
    const { services, getApplication, onChange } = this.#context;
    const { index, sources } = services;
    const { signal } = this.#abort;
    while (!index.isSynced && !signal.aborted) await index.waitForChange([signal]);
    await this.#awaitDependents();
    const isDropped = index.fleet.isDropped(application);
    // This replica may have no other reason to know which commit the others should have seen.
    const { repositories, config } = projectContext;
    const revisions = isDropped ? listTargetRevisions(getSources(application.spec)) : [];
    await sources.follow(revisions, { repositories, pollEvery: config.pollEvery, signal }, index.notify);
    const awaitHandover = createDeletionHandoverWait(getApplication, index, isDropped);
    for (const ref of listResources(application)) {
      const onWait = (reason: string): void => {
        this.#blocker = `${formatRef(ref)} is not deleted yet: ${reason}.`;
        onChange();
      };
      await awaitHandover(ref, onWait, signal);
    }
    this.#blocker = undefined;
    return awaitHandover;
  }

  /** Waits until the Applications that must be deleted before it have gone. */
  async #awaitDependents(): Promise<void> {
    const { services, getApplication, onChange } = this.#context;
    const { signal } = this.#abort;
    const { rollouts } = services.index;
    for (;;) {
      signal.throwIfAborted();
      const before = this.#blocker;
      this.#blocker = findDeletionBlocker(rollouts.toNode(getApplication()), rollouts);
      if (this.#blocker !== before) onChange();
      if (!this.#blocker) return;
      await services.index.waitForChange([signal]);
    }
  }

  /** Records what Argo CD has deployed for an Application that has not been synced here. */
  async #takeOver(application: Application, resolved: ResolvedApplication): Promise<void> {
    const { signal } = this.#abort;
    // Only the sources have its delete hooks. Without any, a repository that has gone holds nothing up.
    const manifests = application.metadata.finalizers?.some(isHookFinalizer) ? await this.#render(application) : [];
    const target = createApplicationTarget(resolved, this.#context.services);
    await supervise({ ...resolved.options, manifests, signal }, undefined, (checked) =>
      recordTrackedObjects(target, checked, listResources(application), "all"),
    );
  }

  async #render(application: Application): Promise<readonly Manifest[]> {
    const { settings, caches, sources } = this.#context.services;
    const resolved = resolveApplication(withMetadata(application, { deletionTimestamp: undefined }), settings);
    const cache = caches.acquire(resolved.projectContext.target.reader, resolved.app);
    try {
      const request = createManifestRequest(resolved, { ...this.#context, cache });
      return (await sources.readOnce(request, this.#abort.signal)).manifests;
    } finally {
      caches.release(cache);
    }
  }

  async #cascade(application: Application, { isApproved: confirmDeletion, isRetry }: DeletionAttempt): Promise<void> {
    const { services, onWarning, onChange } = this.#context;
    const { signal } = this.#abort;
    const finalizer = application.metadata.finalizers?.find(isCascading);
    const isRecorded = (await readRecordVersion(services.cluster, toApp(application), signal)) !== undefined;
    const resolved = this.#resolve(application, isRecorded);
    if (!resolved) return;
    const target = {
      ...createApplicationTarget(resolved, services),
      awaitHandover: await this.#awaitOthers(application, resolved),
    };
    if (!(await readOwnRecord(target, signal))?.state.digest) await this.#takeOver(application, resolved);
    // A hook that has failed may have been mended in Git. If that cannot be read, the record's is tried again.
    const manifests = isRetry ? await this.#render(application).catch(() => undefined) : undefined;
    const [, policy] = finalizer?.split("/") ?? [];
    const onEvent = (event: SyncEvent): void => {
      if (event.type === "warning") onWarning(formatMessage(event.message));
      if (event.type === "hook-wait") this.#blocker = describeHookWait(event.hooks);
      if (event.type === "started") this.#blocker = undefined;
      if (event.type === "object") this.#reports.set(event.object.id, event.object);
      onChange();
    };
    const options = {
      ...resolved.options,
      manifests,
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
