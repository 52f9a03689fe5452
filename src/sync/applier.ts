import { finding } from "../health/finding.ts";
import { isMalformed, judgeImmutable, judgeRejection, kindMissing, type Rejection } from "../health/rejection.ts";
import { fingerprintOf } from "../plan/change.ts";
import { type Declared, placedIn } from "../plan/declared.ts";
import { EXPIRED, expiresWhenDone } from "../plan/finished-jobs.ts";
import { refIn } from "../plan/hooks.ts";
import { listImmutableFields } from "../plan/immutability.ts";
import type { ApplyStep } from "../plan/plan.ts";
import { barToRecreation, runsEachSync } from "../plan/recreation.ts";
import type { ApiKind } from "../resource/api-kind.ts";
import { stamped } from "../resource/app.ts";
import { SECOND } from "../resource/duration.ts";
import { kindKey, refOf, splitApiVersion } from "../resource/identity.ts";
import { withField } from "../resource/json.ts";
import { isBuiltInGroup, isWorkload } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { backOff, giveUp, persist, rejectionOf } from "./attempt.ts";
import type { Task, Turn } from "./execution.ts";
import { runHook } from "./hook.ts";
import { entryFor } from "./inventory.ts";
import type { Probe } from "./monitor.ts";
import { type ApplySetting, type Target, Writer } from "./writer.ts";

/** The API server takes a moment to use a CRD's new schema. This many tries take about 3 s. */
const SCHEMA_TRIES = 7;

/** A step that starts later than this in a run reads its object again. */
const SURVEY_HOLDS_FOR = 2 * SECOND;

/** Carries out the steps that apply an object. */
export class Applier {
  private readonly setting: ApplySetting;
  private readonly writer: Writer;
  /** A hook may change anything, so the first one ends the survey's life at once. */
  private surveyHoldsUntil = performance.now() + SURVEY_HOLDS_FOR;

  constructor(setting: ApplySetting) {
    this.setting = setting;
    this.writer = new Writer(setting);
  }

  task(step: ApplyStep): Task {
    const { prepared, observer, journal, grace } = this.setting;
    const declared = prepared.declared.get(step.id);
    if (!declared) throw new Error(`The plan's step ${step.id} has no manifest`);
    if (step.hook) this.surveyHoldsUntil = 0;
    const trustsSurvey = performance.now() < this.surveyHoldsUntil && declared.api !== undefined;
    let refresh: Task["refresh"];
    return {
      isWorkload: isWorkload(declared.object) && isBuiltInGroup(step.ref.group),
      grace: declared.rules.grace ?? grace,
      timeout: declared.rules.timeout,
      run: async (turn) => {
        const target = await this.targetOf(step, declared, turn);
        refresh = (signal) => observer.refresh({ ...refOf(target.object), api: target.api }, signal);
        let tries = 0;
        const attempt = (): Promise<Probe> =>
          step.hook
            ? runHook(target, turn, this.writer, this.setting)
            : this.applyPlain(target, trustsSurvey && tries++ === 0, turn);
        return persist(turn, attempt, (rejection, failures) => this.explain(target, rejection, failures));
      },
      onReady: () => {
        if (step.hook) journal.hookSucceeded(step.id);
        else if (expiresWhenDone(declared)) journal.jobSucceeded(step.ref);
      },
      refresh: async (signal) => refresh?.(signal),
    };
  }

  private async targetOf(step: ApplyStep, declared: Declared, turn: Turn): Promise<Target> {
    const { app, prepared, journal } = this.setting;
    const api = declared.api ?? (await this.awaitKind(declared, turn));
    const intended = refIn(declared, step.stage.phase, prepared.digest, journal.operation);
    const namespace = api.namespaced ? (intended.namespace ?? app.namespace) : undefined;
    const isAsDeclared = intended === declared.ref && namespace === intended.namespace;
    const placed = isAsDeclared
      ? declared.object
      : placedIn(withField(declared.object, ["metadata", "name"], intended.name), namespace);
    const object = stamped(placed, app);
    if (namespace !== intended.namespace) {
      journal.forget(intended);
      journal.put(entryFor(declared, refOf(object), undefined));
    }
    return { step, declared, api, object };
  }

  private async awaitKind({ ref, object }: Declared, turn: Turn): Promise<ApiKind> {
    const { observer } = this.setting;
    const { version } = splitApiVersion(object.apiVersion);
    for (let attempt = 0; ; attempt++) {
      // If discovery fails, so does the next try, and the wait is named as it is.
      if (!observer.catalog.find(ref, version)) await observer.refreshCatalog(turn.signal).catch(() => undefined);
      const { catalog } = observer;
      const api = catalog.find(ref, version);
      if (api) return api;
      const versions = catalog.kinds.filter((each) => kindKey(each) === kindKey(ref)).map((each) => each.version);
      turn.waitOn(() => kindMissing(object, versions, catalog.unavailable.get(ref.group)));
      await backOff(attempt, turn.signal);
    }
  }

  private explain({ step, object }: Target, rejection: Rejection, tries: number): Probe | undefined {
    const mayBeOldSchema = tries < SCHEMA_TRIES && this.writer.redefined.has(kindKey(step.ref));
    if (mayBeOldSchema && isMalformed(rejection)) return undefined;
    const context = { ...this.setting.standing, changed: true, hasStatus: false };
    return (view, now) => judgeRejection(object, rejection, { ...context, view, now });
  }

  private async applyPlain(target: Target, trustsSurvey: boolean, turn: Turn): Promise<Probe> {
    const { prepared } = this.setting;
    const surveyed = prepared.live.get(target.declared.key);
    const live = trustsSurvey ? surveyed : await this.writer.read(target, turn);
    const trial = prepared.trials.get(target.declared);
    if (!live && trial?.need === "nothing" && prepared.inventory.get(target.declared.key)?.expires) {
      turn.report({ action: "skipped", note: EXPIRED });
      return () => finding("Completed", target.object, "has completed", { final: true });
    }
    if (!live) return this.writer.write(target, undefined, turn);
    if (runsEachSync(target.declared)) return this.recreate(target, live, turn);
    const isAsSurveyed = live === surveyed || (surveyed && fingerprintOf(live) === fingerprintOf(surveyed));
    if (isAsSurveyed && trial?.need === "nothing") {
      turn.report({ action: "unchanged" });
      return this.writer.own(target, live, false, trial.ceded);
    }
    try {
      return await this.writer.write(target, live, turn);
    } catch (error) {
      const rejection = rejectionOf(error);
      if (!rejection.isImmutable) throw error;
      const bar = barToRecreation(target.declared, live, this.setting.consents);
      if (!bar) return this.recreate(target, live, turn);
      return giveUp(
        turn,
        judgeImmutable(refOf(live), listImmutableFields(rejection, target.object, live), rejection, bar),
      );
    }
  }

  private async recreate(target: Target, live: KubeObject, turn: Turn): Promise<Probe> {
    const { remover, prepared } = this.setting;
    const { api, object, declared } = target;
    // Nothing is deleted that could not be made again.
    await prepared.updater.tryCreate({ api, object, handling: declared.handling }, turn.signal);
    const address = { ...refOf(live), api };
    await remover.spareClaims(live, address, turn);
    await remover.destroy(live, address, turn);
    return this.writer.write(target, undefined, turn, "recreated");
  }
}
