import { APPLICATION_SETS, APPLICATIONS, CONTROLLER, PROJECTS } from "../../application/names.ts";
import type { KubeObject } from "../../resource/object.ts";

const RBAC = "rbac.authorization.k8s.io";
const READ = ["get", "list", "watch"];

const rule = (group: string, resources: string[], verbs: string[]) => ({ apiGroups: [group], resources, verbs });

const WHERE_APPLICATIONS_ARE = [
  rule(APPLICATIONS.group, [APPLICATIONS.plural], [...READ, "create", "patch", "update", "delete"]),
  rule(
    APPLICATION_SETS.group,
    ["", "/status", "/finalizers"].map((part) => APPLICATION_SETS.plural + part),
    [...READ, "patch", "update"],
  ),
  rule("", ["events"], ["create"]),
  // Each Application's record and lock, and in the first namespace the credentials and the replicas' Leases too.
  rule("", ["secrets"], [...READ, "create", "patch", "update", "delete"]),
  rule("coordination.k8s.io", ["leases"], [...READ, "create", "patch", "update", "delete"]),
];

const SETTINGS = [rule(PROJECTS.group, [PROJECTS.plural], READ), rule("", ["configmaps"], READ)];

/** An app may declare any kind. This covers impersonating a project's service accounts too. */
const EVERYTHING = [rule("*", ["*"], ["*"])];

/** What objects in a namespace wait on outside it. Without these a cause could not be named. */
const SURROUNDINGS = [
  rule("", ["namespaces", "persistentvolumes"], READ),
  rule("storage.k8s.io", ["storageclasses"], READ),
  rule("scheduling.k8s.io", ["priorityclasses"], READ),
  rule("node.k8s.io", ["runtimeclasses"], READ),
  rule("apiextensions.k8s.io", ["customresourcedefinitions"], READ),
];

/** The rights of the account in `home`. With no `destinations`, it may deploy anywhere. */
export function rightsOf(home: string, others: readonly string[], destinations?: readonly string[]): KubeObject[] {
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
    ...grant("settings", SETTINGS, home),
    ...[home, ...others].flatMap((namespace) => grant("applications", WHERE_APPLICATIONS_ARE, namespace)),
    // It has one name either way, so that applying a narrow installation over a wide one takes the wide rights away.
    ...grant("cluster", destinations ? SURROUNDINGS : EVERYTHING),
    ...(destinations ?? []).flatMap((namespace) => grant("destination", EVERYTHING, namespace)),
  ];
}
