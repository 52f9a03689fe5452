import type { Cluster } from "../cluster/cluster.ts";
import { finding } from "../health/finding.ts";
import { isMalformed, judgeRejection, kindMissing, type Rejection } from "../health/rejection.ts";
import type { Observer } from "../observe/observer.ts";
import { fingerprintOf } from "../plan/change.ts";
import { type Declared, definedKind, placedIn } from "../plan/declared.ts";
import type { ApplyStep } from "../plan/plan.ts";
import type { ApiKind } from "../resource/api-kind.ts";
import { type App, annotated, stamped } from "../resource/app.ts";
import { keyOf, kindKey, refOf, splitApiVersion } from "../resource/identity.ts";
import { digestOf, withField } from "../resource/json.ts";
import { CRD, isBuiltInGroup, isWorkload } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { backOff, persist } from "./attempt.ts";
import type { Task, Turn } from "./execution.ts";
import { follow, outlast, queryOf, type Standing } from "./follow.ts";
import { entryFor, refIn } from "./inventory.ts";
import type { Journal } from "./journal.ts";
import type { Probe } from "./monitor.ts";
import type { Prepared } from "./prepare.ts";
import type { Remover } from "./remover.ts";
import type { SyncEvent } from "./report.ts";
import type { Write } from "./session.ts";

/** On a hook: the operation and phase that made it, by which a rerun knows it. */
const OPERATION = "fairlead.dev/operation";

/** The API server takes a moment to use a CRD's new schema. This many tries take about 3 s. */
const SCHEMA_TRIES = 7;

export interface ApplierSetting {
  readonly cluster: Cluster;
  readonly app: App;
  readonly prepared: Prepared;
  readonly observer: Observer;
  readonly journal: Journal;
  readonly remover: Remover;
  readonly write: Write;
  readonly grace?: number;
  readonly standing: Pick<Standing, "settle" | "rehearsal" | "healthCheck">;
  emit(event: SyncEvent): void;
}

/** One step's object, now that its kind is served and its name is known. */
interface Target {
  readonly step: ApplyStep;
  readonly declared: Declared;
  readonly api: ApiKind;
  readonly object: KubeObject;
}

/** Carries out the steps that apply an object. */
export class Applier {
  private readonly setting: ApplierSetting;
  /** A hook may change anything, so after one the survey no longer shows what needs no write. */
  private hookHasRun = false;
  /** The kinds whose CRDs this run has updated. */
  private readonly redefined = new Set<string>();

  constructor(setting: ApplierSetting) {
    this.setting = setting;
  }

  task(step: ApplyStep): Task {
    const { prepared, observer, journal, cluster, grace } = this.setting;
    const declared = prepared.declared.get(step.id);
    if (!declared) throw new Error(`The plan's step ${step.id} has no manifest`);
    let target: Target | undefined;
    return {
      isWorkload: isWorkload(declared.object) && isBuiltInGroup(step.ref.group),
      grace: declared.rules.grace ?? grace,
      timeout: declared.rules.timeout,
      run: async (turn) => {
        const ready = await this.targetOf(step, declared, turn);
        target = ready;
        const attempt = (): Promise<Probe> => (step.hook ? this.runHook(ready, turn) : this.applyPlain(ready, turn));
        return persist(turn, attempt, (rejection, tries) => this.explain(ready, rejection, tries));
      },
      onReady: () => step.hook && journal.hookSucceeded(step.id),
      refresh: async (signal) => {
        const live =
          target &&
          (await cluster.get({ ...refOf(target.object), api: target.api }, { signal }).catch(() => undefined));
        if (live) observer.learn(live);
      },
    };
  }

  private async targetOf(step: ApplyStep, declared: Declared, turn: Turn): Promise<Target> {
    const { app, prepared, journal } = this.setting;
    const api = declared.api ?? (await this.awaitKind(declared, turn));
    const intended = refIn(declared, step.stage.phase, prepared.digest, journal.operation);
    const named = withField(declared.object, ["metadata", "name"], intended.name);
    const object = stamped(placedIn(named, api.namespaced ? (intended.namespace ?? app.namespace) : undefined), app);
    if (keyOf(refOf(object)) !== keyOf(intended)) {
      journal.forget(intended);
      journal.put(entryFor(declared, refOf(object), undefined));
    }
    return { step, declared, api, object };
  }

  private async awaitKind({ ref, object }: Declared, turn: Turn): Promise<ApiKind> {
    const { observer } = this.setting;
    const { version } = splitApiVersion(object.apiVersion);
    for (let attempt = 0; ; attempt++) {
      const catalog = observer.catalog.find(ref, version)
        ? observer.catalog
        : await observer.refreshCatalog(turn.signal).catch(() => observer.catalog);
      const api = catalog.find(ref, version);
      if (api) return api;
      const versions = catalog.kinds.filter((each) => kindKey(each) === kindKey(ref)).map((each) => each.version);
      turn.waitOn(() => kindMissing(object, versions, catalog.unavailable.get(ref.group)));
      await backOff(attempt, turn.signal);
    }
  }

  private explain({ step, object }: Target, rejection: Rejection, tries: number): Probe | undefined {
    if (tries < SCHEMA_TRIES && this.redefined.has(kindKey(step.ref)) && isMalformed(rejection)) return undefined;
    const context = { ...this.setting.standing, changed: true, hasStatus: false };
    return (view, now) => judgeRejection(object, rejection, { ...context, view, now });
  }

  private getLive({ api, object }: Target, turn: Turn): Promise<KubeObject | undefined> {
    return this.setting.cluster.get({ ...refOf(object), api }, { signal: turn.signal });
  }

  private async applyPlain(target: Target, turn: Turn): Promise<Probe> {
    const { prepared } = this.setting;
    const surveyed = prepared.live.get(target.declared.key);
    if (!surveyed || !prepared.unchanged.has(target.declared)) return this.write(target, surveyed, turn);
    const live = this.hookHasRun ? await this.getLive(target, turn) : surveyed;
    if (!live || (live !== surveyed && fingerprintOf(live) !== fingerprintOf(surveyed)))
      return this.write(target, live, turn);
    turn.report({ action: "unchanged" });
    return this.own(target, live, false);
  }

  private async runHook(target: Target, turn: Turn): Promise<Probe> {
    const { journal } = this.setting;
    const { step, api } = target;
    const ref = refOf(target.object);
    this.hookHasRun = true;
    if (journal.operation.hooksDone.includes(step.id)) {
      turn.report({ action: "resumed", ref });
      return () => finding("Completed", ref, "succeeded in the run that was cut short", { final: true });
    }
    const mark = `${journal.operation.id}/${step.stage.phase}`;
    const live = await this.getLive(target, turn);
    if (live?.metadata.annotations?.[OPERATION] === mark) {
      turn.report({ action: "resumed", ref });
      return this.own(target, live, false);
    }
    const replaces = live && (await this.mayReplace(target, live, turn));
    if (live && replaces) await this.setting.remover.destroy(live, { ...ref, api }, turn);
    return this.write(
      { ...target, object: annotated(target.object, { [OPERATION]: mark }) },
      replaces ? undefined : live,
      turn,
    );
  }

  /** A Job that is applied over its finished self does not run, so what runs pods is replaced whatever its policy. */
  private async mayReplace({ declared }: Target, live: KubeObject, turn: Turn): Promise<boolean> {
    const { prepared, remover } = this.setting;
    if (["batch/Job", "Pod"].includes(kindKey(declared.ref))) return true;
    const hasPlainTwin = prepared.declared.has(declared.key);
    if (hasPlainTwin || !declared.placement.deletePolicies.includes("BeforeHookCreation")) return false;
    return (await remover.protection(live, turn.signal)) === undefined;
  }

  private async write(target: Target, live: KubeObject | undefined, turn: Turn): Promise<Probe> {
    const { prepared, observer, write, emit } = this.setting;
    const { api, object, step } = target;
    const ref = refOf(object);
    // What may be deleted the moment that it ends is watched from before it starts.
    if (["batch/Job", "Pod"].includes(kindKey(ref)) || (step.hook && !isBuiltInGroup(ref.group))) {
      await observer.until((view) => view.find(queryOf(object)) ?? [], turn.signal);
    }
    const onWarning = (message: string): void => emit({ type: "warning", ref, message: prepared.redact(message) });
    const result = await write(turn, (signal) => prepared.updater.apply(api, object, live, { signal, onWarning }));
    const { object: applied, before } = result;
    if (applied.metadata.deletionTimestamp) {
      await outlast(applied, observer, turn);
      return this.write(target, undefined, turn);
    }
    const isNew = before?.metadata.uid !== applied.metadata.uid;
    const isSame = before !== undefined && fingerprintOf(before) === fingerprintOf(applied);
    turn.report({ action: isNew ? "created" : isSame ? "unchanged" : "updated", ref });
    if (kindKey(ref) === CRD && !isNew && !isSame) this.redefined.add(definedKind(applied));
    observer.learn(applied);
    return this.own(target, applied, isNew || before?.metadata.generation !== applied.metadata.generation);
  }

  /** Enters a live object in the record, and gives the probe that follows it. */
  private own({ declared, api, step }: Target, live: KubeObject, changed: boolean): Probe {
    const { journal, standing, observer } = this.setting;
    const proof = step.hook ? {} : { digest: digestOf(declared.object), fingerprint: fingerprintOf(live) };
    journal.put({ ...entryFor(declared, refOf(live), live.metadata.uid), ...proof });
    return follow(live, declared.rules, { ...standing, changed, hasStatus: api.hasStatus }, observer);
  }
}
