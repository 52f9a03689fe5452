import type { Application, ApplicationCondition } from "../../argo/api/application.ts";
import { getForeignFinalizers } from "../../argo/api/names.ts";
import { getApprovalTime, isRunning } from "../../argo/api/operation.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { RESUME_BACKOFF } from "../../argo/operation/backoff.ts";
import { endOperation, TERMINATED } from "../../argo/operation/state.ts";
import { withTransitionTimes } from "../../argo/status/build.ts";
import { hashSpec } from "../../argo/status/staleness.ts";
import { DELETING } from "../../argo/status/wording.ts";
import { computeNextAttempt, NO_ATTEMPTS, recordAttempt } from "../../core/backoff.ts";
import { CascadeDeletion } from "./cascade.ts";
import type { PhaseReconciler, ReconcileContext } from "./context.ts";
import { Notifier } from "./notifier.ts";
import type { PatchResult } from "./status-patcher.ts";

/** Sees an Application through its deletion: its objects first, and then its finalizers. */
export class DeletionReconciler implements PhaseReconciler {
  readonly #context: ReconcileContext;
  readonly #notifier: Notifier;
  #deletion: CascadeDeletion | undefined;
  #failure: ApplicationCondition | undefined;
  #attempts = NO_ATTEMPTS;
  #hasFailedHook = false;
  /** The spec and the approval of the last attempt. A change of either is worth another at once. */
  #attemptedWith: string | undefined;

  constructor(context: ReconcileContext) {
    this.#context = context;
    this.#notifier = new Notifier(context);
  }

  async reconcile(application: Application, now: number): Promise<number | undefined> {
    const foreign = getForeignFinalizers(application.metadata.finalizers);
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
    this.#hasFailedHook ||= this.#deletion?.hasFailedHook === true;
    this.#deletion = new CascadeDeletion(application, { isApproved, isRetry: this.#hasFailedHook }, this.#context);
    return undefined;
  }

  #patchStatus(application: Application, progress: string | undefined, now: number): Promise<PatchResult> {
    const before = parseApplicationStatus(application.status);
    const state = before.operationState;
    const status = {
      ...before,
      operationState: state && isRunning(state) ? endOperation(state, "Failed", TERMINATED, now) : state,
      health: { ...before.health, status: "Progressing", message: progress ?? DELETING } as const,
      conditions: this.#failure && withTransitionTimes([this.#failure], before, now),
    };
    const bare = { status, operation: undefined, specHash: hashSpec(application) };
    return this.#context.patch(application, this.#notifier.addMessages(application, bare, now).patch, now);
  }
}
