import type { Cluster } from "../cluster/cluster.ts";
import { finding } from "../health/finding.ts";
import type { Observer } from "../observe/observer.ts";
import { fingerprintOf } from "../plan/change.ts";
import { type Declared, definedKind } from "../plan/declared.ts";
import { endsByItself } from "../plan/hooks.ts";
import { rivalOf } from "../plan/obstacles.ts";
import type { ApplyStep } from "../plan/plan.ts";
import type { ApiKind } from "../resource/api-kind.ts";
import type { App } from "../resource/app.ts";
import { kindKey, refOf } from "../resource/identity.ts";
import { digestOf } from "../resource/json.ts";
import { CRD, isBuiltInGroup } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { giveUp } from "./attempt.ts";
import type { Turn } from "./execution.ts";
import { follow, outlast, queryOf, type Standing } from "./follow.ts";
import { entryFor } from "./inventory.ts";
import type { Journal } from "./journal.ts";
import type { Probe } from "./monitor.ts";
import type { Prepared } from "./prepared.ts";
import type { Remover } from "./remover.ts";
import type { SyncEvent } from "./report.ts";
import type { Write } from "./session.ts";

export interface ApplySetting {
  readonly cluster: Cluster;
  readonly app: App;
  readonly prepared: Prepared;
  readonly observer: Observer;
  readonly journal: Journal;
  readonly remover: Remover;
  readonly write: Write;
  readonly grace?: number;
  readonly adopt: boolean;
  readonly standing: Pick<Standing, "settle" | "rehearsal" | "healthCheck">;
  emit(event: SyncEvent): void;
}

/** One step's object, now that its kind is served and its name is known. */
export interface Target {
  readonly step: ApplyStep;
  readonly declared: Declared;
  readonly api: ApiKind;
  readonly object: KubeObject;
}

/** Reads, writes and records one object, for plain objects and hooks alike. */
export class Writer {
  /** The kinds whose CRDs this run has updated. */
  readonly redefined = new Set<string>();
  private readonly setting: ApplySetting;

  constructor(setting: ApplySetting) {
    this.setting = setting;
  }

  /** The live object now. If another app has made it since the survey, the run fails. */
  async read({ api, object }: Target, turn: Turn): Promise<KubeObject | undefined> {
    const { cluster, app, adopt } = this.setting;
    const live = await cluster.get({ ...refOf(object), api }, { signal: turn.signal });
    const rival = live && !adopt ? rivalOf(live, app) : undefined;
    return rival ? giveUp(turn, finding("OwnedElsewhere", object, `belongs to the app ${rival}`)) : live;
  }

  async write(target: Target, live: KubeObject | undefined, turn: Turn): Promise<Probe> {
    const { prepared, observer, write, emit } = this.setting;
    const { api, object, step } = target;
    const ref = refOf(object);
    // What may be deleted the moment that it ends is watched from before it starts.
    if (endsByItself(ref) || (step.hook && !isBuiltInGroup(ref.group))) {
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
  own({ declared, api, step }: Target, live: KubeObject, changed: boolean): Probe {
    const { journal, standing, observer, prepared } = this.setting;
    // Whether an autoscaler still owns the replicas does not show in the object, so each run must look again.
    const fingerprint = prepared.updater.cededReplicas(live) ? undefined : fingerprintOf(live);
    const proof = step.hook ? {} : { digest: digestOf(declared.object), fingerprint };
    journal.put({ ...entryFor(declared, refOf(live), live.metadata.uid), ...proof });
    return follow(live, declared.rules, { ...standing, changed, hasStatus: api.hasStatus }, observer);
  }
}
