/** The installed controller's pods, and what stands in front of them. */
import { CONTROLLER } from "../../argo/api/names.ts";
import { FairleadError } from "../../core/errors.ts";
import type { KubeObject } from "../../core/object.ts";
import {
  buildSidecarParts,
  getName,
  SIDECAR_USER,
  type SidecarParts,
  type Sidecars,
  SOCKET_FOLDERS,
} from "./sidecars.ts";

const PORT = { name: "http", containerPort: 8080 };
/** The image's user. ssh runs only as one that /etc/passwd knows, so the image has the sidecars' user too. */
const USER = { id: 1000, home: "/home/node" };
const LABELS = { "app.kubernetes.io/name": CONTROLLER };
const SELECTOR = { matchLabels: LABELS };

const RENDERER = "render-server";
/** The only volumes that the controller and the render server both have. The second keeps decrypted text off the disk. */
const SHARED = { name: "sources", mountPath: "/var/lib/fairlead" };
const MEMORY = { name: "memory", mountPath: `${SHARED.mountPath}/memory` };

const NO_SIDECARS: SidecarParts = {
  containers: [],
  initContainers: [],
  volumes: [],
  socketMounts: [],
  imagePullSecrets: [],
};

/** Keeps the webhooks of EKS and AKS from giving the pod's cloud identity to the containers of these names. */
function buildPodAnnotations(others: readonly string[]): Record<string, string> {
  return {
    "kubectl.kubernetes.io/default-container": "controller",
    "eks.amazonaws.com/skip-containers": others.join(","),
    "azure.workload.identity/skip-containers": others.join(";"),
  };
}

/** What Kubernetes would mount in every container, were it not told to leave the token out. */
const TOKEN_SOURCES = [
  { serviceAccountToken: { path: "token", expirationSeconds: 3607 } },
  { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
  { downwardAPI: { items: [{ path: "namespace", fieldRef: { apiVersion: "v1", fieldPath: "metadata.namespace" } }] } },
];

const RESTRICTED = { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } };

/** What runs the controller in `home`. `flags` are added to its own. */
export function buildWorkload(
  home: string,
  image: string,
  flags: readonly string[],
  plugins?: { readonly sidecars: Sidecars; readonly argocdImage: string },
): KubeObject[] {
  const metadata = { name: CONTROLLER, namespace: home, labels: LABELS };
  const parts = plugins ? buildSidecarParts(plugins.sidecars, plugins.argocdImage, RESTRICTED) : NO_SIDECARS;
  const others = [RENDERER, ...[...parts.containers, ...parts.initContainers].map(getName)];
  const twice = ["controller", ...others].find((name, index, all) => all.indexOf(name) < index);
  if (twice) throw new FairleadError("input", `More than one of the pod's containers is called ${twice}.`);
  const spec = buildPodSpec([buildController(image, flags, parts), buildRenderServer(image)], parts);
  const template = { metadata: { labels: LABELS, annotations: buildPodAnnotations(others) }, spec };
  const ports = [{ name: PORT.name, port: 80, targetPort: PORT.name }];
  const disruptions = { selector: SELECTOR, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" };
  // A webhook may come from outside the cluster, and repositories and clusters may be anywhere.
  const ingress = [{ ports: [{ protocol: "TCP", port: PORT.containerPort }] }];
  const traffic = { podSelector: SELECTOR, policyTypes: ["Ingress"], ingress };
  return [
    { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec: traffic },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: LABELS, ports } },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: disruptions },
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector: SELECTOR, template } },
  ];
}

function buildPodSpec(containers: readonly object[], sidecars: SidecarParts): object {
  const { initContainers, imagePullSecrets } = sidecars;
  const user = sidecars.containers.length > 0 ? SIDECAR_USER : USER.id;
  const spread = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "ScheduleAnyway" };
  return {
    serviceAccountName: CONTROLLER,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: user,
      runAsGroup: user,
      seccompProfile: { type: "RuntimeDefault" },
    },
    topologySpreadConstraints: [{ ...spread, labelSelector: SELECTOR }],
    ...(imagePullSecrets.length > 0 && { imagePullSecrets }),
    ...(initContainers.length > 0 && { initContainers }),
    containers: [...containers, ...sidecars.containers],
    volumes: [
      { name: "tmp", emptyDir: {} },
      { name: "home", emptyDir: {} },
      { name: SHARED.name, emptyDir: {} },
      { name: MEMORY.name, emptyDir: { medium: "Memory" } },
      { name: "shm", emptyDir: { medium: "Memory" } },
      { name: "token", projected: { sources: TOKEN_SOURCES } },
      ...sidecars.volumes,
    ],
  };
}

function buildController(image: string, flags: readonly string[], { socketMounts }: SidecarParts): object {
  const sockets = socketMounts.length > 0 ? [`--plugin-sockets=${SOCKET_FOLDERS}`] : [];
  const probe = (path: string) => ({ httpGet: { path, port: PORT.name }, timeoutSeconds: 5 });
  return {
    name: "controller",
    image,
    args: [
      "controller",
      ...flags,
      `--listen=:${PORT.containerPort}`,
      `--render-server=${SHARED.mountPath}`,
      ...sockets,
    ],
    ports: [PORT],
    readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
    livenessProbe: { ...probe("/healthz"), periodSeconds: 10, failureThreshold: 6 },
    // The limit leaves room for the programs that fetch.
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "2Gi" } },
    securityContext: RESTRICTED,
    volumeMounts: [
      { name: "tmp", mountPath: "/tmp" },
      { name: "home", mountPath: USER.home },
      SHARED,
      MEMORY,
      // Keys for sops pass through it, and the pod's own is shared by all its containers.
      { name: "shm", mountPath: "/dev/shm" },
      { name: "token", mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true },
      ...socketMounts,
    ],
  };
}

function buildRenderServer(image: string): object {
  return {
    name: RENDERER,
    image,
    args: ["render-server", SHARED.mountPath],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "2Gi" } },
    securityContext: RESTRICTED,
    volumeMounts: [SHARED, MEMORY],
  };
}
