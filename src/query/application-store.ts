/** Keeps the Applications and sets that a tree needs, with one list and one watch for each kind in a namespace. */
import type { Application } from "../argo/api/application.ts";
import { APPLICATION_SETS, APPLICATIONS } from "../argo/api/names.ts";
import { type ApplicationTree, buildTree, type TreeObject, type TreeRef, type TreeView } from "../argo/wait/tree.ts";
import { onAbort, sleep } from "../core/abort.ts";
import type { KubeObject } from "../core/object.ts";
import type { Cluster, Collection, WatchEvent } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { explainListError, POLL_INTERVAL, toApplication } from "./applications.ts";

/** What is known of one collection. */
interface Feed {
  readonly collection: Collection;
  /** The names that have been asked for, which are read one by one if the user may not list. */
  readonly wanted: Set<string>;
  /** By namespace and name. */
  objects: Map<string, TreeObject | "absent" | "forbidden">;
  access?: "list" | "get";
}

interface StoreOptions {
  /** Whether to follow changes. Without it, each collection is read once. */
  readonly watch: boolean;
  readonly signal: AbortSignal | undefined;
  onChange(): void;
  onError(error: unknown): void;
}

const toFeedKey = ({ namespace, name }: Pick<KubeObject["metadata"], "namespace" | "name">) => `${namespace}/${name}`;
const toEntry = (object: KubeObject): [string, TreeObject] => [toFeedKey(object.metadata), toApplication(object)];

/** A view that starts to read a collection when it is first asked about it. */
export class ApplicationStore implements TreeView {
  readonly server: string;
  readonly #cluster: Cluster;
  readonly #options: StoreOptions;
  readonly #feeds = new Map<string, Feed>();
  readonly #closing = new AbortController();
  readonly #unlink: () => void;

  constructor(cluster: Cluster, options: StoreOptions) {
    this.server = cluster.server;
    this.#cluster = cluster;
    this.#options = options;
    this.#unlink = onAbort(options.signal, (reason) => this.#closing.abort(reason));
  }

  /** Whether all that it shows is from one watch, and so from one moment. */
  get isConsistent(): boolean {
    return this.#feeds.size <= 1 && [...this.#feeds.values()].every(({ access }) => access === "list");
  }

  find(ref: TreeRef): ReturnType<TreeView["find"]> {
    const feed = this.#open({
      api: ref.kind === "Application" ? APPLICATIONS : APPLICATION_SETS,
      namespace: ref.namespace,
    });
    feed.wanted.add(ref.name);
    return feed.objects.get(toFeedKey(ref)) ?? (feed.access === "list" ? "absent" : "pending");
  }

  /** With no namespace, those of every namespace. */
  listApplications(namespace: string | undefined, labelSelector?: string): ReturnType<TreeView["listApplications"]> {
    const { access, objects } = this.#open({ api: APPLICATIONS, namespace, labelSelector });
    if (access !== "list") return access ? "forbidden" : "pending";
    return [...objects.values()] as Application[];
  }

  close(): void {
    this.#unlink();
    this.#closing.abort();
  }

  #open(collection: Collection): Feed {
    const key = [collection.api.kind, collection.namespace, collection.labelSelector].join(" ");
    const known = this.#feeds.get(key);
    if (known) return known;
    const feed: Feed = { collection, wanted: new Set(), objects: new Map() };
    this.#feeds.set(key, feed);
    this.#follow(feed).catch((error: unknown) => {
      if (!this.#closing.signal.aborted) this.#options.onError(explainListError(error, collection.labelSelector));
    });
    return feed;
  }

  async #follow(feed: Feed): Promise<void> {
    const { signal } = this.#closing;
    try {
      if (this.#options.watch)
        return await this.#cluster.watch(feed.collection, (event) => this.#apply(feed, event), signal);
    } catch (error) {
      if (!hasStatus(error, 403, 404, 405)) throw error;
    }
    do {
      await this.#poll(feed);
      this.#options.onChange();
      await sleep(POLL_INTERVAL, signal);
    } while (this.#options.watch || feed.access === "get");
  }

  #apply(feed: Feed, event: WatchEvent): void {
    if (event.type === "listing") return;
    if (event.type === "listed") feed.objects = new Map(event.items.map(toEntry));
    else if (event.type === "changed") feed.objects.set(...toEntry(event.object));
    else feed.objects.delete(toFeedKey(event.object.metadata));
    feed.access = "list";
    this.#options.onChange();
  }

  async #poll(feed: Feed): Promise<void> {
    const { signal } = this.#closing;
    const { api, namespace } = feed.collection;
    try {
      if (feed.access !== "get") {
        const { items } = await this.#cluster.list(feed.collection, { signal });
        return this.#apply(feed, { type: "listed", items });
      }
    } catch (error) {
      // A parent may be about to add the kind.
      if (hasStatus(error, 404) && api === APPLICATION_SETS) return this.#apply(feed, { type: "listed", items: [] });
      if (!hasStatus(error, 403)) throw error;
    }
    const read = async (name: string) => {
      const found = await this.#cluster.get({ api, namespace, name }, { signal }).then(
        (object) => (object ? toApplication(object) : ("absent" as const)),
        (error: unknown) => (hasStatus(error, 403) ? ("forbidden" as const) : Promise.reject(error)),
      );
      return [toFeedKey({ namespace, name }), found] as const;
    };
    feed.objects = new Map(await Promise.all([...feed.wanted].map(read)));
    feed.access = "get";
  }
}

/** Reads all that is below an Application or a set now, as far as the user may. */
export async function readTree(cluster: Cluster, root: TreeObject, signal?: AbortSignal): Promise<ApplicationTree> {
  let store: ApplicationStore | undefined;
  let unlink: (() => void) | undefined;
  return new Promise<ApplicationTree>((resolve, reject) => {
    const onChange = (): void => {
      const tree = store && buildTree(store, [root], true);
      if (tree?.isComplete) resolve(tree);
    };
    unlink = onAbort(signal, reject);
    store = new ApplicationStore(cluster, { watch: false, signal, onChange, onError: reject });
    onChange();
  }).finally(() => {
    unlink?.();
    store?.close();
  });
}
