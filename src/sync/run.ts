import type { Observer } from "../observe/observer.ts";
import { Rereader } from "../observe/rereader.ts";
import type { Declared } from "../plan/declared.ts";
import { findHookProducts } from "../plan/hook-products.ts";
import type { Step } from "../plan/plan.ts";
import { runsEachSync } from "../plan/recreation.ts";
import type { Chronicle } from "../record/history.ts";
import { APP_LABEL } from "../resource/app.ts";
import { DEFAULT_TIMEOUT } from "../resource/deadline.ts";
import { MINUTE, SECOND } from "../resource/duration.ts";
import { keyOf } from "../resource/identity.ts";
import { Applier } from "./applier.ts";
import { Board } from "./board.ts";
import { type Ending, execute, type Setting } from "./execution.ts";
import { type CleanUpSetting, cleanUpHooks, cleanUpPreHooks } from "./hook-cleanup.ts";
import { appliedBy, intentOf } from "./inventory.ts";
import { Journal } from "./journal.ts";
import { DEFAULT_SETTLE, type SyncOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import { Presenter } from "./presenter.ts";
import { Remover } from "./remover.ts";
import type { ObjectReport, SyncEvent, SyncResult } from "./report.ts";
import type { Session } from "./session.ts";
import { Tracer } from "./tracer.ts";

const SHOWN_AS_RUNNING_AFTER = SECOND;

/** An object's own timeout would mean nothing if the default cut it short. */
function defaultTimeout(declared: Iterable<Declared>): number {
  return [...declared].reduce((most, { rules }) => Math.max(most, (rules.timeout ?? 0) + MINUTE), DEFAULT_TIMEOUT);
}

/** One operation of any type, under the lock: its record, its reports, and the walks of its steps. */
export class Run {
  readonly journal: Journal;
  readonly board: Board;
  private readonly prepared: Prepared;
  private readonly remover: Remover;
  private readonly setting: CleanUpSetting;
  private tracer: Tracer | undefined;

  constructor(
    session: Session,
    prepared: Prepared,
    chronicle: Chronicle,
    observer: Observer,
    options: Partial<SyncOptions>,
  ) {
    const { cluster, app, write, signal } = session;
    const { stored, revision, digest, source, hooks, basis, renders, operation, redact } = prepared;
    const { grace, healthCheck, settle = DEFAULT_SETTLE } = options;
    const emit = (event: SyncEvent): void => {
      if (event.type === "object") this.tracer?.take(event.object);
      options.onEvent?.(event);
    };
    const manifests = new Map(appliedBy(prepared).map(({ ref, declared }) => [keyOf(ref), declared]));
    this.prepared = prepared;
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
      ...session.subject,
      instance,
      syncOptions,
    };
    this.journal = new Journal(session, stored, head, intentOf(prepared), chronicle, prepared.isPartial);
    const presenter = new Presenter(cluster, { redact, manifestOf: (ref) => manifests.get(keyOf(ref)) }, session);
    this.board = new Board(presenter, emit);

    const labelSelector = `${APP_LABEL}=${app.name}`;
    const rereader = new Rereader(() => ({ cluster, catalog: observer.catalog, labelSelector, signal }));
    const shared = { cluster, app, observer, rereader, journal: this.journal, write, emit, consents: options };
    const declared = operation.type === "delete" ? [] : prepared.manifests;
    const staying = declared.flatMap(({ object, placement }) => (placement.hook ? [] : object));
    const remover = new Remover({
      ...shared,
      staying,
      heirOf: session.heirOf,
      syncOptions: prepared.syncOptions,
      operation: operation.type === "delete" ? "Delete" : "Prune",
    });
    this.remover = remover;
    const hookProducts = cluster.rehearsal ? findHookProducts(prepared.manifests) : undefined;
    const standing = { settle, healthCheck, rehearsal: cluster.rehearsal, hookProducts };
    const applier = new Applier({ ...shared, prepared, remover, grace, standing });
    const deadline = options.supervision?.deadline;
    const timeout = deadline?.given ?? options.timeout ?? defaultTimeout(prepared.declared.values());
    deadline?.handOver(timeout);
    this.setting = {
      ...{ cluster, presenter, journal: this.journal, declared: prepared.declared },
      observer,
      signal,
      emit,
      board: this.board,
      timeout,
      deadline,
      now: () => cluster.now(),
      taskFor: (step) => (step.type === "apply" ? applier.task(step) : remover.task(step.ref)),
    };
  }

  /** Whether the record lists nothing that a later delete could remove. */
  get isSpent(): boolean {
    return this.journal.size === this.remover.spared.length;
  }

  /** Records the intent. */
  async begin(): Promise<void> {
    const { plan, revision, stored, operation } = this.prepared;
    this.setting.signal.throwIfAborted();
    const isIdle = this.changesNothing();
    if (!isIdle && !this.prepared.isPartial && operation.type === "sync") {
      this.tracer = new Tracer(plan, revision, this.setting.now());
      this.journal.trace(this.tracer.trace);
    }
    if (isIdle) this.journal.saveIn(SHOWN_AS_RUNNING_AFTER);
    else await this.journal.save();
    this.setting.emit({ type: "started", plan, revision, resumed: stored?.state.operation.id === operation.id });
  }

  /** Then there is no intent to record. Should an object need a write after all, the record lists it already. */
  private changesNothing(): boolean {
    const { plan, revision, stored, declared, trials } = this.prepared;
    const isIdle = ({ id, type }: Step): boolean => {
      const each = declared.get(id);
      return each ? trials.get(each)?.need === "nothing" && !runsEachSync(each) : type === "gate";
    };
    const last = stored?.state;
    return (
      last?.revision === revision &&
      last.operation.outcome === "succeeded" &&
      last.operation.type === this.journal.operation.type &&
      [...plan.steps, ...plan.onFailure].every(isIdle)
    );
  }

  finish(ending: Ending): Promise<void> {
    return this.prepared.isPartial ? this.journal.save() : this.journal.finish(ending);
  }

  walk(steps: readonly Step[]): Promise<Ending> {
    const preHooks = steps.filter(({ stage }) => stage.phase === "PreSync");
    if (preHooks.length === 0) return execute(steps, this.setting);
    let cleaning: Promise<void> | undefined;
    const taskFor: Setting["taskFor"] = (step) => {
      const task = this.setting.taskFor(step);
      if (step.stage.phase === "PreSync") return task;
      cleaning ??= cleanUpPreHooks(preHooks, this.setting);
      const cleaned = cleaning;
      return { ...task, run: (turn) => cleaned.then(() => task.run(turn)) };
    };
    return execute(steps, { ...this.setting, taskFor });
  }

  cleanUpHooks(steps: readonly Step[], { outcome }: Ending): Promise<void> {
    return cleanUpHooks(steps, outcome, this.setting);
  }

  /** `untouched` is what the plan has no step for. */
  result(ending: Ending, startedAt: number, untouched: readonly ObjectReport[] = []): SyncResult {
    const { plan, revision } = this.prepared;
    for (const report of untouched) this.board.post(report);
    const stepped = [...plan.steps, ...plan.onFailure].flatMap(({ id }) => this.board.get(id) ?? []);
    const elapsed = Math.round(performance.now() - startedAt);
    return { app: plan.app, revision, ...ending, objects: [...stepped, ...untouched], elapsed };
  }
}
