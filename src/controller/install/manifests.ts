/** The objects that run the controller in a cluster. */
import { APPLICATION_SETS, APPLICATIONS, CONTROLLER, DEFAULT_NAMESPACE, PROJECTS } from "../../argo/api/names.ts";
import { validateApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import type { KubeObject } from "../../core/object.ts";
import { CRDS } from "./crds.ts";

const RBAC = "rbac.authorization.k8s.io";
const READ = ["get", "list", "watch"];

const allow = (group: string, resources: string[], verbs: string[]) => ({ apiGroups: [group], resources, verbs });

const APPLICATION_RULES = [
  allow(APPLICATIONS.group, [APPLICATIONS.plural], [...READ, "create", "patch", "update", "delete"]),
  allow(
    APPLICATION_SETS.group,
    ["", "/status", "/finalizers"].map((part) => APPLICATION_SETS.plural + part),
    [...READ, "patch", "update"],
  ),
  allow("", ["events"], ["create"]),
  // Each Application's record and lock, and in the first namespace the credentials and the replicas' Leases too.
  allow("", ["secrets"], [...READ, "create", "patch", "update", "delete"]),
  allow("coordination.k8s.io", ["leases"], [...READ, "create", "patch", "update", "delete"]),
];

const SETTINGS_RULES = [allow(PROJECTS.group, [PROJECTS.plural], READ), allow("", ["configmaps"], READ)];

/** Every right, since an app may declare any kind. This covers impersonating a project's service accounts too. */
const ADMIN_RULES = [allow("*", ["*"], ["*"])];

/** What objects in a namespace wait on outside it. Without these a cause could not be named. */
const CLUSTER_READ_RULES = [
  allow("", ["namespaces", "persistentvolumes"], READ),
  allow("storage.k8s.io", ["storageclasses"], READ),
  allow("scheduling.k8s.io", ["priorityclasses"], READ),
  allow("node.k8s.io", ["runtimeclasses"], READ),
  allow("apiextensions.k8s.io", ["customresourcedefinitions"], READ),
];

/** The rights of the account in `home`. With no `destinations`, it may deploy anywhere. */
export function buildRbac(home: string, others: readonly string[], destinations?: readonly string[]): KubeObject[] {
  const grant = (purpose: string, rules: readonly object[], namespace?: string): KubeObject[] => {
    const kind = namespace === undefined ? "ClusterRole" : "Role";
    // Installations in different namespaces must not share a name, and no namespace has a colon.
    const name = `${CONTROLLER}:${home}:${purpose}`;
    const common = { apiVersion: `${RBAC}/v1`, kind, metadata: { name, ...(namespace && { namespace }) } };
    const subjects = [{ kind: "ServiceAccount", name: CONTROLLER, namespace: home }];
    return [
      { ...common, rules },
      { ...common, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  };
  return [
    ...grant("settings", SETTINGS_RULES, home),
    ...[home, ...others].flatMap((namespace) => grant("applications", APPLICATION_RULES, namespace)),
    // It has one name either way, so that applying a narrow installation over a wide one takes the wide rights away.
    ...grant("cluster", destinations ? CLUSTER_READ_RULES : ADMIN_RULES),
    ...(destinations ?? []).flatMap((namespace) => grant("destination", ADMIN_RULES, namespace)),
  ];
}

const PORT = { name: "http", containerPort: 8080 };
/** The image's user. ssh runs only as one that /etc/passwd knows. */
const USER = { id: 1000, home: "/home/node" };
const LABELS = { "app.kubernetes.io/name": CONTROLLER };
const SELECTOR = { matchLabels: LABELS };

/** What runs the controller in `home`. */
export function buildWorkload(home: string, others: readonly string[], image: string): KubeObject[] {
  const metadata = { name: CONTROLLER, namespace: home, labels: LABELS };
  const template = { metadata: { labels: LABELS }, spec: buildPodSpec(buildContainer([home, ...others], image)) };
  const ports = [{ name: PORT.name, port: 80, targetPort: PORT.name }];
  const disruptions = { selector: SELECTOR, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" };
  return [
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: LABELS, ports } },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: disruptions },
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector: SELECTOR, template } },
  ];
}

function buildPodSpec(container: object): object {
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

function buildContainer(namespaces: readonly string[], image: string): object {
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

export interface InstallOptions {
  /** An image that the repository's Dockerfile has built. */
  readonly image: string;
  /** Where Applications are. The controller runs in the first. Default: `fairlead`. */
  readonly namespaces?: readonly string[];
  /** The only namespaces of its own cluster that it may deploy to. Default: it may do anything there. */
  readonly destinations?: readonly string[];
  /** Whether to include the CRDs. False leaves them out, as applying them would replace Argo CD's. Default true. */
  readonly crds?: boolean;
}

/**
 * The objects that run the controller in a cluster, in the order to apply them. Only the first namespace is among them,
 * so that deleting them takes no other with it.
 */
export function installManifests({ image, namespaces = [], destinations, crds = true }: InstallOptions): KubeObject[] {
  if (!/^[!-~]+$/.test(image))
    throw new FairleadError("input", `${JSON.stringify(image)} is not the name of an image.`);
  const [home = DEFAULT_NAMESPACE, ...others] = checkNamespaces(namespaces);
  return structuredClone([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: home } },
    ...(crds ? CRDS : []),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: CONTROLLER, namespace: home } },
    ...buildRbac(home, others, destinations && checkNamespaces(destinations)),
    ...buildWorkload(home, others, image),
  ]);
}

function checkNamespaces(namespaces: readonly string[]): string[] {
  return [...new Set(namespaces)].map((namespace) => validateApp({ name: "any", namespace }).namespace);
}
