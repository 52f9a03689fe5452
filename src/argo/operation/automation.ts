import { computeNextAttempt, recordAttempt } from "../../core/backoff.ts";
import { formatRefs, toKey } from "../../core/identity.ts";
import { getText } from "../../core/json.ts";
import { collectRenders } from "../../core/release.ts";
import { formatTimestamp } from "../../core/units.ts";
import { REASONS } from "../../health/reasons.ts";
import type { HealthByKey } from "../../health/rollup.ts";
import {
  getRevisions,
  getSources,
  isEquivalent,
  type OperationState,
  type ResourceResult,
} from "../api/application.ts";
import { hasFailed, isRefusedRollback } from "../api/operation.ts";
import {
  type ComparisonResult,
  findRefusal,
  isApplied,
  isModified,
  isPrunable,
  isTakeover,
  type ResourceSummary,
} from "../status/comparison.ts";
import { MAX_LISTED_RESOURCES, toResourceKey } from "../status/results.ts";
import { READ_BACKOFF, RESUME_BACKOFF, SELF_HEAL_BACKOFF } from "./backoff.ts";
import { type BackoffState, type ComparedInput, type Decision, type Effect, INITIAL_BACKOFF } from "./decision.ts";
import { type AutomatedSyncScope, buildAutomatedOperation, isForCurrentInputs, isFullSync } from "./request.ts";
import { findSyncRestriction } from "./restrictions.ts";
import { SUPERSEDED, startOperation, wasTerminated } from "./state.ts";

/* What an automated app does when no operation is open. */

const BACKOFF_POLICIES = {
  heals: SELF_HEAL_BACKOFF,
  prunes: RESUME_BACKOFF,
  resumptions: RESUME_BACKOFF,
  dryRuns: READ_BACKOFF,
};

/** Takes an action if the gates and its back-off allow, and otherwise says when they may. */
function runWhenAllowed(
  input: ComparedInput,
  action: keyof typeof BACKOFF_POLICIES | undefined,
  act: () => Decision,
): Decision {
  const { now, backoff, task } = input;
  const closed = findSyncRestriction(input, { initiatedBy: { automated: true } });
  if (closed) return { condition: { type: closed.reason, message: closed.message }, wakeAt: closed.until };
  if (task === "running") return {};
  if (!action) return act();
  const wakeAt = computeNextAttempt(backoff[action], BACKOFF_POLICIES[action]);
  return wakeAt > now
    ? { wakeAt }
    : { ...act(), backoff: { ...backoff, [action]: recordAttempt(backoff[action], BACKOFF_POLICIES[action], now) } };
}

function startAutomatedSync({ resolved, comparison, now }: ComparedInput, scope?: AutomatedSyncScope): Decision {
  const request = buildAutomatedOperation(resolved, comparison, scope);
  return { request, state: startOperation(request, now), effect: { type: "startRun", isNew: true } };
}

/** The objects that are no longer as their manifests made them, and that no other app wants. */
export function findDrifted({ objects }: ComparisonResult): ResourceSummary[] {
  return objects.filter(({ state, rival }) => state === "drifted" && !rival);
}

/** Corrects drift outside an operation, as one would replace the failure or the wait that the status holds. */
export function decideDriftCorrection(input: ComparedInput): Decision {
  const objects = findDrifted(input.comparison);
  if (!input.resolved.automated?.selfHeal || objects.length === 0 || findRefusal(input.comparison)) return {};
  const effect: Effect = { type: "correctDrift", objects };
  return runWhenAllowed(input, "heals", () => ({ effect }));
}

export function findFailedResources({ syncResult }: OperationState): ResourceResult[] {
  return (syncResult?.resources ?? []).filter((each) => each.hookPhase === "Failed" && each.syncPhase !== "SyncFail");
}

/**
 * What failed a sync and has since been changed by someone, as by `rollout undo`, where `selfHeal` is off. To apply it
 * again would bring the failure back, and to go on without it would pass for a success.
 */
export function findUndone({ resolved, comparison }: ComparedInput, state: OperationState): ResourceSummary[] {
  if (resolved.automated?.selfHeal) return [];
  const failed = new Set(findFailedResources(state).map(toResourceKey));
  return comparison.objects.filter((each) => each.state === "drifted" && failed.has(toKey(each.ref)));
}

/** Whether `findUndone` cannot tell until the next comparison. */
export function mayBeUndone({ resolved, mayHaveDrifted }: ComparedInput): boolean {
  return mayHaveDrifted === true && !resolved.automated?.selfHeal;
}

/** Whether the cause of a failure persists. It is `unknown` for what was never written or has gone, and has no health. */
function classifyFailure(resource: ResourceResult, healths: HealthByKey): "persists" | "cleared" | "unknown" {
  const health = healths.get(toResourceKey(resource));
  if (resource.status === "SyncFailed") return "unknown";
  if (health && health.status !== "Missing") {
    return health.status === "Degraded" || health.status === "Progressing" ? "persists" : "cleared";
  }
  // A hook that failed by its own doing would only fail again, and may do harm each time.
  const isCertain = getText(REASONS, resource.message?.split(":")[0] ?? "", "state") === "failed";
  return resource.hookType && isCertain ? "persists" : "unknown";
}

/** Decides on a failed sync. It is not retried but resumed, once its cause is seen to have gone. */
function decideRecovery(input: ComparedInput, state: OperationState): Decision {
  const failed = findFailedResources(state);
  const causes = failed.map((each) => classifyFailure(each, input.healths));
  if (wasTerminated(state) || mayBeUndone(input)) return {};
  const correction = decideDriftCorrection(input);
  if (correction.effect || causes.includes("persists")) return correction;
  const isClear = input.task === "passed" || (causes.length > 0 && !causes.includes("unknown"));
  if (isClear) return runWhenAllowed(input, "resumptions", () => startAutomatedSync(input, { resumes: true }));
  const effect: Effect = { type: "dryRunRetry", keys: failed.map(toResourceKey) };
  return runWhenAllowed(input, "dryRuns", () => ({ effect }));
}

function formatObjects(objects: readonly ResourceSummary[]): string {
  return formatRefs(objects.map(({ ref }) => ref));
}

function decideSelfHeal(input: ComparedInput): Decision {
  const { resolved, comparison, backoff } = input;
  const { selfHeal, prune } = resolved.automated ?? {};
  const objects = comparison.objects.filter((each) => (selfHeal && isModified(each)) || (prune && isPrunable(each)));
  // Only a full sync records a render, without which its random values would be drawn again.
  const appliesNewRender =
    comparison.newRender !== undefined &&
    (comparison.newRender.isInstall || objects.some(({ state }) => state === "changed"));
  const needsFullSync =
    (selfHeal && comparison.namespaceDiffers) || appliesNewRender || objects.length > MAX_LISTED_RESOURCES;
  if (objects.length === 0 && !needsFullSync) return {};
  const heals = backoff.heals.count + 1;
  // Something that a prune never manages to take must not slow the healing of drift.
  const action = needsFullSync || objects.some(isModified) ? "heals" : "prunes";
  const decision = runWhenAllowed(input, action, () =>
    startAutomatedSync(input, needsFullSync ? { resumes: true, heals } : { objects, heals }),
  );
  return withSelfHealWarning(decision, objects);
}

/** Adds a warning to a decision that puts off the healing of these objects. */
export function withSelfHealWarning(decision: Decision, objects: readonly ResourceSummary[]): Decision {
  if (decision.request || decision.condition || decision.wakeAt === undefined) return decision;
  const managers = [...new Set(objects.flatMap(({ changedBy = [] }) => changedBy))];
  const fight = managers.length > 0 ? ` The field manager ${managers.join(" and ")} sets the same fields.` : "";
  const message = `${formatObjects(objects) || "The namespace"} keeps drifting, so it is next healed at ${formatTimestamp(decision.wakeAt)}.${fight}`;
  return { ...decision, condition: { type: "SelfHealWarning", message } };
}

function wouldPruneAll({ resolved, comparison }: ComparedInput): boolean {
  const { prune, allowEmpty } = resolved.automated ?? {};
  const plain = comparison.objects.filter(({ state }) => state !== "hook");
  return Boolean(prune && !allowEmpty) && plain.some(isPrunable) && plain.every(({ state }) => state === "left");
}

/** Whether a manual operation says nothing of how the last full sync went. */
function isPartialOrDryRun(state: OperationState): boolean {
  const { operation, phase, syncResult } = state;
  if (isRefusedRollback(state)) return true;
  if (operation.initiatedBy?.automated) return false;
  return Boolean(operation.sync?.dryRun) || !syncResult || (phase === "Succeeded" && !isFullSync(operation));
}

/** Whether a failed sync must not run again. Only the record knows, once a partial sync or a dry run has the status. */
function mustNotRepeat({ recorded, basis, digest, hooks }: ComparisonResult): boolean {
  if (!recorded || recorded.outcome === "succeeded" || (recorded.basis !== basis && recorded.digest !== digest))
    return false;
  return hooks !== undefined || recorded.outcome === "interrupted";
}

function wasTriedBy(last: OperationState, { resolved, comparison }: ComparedInput): boolean {
  const { recorded, basis } = comparison;
  // A manual operation does not say which spec it had, but the record does.
  const isOutdated =
    !last.operation.initiatedBy?.automated && recorded?.outcome !== "succeeded" && (recorded?.basis ?? basis) !== basis;
  return isForCurrentInputs(last, resolved, comparison) && last.message !== SUPERSEDED && !isOutdated;
}

export function describeFailedSync({ desired }: ComparisonResult, failed: OperationState | undefined): string {
  return `The sync of ${desired.revisions.join(", ")} failed: ${failed?.message?.split("\n")[0]}`;
}

/** Whether the app was in sync with these very sources, and has since lost the record that says that their hooks have run. */
function hasLostRecord({ resolved, comparison, status: { sync, operationState } }: ComparedInput): boolean {
  const { recorded, objects, desired } = comparison;
  const was = [getRevisions(sync), getSources(sync?.comparedTo), sync?.comparedTo?.destination];
  return (
    !recorded &&
    sync?.status === "Synced" &&
    operationState?.phase === "Succeeded" &&
    isEquivalent(was, [desired.revisions, resolved.sources, resolved.spec.destination]) &&
    objects.some(({ state }) => state === "same")
  );
}

function chooseAutomatedAction(input: ComparedInput): Decision {
  const { resolved, comparison, status } = input;
  const shown = status.operationState;
  const last = shown && isPartialOrDryRun(shown) ? undefined : shown;
  if (wouldPruneAll(input)) {
    const message = "The sources declare no object, so a sync would prune them all. If that is meant, set allowEmpty.";
    return { condition: { type: "SyncError", message } };
  }
  if (shown && !last && mustNotRepeat(comparison)) {
    const message = `The sync of ${comparison.desired.revisions.join(", ")} did not succeed. Sync it by hand, or commit a fix.`;
    return { ...decideDriftCorrection(input), condition: { type: "SyncError", message } };
  }
  const wasTried = last !== undefined && wasTriedBy(last, input);
  // An edit of the spec that leaves the manifests as they were is no reason to apply them again either.
  const undone =
    last && hasFailed(last) && comparison.recorded?.digest === comparison.digest ? findUndone(input, last) : [];
  if (undone.length > 0) {
    const message = `${describeFailedSync(comparison, last)}\n${formatObjects(undone)} has been changed since, and stays so until the next commit or manual sync.`;
    return { condition: { type: "SyncError", message } };
  }
  if (last && wasTried && hasFailed(last)) {
    const message = describeFailedSync(comparison, last);
    const decision = decideRecovery(input, last);
    return decision.request ? decision : { ...decision, condition: { type: "SyncError", message } };
  }
  if (isApplied(comparison, Boolean(resolved.automated?.prune)) && !hasFailed(last)) return decideSelfHeal(input);
  const skipsHooks = isTakeover(comparison, resolved.automated?.prune) || hasLostRecord(input);
  // What has just succeeded and still seems not to have must not run without end.
  return runWhenAllowed(input, wasTried ? "heals" : undefined, () => startAutomatedSync(input, { skipsHooks }));
}

/** Resets the back-off for new manifests or new rights, which deserve an attempt at once. */
function resetBackoffIfChanged({ backoff, resolved, comparison }: ComparedInput): BackoffState {
  // A chart may come out anew after every sync, which must not reset the back-off.
  const inputs = `${collectRenders(comparison.desired.manifests).length > 0 ? comparison.basis : comparison.digest} ${resolved.key}`;
  return backoff.inputs === inputs ? backoff : { ...INITIAL_BACKOFF, inputs };
}

export function decideAutomatedSync(input: ComparedInput): Decision {
  const backoff = resetBackoffIfChanged(input);
  return { state: input.status.operationState, backoff, ...chooseAutomatedAction({ ...input, backoff }) };
}
