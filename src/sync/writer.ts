import type { Cluster } from "../cluster/cluster.ts";
import { finding } from "../health/finding.ts";
import type { Observer } from "../observe/observer.ts";
import type { Rereader } from "../observe/rereader.ts";
import { fingerprintOf } from "../plan/change.ts";
import { type Declared, definedKind } from "../plan/declared.ts";
import { notOurs } from "../plan/guards.ts";
import { endsByItself, isMadeFrom } from "../plan/hooks.ts";
import { rivalOf } from "../plan/obstacles.ts";
import type { ApplyStep } from "../plan/plan.ts";
import type { ApiKind } from "../resource/api-kind.ts";
import type { App } from "../resource/app.ts";
import { kindKey, refOf } from "../resource/identity.ts";
import { CRD, isBuiltInGroup } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { giveUp } from "./attempt.ts";
import type { Turn } from "./execution.ts";
import { follow, outlast, queryOf, type Standing } from "./follow.ts";
import { entryFor } from "./inventory.ts";
import type { Journal } from "./journal.ts";
import type { Probe } from "./monitor.ts";
import type { ApplyOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import type { Remover } from "./remover.ts";
import type { Action, SyncEvent } from "./report.ts";
import type { Write } from "./session.ts";

const NO_KEY = "The key to its copy in the record cannot be stored in its namespace, so no rollback can restore it.";

export interface ApplySetting {
  readonly cluster: Cluster;
  readonly app: App;
  readonly prepared: Prepared;
  readonly observer: Observer;
  readonly rereader: Rereader;
  readonly journal: Journal;
  readonly remover: Remover;
  readonly write: Write;
  readonly grace?: number;
  readonly consents: Pick<ApplyOptions, "recreate" | "pruneProtected" | "confirmDeletion">;
  readonly standing: Pick<Standing, "settle" | "rehearsal" | "hookProducts" | "healthCheck">;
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
    const { rereader, app, prepared } = this.setting;
    const live = await rereader.read(refOf(object), api.version, turn.signal);
    const rival = live && !prepared.mayAdopt(live) ? rivalOf(live, app) : undefined;
    return rival ? giveUp(turn, finding("OwnedElsewhere", object, `belongs to the app ${rival}`)) : live;
  }

  /** `asNew` is how the creation of the object is reported. */
  async write(target: Target, live: KubeObject | undefined, turn: Turn, asNew: Action = "created"): Promise<Probe> {
    const { app, journal, prepared, observer, write, emit } = this.setting;
    const {
      api,
      object,
      step,
      declared: { handling, manager },
    } = target;
    const ref = refOf(object);
    // What may be deleted the moment that it ends is watched from before it starts.
    if (endsByItself(ref) || (step.hook && !isBuiltInGroup(ref.group))) {
      await observer.until((view) => view.find(queryOf(object)) ?? [], turn.signal);
    }
    const onWarning = (message: string): void => emit({ type: "warning", ref, message: prepared.redact(message) });
    if (kindKey(ref) === "Secret" && !(await journal.saveKey(ref.namespace ?? ""))) onWarning(NO_KEY);
    // An apply checks a built-in kind against its schema anyway. Asking for that too only makes the server parse twice.
    const fieldValidation = isBuiltInGroup(ref.group) ? "Ignore" : "Strict";
    // Someone may have made it since the intent was recorded.
    const entry = live && notOurs(live, app, journal.entryOf(ref)) ? journal.entryOf(ref) : undefined;
    if (entry && !entry.adopted) journal.put({ ...entry, adopted: true, createdIn: undefined });
    // A hook may run and delete itself while the reply is lost, and sending it again would then run it twice.
    const isRepeatable = !(step.hook && endsByItself(ref));
    const options = { onWarning, fieldValidation, isRepeatable } as const;
    const result = await write(turn, async (signal) => {
      const started = isRepeatable ? undefined : await this.findStarted(object, signal);
      return started
        ? { started }
        : prepared.updater.apply({ api, object, handling, manager }, live, { ...options, signal });
    });
    if ("started" in result) {
      turn.report({ action: asNew, ref });
      return this.own(target, result.started, true);
    }
    const { object: applied, before, ceded } = result;
    if (applied.metadata.deletionTimestamp) {
      await outlast(applied, observer, turn);
      return this.write(target, undefined, turn, asNew);
    }
    const isNew = before?.metadata.uid !== applied.metadata.uid;
    // After a lost reply, `before` may be the outcome of this very write.
    const isSame = live !== undefined && fingerprintOf(live) === fingerprintOf(applied);
    turn.report({ action: isNew ? asNew : isSame ? "unchanged" : "updated", ref });
    if (kindKey(ref) === CRD && !isNew && !isSame) this.redefined.add(definedKind(applied));
    // Only what has a status is followed, and the rest would fill the memory.
    if (api.hasStatus || !isBuiltInGroup(ref.group) || this.isWatched(target)) observer.learn(applied);
    return this.own(target, applied, isNew || live?.metadata.generation !== applied.metadata.generation, ceded);
  }

  /** The run of a hook that an earlier try has started, as the watch last saw it. */
  private async findStarted(hook: KubeObject, signal: AbortSignal): Promise<KubeObject | undefined> {
    const { observer } = this.setting;
    const present = await observer.until((view) => view.find(queryOf(hook)) ?? [], signal);
    return [...present, ...observer.listDeparted()].find((each) => isMadeFrom(each, hook));
  }

  private isWatched({ declared }: Target): boolean {
    return declared.rules.waitFor !== undefined || this.setting.standing.healthCheck !== undefined;
  }

  /** Enters a live object in the record, and gives the probe that follows it. */
  own({ declared, api, step }: Target, live: KubeObject, changed: boolean, ceded = false): Probe {
    const { journal, standing, observer } = this.setting;
    // Whether a field is still another's does not show in the object, so the next run must look again.
    const proof = step.hook
      ? undefined
      : { digest: declared.digest, fingerprint: ceded ? undefined : fingerprintOf(live) };
    const ref = refOf(live);
    const { adopted, createdIn, expires: hadSucceeded, uid } = journal.entryOf(ref) ?? {};
    const expires = uid === live.metadata.uid ? hadSucceeded : undefined;
    journal.put(Object.assign(entryFor(declared, ref, live.metadata.uid), proof, { adopted, createdIn, expires }));
    return follow(
      live,
      declared.rules,
      { changed, declared: declared.object, hasStatus: api.hasStatus, ...standing },
      observer,
    );
  }
}
