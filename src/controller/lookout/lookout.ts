import { capabilitiesOf } from "../../cluster/capabilities.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { Feed, type FeedHost, type Listener, placeOf } from "../../observe/feed.ts";
import { Observer } from "../../observe/observer.ts";
import type { ApiKind, Catalog } from "../../resource/api-kind.ts";
import { APP_LABEL } from "../../resource/app.ts";
import { SECOND } from "../../resource/duration.ts";
import { kindKey, type ObjectRef } from "../../resource/identity.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Capabilities } from "../../source/render/source.ts";
import { Turnstile } from "./turnstile.ts";

/** How long what a cluster serves is taken to stay the same. */
export const DISCOVERY_HOLDS_FOR = 10 * SECOND;
const SWEEP_EVERY = 30 * SECOND;

/** One object, as the watch on its kind has it. An object with no app's label is `absent`. */
export interface Sighting {
  read(): KubeObject | "absent" | "loading" | "unreadable";
  stop(): void;
}

/** What all the apps of one cluster share. However many they are, it has one watch for each kind that they declare. */
export class Lookout {
  readonly turnstile = new Turnstile();
  readonly cluster: Cluster;
  readonly #closing = new AbortController();
  readonly #host: FeedHost;
  readonly #feeds = new Map<string, Feed>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_EVERY);
  #observer: Observer | undefined;
  #capabilities: { readonly at: number; readonly value: Promise<Capabilities> } | undefined;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
    this.#host = {
      cluster,
      signal: this.#closing.signal,
      tick: () => 0,
      onDeleted: () => {},
      indexesOf: ({ metadata }) => ["all", placeOf(metadata)],
    };
  }

  follow(api: ApiKind, ref: ObjectRef, onChange: Listener): Sighting {
    const place = placeOf(ref);
    const wide = this.#feedOf(api, undefined);
    const stops = [wide.listen(place, onChange)];
    let narrow: Feed | undefined;
    return {
      read: () => {
        // Rights may be for some namespaces only.
        if (wide.state === "unreadable" && ref.namespace && !narrow) {
          narrow = this.#feedOf(api, ref.namespace);
          stops.push(narrow.listen(place, onChange));
        }
        const feed = narrow ?? wide;
        return feed.state === "current" ? (feed.read(place)[0] ?? "absent") : feed.state;
      },
      stop: () => {
        for (const stop of stops) stop();
      },
    };
  }

  /** For the pods, events and other things behind an object that is not well. */
  observerWith(catalog: Catalog): Observer {
    this.#observer ??= new Observer(this.cluster, catalog);
    this.#observer.catalog = catalog;
    return this.#observer;
  }

  capabilities(): Promise<Capabilities> {
    const now = performance.now();
    if (!this.#capabilities || now - this.#capabilities.at > DISCOVERY_HOLDS_FOR) {
      this.#capabilities = { at: now, value: capabilitiesOf(this.cluster, { signal: this.#closing.signal }) };
    }
    return this.#capabilities.value;
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.#closing.abort();
    this.#observer?.close();
  }

  #feedOf(api: ApiKind, namespace: string | undefined): Feed {
    const key = `${kindKey(api)} ${api.version} ${namespace ?? ""}`;
    const feed = this.#feeds.get(key) ?? new Feed(this.#host, { api, namespace, labelSelector: APP_LABEL });
    this.#feeds.set(key, feed);
    return feed;
  }

  #sweep(): void {
    this.#observer?.sweep();
    for (const [key, feed] of this.#feeds) {
      if (!feed.isIdle) continue;
      feed.close();
      this.#feeds.delete(key);
    }
  }
}

/** A cluster has a lookout for as long as some app deploys to it. */
export class Lookouts {
  readonly #open = new Map<Cluster, { readonly lookout: Lookout; holders: number }>();

  hold(cluster: Cluster): Lookout {
    const held = this.#open.get(cluster) ?? { lookout: new Lookout(cluster), holders: 0 };
    held.holders++;
    this.#open.set(cluster, held);
    return held.lookout;
  }

  release({ cluster }: Lookout): void {
    const held = this.#open.get(cluster);
    if (!held || --held.holders > 0) return;
    held.lookout.close();
    this.#open.delete(cluster);
  }
}
