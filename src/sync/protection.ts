import type { Cluster } from "../cluster/cluster.ts";
import { conditionOf } from "../health/signals.ts";
import { contentsOf } from "../observe/contents.ts";
import { ifAllowed } from "../observe/survey.ts";
import {
  canBeInUse,
  holdsOthers,
  holdsStaying,
  inUse,
  needsPruneProtected,
  type Usage,
  usageBy,
} from "../plan/guards.ts";
import { type App, isHomeOf, isRecordOf, KEY_LABEL } from "../resource/app.ts";
import { kindKey, type ObjectRef, refOf } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";

/** What the guards go by. A removal looks at the cluster as it is, and a diff at how it will be. */
export interface Circumstances {
  readonly cluster: Cluster;
  readonly app: App;
  readonly operation: "Prune" | "Delete";
  readonly pruneProtected?: boolean;
  /** The app's objects that must outlast the run. */
  readonly staying: readonly ObjectRef[];
  usageBeside(ref: ObjectRef): Promise<readonly Usage[]>;
  /** Whether something in a namespace will have gone by then. */
  willHaveGone?(object: KubeObject): boolean;
  heirOf?(ref: ObjectRef): string | undefined;
  readonly signal?: AbortSignal;
}

export const PODS = { group: "", version: "v1", kind: "Pod", plural: "pods" };
const JOBS = { group: "batch", version: "v1", kind: "Job", plural: "jobs" };

function hasFinished(job: KubeObject): boolean {
  return ["Complete", "Failed"].some((type) => conditionOf(job, type, "True"));
}

/** What pods use, and what Jobs will for their next try. Undefined if this user may not list pods. */
export async function usageByPods(
  cluster: Cluster,
  namespace: string | undefined,
  signal: AbortSignal | undefined,
): Promise<Usage | undefined> {
  const [pods, jobs] = await Promise.all(
    [PODS, JOBS].map((api) => ifAllowed(cluster.list({ api, namespace }, { signal }))),
  );
  return pods && usageBy([...(jobs?.items.filter((job) => !hasFinished(job)) ?? []), ...pods.items]);
}

/** Why an object is still needed, or too precious to delete without being told to. */
export async function protectionOf(live: KubeObject, given: Circumstances): Promise<string | undefined> {
  const { cluster, app, signal } = given;
  const ref = refOf(live);
  // An Application's finalizer would hold up the deletion of its own namespace for ever.
  if ((given.operation === "Prune" || app.application) && isHomeOf(app, ref)) return "it holds this app's record";
  const heir = given.heirOf?.(ref);
  if (heir) return `${heir} declares it, and will take it over`;
  const needed = canBeInUse(ref) ? inUse(ref, await given.usageBeside(ref)) : holdsStaying(live, given.staying);
  if (needed || given.pruneProtected) return needed;
  const isOwnRelease = ({ kind, metadata: { labels } }: KubeObject): boolean =>
    given.operation === "Delete" && kind === "Secret" && labels?.owner === "helm" && labels.name === app.name;
  const goesToo = (object: KubeObject): boolean =>
    isRecordOf(app, object) ||
    object.metadata.labels?.[KEY_LABEL] !== undefined ||
    isOwnRelease(object) ||
    given.willHaveGone?.(object) === true;
  const precious =
    kindKey(ref) === "Namespace"
      ? holdsOthers(await contentsOf(ref.name, cluster, signal), goesToo)
      : needsPruneProtected(live);
  return precious && `${precious}; --prune-protected deletes it`;
}
