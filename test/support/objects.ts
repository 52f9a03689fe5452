import type { KubeObject } from "../../src/index.ts";

/* Terse manifests. None names a namespace, so each lands in its app's. */

export function object(apiVersion: string, kind: string, name: string, fields: object = {}): KubeObject {
  return { apiVersion, kind, metadata: { name }, ...fields };
}

export function withMetadata(metadata: object, target: KubeObject): KubeObject {
  return { ...target, metadata: { ...target.metadata, ...metadata } };
}

export function annotated(annotations: Record<string, string>, target: KubeObject): KubeObject {
  return withMetadata({ annotations: { ...target.metadata.annotations, ...annotations } }, target);
}

export function inWave(wave: number, target: KubeObject) {
  return annotated({ "argocd.argoproj.io/sync-wave": String(wave) }, target);
}

export function hook(phases: string, target: KubeObject, deletePolicy?: string) {
  const policy = deletePolicy && { "argocd.argoproj.io/hook-delete-policy": deletePolicy };
  return annotated({ "argocd.argoproj.io/hook": phases, ...policy }, target);
}

export function namespace(name: string) {
  return object("v1", "Namespace", name);
}

export function configMap(name: string, data: object = {}) {
  return object("v1", "ConfigMap", name, { data });
}

export function secret(name: string, stringData: object = {}) {
  return object("v1", "Secret", name, { stringData });
}

export function account(name: string) {
  return object("v1", "ServiceAccount", name);
}

export function lease(name: string, spec: object = {}) {
  return object("coordination.k8s.io/v1", "Lease", name, { spec });
}

export interface PodOptions {
  /** Chooses the image's behaviour, as docs/reference/sandbox.md lists. */
  readonly tag?: string;
  /** More fields of the one container. */
  readonly container?: object;
  /** More fields of the pod's spec. */
  readonly [field: string]: unknown;
}

/** Options for pods that wait, with no error, until the test calls `app.release`. */
export const GATED = { schedulingGates: [{ name: "example.com/test" }] };

/** Options for pods that mount this volume, such as `{ configMap: { name: "settings" } }`. */
export function mounting(source: object) {
  return {
    volumes: [{ name: "volume", ...source }],
    container: { volumeMounts: [{ name: "volume", mountPath: "/v" }] },
  };
}

function template(name: string, { tag = "v1", container, ...spec }: PodOptions) {
  const containers = [{ name: "main", image: `sandbox.invalid/${name}:${tag}`, ...container }];
  return { metadata: { labels: { app: name } }, spec: { containers, ...spec } };
}

export function pod(name: string, options: PodOptions = {}) {
  const { metadata, spec } = template(name, options);
  return withMetadata(metadata, object("v1", "Pod", name, { spec }));
}

/** A pod that runs to its end. It is a quicker hook than a Job, whose controller pauses for a second at each step. */
export function task(name: string, options: PodOptions = {}) {
  return pod(name, { restartPolicy: "Never", ...options });
}

export function deployment(name: string, options: PodOptions = {}, spec: object = {}) {
  const selector = { matchLabels: { app: name } };
  return object("apps/v1", "Deployment", name, { spec: { selector, template: template(name, options), ...spec } });
}

/** It fails with its first pod. */
export function job(name: string, options: PodOptions = {}, spec: object = {}) {
  const pods = template(name, { restartPolicy: "Never", ...options });
  return object("batch/v1", "Job", name, { spec: { backoffLimit: 0, template: pods, ...spec } });
}

export function claim(name: string, storageClassName?: string, storage = "1Gi") {
  const spec = { accessModes: ["ReadWriteOnce"], storageClassName, resources: { requests: { storage } } };
  return object("v1", "PersistentVolumeClaim", name, { spec });
}

export function storageClass(name: string, fields: object = {}) {
  const defaults = { provisioner: "sandbox.invalid/disk", volumeBindingMode: "WaitForFirstConsumer" };
  return object("storage.k8s.io/v1", "StorageClass", name, { ...defaults, ...fields });
}

/** `resources` are as kubectl names them, such as `deployments.apps`. */
export function rules(verbs: string[], resources: string[], resourceNames?: string[]) {
  return resources.map((each) => {
    const [resource, ...group] = each.split(".");
    return { verbs, apiGroups: [group.join(".")], resources: [resource], ...(resourceNames && { resourceNames }) };
  });
}

/** A Role and its binding. */
export function grant(name: string, subject: { kind: string; name: string }, granted: object[]) {
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name };
  return [
    object("rbac.authorization.k8s.io/v1", "Role", name, { rules: granted }),
    object("rbac.authorization.k8s.io/v1", "RoleBinding", name, { roleRef, subjects: [subject] }),
  ];
}

/** Defines `widget`s, with any fields. `version` adds to its one version, such as `subresources`. */
export function widgetDefinition(group: string, version: object = {}) {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema, ...version }];
  const spec = { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `widgets.${group}`, { spec });
}

export function widget(group: string, name: string, spec: object = {}) {
  return object(`${group}/v1`, "Widget", name, { spec });
}
