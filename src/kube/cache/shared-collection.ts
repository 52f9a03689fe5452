import { onAbort, raceAbort } from "../../core/abort.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE } from "../../core/units.ts";
import type { Cluster, Collection, WatchEvent } from "../cluster.ts";
import { toNamespacedName } from "./informer.ts";
import { Reflector } from "./reflector.ts";

/** With neither side, it is the collection that has become readable or unreadable. */
export type CollectionListener = (before?: KubeObject, after?: KubeObject) => void;

export interface SharedCollectionOptions {
  readonly collection: Collection;
  /** For a collection of one object, which a user with no right to list may still get. */
  readonly name?: string;
  readonly metadataOnly?: boolean;
  readonly signal: AbortSignal;
  /** Called when it has closed for lack of listeners. */
  onClosed(): void;
}

/** How long it outlives its last listener, so that a page that is reloaded finds it open. */
const LINGER = MINUTE;

/** One watched collection, which stays open for as long as anyone listens to it. */
export class SharedCollection {
  #objects = new Map<string, KubeObject>();
  readonly #listeners = new Set<CollectionListener>();
  readonly #reflector: Reflector;
  readonly #answered: Promise<void>;
  readonly #onClosed: () => void;
  #toldState: string | undefined;
  #closeTimer: NodeJS.Timeout | undefined;

  constructor(cluster: Cluster, { onClosed, ...options }: SharedCollectionOptions) {
    let onAnswer = (): void => {};
    this.#answered = new Promise((resolve) => {
      onAnswer = resolve;
    });
    const onState = (): void => {
      const [before, state] = [this.#toldState, this.#reflector.error ? "failing" : this.#reflector.state];
      this.#toldState = state;
      if (before === undefined) onAnswer();
      else if (before !== state) this.#notify();
    };
    const onEvent = (event: WatchEvent): void => {
      if (event.type === "listing") return;
      this.#apply(event);
      onState();
    };
    this.#onClosed = onClosed;
    this.#reflector = new Reflector({ ...options, cluster, tick: () => 0, onEvent, onFailure: onState });
  }

  get isUnreadable(): boolean {
    return this.#reflector.state === "unreadable";
  }

  /** Its objects by namespace and name, once they have been listed. Undefined if the user may not read them. */
  async read(signal: AbortSignal | undefined): Promise<ReadonlyMap<string, KubeObject> | undefined> {
    if (this.#toldState === undefined) await raceAbort(this.#answered, signal);
    if (this.#reflector.error && !this.isUnreadable) throw this.#reflector.error;
    return this.isUnreadable ? undefined : this.#objects;
  }

  listen(listener: CollectionListener, until: AbortSignal): void {
    clearTimeout(this.#closeTimer);
    this.#listeners.add(listener);
    onAbort(until, () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) this.#closeTimer = setTimeout(() => this.#close(), LINGER).unref();
    });
  }

  #apply(event: Exclude<WatchEvent, { type: "listing" }>): void {
    const known = this.#objects;
    if (event.type !== "listed") {
      const key = toNamespacedName(event.object.metadata);
      const [before, after] = [known.get(key), event.type === "changed" ? event.object : undefined];
      if (after) known.set(key, after);
      else known.delete(key);
      if (before || after) this.#notify(before, after);
      return;
    }
    // An object that has not changed keeps its identity, by which readers remember what they have made of it.
    const keep = (key: string, item: KubeObject): [string, KubeObject] => {
      const before = known.get(key);
      return [key, before && before.metadata.resourceVersion === item.metadata.resourceVersion ? before : item];
    };
    const listed = new Map(event.items.map((item) => keep(toNamespacedName(item.metadata), item)));
    this.#objects = listed;
    if (this.#toldState === undefined) return;
    for (const key of new Set([...known.keys(), ...listed.keys()]))
      if (known.get(key) !== listed.get(key)) this.#notify(known.get(key), listed.get(key));
  }

  #notify(before?: KubeObject, after?: KubeObject): void {
    for (const listener of this.#listeners) listener(before, after);
  }

  #close(): void {
    this.#reflector.close();
    this.#onClosed();
  }
}
