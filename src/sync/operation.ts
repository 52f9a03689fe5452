/** Decides which operation a sync is: a new one or the last one resumed, and an install, an upgrade or a rollback. */

import type { Survey } from "../observe/survey.ts";
import { type Declared, stepId } from "../plan/declared.ts";
import { type HookOccasion, isInstalled, selectHelmHooks } from "../plan/helm-hooks.ts";
import type { Operation, RecordedRender } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import { isDeleted } from "../release/state.ts";
import { type ReleaseAction, renderOf } from "../resource/release.ts";
import type { Order } from "./order.ts";
import { newOperation, resumed } from "./session.ts";

interface OperationFacts {
  readonly stored: Stored | undefined;
  readonly digest: string;
  readonly declared: readonly Declared[];
  readonly renders: readonly RecordedRender[];
  readonly live: Survey;
  readonly now: number;
}

/** The last operation, if it was a sync of the same manifests. */
function findLastTry({ stored, digest }: OperationFacts): Operation | undefined {
  return stored?.state.operation.type === "sync" && stored.state.digest === digest ? stored.state.operation : undefined;
}

/** For Helm's hooks among manifests that come from no chart. Undefined once these manifests have been deployed. */
function chooseAction(facts: OperationFacts, { rollback }: Order): ReleaseAction | undefined {
  const { stored, declared, live } = facts;
  const unrendered = declared.filter((each) => !renderOf(each));
  if (!unrendered.some(({ placement }) => placement.helmEvents)) return undefined;
  const last = findLastTry(facts);
  if (last?.action && last.outcome !== "succeeded") return last.action;
  const history = isDeleted(stored) ? [] : (stored?.state.history ?? []);
  if (last && history.at(-1)?.hasSucceeded) return undefined;
  if (rollback) return "rollback";
  const objects = declared.filter(({ placement }) => !placement.hook).map(({ key }) => live.get(key));
  return history.some(({ hasSucceeded }) => hasSucceeded) || isInstalled(objects) ? "upgrade" : "install";
}

/** A `pre-install` hook may be a database. Once all of them have passed, another try of the install leaves them be. */
function findPassedInstallHooks(
  last: Operation,
  declared: readonly Declared[],
  occasionOf: (hook: Declared) => HookOccasion,
): string[] {
  const ids = declared
    .filter((each) => each.placement.helmEvents?.includes("pre-install") && occasionOf(each) === "install")
    .map((each) => stepId(each, "PreSync"));
  return ids.every((id) => last.hooksDone.includes(id)) ? ids : [];
}

/**
 * Gives the operation, and the manifests with only the Helm hooks that it runs. One that did not come to an end is
 * finished, not repeated, as long as the manifests are the same.
 */
export function chooseOperation(
  facts: OperationFacts,
  order: Order,
): { operation: Operation; manifests: readonly Declared[] } {
  const { stored, declared, renders, now } = facts;
  const action = chooseAction(facts, order);
  const occasionOf = (hook: Declared): HookOccasion => {
    const render = renderOf(hook);
    if (!render) return action;
    return renders.some(({ id, isDeployed }) => id === render.id && isDeployed) ? undefined : render.action;
  };
  const manifests = selectHelmHooks(declared, occasionOf);
  const fresh = { ...newOperation("sync", now, stored?.state.operation), action };
  const last = findLastTry(facts);
  // A failure runs the SyncFail hooks, which may undo what the others did.
  const wasUndone =
    (last?.outcome === "failed" || last?.outcome === "timed-out") &&
    declared.some(({ placement }) => placement.phases.includes("SyncFail"));
  if (!last || wasUndone) return { manifests, operation: fresh };
  const isOpen =
    [undefined, "interrupted", "timed-out"].includes(last.outcome) ||
    (order.continues !== undefined && Date.parse(last.startedAt) >= order.continues);
  const operation = isOpen
    ? { ...resumed(last), action }
    : { ...fresh, hooksDone: findPassedInstallHooks(last, declared, occasionOf) };
  return { manifests, operation };
}
