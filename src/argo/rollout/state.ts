/** What an Application tells those that wait for it: how long it has been well, what it has passed and what holds it. */
import type { ApplicationStatus, OperationState } from "../api/application.ts";
import { hasFailed, isRollback, isRunning } from "../api/operation.ts";
import { formatRevisions, type Revisions, type RolloutState } from "../api/rollout.ts";
import { isFullSync } from "../operation/request.ts";
import { hashInputs, type ResolvedApplication } from "../resolve.ts";
import { type ComparisonResult, isInSync } from "../status/comparison.ts";
import { formatMessage } from "../status/wording.ts";
import { type Admission, getRecordedRevisions, listContentDigests } from "./admission.ts";

const MAX_CAUSE_LENGTH = 600;

export interface RolloutStateInput {
  readonly before: RolloutState;
  readonly resolved: ResolvedApplication;
  readonly admission: Admission;
  /** The comparison with the latest revision, if that could be rendered. */
  readonly latest: ComparisonResult | undefined;
  /** The operation before this reconcile, and the status after it. */
  readonly previous: OperationState | undefined;
  readonly status: ApplicationStatus;
  readonly now: number;
}

/** The stored state, without what was of an earlier spec. */
export function forSpec(stored: RolloutState | undefined, spec: string): RolloutState {
  return stored?.spec === spec ? stored : { ...stored, spec, seen: undefined, passed: undefined };
}

/** Whether all that is declared is live as it is declared. What is left over may be waiting for a later app to take it. */
function hasAllDeclared(comparison: ComparisonResult | undefined): comparison is ComparisonResult {
  if (!comparison) return false;
  return isInSync({ ...comparison, objects: comparison.objects.filter(({ state }) => state !== "left") });
}

/** The revisions that it runs as they declare it. A held app runs those that it last passed or deployed. */
function findRunning({ admission, before, resolved, latest }: RolloutStateInput): Revisions | undefined {
  const { target, deployed } = admission;
  if (hasAllDeclared(target)) return target.desired.revisions;
  if (!hasAllDeclared(deployed)) return undefined;
  if (before.passed && before.passed.digest === deployed.recorded?.digest) return before.passed.revisions;
  const revisions = getRecordedRevisions(deployed);
  const basis = revisions && hashInputs(resolved, resolved.sources, { ...latest?.desired, revisions });
  return basis === deployed.recorded?.basis ? revisions : undefined;
}

function advancePass(input: RolloutStateInput): Pick<RolloutState, "healthy" | "passed" | "soaksUntil"> {
  const { before, admission, latest, status, resolved, now } = input;
  const lapsed = before.passed && { ...before.passed, isCurrent: false };
  const compared = latest ?? admission.deployed;
  const state = status.operationState;
  if (!compared || (state && isRunning(state) && isFullSync(state.operation) && hasBegun(state)))
    return { passed: lapsed };
  const { digest, outcome } = compared.recorded ?? { digest: compared.digest, outcome: "succeeded" };
  // A revision that turns out unwell has not passed after all. One that a bad successor has replaced still has.
  if (status.health?.status !== "Healthy" || outcome !== "succeeded")
    return { passed: lapsed?.digest === digest ? undefined : lapsed };
  const healthy = before.healthy?.digest === digest ? before.healthy : { digest, since: now };
  const [revisions, soaksUntil] = [findRunning(input), healthy.since + resolved.soak];
  if (!revisions) return { healthy, passed: lapsed };
  if (soaksUntil > now && lapsed?.digest !== digest) return { healthy, passed: lapsed, soaksUntil };
  return { healthy, passed: { revisions, digest, isCurrent: true } };
}

/** Whether it is more than a manual request that waits at a gate, or was refused there. */
function hasBegun({ operation, syncResult }: OperationState): boolean {
  return syncResult !== undefined || operation.initiatedBy?.automated === true;
}

function summarizeFailure({ message = "" }: OperationState): string {
  return formatMessage(message.split("\n")[0], MAX_CAUSE_LENGTH);
}

function describeRollback(
  { operation }: OperationState,
  previous: OperationState | undefined,
  from?: Revisions,
): string {
  const { automated, username = "someone" } = operation.initiatedBy ?? {};
  const subject = from ? formatRevisions(from) : "it";
  return automated && previous
    ? `the sync of ${subject} failed: ${summarizeFailure(previous)}`
    : `${username} rolled ${subject} back.`;
}

/** A rollback holds from its start, until the sources give other manifests or someone syncs the app. */
function advanceRollback({ before, admission, previous, status, now }: RolloutStateInput): RolloutState["rollback"] {
  const state = status.operationState;
  const { target, deployed } = admission;
  if (!state || !isRollback(state.operation)) {
    const isSynced = state && isFullSync(state.operation) && hasBegun(state);
    return isSynced || target ? undefined : before.rollback;
  }
  const isNew =
    isRunning(state) &&
    !(isRunning(previous) && previous?.startedAt === state.startedAt && isRollback(previous.operation));
  const undone = admission.comparison ?? deployed;
  if (isNew && undone) {
    const why = describeRollback(state, previous, getRecordedRevisions(undone));
    // A second rollback undoes what the sources do not ask for anyway.
    return { rejected: (!target && before.rollback?.rejected) || listContentDigests(undone), since: now, why };
  }
  if (!before.rollback || (target && !isRunning(state))) return undefined;
  return { ...before.rollback, failure: hasFailed(state) ? summarizeFailure(state) : undefined };
}

function advanceHold({ before, admission: { held }, now }: RolloutStateInput): RolloutState["held"] {
  if (!held) return undefined;
  const { blocker, revisions, hasChanges } = held;
  return { ...blocker, revisions, hasChanges, since: before.held?.hasChanges === hasChanges ? before.held.since : now };
}

export function advanceRolloutState(input: RolloutStateInput): RolloutState {
  const { before, admission } = input;
  const rollback = advanceRollback(input);
  const pass = rollback ? { passed: findPassBeforeRollback(input) } : advancePass(input);
  return { spec: before.spec, seen: admission.seen, ...pass, held: advanceHold(input), rollback };
}

/** What passed before a failed sync has still passed. What a person has rolled back must go no further. */
function findPassBeforeRollback({
  before: { passed },
  status: { operationState: state },
}: RolloutStateInput): RolloutState["passed"] {
  const isByHand = isRollback(state?.operation) && !state?.operation.initiatedBy?.automated;
  return passed && !isByHand ? { ...passed, isCurrent: false } : undefined;
}
