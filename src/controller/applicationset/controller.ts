import type { Application } from "../../argo/api/application.ts";
import { APPLICATION_SETS } from "../../argo/api/names.ts";
import { sleep } from "../../core/abort.ts";
import { getMessage } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import type { WatchEvent } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { ReconciledObject, Shard } from "../runtime/services.ts";
import { ApplicationSetReconciler, type AppSetServices } from "./reconciler.ts";

const LOOK_AGAIN_AFTER = MINUTE;

/** Knows every ApplicationSet of the controller's namespaces, and has a worker for each one in this replica's share. */
export class ApplicationSetController {
  readonly #services: AppSetServices;
  readonly #share: Pick<Shard, "includes">;
  readonly #closing = new AbortController();
  /** These two go by UID. */
  readonly #sets = new Map<string, ReconciledObject>();
  readonly #workers = new Map<string, ApplicationSetReconciler>();
  readonly #retiring = new Set<Promise<unknown>>();

  constructor(services: AppSetServices, share: Pick<Shard, "includes">) {
    this.#services = services;
    this.#share = share;
  }

  /**
   * The namespace's Applications must have been listed. It resolves once closed, and never rejects: Applications go on
   * where the cluster has no sets, or the controller no right to them.
   */
  async follow(namespace: string): Promise<void> {
    const { cluster, log } = this.#services;
    const { signal } = this.#closing;
    let lastWhy: string | undefined;
    while (!signal.aborted) {
      const watch = cluster.watch(
        { api: APPLICATION_SETS, namespace },
        (event) => this.#take(namespace, event),
        signal,
      );
      await watch.catch((error) => {
        const why = hasStatus(error, 404)
          ? "The cluster has no such CRD. Add it with --install-crds."
          : getMessage(error);
        if (why !== lastWhy && !signal.aborted)
          log({ level: "warn", namespace, message: `ApplicationSets cannot be read. ${why}` });
        lastWhy = why;
        this.#take(namespace, { type: "listed", items: [] });
      });
      await sleep(LOOK_AGAIN_AFTER, signal).catch(() => {});
    }
  }

  readonly notice = (application: Application): void => {
    for (const worker of this.#workers.values()) worker.onApplicationChange(application);
  };

  reassign(): void {
    for (const uid of new Set([...this.#sets.keys(), ...this.#workers.keys()])) this.#assign(uid);
  }

  wakeAll(): void {
    for (const worker of this.#workers.values()) worker.wake();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.reassign();
    await Promise.all(this.#retiring);
  }

  #take(namespace: string, event: WatchEvent): void {
    if (event.type === "listing") return;
    if (event.type === "listed") {
      for (const [uid, set] of this.#sets) if (set.metadata.namespace === namespace) this.#sets.delete(uid);
      for (const set of event.items) this.#sets.set(set.metadata.uid ?? "", set as ReconciledObject);
      this.reassign();
      return;
    }
    const { uid = "" } = event.object.metadata;
    if (event.type === "deleted") this.#sets.delete(uid);
    else this.#sets.set(uid, event.object as ReconciledObject);
    this.#assign(uid);
  }

  #assign(uid: string): void {
    const [set, worker] = [this.#sets.get(uid), this.#workers.get(uid)];
    if (set && !this.#closing.signal.aborted && this.#share.includes(set)) {
      if (worker) worker.update(set);
      else this.#workers.set(uid, new ApplicationSetReconciler(set, this.#services));
    } else if (worker) {
      this.#workers.delete(uid);
      const closed = worker.close().finally(() => this.#retiring.delete(closed));
      this.#retiring.add(closed);
    }
  }
}
