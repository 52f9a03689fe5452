/** Where a set's `RollingSync` stands. The status is also how the set gives out the turns that `maxUpdate` allows. */
import { formatApp } from "../../core/app.ts";
import { groupBy } from "../../core/collections.ts";
import { getList, getText, getTexts } from "../../core/json.ts";
import { formatTimestamp } from "../../core/units.ts";
import type { Application } from "../api/application.ts";
import { isRunning } from "../api/operation.ts";
import { formatBlocker, getStep, isSameRevisions, NO_STEP, type Revisions } from "../api/rollout.ts";
import type { ApplicationRolloutStatus, SetRollout } from "../api/set-rollout.ts";
import { toRolloutMember } from "../rollout/member.ts";
import { toRolloutParent, UPDATING } from "../rollout/parent.ts";
import { findStallCause } from "../rollout/stall.ts";
import { MAX_LISTED_RESOURCES } from "../status/results.ts";
import { formatMessage } from "../status/wording.ts";
import { computeMaxUpdate, describeMisplaced, findSteps } from "./rolling-sync.ts";
import type { ApplicationSet } from "./spec.ts";

const MAX_LINE_LENGTH = 300;

type Entry = Pick<ApplicationRolloutStatus, "status" | "message" | "targetRevisions"> & {
  readonly member: Application;
  readonly wantsTurn?: boolean;
  /** Why the rollout does not get past it. */
  readonly cause?: string;
};

/** Assesses an Application of the set. `turn` has the revisions for which it has its turn already. */
function assessMember(member: Application, turn: Revisions | undefined): Entry {
  const { state, latest } = toRolloutMember(member);
  const { held, passed, soaksUntil } = state ?? {};
  const base = { member, targetRevisions: latest };
  const isSyncing =
    isRunning(member.status?.operationState) && !member.status?.operationState?.operation?.sync?.resources;
  if (held?.reason === "MaxUpdate") {
    const entry = { ...base, targetRevisions: held.revisions, message: `It waits for ${formatBlocker(held)}` };
    return turn ? { ...entry, status: "Pending" } : { ...entry, status: "Waiting", wantsTurn: true };
  }
  if (isSyncing && !state?.rollback)
    return { ...base, status: "Progressing", targetRevisions: turn ?? latest, message: "It is syncing." };
  if (toRolloutMember(member).hasFailed && !held?.hasChanges) {
    const summary = state?.rollback
      ? `is being rolled back, because ${state.rollback.why}`
      : "has yet to recover from a failure.";
    const cause = findStallCause(member)?.cause ?? `Application ${formatApp(member.metadata)} ${summary}`;
    return { ...base, status: "Failed", message: cause, cause };
  }
  const updating = { ...base, status: "Progressing", targetRevisions: turn ?? latest } as const;
  if (soaksUntil) return { ...updating, message: `It must stay Healthy until ${formatTimestamp(soaksUntil)}.` };
  if (held) {
    const cause = held.state === "failing" ? held.cause : undefined;
    return { ...base, status: "Waiting", message: `It waits for ${formatBlocker(held)}`, cause };
  }
  if (passed?.isCurrent && isSameRevisions(passed.revisions, latest))
    return { ...base, status: "Healthy", message: "It is Synced and Healthy." };
  const stall = findStallCause(member);
  if (stall?.state === "failing") return { ...base, status: "Failed", message: stall.cause, cause: stall.cause };
  const message = stall?.cause ?? "It has yet to be Synced and Healthy.";
  return turn ? { ...updating, message } : { ...base, status: "Waiting", message };
}

/** Gives the free turns of one step to those that wait for one: first to what has failed, and then by name. */
function grantTurns(entries: readonly Entry[], maxUpdate = entries.length): Entry[] {
  const free = maxUpdate - entries.filter(({ status }) => UPDATING.includes(status)).length;
  const rank = ({ member }: Entry): number => Number(!toRolloutMember(member).hasFailed);
  const waiting = entries.filter(({ wantsTurn }) => wantsTurn).sort((a, b) => rank(a) - rank(b));
  const granted = new Set(waiting.slice(0, Math.max(free, 0)));
  return entries.map((each) => (granted.has(each) ? { ...each, status: "Pending" } : each));
}

function summarize(
  set: ApplicationSet,
  steps: readonly (readonly [number, readonly Entry[]])[],
): Omit<SetRollout, "applications"> {
  const inOrder = steps.filter(([number]) => number !== NO_STEP);
  const findEntry = (test: (entry: Entry) => unknown) =>
    inOrder.flatMap(([number, entries]) => entries.filter(test).map((entry) => ({ number, entry })))[0];
  const stop = findEntry(({ status }) => status === "Failed") ?? findEntry(({ cause }) => cause);
  if (stop) return { phase: "Stopped", message: `The rollout has stopped at step ${stop.number}. ${stop.entry.cause}` };
  const [number, entries = []] = inOrder.find(([, some]) => some.some(({ status }) => status !== "Healthy")) ?? [];
  const healthy = entries.filter(({ status }) => status === "Healthy").length;
  const place = `step ${number} of ${findSteps(set).length}, in which ${healthy} of ${entries.length} Applications have passed`;
  if (toRolloutParent(set).isPaused)
    return { phase: "Paused", message: `The rollout is paused${number ? ` at ${place}` : ""}.` };
  return number
    ? { phase: "Progressing", message: `The rollout is at ${place}.` }
    : { phase: "Complete", message: "Every step has passed." };
}

/** Assesses the rollout of a set that has steps. `members` are the Applications that it controls, in the order of their names. */
export function assessSetRollout(set: ApplicationSet, members: readonly Application[], now: number): SetRollout {
  const specs = findSteps(set);
  const { turns, obsolete } = toRolloutParent(set);
  const staying = members.filter(({ metadata }) => !metadata.deletionTimestamp && !obsolete.has(formatApp(metadata)));
  const entries = staying.map((member) => assessMember(member, turns.get(member.metadata.name)));
  const steps = [...groupBy(entries, ({ member }) => getStep(member) ?? NO_STEP)]
    .sort(([a], [b]) => a - b)
    .map(([number, some]) => [number, grantTurns(some, computeMaxUpdate(specs[number - 1], some.length))] as const);
  const before = new Map(
    getList(set, "status", "applicationStatus").map((each) => [getText(each, "application"), each]),
  );
  const all = steps.flatMap(([number, some]) =>
    some.map(({ member, status, message, targetRevisions }): ApplicationRolloutStatus => {
      const old = before.get(member.metadata.name);
      const isSame =
        getText(old, "status") === status && isSameRevisions(getTexts(old, "targetRevisions"), targetRevisions);
      return {
        application: member.metadata.name,
        status,
        message: formatMessage(message.split("\n")[0], MAX_LINE_LENGTH),
        step: String(number),
        targetRevisions,
        lastTransitionTime: (isSame && getText(old, "lastTransitionTime")) || formatTimestamp(now),
      };
    }),
  );
  const isNotable = ({ status }: ApplicationRolloutStatus): number =>
    Number(status === "Failed" || UPDATING.includes(status));
  const listed = all.length > MAX_LISTED_RESOURCES ? all.toSorted((a, b) => isNotable(b) - isNotable(a)) : all;
  const { phase, message } = summarize(set, steps);
  const lines = [message, ...describeMisplaced(set, staying)];
  return { phase, message: formatMessage(lines.join("\n")), applications: listed.slice(0, MAX_LISTED_RESOURCES) };
}
