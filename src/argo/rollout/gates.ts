/** Chooses what an Application is to run: the latest revision, an earlier one that has passed, or what it has. */

import { getRevisions, type OperationState } from "../api/application.ts";
import { hasFailed, isRollback, isRunning } from "../api/operation.ts";
import { type Blocker, isSameRevisions, type Revisions, type RolloutState } from "../api/rollout.ts";
import { describeFailedSync } from "../operation/automation.ts";
import { isBegunSync, isForCurrentInputs, isFullSync } from "../operation/request.ts";
import type { ResolvedApplication } from "../resolve.ts";
import {
  type ComparisonResult,
  type ComparisonScope,
  isApplied,
  isTakeover,
  type LastComparison,
} from "../status/comparison.ts";
import type { RolloutNode } from "./graph.ts";
import { checkOrder, type OrderVerdict } from "./order.ts";
import { findTurnBlocker } from "./turn.ts";
import type { RolloutView } from "./view.ts";

/** How many revisions are remembered. The oldest and the newest are the ones that an earlier stage may have passed. */
const MAX_SEEN = 20;

export interface GateInput {
  readonly node: RolloutNode;
  readonly view: RolloutView;
  readonly resolved: ResolvedApplication;
  readonly last: LastComparison;
  /** Its stored state, without what was of an earlier spec. */
  readonly before: RolloutState;
  readonly operationState: OperationState | undefined;
  /** Whether a manual sync waits to be let through. */
  readonly isManualSync: boolean;
}

export interface GateResult {
  /** What must be compared besides the latest revision. The rest holds only if `last` covers that. */
  readonly scope: ComparisonScope;
  readonly seen?: readonly Revisions[];
  /** The comparison with the newest revision that the earlier stages have passed, unless that was rolled back. */
  readonly target?: ComparisonResult;
  /** The same, if the app may sync to it now. Otherwise it is healed to `deployed`. */
  readonly comparison?: ComparisonResult;
  readonly deployed?: ComparisonResult;
  /** Why its sync of the latest revision has failed, if a gate keeps that from being resumed. */
  readonly failure?: string;
  /** What keeps it from these revisions. */
  readonly held?: { readonly blocker: Blocker; readonly revisions: Revisions; readonly hasChanges: boolean };
  /** What keeps a manual sync from the latest. */
  readonly manualBlocker?: Blocker;
  /** The Applications whose next change may change all this, by key. */
  readonly awaited: readonly string[];
}

export function hasGate(node: RolloutNode, { graph }: RolloutView): boolean {
  return node.dependsOn.length > 0 || node.stage?.type === "Step" || graph.hasEarlier(node);
}

/** The revisions of the last full sync, by the record. */
export function getRecordedRevisions({ recorded }: ComparisonResult): Revisions | undefined {
  return recorded?.source ? recorded.source.split(", ") : undefined;
}

/** Digests that tell whether a later comparison is of the same manifests. */
export function listContentDigests({ contentDigests, basis, desired }: ComparisonResult): string[] {
  return [...contentDigests, ...(desired.revisions.length > 0 ? [basis] : [])];
}

export function isRolledBack(comparison: ComparisonResult | undefined, { rollback }: RolloutState): boolean {
  return comparison !== undefined && listContentDigests(comparison).some((each) => rollback?.rejected.includes(each));
}

/**
 * Adds the latest revisions to those that it has seen, and drops those before what it runs. An app takes only what is in
 * this list, so it never goes back because an earlier stage has, or because a person has put it ahead of one.
 */
function advanceSeen({ before, operationState: state }: GateInput, latest: ComparisonResult): Revisions[] {
  const { revisions } = latest.desired;
  const all = [...(before.seen ?? []).filter((each) => !isSameRevisions(each, revisions)), revisions];
  const findIndex = (some: Revisions | undefined): number => all.findIndex((each) => isSameRevisions(each, some));
  const isManual = state?.syncResult && !state.operation.initiatedBy?.automated && isFullSync(state.operation);
  const running = Math.max(findIndex(getRecordedRevisions(latest)), findIndex(before.passed?.revisions));
  const isAtUnseenRevision =
    isManual && !isRollback(state.operation) && running < 0 && findIndex(getRevisions(state.syncResult)) < 0;
  const kept = all.slice(isAtUnseenRevision ? -1 : Math.max(running, 0));
  return kept.length > MAX_SEEN ? kept.toSpliced(MAX_SEEN / 2, 1) : kept;
}

/** Whether a sync of it has begun before. To retry or resume that takes no new turn. */
function hasStartedSync({ operationState: state, resolved }: GateInput, target: ComparisonResult): boolean {
  return state !== undefined && isBegunSync(state) && isForCurrentInputs(state, resolved, target);
}

function evaluateOwnGates(input: GateInput, latest: ComparisonResult, deployed?: ComparisonResult): GateResult {
  const { node, view, last, before, resolved, isManualSync } = input;
  const needsSync = (comparison: ComparisonResult): boolean =>
    !isApplied(comparison, Boolean(resolved.automated?.prune)) && !isTakeover(comparison);
  const seen = advanceSeen(input, latest);
  const { revisions } = latest.desired;
  const isSettled = isTakeover(latest) || (isSameRevisions(revisions, before.passed?.revisions) && !needsSync(latest));
  const order: OrderVerdict = isSettled && !isManualSync ? { awaited: [] } : checkOrder(node, seen, view);
  const isOpen = isSettled || !order.blocker;
  const earlier = isOpen || isSameRevisions(order.allowed, before.passed?.revisions) ? undefined : order.allowed;
  const allowed = isOpen ? latest : earlier && last.earlier;
  const target = isRolledBack(allowed, before) ? undefined : allowed;
  const isDue = target !== undefined && needsSync(target);
  const turn =
    isDue && !hasStartedSync(input, target) ? findTurnBlocker(node, target.desired.revisions, view) : undefined;
  // A pause also keeps a failed sync from being resumed. The failure stays what the status shows.
  const isPaused =
    isDue && !isRunning(input.operationState) && node.stage?.type === "Step" && view.findParent(node.parent)?.isPaused;
  const ownTurn = isManualSync ? findTurnBlocker(node, revisions, view) : undefined;
  const comparison = !turn && !isPaused && (isOpen || isDue) ? target : undefined;
  const state = input.operationState;
  // A sync that has failed at the latest revision says more than the gate that keeps it from being resumed.
  const hasOwnFailure =
    !comparison &&
    hasFailed(state) &&
    !isRollback(state?.operation) &&
    needsSync(latest) &&
    hasStartedSync(input, latest);
  const blocker = isOpen || hasOwnFailure || isRolledBack(latest, before) ? undefined : order.blocker;
  return {
    scope: { earlier, includesDeployed: true },
    seen,
    target,
    comparison,
    failure: hasOwnFailure ? describeFailedSync(latest, state) : undefined,
    deployed,
    held:
      turn && target
        ? { blocker: turn, revisions: target.desired.revisions, hasChanges: true }
        : blocker && { blocker, revisions, hasChanges: needsSync(latest) },
    // A person chooses the order within a step.
    manualBlocker:
      order.blocker ?? (ownTurn && !["Manual", "MaxUpdate"].includes(ownTurn.reason) ? ownTurn : undefined),
    awaited: [...order.awaited, ...[turn, ownTurn].flatMap((each) => each?.application ?? [])],
  };
}

export function evaluateGates(input: GateInput): GateResult {
  const { node, view, last, before } = input;
  const isGated = hasGate(node, view);
  const scope = { includesDeployed: isGated || before.rollback !== undefined };
  const latest = last.error ? undefined : last.comparison;
  if (!latest) return { scope, seen: isGated ? before.seen : undefined, deployed: last.comparison, awaited: [] };
  const deployed = latest.digest === latest.recorded?.digest ? latest : last.deployed;
  if (isGated) return evaluateOwnGates(input, latest, deployed);
  const target = isRolledBack(latest, before) ? undefined : latest;
  return { scope, target, comparison: target, deployed, awaited: [] };
}
