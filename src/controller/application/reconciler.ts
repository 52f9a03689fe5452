/** Reconciles one Application: resolve, compare, decide, store, act. `SyncReconciler.reconcile` is the main flow. */
import type { Application, ApplicationStatus } from "../../argo/api/application.ts";
import { parseHistory, splitHistory } from "../../argo/api/history.ts";
import { ANNOTATIONS, withHookFinalizers } from "../../argo/api/names.ts";
import { getApprovalTime, getRefreshRequest } from "../../argo/api/operation.ts";
import { parseSourceProgress, type SourceProgress } from "../../argo/api/progress.ts";
import { parseRolloutState } from "../../argo/api/rollout.ts";
import { parseApplicationStatus, parseOperation } from "../../argo/api/schema.ts";
import { computeProgress, withHeldPrunes, withTargetRevisions } from "../../argo/handover/application.ts";
import { decide } from "../../argo/operation/decide.ts";
import { type Decision, INITIAL_BACKOFF, type ReconcileInput } from "../../argo/operation/decision.ts";
import { getGateRefresh } from "../../argo/operation/manual-gate.ts";
import { isApproved, wasTerminated } from "../../argo/operation/state.ts";
import { type ResolvedApplication, resolveApplication } from "../../argo/resolve.ts";
import { buildApplicationStatus, withConditions } from "../../argo/status/build.ts";
import { coversScope, isPrunable, type LastComparison } from "../../argo/status/comparison.ts";
import { advanceHistory } from "../../argo/status/history.ts";
import { hashSpec } from "../../argo/status/staleness.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { FairleadError } from "../../core/errors.ts";
import { findEarliest } from "../../health/finding.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import { type BackgroundTask, startBackgroundTask } from "./background-task.ts";
import { Comparer } from "./comparer.ts";
import type { DestinationContext, PhaseReconciler, ReconcileContext } from "./context.ts";
import { Notifier } from "./notifier.ts";
import { type RolloutAssessment, RolloutTracker } from "./rollout-tracker.ts";
import { OperationRunner } from "./runner.ts";
import type { StatusPatch } from "./status-patcher.ts";

/** An Application's checked spec with its project, or why it may not run. */
interface Resolution {
  readonly resolved?: ResolvedApplication;
  readonly invalid?: string;
  /** Whether it waits for other Applications. Undefined until those have been listed. */
  readonly hasGate: boolean | undefined;
}

/** What is known of an Application's present spec, beside its stored status. */
interface Findings {
  /** The last comparison, if it is one to act on. */
  readonly last?: LastComparison;
  readonly progress?: SourceProgress;
  /** What the gates say, given that comparison. */
  readonly rollout?: RolloutAssessment;
}

/** What an app has open on the cluster that it deploys to. */
interface DestinationState {
  readonly context: DestinationContext;
  readonly comparer: Comparer;
}

/** Reconciles an Application that is not being deleted. Comparisons and syncs go on in the background, and only report. */
export class SyncReconciler implements PhaseReconciler {
  readonly #context: ReconcileContext;
  readonly #rollout: RolloutTracker;
  readonly #notifier: Notifier;
  /** The last resolution, and what it was made from. Most reconciles follow a change of the status alone. */
  #resolved: { readonly from: string; readonly value: ResolvedApplication } | undefined;
  #destination: DestinationState | undefined;
  #runner: OperationRunner | undefined;
  #task: BackgroundTask | undefined;
  /** The hash of the inputs with which the last dry run found nothing in the way. */
  #passedWith: string | undefined;
  #backoff = INITIAL_BACKOFF;
  #isClosed = false;

  constructor(context: ReconcileContext) {
    this.#context = context;
    this.#rollout = new RolloutTracker(context);
    this.#notifier = new Notifier(context);
  }

  async reconcile(application: Application, now: number): Promise<number | undefined> {
    // 1. Resolve the spec, and start a comparison if one is due.
    const resolution = this.#resolve(application);
    if (resolution.hasGate === undefined) return undefined;
    const status = parseApplicationStatus(application.status);
    const compareAt = this.#compareIfDue(application, resolution, status, now);

    // 2. Decide, from what is known by now.
    const findings = this.#gatherFindings(application, resolution, status, now);
    const input = this.#gatherInput(application, resolution, findings, status, now);
    if (this.#task?.isOutdatedBy(input)) this.#task.abort();
    const decision = decide(input);

    // 3. Store the decision, together with the status and the messages that it calls for.
    const { patch: bare, soaksUntil } = this.#buildPatch(application, resolution, findings, input, decision);
    if (!bare.status.sync && !bare.status.operationState) return compareAt;
    const { patch, notifyAt } = this.#notifier.addMessages(application, bare, now, { ...resolution, ...findings });
    const result = await this.#context.patch(application, patch, now);
    if (result.type === "conflict" || this.#isClosed) return undefined;
    if (result.type === "stored" && patch.answersRefresh) this.#destination?.comparer.forgetRefresh();

    // 4. Act on it, only now that it is stored.
    this.#act(decision, input);
    const deferredUntil = result.type === "deferred" ? result.until : undefined;
    return findEarliest([compareAt, decision.wakeAt, deferredUntil, findings.rollout?.wakeAt, soaksUntil, notifyAt]);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#runner?.interrupt("restarted");
    this.#task?.abort();
    this.#rollout.close();
    this.#switchDestination(undefined);
    await Promise.all([this.#runner?.done, this.#task?.done]);
  }

  #resolve(application: Application): Resolution {
    const { settings } = this.#context.services;
    const from = `${computeFingerprint(application)} ${settings.generation}`;
    try {
      if (this.#resolved?.from !== from) this.#resolved = { from, value: resolveApplication(application, settings) };
      return { resolved: this.#resolved.value, hasGate: this.#rollout.hasGate(application) };
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      return { invalid: formatMessage(error), hasGate: false };
    }
  }

  /** Starts a comparison if one is due. Otherwise it says when one will be. */
  #compareIfDue(
    application: Application,
    { resolved, hasGate }: Resolution,
    status: ApplicationStatus,
    now: number,
  ): number | undefined {
    this.#switchDestination(resolved);
    const comparer = this.#destination?.comparer;
    const refresh = getRefreshRequest(application) ?? (hasGate ? getGateRefresh(status.operationState) : undefined);
    const operatingSince = this.#runner?.hasEnded === false ? this.#runner.startedAt : undefined;
    if (refresh === undefined) comparer?.forgetRefresh();
    comparer?.setScope({
      includesDeployed: hasGate === true || parseRolloutState(application)?.rollback !== undefined,
    });
    return resolved && comparer?.refreshIfDue(resolved, refresh, operatingSince, now);
  }

  #switchDestination(resolved: ResolvedApplication | undefined): void {
    const cluster = resolved?.projectContext.target.reader;
    const { caches } = this.#context.services;
    const old = this.#destination;
    if (old?.context.cache.cluster === cluster) return;
    old?.comparer.close();
    if (old) caches.release(old.context.cache);
    const context = resolved && cluster && { ...this.#context, cache: caches.acquire(cluster, resolved.app) };
    this.#destination = context && { context, comparer: new Comparer(context) };
  }

  #gatherFindings(
    application: Application,
    { resolved, invalid }: Resolution,
    status: ApplicationStatus,
    now: number,
  ): Findings {
    const comparer = this.#destination?.comparer;
    const fresh = resolved && comparer?.getFresh(resolved);
    const progress = fresh || invalid ? computeProgress(application, fresh, now) : undefined;
    if (!resolved || !fresh) return { progress };
    const last = resolved.automated?.prune ? this.#markHeldPrunes(application, fresh, progress) : fresh;
    const rollout = this.#rollout.assess(application, resolved, last, status);
    comparer?.setScope({ earlier: rollout.scope.earlier });
    if (last.error || coversScope(last.scope, rollout.scope)) return { last, progress, rollout };
    this.#context.onChange();
    return {};
  }

  #markHeldPrunes(
    application: Application,
    last: LastComparison,
    progress: SourceProgress | undefined,
  ): LastComparison {
    if (!last.comparison?.objects.some(isPrunable)) return last;
    const { services, onChange } = this.#context;
    const comparison = withHeldPrunes(
      last.comparison,
      services.index.findPruneHolds(application, withTargetRevisions(application, progress)),
    );
    // A hold that begins later is found by the sync itself.
    const isHeld = comparison.objects.some((each, index) => each.kept !== last.comparison?.objects[index]?.kept);
    if (isHeld) services.index.onNextChange(onChange);
    return { ...last, comparison };
  }

  #gatherInput(
    application: Application,
    { resolved, invalid, hasGate }: Resolution,
    { last, rollout }: Findings,
    status: ApplicationStatus,
    now: number,
  ): ReconcileInput {
    const { comparison, deployed, latest, manualBlocker } = rollout ?? {};
    const requested = application.operation ? parseOperation(application.operation) : undefined;
    const hasPassed = comparison !== undefined && this.#passedWith === comparison.basis;
    return {
      now,
      resolved,
      isFresh: last !== undefined,
      comparison,
      mayHaveDrifted: this.#destination?.comparer.mayHaveDrifted,
      deployed,
      gate: hasGate ? { refresh: last?.refresh, latest: latest?.desired.revisions, blocker: manualBlocker } : undefined,
      history: parseHistory(application, status),
      problem: invalid ?? requested?.problem,
      request: requested?.operation,
      status,
      approvedAt: getApprovalTime(application),
      healths: this.#destination?.comparer.healths ?? new Map(),
      run: this.#runner?.getState(comparison),
      task: this.#task ? "running" : hasPassed ? "passed" : undefined,
      backoff: this.#backoff,
    };
  }

  #buildPatch(
    application: Application,
    { invalid }: Resolution,
    { last, progress, rollout }: Findings,
    input: ReconcileInput,
    next: Decision,
  ): { patch: StatusPatch; soaksUntil?: number } {
    const { resolved, status: before, healths, now, comparison } = input;
    const { state, condition, request } = next;
    // Only with a sync or a first status, so that whoever removes them to delete the app without its hooks can do so.
    const mayAddFinalizers = Boolean(request ?? input.request) || !parseSourceProgress(application);
    const refresh = getRefreshRequest(application);
    const limit = resolved?.spec.revisionHistoryLimit;
    const { history, notes } = splitHistory(advanceHistory(input.history, before.operationState, state, limit));
    const status = buildApplicationStatus({ before, state, history, resolved, last, invalid, healths, condition, now });
    const report = rollout && this.#rollout.report(rollout, before, status, now);
    const patch = {
      status: withConditions(status, report?.conditions ?? [], before, now),
      operation: request && request === input.request ? application.operation : request,
      specHash: invalid ? hashSpec(application) : last?.specHash,
      annotations: {
        [ANNOTATIONS.history]: notes,
        ...(progress && { [ANNOTATIONS.progress]: progress }),
        ...(report && { [ANNOTATIONS.rollout]: report.state }),
      },
      finalizers:
        comparison && mayAddFinalizers
          ? withHookFinalizers(application.metadata.finalizers, comparison.deleteHookPhases)
          : undefined,
      answersRefresh: refresh !== undefined && (invalid !== undefined || last?.refresh === refresh),
    };
    return { patch, soaksUntil: report?.state.soaksUntil };
  }

  #act({ effect, state, keepsRun, backoff }: Decision, input: ReconcileInput): void {
    const { resolved, comparison = input.deployed } = input;
    this.#backoff = backoff ?? this.#backoff;
    if (!keepsRun) this.#runner = undefined;
    if (effect?.type === "interrupt") this.#runner?.interrupt(effect.why);
    if (!effect || !resolved || !this.#destination) return;
    const { context, comparer } = this.#destination;
    if (effect.type === "startRun" && state) {
      const start = {
        resolved,
        state,
        compared: input.comparison?.desired,
        isNew: effect.isNew,
        isApproved: isApproved(input, state),
        replacesHooks: wasTerminated(input.status.operationState),
      };
      const deps = { ...context, subscription: comparer.subscription };
      this.#passedWith = undefined;
      this.#runner = new OperationRunner(start, deps, () => this.#handleWrite());
    } else if ((effect.type === "dryRunRetry" || effect.type === "correctDrift") && comparison) {
      const { basis } = comparison;
      this.#task = startBackgroundTask(effect, { ...input, resolved, comparison }, context, (hasPassed) => {
        this.#task = undefined;
        if (effect.type === "correctDrift") return this.#handleWrite();
        this.#passedWith = hasPassed ? basis : undefined;
        context.onChange();
      });
    }
  }

  /** Called when a run or a task may have written to the app's objects, which outdates the last comparison. */
  #handleWrite(): void {
    this.#destination?.comparer.invalidate();
    this.#context.onChange();
  }
}
