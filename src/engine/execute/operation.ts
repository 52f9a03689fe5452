import { APP_LABEL } from "../../core/app.ts";
import { DEFAULT_TIMEOUT } from "../../core/deadline.ts";
import { toKey } from "../../core/identity.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import type { Observer } from "../../kube/cache/observer.ts";
import { BatchReader } from "../../kube/cache/snapshot.ts";
import { isRunOnEverySync } from "../../plan/apply/recreation.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { findHookProducts } from "../../plan/hazards/hook-products.ts";
import type { Step } from "../../plan/plan.ts";
import type { HistoryUpdate } from "../../record/history.ts";
import { buildIntent, resolveAppliedObjects } from "../history/inventory.ts";
import { Journal } from "../history/journal.ts";
import { DEFAULT_SETTLE } from "../options.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { RunContext, RunPolicy } from "../request.ts";
import type { ObjectReport, SyncEvent, SyncResult } from "../result.ts";
import { Applier } from "../tasks/applier.ts";
import { cleanUpHooks, cleanUpPreHooks, type HookCleanupDeps } from "../tasks/hook-cleanup.ts";
import { Pruner } from "../tasks/pruner.ts";
import { VerdictBuilder } from "../watch/verdict-builder.ts";
import { type ExecutionResult, type ExecutorDeps, execute } from "./executor.ts";
import { ResultCollector, TimelineRecorder } from "./results.ts";
import type { LockedSession } from "./session.ts";

const SHOWN_AS_RUNNING_AFTER = SECOND;

/** An object's own timeout would mean nothing if the default cut it short. */
function computeDefaultTimeout(declared: Iterable<DesiredObject>): number {
  return [...declared].reduce((most, { rules }) => Math.max(most, (rules.timeout ?? 0) + MINUTE), DEFAULT_TIMEOUT);
}

interface OperationDeps {
  readonly historyUpdate: HistoryUpdate;
  readonly observer: Observer;
  readonly policy: RunPolicy;
  readonly context: RunContext;
}

/** One operation of any type, under the lock: its record, its reports, and the walks of its steps. */
export class SyncOperation {
  readonly journal: Journal;
  readonly results: ResultCollector;
  readonly #prepared: PreparedSync;
  readonly #pruner: Pruner;
  readonly #deps: HookCleanupDeps;
  #timeline: TimelineRecorder | undefined;

  constructor(
    session: LockedSession,
    prepared: PreparedSync,
    { historyUpdate, observer, policy, context }: OperationDeps,
  ) {
    const { cluster, app, write, signal } = session;
    const { stored, revision, digest, source, hooks, basis, renders, operation, redact } = prepared;
    const { grace, healthCheck, settle = DEFAULT_SETTLE } = policy;
    const emit = (event: SyncEvent): void => {
      if (event.type === "object") this.#timeline?.record(event.object);
      context.onEvent?.(event);
    };
    const manifests = new Map(resolveAppliedObjects(prepared).map(({ ref, declared }) => [toKey(ref), declared]));
    this.#prepared = prepared;
    const instance = prepared.instance ?? stored?.state.instance;
    const isRevision = operation.type === "sync" && !prepared.isPartial;
    const syncOptions = isRevision ? prepared.syncOptions : stored?.state.syncOptions;
    const head = {
      revision,
      digest,
      source,
      hooks,
      basis,
      renders,
      operation,
      ...session.owner,
      instance,
      syncOptions,
    };
    this.journal = new Journal(session, stored, head, buildIntent(prepared), historyUpdate, prepared.isPartial);
    const verdicts = new VerdictBuilder(cluster, { redact, manifestOf: (ref) => manifests.get(toKey(ref)) }, session);
    this.results = new ResultCollector(verdicts, emit);

    const labelSelector = `${APP_LABEL}=${app.name}`;
    const reader = new BatchReader(() => ({ cluster, catalog: observer.catalog, labelSelector, signal }));
    const shared = {
      cluster,
      app,
      observer,
      reader,
      journal: this.journal,
      write,
      emit,
      overrides: { ...policy, wording: session.wording },
    };
    const declared = operation.type === "delete" ? [] : prepared.manifests;
    const staying = declared.flatMap(({ object, placement }) => (placement.hook ? [] : object));
    const pruner = new Pruner({
      ...shared,
      staying,
      findNextOwner: session.findNextOwner,
      syncOptions: prepared.syncOptions,
      operation: operation.type === "delete" ? "Delete" : "Prune",
    });
    this.#pruner = pruner;
    const hookProducts = cluster.rehearsal ? findHookProducts(prepared.manifests) : undefined;
    const healthSettings = { settle, healthCheck, rehearsal: cluster.rehearsal, hookProducts };
    const applier = new Applier({ ...shared, prepared, pruner, grace, healthSettings });
    const deadline = context.supervision?.deadline;
    const timeout = deadline?.given ?? policy.timeout ?? computeDefaultTimeout(prepared.declared.values());
    deadline?.handOver(timeout);
    this.#deps = {
      cluster,
      verdicts,
      journal: this.journal,
      declared: prepared.declared,
      observer,
      signal,
      emit,
      results: this.results,
      timeout,
      deadline,
      now: () => cluster.now(),
      createTask: (step) => (step.type === "apply" ? applier.createTask(step) : pruner.createTask(step.ref)),
    };
  }

  /** Whether the record lists nothing that a later delete could remove. */
  get isInventoryEmpty(): boolean {
    return this.journal.size === this.#pruner.retained.length;
  }

  /** Records the intent. */
  async begin(): Promise<void> {
    const { plan, revision, stored, operation } = this.#prepared;
    this.#deps.signal.throwIfAborted();
    const isIdle = this.#changesNothing();
    if (!isIdle && !this.#prepared.isPartial && operation.type === "sync") {
      this.#timeline = new TimelineRecorder(plan, revision, this.#deps.now());
      this.journal.setTraceSource(this.#timeline.trace);
    }
    if (isIdle) this.journal.saveIn(SHOWN_AS_RUNNING_AFTER);
    else await this.journal.save();
    this.#deps.emit({ type: "started", plan, revision, resumed: stored?.state.operation.id === operation.id });
  }

  /** Whether there is no intent to record. Should an object need a write after all, the record lists it already. */
  #changesNothing(): boolean {
    const { plan, revision, stored, declared, dryRuns } = this.#prepared;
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

  finish(execution: ExecutionResult): Promise<void> {
    return this.#prepared.isPartial ? this.journal.save() : this.journal.finish(execution);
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
    const { plan, revision } = this.#prepared;
    for (const report of untouched) this.results.post(report);
    const stepped = [...plan.steps, ...plan.onFailure].flatMap(({ id }) => this.results.get(id) ?? []);
    const elapsed = Math.round(performance.now() - startedAt);
    return { app: plan.app, revision, ...execution, objects: [...stepped, ...untouched], elapsed };
  }
}
