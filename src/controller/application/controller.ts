import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS, toApp } from "../../argo/api/names.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { hasStatus } from "../../kube/errors.ts";
import { dropRecord } from "../../record/store.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { Shard } from "../runtime/sharded-controller.ts";
import { ShardedController } from "../runtime/sharded-controller.ts";
import { ApplicationReconciler } from "./lifecycle.ts";
import { deleteOrphanedRecords } from "./orphaned-records.ts";

/** The controller of Applications. */
export class ApplicationController extends ShardedController<Application, ApplicationReconciler> {
  readonly #services: ControllerServices;
  protected override readonly onChange: (application: Application, isDeleted: boolean) => void;

  constructor(
    services: ControllerServices,
    shard: Pick<Shard, "includes">,
    onChange: (application: Application, isDeleted: boolean) => void,
  ) {
    super(shard, services.index.applications);
    this.#services = services;
    this.onChange = (application, isDeleted) => {
      services.index.update(application, isDeleted);
      onChange(application, isDeleted);
    };
  }

  /** Watches a namespace, and resolves once it has been listed. */
  async watch(namespace: string, onFatal: (error: unknown) => void): Promise<void> {
    const informer = this.createInformer(() => this.#onList(namespace));
    const { listed, ended } = informer.watch(this.#services.cluster, { api: APPLICATIONS, namespace }, this.signal);
    await listed.catch((error) => Promise.reject(explainWatchError(error)));
    ended.catch((error) => onFatal(explainWatchError(error)));
  }

  /** The Applications in this replica's shard. */
  applications(): Application[] {
    return [...this.reconcilers.values()].map(({ application }) => ({
      ...application,
      status: parseApplicationStatus(application.status),
    }));
  }

  protected getKey({ metadata }: Application): string {
    return formatApp(metadata);
  }

  protected createReconciler(application: Application, after: Promise<void> | undefined): ApplicationReconciler {
    return new ApplicationReconciler(application, this.#services, after);
  }

  /** Deletes the record. Objects that stay are nobody's from now on, and it would claim them. */
  protected override cleanUp(application: Application): Promise<void> {
    const { cluster, log } = this.#services;
    return dropRecord({ cluster, app: toApp(application) }).catch((error) => {
      const message = `Its record could not be deleted: ${getMessage(error)}`;
      log({ level: "warn", application: this.getKey(application), message });
    });
  }

  #onList(namespace: string): void {
    this.#services.index.markListed(APPLICATIONS.kind, namespace);
    const { signal } = this;
    const { cluster, log } = this.#services;
    deleteOrphanedRecords({ cluster, namespace, signal }, () => [...this.objects.values()]).catch((error) => {
      if (!signal.aborted) log({ level: "warn", message: `Old records could not be deleted: ${getMessage(error)}` });
    });
  }
}

function explainWatchError(error: unknown): unknown {
  if (!hasStatus(error, 404)) return error;
  return new FairleadError("failed", "The cluster has no Application CRD. Add it with --install-crds.");
}
