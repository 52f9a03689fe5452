import { join } from "node:path";
import { SANDBOX_REGISTRY } from "../../../src/sandbox/node/image.ts";

export const NODE_NAME = "kubelet";
export const NODE_IP = "10.88.0.1";
export const POD_PREFIX_LENGTH = 16;
export const BRIDGE = "pods";
export const RUNTIME_SOCKET = "/run/containerd/containerd.sock";

const CRI = 'plugins."io.containerd.grpc.v1.cri"';

/** A user namespace has no cgroups, AppArmor or overlay mounts to rely on, and cannot lower an OOM score. */
function configureContainerd(home: string): string {
  return `version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd-opt"
[${CRI}]
sandbox_image = "${SANDBOX_REGISTRY}/pause:v1"
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[${CRI}.containerd]
snapshotter = "native"
[${CRI}.cni]
bin_dir = "${join(home, "bin")}"
conf_dir = "${join(home, "cni")}"
[${CRI}.registry]
config_path = "${join(home, "registries")}"
`;
}

function configureKubelet(home: string): object {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: `unix://${RUNTIME_SOCKET}`,
    // Only the control plane and the pods share its network.
    address: NODE_IP,
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    healthzPort: 0,
    // No name server runs, and with none named every pod would get a warning.
    clusterDNS: [NODE_IP],
    resolvConf: join(home, "resolv.conf"),
    volumePluginDir: "/var/lib/volume-plugins",
    // It has no say over the machine's cgroups, kernel parameters and firewall.
    featureGates: { KubeletInUserNamespace: true },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    // Neither a full machine nor a burst of pulls may change a test's verdict.
    localStorageCapacityIsolation: false,
    evictionHard: { "memory.available": "1Mi" },
    registryPullQPS: 0,
    serializeImagePulls: false,
    // Its cache of a ConfigMap must fill within a second, or a mount fails.
    configMapAndSecretChangeDetectionStrategy: "Get",
    maxPods: 250,
  };
}

const NETWORK = {
  cniVersion: "0.4.0",
  name: "pods",
  plugins: [
    {
      type: "bridge",
      bridge: BRIDGE,
      isGateway: true,
      ipam: { type: "host-local", subnet: `10.88.0.0/${POD_PREFIX_LENGTH}` },
    },
  ],
};

/** The files that containerd and the kubelet read, by their paths in the folder `home`. */
export function buildConfiguration(home: string, registry: string): Record<string, string> {
  return {
    "containerd.toml": configureContainerd(home),
    "kubelet.json": JSON.stringify(configureKubelet(home)),
    "cni/pods.conflist": JSON.stringify(NETWORK),
    "registries/_default/hosts.toml": `server = "${registry}"\n[host]\n`,
    "resolv.conf": "",
  };
}
