import { kindKeyOf } from "./identity.ts";
import { at, fieldsAt, isFields, listAt, type Path, textsAt } from "./json.ts";
import type { KubeObject, Labels } from "./object.ts";

export const CLAIM = "PersistentVolumeClaim";
export const VOLUME = "PersistentVolume";
export const STORAGE_CLASS = "storage.k8s.io/StorageClass";
export const CRD = "apiextensions.k8s.io/CustomResourceDefinition";
export const API_SERVICE = "apiregistration.k8s.io/APIService";
export const AUTOSCALER = "autoscaling/HorizontalPodAutoscaler";
export const LEASE = "coordination.k8s.io/Lease";
export const ROLE = "rbac.authorization.k8s.io/Role";
export const CLUSTER_ROLE = "rbac.authorization.k8s.io/ClusterRole";

export const AUTOSCALERS: readonly string[] = [AUTOSCALER, "keda.sh/ScaledObject"];

export const BINDINGS: readonly string[] = [
  "rbac.authorization.k8s.io/RoleBinding",
  "rbac.authorization.k8s.io/ClusterRoleBinding",
];

export const WEBHOOK_CONFIGURATIONS: readonly string[] = [
  "admissionregistration.k8s.io/MutatingWebhookConfiguration",
  "admissionregistration.k8s.io/ValidatingWebhookConfiguration",
];

const BUILT_IN_GROUPS = new Set([
  ...["", "apps", "autoscaling", "batch", "extensions", "policy"],
  ...[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
  ].map((name) => `${name}.k8s.io`),
]);

/** Whether the API server itself defines the group's kinds, so that no operator can add one. */
export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN_GROUPS.has(group);
}

const TEMPLATE_PATHS: readonly Path[] = [
  ["spec", "template"],
  ["spec", "jobTemplate", "spec", "template"],
];

/** Where an object keeps the pod that it runs. Custom resources that copy the built-in layout are found too. */
export function podTemplatePath(object: KubeObject): Path | undefined {
  if (kindKeyOf(object) === "Pod") return [];
  return TEMPLATE_PATHS.find((path) => Array.isArray(at(object, ...path, "spec", "containers")));
}

export function isWorkload(object: KubeObject): boolean {
  return podTemplatePath(object) !== undefined;
}

export function podLabelsOf(object: KubeObject): Labels | undefined {
  const path = podTemplatePath(object);
  return path && (fieldsAt(object, ...path, "metadata", "labels") as Labels);
}

export function isDefaultClass({ metadata }: KubeObject): boolean {
  return ["storageclass.kubernetes.io", "storageclass.beta.kubernetes.io"].some(
    (prefix) => metadata.annotations?.[`${prefix}/is-default-class`] === "true",
  );
}

/** Whether a Secret or ConfigMap has this key. */
export function hasKey(object: KubeObject, key: string): boolean {
  return [object.data, object.binaryData, object.stringData].some((data) => isFields(data) && Object.hasOwn(data, key));
}

/** Whether this is a role that names the resource, and allows one of the verbs on it. */
export function grants(role: KubeObject, verbs: readonly string[], resource: string): boolean {
  const allows = (rule: unknown): boolean =>
    textsAt(rule, "resources").includes(resource) &&
    textsAt(rule, "verbs").some((verb) => verb === "*" || verbs.includes(verb));
  return [ROLE, CLUSTER_ROLE].includes(kindKeyOf(role)) && listAt(role, "rules").some(allows);
}
