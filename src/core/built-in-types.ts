/** The types of the built-in kinds. They come from a package that users do not get, so no public type may import them. */
import type * as k8s from "@kubernetes/client-node";
import type { KubeObject } from "./object.ts";

/** The generated models give times as Date; on the wire they are text. */
type Wire<T> = T extends Date ? string : T extends object ? { readonly [K in keyof T]: Wire<T[K]> } : T;

/** An object that the server has validated, so its fields can be trusted to have their types. */
type Live<T> = KubeObject & Wire<Omit<T, "apiVersion" | "kind" | "metadata">>;

export type Pod = Live<k8s.V1Pod>;
export type Container = Wire<k8s.V1Container>;
export type ContainerStatus = Wire<k8s.V1ContainerStatus>;
export type Deployment = Live<k8s.V1Deployment>;
export type ReplicaSet = Live<k8s.V1ReplicaSet>;
export type StatefulSet = Live<k8s.V1StatefulSet>;
export type DaemonSet = Live<k8s.V1DaemonSet>;
export type Job = Live<k8s.V1Job>;
export type Claim = Live<k8s.V1PersistentVolumeClaim>;
export type Volume = Live<k8s.V1PersistentVolume>;
export type StorageClass = Live<k8s.V1StorageClass>;
export type Service = Live<k8s.V1Service>;
export type Lease = Live<k8s.V1Lease>;
export type Secret = Live<k8s.V1Secret>;
export type KubeEvent = Live<k8s.CoreV1Event>;
