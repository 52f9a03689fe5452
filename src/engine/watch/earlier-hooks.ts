/** Lets the hooks of an earlier operation end, as a migration must be neither killed nor run twice at once. */
import { hasStampOf } from "../../core/app.ts";
import { DEFAULT_TIMEOUT, noteAwaited } from "../../core/deadline.ts";
import { formatRef, toKey, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { type ClusterView, UNKNOWN_VIEW } from "../../core/view.ts";
import { judge } from "../../health/judge.ts";
import { Observer } from "../../kube/cache/observer.ts";
import { isJobOrPod, isOfOperation } from "../../plan/desired/hooks.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { RunContext } from "../request.ts";
import type { SyncTarget } from "../target.ts";
import { toObjectQuery } from "../tasks/task.ts";

type HookState = Pick<PreparedSync, "inventory" | "live" | "operation" | "catalog">;

/** Waits for the Jobs and pods that earlier operations have left at work. It says whether there were any. */
export async function waitForEarlierHooks(
  { app, cluster }: SyncTarget,
  { inventory, live, operation, catalog }: HookState,
  { signal, onEvent, supervision }: RunContext,
): Promise<boolean> {
  const health = { settle: 0, changed: false, rehearsal: cluster.rehearsal, hasStatus: true };
  const isUnfinished = (hook: KubeObject, view: ClusterView): boolean =>
    !hook.metadata.deletionTimestamp &&
    judge(hook, { skip: false }, { ...health, view, now: cluster.now() }).state === "progressing";
  const earlier = [...inventory.values()]
    .flatMap(({ ref, hook }) => (hook && isJobOrPod(ref) && live.get(toKey(ref))) || [])
    .filter((hook) => hasStampOf(hook, app) && !isOfOperation(hook, operation.id))
    .filter((hook) => isUnfinished(hook, UNKNOWN_VIEW));
  if (earlier.length === 0) return false;

  const hooks = earlier.map(toRef);
  const observer = new Observer(cluster, catalog);
  const deadline = supervision?.deadline.given === undefined ? supervision?.deadline : undefined;
  const haveEnded = (view: ClusterView): true | undefined =>
    earlier.flatMap((hook) => view.find(toObjectQuery(hook)) ?? []).some((hook) => isUnfinished(hook, view))
      ? undefined
      : true;
  onEvent?.({ type: "hook-wait", hooks });
  deadline?.handOver(0);
  try {
    return await observer.waitFor(haveEnded, signal);
  } catch (error) {
    noteAwaited(error, hooks.map((ref) => formatRef(ref)).join(", "));
    throw error;
  } finally {
    observer.close();
    deadline?.restart();
    deadline?.handOver(DEFAULT_TIMEOUT);
  }
}
