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
import { DEFAULT_SETTLE, type SyncOptions } from "../options.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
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

/** One operation of any type, under the lock: its record, its reports, and the walks of its steps. */
export class SyncOperation {
  readonly journal: Journal;
  readonly results: ResultCollector;
  readonly #prepared: PreparedSync;
  readonly #remover: Pruner;
  readonly #setting: HookCleanupDeps;
  #tracer: TimelineRecorder | undefined;

  constructor(
    session: LockedSession,
    prepared: PreparedSync,
    chronicle: HistoryUpdate,
    observer: Observer,
    options: Partial<SyncOptions>,
  ) {
    const { cluster, app, write, signal } = session;
    const { stored, revision, digest, source, hooks, basis, renders, operation, redact } = prepared;
    const { grace, healthCheck, settle = DEFAULT_SETTLE } = options;
    const emit = (event: SyncEvent): void => {
      if (event.type === "object") this.#tracer?.record(event.object);
      options.onEvent?.(event);
    };
    const manifests = new Map(resolveAppliedObjects(prepared).map(({ ref, declared }) => [toKey(ref), declared]));
    this.#prepared = prepared;
    const instance = options.instance ?? stored?.state.instance;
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
    this.journal = new Journal(session, stored, head, buildIntent(prepared), chronicle, prepared.isPartial);
    const presenter = new VerdictBuilder(cluster, { redact, manifestOf: (ref) => manifests.get(toKey(ref)) }, session);
    this.results = new ResultCollector(presenter, emit);

    const labelSelector = `${APP_LABEL}=${app.name}`;
    const rereader = new BatchReader(() => ({ cluster, catalog: observer.catalog, labelSelector, signal }));
    const shared = { cluster, app, observer, rereader, journal: this.journal, write, emit, consents: options };
    const declared = operation.type === "delete" ? [] : prepared.manifests;
    const staying = declared.flatMap(({ object, placement }) => (placement.hook ? [] : object));
    const remover = new Pruner({
      ...shared,
      staying,
      heirOf: session.findNextOwner,
      syncOptions: prepared.syncOptions,
      operation: operation.type === "delete" ? "Delete" : "Prune",
    });
    this.#remover = remover;
    const hookProducts = cluster.rehearsal ? findHookProducts(prepared.manifests) : undefined;
    const standing = { settle, healthCheck, rehearsal: cluster.rehearsal, hookProducts };
    const applier = new Applier({ ...shared, prepared, remover, grace, standing });
    const deadline = options.supervision?.deadline;
    const timeout = deadline?.given ?? options.timeout ?? computeDefaultTimeout(prepared.declared.values());
    deadline?.handOver(timeout);
    this.#setting = {
      ...{ cluster, presenter, journal: this.journal, declared: prepared.declared },
      observer,
      signal,
      emit,
      board: this.results,
      timeout,
      deadline,
      now: () => cluster.now(),
      taskFor: (step) => (step.type === "apply" ? applier.createTask(step) : remover.createTask(step.ref)),
    };
  }

  /** Whether the record lists nothing that a later delete could remove. */
  get isInventoryEmpty(): boolean {
    return this.journal.size === this.#remover.retained.length;
  }

  /** Records the intent. */
  async begin(): Promise<void> {
    const { plan, revision, stored, operation } = this.#prepared;
    this.#setting.signal.throwIfAborted();
    const isIdle = this.#changesNothing();
    if (!isIdle && !this.#prepared.isPartial && operation.type === "sync") {
      this.#tracer = new TimelineRecorder(plan, revision, this.#setting.now());
      this.journal.setTraceSource(this.#tracer.trace);
    }
    if (isIdle) this.journal.saveIn(SHOWN_AS_RUNNING_AFTER);
    else await this.journal.save();
    this.#setting.emit({ type: "started", plan, revision, resumed: stored?.state.operation.id === operation.id });
  }

  /** Then there is no intent to record. Should an object need a write after all, the record lists it already. */
  #changesNothing(): boolean {
    const { plan, revision, stored, declared, dryRuns: dryRuns } = this.#prepared;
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

  finish(ending: ExecutionResult): Promise<void> {
    return this.#prepared.isPartial ? this.journal.save() : this.journal.finish(ending);
  }

  execute(steps: readonly Step[]): Promise<ExecutionResult> {
    const preHooks = steps.filter(({ stage }) => stage.phase === "PreSync");
    if (preHooks.length === 0) return execute(steps, this.#setting);
    let cleaning: Promise<void> | undefined;
    const taskFor: ExecutorDeps["taskFor"] = (step) => {
      const task = this.#setting.taskFor(step);
      if (step.stage.phase === "PreSync") return task;
      cleaning ??= cleanUpPreHooks(preHooks, this.#setting);
      const cleaned = cleaning;
      return { ...task, run: (turn) => cleaned.then(() => task.run(turn)) };
    };
    return execute(steps, { ...this.#setting, taskFor });
  }

  cleanUpHooks(steps: readonly Step[], { outcome }: ExecutionResult): Promise<void> {
    return cleanUpHooks(steps, outcome, this.#setting);
  }

  /** `untouched` is what the plan has no step for. */
  buildResult(ending: ExecutionResult, startedAt: number, untouched: readonly ObjectReport[] = []): SyncResult {
    const { plan, revision } = this.#prepared;
    for (const report of untouched) this.results.post(report);
    const stepped = [...plan.steps, ...plan.onFailure].flatMap(({ id }) => this.results.get(id) ?? []);
    const elapsed = Math.round(performance.now() - startedAt);
    return { app: plan.app, revision, ...ending, objects: [...stepped, ...untouched], elapsed };
  }
}
