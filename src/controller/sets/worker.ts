import type { Application } from "../../application/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, isCascading } from "../../application/names.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import { formatApp } from "../../resource/app.ts";
import { SECOND } from "../../resource/duration.ts";
import { messageOf } from "../../resource/errors.ts";
import { digestOf, textAt } from "../../resource/json.ts";
import type { Services } from "../app/services.ts";
import type { Subject } from "../ports.ts";
import { Stepper } from "../stepper.ts";
import { type Agenda, agendaOf } from "./agenda.ts";
import { Clerk, SET_MANAGER } from "./clerk.ts";
import { Generating, type Outcome, troubleOf } from "./generating.ts";
import { policyOf } from "./member.ts";
import { isMemberOf, isOwnedBy, released } from "./ownership.ts";
import { type Progress, progressOf, statusOf } from "./status.ts";

/** Between steps, since a thousand Applications that sync would each ask for several. */
const PAUSE = 0.25 * SECOND;

export interface SetServices extends Omit<Services, "neighbours" | "lookouts"> {
  /** By name. */
  applicationsIn(namespace: string): ReadonlyMap<string, Application>;
}

/** Keeps the Applications of one set. Whatever goes wrong in here stays with that set. */
export class SetWorker {
  #set: Subject;
  readonly #services: SetServices;
  readonly #stepper: Stepper;
  readonly #generating: Generating;
  readonly #clerk: Clerk;
  #outcome: Outcome | undefined;
  #names: ReadonlySet<string> = new Set();
  /** A CRD may drop fields. What was sent and what came back tell that from a change. */
  #published: string | undefined;

  constructor(set: Subject, services: SetServices) {
    this.#set = set;
    this.#services = services;
    this.#stepper = new Stepper({
      step: () => this.#step(),
      now: () => services.cluster.now(),
      onError: (error) => this.#log("error", `It could not be reconciled: ${messageOf(error)}`),
      pause: PAUSE,
    });
    this.#generating = new Generating(services, this.#stepper.wake);
    this.#clerk = new Clerk(services, this.#stepper.signal);
  }

  take(set: Subject): void {
    if (Number(set.metadata.resourceVersion) <= Number(this.#set.metadata.resourceVersion)) return;
    this.#set = set;
    this.wake();
  }

  /** An Application has come, changed or gone. */
  notice(application: Application): void {
    const { name, namespace } = application.metadata;
    if (namespace === this.#set.metadata.namespace && (this.#names.has(name) || isOwnedBy(this.#set, application)))
      this.wake();
  }

  wake(): void {
    this.#stepper.wake();
  }

  async close(): Promise<void> {
    const stopped = this.#stepper.close();
    this.#generating.close();
    await stopped;
  }

  async #step(): Promise<number | undefined> {
    const set = this.#set;
    if (set.metadata.deletionTimestamp) return void (await this.#release(set));
    const outcome = await this.#generating.outcomeFor(set, this.#stepper.signal);
    // A fetch can take long, and what was generated from an earlier spec must delete nothing.
    if (this.#set !== set) return 0;
    const progress = await this.#act(set, outcome);
    if (!progress) return undefined;
    await this.#publish(set, progress);
    if (set.metadata.annotations?.[ANNOTATIONS.refreshSet] !== undefined) {
      await this.#patch({ metadata: { annotations: { [ANNOTATIONS.refreshSet]: null } } });
    }
    return progress.retryAt;
  }

  /** Undefined if the set turns out to be going, or a write must be made again once the watch has caught up. */
  async #act(set: Subject, outcome: Outcome): Promise<(Progress & { retryAt?: number }) | undefined> {
    if ("trouble" in outcome) return { isGenerated: false, troubles: [outcome.trouble], retryAt: outcome.retryAt };
    if (outcome !== this.#outcome) {
      this.#clerk.forgetRefusals();
      this.#names = new Set(outcome.generation.applications.map(({ metadata }) => metadata.name));
      this.#outcome = outcome;
    }
    const { settings, applicationsIn } = this.#services;
    let agenda: Agenda;
    try {
      agenda = agendaOf({ ...outcome, set, rules: settings.setRules(), live: applicationsIn(set.metadata.namespace) });
    } catch (error) {
      return { isGenerated: true, troubles: [troubleOf(error)] };
    }
    const adopts = agenda.writes.some(({ live }) => live && !isMemberOf(set, live));
    if (adopts && !(await this.#isStanding(set))) return undefined;
    const { failures, isOvertaken, retryAt } = await this.#clerk.carryOut(set, agenda);
    // A set that said it was ready before it owned its Applications would lose them with the prune of its old name.
    if (isOvertaken && failures.length === 0) return undefined;
    return { ...progressOf(agenda, failures), retryAt };
  }

  /** `--cascade=orphan` frees the Applications before the set goes, and their watch may be ahead of the set's. */
  async #isStanding({ metadata: { name, namespace, uid } }: Subject): Promise<boolean> {
    const { signal } = this.#stepper;
    const stored = await this.#services.cluster.get({ api: APPLICATION_SETS, namespace, name }, { signal });
    return stored !== undefined && stored.metadata.uid === uid && !stored.metadata.deletionTimestamp;
  }

  /** Kubernetes deletes the Applications of a set that has gone, unless they no longer name it. */
  async #release(set: Subject): Promise<void> {
    const { finalizers = [], resourceVersion } = set.metadata;
    if (!finalizers.some(isCascading)) return;
    try {
      for (const member of policyOf(set, this.#services.settings.setRules()).deletes ? [] : this.#members()) {
        await this.#clerk.revise(released(member, set));
      }
      await this.#patch({ metadata: { resourceVersion, finalizers: finalizers.filter((each) => !isCascading(each)) } });
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }

  #members(): Application[] {
    const all = this.#services.applicationsIn(this.#set.metadata.namespace).values();
    return [...all].filter((each) => isMemberOf(this.#set, each));
  }

  async #publish(set: Subject, progress: Progress): Promise<void> {
    const { cluster, telemetry } = this.#services;
    const status = statusOf(set, this.#members(), progress, cluster.now());
    if (digestOf(status) === digestOf(set.status) || this.#published === digestOf([status, set.status])) return;
    const stored = await this.#patch({ status }, "status");
    this.#published = digestOf([status, stored?.status]);
    const [first] = progress.troubles;
    if (!first || status.health.message === textAt(set, "status", "conditions", 0, "message")) return;
    telemetry.event(set, "Warning", first.reason, status.health.message);
    this.#log("warn", status.health.message);
  }

  async #patch(patch: object, subresource?: string): Promise<Subject | undefined> {
    const { name, namespace } = this.#set.metadata;
    const options = {
      subresource,
      fieldManager: SET_MANAGER,
      fieldValidation: "Ignore",
      signal: this.#stepper.signal,
    } as const;
    try {
      const stored = (await this.#services.cluster.patch(
        { api: APPLICATION_SETS, namespace, name },
        "merge",
        patch,
        options,
      )) as Subject;
      if (stored.metadata.uid === this.#set.metadata.uid) this.take(stored);
      return stored;
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  #log(level: "warn" | "error", message: string): void {
    this.#services.log({ level, applicationSet: formatApp(this.#set.metadata), message });
  }
}
