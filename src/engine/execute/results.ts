/** Collects what an operation has to report: each object's result, and a timeline of them all. */

import { groupBy } from "../../core/collections.ts";
import { formatRef, toKey } from "../../core/identity.ts";
import { formatStage } from "../../core/stage.ts";
import { type Finding, isTrouble } from "../../health/finding.ts";
import { findRootCause, isWaveReady } from "../../health/verdict.ts";
import type { Plan } from "../../plan/plan.ts";
import type { ObjectSpan, SyncTrace } from "../../record/state.ts";
import type { ObjectReport, SyncEvent } from "../result.ts";
import type { VerdictBuilder } from "../watch/verdict-builder.ts";

interface ResultRow {
  report: ObjectReport;
  finding?: Finding;
  published?: string;
  readonly since: number;
}

/** The report on each object of a run. It tells of each one that changes. */
export class ResultCollector {
  readonly #verdicts: VerdictBuilder;
  readonly #emit: (event: SyncEvent) => void;
  readonly #rows = new Map<string, ResultRow>();

  constructor(verdicts: VerdictBuilder, emit: (event: SyncEvent) => void) {
    this.#verdicts = verdicts;
    this.#emit = emit;
  }

  get(id: string): ObjectReport | undefined {
    return this.#rows.get(id)?.report;
  }

  /** Starts an object's clock. There is nothing to tell yet. */
  open(report: ObjectReport): void {
    this.#rows.set(report.id, {
      report: { verdict: undefined, elapsed: undefined, ...report },
      finding: undefined,
      published: undefined,
      since: performance.now(),
    });
  }

  post(report: ObjectReport): void {
    this.open(report);
    this.#emit({ type: "object", object: report });
  }

  /** What was found before an action says nothing of the object after it. The next verdict is told with it. */
  recordAction(id: string, change: Pick<Partial<ObjectReport>, "action" | "note" | "ref">): void {
    const row = this.#rows.get(id);
    if (!row) return;
    row.finding = undefined;
    row.report = Object.assign({}, row.report, change, { verdict: undefined });
  }

  /** Adds to the report of an object that is done, for the result alone. */
  amend(id: string, change: Pick<ObjectReport, "log">): void {
    const row = this.#rows.get(id);
    if (row) row.report = { ...row.report, ...change };
  }

  /** Emits an object's report, if it has changed since it was last emitted. */
  publish(id: string, change?: Partial<ObjectReport>): void {
    const row = this.#rows.get(id);
    if (!row) return;
    const report = Object.assign({}, row.report, change, { elapsed: undefined });
    const published = JSON.stringify(report);
    if (published === row.published) return;
    row.published = published;
    row.report = Object.assign(report, { elapsed: Math.round(performance.now() - row.since) });
    this.#emit({ type: "object", object: row.report });
  }

  recordFinding(id: string, finding: Finding): void {
    const row = this.#rows.get(id);
    if (!row) return;
    row.finding = finding;
    if (isTrouble(finding) && this.#verdicts.lacksLogs(finding)) {
      void this.#verdicts.readLogs(finding).then(() => row.finding && this.recordFinding(id, row.finding));
    }
    this.publish(id, { verdict: this.#verdicts.build(finding) });
  }

  /** Gives these their last verdict, with fresh logs. */
  async conclude(ids: readonly string[], overdue: boolean): Promise<void> {
    const concludeOne = async (id: string): Promise<void> => {
      const row = this.#rows.get(id);
      const finding = row?.finding;
      if (!row || !finding) return this.publish(id);
      row.finding = undefined;
      await this.#verdicts.readLogs(finding);
      this.publish(id, { verdict: this.#verdicts.build(finding, overdue) });
      if (overdue) row.report = { ...row.report, elapsed: Math.round(performance.now() - row.since) };
    };
    await Promise.all(ids.map(concludeOne));
  }
}

const MOST_KEPT = 100;
const LONGEST_CAUSE = 200;

/** Notes when each object of a run had its turn, and what it waited on. */
export class TimelineRecorder {
  readonly #began = performance.now();
  readonly #fixed: Pick<SyncTrace, "revision" | "startedAt" | "moves">;
  readonly #spans = new Map<string, ObjectSpan & { readonly isOpen: boolean }>();
  /** A deferred claim binds during a later stage, and holds its own no longer than this. */
  readonly #deferredAt = new Map<string, number>();

  constructor({ moves }: Plan, revision: number, now: number) {
    this.#fixed = { revision, startedAt: new Date(now).toISOString(), moves: moves.slice(0, MOST_KEPT) };
  }

  record({ id, ref, stage, action, verdict, elapsed }: ObjectReport): void {
    if (!stage || elapsed === undefined) return;
    const to = this.#elapsed();
    const earlier = this.#spans.get(id);
    const cause = verdict && verdict.state !== "ready" ? findRootCause(verdict) : undefined;
    // That it was on its way is what its span says already.
    const isNews = cause && (cause !== verdict || cause.state !== "progressing");
    const awaited = !isNews ? undefined : `${formatRef(cause.subject)} ${cause.message}`.slice(0, LONGEST_CAUSE);
    const isOpen = verdict !== undefined && verdict.state !== "failed" && !isWaveReady(verdict.state);
    const from = earlier?.from ?? Math.max(0, to - elapsed);
    const state = verdict?.state ?? action;
    if (state === "deferred" && !this.#deferredAt.has(toKey(ref))) this.#deferredAt.set(toKey(ref), to);
    this.#spans.set(id, { ref, stage, from, to, state, isOpen, awaited: awaited ?? earlier?.awaited });
  }

  trace(): SyncTrace {
    const length = this.#elapsed();
    const spans = [...this.#spans.values()].map(({ isOpen, ...span }) => (isOpen ? { ...span, to: length } : span));
    const stages = [...groupBy(spans, ({ stage }) => formatStage(stage)).values()].map((members) => ({
      stage: members[0].stage,
      from: members.reduce((least, { from }) => Math.min(least, from), length),
      to: members.reduce((most, { ref, to }) => Math.max(most, this.#deferredAt.get(toKey(ref)) ?? to), 0),
      size: members.length,
    }));
    const objects = spans.sort((a, b) => b.to - b.from - (a.to - a.from)).slice(0, MOST_KEPT);
    return { ...this.#fixed, length, stages: stages.slice(0, MOST_KEPT), objects };
  }

  #elapsed(): number {
    return Math.round(performance.now() - this.#began);
  }
}
