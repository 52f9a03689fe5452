import type { Application } from "../../argo/api/application.ts";
import { formatApp } from "../../core/app.ts";
import { getMessage } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import { withoutManagedFields } from "../../kube/cache/informer.ts";
import { LatestObject } from "../runtime/latest-object.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { PhaseReconciler, ReconcileContext } from "./context.ts";
import { DeletionReconciler } from "./deletion.ts";
import { SyncReconciler } from "./reconciler.ts";
import { StatusPatcher } from "./status-patcher.ts";

/** How long the progress of a sync is gathered. Most syncs end sooner. */
const PROGRESS_DELAY = 0.25 * SECOND;

/** Runs the reconciles of one Application, one at a time. Whatever goes wrong in here stays with that Application. */
export class ApplicationReconciler {
  readonly #latest: LatestObject<Application>;
  readonly #services: ControllerServices;
  readonly #context: ReconcileContext;
  readonly #loop: ReconcileLoop;
  #phase: PhaseReconciler | undefined;

  /** `after` resolves when the last reconciler for this name has ended. */
  constructor(application: Application, services: ControllerServices, after: Promise<void> | undefined) {
    const onError = (error: unknown): void => this.#logError(error);
    this.#loop = new ReconcileLoop({
      reconcile: () => this.#reconcile(),
      now: () => services.cluster.now(),
      onError,
      after,
    });
    const patcher = new StatusPatcher(services, this.#loop.signal);
    this.#latest = new LatestObject(application);
    this.#services = services;
    services.caches.add(application);
    this.#context = {
      services,
      patch: async (base, patch, now) => {
        const result = await patcher.patch(base, patch, now);
        if (result.type === "stored" && this.#latest.recordWrite(withoutManagedFields(result.application)))
          this.enqueue();
        return result;
      },
      setFinalizers: (base, finalizers) => patcher.setFinalizers(base, finalizers),
      getApplication: () => this.application,
      onChange: this.#loop.enqueue,
      onProgress: () => this.#loop.enqueueIn(PROGRESS_DELAY),
      flush: () => this.#loop.flush(),
      onCompared: (milliseconds) => services.telemetry.recordComparison(this.application, milliseconds),
      onWarning: (message) => this.#warn(message),
      onError,
    };
  }

  get application(): Application {
    return this.#latest.value;
  }

  update(application: Application, isListed: boolean): void {
    if (this.#latest.observe(application, isListed)) this.enqueue();
  }

  enqueue(): void {
    this.#loop.enqueue();
  }

  /** Stops reconciling. An open operation is interrupted, and stays open for whoever gets the Application next. */
  async close(): Promise<void> {
    await Promise.all([this.#loop.close(), this.#phase?.close()]);
    this.#services.caches.remove(this.application);
  }

  async #reconcile(): Promise<number | undefined> {
    const Active = this.application.metadata.deletionTimestamp ? DeletionReconciler : SyncReconciler;
    const Phase = this.#services.settings.isPaused(this.application) ? undefined : Active;
    if (this.#phase && !(Phase && this.#phase instanceof Phase)) {
      await this.#phase.close();
      this.#phase = undefined;
      return 0;
    }
    this.#phase ??= Phase && new Phase(this.#context);
    return this.#phase?.reconcile(this.application, this.#services.cluster.now());
  }

  #warn(message: string): void {
    this.#services.telemetry.recordEvent(this.application, "Warning", "SyncWarning", message);
    this.#services.log({ level: "warn", application: formatApp(this.application.metadata), message });
  }

  #logError(error: unknown): void {
    if (this.#loop.signal.aborted) return;
    const application = formatApp(this.application.metadata);
    this.#services.log({ level: "error", application, message: `It could not be reconciled: ${getMessage(error)}` });
  }
}
