import { randomUUID } from "node:crypto";
import { test as base, expect, inject, vi } from "vitest";
import {
  type Client,
  type ClientOptions,
  connect,
  type DeleteOptions,
  formatRef,
  type KubeObject,
  manifestsOf,
  type SyncEvent,
  type SyncOptions,
  type SyncResult,
} from "../../src/index.ts";
import type { Cluster } from "../../src/kube/cluster.ts";
import { connect as connectCluster } from "../../src/kube/connect.ts";
import { grant, namespace, object } from "./objects.ts";
import { type FaultProxy, startProxy } from "./proxy.ts";

/**
 * Vitest's `test`, with `app`: the app `shop` in a new namespace of the shared sandbox. It is safe in concurrent
 * tests. Use `test.for` for tables, as `test.each` passes no fixtures.
 */
export const test = base.extend<{ admin: Cluster; app: TestApp }>({
  admin: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const admin = await connectCluster({ kubeconfig: inject("kubeconfig") });
      await use(admin);
      admin.close();
    },
    { scope: "file" },
  ],
  app: async ({ admin }, use) => {
    const app = new TestApp(admin);
    await app.open();
    await use(app);
    await app.close();
  },
});

export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 45_000, interval: 50 });
}

/** As in `{ "ConfigMap/settings": "created" }`. */
export function actionsOf(result: SyncResult | undefined) {
  return Object.fromEntries((result?.objects ?? []).map(({ ref, action }) => [formatRef(ref), action]));
}

/** The report on an object, named as in `Deployment/web`. */
export function reportOn(result: SyncResult | undefined, id: string) {
  return result?.objects.find(({ ref }) => formatRef(ref) === id);
}

/** The requests that could have changed the cluster, as in `PATCH configmaps/settings`. */
export function writesOf({ requests }: FaultProxy): string[] {
  return requests
    .filter(({ method, query, body }) => method !== "GET" && !query.has("dryRun") && !body.includes('"dryRun"'))
    .map(({ method, path }) => `${method} ${path.replace(/^.*\/namespaces\/[^/]+\//, "")}`);
}

type Through = { readonly client?: Client };

/**
 * `sync`, `delete` and `status` go through the public API. The other methods act on the cluster as someone else would,
 * and name objects as in `Deployment/web` or `widgets.example.com/one`.
 */
export class TestApp {
  readonly name = "shop";
  /** Also a name that no other test gives to a cluster-scoped object. */
  readonly namespace = `t-${randomUUID().slice(0, 8)}`;
  /** An API group of this test's own. */
  readonly group = `${this.namespace}.example.com`;
  /** Of the run that was started last. */
  events: SyncEvent[] = [];
  client!: Client;
  readonly admin: Cluster;
  readonly #cleanUps: (() => unknown)[] = [];
  readonly #ending = new AbortController();
  readonly #runs: Promise<unknown>[] = [];

  constructor(admin: Cluster) {
    this.admin = admin;
  }

  async open() {
    this.client = await this.connect();
    await this.create(namespace(this.namespace));
    // Until its controller has made this account, the namespace takes no pod.
    await this.find("ServiceAccount/default");
  }

  /** The namespace stays: deleting it is much work for a control plane that is thrown away. */
  async close() {
    this.#ending.abort();
    await Promise.allSettled(this.#runs);
    for (const cleanUp of this.#cleanUps.reverse()) await cleanUp();
  }

  afterwards(cleanUp: () => unknown) {
    this.#cleanUps.push(cleanUp);
  }

  async connect(options: ClientOptions = {}) {
    const client = await connect({ kubeconfig: inject("kubeconfig"), ...options });
    this.afterwards(() => client.close());
    return client;
  }

  /** A client whose requests the test can see and break. */
  async proxied(options: ClientOptions = {}) {
    const proxy = await startProxy(inject("kubeconfig"));
    this.afterwards(() => proxy.close());
    return { proxy, client: await this.connect({ ...options, kubeconfig: proxy.kubeconfig }) };
  }

  /** The name of a new user with just these rights in the namespace, for `connect({ as })`. */
  async user(granted: object[]) {
    const name = `user-${randomUUID().slice(0, 8)}`;
    await this.create(...grant(name, { kind: "User", name }, granted));
    await this.authorized(name, granted[0]);
    return name;
  }

  /** Waits until the authorizer, which reads from a cache, grants this rule. */
  async authorized(user: string, { verbs, apiGroups, resources, resourceNames }: Record<string, string[]>) {
    const asked = { verb: verbs[0], group: apiGroups[0], resource: resources[0], name: resourceNames?.[0] };
    const spec = { user, resourceAttributes: { ...asked, namespace: this.namespace } };
    const review = { ...object("authorization.k8s.io/v1", "SubjectAccessReview", "", { spec }), metadata: {} };
    const api = await this.#api(review.kind);
    await eventually(async () => expect((await this.admin.create(api, review)).status.allowed).toBe(true));
  }

  /** Resolves with any outcome. */
  trySync(objects: readonly object[], { client = this.client, ...options }: Partial<SyncOptions> & Through = {}) {
    return this.#run(client.sync({ manifests: manifestsOf(objects), settle: 0, ...this.#optionsFor(options) }));
  }

  /** Fails the test unless the sync succeeds. */
  async sync(objects: readonly object[], options: Partial<SyncOptions> & Through = {}) {
    const result = await this.trySync(objects, options);
    expect(result.outcome, result.message).toBe("succeeded");
    return result;
  }

  delete({ client = this.client, ...options }: Partial<DeleteOptions> & Through = {}) {
    return this.#run(client.delete(this.#optionsFor(options)));
  }

  status(client = this.client) {
    return client.status({ name: this.name, namespace: this.namespace });
  }

  /** The plan of the run that was started last. */
  get plan() {
    return this.events.find((event) => event.type === "started").plan;
  }

  /** What the last run has told of an object so far, oldest first. */
  told(id: string) {
    return this.events.flatMap((event) =>
      event.type === "object" && formatRef(event.object.ref) === id ? event.object : [],
    );
  }

  /** Waits until the last run's latest verdict on an object has this state or reason. */
  reaches(id: string, stateOrReason: string) {
    return eventually(() => {
      const { state, reason } = this.told(id).at(-1)?.verdict ?? {};
      expect([state, reason]).toContain(stateOrReason);
    });
  }

  async create(...objects: KubeObject[]) {
    for (const each of objects) {
      const api = await this.#api(each.kind, each.apiVersion);
      const metadata = { ...(api.namespaced && { namespace: this.namespace }), ...each.metadata };
      await this.admin.create(api, { ...each, metadata }, { fieldManager: "someone-else" });
    }
  }

  async get(id: string, namespace = this.namespace) {
    return this.admin.get(await this.#address(id, namespace));
  }

  /** Waits for the object to exist. */
  find(id: string) {
    return eventually(async () => (await this.get(id)) ?? expect.fail(`${id} does not exist`));
  }

  async list(kind: string, labelSelector?: string) {
    return (await this.admin.list({ api: await this.#api(kind), namespace: this.namespace, labelSelector })).items;
  }

  async patch(id: string, patch: object, subresource?: string, fieldManager = "someone-else") {
    return this.admin.patch(await this.#address(id), "merge", patch, { fieldManager, subresource });
  }

  async remove(id: string) {
    await this.admin.delete(await this.#address(id), { propagation: "Background" });
  }

  /** Lets the `GATED` pods of the workload with this name start, once there is one. */
  async release(name: string) {
    const gated = await eventually(async () => {
      const pods = (await this.list("Pod", `app=${name}`)).filter(({ spec }) => spec.schedulingGates);
      return pods.length > 0 ? pods : expect.fail(`${name} has no gated pod`);
    });
    for (const { metadata } of gated) await this.patch(`Pod/${metadata.name}`, { spec: { schedulingGates: null } });
  }

  #optionsFor<T extends Partial<DeleteOptions>>(options: T) {
    const events: SyncEvent[] = [];
    this.events = events;
    const onEvent = (event: SyncEvent) => {
      events.push(event);
      options.onEvent?.(event);
    };
    const signal = AbortSignal.any([this.#ending.signal, ...(options.signal ? [options.signal] : [])]);
    // Shorter than a test's limit, so that a hang says what it waits for.
    return { name: this.name, namespace: this.namespace, timeout: 60_000, ...options, onEvent, signal };
  }

  /** A test may await a run late, or never. */
  #run<T>(running: Promise<T>) {
    this.#runs.push(running.catch(() => undefined));
    return running;
  }

  async #api(kind: string, apiVersion = "") {
    const find = async (refresh: boolean) => {
      const catalog = await this.admin.readCatalog({ refresh });
      const [group, version] = apiVersion.split("/");
      return version ? catalog.find({ group, kind }, version) : catalog.findByName(kind);
    };
    return (await find(false)) ?? eventually(async () => (await find(true)) ?? expect.fail(`${kind} is not served`));
  }

  async #address(id: string, namespace = this.namespace) {
    const [kind, name] = id.split("/");
    const api = await this.#api(kind);
    return { api, name, namespace: api.namespaced ? namespace : undefined };
  }
}
