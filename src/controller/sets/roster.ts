import type { Application } from "../../application/application.ts";
import { APPLICATION_SETS } from "../../application/names.ts";
import { sleep } from "../../cluster/abort.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import type { WatchEvent } from "../../cluster/cluster.ts";
import { MINUTE } from "../../resource/duration.ts";
import { messageOf } from "../../resource/errors.ts";
import type { Share, Subject } from "../ports.ts";
import { type SetServices, SetWorker } from "./worker.ts";

const LOOK_AGAIN_AFTER = MINUTE;

/** Knows every ApplicationSet of the controller's namespaces, and has a worker for each one in this replica's share. */
export class SetRoster {
  readonly #services: SetServices;
  readonly #share: Pick<Share, "includes">;
  readonly #closing = new AbortController();
  /** These two go by UID. */
  readonly #sets = new Map<string, Subject>();
  readonly #workers = new Map<string, SetWorker>();
  readonly #retiring = new Set<Promise<unknown>>();

  constructor(services: SetServices, share: Pick<Share, "includes">) {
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
          : messageOf(error);
        if (why !== lastWhy && !signal.aborted)
          log({ level: "warn", namespace, message: `ApplicationSets cannot be read. ${why}` });
        lastWhy = why;
        this.#take(namespace, { type: "listed", items: [] });
      });
      await sleep(LOOK_AGAIN_AFTER, signal).catch(() => {});
    }
  }

  readonly notice = (application: Application): void => {
    for (const worker of this.#workers.values()) worker.notice(application);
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
      for (const set of event.items) this.#sets.set(set.metadata.uid ?? "", set as Subject);
      this.reassign();
      return;
    }
    const { uid = "" } = event.object.metadata;
    if (event.type === "deleted") this.#sets.delete(uid);
    else this.#sets.set(uid, event.object as Subject);
    this.#assign(uid);
  }

  #assign(uid: string): void {
    const [set, worker] = [this.#sets.get(uid), this.#workers.get(uid)];
    if (set && !this.#closing.signal.aborted && this.#share.includes(set)) {
      if (worker) worker.take(set);
      else this.#workers.set(uid, new SetWorker(set, this.#services));
    } else if (worker) {
      this.#workers.delete(uid);
      const closed = worker.close().finally(() => this.#retiring.delete(closed));
      this.#retiring.add(closed);
    }
  }
}
