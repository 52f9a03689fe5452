import { opensWave, rootCause } from "../health/verdict.ts";
import type { Plan } from "../plan/plan.ts";
import type { ObjectSpan, Trace } from "../record/state.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf } from "../resource/identity.ts";
import { formatStage } from "../resource/stage.ts";
import type { ObjectReport } from "./report.ts";

const MOST_KEPT = 100;
const LONGEST_CAUSE = 200;

/** Notes when each object of a run had its turn, and what it waited on. */
export class Tracer {
  readonly #began = performance.now();
  readonly #fixed: Pick<Trace, "revision" | "startedAt" | "moves">;
  readonly #spans = new Map<string, ObjectSpan & { readonly isOpen: boolean }>();
  /** A deferred claim binds during a later stage, and holds its own no longer than this. */
  readonly #deferredAt = new Map<string, number>();

  constructor({ moves }: Plan, revision: number, now: number) {
    this.#fixed = { revision, startedAt: new Date(now).toISOString(), moves: moves.slice(0, MOST_KEPT) };
  }

  take({ id, ref, stage, action, verdict, elapsed }: ObjectReport): void {
    if (!stage || elapsed === undefined) return;
    const to = this.#elapsed();
    const earlier = this.#spans.get(id);
    const cause = verdict && verdict.state !== "ready" ? rootCause(verdict) : undefined;
    // That it was on its way is what its span says already.
    const isNews = cause && (cause !== verdict || cause.state !== "progressing");
    const awaited = !isNews ? undefined : `${formatRef(cause.subject)} ${cause.message}`.slice(0, LONGEST_CAUSE);
    const isOpen = verdict !== undefined && verdict.state !== "failed" && !opensWave(verdict.state);
    const from = earlier?.from ?? Math.max(0, to - elapsed);
    const state = verdict?.state ?? action;
    if (state === "deferred" && !this.#deferredAt.has(keyOf(ref))) this.#deferredAt.set(keyOf(ref), to);
    this.#spans.set(id, { ref, stage, from, to, state, isOpen, awaited: awaited ?? earlier?.awaited });
  }

  readonly trace = (): Trace => {
    const length = this.#elapsed();
    const spans = [...this.#spans.values()].map(({ isOpen, ...span }) => (isOpen ? { ...span, to: length } : span));
    const stages = [...groupBy(spans, ({ stage }) => formatStage(stage)).values()].map((members) => ({
      stage: members[0].stage,
      from: members.reduce((least, { from }) => Math.min(least, from), length),
      to: members.reduce((most, { ref, to }) => Math.max(most, this.#deferredAt.get(keyOf(ref)) ?? to), 0),
      size: members.length,
    }));
    const objects = spans.sort((a, b) => b.to - b.from - (a.to - a.from)).slice(0, MOST_KEPT);
    return { ...this.#fixed, length, stages: stages.slice(0, MOST_KEPT), objects };
  };

  #elapsed(): number {
    return Math.round(performance.now() - this.#began);
  }
}
