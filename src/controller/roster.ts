import { appOf } from "../application/app.ts";
import type { Application } from "../application/application.ts";
import { APPLICATIONS } from "../application/names.ts";
import { hasStatus } from "../cluster/api-error.ts";
import type { WatchEvent } from "../cluster/cluster.ts";
import { dropRecord } from "../record/store.ts";
import { formatApp } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { neighboursIn } from "./app/neighbours.ts";
import type { Services } from "./app/services.ts";
import { checkStatus } from "./app/spec.ts";
import { Worker, withoutBulk } from "./app/worker.ts";
import { dropOrphans } from "./orphans.ts";
import type { Share } from "./ports.ts";

/** Knows every Application of the controller's namespaces, and has a worker for each one in this replica's share. */
export class Roster {
  readonly #services: Services;
  readonly #share: Pick<Share, "includes">;
  readonly #onChange: (application: Application) => void;
  readonly #closing = new AbortController();
  /** Those that have been listed. */
  readonly #namespaces = new Set<string>();
  /** These three go by `namespace/name`. */
  readonly #applications = new Map<string, Application>();
  readonly #workers = new Map<string, Worker>();
  readonly #retiring = new Map<string, Promise<void>>();

  constructor(
    services: Omit<Services, "neighbours">,
    share: Pick<Share, "includes">,
    onChange: (application: Application) => void,
  ) {
    this.#onChange = onChange;
    const neighbours = neighboursIn(this.#applications, this.#namespaces, services.settings.charterFor);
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
      status: checkStatus(application.status),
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
    for (const worker of this.#workers.values()) worker.wake();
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
    dropOrphans({ cluster, namespace, signal }, () => [...this.#applications.values()]).catch((error) => {
      if (!signal.aborted) log({ level: "warn", message: `Old records could not be deleted: ${messageOf(error)}` });
    });
  }

  #put(application: Application): void {
    const id = formatApp(application.metadata);
    this.#applications.set(id, withoutBulk(application));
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
      dropRecord({ cluster, app: appOf(application) }).catch((error) => {
        log({ level: "warn", application: id, message: `Its record could not be deleted: ${messageOf(error)}` });
      }),
    );
  }

  #assign(id: string): void {
    const application = this.#applications.get(id);
    const worker = this.#workers.get(id);
    if (application && !this.#closing.signal.aborted && this.#share.includes(application)) {
      if (worker) worker.take(application);
      else this.#workers.set(id, new Worker(application, this.#services, this.#retiring.get(id)));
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
