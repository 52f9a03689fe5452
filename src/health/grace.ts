/** Judges findings over time: a stall gets a grace in which to clear, and then becomes a failure. */
import { toKey } from "../core/identity.ts";
import { MINUTE, SECOND } from "../core/units.ts";
import { type Finding, findEarliest, findRootCauses, mapCauses } from "./finding.ts";

/** How long the grace may stand still for other objects. */
const MAX_HOLD = 2 * MINUTE;
const HELD = "Its grace stands still for up to 2m, as other objects are making progress and may be what it lacks";
const MIN_FAILURES = 3;
/** How long a failure counts as recent. An older one says little of what the next try will do. */
const RECENT = 10 * SECOND;
/** The kubelet's longest back-off, and some slack. */
const LONGEST_BACKOFF = 6 * MINUTE;

/** One cause, over the time that it has lasted. */
interface Stall {
  readonly since: number;
  /** How much of that time the grace stood still. */
  readonly held: number;
  readonly heldUntil?: number;
  readonly failures?: number;
  /** When this run last saw `failures` rise. */
  readonly failedAt?: number;
}

/** What is remembered of one object between findings. */
export interface StallState {
  readonly at: number;
  readonly othersProgressing: boolean;
  readonly stalls: ReadonlyMap<string, Stall>;
  readonly silentSince?: number;
}

interface GraceContext {
  readonly now: number;
  readonly grace: number;
  /** Whether the user chose the grace, which then holds for a missing image too. */
  readonly graceIsSet: boolean;
  /** Whether something else that the run applied is making progress, and so may be what this one lacks. */
  readonly othersProgressing: boolean;
  /** Whether its stage has workloads that are not ready, one of which may be its operator. */
  readonly workloadsPending: boolean;
}

export interface GraceResult {
  readonly finding: Finding;
  readonly memory: StallState;
  /** When to apply the grace again if nothing happens. */
  readonly recheckAt?: number;
}

function toCauseKey({ retries, reason, subject }: Finding): string {
  return `${retries?.of ?? reason} ${toKey(subject)}`;
}

function extendHold(stall: Stall, memory: StallState, now: number): Stall {
  const hold = memory.othersProgressing ? Math.min(now - memory.at, MAX_HOLD - stall.held) : 0;
  return hold > 0 ? { ...stall, held: stall.held + hold, heldUntil: memory.at + hold } : stall;
}

function recordFailures(stall: Stall | undefined, { retries }: Finding, now: number): Stall {
  const failures = retries?.failures;
  if (!stall) return { since: now, held: 0, failures };
  return (failures ?? 0) > (stall.failures ?? 0) ? { ...stall, failures, failedAt: now } : stall;
}

/** When a stall becomes a failure, if nothing more is seen. */
function computeDeadline(cause: Finding, stall: Stall, given: GraceContext): number | undefined {
  const { retries, boundedByCluster } = cause;
  if (boundedByCluster) return undefined;
  const { now, grace, othersProgressing } = given;
  const holdLeft = othersProgressing ? MAX_HOLD - stall.held : 0;
  const graceEnd = stall.since + stall.held + holdLeft + grace;
  if (!retries) return graceEnd;

  const { failedAt = Number.NEGATIVE_INFINITY, heldUntil = stall.since } = stall;
  const userWaits = retries.of === "pull" && given.graceIsSet && failedAt < graceEnd;
  if (retries.conclusive && !userWaits && failedAt >= now - RECENT) return now;
  if (retries.of === "create")
    return retries.conclusive || stall.failedAt !== undefined ? graceEnd : graceEnd + LONGEST_BACKOFF;
  if (retries.failures < MIN_FAILURES) return undefined;
  const isConfirmed = failedAt >= graceEnd - RECENT && failedAt >= heldUntil;
  return isConfirmed ? graceEnd : graceEnd + LONGEST_BACKOFF;
}

/** Turns a finding on one moment into one on the wait so far: a stall into a failure, and silence into `unverified`. */
export function applyGrace(found: Finding, memory: StallState | undefined, given: GraceContext): GraceResult {
  const { now } = given;
  const before = new Map(memory && [...memory.stalls].map(([key, stall]) => [key, extendHold(stall, memory, now)]));
  // Between two tries a cause is out of sight, and not gone.
  const unfinished = found.state !== "ready" || found.provisional;
  const stalls = new Map([...before].filter(([, { failures }]) => unfinished && failures !== undefined));
  const times = [found.recheckAt, ...findRootCauses(found).map(({ recheckAt }) => recheckAt)];
  let silentSince: number | undefined;

  const finding = mapCauses(found, (cause): Finding => {
    if (cause.awaitReport !== undefined) {
      if (given.workloadsPending) return { ...cause, state: "progressing" };
      silentSince = memory?.silentSince ?? now;
      times.push(silentSince + cause.awaitReport);
      return now < silentSince + cause.awaitReport ? { ...cause, state: "progressing" } : cause;
    }
    if (cause.state !== "stalled") return cause;
    const stall = recordFailures(before.get(toCauseKey(cause)), cause, now);
    stalls.set(toCauseKey(cause), stall);
    const deadline = computeDeadline(cause, stall, given);
    const debounceEnd = stall.since + (cause.debounce ?? 0);
    times.push(debounceEnd, deadline, stall.since + given.grace);
    if (now < debounceEnd) return { ...cause, state: "progressing" };
    if (deadline !== undefined && now >= deadline) return { ...cause, state: "failed" };
    const isHeld = given.othersProgressing && stall.held < MAX_HOLD && now >= stall.since + given.grace;
    return isHeld && deadline !== undefined ? { ...cause, evidence: [...(cause.evidence ?? []), HELD] } : cause;
  });

  return {
    finding,
    memory: { at: now, othersProgressing: given.othersProgressing, stalls, silentSince },
    recheckAt: findEarliest(times.filter((time) => time !== undefined && time > now)),
  };
}

/** Whether an object is getting somewhere. Silence is not, nor is the quiet moment in a loop of failures. */
export function isMakingProgress({ finding, memory }: GraceResult): boolean {
  if (finding.state !== "progressing") return false;
  const isLooping = memory.stalls.size > 0;
  return findRootCauses(finding).some(
    ({ state, reason, awaitReport }) =>
      state === "progressing" &&
      awaitReport === undefined &&
      reason !== "Restarted" &&
      (!isLooping || reason === "NotReady"),
  );
}
