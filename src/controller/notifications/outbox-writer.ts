import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS, CONTROLLER } from "../../argo/api/names.ts";
import { parseNotificationState, toStoredState } from "../../argo/notifications/state.ts";
import { raceAbort } from "../../core/abort.ts";
import { getMessage } from "../../core/errors.ts";
import { toJson } from "../../core/json.ts";
import { Limiter } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";
import { hasStatus } from "../../kube/errors.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { Delivery } from "./delivery.ts";

/** What has become of a message: it is over, or its last try has failed. */
type Outcome = "done" | { readonly error: string };

const MAX_CONCURRENT_WRITES = 8;
const FLUSH_WITHIN = 2 * SECOND;
const VERSION = "/metadata/resourceVersion";
const PATH = `/metadata/annotations/${ANNOTATIONS.notifications.replace("/", "~1")}`;

/** Takes delivered messages out of their Applications' outboxes, and notes the errors of the others there. */
export class OutboxWriter {
  readonly #services: Pick<ControllerServices, "cluster" | "log" | "index">;
  readonly #loop: ReconcileLoop;
  readonly #limiter = new Limiter(MAX_CONCURRENT_WRITES);
  /** The outcomes that have yet to be stored, by the Application's key and the message's ID. */
  readonly #unwritten = new Map<string, ReadonlyMap<string, Outcome>>();

  constructor(services: Pick<ControllerServices, "cluster" | "log" | "index">) {
    this.#services = services;
    this.#loop = new ReconcileLoop({
      reconcile: () => this.#writeAll(),
      now: () => services.cluster.now(),
      onError: (error) =>
        services.log({ level: "warn", message: `An outbox could not be updated: ${getMessage(error)}` }),
    });
  }

  record({ key, message }: Delivery, outcome: Outcome): void {
    this.#unwritten.set(key, new Map(this.#unwritten.get(key)).set(message.id, outcome));
    this.#loop.enqueue();
  }

  /** Closes it, after a moment in which the last outcomes can be stored. Without those, their messages would go again. */
  async close(): Promise<void> {
    await raceAbort(this.#loop.flush(), AbortSignal.timeout(FLUSH_WITHIN)).catch(() => undefined);
    await this.#loop.close();
  }

  async #writeAll(): Promise<undefined> {
    const writes = [...this.#unwritten].map(([key, outcomes]) =>
      this.#limiter.add(async () => {
        await this.#write(this.#services.index.applications.get(key), outcomes);
        if (this.#unwritten.get(key) === outcomes) this.#unwritten.delete(key);
      }),
    );
    const failure = (await Promise.allSettled(writes)).find((each) => each.status === "rejected");
    if (failure) throw failure.reason;
  }

  /** Writes on condition of the version. A `test` of the outbox would fail on each `<`, which Go escapes before it compares. */
  async #write(application: Application | undefined, outcomes: ReadonlyMap<string, Outcome>, tries = 1): Promise<void> {
    const before = application?.metadata.annotations?.[ANNOTATIONS.notifications];
    if (!application || before === undefined) return;
    const state = parseNotificationState(application);
    const outbox = state.outbox.flatMap((message) => {
      const outcome = outcomes.get(message.id);
      return outcome === "done" ? [] : { ...message, ...outcome };
    });
    const stored = toStoredState({ ...state, outbox });
    if (stored && toJson(stored) === before) return;
    const { cluster } = this.#services;
    const { namespace, name, resourceVersion } = application.metadata;
    const address = { api: APPLICATIONS, namespace, name };
    const edit = stored ? { op: "replace", path: PATH, value: toJson(stored) } : { op: "remove", path: PATH };
    const options = {
      fieldManager: CONTROLLER,
      fieldValidation: "Ignore",
      urgent: true,
      signal: this.#loop.signal,
    } as const;
    try {
      await cluster.patch(address, "json", [{ op: "replace", path: VERSION, value: resourceVersion }, edit], options);
    } catch (error) {
      if (!hasStatus(error, 404, 409) || tries >= 10) throw error;
      await this.#write((await cluster.get(address, options)) as Application | undefined, outcomes, tries + 1);
    }
  }
}
