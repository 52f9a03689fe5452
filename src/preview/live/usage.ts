/** What objects count for in a ResourceQuota, under the names that its `hard` has. It has no I/O. */
import { getKindKey, splitApiVersion } from "../../core/identity.ts";
import { getFields, getIn, getList, getNumber, getText } from "../../core/json.ts";
import { CLAIM, findPodTemplatePath } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseQuantity } from "../../core/units.ts";

export type Usage = Readonly<Record<string, number>>;

/** The kinds that a quota may count by their plural alone. */
const COUNTED_PLAINLY = ["configmaps", "secrets", "services", "replicationcontrollers", "resourcequotas"];
const SCALED = [
  "apps/Deployment",
  "apps/StatefulSet",
  "apps/ReplicaSet",
  "ReplicationController",
  "argoproj.io/Rollout",
];

function combine(usages: readonly Usage[], join: (one: number, other: number) => number): Usage {
  const result = new Map<string, number>();
  for (const [name, amount] of usages.flatMap((each) => Object.entries(each)))
    result.set(name, join(result.get(name) ?? 0, amount));
  return Object.fromEntries(result);
}

export const addUsage = (...usages: readonly Usage[]): Usage => combine(usages, (one, other) => one + other);

export function scaleUsage(usage: Usage, factor: number): Usage {
  return Object.fromEntries(Object.entries(usage).map(([name, amount]) => [name, amount * factor]));
}

/** A container's requests and limits, with those that it gets from its limits or from a LimitRange. */
function getContainerUsage(container: unknown, ranges: readonly KubeObject[]): Usage {
  const rules = ranges
    .flatMap((range) => getList(range, "spec", "limits"))
    .filter((each) => getIn(each, "type") === "Container");
  const getDefaults = (field: string) =>
    Object.fromEntries(rules.flatMap((each) => Object.entries(getFields(each, field))));
  const own = getFields(container, "resources", "limits");
  const sides = {
    limits: { ...getDefaults("default"), ...own },
    requests: { ...getDefaults("defaultRequest"), ...own, ...getFields(container, "resources", "requests") },
  };
  const amounts = Object.entries(sides).flatMap(([side, all]) =>
    Object.entries(all).flatMap(([name, quantity]) =>
      // `cpu` is a quota's older name for `requests.cpu`.
      [`${side}.${name}`, ...(side === "requests" ? [name] : [])].map((key) => [key, parseQuantity(quantity) || 0]),
    ),
  );
  return Object.fromEntries(amounts);
}

/** One pod of a workload. Init containers run one by one before the others, but for sidecars, which stay. */
export function getPodUsage(workload: KubeObject, ranges: readonly KubeObject[]): Usage {
  const spec = getIn(workload, ...(findPodTemplatePath(workload) ?? []), "spec");
  const [lasting, peaks]: [Usage[], Usage[]] = [[], []];
  for (const container of getList(spec, "initContainers")) {
    const usage = getContainerUsage(container, ranges);
    if (getIn(container, "restartPolicy") === "Always") lasting.push(usage);
    else peaks.push(addUsage(usage, ...lasting));
  }
  const running = addUsage(...lasting, ...getList(spec, "containers").map((each) => getContainerUsage(each, ranges)));
  return { ...combine([running, ...peaks], Math.max), pods: 1, "count/pods": 1 };
}

/** How many pods an object keeps running. A new DaemonSet is taken to have one. */
export function countPods(object: KubeObject): number {
  const kind = getKindKey(object);
  if (!findPodTemplatePath(object)) return 0;
  if (SCALED.includes(kind)) return getNumber(object, "spec", "replicas") ?? 1;
  if (kind === "apps/DaemonSet") return getNumber(object, "status", "desiredNumberScheduled") || 1;
  if (kind === "batch/Job")
    return getIn(object, "spec", "suspend") || getIn(object, "status", "completionTime") ? 0 : 1;
  return kind === "Pod" && !["Succeeded", "Failed"].includes(getText(object, "status", "phase") ?? "") ? 1 : 0;
}

function getClaimUsage(claim: unknown): Usage {
  const storage = parseQuantity(getIn(claim, "spec", "resources", "requests", "storage")) || 0;
  const name = getText(claim, "spec", "storageClassName");
  const prefixes = ["", ...(name ? [`${name}.storageclass.storage.k8s.io/`] : [])];
  const each = prefixes.map((prefix) => ({
    [`${prefix}requests.storage`]: storage,
    [`${prefix}persistentvolumeclaims`]: 1,
  }));
  return addUsage(...each, { "count/persistentvolumeclaims": 1 });
}

function getServiceUsage({ spec }: KubeObject): Usage {
  const isBalanced = getIn(spec, "type") === "LoadBalancer";
  const hasPorts =
    getIn(spec, "type") === "NodePort" || (isBalanced && getIn(spec, "allocateLoadBalancerNodePorts") !== false);
  return {
    "services.loadbalancers": Number(isBalanced),
    "services.nodeports": hasPorts ? getList(spec, "ports").length : 0,
  };
}

/** An object with the pods and the claims that it makes. `plural` is that of its kind. */
export function getObjectUsage(object: KubeObject, plural: string, ranges: readonly KubeObject[]): Usage {
  const kind = getKindKey(object);
  if (kind === CLAIM) return getClaimUsage(object);
  const pods = countPods(object);
  const claims = kind === "apps/StatefulSet" ? getList(object, "spec", "volumeClaimTemplates").map(getClaimUsage) : [];
  const made = pods > 0 ? scaleUsage(addUsage(getPodUsage(object, ranges), ...claims), pods) : {};
  if (kind === "Pod") return made;
  const { group } = splitApiVersion(object.apiVersion);
  const names = [
    `count/${plural}${group && `.${group}`}`,
    ...(!group && COUNTED_PLAINLY.includes(plural) ? [plural] : []),
  ];
  return addUsage(made, ...names.map((name) => ({ [name]: 1 })), kind === "Service" ? getServiceUsage(object) : {});
}

/** Whether a Deployment's rollout stops no pod before a new one is ready, so that it needs room for one more. */
export function needsSurge(object: KubeObject): boolean {
  if (getKindKey(object) !== "apps/Deployment" || getIn(object, "spec", "strategy", "type") === "Recreate")
    return false;
  const { maxUnavailable = "25%", maxSurge } = getFields(object, "spec", "strategy", "rollingUpdate");
  const [figure, replicas] = [Number.parseInt(String(maxUnavailable), 10), countPods(object)];
  const unavailable = String(maxUnavailable).endsWith("%") ? Math.floor((figure * replicas) / 100) : figure;
  return replicas > 0 && unavailable === 0 && Number.parseInt(String(maxSurge), 10) !== 0;
}
