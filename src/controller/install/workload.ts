/** The pods of an installed component, and what stands in front of them. */
import { FairleadError } from "../../core/errors.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Component } from "./components.ts";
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

const RENDERER = "render-server";
/** The only volumes that a component and its render server both have. The second keeps decrypted text off the disk. */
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
function buildPodAnnotations(main: string, others: readonly string[]): Record<string, string> {
  return {
    "kubectl.kubernetes.io/default-container": main,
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

export interface WorkloadOptions {
  /** The namespace that it runs in. */
  readonly home: string;
  readonly image: string;
  /** Added to the flags that the pod's layout calls for. */
  readonly flags: readonly string[];
  readonly plugins?: { readonly sidecars: Sidecars; readonly argocdImage: string };
}

const buildLabels = ({ name }: Component) => ({ "app.kubernetes.io/name": name });

/** Builds what runs a component. Each of them renders sources, so each pod has a render server and the plugins. */
export function buildWorkload(component: Component, options: WorkloadOptions): KubeObject[] {
  const { home, image, plugins } = options;
  const labels = buildLabels(component);
  const selector = { matchLabels: labels };
  const metadata = { name: component.name, namespace: home, labels };
  const parts = plugins ? buildSidecarParts(plugins.sidecars, plugins.argocdImage, RESTRICTED) : NO_SIDECARS;
  const others = [RENDERER, ...[...parts.containers, ...parts.initContainers].map(getName)];
  const twice = [component.command, ...others].find((name, index, all) => all.indexOf(name) < index);
  if (twice) throw new FairleadError("input", `More than one of the pod's containers is called ${twice}.`);
  const spec = buildPodSpec(
    component,
    [buildMainContainer(component, options, parts), buildRenderServer(image)],
    parts,
  );
  const template = { metadata: { labels, annotations: buildPodAnnotations(component.command, others) }, spec };
  const ports = [{ name: PORT.name, port: 80, targetPort: PORT.name }];
  const disruptions = { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" };
  // A webhook or a viewer may come from outside the cluster, and repositories and clusters may be anywhere.
  const ingress = [{ ports: [{ protocol: "TCP", port: PORT.containerPort }] }];
  const traffic = { podSelector: selector, policyTypes: ["Ingress"], ingress };
  return [
    { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec: traffic },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports } },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: disruptions },
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector, template } },
  ];
}

function buildPodSpec(component: Component, containers: readonly object[], sidecars: SidecarParts): object {
  const { initContainers, imagePullSecrets } = sidecars;
  const user = sidecars.containers.length > 0 ? SIDECAR_USER : USER.id;
  const spread = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "ScheduleAnyway" };
  return {
    serviceAccountName: component.name,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: user,
      runAsGroup: user,
      seccompProfile: { type: "RuntimeDefault" },
    },
    topologySpreadConstraints: [{ ...spread, labelSelector: { matchLabels: buildLabels(component) } }],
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

function buildMainContainer(
  { command, readinessPath }: Component,
  { image, flags }: WorkloadOptions,
  { socketMounts }: SidecarParts,
): object {
  const sockets = socketMounts.length > 0 ? [`--plugin-sockets=${SOCKET_FOLDERS}`] : [];
  const probe = (path: string) => ({ httpGet: { path, port: PORT.name }, timeoutSeconds: 5 });
  return {
    name: command,
    image,
    args: [command, ...flags, `--listen=:${PORT.containerPort}`, `--render-server=${SHARED.mountPath}`, ...sockets],
    ports: [PORT],
    readinessProbe: { ...probe(readinessPath), periodSeconds: 5 },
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
