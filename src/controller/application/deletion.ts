/** Deletes what an Application leaves behind: its objects, its finalizers and its record. */

import type { Application, ApplicationCondition } from "../../argo/api/application.ts";
import { isCascading, isHookFinalizer, toApp } from "../../argo/api/names.ts";
import { isRunning } from "../../argo/api/operation.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { RESUME_BACKOFF } from "../../argo/operation/backoff.ts";
import { endOperation, TERMINATED } from "../../argo/operation/state.ts";
import { resolveApplication } from "../../argo/resolve.ts";
import { withTransitionTimes } from "../../argo/status/build.ts";
import { describeProgress, describeSyncFailure } from "../../argo/status/results.ts";
import { hashSpec } from "../../argo/status/staleness.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { getRecordName } from "../../core/app.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import { MINUTE } from "../../core/units.ts";
import { deleteApp } from "../../engine/delete.ts";
import type { ObjectReport, SyncEvent } from "../../engine/result.ts";
import { supervise } from "../../engine/supervise.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { SECRETS } from "../../record/parts.ts";
import { dropRecord, HEAD_LABEL, readRecordVersion } from "../../record/store.ts";
import type { ControllerServices } from "../runtime/services.ts";
import { getApprovalTime, type ReconcileBranch, type ReconcileContext } from "./context.ts";
import { createApplicationTarget } from "./target.ts";

/** The finalizers that are not the controller's to remove. */
export function getForeignFinalizers({ metadata }: Application): string[] {
  return (metadata.finalizers ?? []).filter((each) => !isCascading(each) && !isHookFinalizer(each));
}

export interface CascadeDeletionDeps {
  readonly services: ControllerServices;
  onChange(): void;
  onWarning(message: string): void;
}

/** One try at deleting the objects of an Application that is being deleted. */
export class CascadeDeletion {
  /** Never rejects. */
  readonly done: Promise<void>;
  outcome: "underway" | "succeeded" | { readonly failure: ApplicationCondition } = "underway";
  readonly #host: CascadeDeletionDeps;
  readonly #abort = new AbortController();
  readonly #reports = new Map<string, ObjectReport>();

  constructor(application: Application, isApproved: boolean, host: CascadeDeletionDeps) {
    this.#host = host;
    this.done = this.#cascade(application, isApproved).then(
      () => this.#end("succeeded"),
      (error) => this.#end({ failure: { type: "DeletionError", message: formatMessage(error) } }),
    );
  }

  get progress(): string | undefined {
    return describeProgress([...this.#reports.values()]);
  }

  stop(): void {
    this.#abort.abort();
  }

  #end(outcome: CascadeDeletion["outcome"]): void {
    this.outcome = outcome;
    this.#host.onChange();
  }

  async #cascade(application: Application, confirmDeletion: boolean): Promise<void> {
    const { services, onWarning, onChange } = this.#host;
    const { signal } = this.#abort;
    const finalizer = application.metadata.finalizers?.find(isCascading);
    // One that never synced has nothing to delete, even if its spec is invalid.
    if (!finalizer || !(await readRecordVersion(services.cluster, toApp(application), signal))) return;
    const brief = resolveApplication(application, services.settings);
    const [, policy] = finalizer.split("/");
    const onEvent = (event: SyncEvent): void => {
      if (event.type === "warning") onWarning(formatMessage(event.message));
      if (event.type === "object") this.#reports.set(event.object.id, event.object);
      onChange();
    };
    const options = {
      ...{ ...brief.options, confirmDeletion, awaitsConfirmation: true, signal, onEvent },
      syncOptions: [...(brief.options.syncOptions ?? []), ...(policy ? [`PrunePropagationPolicy=${policy}`] : [])],
    };
    const result = await supervise(options, undefined, (checked) =>
      deleteApp(createApplicationTarget(brief, services), checked),
    );
    if (result && result.outcome !== "succeeded") throw new FairleadError("failed", describeSyncFailure(result));
    for (const { ref, action, note } of result?.objects ?? []) {
      if (action === "kept") onWarning(formatMessage(`${formatRef(ref)} outlives its Application: ${note}.`));
    }
  }
}

/** Sees an Application through its deletion: its objects first, and then its finalizers. */
export class DeletionBranch implements ReconcileBranch {
  readonly #host: ReconcileContext;
  #departure: CascadeDeletion | undefined;
  #failure: ApplicationCondition | undefined;
  #tries = NO_ATTEMPTS;
  /** What the last try went by. An edit or an approval is worth another at once. */
  #terms: string | undefined;

  constructor(host: ReconcileContext) {
    this.#host = host;
  }

  async reconcile(application: Application, now: number): Promise<number | undefined> {
    const others = getForeignFinalizers(application);
    if (others.length === (application.metadata.finalizers ?? []).length) return void this.#departure?.stop();
    const outcome = this.#departure?.outcome;
    if (outcome === "succeeded") return void (await this.#host.setFinalizers(application, others));
    if (typeof outcome === "object") this.#failure = outcome.failure;
    const wakeAt = outcome === "underway" ? undefined : this.#tryAgain(application, now);
    const progress = this.#departure?.outcome === "underway" ? this.#departure.progress : undefined;
    // Most deletions are over before they have anything to say.
    if (!progress && !this.#failure) return wakeAt;
    const publication = await this.#report(application, progress, now);
    return publication.type === "put-off" ? Math.min(publication.until, wakeAt ?? publication.until) : wakeAt;
  }

  async close(): Promise<void> {
    this.#departure?.stop();
    await this.#departure?.done;
  }

  #tryAgain(application: Application, now: number): number | undefined {
    const approval = getApprovalTime(application);
    const terms = `${hashSpec(application)} ${approval}`;
    if (terms !== this.#terms) this.#tries = NO_ATTEMPTS;
    this.#terms = terms;
    const due = computeNextAttempt(this.#tries, RESUME_BACKOFF);
    if (due > now) return due;
    this.#tries = recordAttempt(this.#tries, RESUME_BACKOFF, now);
    // An approval from before the deletion was for a prune.
    const isApproved = (approval ?? 0) >= Date.parse(application.metadata.deletionTimestamp ?? "");
    this.#departure = new CascadeDeletion(application, isApproved, this.#host);
    return undefined;
  }

  #report(
    application: Application,
    progress: string | undefined,
    now: number,
  ): ReturnType<ReconcileContext["publish"]> {
    const before = parseApplicationStatus(application.status);
    const state = before.operationState;
    const status = {
      ...before,
      operationState: state && isRunning(state) ? endOperation(state, "Failed", TERMINATED, now) : state,
      health: { ...before.health, status: "Progressing", message: progress ?? "It is being deleted." } as const,
      conditions: this.#failure && withTransitionTimes([this.#failure], before, now),
    };
    return this.#host.publish(application, { status, operation: undefined }, now);
  }
}

/** A younger record may be another replica's, for an Application that this one's watch has yet to bring. */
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
