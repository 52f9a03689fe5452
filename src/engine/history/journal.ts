/** Writes an app's record under its lock. */

import { type ObjectRef, toKey } from "../../core/identity.ts";
import { toJson } from "../../core/json.ts";
import type { Plan } from "../../plan/plan.ts";
import { saveKey } from "../../record/encryption.ts";
import { type HistoryUpdate, withOperation } from "../../record/history.ts";
import type { RecordLocation } from "../../record/parts.ts";
import type {
  Archive,
  InventoryEntry,
  RecordedOperation,
  RecordHead,
  RecordState,
  RevisionRecord,
} from "../../record/state.ts";
import { eraseRecord, type StoredRecord, writeRecord } from "../../record/store.ts";
import type { ExecutionResult } from "../execute/executor.ts";
import { TimelineRecorder } from "../execute/results.ts";
import type { LockedSession } from "../execute/session.ts";
import { type PreparedSync, pickRevision } from "../prepare/prepared.ts";
import type { ObjectReport } from "../result.ts";
import { locateRecord } from "../target.ts";
import { buildIntent } from "./inventory.ts";

/** The record of a run in progress. It changes in memory, and is saved at the moments that a rerun must know of. */
export class Journal {
  readonly #session: LockedSession;
  readonly #entries: Map<string, InventoryEntry>;
  /** What the record goes on showing during a run that is not one of the whole revision. */
  readonly #keptOperation: RecordedOperation | undefined;
  #head: Omit<RecordHead, "size">;
  readonly #history: readonly RevisionRecord[];
  /** The new archive, until it is written. */
  #archive: Archive | undefined;
  #stored: StoredRecord | undefined;
  #saving: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #isDirty = true;
  /** Where each save gets the trace from. Without it, the stored trace stays. */
  #timeline: TimelineRecorder | undefined;

  /** Starts from the operation's intent. With no `update`, the history and the archive stay as they are. */
  constructor(session: LockedSession, prepared: PreparedSync, update?: HistoryUpdate) {
    const { stored, operation, isPartial } = prepared;
    const last = stored?.state;
    const instance = prepared.instance ?? last?.instance;
    const syncOptions = operation.type === "sync" && !isPartial ? prepared.syncOptions : last?.syncOptions;
    this.#session = session;
    this.#stored = stored;
    this.#keptOperation = isPartial && last?.operation.type === "sync" ? last.operation : undefined;
    this.#history = update?.history ?? last?.history ?? [];
    this.#archive = update?.archive;
    // Fields that a later release has added stay.
    this.#head = { ...last, ...pickRevision(prepared), operation, ...session.owner, instance, syncOptions };
    this.#entries = new Map(buildIntent(prepared).map((entry) => [toKey(entry.ref), entry]));
  }

  get operation(): RecordedOperation {
    return this.#head.operation;
  }

  get size(): number {
    return this.#entries.size;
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

  /** Replaces the stored trace with one of this run. */
  startTimeline(plan: Plan, revision: number, now: number): void {
    this.#timeline = new TimelineRecorder(plan, revision, now);
  }

  /** Enters a report in the timeline, if one has been started. */
  recordReport(report: ObjectReport): void {
    this.#timeline?.record(report);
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
    this.#amend({ outcome, message, finishedAt: new Date(this.#session.cluster.now()).toISOString() });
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
    const key = this.#stored?.unsavedKeys?.get(namespace);
    if (!key || key === "refused") return !key;
    return (await this.#guard((location) => saveKey(location, namespace, key))) === "saved";
  }

  async erase(): Promise<void> {
    await this.#saving.catch(() => undefined);
    const stored = this.#stored;
    if (stored) await this.#guard((location) => eraseRecord(location, this.#buildState(), stored));
  }

  #guard<T>(write: (location: RecordLocation) => Promise<T>): Promise<T> {
    const { lock, shutdownSignal } = this.#session;
    return lock.guard((signal) => write(locateRecord(this.#session, signal)), shutdownSignal);
  }

  #amend(change: Partial<RecordedOperation>): void {
    this.#head = { ...this.#head, operation: { ...this.operation, ...change } };
    this.#isDirty = true;
  }

  #buildState(): RecordState {
    const inventory = [...this.#entries.values()];
    const head = { ...this.#head, operation: this.#keptOperation ?? this.operation };
    const history = withOperation(this.#history, head);
    const trace = this.#timeline?.trace() ?? this.#stored?.state.trace;
    return { ...head, size: inventory.filter(({ uid }) => uid).length, inventory, history, trace };
  }

  async #write(): Promise<void> {
    if (!this.#isDirty) return;
    const state = this.#buildState();
    this.#isDirty = false;
    if (this.#keptOperation && !this.#stored?.isRestored && toJson(state) === toJson(this.#stored?.state)) return;
    try {
      this.#stored = await this.#guard((location) => writeRecord(location, state, this.#stored, this.#archive));
      this.#archive = undefined;
    } catch (error) {
      this.#isDirty = true;
      throw error;
    }
  }
}
