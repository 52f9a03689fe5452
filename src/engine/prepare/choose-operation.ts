/** Decides which operation a sync is: a new one or the last one resumed, and an install, an upgrade or a rollback. */

import { getRender, type ReleaseAction } from "../../core/release.ts";
import { type HookTrigger, isInstalled, selectHelmHooks } from "../../plan/desired/hooks.ts";
import { type DesiredObject, toStepId } from "../../plan/desired/objects.ts";
import type { RecordedOperation, RenderStatus } from "../../record/state.ts";
import { isDeleted } from "../../release/state.ts";
import { createOperation, resumeOperation } from "../execute/session.ts";
import type { SyncMode } from "../request.ts";
import type { PreparedSync } from "./prepared.ts";

interface OperationInput extends Pick<PreparedSync, "stored" | "digest" | "live"> {
  readonly declared: readonly DesiredObject[];
  readonly renders: readonly RenderStatus[];
  readonly mode: SyncMode;
  readonly now: number;
}

/** The last operation, if it was a sync of the same manifests. */
function findLastTry({ stored, digest }: OperationInput): RecordedOperation | undefined {
  return stored?.state.operation.type === "sync" && stored.state.digest === digest ? stored.state.operation : undefined;
}

/** Chooses the event for Helm's hooks among manifests that come from no chart. There is none once those are deployed. */
function chooseAction(input: OperationInput): ReleaseAction | undefined {
  const { stored, declared, live, mode } = input;
  const unrendered = declared.filter((each) => !getRender(each));
  if (!unrendered.some(({ placement }) => placement.helmEvents)) return undefined;
  const last = findLastTry(input);
  if (last?.action && last.outcome !== "succeeded") return last.action;
  const history = isDeleted(stored) ? [] : (stored?.state.history ?? []);
  if (last && history.at(-1)?.hasSucceeded) return undefined;
  if (mode.type === "rollback") return "rollback";
  const objects = declared.filter(({ placement }) => !placement.hook).map(({ key }) => live.get(key));
  return history.some(({ hasSucceeded }) => hasSucceeded) || isInstalled(objects) ? "upgrade" : "install";
}

/**
 * The steps of Helm's pre-hooks that an operation need not repeat, since all of them passed in the last one. That goes
 * for an install, where one may be a database, and for a sync that a suspended object held up.
 */
function findPassedPreHooks(
  input: OperationInput,
  manifests: readonly DesiredObject[],
  getTrigger: (hook: DesiredObject) => HookTrigger,
): string[] {
  const last = input.stored?.state.operation;
  if (last?.type !== "sync" || last.outcome === "succeeded") return [];
  const wasHeldUp = findLastTry(input)?.outcome === "suspended";
  const ids = manifests
    .filter(({ placement }) => placement.helmEvents && placement.phases.includes("PreSync"))
    .filter((hook) => wasHeldUp || getTrigger(hook) === "install")
    .map((hook) => toStepId(hook, "PreSync"));
  return ids.every((id) => last.hooksDone.includes(id)) ? ids : [];
}

/**
 * Gives the operation, and the manifests with only the Helm hooks that it runs. One that did not come to an end is
 * finished, not repeated, as long as the manifests are the same.
 */
export function chooseOperation(input: OperationInput): Pick<PreparedSync, "operation" | "manifests"> {
  const { stored, declared, renders, mode, now } = input;
  const action = chooseAction(input);
  const getTrigger = (hook: DesiredObject): HookTrigger => {
    const render = getRender(hook);
    if (!render) return action;
    return renders.some(({ id, isDeployed }) => id === render.id && isDeployed) ? undefined : render.action;
  };
  const manifests = selectHelmHooks(declared, getTrigger);
  const fresh = { ...createOperation("sync", now, stored?.state.operation), action };
  const last = findLastTry(input);
  // A failure runs the SyncFail hooks, which may undo what the others did.
  const wasUndone =
    ["failed", "timed-out"].includes(stored?.state.operation.outcome ?? "") &&
    declared.some(({ placement }) => placement.phases.includes("SyncFail"));
  if (wasUndone) return { manifests, operation: fresh };
  const isOpen =
    last !== undefined &&
    ([undefined, "interrupted", "timed-out"].includes(last.outcome) ||
      (mode.resumesIfStartedSince !== undefined && Date.parse(last.startedAt) >= mode.resumesIfStartedSince));
  const operation = isOpen
    ? { ...resumeOperation(last), action }
    : { ...fresh, hooksDone: findPassedPreHooks(input, manifests, getTrigger) };
  return { manifests, operation };
}
