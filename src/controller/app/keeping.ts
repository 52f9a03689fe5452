import type { Application } from "../../application/application.ts";
import { isAlike } from "../../application/currency.ts";
import { intentOf } from "../../application/observed.ts";
import { earliest } from "../../health/finding.ts";
import { FairleadError } from "../../resource/errors.ts";
import { formatRef } from "../../resource/identity.ts";
import type { Lookout } from "../lookout/lookout.ts";
import { type Brief, briefOf } from "./brief.ts";
import { Comparer } from "./comparer.ts";
import { decide } from "./decide.ts";
import { approvedAt, type Duty, type DutyHost, refreshAskedOf } from "./duty.ts";
import { mend, probe } from "./errands.ts";
import { BLANK, type Course, type Deed, type Facts } from "./facts.ts";
import type { Draft } from "./publisher.ts";
import { Run } from "./run.ts";
import { siteFor } from "./site.ts";
import { checkOperation, checkStatus } from "./spec.ts";
import { isApproved } from "./state.ts";
import { statusOf } from "./status.ts";
import { worded } from "./wording.ts";

/** The app's hold on the cluster that it deploys to. */
interface Station {
  readonly lookout: Lookout;
  readonly comparer: Comparer;
}

interface Errand {
  readonly abort: AbortController;
  readonly done: Promise<void>;
  isOutdatedBy(facts: Facts): boolean;
}

/**
 * Keeps one Application. Comparing and syncing go on in the background and only report. A step gathers the facts,
 * decides, stores the decision, and acts only once it is stored.
 */
export class Keeping implements Duty {
  readonly #host: DutyHost;
  #station: Station | undefined;
  #run: Run | undefined;
  #errand: Errand | undefined;
  /** The basis at which the last probe found nothing in the way. */
  #clearedAt: string | undefined;
  #memory = BLANK;
  #isClosed = false;

  constructor(host: DutyHost) {
    this.#host = host;
  }

  async step(application: Application, now: number): Promise<number | undefined> {
    const { brief, invalid } = this.#briefOf(application);
    const refresh = refreshAskedOf(application);
    const comparer = this.#stationFor(brief)?.comparer;
    const operatingSince = this.#run?.hasEnded === false ? this.#run.startedAt : undefined;
    if (refresh === undefined) comparer?.forgetRefresh();
    const compareAt = brief && comparer?.keepUp(brief, refresh, operatingSince, now);
    const facts = this.#factsOf(application, brief, invalid, now);
    if (this.#errand?.isOutdatedBy(facts)) this.#errand.abort.abort();
    const course = decide(facts);
    const draft = this.#draftOf(application, facts, course, invalid);
    if (!draft.status.sync && !draft.status.operationState) return compareAt;

    const publication = await this.#host.publish(application, draft, now);
    if (publication.type === "overtaken" || this.#isClosed) return undefined;
    if (publication.type === "stored" && draft.answersRefresh) comparer?.forgetRefresh();
    this.#follow(course, facts);
    return earliest([compareAt, course.wakeAt, publication.type === "put-off" ? publication.until : undefined]);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#run?.interrupt("restarted");
    this.#errand?.abort.abort();
    this.#stationFor(undefined);
    await Promise.all([this.#run?.done, this.#errand?.done]);
  }

  #briefOf(application: Application): { brief?: Brief; invalid?: string } {
    try {
      return { brief: briefOf(application, this.#host.services.settings) };
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      return { invalid: worded(error) };
    }
  }

  #stationFor(brief: Brief | undefined): Station | undefined {
    const { lookouts } = this.#host.services;
    const cluster = brief?.charter.target.reader;
    const old = this.#station;
    if (old?.lookout.cluster === cluster) return old;
    old?.comparer.close();
    if (old) lookouts.release(old.lookout);
    const lookout = cluster && lookouts.hold(cluster);
    this.#station = lookout && { lookout, comparer: new Comparer({ ...this.#host, lookout }) };
    return this.#station;
  }

  #factsOf(application: Application, brief: Brief | undefined, invalid: string | undefined, now: number): Facts {
    const comparer = this.#station?.comparer;
    const isFresh = brief !== undefined && comparer?.isFreshFor(brief) === true;
    const sight = isFresh && !comparer?.outlook?.error ? comparer?.outlook?.sight : undefined;
    const asked = application.operation ? checkOperation(application.operation) : undefined;
    const hasPassed = sight !== undefined && this.#clearedAt === sight.basis;
    return {
      ...{ now, brief, isFresh, sight, memory: this.#memory },
      problem: invalid ?? asked?.problem,
      request: asked?.operation,
      status: checkStatus(application.status),
      approvedAt: approvedAt(application),
      healths: comparer?.healths ?? new Map(),
      run: this.#run?.stateFor(sight),
      errand: this.#errand ? "underway" : hasPassed ? "passed" : undefined,
    };
  }

  #draftOf(application: Application, facts: Facts, course: Course, invalid: string | undefined): Draft {
    const { brief, status: before, healths, now, isFresh } = facts;
    const { state, condition, request } = course;
    const outlook = isFresh ? this.#station?.comparer.outlook : undefined;
    const refresh = refreshAskedOf(application);
    return {
      status: statusOf({ before, state, brief, outlook, invalid, healths, condition, now }),
      operation: request && request === facts.request ? application.operation : request,
      intent: invalid ? intentOf(application) : outlook?.intent,
      answersRefresh: refresh !== undefined && (invalid !== undefined || outlook?.refresh === refresh),
    };
  }

  #follow({ deed, state, keepsRun, memory }: Course, facts: Facts): void {
    const { brief } = facts;
    const station = this.#station;
    this.#memory = memory ?? this.#memory;
    if (!keepsRun) this.#run = undefined;
    if (deed?.type === "interrupt") this.#run?.interrupt(deed.why);
    if (!deed || !brief || !station) return;
    if (deed.type === "probe" || deed.type === "mend") this.#send(deed, facts, station);
    if (deed.type !== "launch" || !state) return;
    const { lookout, comparer } = station;
    const launch = { brief, state, isNew: deed.isNew, isApproved: isApproved(facts, state) };
    this.#clearedAt = undefined;
    this.#run = new Run(launch, { ...this.#host, lookout, subscription: comparer.subscription }, () => this.#wrote());
  }

  #send(deed: Deed & { type: "probe" | "mend" }, { brief, sight, request }: Facts, { lookout }: Station): void {
    if (!brief || !sight) return;
    const { services, onWarning, onChange } = this.#host;
    const abort = new AbortController();
    const { signal } = abort;
    const ground = { brief, sight, signal, site: siteFor(brief, services) };
    const go = async (): Promise<void> => {
      if (deed.type === "probe") {
        const probing = lookout.turnstile.pass("bulk", signal, () => probe(deed.keys, ground));
        this.#clearedAt = (await probing.catch(() => false)) ? sight.basis : undefined;
        return;
      }
      const failure = await mend(deed.objects, ground).catch(worded);
      const names = deed.objects.map(({ ref }) => formatRef(ref)).join(", ");
      if (failure && !signal.aborted) onWarning(worded(`The drift of ${names} was not undone: ${failure}`));
      this.#wrote();
    };
    const done = go().then(() => {
      this.#errand = undefined;
      onChange();
    });
    const isOutdatedBy = (later: Facts): boolean =>
      later.brief?.key !== brief.key ||
      !isAlike(later.request, request) ||
      (later.sight ?? sight).basis !== sight.basis;
    this.#errand = { abort, done, isOutdatedBy };
  }

  #wrote(): void {
    this.#station?.comparer.overtake();
    this.#host.onChange();
  }
}
