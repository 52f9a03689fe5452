/** What Fairlead knows about particular kinds, and Argo CD's patterns for them. */

import { FairleadError } from "./errors.ts";
import { type GroupKind, getKindKey, toKindKey } from "./identity.ts";
import { type FieldPath, getFields, getIn, getList, getTexts, isFields } from "./json.ts";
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

export const RBAC_KINDS: readonly string[] = [ROLE, CLUSTER_ROLE, ...BINDINGS];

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

const TEMPLATE_PATHS: readonly FieldPath[] = [
  ["spec", "template"],
  ["spec", "jobTemplate", "spec", "template"],
];

/** Where an object keeps the pod that it runs. Custom resources that copy the built-in layout are found too. */
export function findPodTemplatePath(object: KubeObject): FieldPath | undefined {
  if (getKindKey(object) === "Pod") return [];
  return TEMPLATE_PATHS.find((path) => Array.isArray(getIn(object, ...path, "spec", "containers")));
}

export function isWorkload(object: KubeObject): boolean {
  return findPodTemplatePath(object) !== undefined;
}

export function getPodLabels(object: KubeObject): Labels | undefined {
  const path = findPodTemplatePath(object);
  return path && (getFields(object, ...path, "metadata", "labels") as Labels);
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
export function grantsAccess(role: KubeObject, verbs: readonly string[], resource: string): boolean {
  const allows = (rule: unknown): boolean =>
    getTexts(rule, "resources").includes(resource) &&
    getTexts(rule, "verbs").some((verb) => verb === "*" || verbs.includes(verb));
  return [ROLE, CLUSTER_ROLE].includes(getKindKey(role)) && getList(role, "rules").some(allows);
}

/** The kinds that a `resource.customizations` key is for. `suffix` is the key's end, and `name` its name in messages. */
export function parseKindPattern(key: string, suffix: string, name: string): string {
  if (!/^([^_]*_)?[^_]+$/.test(suffix)) {
    throw new FairleadError("input", `${name} must end in group_Kind, or in Kind alone for the core group.`);
  }
  // No kind holds a dot, so the key would match nothing.
  if (suffix.includes(".") && !suffix.includes("_")) {
    const spelling = key.replace(/\.(?=[^.]*$)/, "_");
    throw new FairleadError("input", `${name} needs _ between the group and the kind. Write ${spelling}.`);
  }
  return suffix === "all" ? "*/*" : suffix.replace(/^_/, "").replace("_", "/");
}

const DATA_KINDS: readonly string[] = [CLAIM, VOLUME, CRD, "Namespace", "Secret", "apps/StatefulSet"];

/** Whether deleting such an object may lose what no manifest can bring back. Any custom resource may be a database. */
export function mayHoldData(kind: GroupKind): boolean {
  return !isBuiltInGroup(kind.group) || DATA_KINDS.includes(toKindKey(kind));
}
