/** The rights of the installed controller and server, and of those who only look at their work. */
import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../../argo/api/names.ts";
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

/** What one account may do, by where. */
export interface Rights {
  /** In the first namespace. */
  readonly settings: readonly object[];
  /** In each namespace that holds Applications. */
  readonly applications: readonly object[];
  /** In each destination, or else in the whole cluster. */
  readonly objects: readonly object[];
}

export const CONTROLLER_RIGHTS: Rights = {
  settings: SETTINGS_RULES,
  applications: APPLICATION_RULES,
  objects: ADMIN_RULES,
};

/** The server writes no object of an app. It asks the controller to, by a patch of the Application. */
export const SERVER_RIGHTS: Rights = {
  settings: [
    allow(PROJECTS.group, [PROJECTS.plural], READ),
    allow("", ["configmaps"], READ),
    // They tell whether a controller is running.
    allow("coordination.k8s.io", ["leases"], READ),
    // The replicas keep there the key that signs sessions.
    { ...allow("", ["secrets"], ["patch"]), resourceNames: ["argocd-secret"] },
  ],
  applications: [
    allow(APPLICATIONS.group, [APPLICATIONS.plural], [...READ, "create", "patch", "delete"]),
    allow(APPLICATIONS.group, [APPLICATION_SETS.plural], [...READ, "patch"]),
    // An Event records who asked for each action.
    allow("", ["events"], [...READ, "create"]),
    // Each Application's record, and in the first namespace the accounts and the credentials too.
    allow("", ["secrets"], READ),
  ],
  // An app may declare any kind. This covers events and pods' logs too.
  objects: [allow("*", ["*"], READ)],
};

/** The namespaces of an installation. */
export interface Scope {
  /** The one that it runs in, and the others that hold Applications. */
  readonly home: string;
  readonly others: readonly string[];
  /** The only ones that apps deploy to. Undefined is the whole cluster. */
  readonly destinations?: readonly string[];
}

/** Builds a ServiceAccount, and the roles and bindings that give it these rights. */
export function buildAccount(account: string, rights: Rights, { home, others, destinations }: Scope): KubeObject[] {
  const grant = (purpose: string, rules: readonly object[], namespace?: string): KubeObject[] => {
    const kind = namespace === undefined ? "ClusterRole" : "Role";
    // Installations in different namespaces must not share a name, and no namespace has a colon.
    const name = `${account}:${home}:${purpose}`;
    const common = { apiVersion: `${RBAC}/v1`, kind, metadata: { name, ...(namespace && { namespace }) } };
    const subjects = [{ kind: "ServiceAccount", name: account, namespace: home }];
    return [
      { ...common, rules },
      { ...common, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: account, namespace: home } },
    ...grant("settings", rights.settings, home),
    ...[home, ...others].flatMap((namespace) => grant("applications", rights.applications, namespace)),
    // It has one name either way, so that applying a narrow installation over a wide one takes the wide rights away.
    ...grant("cluster", destinations ? CLUSTER_READ_RULES : rights.objects),
    ...(destinations ?? []).flatMap((namespace) => grant("destination", rights.objects, namespace)),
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
