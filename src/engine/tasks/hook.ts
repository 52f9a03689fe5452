/** A hook's life: its start, the log that is read at its end if that is asked for, and its delete policy. */

import { formatRef, type ObjectRef, toKey, toKindKey, toRef } from "../../core/identity.ts";
import { getIn, getList, getText } from "../../core/json.ts";
import { getAnnotation, type KubeObject, splitAnnotation } from "../../core/object.ts";
import { PHASES } from "../../core/stage.ts";
import { SECOND } from "../../core/units.ts";
import { toFinding } from "../../health/finding.ts";
import { isWaveReady } from "../../health/verdict.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import { EVENTS, PODS } from "../../kube/endpoints.ts";
import { isJobOrPod, isMadeFrom, isRunningCleanly, isRunOf, withOperationMark } from "../../plan/desired/hooks.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { chainLayers } from "../../plan/order/layers.ts";
import type { Step } from "../../plan/plan.ts";
import { layOutRemovals } from "../../plan/prune/order.ts";
import { type ExecutorDeps, execute, type TaskContext } from "../execute/executor.ts";
import { ResultCollector } from "../execute/results.ts";
import type { Journal } from "../history/journal.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { ObjectReport, Outcome } from "../result.ts";
import type { StatusReader } from "../watch/status-watcher.ts";
import type { VerdictBuilder } from "../watch/verdict-builder.ts";
import type { Pruner } from "./pruner.ts";
import type { TaskDeps } from "./task.ts";
import type { ApplyTarget, ObjectWriter } from "./writer.ts";

export interface HookDeps extends Pick<TaskDeps, "cluster" | "observer" | "emit"> {
  readonly prepared: Pick<PreparedSync, "declared" | "live" | "operation" | "pruneCandidates" | "stored">;
  readonly journal: Pick<Journal, "operation" | "save">;
  readonly pruner: Pick<Pruner, "checkGuards" | "deleteAndWait">;
}

/** Whether a live hook may be deleted first. A Job always may, since it does not run if applied over its finished self. */
async function checkReplaceable(
  { declared }: ApplyTarget,
  live: KubeObject,
  context: TaskContext,
  deps: HookDeps,
): Promise<boolean> {
  if (isJobOrPod(declared.ref)) return true;
  const hasPlainTwin = deps.prepared.declared.has(declared.key);
  if (hasPlainTwin || !declared.placement.deletePolicies.includes("BeforeHookCreation")) return false;
  return (await deps.pruner.checkGuards(live, context.signal)) === undefined;
}

/** Earlier operations' hooks with generated names, as the snapshot has them. */
function findEarlierRuns({ declared }: ApplyTarget, { prepared }: HookDeps): KubeObject[] {
  if (declared.object.metadata.name) return [];
  return prepared.pruneCandidates.flatMap(({ ref, hook }) => (hook && prepared.live.get(toKey(ref))) || []);
}

/** Whether a Job with a time to live has run and gone while no run was alive, as its events show. */
export async function detectExpiredRun(
  { object, declared, step }: ApplyTarget,
  context: TaskContext,
  { cluster, prepared }: HookDeps,
): Promise<boolean> {
  const { operation, stored } = prepared;
  const { name, namespace } = object.metadata;
  if (stored?.state.operation.id !== operation.id || getIn(object, "spec", "ttlSecondsAfterFinished") === undefined)
    return false;
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${name},reason=Completed`;
  const listing = cluster.list({ api: EVENTS, namespace, fieldSelector }, { signal: context.signal });
  const events = (await ignoreForbidden(listing))?.items ?? [];
  const startedAt = Date.parse(operation.startedAt);
  const since = events.filter((event) => Date.parse(getText(event, "firstTimestamp") ?? "") > startedAt);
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
  deps: HookDeps,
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
    const message = `${formatRef(ref)} is still running from another manifest, and is being replaced.`;
    if (isRunningCleanly(live)) emit({ type: "warning", ref, message });
    // It may be the only trace of its run in an earlier phase.
    await journal.save();
    await pruner.deleteAndWait(live, { ...ref, api }, context);
  }
  return writer.write({ ...target, object: sent }, replaces ? undefined : live, context);
}

const CLEAN_UP_WITHIN = 30 * SECOND;

export interface HookCleanupDeps extends ExecutorDeps, Pick<TaskDeps, "cluster"> {
  readonly prepared: Pick<PreparedSync, "declared">;
  readonly journal: Pick<Journal, "save">;
  readonly verdicts: VerdictBuilder;
}

interface EndedHook {
  readonly hook: DesiredObject;
  readonly report: ObjectReport;
  readonly hasPassed: boolean;
}

/** The hooks that have ended. Of one with several phases only the latest run counts, as that is the live object. */
function findEnded(steps: readonly Step[], { results, prepared }: HookCleanupDeps): EndedHook[] {
  const started = steps.flatMap(({ id }) => {
    const [report, hook] = [results.get(id), prepared.declared.get(id)];
    if (!report?.verdict || !hook?.placement.hook) return [];
    return [[toKey(report.ref), { hook, report, state: report.verdict.state }] as const];
  });
  return [...new Map(started).values()].flatMap(({ hook, report, state }) =>
    isWaveReady(state) || state === "failed" ? { hook, report, hasPassed: state !== "failed" } : [],
  );
}

function wantsLog({ hook, report, hasPassed }: EndedHook): boolean {
  const policies = splitAnnotation(getAnnotation(hook.object, "helm.sh/hook-output-log-policy"));
  return report.stage?.phase === "Test" || policies.includes(hasPassed ? "hook-succeeded" : "hook-failed");
}

/** Never throws, like every read of a log. */
async function readHookLog(ref: ObjectRef, { cluster, verdicts, signal }: HookCleanupDeps): Promise<string[]> {
  const { namespace = "", name } = ref;
  const selector = {
    Pod: { fieldSelector: `metadata.name=${name}` },
    "batch/Job": { labelSelector: `job-name=${name}` },
  }[toKindKey(ref)];
  const pods =
    selector && (await cluster.list({ api: PODS, namespace, ...selector }, { signal }).catch(() => undefined));
  const logs = (pods?.items ?? []).flatMap((pod) =>
    getList(pod, "spec", "containers").map((each) => ({
      namespace,
      pod: pod.metadata.name ?? "",
      container: getText(each, "name") ?? "",
      previous: false,
    })),
  );
  return (await Promise.all(logs.map((log) => verdicts.readLines(log)))).flat();
}

async function deleteHooks(spent: readonly EndedHook[], deps: HookCleanupDeps): Promise<void> {
  if (spent.length === 0) return;
  // Once a hook has gone, only the record knows that it ran.
  await deps.journal.save();
  const candidates = spent.map(({ report }) => ({ ref: report.ref, wave: report.stage?.wave ?? 0 }));
  const removals = chainLayers(layOutRemovals(candidates, "Prune"));
  const aside = new ResultCollector(deps.verdicts, () => undefined);
  await execute(removals, { ...deps, results: aside, emit: () => undefined, timeout: CLEAN_UP_WITHIN });
  for (const { ref, action, note, verdict } of removals.flatMap(({ id }) => aside.get(id) ?? [])) {
    const message = `The hook ${formatRef(ref)} stays despite its delete policy: ${note ?? `it ${verdict?.message ?? "was not reached"}`}.`;
    if (action !== "deleted") deps.emit({ type: "warning", ref, message });
  }
}

async function cleanUp(ended: readonly EndedHook[], outcome: Outcome, deps: HookCleanupDeps): Promise<void> {
  const { results, prepared } = deps;
  for (const { report } of ended.filter((each) => !each.report.log && wantsLog(each))) {
    results.amend(report.id, { log: await readHookLog(report.ref, deps) });
  }
  const isSpent = ({ hook, hasPassed }: EndedHook): boolean => {
    // Helm's policies go by the hook's own result, and Argo CD's by the operation's.
    const hasSucceeded = hook.placement.helmEvents ? hasPassed : outcome === "succeeded";
    const policy = hasSucceeded ? "HookSucceeded" : "HookFailed";
    return hook.placement.deletePolicies.includes(policy) && !prepared.declared.has(hook.key);
  };
  await deleteHooks(ended.filter(isSpent), deps);
}

/** Applies the delete policies of Helm's PreSync hooks, once all have passed and before the first object is applied. */
export async function cleanUpPreHooks(steps: readonly Step[], deps: HookCleanupDeps): Promise<void> {
  // What a run that was cut short has left under such a hook's name may be its run in the next phase.
  const isSure = ({ hook, report }: EndedHook): boolean =>
    report.action !== "resumed" || hook.placement.phases.length === 1;
  const ended = findEnded(steps, deps).filter((each) => each.hook.placement.helmEvents && isSure(each));
  await cleanUp(ended, "succeeded", deps);
}

/** Applies every hook's delete policy when the operation has ended. One that is still running stays. */
export async function cleanUpHooks(steps: readonly Step[], outcome: Outcome, deps: HookCleanupDeps): Promise<void> {
  if (outcome === "succeeded" || outcome === "failed") await cleanUp(findEnded(steps, deps), outcome, deps);
}
