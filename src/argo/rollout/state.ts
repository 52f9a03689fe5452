import { hasFailed, isRollback, isRunning } from "../api/operation.ts";
import { isSameBranch, type SourceCommit } from "../api/progress.ts";
import { isSameRevisions, type Revisions, type RolloutState } from "../api/rollout.ts";
import { isBegunSync } from "../operation/request.ts";
import { SUPERSEDED } from "../operation/state.ts";
import { hashInputs, type ResolvedApplication } from "../resolve.ts";
import { type ComparisonResult, isInSync } from "../status/comparison.ts";
import { getRecordedRevisions } from "./gates.ts";
import { advanceRollback, type RollbackHoldInput } from "./rollback-hold.ts";

const MAX_FAILED_AT = 5;

export interface RolloutStateInput extends RollbackHoldInput {
  readonly resolved: ResolvedApplication;
  /** The comparison with the latest revision, if that could be rendered. */
  readonly latest: ComparisonResult | undefined;
  /** Where its Git sources are. */
  readonly commits: readonly SourceCommit[];
}

/** The stored state, without what was of an earlier spec. */
export function resetIfSpecChanged(stored: RolloutState | undefined, spec: string): RolloutState {
  return stored?.spec === spec ? stored : { ...stored, spec, seen: undefined, passed: undefined };
}

/** Whether all that is declared is live as it is declared. What is left over may be waiting for a later app to take it. */
function hasAllDeclared(comparison: ComparisonResult | undefined): comparison is ComparisonResult {
  if (!comparison) return false;
  return isInSync({ ...comparison, objects: comparison.objects.filter(({ state }) => state !== "left") });
}

/** The revisions that it runs as they declare it. A held app runs those that it last passed or deployed. */
function findRunning({ gates, before, resolved, latest }: RolloutStateInput): Revisions | undefined {
  const { target, deployed } = gates;
  if (hasAllDeclared(target)) return target.desired.revisions;
  if (!hasAllDeclared(deployed)) return undefined;
  if (before.passed && before.passed.digest === deployed.recorded?.digest) return before.passed.revisions;
  const revisions = getRecordedRevisions(deployed);
  const basis = revisions && hashInputs(resolved, resolved.sources, { ...latest?.desired, revisions });
  return basis === deployed.recorded?.basis ? revisions : undefined;
}

function advancePass(input: RolloutStateInput): Pick<RolloutState, "healthy" | "passed" | "soaksUntil"> {
  const { before, gates, latest, status, resolved, now } = input;
  const lapsed = before.passed && { ...before.passed, isCurrent: false };
  const compared = latest ?? gates.deployed;
  const state = status.operationState;
  if (!compared || (isRunning(state) && isBegunSync(state))) return { passed: lapsed };
  const { digest, outcome } = compared.recorded ?? { digest: compared.digest, outcome: "succeeded" };
  // A revision that turns out unhealthy has not passed after all. One that a bad successor has replaced still has.
  if (status.health?.status !== "Healthy" || outcome !== "succeeded")
    return { passed: lapsed?.digest === digest ? undefined : lapsed };
  const healthy = before.healthy?.digest === digest ? before.healthy : { digest, since: now };
  const [revisions, soaksUntil] = [findRunning(input), healthy.since + resolved.soak];
  if (!revisions) return { healthy, passed: lapsed };
  if (soaksUntil > now && lapsed?.digest !== digest) return { healthy, passed: lapsed, soaksUntil };
  return { healthy, passed: { revisions, digest, isCurrent: true } };
}

function advanceHold({ before, gates: { held }, now }: RolloutStateInput): RolloutState["held"] {
  if (!held) return undefined;
  const { blocker, revisions, hasChanges } = held;
  return { ...blocker, revisions, hasChanges, since: before.held?.hasChanges === hasChanges ? before.held.since : now };
}

/**
 * Remembers a failure beyond a change of the spec. To pin an app to a good commit mends it, and must not let the bad one
 * through to those behind it. That lasts until it passes that branch or commit, or moves on along another branch.
 */
function advanceFailedAt(
  { before, commits }: RolloutStateInput,
  isFailing: boolean,
  passed: RolloutState["passed"],
): RolloutState["failedAt"] {
  const hasMovedOn = passed?.isCurrent && before.passed && !isSameRevisions(passed.revisions, before.passed.revisions);
  const isSettled = (old: SourceCommit): boolean =>
    commits.some((each) => isSameBranch(each, old)) || passed?.revisions.includes(old.id ?? "") === true;
  const kept = hasMovedOn ? [] : (before.failedAt ?? []).filter((each) => !isSettled(each));
  const all = [...kept, ...(isFailing ? commits : [])].slice(-MAX_FAILED_AT);
  return all.length > 0 ? all : undefined;
}

export function advanceRolloutState(input: RolloutStateInput): RolloutState {
  const { before, gates } = input;
  const rollback = advanceRollback(input);
  const pass: ReturnType<typeof advancePass> = rollback
    ? { passed: findPassBeforeRollback(input) }
    : advancePass(input);
  const state = input.status.operationState;
  const failsNow = rollback !== undefined || (hasFailed(state) && isBegunSync(state) && state?.message !== SUPERSEDED);
  const isMended = pass.healthy !== undefined && hasAllDeclared(gates.target);
  const isFailed = !isMended && (failsNow || before.hasFailed === true);
  return {
    spec: before.spec,
    seen: gates.seen,
    ...pass,
    hasFailed: isFailed || undefined,
    failedAt: advanceFailedAt(input, isFailed || input.status.health?.status === "Degraded", pass.passed),
    held: advanceHold(input),
    rollback,
  };
}

/** What passed before a failed sync has still passed. What a person has rolled back must go no further. */
function findPassBeforeRollback({
  before: { passed },
  status: { operationState: state },
}: RolloutStateInput): RolloutState["passed"] {
  const isManual = isRollback(state?.operation) && !state?.operation.initiatedBy?.automated;
  return passed && !isManual ? { ...passed, isCurrent: false } : undefined;
}
