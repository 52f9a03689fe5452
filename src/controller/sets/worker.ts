import type { Application } from "../../application/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, isCascading } from "../../application/names.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import { earliest } from "../../health/finding.ts";
import { formatApp } from "../../resource/app.ts";
import { SECOND } from "../../resource/duration.ts";
import { messageOf } from "../../resource/errors.ts";
import { digestOf, textAt } from "../../resource/json.ts";
import type { Services } from "../app/services.ts";
import type { Subject } from "../ports.ts";
import { backOff } from "../sources/turns.ts";
import { Stepper } from "../stepper.ts";
import { type Agenda, agendaOf } from "./agenda.ts";
import { Clerk, SET_MANAGER } from "./clerk.ts";
import { Generating, type Outcome, troubleOf } from "./generating.ts";
import { isMemberOf, policyOf, withMetadata } from "./member.ts";
import { statusOf, type Trouble, troublesOf } from "./status.ts";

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
  #refused = { times: 0, until: 0 };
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
    if (namespace === this.#set.metadata.namespace && (this.#names.has(name) || isMemberOf(this.#set, application)))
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
    const { troubles, wakeAt } = await this.#act(set, outcome);
    await this.#publish(set, troubles, "generation" in outcome);
    if (set.metadata.annotations?.[ANNOTATIONS.refreshSet] !== undefined) {
      await this.#patch({ metadata: { annotations: { [ANNOTATIONS.refreshSet]: null } } });
    }
    return wakeAt;
  }

  async #act(set: Subject, outcome: Outcome): Promise<{ troubles: Trouble[]; wakeAt?: number }> {
    if ("trouble" in outcome) return { troubles: [outcome.trouble], wakeAt: outcome.retryAt };
    const { generation } = outcome;
    const now = this.#services.cluster.now();
    if (outcome !== this.#outcome || now >= this.#refused.until) this.#clerk.forgetRefusals();
    const wasRefused = this.#clerk.hasRefusals;
    if (outcome !== this.#outcome) this.#names = new Set(generation.applications.map(({ metadata }) => metadata.name));
    this.#outcome = outcome;
    let agenda: Agenda;
    try {
      agenda = agendaOf({ ...outcome, set, now, live: this.#services.applicationsIn(set.metadata.namespace) });
    } catch (error) {
      return { troubles: [troubleOf(error)] };
    }
    const { syncPolicy, template } = generation.spec;
    const keepsObjects =
      Boolean(syncPolicy?.preserveResourcesOnDeletion) && !template.metadata?.finalizers?.some(isCascading);
    const failures = await Promise.all([
      ...agenda.writes.map((write) => this.#clerk.write(set, write)),
      ...agenda.deletions.map((leaver) => this.#clerk.delete(set, leaver, keepsObjects)),
    ]);
    if (!this.#clerk.hasRefusals) this.#refused = { times: 0, until: 0 };
    else if (!wasRefused)
      this.#refused = { times: this.#refused.times + 1, until: now + backOff(this.#refused.times + 1) };
    return {
      troubles: troublesOf(agenda, failures),
      wakeAt: earliest([agenda.wakeAt, this.#refused.until || undefined]),
    };
  }

  /** Kubernetes deletes the Applications of a set that has gone, unless they no longer name it. */
  async #release(set: Subject): Promise<void> {
    const { finalizers = [], resourceVersion, uid } = set.metadata;
    if (!finalizers.some(isCascading)) return;
    try {
      for (const member of policyOf(set).deletes ? [] : this.#members()) {
        const ownerReferences = member.metadata.ownerReferences?.filter((owner) => owner.uid !== uid);
        await this.#clerk.revise(withMetadata(member, { ownerReferences }));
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

  async #publish(set: Subject, troubles: readonly Trouble[], isGenerated: boolean): Promise<void> {
    const { cluster, telemetry } = this.#services;
    const status = statusOf(set, this.#members(), troubles, isGenerated, cluster.now());
    if (digestOf(status) === digestOf(set.status) || this.#published === digestOf([status, set.status])) return;
    const stored = await this.#patch({ status }, "status");
    this.#published = digestOf([status, stored?.status]);
    const [first] = troubles;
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
