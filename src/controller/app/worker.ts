import type { Application } from "../../application/application.ts";
import { ANNOTATIONS } from "../../application/names.ts";
import { annotationOf } from "../../resource/annotation.ts";
import { formatApp } from "../../resource/app.ts";
import { messageOf } from "../../resource/errors.ts";
import { withField } from "../../resource/json.ts";
import { Stepper } from "../stepper.ts";
import type { Duty, DutyHost } from "./duty.ts";
import { Keeping } from "./keeping.ts";
import { Leaving } from "./leaving.ts";
import { Publisher } from "./publisher.ts";
import type { Services } from "./services.ts";

function dutyFor(application: Application): typeof Keeping | typeof Leaving | undefined {
  if (annotationOf(application, ANNOTATIONS.skipReconcile)?.value === "true") return undefined;
  return application.metadata.deletionTimestamp ? Leaving : Keeping;
}

export function withoutBulk(application: Application): Application {
  return withField(application, ["metadata", "managedFields"], undefined);
}

/** Runs the steps of one Application, one at a time. Whatever goes wrong in here stays with that Application. */
export class Worker {
  /** The newest that is known, from the watch or from a write. */
  application: Application;
  readonly #services: Services;
  readonly #host: DutyHost;
  readonly #stepper: Stepper;
  #duty: Duty | undefined;

  /** `after` is the end of the last worker of this name. */
  constructor(application: Application, services: Services, after: Promise<void> | undefined) {
    const onError = (error: unknown): void => this.#complain(error);
    this.#stepper = new Stepper({ step: () => this.#step(), now: () => services.cluster.now(), onError, after });
    const publisher = new Publisher(services, this.#stepper.signal);
    this.application = application;
    this.#services = services;
    this.#host = {
      services,
      publish: async (base, draft, now) => {
        const publication = await publisher.publish(base, draft, now);
        if (publication.type === "stored") this.take(withoutBulk(publication.application));
        return publication;
      },
      setFinalizers: (base, finalizers) => publisher.setFinalizers(base, finalizers),
      onChange: () => this.wake(),
      onCompared: (milliseconds) => services.telemetry.compared(this.application, milliseconds),
      onWarning: (message) => this.#warn(message),
      onError,
    };
  }

  take(application: Application): void {
    const versionOf = ({ metadata }: Application): number => Number(metadata.resourceVersion);
    if (versionOf(application) <= versionOf(this.application)) return;
    this.application = application;
    this.wake();
  }

  wake(): void {
    this.#stepper.wake();
  }

  /** An open operation is interrupted, and stays open for whoever gets the Application next. */
  async close(): Promise<void> {
    await Promise.all([this.#stepper.close(), this.#duty?.close()]);
  }

  async #step(): Promise<number | undefined> {
    const Wanted = dutyFor(this.application);
    if (this.#duty && !(Wanted && this.#duty instanceof Wanted)) {
      await this.#duty.close();
      this.#duty = undefined;
      return 0;
    }
    this.#duty ??= Wanted && new Wanted(this.#host);
    return this.#duty?.step(this.application, this.#services.cluster.now());
  }

  #warn(message: string): void {
    this.#services.telemetry.event(this.application, "Warning", "SyncWarning", message);
    this.#services.log({ level: "warn", application: formatApp(this.application.metadata), message });
  }

  #complain(error: unknown): void {
    if (this.#stepper.signal.aborted) return;
    const application = formatApp(this.application.metadata);
    this.#services.log({ level: "error", application, message: `It could not be reconciled: ${messageOf(error)}` });
  }
}
