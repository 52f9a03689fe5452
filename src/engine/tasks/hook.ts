import { formatRef, toKey, toRef } from "../../core/identity.ts";
import { getIn, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { PHASES } from "../../core/stage.ts";
import { toFinding } from "../../health/finding.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import { EVENTS } from "../../kube/endpoints.ts";
import { isJobOrPod, isMadeFrom, isRunningCleanly, isRunOf, withOperationMark } from "../../plan/desired/hooks.ts";
import type { TaskContext } from "../execute/executor.ts";
import type { StatusReader } from "../watch/status-watcher.ts";
import type { ApplierDeps, ApplyTarget, ObjectWriter } from "./writer.ts";

/** Whether a live hook may be deleted first. A Job always may, since it does not run if applied over its finished self. */
async function checkReplaceable(
  { declared }: ApplyTarget,
  live: KubeObject,
  context: TaskContext,
  deps: ApplierDeps,
): Promise<boolean> {
  if (isJobOrPod(declared.ref)) return true;
  const hasPlainTwin = deps.prepared.declared.has(declared.key);
  if (hasPlainTwin || !declared.placement.deletePolicies.includes("BeforeHookCreation")) return false;
  return (await deps.pruner.checkGuards(live, context.signal)) === undefined;
}

/** Earlier operations' hooks with generated names, as the snapshot has them. */
function findEarlierRuns({ declared }: ApplyTarget, { prepared }: ApplierDeps): KubeObject[] {
  if (declared.object.metadata.name) return [];
  return prepared.pruneCandidates.flatMap(({ ref, hook }) => (hook && prepared.live.get(toKey(ref))) || []);
}

/** Whether a Job with a time to live has run and gone while no run was alive, as its events show. */
export async function detectExpiredRun(
  { object, declared, step }: ApplyTarget,
  context: TaskContext,
  { cluster, prepared }: ApplierDeps,
): Promise<boolean> {
  const { operation, stored } = prepared;
  const { name, namespace } = object.metadata;
  if (stored?.state.operation.id !== operation.id || getIn(object, "spec", "ttlSecondsAfterFinished") === undefined)
    return false;
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${name},reason=Completed`;
  const events = await ignoreForbidden(
    cluster.list({ api: EVENTS, namespace, fieldSelector }, { signal: context.signal }),
  );
  const since =
    events?.items.filter(
      (event) => Date.parse(getText(event, "firstTimestamp") ?? "") > Date.parse(operation.startedAt),
    ) ?? [];
  const earlierPhases = declared.object.metadata.name
    ? declared.placement.phases.filter((phase) => PHASES.indexOf(phase) < PHASES.indexOf(step.stage.phase))
    : [];
  return new Set(since.map((event) => getIn(event, "involvedObject", "uid"))).size > earlierPhases.length;
}

/** Starts a hook, unless it has been started already. */
export async function runHook(
  target: ApplyTarget,
  context: TaskContext,
  writer: ObjectWriter,
  deps: ApplierDeps,
): Promise<StatusReader> {
  const { journal, pruner, emit } = deps;
  const { step, declared, api, object } = target;
  const { id: operation, hooksDone } = journal.operation;
  const ref = toRef(object);
  const isDone = hooksDone.includes(step.id);
  // Read before the events: a Job that went between the two would be in neither.
  const live = isDone ? undefined : await writer.read(target, context);
  if (isDone || (await detectExpiredRun(target, context, deps))) {
    context.report({ action: "resumed", ref });
    return () => toFinding("Completed", ref, "succeeded in the run that was cut short", { final: true });
  }
  const sent = withOperationMark(object, declared, step.stage.phase, operation);
  const started = (live ? [live] : findEarlierRuns(target, deps)).find((each) =>
    isRunOf(each, declared, step.stage.phase, operation),
  );
  if (started) {
    // This run's own first try made it, if the operation is new and the hook has its mark.
    const isOwn = deps.prepared.stored?.state.operation.id !== operation && isMadeFrom(started, sent);
    context.report({ action: isOwn ? "created" : "resumed", ref: toRef(started) });
    // The watch may not have seen it yet, and would then take it for deleted.
    deps.observer.recordWrite(started);
    return writer.track(target, started, false);
  }
  const replaces = live !== undefined && (await checkReplaceable(target, live, context, deps));
  if (replaces) {
    if (isRunningCleanly(live))
      emit({
        type: "warning",
        ref,
        message: `${formatRef(ref)} is still running from another manifest, and is being replaced.`,
      });
    // It may be the only trace of its run in an earlier phase.
    await journal.save();
    await pruner.deleteAndWait(live, { ...ref, api }, context);
  }
  return writer.write({ ...target, object: sent }, replaces ? undefined : live, context);
}
