import { textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { unlessAborted } from "./abort.ts";
import type { Access } from "./access.ts";
import { ApiError, hasStatus } from "./api-error.ts";
import { type Call, Caller } from "./caller.ts";
import type { Cluster, LogOptions } from "./cluster.ts";
import { Discovery } from "./discovery.ts";
import { readText } from "./http/message.ts";
import { list } from "./list.ts";
import { objectPath } from "./paths.ts";
import { DEFAULT_TIMING, type Timing } from "./timing.ts";
import type { WarningListener } from "./warnings.ts";
import { watch } from "./watch.ts";
import { applyCall, createCall, deleteCall, patchCall, updateCall } from "./writes.ts";

const PODS = { group: "", version: "v1", kind: "Pod", plural: "pods" };
/** In milliseconds. A busy kubelet takes over a second, and a node that is down must not hold a verdict for long. */
const LOG_TIMEOUT = 3000;

export interface OpenOptions {
  /** Takes each of the server's warnings once. */
  readonly onWarning?: WarningListener;
  readonly timing?: Partial<Timing>;
}

/** A cluster from its address and credentials. Nothing is sent until the first call. */
export function openCluster(access: Access, { onWarning = () => {}, timing }: OpenOptions = {}): Cluster {
  const caller = new Caller(access, { ...DEFAULT_TIMING, ...timing }, onWarning);
  const discovery = new Discovery(caller);
  const objectFrom = async (call: Call) => checkObject((await caller.json(call)).body);
  return {
    server: access.server,
    namespace: access.namespace || "default",
    rehearsal: access.rehearsal ?? false,
    now: () => caller.now(),
    async version({ signal } = {}) {
      const { body } = await caller.json({ method: "GET", path: "/version", signal });
      return textAt(body, "gitVersion") ?? "";
    },
    catalog: ({ refresh, maxAge, signal } = {}) =>
      caller.explainTimeout(unlessAborted(discovery.catalog(refresh, maxAge), signal), signal),
    get: async (address, { signal, urgent } = {}) =>
      unlessAbsent(objectFrom({ method: "GET", path: objectPath(address), signal, urgent })),
    list: (collection, options) => list(caller, collection, options),
    watch: (collection, listener, signal) => watch(caller, collection, listener, signal),
    async apply(api, object, options = {}) {
      const { status, body } = await caller.json(applyCall(api, object, options));
      return { object: checkObject(body), created: status === 201 };
    },
    create: async (api, object, options = {}) => objectFrom(createCall(api, object, options)),
    update: async (api, object, options = {}) => objectFrom(updateCall(api, object, options)),
    patch: async (address, type, patch, options = {}) => objectFrom(patchCall(address, type, patch, options)),
    delete: async (address, options = {}) =>
      (await unlessAbsent(objectFrom(deleteCall(address, options)))) !== undefined,
    logs: async (namespace, pod, options) => caller.send(logCall(namespace, pod, options), readText),
    close: () => caller.close(),
  };
}

function logCall(namespace: string, name: string, { container, previous, tailLines, signal }: LogOptions): Call {
  const path = objectPath({ api: PODS, namespace, name }, "log", { container, previous, tailLines });
  return { method: "GET", path, accept: "*/*", signal, urgent: true, retry: "never", timeout: LOG_TIMEOUT };
}

/** A gateway's own answer, which says nothing of the object. It counts as an outage, and so is tried again by a run. */
function strayAnswer(what: string): ApiError {
  return new ApiError(502, "BadGateway", `something other than the API server answered with ${what}`);
}

function checkObject(body: unknown): KubeObject {
  if (textAt(body, "kind") === undefined) throw strayAnswer("JSON that is no Kubernetes object");
  return body as KubeObject;
}

async function unlessAbsent<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    if (error.reason === "") throw strayAnswer("status 404");
    return undefined;
  }
}
