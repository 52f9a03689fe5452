/** The dry runs that a sync does not make: of the pods that workloads will create, and of objects with no namespace yet. */
import { toKindKey } from "../../core/identity.ts";
import { getFields, getIn, getList, getText, withField, withoutFields } from "../../core/json.ts";
import { findPodTemplatePath } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { toRejection } from "../../engine/tasks/rejection.ts";
import { isMalformed, type Rejection } from "../../health/rejection.ts";
import type { Cluster, Endpoint } from "../../kube/cluster.ts";
import { PODS } from "../../kube/endpoints.ts";
import { ApiError } from "../../kube/errors.ts";
import { withoutNulls } from "../../plan/apply/client-side.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";

/** What owns the pods of each kind. A policy against pods with no owner must not take the probe for one. */
const POD_OWNERS: Readonly<Record<string, readonly [apiVersion: string, kind: string]>> = {
  "apps/Deployment": ["apps/v1", "ReplicaSet"],
  "apps/ReplicaSet": ["apps/v1", "ReplicaSet"],
  "apps/StatefulSet": ["apps/v1", "StatefulSet"],
  "apps/DaemonSet": ["apps/v1", "DaemonSet"],
  "batch/Job": ["batch/v1", "Job"],
  "batch/CronJob": ["batch/v1", "Job"],
  "argoproj.io/Rollout": ["apps/v1", "ReplicaSet"],
  ReplicationController: ["v1", "ReplicationController"],
};

/** What admission looks up before it judges a pod, and the fields that name it. The same change may bring it. */
const LOOKED_UP: readonly (readonly [answer: RegExp, fields: readonly string[]])[] = [
  [/serviceaccount ".*" not found/, ["serviceAccountName", "serviceAccount"]],
  [/no PriorityClass with name/, ["priorityClassName"]],
  [/RuntimeClass ".*" not found/, ["runtimeClassName"]],
];

/** A pod as a workload's controller would create it. Undefined for an object that makes none. */
export function buildPod({ ref, object }: Pick<DesiredObject, "ref" | "object">): KubeObject | undefined {
  const [path, owner] = [findPodTemplatePath(object), POD_OWNERS[toKindKey(ref)]];
  if (!path || !owner || getIn(object, "spec", "replicas") === 0) return undefined;
  const spec = getFields(object, ...path, "spec");
  const claims = getList(object, "spec", "volumeClaimTemplates").map((each) => getText(each, "metadata", "name"));
  const volumes = [
    ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
    ...getList(spec, "volumes").filter((each) => !claims.includes(getText(each, "name"))),
  ];
  // The name is the same on both sides, so that their refusals are.
  const name = `${(object.metadata.name ?? object.metadata.generateName ?? "").slice(0, 50).replace(/[-.]+$/, "")}-preview`;
  const ownerReferences = [{ apiVersion: owner[0], kind: owner[1], name, uid: "preview", controller: true }];
  const metadata = { ...getFields(object, ...path, "metadata"), name, namespace: ref.namespace, ownerReferences };
  return withoutNulls({ apiVersion: "v1", kind: "Pod", metadata, spec: { ...spec, volumes } });
}

async function tryCreate(
  cluster: Cluster,
  api: Endpoint,
  object: KubeObject,
  signal: AbortSignal,
): Promise<Rejection | undefined> {
  try {
    await cluster.create(api, object, { dryRun: true, fieldValidation: "Ignore", onWarning: () => {}, signal });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.status === 409 ? undefined : toRejection(error);
  }
}

/** Why admission would refuse this pod. */
export async function probePod(cluster: Cluster, pod: KubeObject, signal: AbortSignal): Promise<Rejection | undefined> {
  const rejection = await tryCreate(cluster, PODS, pod, signal);
  const [, fields = []] = LOOKED_UP.find(([answer]) => answer.test(rejection?.message ?? "")) ?? [];
  const named = fields.map((field) => ["spec", field]).filter((path) => getIn(pod, ...path) !== undefined);
  return named.length > 0 ? probePod(cluster, withoutFields(pod, named), signal) : rejection;
}

/** Why an object is malformed, as `default` shows for a namespace that is yet to be made. Policies there do not count. */
export async function probeSchema(
  cluster: Cluster,
  { api, object }: DesiredObject,
  signal: AbortSignal,
): Promise<Rejection | undefined> {
  const moved = withoutNulls(withField(object, ["metadata", "namespace"], "default"));
  const rejection = api && (await tryCreate(cluster, api, moved, signal));
  return rejection && isMalformed(rejection) ? rejection : undefined;
}
