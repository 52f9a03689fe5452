/** Makes a `Cluster` from a kubeconfig, or from an address and credentials. */

import { raceAbort } from "../core/abort.ts";
import { escapeUnicode, getText, toUnsortedJson } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { LONGEST_TIMER } from "../core/units.ts";
import type { Cluster, ConnectOptions, PatchType, WriteOptions } from "./cluster.ts";
import { createCatalogReader } from "./discovery.ts";
import { PODS, toObjectAddress } from "./endpoints.ts";
import { ApiError, hasStatus } from "./errors.ts";
import { readChunks, readText, splitLines } from "./http/message.ts";
import { loadRestConfig } from "./kubeconfig/resolve.ts";
import { listCollection, watchCollection } from "./list-watch.ts";
import { toCollectionPath, toObjectPath } from "./paths.ts";
import { type ApiRequest, RestClient, type WarningListener } from "./rest-client.ts";
import type { RestConfig } from "./rest-config.ts";
import { type ClientTiming, DEFAULT_TIMING } from "./retry.ts";

/** In milliseconds. A busy kubelet takes over a second, and a node that is down must not hold a verdict for long. */
const LOG_TIMEOUT = 3000;

const PATCH_TYPES: Readonly<Record<PatchType, string>> = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
};

/** Characters that YAML refuses or takes for line breaks. The server reads an apply as YAML. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export interface OpenClusterOptions {
  /** Takes each of the server's warnings once. */
  readonly onWarning?: WarningListener;
  readonly timing?: Partial<ClientTiming>;
  /** Whether the handshake begins at once, for a caller that has other work to do before its first call. */
  readonly dialsEarly?: boolean;
}

/** A cluster from its address and credentials. Nothing is sent until the first call. */
export function openCluster(config: RestConfig, options: OpenClusterOptions = {}): Cluster {
  const { onWarning = () => {}, timing, dialsEarly } = options;
  const client = new RestClient(config, { ...DEFAULT_TIMING, ...timing }, onWarning);
  if (dialsEarly) client.dialEarly();
  const readCatalog = createCatalogReader(client);
  const fetchObject = async (call: ApiRequest, { signal, urgent, onWarning }: WriteOptions) =>
    checkObject((await client.fetchJson({ ...call, signal, urgent, onWarning })).body);
  return {
    server: config.server,
    namespace: config.namespace || "default",
    rehearsal: config.rehearsal ?? false,
    now: () => client.connection.clock.now(),
    async readVersion({ signal } = {}) {
      const { body } = await client.fetchJson({ method: "GET", path: "/version", signal });
      return getText(body, "gitVersion") ?? "";
    },
    readCatalog: ({ refresh, maxAge, signal } = {}) =>
      client.explainTimeout(raceAbort(readCatalog(refresh, maxAge), signal), signal),
    get: async (address, { signal, urgent } = {}) =>
      ignoreNotFound(fetchObject({ method: "GET", path: toObjectPath(address) }, { signal, urgent })),
    list: (collection, options) => listCollection(client, collection, options),
    watch: (collection, listener, signal, options) => watchCollection(client, collection, listener, signal, options),
    async apply(api, object, options = {}) {
      const { signal, urgent, onWarning, subresource, isRepeatable } = options;
      const path = toObjectPath(toObjectAddress(api, object), subresource, { force: true, ...toWriteQuery(options) });
      const encode = () => toUnsortedJson(object).replace(UNSAFE_IN_YAML, escapeUnicode);
      const body = { type: "application/apply-patch+yaml", encode };
      const retry = isRepeatable === false ? "if-unsent" : "always";
      const answer = await client.fetchJson({ method: "PATCH", path, retry, body, signal, urgent, onWarning });
      return { object: checkObject(answer.body), created: answer.status === 201 };
    },
    async create(api, object, options = {}) {
      const { subresource, isRepeatable, dryRun } = options;
      const [address, query] = [toObjectAddress(api, object), toWriteQuery(options)];
      const path = subresource ? toObjectPath(address, subresource, query) : toCollectionPath(address, query);
      // The server picks a new name each time, so a repeat after a lost reply would make a second object.
      const isUnnamed = !object.metadata.name && object.metadata.generateName;
      const retry = (isUnnamed || isRepeatable === false) && !dryRun ? "if-unsent" : "always";
      return fetchObject({ method: "POST", path, retry, body: toBody(object) }, options);
    },
    async update(api, object, options = {}) {
      const path = toObjectPath(toObjectAddress(api, object), options.subresource, toWriteQuery(options));
      return fetchObject({ method: "PUT", path, body: toBody(object) }, options);
    },
    async patch(address, type, patch, options = {}) {
      const path = toObjectPath(address, options.subresource, toWriteQuery(options));
      return fetchObject({ method: "PATCH", path, body: toBody(patch, PATCH_TYPES[type]) }, options);
    },
    async delete(address, options = {}) {
      const { uid, resourceVersion, propagation: propagationPolicy, gracePeriodSeconds } = options;
      const preconditions = uid || resourceVersion ? { uid, resourceVersion } : undefined;
      // When a delete has a body the server ignores its query, so the dry run must be asked for here.
      const dryRun = options.dryRun ? ["All"] : undefined;
      const body = toBody({ dryRun, preconditions, propagationPolicy, gracePeriodSeconds });
      const path = toObjectPath(address, options.subresource);
      return (await ignoreNotFound(fetchObject({ method: "DELETE", path, body }, options))) !== undefined;
    },
    async readLogs(namespace, name, { container, previous, tailLines, signal }) {
      const path = toObjectPath({ api: PODS, namespace, name }, "log", { container, previous, tailLines });
      const limits = { urgent: true, retry: "never", timeout: LOG_TIMEOUT } as const;
      return client.send({ method: "GET", path, accept: "*/*", signal, ...limits }, readText);
    },
    streamLogs(namespace, name, { signal, ...query }, onLine) {
      const path = toObjectPath({ api: PODS, namespace, name }, "log", { ...query, timestamps: true });
      const limits = { urgent: true, streaming: true, retry: "never", timeout: LONGEST_TIMER } as const;
      return client.send({ method: "GET", path, accept: "*/*", signal, ...limits }, async (response) => {
        for await (const line of splitLines(readChunks(response))) onLine(line);
      });
    },
    followOutages: (listener, signal) => client.connection.outages.follow(listener, signal),
    close: () => client.close(),
  };
}

function toWriteQuery({ fieldManager = "fairlead", fieldValidation = "Strict", dryRun }: WriteOptions) {
  return { fieldManager, fieldValidation, dryRun: dryRun ? "All" : undefined };
}

function toBody(value: unknown, type = "application/json"): ApiRequest["body"] {
  return { type, encode: () => toUnsortedJson(value) };
}

/** A gateway's own answer, which says nothing of the object. It counts as an outage, and so is tried again by a run. */
function toGatewayError(what: string): ApiError {
  return new ApiError(502, "BadGateway", `something other than the API server answered with ${what}`);
}

function checkObject(body: unknown): KubeObject {
  if (getText(body, "kind") === undefined) throw toGatewayError("JSON that is no Kubernetes object");
  return body as KubeObject;
}

async function ignoreNotFound<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    if (error.reason === "") throw toGatewayError("status 404");
    return undefined;
  }
}

/** The cluster that kubectl would use. Nothing is sent, and no credential plugin runs, until the first call. */
export async function connect(options: ConnectOptions & { onWarning?(message: string): void } = {}): Promise<Cluster> {
  return openCluster(await loadRestConfig(options), { onWarning: options.onWarning });
}
