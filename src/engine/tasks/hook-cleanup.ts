/** What follows a hook's end: its log is read if that is asked for, and its delete policy is carried out. */

import { formatRef, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { getList, getText } from "../../core/json.ts";
import { getAnnotation, splitAnnotation } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { isWaveReady } from "../../health/verdict.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { PODS } from "../../kube/endpoints.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { chainLayers } from "../../plan/order/layers.ts";
import type { Step } from "../../plan/plan.ts";
import { layOutRemovals } from "../../plan/prune/order.ts";
import { type ExecutorDeps, execute } from "../execute/executor.ts";
import { ResultCollector } from "../execute/results.ts";
import type { Journal } from "../history/journal.ts";
import type { ObjectReport, Outcome } from "../result.ts";
import type { VerdictBuilder } from "../watch/verdict-builder.ts";

const CLEAN_UP_WITHIN = 30 * SECOND;

export interface HookCleanupDeps extends ExecutorDeps {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly verdicts: VerdictBuilder;
  /** Each desired object, by the id of its step. */
  readonly declared: ReadonlyMap<string, DesiredObject>;
}

interface EndedHook {
  readonly hook: DesiredObject;
  readonly report: ObjectReport;
  readonly hasPassed: boolean;
}

/** The hooks that have ended. Of one with several phases only the latest run counts, as that is the live object. */
function findEnded(steps: readonly Step[], { results, declared }: HookCleanupDeps): EndedHook[] {
  const started = steps.flatMap(({ id }) => {
    const [report, hook] = [results.get(id), declared.get(id)];
    return report?.verdict && hook?.placement.hook ? [[toKey(report.ref), { hook, report }] as const] : [];
  });
  return [...new Map(started).values()].flatMap(({ hook, report }) => {
    const state = report.verdict?.state ?? "progressing";
    return isWaveReady(state) || state === "failed" ? { hook, report, hasPassed: state !== "failed" } : [];
  });
}

function wantsLog({ hook, report, hasPassed }: EndedHook): boolean {
  const policies = splitAnnotation(getAnnotation(hook.object, "helm.sh/hook-output-log-policy"));
  return report.stage?.phase === "Test" || policies.includes(hasPassed ? "hook-succeeded" : "hook-failed");
}

/** Never throws, like every read of a log. */
async function readHookLog(
  { namespace = "", name, ...kind }: ObjectRef,
  { cluster, verdicts, signal }: HookCleanupDeps,
): Promise<string[]> {
  const selector = {
    Pod: { fieldSelector: `metadata.name=${name}` },
    "batch/Job": { labelSelector: `job-name=${name}` },
  }[toKindKey(kind)];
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

async function deleteHook(spent: readonly EndedHook[], deps: HookCleanupDeps): Promise<void> {
  if (spent.length === 0) return;
  // Once a hook has gone, only the record knows that it ran.
  await deps.journal.save();
  const removals = chainLayers(
    layOutRemovals(
      spent.map(({ report }) => ({ ref: report.ref, wave: report.stage?.wave ?? 0 })),
      "Prune",
    ),
  );
  const aside = new ResultCollector(deps.verdicts, () => undefined);
  await execute(removals, { ...deps, results: aside, emit: () => undefined, timeout: CLEAN_UP_WITHIN });
  for (const { ref, action, note, verdict } of removals.flatMap(({ id }) => aside.get(id) ?? [])) {
    const message = `The hook ${formatRef(ref)} stays despite its delete policy: ${note ?? `it ${verdict?.message ?? "was not reached"}`}.`;
    if (action !== "deleted") deps.emit({ type: "warning", ref, message });
  }
}

async function cleanUp(ended: readonly EndedHook[], outcome: Outcome, deps: HookCleanupDeps): Promise<void> {
  const { results, declared } = deps;
  for (const { report } of ended.filter((each) => !each.report.log && wantsLog(each))) {
    results.amend(report.id, { log: await readHookLog(report.ref, deps) });
  }
  const isSpent = ({ hook, hasPassed }: EndedHook): boolean => {
    // Helm's policies go by the hook's own result, and Argo CD's by the operation's.
    const hasSucceeded = hook.placement.helmEvents ? hasPassed : outcome === "succeeded";
    return (
      hook.placement.deletePolicies.includes(hasSucceeded ? "HookSucceeded" : "HookFailed") && !declared.has(hook.key)
    );
  };
  await deleteHook(ended.filter(isSpent), deps);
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
