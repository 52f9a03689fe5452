import { DEFAULT_TIMEOUT } from "../../core/deadline.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { Observer } from "../../kube/cache/observer.ts";
import { BatchReader } from "../../kube/cache/snapshot.ts";
import { isRunOnEverySync } from "../../plan/apply/recreation.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { findHookProducts } from "../../plan/hazards/hook-products.ts";
import type { Step } from "../../plan/plan.ts";
import type { HistoryUpdate } from "../../record/history.ts";
import { resolveAppliedObjects } from "../history/inventory.ts";
import { Journal } from "../history/journal.ts";
import { DEFAULT_SETTLE } from "../options.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { EngineRequest } from "../request.ts";
import type { ObjectReport, SyncEvent, SyncResult } from "../result.ts";
import { toAppSelector } from "../target.ts";
import { Applier } from "../tasks/applier.ts";
import { cleanUpHooks, cleanUpPreHooks, type HookCleanupDeps } from "../tasks/hook.ts";
import { Pruner } from "../tasks/pruner.ts";
import { VerdictBuilder } from "../watch/verdict-builder.ts";
import { type ExecutionResult, type ExecutorDeps, execute, type ObjectStep, type Task } from "./executor.ts";
import { ResultCollector } from "./results.ts";
import type { LockedSession } from "./session.ts";

const SHOWN_AS_RUNNING_AFTER = SECOND;

/** An object's own timeout would mean nothing if the default cut it short. */
function computeDefaultTimeout(declared: Iterable<DesiredObject>): number {
  return [...declared].reduce((most, { rules }) => Math.max(most, (rules.timeout ?? 0) + MINUTE), DEFAULT_TIMEOUT);
}

interface OperationDeps extends Pick<EngineRequest, "policy" | "context"> {
  readonly observer: Observer;
  readonly historyUpdate?: HistoryUpdate;
}

/** One operation of any type, under the lock: its record, its reports, and the walks of its steps. */
export class SyncOperation {
  readonly journal: Journal;
  readonly results: ResultCollector;
  readonly #pruner: Pruner;
  readonly #deps: HookCleanupDeps & { readonly prepared: PreparedSync };

  constructor(session: LockedSession, prepared: PreparedSync, deps: OperationDeps) {
    const { historyUpdate, observer, policy, context } = deps;
    const { cluster, app, signal } = session;
    const journal = new Journal(session, prepared, historyUpdate);
    const emit = (event: SyncEvent): void => {
      if (event.type === "object") journal.recordReport(event.object);
      context.onEvent?.(event);
    };
    const manifests = new Map(resolveAppliedObjects(prepared).map(({ ref, declared }) => [toKey(ref), declared]));
    const manifestOf = (ref: ObjectRef): DesiredObject | undefined => manifests.get(toKey(ref));
    const verdicts = new VerdictBuilder(cluster, { redact: prepared.redact, manifestOf }, session);
    const results = new ResultCollector(verdicts, emit);

    const labelSelector = toAppSelector(app);
    const reader = new BatchReader(() => ({ cluster, catalog: observer.catalog, labelSelector, signal }));
    const shared = { ...session, prepared, policy, observer, reader, journal, emit };
    const pruner = new Pruner(shared);
    const { healthCheck, settle = DEFAULT_SETTLE } = policy;
    const hookProducts = cluster.rehearsal ? findHookProducts(prepared.manifests) : undefined;
    const healthSettings = { settle, healthCheck, rehearsal: cluster.rehearsal, hookProducts };
    const applier = new Applier({ ...shared, pruner, healthSettings });
    const createTask = (step: ObjectStep): Task =>
      step.type === "apply" ? applier.createTask(step) : pruner.createTask(step.ref);

    const deadline = context.supervision?.deadline;
    const timeout = deadline?.given ?? policy.timeout ?? computeDefaultTimeout(prepared.declared.values());
    deadline?.handOver(timeout);
    this.journal = journal;
    this.results = results;
    this.#pruner = pruner;
    const pausesTimeoutForHooks = policy.waitsForHooks && (deadline?.given ?? policy.timeout) === undefined;
    this.#deps = {
      ...shared,
      verdicts,
      results,
      timeout,
      pausesTimeoutForHooks,
      deadline,
      createTask,
      now: () => cluster.now(),
    };
  }

  /** Whether the record lists nothing that a later delete could remove. */
  get isInventoryEmpty(): boolean {
    return this.journal.size === this.#pruner.retained.length;
  }

  /** Records the intent. */
  async begin(): Promise<void> {
    const { plan, revision, stored, operation, isPartial } = this.#deps.prepared;
    this.#deps.signal.throwIfAborted();
    const isIdle = this.#changesNothing();
    if (!isIdle && !isPartial && operation.type === "sync")
      this.journal.startTimeline(plan, revision, this.#deps.now());
    if (isIdle) this.journal.saveIn(SHOWN_AS_RUNNING_AFTER);
    else if (!this.#onlyUndoesDrift()) await this.journal.save();
    this.#deps.emit({ type: "started", plan, revision, resumed: stored?.state.operation.id === operation.id });
  }

  /** Whether there is no intent to record. Should an object need a write after all, the record lists it already. */
  #changesNothing(): boolean {
    const { plan, revision, stored, declared, dryRuns } = this.#deps.prepared;
    const isIdle = ({ id, type }: Step): boolean => {
      const each = declared.get(id);
      return each ? dryRuns.get(each)?.need === "nothing" && !isRunOnEverySync(each) : type === "gate";
    };
    const last = stored?.state;
    return (
      last?.revision === revision &&
      last.operation.outcome === "succeeded" &&
      last.operation.type === this.journal.operation.type &&
      [...plan.steps, ...plan.onFailure].every(isIdle)
    );
  }

  /** Whether it only applies again what the record shows as applied. However far that gets, the record stays true. */
  #onlyUndoesDrift(): boolean {
    const { plan, isPartial, declared, dryRuns, inventory, live } = this.#deps.prepared;
    const isReapplied = ({ id, type }: Step): boolean => {
      const each = declared.get(id);
      if (!each) return type === "gate";
      const { digest, uid } = inventory.get(each.key) ?? {};
      const staysTheSame = dryRuns.get(each)?.need !== "recreate" && !isRunOnEverySync(each);
      return digest === each.digest && uid !== undefined && uid === live.get(each.key)?.metadata.uid && staysTheSame;
    };
    return isPartial === true && plan.steps.every(isReapplied);
  }

  finish(execution: ExecutionResult): Promise<void> {
    return this.#deps.prepared.isPartial ? this.journal.save() : this.journal.finish(execution);
  }

  execute(steps: readonly Step[]): Promise<ExecutionResult> {
    const preHooks = steps.filter(({ stage }) => stage.phase === "PreSync");
    if (preHooks.length === 0) return execute(steps, this.#deps);
    let cleaning: Promise<void> | undefined;
    const createTask: ExecutorDeps["createTask"] = (step) => {
      const task = this.#deps.createTask(step);
      if (step.stage.phase === "PreSync") return task;
      cleaning ??= cleanUpPreHooks(preHooks, this.#deps);
      const cleaned = cleaning;
      return { ...task, run: (context) => cleaned.then(() => task.run(context)) };
    };
    return execute(steps, { ...this.#deps, createTask });
  }

  cleanUpHooks(steps: readonly Step[], { outcome }: ExecutionResult): Promise<void> {
    return cleanUpHooks(steps, outcome, this.#deps);
  }

  /** Builds the result. `untouched` reports on the objects that the plan has no step for. */
  buildResult(execution: ExecutionResult, startedAt: number, untouched: readonly ObjectReport[] = []): SyncResult {
    const { plan, revision } = this.#deps.prepared;
    for (const report of untouched) this.results.post(report);
    const stepped = [...plan.steps, ...plan.onFailure].flatMap(({ id }) => this.results.get(id) ?? []);
    const elapsed = Math.round(performance.now() - startedAt);
    return { app: plan.app, revision, ...execution, objects: [...stepped, ...untouched], elapsed };
  }
}
