import type { Milestone, Step } from "../plan/plan.ts";
import { groupBy } from "../resource/group.ts";

const LEVELS = { written: 1, ready: 2, settled: 3 } as const satisfies Record<Milestone, number>;

/** Which steps of a graph may start. A step can fall back from a milestone, and what has started stays started. */
export class Schedule {
  private readonly waiters: ReadonlyMap<string, readonly { step: Step; level: number }[]>;
  private readonly levels = new Map<string, number>();
  /** For each step that has not started, how many of its edges do not hold. */
  private readonly blocked: Map<Step, number>;

  constructor(steps: readonly Step[]) {
    const edges = steps.flatMap((step) => step.after.map(({ on, until }) => ({ on, step, level: LEVELS[until] })));
    this.waiters = groupBy(edges, ({ on }) => on);
    this.blocked = new Map(steps.map((step) => [step, step.after.length]));
  }

  /** The steps that wait for nothing. */
  begin(): Step[] {
    return [...this.blocked.keys()].filter(({ after }) => after.length === 0).flatMap((step) => this.start(step));
  }

  /** Notes how far a step has come, and gives the steps that this lets start. Gates open by themselves. */
  reach(id: string, milestone: Milestone | undefined): Step[] {
    const before = this.levels.get(id) ?? 0;
    const now = milestone ? LEVELS[milestone] : 0;
    if (now === before) return [];
    this.levels.set(id, now);
    return (this.waiters.get(id) ?? []).flatMap(({ step, level }) => {
      const count = this.blocked.get(step);
      if (count === undefined) return [];
      const left = count + Number(before >= level) - Number(now >= level);
      this.blocked.set(step, left);
      return left === 0 ? this.start(step) : [];
    });
  }

  /** The steps that have not started, each with the started ones that hold it up in the end. */
  held(): Map<Step, string[]> {
    const holders = new Map<string, string[]>();
    const held = new Map<Step, string[]>();
    // Steps come after what they wait for, so one pass does.
    for (const step of this.blocked.keys()) {
      const unmet = step.after.filter(({ on, until }) => (this.levels.get(on) ?? 0) < LEVELS[until]);
      const lists = unmet.map(({ on }) => holders.get(on) ?? [on]);
      const ids = lists.length === 1 && lists[0] ? lists[0] : [...new Set(lists.flat())];
      holders.set(step.id, ids);
      if (step.type !== "gate") held.set(step, ids);
    }
    return held;
  }

  private start(step: Step): Step[] {
    this.blocked.delete(step);
    return step.type === "gate" ? this.reach(step.id, "settled") : [step];
  }
}
