import type { Endpoint } from "../cluster/cluster.ts";

const v1 = (group: string, kind: string, plural: string): Endpoint => ({ group, version: "v1", kind, plural });

export const CLAIMS = v1("", "PersistentVolumeClaim", "persistentvolumeclaims");
export const CONFIG_MAPS = v1("", "ConfigMap", "configmaps");
export const EVENTS = v1("", "Event", "events");
export const INGRESSES = v1("networking.k8s.io", "Ingress", "ingresses");
export const INGRESS_CLASSES = v1("networking.k8s.io", "IngressClass", "ingressclasses");
export const NAMESPACES = v1("", "Namespace", "namespaces");
export const NODES = v1("", "Node", "nodes");
export const PODS = v1("", "Pod", "pods");
export const SECRETS = v1("", "Secret", "secrets");
export const SERVICES = v1("", "Service", "services");
export const STORAGE_CLASSES = v1("storage.k8s.io", "StorageClass", "storageclasses");
export const VOLUMES = v1("", "PersistentVolume", "persistentvolumes");
