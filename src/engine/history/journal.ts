import { type ObjectRef, toKey } from "../../core/identity.ts";
import { saveKey } from "../../record/encryption.ts";
import { type HistoryUpdate, withOperation } from "../../record/history.ts";
import type { Lock } from "../../record/lock.ts";
import type { InventoryEntry, RecordedOperation, RecordHead, RecordState, SyncTrace } from "../../record/state.ts";
import { eraseRecord, type StoredRecord, writeRecord } from "../../record/store.ts";
import type { ExecutionResult } from "../execute/executor.ts";
import { locateRecord, type SyncTarget } from "../target.ts";

export interface LockedTarget extends SyncTarget {
  readonly lock: Lock;
  /** The signal that there is no more time even to record what happened. */
  readonly shutdownSignal: AbortSignal;
}

/** The record of a run in progress. It changes in memory, and is saved at the moments that a rerun must know of. */
export class Journal {
  readonly #holding: LockedTarget;
  readonly #entries: Map<string, InventoryEntry>;
  /** What the record goes on showing during a run that is not one of the whole revision. */
  readonly #keptOperation: RecordedOperation | undefined;
  #head: Omit<RecordHead, "size">;
  #historyUpdate: HistoryUpdate;
  #stored: StoredRecord | undefined;
  #saving: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #isDirty = true;
  #traceNow: (() => SyncTrace) | undefined;

  constructor(
    holding: LockedTarget,
    stored: StoredRecord | undefined,
    head: Omit<RecordHead, "size">,
    inventory: readonly InventoryEntry[],
    historyUpdate: HistoryUpdate,
    isPartial = false,
  ) {
    this.#keptOperation = isPartial && stored?.state.operation.type === "sync" ? stored.state.operation : undefined;
    this.#historyUpdate = historyUpdate;
    this.#holding = holding;
    this.#stored = stored;
    // Fields that a later release has added stay.
    this.#head = { ...stored?.state, ...head };
    this.#entries = new Map(inventory.map((entry) => [toKey(entry.ref), entry]));
  }

  get operation(): RecordedOperation {
    return this.#head.operation;
  }

  get size(): number {
    return this.#entries.size;
  }

  /** Sets where each save gets the trace from. Without it, the stored trace stays. */
  setTraceSource(now: () => SyncTrace): void {
    this.#traceNow = now;
  }

  getEntry(ref: ObjectRef): InventoryEntry | undefined {
    return this.#entries.get(toKey(ref));
  }

  put(entry: InventoryEntry): void {
    this.#entries.set(toKey(entry.ref), entry);
    this.#isDirty = true;
  }

  forget(ref: ObjectRef): void {
    this.#entries.delete(toKey(ref));
    this.#isDirty = true;
  }

  /** Records a hook's success without holding up the run. Until it is saved, the hook itself shows that it has run. */
  markHookSucceeded(id: string): void {
    const { hooksDone } = this.operation;
    if (hooksDone.includes(id)) return;
    this.#amend({ hooksDone: [...hooksDone, id] });
    // The next save tries again, and the last one reports its error.
    this.save().catch(() => undefined);
  }

  /** Records the success of a Job that its time to live will delete, after which nothing else shows that it has run. */
  markJobSucceeded(ref: ObjectRef): void {
    const entry = this.getEntry(ref);
    if (!entry) return;
    this.put({ ...entry, expires: true });
    this.saveIn(0);
  }

  finish({ outcome, message }: ExecutionResult): Promise<void> {
    if (outcome === "succeeded" && this.operation.type === "sync") {
      this.#head = { ...this.#head, renders: this.#head.renders?.map((render) => ({ ...render, isDeployed: true })) };
    }
    this.#amend({ outcome, message, finishedAt: new Date(this.#holding.cluster.now()).toISOString() });
    return this.save();
  }

  /** Writes the record. Saves run one at a time, and each takes in every change made until it starts. */
  save(): Promise<void> {
    clearTimeout(this.#timer);
    const next = (): Promise<void> => this.#write();
    this.#saving = this.#saving.then(next, next);
    return this.#saving;
  }

  /** Saves after a delay, unless another save comes first. */
  saveIn(delay: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save().catch(() => undefined), delay).unref();
  }

  /** Stores the archive's key in a namespace that was not there when the run began. False if that is refused. */
  async saveKey(namespace: string): Promise<boolean> {
    const { lock, shutdownSignal } = this.#holding;
    const key = this.#stored?.unsavedKeys?.get(namespace);
    if (!key || key === "refused") return !key;
    return (
      (await lock.guard((signal) => saveKey(locateRecord(this.#holding, signal), namespace, key), shutdownSignal)) ===
      "saved"
    );
  }

  async erase(): Promise<void> {
    const { lock, shutdownSignal } = this.#holding;
    await this.#saving.catch(() => undefined);
    const stored = this.#stored;
    if (stored)
      await lock.guard(
        (signal) => eraseRecord(locateRecord(this.#holding, signal), this.#buildState(), stored),
        shutdownSignal,
      );
  }

  #amend(change: Partial<RecordedOperation>): void {
    this.#head = { ...this.#head, operation: { ...this.operation, ...change } };
    this.#isDirty = true;
  }

  #buildState(): RecordState {
    const inventory = [...this.#entries.values()];
    const head = { ...this.#head, operation: this.#keptOperation ?? this.operation };
    const history = withOperation(this.#historyUpdate.history, head);
    const trace = this.#traceNow?.() ?? this.#stored?.state.trace;
    return { ...head, size: inventory.filter(({ uid }) => uid).length, inventory, history, trace };
  }

  async #write(): Promise<void> {
    if (!this.#isDirty) return;
    const { lock, shutdownSignal } = this.#holding;
    const state = this.#buildState();
    this.#isDirty = false;
    try {
      const { history, archive } = this.#historyUpdate;
      this.#stored = await lock.guard(
        (signal) => writeRecord(locateRecord(this.#holding, signal), state, this.#stored, archive),
        shutdownSignal,
      );
      this.#historyUpdate = { history };
    } catch (error) {
      this.#isDirty = true;
      throw error;
    }
  }
}
