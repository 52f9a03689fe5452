import { type Chronicle, withOperation } from "../record/history.ts";
import { saveKey } from "../record/keys.ts";
import type { Lock } from "../record/lock.ts";
import type { Entry, Head, Operation, State, Trace } from "../record/state.ts";
import { eraseRecord, type Stored, writeRecord } from "../record/store.ts";
import { keyOf, type ObjectRef } from "../resource/identity.ts";
import type { Ending } from "./execution.ts";
import { recordPlace, type Site } from "./site.ts";

export interface Holding extends Site {
  readonly lock: Lock;
  /** Aborted when there is no more time even to record what happened. */
  readonly lastCall: AbortSignal;
}

/** The record of a run in progress. It changes in memory, and is saved at the moments that a rerun must know of. */
export class Journal {
  private readonly holding: Holding;
  private readonly entries: Map<string, Entry>;
  /** What the record goes on showing during a run that is not one of the whole revision. */
  private readonly keptOperation: Operation | undefined;
  private head: Omit<Head, "size">;
  private chronicle: Chronicle;
  private stored: Stored | undefined;
  private saving: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private isDirty = true;
  private traceNow: (() => Trace) | undefined;

  constructor(
    holding: Holding,
    stored: Stored | undefined,
    head: Omit<Head, "size">,
    inventory: readonly Entry[],
    chronicle: Chronicle,
    isPartial = false,
  ) {
    this.keptOperation = isPartial && stored?.state.operation.type === "sync" ? stored.state.operation : undefined;
    this.chronicle = chronicle;
    this.holding = holding;
    this.stored = stored;
    // Fields that a later release has added stay.
    this.head = { ...stored?.state, ...head };
    this.entries = new Map(inventory.map((entry) => [keyOf(entry.ref), entry]));
  }

  get operation(): Operation {
    return this.head.operation;
  }

  get size(): number {
    return this.entries.size;
  }

  /** Without this, the stored trace stays. */
  trace(now: () => Trace): void {
    this.traceNow = now;
  }

  entryOf(ref: ObjectRef): Entry | undefined {
    return this.entries.get(keyOf(ref));
  }

  put(entry: Entry): void {
    this.entries.set(keyOf(entry.ref), entry);
    this.isDirty = true;
  }

  forget(ref: ObjectRef): void {
    this.entries.delete(keyOf(ref));
    this.isDirty = true;
  }

  /** Saved without holding up the run. Until then the hook itself, which stays to the end, shows that it has run. */
  hookSucceeded(id: string): void {
    const { hooksDone } = this.operation;
    if (hooksDone.includes(id)) return;
    this.amend({ hooksDone: [...hooksDone, id] });
    // The next save tries again, and the last one reports its error.
    this.save().catch(() => undefined);
  }

  /** For a Job that is about to be deleted by its time to live, after which only the record shows that it has run. */
  jobSucceeded(ref: ObjectRef): void {
    const entry = this.entryOf(ref);
    if (!entry) return;
    this.put({ ...entry, expires: true });
    this.saveIn(0);
  }

  finish({ outcome, message }: Ending): Promise<void> {
    if (outcome === "succeeded" && this.operation.type === "sync") {
      this.head = { ...this.head, renders: this.head.renders?.map((render) => ({ ...render, isDeployed: true })) };
    }
    this.amend({ outcome, message, finishedAt: new Date(this.holding.cluster.now()).toISOString() });
    return this.save();
  }

  /** Saves run one at a time, and each takes in every change made until it starts. */
  save(): Promise<void> {
    clearTimeout(this.timer);
    const next = (): Promise<void> => this.write();
    this.saving = this.saving.then(next, next);
    return this.saving;
  }

  /** Unless another save comes first. */
  saveIn(delay: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save().catch(() => undefined), delay).unref();
  }

  /** Stores the archive's key in a namespace that was not there when the run began. False if that is refused. */
  async saveKey(namespace: string): Promise<boolean> {
    const { lock, lastCall } = this.holding;
    const key = this.stored?.unsavedKeys?.get(namespace);
    if (!key || key === "refused") return !key;
    return (
      (await lock.guard((signal) => saveKey(recordPlace(this.holding, signal), namespace, key), lastCall)) === "saved"
    );
  }

  async erase(): Promise<void> {
    const { lock, lastCall } = this.holding;
    await this.saving.catch(() => undefined);
    const { stored } = this;
    if (stored)
      await lock.guard((signal) => eraseRecord(recordPlace(this.holding, signal), this.state(), stored), lastCall);
  }

  private amend(change: Partial<Operation>): void {
    this.head = { ...this.head, operation: { ...this.operation, ...change } };
    this.isDirty = true;
  }

  private state(): State {
    const inventory = [...this.entries.values()];
    const head = { ...this.head, operation: this.keptOperation ?? this.operation };
    const history = withOperation(this.chronicle.history, head);
    const trace = this.traceNow?.() ?? this.stored?.state.trace;
    return { ...head, size: inventory.filter(({ uid }) => uid).length, inventory, history, trace };
  }

  private async write(): Promise<void> {
    if (!this.isDirty) return;
    const { lock, lastCall } = this.holding;
    const state = this.state();
    this.isDirty = false;
    try {
      const { history, archive } = this.chronicle;
      this.stored = await lock.guard(
        (signal) => writeRecord(recordPlace(this.holding, signal), state, this.stored, archive),
        lastCall,
      );
      this.chronicle = { history };
    } catch (error) {
      this.isDirty = true;
      throw error;
    }
  }
}
