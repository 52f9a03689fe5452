import { isRecordNamespace, isRecordOf, KEY_LABEL } from "../../core/app.ts";
import { formatRef, type ObjectRef, toKindKey, toRef } from "../../core/identity.ts";
import { getIn, getList } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { findCondition } from "../../health/signals.ts";
import { ignoreForbidden, listNamespaceContents } from "../../kube/cache/snapshot.ts";
import type { Cluster, Endpoint } from "../../kube/cluster.ts";
import { PODS } from "../../kube/endpoints.ts";
import {
  canBeInUse,
  guardForeignContents,
  guardInUse,
  guardProtected,
  guardRetainedContents,
  indexUsage,
  type UsageIndex,
} from "../../plan/prune/guards.ts";
import type { SyncTarget } from "../target.ts";

/** What the guards go by. A removal looks at the cluster as it is, and a diff at how it will be. */
export interface PruneGuardContext extends Pick<SyncTarget, "cluster" | "app" | "wording" | "findNextOwner"> {
  readonly operation: "Prune" | "Delete";
  readonly pruneProtected?: boolean;
  /** The app's objects that must outlast the run. */
  readonly staying: readonly ObjectRef[];
  readUsage(ref: ObjectRef): Promise<readonly UsageIndex[]>;
  /** Whether something in a namespace will have gone by then. */
  willHaveGone?(object: KubeObject): boolean;
  readonly signal?: AbortSignal;
}

const JOBS = { group: "batch", version: "v1", kind: "Job", plural: "jobs" };
const ROLE_BINDINGS = {
  group: "rbac.authorization.k8s.io",
  version: "v1",
  kind: "RoleBinding",
  plural: "rolebindings",
};

function hasFinished(job: KubeObject): boolean {
  return ["Complete", "Failed"].some((type) => findCondition(job, type, "True"));
}

/** What pods use, and what Jobs will for their next try. Undefined if this user may not list pods. */
export async function readPodUsage(
  cluster: Cluster,
  namespace: string | undefined,
  signal: AbortSignal | undefined,
  counts: (user: KubeObject) => boolean = () => true,
): Promise<UsageIndex | undefined> {
  const [pods, jobs] = await Promise.all(
    [PODS, JOBS].map((api) => ignoreForbidden(cluster.list({ api, namespace }, { signal }))),
  );
  return pods && indexUsage([...(jobs?.items.filter((job) => !hasFinished(job)) ?? []), ...pods.items].filter(counts));
}

/** The unfinished Job that has its rights through this RoleBinding or Role, and would lack them in its next try. */
async function findJobGranted(live: KubeObject, given: PruneGuardContext): Promise<KubeObject | undefined> {
  const { cluster, signal } = given;
  const { name, namespace } = live.metadata;
  const list = async (api: Endpoint): Promise<readonly KubeObject[]> =>
    (await ignoreForbidden(cluster.list({ api, namespace }, { signal })))?.items ?? [];
  const jobs = (await list(JOBS)).filter(
    (job) => !hasFinished(job) && !getIn(job, "spec", "suspend") && !job.metadata.deletionTimestamp,
  );
  if (jobs.length === 0) return undefined;
  const grantsRole = ({ roleRef }: KubeObject): boolean =>
    getIn(roleRef, "kind") === "Role" && getIn(roleRef, "name") === name;
  const bindings = live.kind === "Role" ? (await list(ROLE_BINDINGS)).filter(grantsRole) : [live];
  const subjects = bindings.flatMap((binding) => getList(binding, "subjects"));
  const accounts = subjects.filter(
    (each) => getIn(each, "kind") === "ServiceAccount" && (getIn(each, "namespace") || namespace) === namespace,
  );
  const getAccount = (job: KubeObject): unknown =>
    getIn(job, "spec", "template", "spec", "serviceAccountName") || "default";
  return jobs.find((job) => accounts.some((account) => getIn(account, "name") === getAccount(job)));
}

export const describeHandover = (nextOwner: string): string => `${nextOwner} declares it, and will take it over`;

/** Why an object is still needed, or too precious to delete without being told to. */
export async function checkPruneGuards(live: KubeObject, given: PruneGuardContext): Promise<string | undefined> {
  const { cluster, app, signal } = given;
  const ref = toRef(live);
  // An Application's finalizer would hold up the deletion of its own namespace for ever.
  if ((given.operation === "Prune" || app.application) && isRecordNamespace(app, ref))
    return "it holds this app's record";
  const nextOwner = given.findNextOwner?.(ref);
  if (nextOwner) return describeHandover(nextOwner);
  const grantsRights = given.operation === "Prune" && ref.group === ROLE_BINDINGS.group && ref.namespace !== undefined;
  const job = grantsRights ? await findJobGranted(live, given) : undefined;
  if (job) return `${formatRef(toRef(job))} still uses it`;
  const needed = canBeInUse(ref)
    ? guardInUse(ref, await given.readUsage(ref))
    : guardRetainedContents(live, given.staying);
  if (needed || given.pruneProtected) return needed;
  const isOwnRelease = ({ kind, metadata: { labels } }: KubeObject): boolean =>
    given.operation === "Delete" && kind === "Secret" && labels?.owner === "helm" && labels.name === app.name;
  const goesToo = (object: KubeObject): boolean =>
    isRecordOf(app, object) ||
    object.metadata.labels?.[KEY_LABEL] !== undefined ||
    isOwnRelease(object) ||
    given.willHaveGone?.(object) === true;
  const precious =
    toKindKey(ref) === "Namespace"
      ? guardForeignContents(await listNamespaceContents(ref.name, cluster, signal), goesToo)
      : guardProtected(live);
  return precious && `${precious}; ${given.wording.name("pruneProtected")} deletes it`;
}
