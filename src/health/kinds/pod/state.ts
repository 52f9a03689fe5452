/** A pod's phase and its containers, and how messages name those. */
import type { Container, ContainerStatus, Pod } from "../../../core/built-in-types.ts";

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

export function isActive(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && !hasEnded(pod);
}

/** Whether a pod is being deleted, and its kubelet has yet to confirm its end. */
export function isTerminating(pod: Pod): boolean {
  return pod.metadata.deletionTimestamp !== undefined && !hasEnded(pod);
}

/** One of a pod's containers, with its status. */
export interface PodContainer {
  readonly spec: Container;
  readonly status?: ContainerStatus;
  /** The container's role. An init container ends before the others start. A sidecar starts with those, and stays. */
  readonly role: "init container" | "sidecar container" | "container";
}

/** A pod's containers, in the order in which they start. */
export function getContainers({ spec, status }: Pod): PodContainer[] {
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const initContainers = spec?.initContainers ?? [];
  return [...initContainers, ...(spec?.containers ?? [])].map((container, index) => {
    const initRole = container.restartPolicy === "Always" ? "sidecar container" : "init container";
    const role = index < initContainers.length ? initRole : "container";
    return { spec: container, status: statuses.find(({ name }) => name === container.name), role };
  });
}

/** A container's name with its role, as in `init container migrate`. */
export function nameContainer({ role, spec }: PodContainer): string {
  return `${role} ${spec.name}`;
}

export function nameContainers(containers: readonly PodContainer[]): string {
  return containers.map(nameContainer).join(" and ");
}

/** A message's ending that names these containers after `words`. It is empty in a pod that has only one. */
export function nameAmongOthers(pod: Pod, words: string, containers: readonly PodContainer[]): string {
  if (containers.length === 0 || getContainers(pod).length === 1) return "";
  return `${words && ` ${words}`} ${nameContainers(containers)}`;
}
