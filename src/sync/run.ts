import { opensWave } from "../health/verdict.ts";
import type { Observer } from "../observe/observer.ts";
import type { Declared } from "../plan/declared.ts";
import { chain } from "../plan/layers.ts";
import type { Step } from "../plan/plan.ts";
import { removalId, removalLayers } from "../plan/removal.ts";
import type { Entry } from "../record/state.ts";
import { MINUTE, SECOND } from "../resource/duration.ts";
import { formatRef, keyOf, type ObjectRef } from "../resource/identity.ts";
import { Applier } from "./applier.ts";
import { Board } from "./board.ts";
import { type Ending, execute, type Setting } from "./execution.ts";
import { entryFor, refIn } from "./inventory.ts";
import { Journal } from "./journal.ts";
import { DEFAULT_SETTLE, DEFAULT_TIMEOUT, type SyncOptions } from "./options.ts";
import type { Prepared } from "./prepare.ts";
import { Presenter } from "./presenter.ts";
import { Remover } from "./remover.ts";
import type { ObjectReport, SyncEvent, SyncResult } from "./report.ts";
import type { Session } from "./session.ts";

const CLEAN_UP_WITHIN = 30 * SECOND;

/** Every object that the run may write, under the name that it will have. */
function appliedBy({ plan, declared, digest, operation }: Prepared): { ref: ObjectRef; declared: Declared }[] {
  return [...plan.steps, ...plan.onFailure].flatMap(({ id, stage }) => {
    const each = declared.get(id);
    return each ? { ref: refIn(each, stage.phase, digest, operation), declared: each } : [];
  });
}

/** The inventory as it must be recorded before the first write: with all that may be written, and no proof of it. */
function intentOf(prepared: Prepared): Entry[] {
  const { inventory, unchanged, live } = prepared;
  const intents = appliedBy(prepared).flatMap(({ ref, declared }) => {
    const { uid } = inventory.get(keyOf(ref)) ?? {};
    const staysTheSame = !declared.placement.hook && uid === live.get(declared.key)?.metadata.uid;
    return unchanged.has(declared) ? [] : entryFor(declared, ref, staysTheSame ? uid : undefined);
  });
  return [...inventory.values(), ...intents];
}

/** An object's own timeout would mean nothing if the default cut it short. */
function defaultTimeout(declared: Iterable<Declared>): number {
  return [...declared].reduce((most, { rules }) => Math.max(most, (rules.timeout ?? 0) + MINUTE), DEFAULT_TIMEOUT);
}

/** One sync, from its recorded intent to its recorded result. */
export class SyncRun {
  private readonly session: Session;
  private readonly prepared: Prepared;
  private readonly options: SyncOptions;
  private readonly revision: number;
  private readonly journal: Journal;
  private readonly presenter: Presenter;
  private readonly setting: Setting;

  constructor(session: Session, prepared: Prepared, observer: Observer, options: SyncOptions) {
    const { cluster, app, write, signal } = session;
    const { stored, digest, operation, redact } = prepared;
    const { source, grace, settle = DEFAULT_SETTLE, pruneProtected = false } = options;
    const emit = (event: SyncEvent): void => options.onEvent?.(event);
    this.session = session;
    this.prepared = prepared;
    this.options = options;
    this.revision = (stored?.state.revision ?? 0) + Number(stored?.state.digest !== digest);
    const journal = new Journal(
      session,
      stored,
      { revision: this.revision, digest, source, operation },
      intentOf(prepared),
    );
    this.journal = journal;

    const manifests = new Map(appliedBy(prepared).map(({ ref, declared }) => [keyOf(ref), declared]));
    this.presenter = new Presenter(cluster, { redact, manifestOf: (ref) => manifests.get(keyOf(ref)) });
    const shared = { cluster, app, observer, journal, write, emit };
    const remover = new Remover({ ...shared, operation: "Prune", pruneProtected });
    const applier = new Applier({
      ...shared,
      prepared,
      remover,
      grace,
      standing: { settle, rehearsal: cluster.rehearsal, healthCheck: options.healthCheck },
    });
    this.setting = {
      observer,
      signal,
      emit,
      board: new Board(this.presenter, emit),
      timeout: options.timeout ?? defaultTimeout(prepared.declared.values()),
      now: () => cluster.now(),
      taskFor: (step) => (step.type === "apply" ? applier.task(step) : remover.task(step.ref)),
    };
  }

  async run(): Promise<Omit<SyncResult, "elapsed">> {
    const { plan, stored, operation } = this.prepared;
    const { revision, setting, journal } = this;
    this.session.signal.throwIfAborted();
    await journal.save();
    setting.emit({ type: "started", plan, revision, resumed: stored?.state.operation.id === operation.id });

    const ending = await execute(plan.steps, setting);
    if (ending.outcome === "succeeded" || ending.outcome === "failed") await this.cleanUpHooks(plan.steps, ending);
    if (ending.outcome === "failed" || ending.outcome === "timed-out") {
      const aftermath = await execute(plan.onFailure, setting);
      if (aftermath.message && plan.onFailure.length > 0)
        setting.emit({ type: "warning", message: `SyncFail hooks: ${aftermath.message}` });
      if (aftermath.outcome !== "interrupted") await this.cleanUpHooks(plan.onFailure, aftermath);
    }
    const untouched = this.untouched();
    for (const report of untouched) setting.board.post(report);
    await journal.finish(ending);
    const objects = [...plan.steps, ...plan.onFailure].flatMap(({ id }) => setting.board.get(id) ?? []);
    return { app: plan.app, revision, ...ending, objects: [...objects, ...untouched] };
  }

  /** As in Argo CD, the policy goes by how the operation ended, and spares a hook that is still running. */
  private async cleanUpHooks(steps: readonly Step[], { outcome }: Ending): Promise<void> {
    const { declared } = this.prepared;
    const { board, emit } = this.setting;
    const policy = outcome === "succeeded" ? "HookSucceeded" : "HookFailed";
    const spent = steps.flatMap(({ id, stage }) => {
      const { ref, verdict } = board.get(id) ?? {};
      const each = declared.get(id);
      const hasEnded = verdict && (opensWave(verdict.state) || verdict.state === "failed");
      const isDue = each?.placement.deletePolicies.includes(policy) && !declared.has(each.key);
      return ref && hasEnded && isDue ? [[keyOf(ref), { ref, wave: stage.wave }] as const] : [];
    });
    const removals = chain(removalLayers([...new Map(spent).values()], "Prune"));
    const aside = new Board(this.presenter, () => undefined);
    await execute(removals, { ...this.setting, board: aside, emit: () => undefined, timeout: CLEAN_UP_WITHIN });
    for (const { ref, action, note, verdict } of removals.flatMap(({ id }) => aside.get(id) ?? [])) {
      const why = note ?? `it ${verdict?.message ?? "was not reached"}`;
      if (action !== "deleted")
        emit({ type: "warning", ref, message: `The hook ${formatRef(ref)} stays despite ${policy}: ${why}.` });
    }
  }

  /** What the plan has no step for. */
  private untouched(): ObjectReport[] {
    const { plan, leavers } = this.prepared;
    const skipped = plan.skipped.map(
      ({ ref, origin, message }, index): ObjectReport => ({
        id: `skipped:${index}`,
        ref,
        origin,
        hook: true,
        action: "skipped",
        note: `it${message.slice(formatRef(ref).length, -1)}`,
      }),
    );
    const note = "it is no longer declared; --prune deletes it";
    // Each operation leaves its generated hooks behind, which is no news.
    const kept = this.options.prune ? [] : leavers.filter(({ hook }) => !hook);
    return [
      ...skipped,
      ...kept.map(({ ref }): ObjectReport => ({ id: removalId(ref), ref, hook: false, action: "kept", note })),
    ];
  }
}
