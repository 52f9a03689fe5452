import type { Cluster } from "../../cluster/cluster.ts";
import { NODES } from "../apis.ts";
import { timestamp } from "../timing.ts";
import { HOST_IP } from "./status.ts";

export const NODE_NAME = "sandbox";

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

export async function registerNode(cluster: Cluster, kubeletPort: number): Promise<void> {
  const now = timestamp(Date.now());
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
      kubeletVersion: await cluster.version(),
      operatingSystem: "linux",
      architecture: "amd64",
      osImage: "Fairlead sandbox (simulated: no container runs)",
      containerRuntimeVersion: "simulated://0",
    },
  };
  const node = { apiVersion: "v1", kind: "Node", metadata: { name: NODE_NAME, labels: LABELS }, status };
  await cluster.create(NODES, node, { fieldManager: "kubelet" });
}
