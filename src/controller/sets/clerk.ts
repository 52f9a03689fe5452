import pLimit from "p-limit";
import type { Application } from "../../application/application.ts";
import { APPLICATIONS, isCascading } from "../../application/names.ts";
import { addressOf } from "../../application/reading.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import { formatApp } from "../../resource/app.ts";
import { FairleadError } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { briefOf } from "../app/brief.ts";
import { othersFinalizers } from "../app/departure.ts";
import type { Services } from "../app/services.ts";
import type { Subject } from "../ports.ts";
import { UnknownClusterError } from "../settings/clusters.ts";
import { backOff } from "../sources/turns.ts";
import type { Agenda, Write } from "./agenda.ts";
import { shapeOf, withMetadata } from "./member.ts";
import { isMemberOf } from "./ownership.ts";
import type { Trouble } from "./status.ts";

/** Not the controller's own, since the time of this one's last write tells which statuses are outdated. */
export const SET_MANAGER = "fairlead-applicationset";

/** So few that syncs keep most of the connection. */
const AT_ONCE = 8;

type Verb = "Create" | "Update" | "Delete";

/** Writes one set's Applications. A write that another has overtaken is no trouble, as the watch brings that one. */
export class Clerk {
  readonly #services: Omit<Services, "neighbours" | "lookouts">;
  readonly #options: { readonly signal: AbortSignal; readonly fieldManager: string };
  readonly #limit = pLimit(AT_ONCE);
  /** What the server made of the last write, by name. A webhook may change it, and must not start a loop. */
  readonly #echoes = new Map<string, string>();
  readonly #refusals = new Map<string, Trouble>();
  #pause = { times: 0, until: 0 };
  #isOvertaken = false;

  constructor(services: Omit<Services, "neighbours" | "lookouts">, signal: AbortSignal) {
    this.#services = services;
    this.#options = { signal, fieldManager: SET_MANAGER };
  }

  /** `retryAt` is when the writes that were refused are sent again, and `isOvertaken` says that some are yet to be made. */
  async carryOut(
    set: Subject,
    agenda: Agenda,
  ): Promise<{ failures: Trouble[]; isOvertaken: boolean; retryAt?: number }> {
    const now = this.#services.cluster.now();
    if (now >= this.#pause.until) this.#refusals.clear();
    const wasPaused = this.#refusals.size > 0;
    this.#isOvertaken = false;
    const outcomes = await Promise.all([
      ...agenda.writes.map((write) => this.#write(set, write)),
      ...agenda.deletions.map((leaver) => this.#delete(set, leaver, agenda.keepsObjects)),
    ]);
    const times = this.#pause.times + 1;
    if (this.#refusals.size === 0) this.#pause = { times: 0, until: 0 };
    else if (!wasPaused) this.#pause = { times, until: now + backOff(times) };
    return {
      failures: outcomes.flatMap((each) => each ?? []),
      isOvertaken: this.#isOvertaken,
      retryAt: this.#pause.until || undefined,
    };
  }

  /** What the set says has changed, and is worth a try at once. */
  forgetRefusals(): void {
    this.#refusals.clear();
  }

  async #write(set: Subject, { wanted, live }: Write): Promise<Trouble | undefined> {
    const { name } = wanted.metadata;
    const echoOf = (stored: Application): string => digestOf([shapeOf(wanted), shapeOf(stored)]);
    if (live && this.#echoes.get(name) === echoOf(live)) return undefined;
    // Keeping an Application or its objects from harm needs no leave of its project.
    const adopts = isMemberOf(set, wanted) && !(live && isMemberOf(set, live));
    const objection = adopts || digestOf(live?.spec) !== digestOf(wanted.spec) ? this.#objectionTo(wanted) : undefined;
    if (objection)
      return {
        reason: "ApplicationValidationError",
        message: `The Application ${name} could not run. ${objection.message}`,
      };
    return this.#attempt(set, live ? "Update" : "Create", wanted, async () => {
      const stored = live
        ? await this.revise(wanted)
        : await this.#services.cluster.create(APPLICATIONS, wanted, this.#options);
      this.#echoes.set(name, echoOf(stored as Application));
    });
  }

  #delete(set: Subject, leaver: Application, keepsObjects: boolean): Promise<Trouble | undefined> {
    return this.#attempt(set, "Delete", leaver, async () => {
      const { uid, name, finalizers } = leaver.metadata;
      // With its cluster's Secret gone, the objects are out of reach, and the deletion would never end.
      const spares = keepsObjects || this.#objectionTo(asLeaving(leaver)) instanceof UnknownClusterError;
      const { metadata } =
        spares && finalizers?.some(isCascading)
          ? await this.revise(withMetadata(leaver, { finalizers: othersFinalizers(leaver) }))
          : leaver;
      // Only as it was seen: it may have left the set since, or have its finalizer back.
      const { resourceVersion } = metadata;
      await this.#services.cluster.delete(addressOf(leaver.metadata), { ...this.#options, uid, resourceVersion });
      this.#echoes.delete(name);
    });
  }

  /** On condition that it is still at the version that it has. */
  revise(application: Application): Promise<KubeObject> {
    const { spec, metadata } = shapeOf(application);
    const patch = [
      { op: "replace", path: "/metadata/resourceVersion", value: application.metadata.resourceVersion },
      { op: "add", path: "/spec", value: spec },
      ...Object.entries(metadata).map(([field, value]) => ({ op: "add", path: `/metadata/${field}`, value })),
    ];
    return this.#services.cluster.patch(addressOf(application.metadata), "json", patch, this.#options);
  }

  #objectionTo(application: Application): FairleadError | undefined {
    try {
      return void briefOf(application, this.#services.settings);
    } catch (error) {
      if (error instanceof FairleadError) return error;
      throw error;
    }
  }

  async #attempt(set: Subject, verb: Verb, { metadata: { name } }: Application, work: () => Promise<void>) {
    const { telemetry, log } = this.#services;
    const [key, done] = [`${verb} ${name}`, `${verb.toLowerCase()}d`];
    if (this.#refusals.has(key)) return this.#refusals.get(key);
    try {
      await this.#limit(work);
      const message = `The Application ${name} was ${done}.`;
      telemetry.event(set, "Normal", `${verb}d`, message);
      log({ level: "info", applicationSet: formatApp(set.metadata), message });
    } catch (error) {
      if (hasStatus(error, 404, 409)) {
        this.#isOvertaken ||= verb !== "Delete";
        return undefined;
      }
      if (!(error instanceof FairleadError)) throw error;
      this.#refusals.set(key, {
        reason: `${verb}ApplicationError`,
        message: `The Application ${name} could not be ${done}: ${error.message}`,
      });
    }
    return this.#refusals.get(key);
  }
}

function asLeaving(application: Application): Application {
  return withMetadata(application, { deletionTimestamp: application.metadata.creationTimestamp });
}
