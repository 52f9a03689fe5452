import type { Application, Condition } from "../../application/application.ts";
import { intentOf } from "../../application/observed.ts";
import { isRunning } from "../../application/operation.ts";
import { Departure, othersFinalizers } from "./departure.ts";
import { approvedAt, type Duty, type DutyHost } from "./duty.ts";
import { dueAt, NEVER, RESUMPTIONS, tallied } from "./pace.ts";
import { checkStatus } from "./spec.ts";
import { ended, TERMINATED } from "./state.ts";
import { stampedConditions } from "./status.ts";

/** Sees an Application through its deletion: its objects first, and then its finalizers. */
export class Leaving implements Duty {
  readonly #host: DutyHost;
  #departure: Departure | undefined;
  #failure: Condition | undefined;
  #tries = NEVER;
  /** What the last try went by. An edit or an approval is worth another at once. */
  #terms: string | undefined;

  constructor(host: DutyHost) {
    this.#host = host;
  }

  async step(application: Application, now: number): Promise<number | undefined> {
    const others = othersFinalizers(application);
    if (others.length === (application.metadata.finalizers ?? []).length) return void this.#departure?.stop();
    const outcome = this.#departure?.outcome;
    if (outcome === "succeeded") return void (await this.#host.setFinalizers(application, others));
    if (typeof outcome === "object") this.#failure = outcome.failure;
    const wakeAt = outcome === "underway" ? undefined : this.#tryAgain(application, now);
    const progress = this.#departure?.outcome === "underway" ? this.#departure.progress : undefined;
    // Most deletions are over before they have anything to say.
    if (!progress && !this.#failure) return wakeAt;
    const publication = await this.#report(application, progress, now);
    return publication.type === "put-off" ? Math.min(publication.until, wakeAt ?? publication.until) : wakeAt;
  }

  async close(): Promise<void> {
    this.#departure?.stop();
    await this.#departure?.done;
  }

  #tryAgain(application: Application, now: number): number | undefined {
    const approval = approvedAt(application);
    const terms = `${intentOf(application)} ${approval}`;
    if (terms !== this.#terms) this.#tries = NEVER;
    this.#terms = terms;
    const due = dueAt(this.#tries, RESUMPTIONS);
    if (due > now) return due;
    this.#tries = tallied(this.#tries, RESUMPTIONS, now);
    // An approval from before the deletion was for a prune.
    const isApproved = (approval ?? 0) >= Date.parse(application.metadata.deletionTimestamp ?? "");
    this.#departure = new Departure(application, isApproved, this.#host);
    return undefined;
  }

  #report(application: Application, progress: string | undefined, now: number): ReturnType<DutyHost["publish"]> {
    const before = checkStatus(application.status);
    const state = before.operationState;
    const status = {
      ...before,
      operationState: state && isRunning(state) ? ended(state, "Failed", TERMINATED, now) : state,
      health: { ...before.health, status: "Progressing", message: progress ?? "It is being deleted." } as const,
      conditions: this.#failure && stampedConditions([this.#failure], before, now),
    };
    return this.#host.publish(application, { status, operation: undefined }, now);
  }
}
