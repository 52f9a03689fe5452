/** The endpoints of the built-in kinds that Fairlead uses without asking discovery. */
import type { KubeObject } from "../core/object.ts";
import type { Endpoint, ObjectAddress } from "./cluster.ts";

const toEndpoint = (group: string, kind: string, plural: string): Endpoint => ({ group, version: "v1", kind, plural });

export const CLAIMS = toEndpoint("", "PersistentVolumeClaim", "persistentvolumeclaims");
export const CONFIG_MAPS = toEndpoint("", "ConfigMap", "configmaps");
export const EVENTS = toEndpoint("", "Event", "events");
export const INGRESSES = toEndpoint("networking.k8s.io", "Ingress", "ingresses");
export const INGRESS_CLASSES = toEndpoint("networking.k8s.io", "IngressClass", "ingressclasses");
export const LEASES = toEndpoint("coordination.k8s.io", "Lease", "leases");
export const NAMESPACES = toEndpoint("", "Namespace", "namespaces");
export const NODES = toEndpoint("", "Node", "nodes");
export const PODS = toEndpoint("", "Pod", "pods");
export const SECRETS = toEndpoint("", "Secret", "secrets");
export const SERVICES = toEndpoint("", "Service", "services");
export const STORAGE_CLASSES = toEndpoint("storage.k8s.io", "StorageClass", "storageclasses");
export const VOLUMES = toEndpoint("", "PersistentVolume", "persistentvolumes");

export function toObjectAddress(api: Endpoint, { metadata }: KubeObject): ObjectAddress {
  return { api, namespace: metadata.namespace, name: metadata.name ?? "" };
}
