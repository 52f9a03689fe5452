/** What follows a hook's end: its log is read if that is asked for, and its delete policy is carried out. */

import type { Cluster } from "../cluster/cluster.ts";
import { opensWave } from "../health/verdict.ts";
import type { Declared } from "../plan/declared.ts";
import { chain } from "../plan/layers.ts";
import type { Step } from "../plan/plan.ts";
import { removalLayers } from "../plan/removal.ts";
import { annotationOf, itemsOf } from "../resource/annotation.ts";
import { SECOND } from "../resource/duration.ts";
import { formatRef, keyOf, kindKey, type ObjectRef } from "../resource/identity.ts";
import { listAt, textAt } from "../resource/json.ts";
import { Board } from "./board.ts";
import { execute, type Setting } from "./execution.ts";
import type { Journal } from "./journal.ts";
import type { Presenter } from "./presenter.ts";
import { PODS } from "./protection.ts";
import type { ObjectReport, Outcome } from "./report.ts";

const CLEAN_UP_WITHIN = 30 * SECOND;

export interface CleanUpSetting extends Setting {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly presenter: Presenter;
  /** By the id of each step. */
  readonly declared: ReadonlyMap<string, Declared>;
}

interface EndedHook {
  readonly hook: Declared;
  readonly report: ObjectReport;
  readonly hasPassed: boolean;
}

/** Of a hook with several phases, only its latest run counts, since that is the object in the cluster. */
function findEnded(steps: readonly Step[], { board, declared }: CleanUpSetting): EndedHook[] {
  const started = steps.flatMap(({ id }) => {
    const [report, hook] = [board.get(id), declared.get(id)];
    return report?.verdict && hook?.placement.hook ? [[keyOf(report.ref), { hook, report }] as const] : [];
  });
  return [...new Map(started).values()].flatMap(({ hook, report }) => {
    const state = report.verdict?.state ?? "progressing";
    return opensWave(state) || state === "failed" ? { hook, report, hasPassed: state !== "failed" } : [];
  });
}

function wantsLog({ hook, report, hasPassed }: EndedHook): boolean {
  const policies = itemsOf(annotationOf(hook.object, "helm.sh/hook-output-log-policy"));
  return report.stage?.phase === "Test" || policies.includes(hasPassed ? "hook-succeeded" : "hook-failed");
}

/** Never throws, like every read of a log. */
async function readHookLog(
  { namespace = "", name, ...kind }: ObjectRef,
  { cluster, presenter, signal }: CleanUpSetting,
): Promise<string[]> {
  const selector = {
    Pod: { fieldSelector: `metadata.name=${name}` },
    "batch/Job": { labelSelector: `job-name=${name}` },
  }[kindKey(kind)];
  const pods =
    selector && (await cluster.list({ api: PODS, namespace, ...selector }, { signal }).catch(() => undefined));
  const logs = (pods?.items ?? []).flatMap((pod) =>
    listAt(pod, "spec", "containers").map((each) => ({
      namespace,
      pod: pod.metadata.name ?? "",
      container: textAt(each, "name") ?? "",
      previous: false,
    })),
  );
  return (await Promise.all(logs.map((log) => presenter.readLines(log)))).flat();
}

async function remove(spent: readonly EndedHook[], setting: CleanUpSetting): Promise<void> {
  if (spent.length === 0) return;
  // Once a hook has gone, only the record knows that it ran.
  await setting.journal.save();
  const removals = chain(
    removalLayers(
      spent.map(({ report }) => ({ ref: report.ref, wave: report.stage?.wave ?? 0 })),
      "Prune",
    ),
  );
  const aside = new Board(setting.presenter, () => undefined);
  await execute(removals, { ...setting, board: aside, emit: () => undefined, timeout: CLEAN_UP_WITHIN });
  for (const { ref, action, note, verdict } of removals.flatMap(({ id }) => aside.get(id) ?? [])) {
    const message = `The hook ${formatRef(ref)} stays despite its delete policy: ${note ?? `it ${verdict?.message ?? "was not reached"}`}.`;
    if (action !== "deleted") setting.emit({ type: "warning", ref, message });
  }
}

async function cleanUp(ended: readonly EndedHook[], outcome: Outcome, setting: CleanUpSetting): Promise<void> {
  const { board, declared } = setting;
  for (const { report } of ended.filter((each) => !each.report.log && wantsLog(each))) {
    board.amend(report.id, { log: await readHookLog(report.ref, setting) });
  }
  const isSpent = ({ hook, hasPassed }: EndedHook): boolean => {
    // Helm's policies go by the hook's own result, and Argo CD's by the operation's.
    const hasSucceeded = hook.placement.helmEvents ? hasPassed : outcome === "succeeded";
    return (
      hook.placement.deletePolicies.includes(hasSucceeded ? "HookSucceeded" : "HookFailed") && !declared.has(hook.key)
    );
  };
  await remove(ended.filter(isSpent), setting);
}

/** For Helm's hooks of the PreSync phase, once all of them have passed and before the first object is applied. */
export async function cleanUpPreHooks(steps: readonly Step[], setting: CleanUpSetting): Promise<void> {
  // What a run that was cut short has left under such a hook's name may be its run in the next phase.
  const isSure = ({ hook, report }: EndedHook): boolean =>
    report.action !== "resumed" || hook.placement.phases.length === 1;
  const ended = findEnded(steps, setting).filter((each) => each.hook.placement.helmEvents && isSure(each));
  await cleanUp(ended, "succeeded", setting);
}

/** For all hooks, when their operation has ended. One that is still running is spared. */
export async function cleanUpHooks(steps: readonly Step[], outcome: Outcome, setting: CleanUpSetting): Promise<void> {
  if (outcome === "succeeded" || outcome === "failed") await cleanUp(findEnded(steps, setting), outcome, setting);
}
