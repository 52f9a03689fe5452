import { appOf } from "../../application/app.ts";
import type { Application, Condition } from "../../application/application.ts";
import { isCascading, isHookFinalizer } from "../../application/names.ts";
import { recordVersion } from "../../record/store.ts";
import { FairleadError } from "../../resource/errors.ts";
import { formatRef } from "../../resource/identity.ts";
import { deleteApp } from "../../sync/delete.ts";
import type { ObjectReport, SyncEvent } from "../../sync/report.ts";
import { supervised } from "../../sync/supervise.ts";
import { briefOf } from "./brief.ts";
import { failureOf, progressOf } from "./results.ts";
import type { Services } from "./services.ts";
import { siteFor } from "./site.ts";
import { worded } from "./wording.ts";

/** The finalizers that are not the controller's to remove. */
export function othersFinalizers({ metadata }: Application): string[] {
  return (metadata.finalizers ?? []).filter((each) => !isCascading(each) && !isHookFinalizer(each));
}

export interface DepartureHost {
  readonly services: Services;
  onChange(): void;
  onWarning(message: string): void;
}

/** One try at deleting the objects of an Application that is being deleted. */
export class Departure {
  /** Never rejects. */
  readonly done: Promise<void>;
  outcome: "underway" | "succeeded" | { readonly failure: Condition } = "underway";
  readonly #host: DepartureHost;
  readonly #abort = new AbortController();
  readonly #reports = new Map<string, ObjectReport>();

  constructor(application: Application, isApproved: boolean, host: DepartureHost) {
    this.#host = host;
    this.done = this.#cascade(application, isApproved).then(
      () => this.#end("succeeded"),
      (error) => this.#end({ failure: { type: "DeletionError", message: worded(error) } }),
    );
  }

  get progress(): string | undefined {
    return progressOf([...this.#reports.values()]);
  }

  stop(): void {
    this.#abort.abort();
  }

  #end(outcome: Departure["outcome"]): void {
    this.outcome = outcome;
    this.#host.onChange();
  }

  async #cascade(application: Application, confirmDeletion: boolean): Promise<void> {
    const { services, onWarning, onChange } = this.#host;
    const { signal } = this.#abort;
    const finalizer = application.metadata.finalizers?.find(isCascading);
    // One that never synced has nothing to delete, even if its spec is invalid.
    if (!finalizer || !(await recordVersion(services.cluster, appOf(application), signal))) return;
    const brief = briefOf(application, services.settings);
    const [, policy] = finalizer.split("/");
    const onEvent = (event: SyncEvent): void => {
      if (event.type === "warning") onWarning(worded(event.message));
      if (event.type === "object") this.#reports.set(event.object.id, event.object);
      onChange();
    };
    const options = {
      ...{ ...brief.options, confirmDeletion, awaitsConfirmation: true, signal, onEvent },
      syncOptions: [...(brief.options.syncOptions ?? []), ...(policy ? [`PrunePropagationPolicy=${policy}`] : [])],
    };
    const result = await supervised(options, undefined, (checked) => deleteApp(siteFor(brief, services), checked));
    if (result && result.outcome !== "succeeded") throw new FairleadError("failed", failureOf(result));
    for (const { ref, action, note } of result?.objects ?? []) {
      if (action === "kept") onWarning(worded(`${formatRef(ref)} outlives its Application: ${note}.`));
    }
  }
}
