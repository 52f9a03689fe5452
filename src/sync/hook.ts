import { finding } from "../health/finding.ts";
import { ifAllowed } from "../observe/survey.ts";
import { endsByItself, isAtWork, isMadeFrom, isRunOf, marked } from "../plan/hooks.ts";
import { formatRef, keyOf, refOf } from "../resource/identity.ts";
import { at, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { PHASES } from "../resource/stage.ts";
import type { Turn } from "./execution.ts";
import type { Probe } from "./monitor.ts";
import type { ApplySetting, Target, Writer } from "./writer.ts";

const EVENTS = { group: "", version: "v1", kind: "Event", plural: "events" };

/** A Job that is applied over its finished self does not run, so one is replaced whatever its policy. */
async function mayReplace({ declared }: Target, live: KubeObject, turn: Turn, setting: ApplySetting): Promise<boolean> {
  if (endsByItself(declared.ref)) return true;
  const hasPlainTwin = setting.prepared.declared.has(declared.key);
  if (hasPlainTwin || !declared.placement.deletePolicies.includes("BeforeHookCreation")) return false;
  return (await setting.remover.protection(live, turn.signal)) === undefined;
}

/** Earlier operations' hooks with generated names, as the survey saw them. */
function earlierRuns({ declared }: Target, { prepared }: ApplySetting): KubeObject[] {
  if (declared.object.metadata.name) return [];
  return prepared.leavers.flatMap(({ ref, hook }) => (hook && prepared.live.get(keyOf(ref))) || []);
}

/** A Job that cleans up after itself may have run and gone while no run was alive. Its events outlive it. */
export async function hasComeAndGone(
  { object, declared, step }: Target,
  turn: Turn,
  { cluster, prepared }: ApplySetting,
): Promise<boolean> {
  const { operation, stored } = prepared;
  const { name, namespace } = object.metadata;
  if (stored?.state.operation.id !== operation.id || at(object, "spec", "ttlSecondsAfterFinished") === undefined)
    return false;
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${name},reason=Completed`;
  const events = await ifAllowed(cluster.list({ api: EVENTS, namespace, fieldSelector }, { signal: turn.signal }));
  const since =
    events?.items.filter(
      (event) => Date.parse(textAt(event, "firstTimestamp") ?? "") > Date.parse(operation.startedAt),
    ) ?? [];
  const earlierPhases = declared.object.metadata.name
    ? declared.placement.phases.filter((phase) => PHASES.indexOf(phase) < PHASES.indexOf(step.stage.phase))
    : [];
  return new Set(since.map((event) => at(event, "involvedObject", "uid"))).size > earlierPhases.length;
}

/** Starts a hook, unless it has been started already. */
export async function runHook(target: Target, turn: Turn, writer: Writer, setting: ApplySetting): Promise<Probe> {
  const { journal, remover, emit } = setting;
  const { step, declared, api, object } = target;
  const { id: operation, hooksDone } = journal.operation;
  const ref = refOf(object);
  const isDone = hooksDone.includes(step.id);
  // Read before the events: a Job that went between the two would be in neither.
  const live = isDone ? undefined : await writer.read(target, turn);
  if (isDone || (await hasComeAndGone(target, turn, setting))) {
    turn.report({ action: "resumed", ref });
    return () => finding("Completed", ref, "succeeded in the run that was cut short", { final: true });
  }
  const sent = marked(object, declared, step.stage.phase, operation);
  const started = (live ? [live] : earlierRuns(target, setting)).find((each) =>
    isRunOf(each, declared, step.stage.phase, operation),
  );
  if (started) {
    // This run's own first try made it, if the operation is new and the hook has its mark.
    const isOwn = setting.prepared.stored?.state.operation.id !== operation && isMadeFrom(started, sent);
    turn.report({ action: isOwn ? "created" : "resumed", ref: refOf(started) });
    // The watch may not have seen it yet, and would then take it for deleted.
    setting.observer.learn(started);
    return writer.own(target, started, false);
  }
  const replaces = live !== undefined && (await mayReplace(target, live, turn, setting));
  if (replaces) {
    if (isAtWork(live))
      emit({
        type: "warning",
        ref,
        message: `${formatRef(ref)} is still running from another manifest, and is being replaced.`,
      });
    // It may be the only trace of its run in an earlier phase.
    await journal.save();
    await remover.destroy(live, { ...ref, api }, turn);
  }
  return writer.write({ ...target, object: sent }, replaces ? undefined : live, turn);
}
