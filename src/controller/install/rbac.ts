/** The rights of the installed controller, and of those who only look at its work. */
import { APPLICATION_SETS, APPLICATIONS, CONTROLLER, PROJECTS } from "../../argo/api/names.ts";
import type { KubeObject } from "../../core/object.ts";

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
  // The certificates that a generator's caRef names.
  allow("", ["configmaps"], ["get"]),
  // Each Application's record and lock, and in the first namespace the credentials and the replicas' Leases too.
  allow("", ["secrets"], [...READ, "create", "patch", "update", "delete"]),
  allow("coordination.k8s.io", ["leases"], [...READ, "create", "patch", "update", "delete"]),
];

const SETTINGS_RULES = [
  // A patch removes the finalizer of a project that is no longer used.
  allow(PROJECTS.group, [PROJECTS.plural], [...READ, "patch"]),
  allow("", ["configmaps"], READ),
];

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

const VIEWER_RULES = [
  allow(APPLICATIONS.group, [APPLICATIONS.plural, APPLICATION_SETS.plural, PROJECTS.plural], READ),
  allow("", ["events"], READ),
  allow("events.k8s.io", ["events"], READ),
  allow("coordination.k8s.io", ["leases"], READ),
];

/** A role for viewers in each namespace. It is not added to `view`, which would open Argo CD's Applications too. */
export function buildViewerRoles(namespaces: readonly string[]): KubeObject[] {
  const role = { apiVersion: `${RBAC}/v1`, kind: "Role", rules: VIEWER_RULES };
  return namespaces.map((namespace) => ({ ...role, metadata: { name: "fairlead-viewer", namespace } }));
}
