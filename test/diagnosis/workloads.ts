import { deployment, type PodOptions } from "../support/objects.ts";

export function statefulSet(name: string, options: PodOptions = {}, spec: object = {}) {
  return { ...deployment(name, options, { serviceName: name, ...spec }), kind: "StatefulSet" };
}

export function daemonSet(name: string, options: PodOptions = {}, spec: object = {}) {
  return { ...deployment(name, options, spec), kind: "DaemonSet" };
}
