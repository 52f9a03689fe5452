/** The simulated node's I/O: it registers the Node, serves logs and reports the status of pods. */

import { once } from "node:events";
import { createServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import type { Pod } from "../../core/built-in-types.ts";
import { getFields, toJson } from "../../core/json.ts";
import { formatTimestamp } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { CONFIG_MAPS, NAMESPACES, NODES, PODS, SECRETS, toObjectAddress } from "../../kube/endpoints.ts";
import { keepWatching, NEVER, type ObjectReconciler, reconcileEach, type Simulation } from "../simulation.ts";
import { type ConfigKeys, type ConfigLookup, type ConfigRef, getConfigRefs } from "./config.ts";
import { advancePod, createPodState, getContainerState, getPodContainers, needsConfig, type PodState } from "./pod.ts";
import { type ContainerState, getRunOutput } from "./state.ts";
import { buildPodStatus, HOST_IP, type PodStatus } from "./status.ts";

const NODE_NAME = "sandbox";

const LABELS = {
  "kubernetes.io/hostname": NODE_NAME,
  "kubernetes.io/os": "linux",
  "kubernetes.io/arch": "amd64",
  "beta.kubernetes.io/os": "linux",
  "beta.kubernetes.io/arch": "amd64",
  "node.kubernetes.io/instance-type": "sandbox",
  "topology.kubernetes.io/region": "sandbox",
  "topology.kubernetes.io/zone": "sandbox-a",
};

const CAPACITY = { cpu: "64", memory: "256Gi", "ephemeral-storage": "1Ti", pods: "10000" };

const CONDITIONS = [
  ["MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"],
  ["DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
  ["PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"],
  ["Ready", "True", "KubeletReady", "kubelet is posting ready status"],
];

async function registerNode(cluster: Cluster, kubeletPort: number): Promise<void> {
  const now = formatTimestamp(Date.now());
  const times = { lastHeartbeatTime: now, lastTransitionTime: now };
  const status = {
    capacity: CAPACITY,
    allocatable: CAPACITY,
    conditions: CONDITIONS.map(([type, status, reason, message]) => ({ type, status, reason, message, ...times })),
    addresses: [
      { type: "InternalIP", address: HOST_IP },
      { type: "Hostname", address: NODE_NAME },
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
    nodeInfo: {
      kubeletVersion: await cluster.readVersion(),
      operatingSystem: "linux",
      architecture: "amd64",
      osImage: "Fairlead sandbox (simulated: no container runs)",
      containerRuntimeVersion: "simulated://0",
    },
  };
  const node = { apiVersion: "v1", kind: "Node", metadata: { name: NODE_NAME, labels: LABELS }, status };
  await cluster.create(NODES, node, { fieldManager: "kubelet" });
}

function parseLogRequest(url: string) {
  const [, namespace, pod, container, search] = /^\/containerLogs\/([^/]+)\/([^/]+)\/([^/?]+)(\?.*)?$/.exec(url) ?? [];
  if (!namespace || !pod || !container) return undefined;
  const query = new URLSearchParams(search);
  const tailLines = query.has("tailLines") ? Number(query.get("tailLines")) : undefined;
  return { namespace, pod, container, previous: query.get("previous") === "true", tailLines };
}

type LogRequest = NonNullable<ReturnType<typeof parseLogRequest>>;

const WAITING_FOR: Readonly<Record<string, string>> = {
  ErrImagePull: "image can't be pulled",
  ImagePullBackOff: "trying and failing to pull image",
};

/** As on a kubelet, a container that waits to restart gives its last run's log, whether or not `previous` is set. */
export function answerLogRequest(
  request: LogRequest,
  life: ContainerState | undefined,
): { status: number; text: string } {
  const { pod, container, previous, tailLines } = request;
  const subject = `container "${container}" in pod "${pod}"`;
  if (!life) return { status: 400, text: `${subject} is not available` };
  const { state } = life;
  const run = previous || state.is === "waiting" ? life.previous : state.run;
  if (!run) {
    if (previous || state.is !== "waiting") return { status: 400, text: `previous terminated ${subject} not found` };
    return { status: 400, text: `${subject} is waiting to start: ${WAITING_FOR[state.reason] ?? state.reason}` };
  }
  const lines = getRunOutput(run, previous || state.is !== "running");
  const tail = lines.slice(Math.max(lines.length - (tailLines ?? lines.length), 0));
  return { status: 200, text: tail.map((line) => `${line}\n`).join("") };
}

/** Serves the one route of a kubelet that `pods/log` needs, and resolves with its port. */
async function serveLogs(
  certificate: ServerOptions,
  find: (request: LogRequest) => ContainerState | undefined,
  signal: AbortSignal,
): Promise<number> {
  const server = createServer(certificate, ({ url = "" }, response) => {
    const request = parseLogRequest(url);
    const { status, text } = request
      ? answerLogRequest(request, find(request))
      : { status: 404, text: "The sandbox's node runs no container, and serves only logs" };
    response.writeHead(status, { "content-type": "text/plain" }).end(text);
  });
  server.listen({ host: HOST_IP, port: 0, signal });
  signal.addEventListener("abort", () => server.closeAllConnections());
  await once(server, "listening", { signal });
  return (server.address() as AddressInfo).port;
}

/** Starts the simulated node. `advancePod` decides everything. */
export async function startKubelet(simulation: Simulation, certificate: ServerOptions): Promise<void> {
  const { cluster, backoffScale, signal, createRecorder } = simulation;
  const podsByUid = new Map<string, { readonly pod: Pod; readonly life: PodState }>();
  // When each milestone was first reached, by namespace: tests that share a sandbox and an image do not share a clock.
  const allMilestones = new Map<string, Map<string, number>>();

  function createReconciler(first: Pod): ObjectReconciler<Pod> {
    const { uid = "", namespace = "" } = first.metadata;
    const record = createRecorder(first, "kubelet", NODE_NAME);
    const milestones = allMilestones.get(namespace) ?? new Map<string, number>();
    allMilestones.set(namespace, milestones);
    let life = createPodState(Date.now());
    let reported: PodStatus | undefined;
    let released = false;

    return async (pod) => {
      if (released) return NEVER;
      const now = Date.now();
      const config = await readConfig(cluster, namespace, needsConfig(pod, life, now) ? getConfigRefs(pod) : []);
      const step = advancePod(pod, life, { now, backoffScale, config, firstTime: (key) => milestones.get(key) });
      life = step.life;
      podsByUid.set(uid, { pod, life });
      for (const key of step.milestones) if (!milestones.has(key)) milestones.set(key, now);
      record(...step.events);

      const status = buildPodStatus(pod, life, reported ?? pod.status, now);
      if (toJson(status) !== toJson(reported)) await writeStatus(cluster, pod, status);
      reported = status;
      if (pod.metadata.deletionTimestamp) {
        await cluster.delete(toObjectAddress(PODS, pod), { uid, gracePeriodSeconds: 0 });
        released = true;
      }
      return life.dueAt;
    };
  }

  function findContainer(request: LogRequest): ContainerState | undefined {
    const found = [...podsByUid.values()].findLast(
      ({ pod }) => pod.metadata.namespace === request.namespace && pod.metadata.name === request.pod,
    );
    const slot = found && getPodContainers(found.pod).find(({ container }) => container.name === request.container);
    return found && slot && getContainerState(found.life, slot);
  }

  await registerNode(cluster, await serveLogs(certificate, findContainer, signal));
  const ownPods = { api: PODS, fieldSelector: `spec.nodeName=${NODE_NAME}` };
  reconcileEach(simulation, ownPods, createReconciler, (uid) => podsByUid.delete(uid));
  void keepWatching(simulation, { api: NAMESPACES }, (event) => {
    if (event.type === "deleted") allMilestones.delete(event.object.metadata.name ?? "");
  });
}

async function readConfig(cluster: Cluster, namespace: string, refs: readonly ConfigRef[]): Promise<ConfigLookup> {
  const toKey = ({ kind, name }: ConfigRef) => `${kind}/${name}`;
  const found = new Map<string, ConfigKeys>();
  const distinct = new Map(refs.map((ref) => [toKey(ref), ref]));
  const reads = [...distinct].map(async ([key, { kind, name }]) => {
    const object = await cluster.get({ api: kind === "Secret" ? SECRETS : CONFIG_MAPS, namespace, name });
    const getKeys = (field: string) => Object.keys(getFields(object, field));
    if (object) found.set(key, { data: getKeys("data"), binaryData: getKeys("binaryData") });
  });
  await Promise.all(reads);
  return (ref) => found.get(toKey(ref));
}

/** Conditions merge by type, which keeps those that others own. The UID keeps the write off a namesake. */
async function writeStatus(cluster: Cluster, pod: Pod, status: PodStatus): Promise<void> {
  const conditions = status.conditions?.map((condition) => ({ reason: null, message: null, ...condition }));
  const patch = { metadata: { uid: pod.metadata.uid }, status: { ...status, conditions } };
  const options = { subresource: "status", fieldManager: "kubelet" } as const;
  await cluster.patch(toObjectAddress(PODS, pod), "strategic", patch, options);
}
