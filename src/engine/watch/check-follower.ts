import type { KubeObject } from "../../core/object.ts";
import type { Health, HealthCheck } from "../../health/verdict.ts";

/** Stands in for a result that has yet to come. What is made of it is never shown. */
const PENDING: Health = { status: "Progressing", message: "" };

interface CheckAnswer {
  readonly check: HealthCheck;
  readonly object: KubeObject;
  readonly health: Health | undefined;
  /** Whether it has come since the last look. */
  isNew: boolean;
}

const isSameIn = (field: "uid" | "generation" | "resourceVersion", a: KubeObject, b: KubeObject): boolean =>
  a.metadata[field] === b.metadata[field];

/**
 * Gives a pure look at one object the results of a health check that runs in the background. It has one run at a time,
 * however often the object changes, and calls `onAnswer` when there is reason to look again.
 */
export class CheckFollower {
  /** Whether the last look lacked a result, and so means nothing. */
  isWaiting = false;
  readonly #owner: object;
  readonly #onAnswer: () => void;
  #answer: CheckAnswer | undefined;
  #running: { readonly check: HealthCheck; readonly abort: AbortController } | undefined;
  #wanted: Pick<CheckAnswer, "check" | "object"> | undefined;

  constructor(owner: object, onAnswer: () => void) {
    this.#owner = owner;
    this.#onAnswer = onAnswer;
  }

  /** Runs a look, which passes its health check through `follow`. */
  look<T>(reader: (follow: (check?: HealthCheck) => HealthCheck | undefined) => T): T {
    this.isWaiting = false;
    const value = reader((check) => check && ((object) => this.#ask(check, object)));
    if (this.#answer) this.#answer.isNew = false;
    if (this.#wanted) this.#start(this.#wanted);
    this.#wanted = undefined;
    return value;
  }

  /** Has the check run again at the next look, as a script may read the clock. One that has failed would only fail again. */
  expire(): void {
    if (!this.#answer?.isNew && this.#answer?.health?.status !== "Unknown") this.#answer = undefined;
  }

  close(): void {
    this.#running?.abort.abort();
    this.#running = undefined;
  }

  #ask(check: HealthCheck, object: KubeObject): Health | undefined {
    if (!check.background?.covers(object)) return check(object);
    const answer = this.#answer?.check === check && isSameIn("uid", this.#answer.object, object) && this.#answer;
    const isCurrent = answer && isSameIn("resourceVersion", answer.object, object);
    // An object that changes faster than its script runs would otherwise never be judged. It is as if its watch lagged.
    const isUsable = answer && (isCurrent || (answer.isNew && isSameIn("generation", answer.object, object)));
    // A look may ask about several versions, of which the last is the one that counts.
    this.#wanted = isCurrent ? undefined : { check, object };
    this.isWaiting = !isUsable;
    return isUsable ? answer.health : PENDING;
  }

  #start({ check, object }: Pick<CheckAnswer, "check" | "object">): void {
    if (this.#running?.check === check) return;
    this.close();
    const abort = new AbortController();
    this.#running = { check, abort };
    void check.background?.run(object, this.#owner, abort.signal).then((health) => {
      if (abort.signal.aborted) return;
      this.#running = undefined;
      this.#answer = { check, object, health, isNew: true };
      this.#onAnswer();
    });
  }
}
