import type { OperationState, ResourceResult } from "../../application/application.ts";
import { hasFailed } from "../../application/operation.ts";
import { REASONS } from "../../health/reasons.ts";
import { firstFew } from "../../resource/errors.ts";
import { formatRef } from "../../resource/identity.ts";
import { textAt } from "../../resource/json.ts";
import { rendersOf } from "../../resource/release.ts";
import type { Healths } from "../lookout/health.ts";
import { BLANK, type Course, type Deed, type Memory, type Sighted } from "./facts.ts";
import { dueAt, HEALS, LOOKS, RESUMPTIONS, tallied, timestampOf } from "./pace.ts";
import { automatedOperation, isAtBasis, isWhole, type Scope } from "./request.ts";
import { keyIn, MOST_LISTED } from "./results.ts";
import { differs, isApplied, isPrunable, objectionIn, type Sight } from "./sight.ts";
import { begun, closedWindow, SUPERSEDED, TERMINATED } from "./state.ts";

/* What an automated app does when no operation is open. */

const PACES = { heals: HEALS, prunes: RESUMPTIONS, resumptions: RESUMPTIONS, probes: LOOKS };

/** Does a thing if the windows and its pace allow, and otherwise says when they may. */
function paced(facts: Sighted, tally: keyof typeof PACES | undefined, act: () => Course): Course {
  const { now, memory, errand } = facts;
  const closed = closedWindow(facts, { initiatedBy: { automated: true } });
  if (closed) return { condition: { type: "SyncWindowWarning", message: closed.why }, wakeAt: closed.until };
  if (errand === "underway") return {};
  if (!tally) return act();
  const wakeAt = dueAt(memory[tally], PACES[tally]);
  return wakeAt > now
    ? { wakeAt }
    : { ...act(), memory: { ...memory, [tally]: tallied(memory[tally], PACES[tally], now) } };
}

function start({ brief, sight, now }: Sighted, scope?: Scope): Course {
  const request = automatedOperation(brief, sight, scope);
  return { request, state: begun(request, now), deed: { type: "launch", isNew: true } };
}

/** Drift must be healed even while the status holds a failure, which a heal's own operation would replace. */
export function mendQuietly(facts: Sighted): Course {
  const objects = facts.sight.objects.filter(({ state, rival }) => state === "drifted" && !rival);
  if (!facts.brief.automated?.selfHeal || objects.length === 0 || objectionIn(facts.sight)) return {};
  const deed: Deed = { type: "mend", objects };
  return paced(facts, "heals", () => ({ deed }));
}

export function culpritsOf({ syncResult }: OperationState): ResourceResult[] {
  return (syncResult?.resources ?? []).filter((each) => each.hookPhase === "Failed" && each.syncPhase !== "SyncFail");
}

/** `unknown` is for what was never written or has gone, and so has no health to watch. */
function fateOf(culprit: ResourceResult, healths: Healths): "stands" | "cleared" | "unknown" {
  const health = healths.get(keyIn(culprit));
  if (culprit.status === "SyncFailed") return "unknown";
  if (health && health.status !== "Missing") {
    return health.status === "Degraded" || health.status === "Progressing" ? "stands" : "cleared";
  }
  // A hook that failed by its own doing would only fail again, and may do harm each time.
  const isCertain = textAt(REASONS, culprit.message?.split(":")[0] ?? "", "state") === "failed";
  return culprit.hookType && isCertain ? "stands" : "unknown";
}

/** A failure is not retried. It is resumed, once its cause is seen to have gone. */
function recover(facts: Sighted, state: OperationState): Course {
  const culprits = culpritsOf(state);
  const fates = culprits.map((each) => fateOf(each, facts.healths));
  if (state.message === TERMINATED) return {};
  const mending = mendQuietly(facts);
  if (mending.deed || fates.includes("stands")) return mending;
  const isClear = facts.errand === "passed" || (fates.length > 0 && !fates.includes("unknown"));
  if (isClear) return paced(facts, "resumptions", () => start(facts, { resumes: true }));
  const deed: Deed = { type: "probe", keys: culprits.map(keyIn) };
  return paced(facts, "probes", () => ({ deed }));
}

function heal(facts: Sighted): Course {
  const { brief, sight, memory } = facts;
  const { selfHeal, prune } = brief.automated ?? {};
  const objects = sight.objects.filter((each) => (selfHeal && differs(each)) || (prune && isPrunable(each)));
  // Only a whole sync records a render, without which its random values would be drawn again.
  const appliesNewRender =
    sight.newRender !== undefined && (sight.newRender.isInstall || objects.some(({ state }) => state === "changed"));
  const needsWhole = (selfHeal && sight.namespaceDiffers) || appliesNewRender || objects.length > MOST_LISTED;
  if (objects.length === 0 && !needsWhole) return {};
  const heals = memory.heals.count + 1;
  // Something that a prune never manages to take must not slow the healing of drift.
  const tally = needsWhole || objects.some(differs) ? "heals" : "prunes";
  const course = paced(facts, tally, () => start(facts, needsWhole ? { resumes: true, heals } : { objects, heals }));
  if (course.request || course.condition || course.wakeAt === undefined) return course;
  const names = firstFew(objects.map(({ ref }) => formatRef(ref))).join(", ") || "The namespace";
  const message = `${names} keeps drifting, so it is next healed at ${timestampOf(course.wakeAt)}.`;
  return { ...course, condition: { type: "SelfHealWarning", message } };
}

function wouldPruneAll({ brief, sight }: Sighted): boolean {
  const { prune, allowEmpty } = brief.automated ?? {};
  const plain = sight.objects.filter(({ state }) => state !== "hook");
  return Boolean(prune && !allowEmpty) && plain.some(isPrunable) && plain.every(({ state }) => state === "left");
}

/** Whether a manual operation says nothing of how the last whole sync went. */
function isAside({ operation, phase, syncResult }: OperationState): boolean {
  if (operation.initiatedBy?.automated) return false;
  return Boolean(operation.sync?.dryRun) || !syncResult || (phase === "Succeeded" && !isWhole(operation));
}

/** Once an aside has taken a failure's place in the status, only the record knows of what must not be run again. */
function mustNotRepeat({ recorded, basis, digest, hooks }: Sight): boolean {
  if (!recorded || recorded.outcome === "succeeded" || (recorded.basis !== basis && recorded.digest !== digest))
    return false;
  return hooks !== undefined || recorded.outcome === "interrupted";
}

function wasTriedBy(last: OperationState, { brief, sight }: Sighted): boolean {
  const { recorded, basis } = sight;
  // A manual operation does not say which spec it had, but the record does.
  const isOutdated =
    !last.operation.initiatedBy?.automated && recorded?.outcome !== "succeeded" && (recorded?.basis ?? basis) !== basis;
  return isAtBasis(last, brief, sight) && last.message !== SUPERSEDED && !isOutdated;
}

function choose(facts: Sighted): Course {
  const { brief, sight, status } = facts;
  const shown = status.operationState;
  const last = shown && isAside(shown) ? undefined : shown;
  if (wouldPruneAll(facts)) {
    const message = "The sources declare no object, so a sync would prune them all. If that is meant, set allowEmpty.";
    return { condition: { type: "SyncError", message } };
  }
  if (shown && !last && mustNotRepeat(sight)) {
    const message = `The sync of ${sight.desired.revisions.join(", ")} did not succeed. Sync it by hand, or commit a fix.`;
    return { ...mendQuietly(facts), condition: { type: "SyncError", message } };
  }
  const wasTried = last !== undefined && wasTriedBy(last, facts);
  if (last && wasTried && hasFailed(last)) {
    const message = `The sync of ${sight.desired.revisions.join(", ")} failed: ${last.message?.split("\n")[0]}`;
    const course = recover(facts, last);
    return course.request ? course : { ...course, condition: { type: "SyncError", message } };
  }
  if (isApplied(sight, Boolean(brief.automated?.prune)) && !hasFailed(last)) return heal(facts);
  // What has just succeeded and still seems not to have must not run without end.
  return paced(facts, wasTried ? "heals" : undefined, () => start(facts));
}

/** New manifests or new rights deserve a try at once, however many have gone before. */
function recalled({ memory, brief, sight }: Sighted): Memory {
  // A chart may come out anew after every sync, which must not set the pace back.
  const about = `${rendersOf(sight.desired.manifests).length > 0 ? sight.basis : sight.digest} ${brief.key}`;
  return memory.about === about ? memory : { ...BLANK, about };
}

export function automate(facts: Sighted): Course {
  const memory = recalled(facts);
  return { state: facts.status.operationState, memory, ...choose({ ...facts, memory }) };
}
