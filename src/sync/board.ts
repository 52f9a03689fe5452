import { type Finding, isTrouble } from "../health/finding.ts";
import type { Presenter } from "./presenter.ts";
import type { ObjectReport, SyncEvent } from "./report.ts";

interface Row {
  report: ObjectReport;
  finding?: Finding;
  told?: string;
  readonly since: number;
}

/** The report on each object of a run. It tells of each one that changes. */
export class Board {
  private readonly presenter: Presenter;
  private readonly emit: (event: SyncEvent) => void;
  private readonly rows = new Map<string, Row>();

  constructor(presenter: Presenter, emit: (event: SyncEvent) => void) {
    this.presenter = presenter;
    this.emit = emit;
  }

  get(id: string): ObjectReport | undefined {
    return this.rows.get(id)?.report;
  }

  findingOf(id: string): Finding | undefined {
    return this.rows.get(id)?.finding;
  }

  /** Starts an object's clock. There is nothing to tell yet. */
  open(report: ObjectReport): void {
    this.rows.set(report.id, {
      report: { verdict: undefined, elapsed: undefined, ...report },
      finding: undefined,
      told: undefined,
      since: performance.now(),
    });
  }

  post(report: ObjectReport): void {
    this.open(report);
    this.emit({ type: "object", object: report });
  }

  /** What was found before an action says nothing of the object after it. The next verdict is told with it. */
  act(id: string, change: Pick<Partial<ObjectReport>, "action" | "note" | "ref">): void {
    const row = this.rows.get(id);
    if (!row) return;
    row.finding = undefined;
    row.report = Object.assign({}, row.report, change, { verdict: undefined });
  }

  /** Adds to the report of an object that is done, for the result alone. */
  amend(id: string, change: Pick<ObjectReport, "log">): void {
    const row = this.rows.get(id);
    if (row) row.report = { ...row.report, ...change };
  }

  /** Tells of an object whose report has changed since it was last told of. */
  tell(id: string, change?: Partial<ObjectReport>): void {
    const row = this.rows.get(id);
    if (!row) return;
    const report = Object.assign({}, row.report, change, { elapsed: undefined });
    const told = JSON.stringify(report);
    if (told === row.told) return;
    row.told = told;
    row.report = Object.assign(report, { elapsed: Math.round(performance.now() - row.since) });
    this.emit({ type: "object", object: row.report });
  }

  judge(id: string, finding: Finding): void {
    const row = this.rows.get(id);
    if (!row) return;
    row.finding = finding;
    if (isTrouble(finding) && this.presenter.lacksLogs(finding)) {
      void this.presenter.readLogs(finding).then(() => row.finding && this.judge(id, row.finding));
    }
    this.tell(id, { verdict: this.presenter.present(finding) });
  }

  /** Gives these their last verdict, with fresh logs. */
  async conclude(ids: readonly string[], overdue: boolean): Promise<void> {
    const concludeOne = async (id: string): Promise<void> => {
      const row = this.rows.get(id);
      const finding = row?.finding;
      if (!row || !finding) return this.tell(id);
      row.finding = undefined;
      await this.presenter.readLogs(finding);
      this.tell(id, { verdict: this.presenter.present(finding, overdue) });
      if (overdue) row.report = { ...row.report, elapsed: Math.round(performance.now() - row.since) };
    };
    await Promise.all(ids.map(concludeOne));
  }
}
