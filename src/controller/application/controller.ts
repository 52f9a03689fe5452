import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS, toApp } from "../../argo/api/names.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { createOwnershipIndex } from "../../argo/ownership.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import type { WatchEvent } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { dropRecord } from "../../record/store.ts";
import type { ControllerServices, Shard } from "../runtime/services.ts";
import { deleteOrphanedRecords } from "./deletion.ts";
import { ApplicationReconciler, withoutManagedFields } from "./reconciler.ts";

/** Knows every Application of the controller's namespaces, and has a worker for each one in this replica's share. */
export class ApplicationController {
  readonly #services: ControllerServices;
  readonly #share: Pick<Shard, "includes">;
  readonly #onChange: (application: Application) => void;
  readonly #closing = new AbortController();
  /** Those that have been listed. */
  readonly #namespaces = new Set<string>();
  /** These three go by `namespace/name`. */
  readonly #applications = new Map<string, Application>();
  readonly #workers = new Map<string, ApplicationReconciler>();
  readonly #retiring = new Map<string, Promise<void>>();

  constructor(
    services: Omit<ControllerServices, "neighbours">,
    share: Pick<Shard, "includes">,
    onChange: (application: Application) => void,
  ) {
    this.#onChange = onChange;
    const neighbours = createOwnershipIndex(this.#applications, this.#namespaces, services.settings.charterFor);
    this.#services = { ...services, neighbours };
    this.#share = share;
  }

  /** Resolves once the namespace has been listed. */
  follow(namespace: string, onFatal: (error: unknown) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const take = (event: WatchEvent): void => {
        this.#take(namespace, event);
        if (event.type === "listed") resolve();
      };
      this.#services.cluster.watch({ api: APPLICATIONS, namespace }, take, this.#closing.signal).catch((error) => {
        const absent = new FairleadError("failed", "The cluster has no Application CRD. Add it with --install-crds.");
        (this.#namespaces.has(namespace) ? onFatal : reject)(hasStatus(error, 404) ? absent : error);
      });
    });
  }

  /** This replica's. */
  applications(): Application[] {
    return [...this.#workers.values()].map(({ application }) => ({
      ...application,
      status: parseApplicationStatus(application.status),
    }));
  }

  /** By name, whichever replica has them. */
  readonly applicationsIn = (namespace: string): Map<string, Application> => {
    const here = [...this.#applications.values()].filter(({ metadata }) => metadata.namespace === namespace);
    return new Map(here.map((each) => [each.metadata.name, each]));
  };

  reassign(): void {
    for (const id of this.#applications.keys()) this.#assign(id);
  }

  wakeAll(): void {
    for (const worker of this.#workers.values()) worker.enqueue();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.reassign();
    await Promise.all(this.#retiring.values());
  }

  #take(namespace: string, event: WatchEvent): void {
    if (event.type === "changed") this.#put(event.object as Application);
    if (event.type === "deleted") this.#remove(event.object as Application);
    if (event.type !== "listed") return;
    const listed = new Set(event.items.map(({ metadata }) => metadata.uid));
    for (const known of this.#applications.values()) {
      if (known.metadata.namespace === namespace && !listed.has(known.metadata.uid)) this.#remove(known);
    }
    for (const item of event.items) this.#put(item as Application);
    this.#namespaces.add(namespace);
    const { signal } = this.#closing;
    const { cluster, log } = this.#services;
    deleteOrphanedRecords({ cluster, namespace, signal }, () => [...this.#applications.values()]).catch((error) => {
      if (!signal.aborted) log({ level: "warn", message: `Old records could not be deleted: ${getMessage(error)}` });
    });
  }

  #put(application: Application): void {
    const id = formatApp(application.metadata);
    this.#applications.set(id, withoutManagedFields(application));
    this.#assign(id);
    this.#onChange(application);
  }

  /** Objects that stay are nobody's from now on, so the record that would claim them goes. */
  #remove(application: Application): void {
    const id = formatApp(application.metadata);
    const { cluster, log } = this.#services;
    const wasOurs = this.#workers.has(id);
    this.#applications.delete(id);
    this.#assign(id);
    this.#onChange(application);
    if (!wasOurs) return;
    this.#retire(id, () =>
      dropRecord({ cluster, app: toApp(application) }).catch((error) => {
        log({ level: "warn", application: id, message: `Its record could not be deleted: ${getMessage(error)}` });
      }),
    );
  }

  #assign(id: string): void {
    const application = this.#applications.get(id);
    const worker = this.#workers.get(id);
    if (application && !this.#closing.signal.aborted && this.#share.includes(application)) {
      if (worker) worker.update(application);
      else this.#workers.set(id, new ApplicationReconciler(application, this.#services, this.#retiring.get(id)));
    } else if (worker) {
      this.#workers.delete(id);
      const closed = worker.close();
      this.#retire(id, () => closed);
    }
  }

  #retire(id: string, work: () => Promise<void>): void {
    const done = (this.#retiring.get(id) ?? Promise.resolve()).then(work).then(() => {
      if (this.#retiring.get(id) === done) this.#retiring.delete(id);
    });
    this.#retiring.set(id, done);
  }
}
