import type { Application } from "../../argo/api/application.ts";
import type { KubeObject } from "../../core/object.ts";
import { Informer, withoutManagedFields } from "../../kube/cache/informer.ts";

/** An Application or an ApplicationSet. */
export type ReconciledObject = KubeObject & Pick<Application, "metadata">;

/** Which Applications and sets are this replica's. */
export interface Shard {
  /** Whether it has this one. It has none while this replica cannot be sure that the others still count it. */
  includes(application: Pick<Application, "metadata">): boolean;
  /** Leaves, so that the others take over at once. */
  close(): Promise<void>;
}

/** What keeps one object as it should be. */
interface Reconciler<T> {
  /** Takes the object's latest state, from a list or from a watch. */
  update(object: T, isListed: boolean): void;
  enqueue(): void;
  close(): Promise<void>;
}

/** Knows every object of one kind in the watched namespaces, and runs a reconciler for each one in this replica's shard. */
export abstract class ShardedController<T extends ReconciledObject, R extends Reconciler<T>> {
  /** By `getKey`, whichever replica has them. */
  protected readonly objects: Map<string, T>;
  protected readonly reconcilers = new Map<string, R>();
  readonly #shard: Pick<Shard, "includes">;
  readonly #closing = new AbortController();
  /** By key, what is still being done for a reconciler that has been closed. */
  readonly #cleanUps = new Map<string, Promise<void>>();

  constructor(shard: Pick<Shard, "includes">, objects = new Map<string, T>()) {
    this.objects = objects;
    this.#shard = shard;
  }

  /** Starts and stops reconcilers after the shard has changed. */
  reassign(): void {
    for (const key of this.objects.keys()) this.#assign(key);
  }

  enqueueAll(): void {
    for (const reconciler of this.reconcilers.values()) reconciler.enqueue();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.reassign();
    await Promise.all(this.#cleanUps.values());
  }

  protected get signal(): AbortSignal {
    return this.#closing.signal;
  }

  protected abstract getKey(object: T): string;

  /** `after` resolves once the key's last reconciler has been cleaned up. */
  protected abstract createReconciler(object: T, after: Promise<void> | undefined): R;

  /** Called for each object that is added, updated or deleted, in any shard. */
  protected readonly onChange?: (object: T, isDeleted: boolean) => void;

  /** Called for a deleted object of this shard, once its reconciler has closed. It must not reject. */
  protected cleanUp?(object: T): Promise<void>;

  /** An informer for one namespace. `onList` is called after each list has been taken in. */
  protected createInformer(onList?: () => void): Informer<T> {
    return new Informer<T>({
      transform: (object) => withoutManagedFields(object as T),
      onChange: ({ deleted, updated, isList }) => {
        for (const object of deleted) this.#remove(object);
        for (const object of updated) this.#put(object, isList);
        if (isList) onList?.();
      },
    });
  }

  #put(object: T, isListed: boolean): void {
    const key = this.getKey(object);
    this.objects.set(key, object);
    this.reconcilers.get(key)?.update(object, isListed);
    this.#assign(key);
    this.onChange?.(object, false);
  }

  #remove(object: T): void {
    const key = this.getKey(object);
    const wasInShard = this.reconcilers.has(key);
    this.objects.delete(key);
    this.#assign(key);
    this.onChange?.(object, true);
    if (wasInShard) this.#queueCleanUp(key, () => this.cleanUp?.(object));
  }

  #assign(key: string): void {
    const [object, reconciler] = [this.objects.get(key), this.reconcilers.get(key)];
    if (object && !this.signal.aborted && this.#shard.includes(object)) {
      if (!reconciler) this.reconcilers.set(key, this.createReconciler(object, this.#cleanUps.get(key)));
    } else if (reconciler) {
      this.reconcilers.delete(key);
      const closed = reconciler.close();
      this.#queueCleanUp(key, () => closed);
    }
  }

  #queueCleanUp(key: string, work: () => Promise<void> | undefined): void {
    const done = (this.#cleanUps.get(key) ?? Promise.resolve()).then(work).then(() => {
      if (this.#cleanUps.get(key) === done) this.#cleanUps.delete(key);
    });
    this.#cleanUps.set(key, done);
  }
}
