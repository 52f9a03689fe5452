import { computeNextAttempt, recordAttempt } from "../../core/backoff.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import { getText } from "../../core/json.ts";
import { collectRenders } from "../../core/release.ts";
import { formatTimestamp } from "../../core/units.ts";
import { REASONS } from "../../health/reasons.ts";
import type { HealthByKey } from "../../health/rollup.ts";
import type { OperationState, ResourceResult } from "../api/application.ts";
import { hasFailed } from "../api/operation.ts";
import { type ComparisonResult, findRefusal, isApplied, isModified, isPrunable } from "../status/comparison.ts";
import { MAX_LISTED_RESOURCES, toResourceKey } from "../status/results.ts";
import { READ_BACKOFF, RESUME_BACKOFF, SELF_HEAL_BACKOFF } from "./backoff.ts";
import { type BackoffState, type ComparedInput, type Decision, type Effect, INITIAL_BACKOFF } from "./decision.ts";
import { type AutomatedSyncScope, buildAutomatedOperation, isForCurrentInputs, isFullSync } from "./request.ts";
import { findClosedGate, SUPERSEDED, startOperation, TERMINATED } from "./state.ts";

/* What an automated app does when no operation is open. */

const BACKOFF_POLICIES = {
  heals: SELF_HEAL_BACKOFF,
  prunes: RESUME_BACKOFF,
  resumptions: RESUME_BACKOFF,
  probes: READ_BACKOFF,
};

/** Does a thing if the windows and its pace allow, and otherwise says when they may. */
function runWhenAllowed(
  facts: ComparedInput,
  tally: keyof typeof BACKOFF_POLICIES | undefined,
  act: () => Decision,
): Decision {
  const { now, memory, errand } = facts;
  const closed = findClosedGate(facts, { initiatedBy: { automated: true } });
  if (closed) return { condition: { type: "SyncWindowWarning", message: closed.why }, wakeAt: closed.until };
  if (errand === "underway") return {};
  if (!tally) return act();
  const wakeAt = computeNextAttempt(memory[tally], BACKOFF_POLICIES[tally]);
  return wakeAt > now
    ? { wakeAt }
    : { ...act(), memory: { ...memory, [tally]: recordAttempt(memory[tally], BACKOFF_POLICIES[tally], now) } };
}

function startAutomatedSync({ brief, sight, now }: ComparedInput, scope?: AutomatedSyncScope): Decision {
  const request = buildAutomatedOperation(brief, sight, scope);
  return { request, state: startOperation(request, now), deed: { type: "launch", isNew: true } };
}

/** Drift must be healed even while the status holds a failure, which a heal's own operation would replace. */
export function decideDriftCorrection(facts: ComparedInput): Decision {
  const objects = facts.sight.objects.filter(({ state, rival }) => state === "drifted" && !rival);
  if (!facts.brief.automated?.selfHeal || objects.length === 0 || findRefusal(facts.sight)) return {};
  const deed: Effect = { type: "mend", objects };
  return runWhenAllowed(facts, "heals", () => ({ deed }));
}

export function findFailedResources({ syncResult }: OperationState): ResourceResult[] {
  return (syncResult?.resources ?? []).filter((each) => each.hookPhase === "Failed" && each.syncPhase !== "SyncFail");
}

/** `unknown` is for what was never written or has gone, and so has no health to watch. */
function classifyFailure(culprit: ResourceResult, healths: HealthByKey): "stands" | "cleared" | "unknown" {
  const health = healths.get(toResourceKey(culprit));
  if (culprit.status === "SyncFailed") return "unknown";
  if (health && health.status !== "Missing") {
    return health.status === "Degraded" || health.status === "Progressing" ? "stands" : "cleared";
  }
  // A hook that failed by its own doing would only fail again, and may do harm each time.
  const isCertain = getText(REASONS, culprit.message?.split(":")[0] ?? "", "state") === "failed";
  return culprit.hookType && isCertain ? "stands" : "unknown";
}

/** A failure is not retried. It is resumed, once its cause is seen to have gone. */
function decideRecovery(facts: ComparedInput, state: OperationState): Decision {
  const culprits = findFailedResources(state);
  const fates = culprits.map((each) => classifyFailure(each, facts.healths));
  if (state.message === TERMINATED) return {};
  const mending = decideDriftCorrection(facts);
  if (mending.deed || fates.includes("stands")) return mending;
  const isClear = facts.errand === "passed" || (fates.length > 0 && !fates.includes("unknown"));
  if (isClear) return runWhenAllowed(facts, "resumptions", () => startAutomatedSync(facts, { resumes: true }));
  const deed: Effect = { type: "probe", keys: culprits.map(toResourceKey) };
  return runWhenAllowed(facts, "probes", () => ({ deed }));
}

function decideSelfHeal(facts: ComparedInput): Decision {
  const { brief, sight, memory } = facts;
  const { selfHeal, prune } = brief.automated ?? {};
  const objects = sight.objects.filter((each) => (selfHeal && isModified(each)) || (prune && isPrunable(each)));
  // Only a whole sync records a render, without which its random values would be drawn again.
  const appliesNewRender =
    sight.newRender !== undefined && (sight.newRender.isInstall || objects.some(({ state }) => state === "changed"));
  const needsWhole = (selfHeal && sight.namespaceDiffers) || appliesNewRender || objects.length > MAX_LISTED_RESOURCES;
  if (objects.length === 0 && !needsWhole) return {};
  const heals = memory.heals.count + 1;
  // Something that a prune never manages to take must not slow the healing of drift.
  const tally = needsWhole || objects.some(isModified) ? "heals" : "prunes";
  const course = runWhenAllowed(facts, tally, () =>
    startAutomatedSync(facts, needsWhole ? { resumes: true, heals } : { objects, heals }),
  );
  if (course.request || course.condition || course.wakeAt === undefined) return course;
  const names = truncateList(objects.map(({ ref }) => formatRef(ref))).join(", ") || "The namespace";
  const message = `${names} keeps drifting, so it is next healed at ${formatTimestamp(course.wakeAt)}.`;
  return { ...course, condition: { type: "SelfHealWarning", message } };
}

function wouldPruneAll({ brief, sight }: ComparedInput): boolean {
  const { prune, allowEmpty } = brief.automated ?? {};
  const plain = sight.objects.filter(({ state }) => state !== "hook");
  return Boolean(prune && !allowEmpty) && plain.some(isPrunable) && plain.every(({ state }) => state === "left");
}

/** Whether a manual operation says nothing of how the last whole sync went. */
function isPartialOrDryRun({ operation, phase, syncResult }: OperationState): boolean {
  if (operation.initiatedBy?.automated) return false;
  return Boolean(operation.sync?.dryRun) || !syncResult || (phase === "Succeeded" && !isFullSync(operation));
}

/** Once an aside has taken a failure's place in the status, only the record knows of what must not be run again. */
function mustNotRepeat({ recorded, basis, digest, hooks }: ComparisonResult): boolean {
  if (!recorded || recorded.outcome === "succeeded" || (recorded.basis !== basis && recorded.digest !== digest))
    return false;
  return hooks !== undefined || recorded.outcome === "interrupted";
}

function wasTriedBy(last: OperationState, { brief, sight }: ComparedInput): boolean {
  const { recorded, basis } = sight;
  // A manual operation does not say which spec it had, but the record does.
  const isOutdated =
    !last.operation.initiatedBy?.automated && recorded?.outcome !== "succeeded" && (recorded?.basis ?? basis) !== basis;
  return isForCurrentInputs(last, brief, sight) && last.message !== SUPERSEDED && !isOutdated;
}

function chooseAutomatedAction(facts: ComparedInput): Decision {
  const { brief, sight, status } = facts;
  const shown = status.operationState;
  const last = shown && isPartialOrDryRun(shown) ? undefined : shown;
  if (wouldPruneAll(facts)) {
    const message = "The sources declare no object, so a sync would prune them all. If that is meant, set allowEmpty.";
    return { condition: { type: "SyncError", message } };
  }
  if (shown && !last && mustNotRepeat(sight)) {
    const message = `The sync of ${sight.desired.revisions.join(", ")} did not succeed. Sync it by hand, or commit a fix.`;
    return { ...decideDriftCorrection(facts), condition: { type: "SyncError", message } };
  }
  const wasTried = last !== undefined && wasTriedBy(last, facts);
  if (last && wasTried && hasFailed(last)) {
    const message = `The sync of ${sight.desired.revisions.join(", ")} failed: ${last.message?.split("\n")[0]}`;
    const course = decideRecovery(facts, last);
    return course.request ? course : { ...course, condition: { type: "SyncError", message } };
  }
  if (isApplied(sight, Boolean(brief.automated?.prune)) && !hasFailed(last)) return decideSelfHeal(facts);
  // What has just succeeded and still seems not to have must not run without end.
  return runWhenAllowed(facts, wasTried ? "heals" : undefined, () => startAutomatedSync(facts));
}

/** New manifests or new rights deserve a try at once, however many have gone before. */
function resetBackoffIfChanged({ memory, brief, sight }: ComparedInput): BackoffState {
  // A chart may come out anew after every sync, which must not set the pace back.
  const about = `${collectRenders(sight.desired.manifests).length > 0 ? sight.basis : sight.digest} ${brief.key}`;
  return memory.about === about ? memory : { ...INITIAL_BACKOFF, about };
}

export function decideAutomatedSync(facts: ComparedInput): Decision {
  const memory = resetBackoffIfChanged(facts);
  return { state: facts.status.operationState, memory, ...chooseAutomatedAction({ ...facts, memory }) };
}
