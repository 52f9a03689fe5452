import { CONTROLLER } from "../../application/names.ts";
import type { KubeObject } from "../../resource/object.ts";

const PORT = { name: "http", containerPort: 8080 };
/** The image's user. ssh runs only as one that /etc/passwd knows. */
const USER = { id: 1000, home: "/home/node" };
const LABELS = { "app.kubernetes.io/name": CONTROLLER };
const SELECTOR = { matchLabels: LABELS };

/** What runs the controller in `home`. */
export function workloadOf(home: string, others: readonly string[], image: string): KubeObject[] {
  const metadata = { name: CONTROLLER, namespace: home, labels: LABELS };
  const template = { metadata: { labels: LABELS }, spec: podOf(containerOf([home, ...others], image)) };
  const ports = [{ name: PORT.name, port: 80, targetPort: PORT.name }];
  const disruptions = { selector: SELECTOR, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" };
  return [
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: LABELS, ports } },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: disruptions },
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector: SELECTOR, template } },
  ];
}

function podOf(container: object): object {
  const spread = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "ScheduleAnyway" };
  return {
    serviceAccountName: CONTROLLER,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER.id,
      runAsGroup: USER.id,
      seccompProfile: { type: "RuntimeDefault" },
    },
    topologySpreadConstraints: [{ ...spread, labelSelector: SELECTOR }],
    containers: [container],
    volumes: [
      { name: "tmp", emptyDir: {} },
      { name: "home", emptyDir: {} },
    ],
  };
}

function containerOf(namespaces: readonly string[], image: string): object {
  const probe = (path: string) => ({ httpGet: { path, port: PORT.name }, timeoutSeconds: 5 });
  return {
    name: "controller",
    image,
    args: ["controller", `--namespace=${namespaces.join(",")}`, `--listen=:${PORT.containerPort}`],
    ports: [PORT],
    readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
    livenessProbe: { ...probe("/healthz"), periodSeconds: 10, failureThreshold: 6 },
    // The limit leaves room for the programs that render.
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "2Gi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: [
      { name: "tmp", mountPath: "/tmp" },
      { name: "home", mountPath: USER.home },
    ],
  };
}
