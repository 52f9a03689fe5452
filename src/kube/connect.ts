/** Makes a `Cluster` from a kubeconfig, or from an address and credentials. */

import { raceAbort } from "../core/abort.ts";
import { getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import type { Cluster, ConnectOptions } from "./cluster.ts";
import { DiscoveryClient } from "./discovery.ts";
import { PODS } from "./endpoints.ts";
import { ApiError, hasStatus } from "./errors.ts";
import { readText } from "./http/message.ts";
import { loadRestConfig } from "./kubeconfig/resolve.ts";
import { listCollection, watchCollection } from "./list-watch.ts";
import {
  buildApplyRequest,
  buildCreateRequest,
  buildDeleteRequest,
  buildPatchRequest,
  buildUpdateRequest,
  toObjectPath,
} from "./requests.ts";
import { type ApiRequest, RestClient, type WarningListener } from "./rest-client.ts";
import type { RestConfig } from "./rest-config.ts";
import { type ClientTiming, DEFAULT_TIMING } from "./retry.ts";

/** In milliseconds. A busy kubelet takes over a second, and a node that is down must not hold a verdict for long. */
const LOG_TIMEOUT = 3000;

export interface OpenClusterOptions {
  /** Takes each of the server's warnings once. */
  readonly onWarning?: WarningListener;
  readonly timing?: Partial<ClientTiming>;
}

/** A cluster from its address and credentials. Nothing is sent until the first call. */
export function openCluster(config: RestConfig, { onWarning = () => {}, timing }: OpenClusterOptions = {}): Cluster {
  const client = new RestClient(config, { ...DEFAULT_TIMING, ...timing }, onWarning);
  const discovery = new DiscoveryClient(client);
  const objectFrom = async (call: ApiRequest) => checkObject((await client.fetchJson(call)).body);
  return {
    server: config.server,
    namespace: config.namespace || "default",
    rehearsal: config.rehearsal ?? false,
    now: () => client.now(),
    async readVersion({ signal } = {}) {
      const { body } = await client.fetchJson({ method: "GET", path: "/version", signal });
      return getText(body, "gitVersion") ?? "";
    },
    readCatalog: ({ refresh, maxAge, signal } = {}) =>
      client.explainTimeout(raceAbort(discovery.readCatalog(refresh, maxAge), signal), signal),
    get: async (address, { signal, urgent } = {}) =>
      ignoreNotFound(objectFrom({ method: "GET", path: toObjectPath(address), signal, urgent })),
    list: (collection, options) => listCollection(client, collection, options),
    watch: (collection, listener, signal) => watchCollection(client, collection, listener, signal),
    async apply(api, object, options = {}) {
      const { status, body } = await client.fetchJson(buildApplyRequest(api, object, options));
      return { object: checkObject(body), created: status === 201 };
    },
    create: async (api, object, options = {}) => objectFrom(buildCreateRequest(api, object, options)),
    update: async (api, object, options = {}) => objectFrom(buildUpdateRequest(api, object, options)),
    patch: async (address, type, patch, options = {}) => objectFrom(buildPatchRequest(address, type, patch, options)),
    delete: async (address, options = {}) =>
      (await ignoreNotFound(objectFrom(buildDeleteRequest(address, options)))) !== undefined,
    async readLogs(namespace, name, { container, previous, tailLines, signal }) {
      const path = toObjectPath({ api: PODS, namespace, name }, "log", { container, previous, tailLines });
      const limits = { urgent: true, retry: "never", timeout: LOG_TIMEOUT } as const;
      return client.send({ method: "GET", path, accept: "*/*", signal, ...limits }, readText);
    },
    close: () => client.close(),
  };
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
