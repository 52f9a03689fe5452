/** What an ApplicationSet's status means to someone who waits for it, whichever controller wrote it. */

import { findCondition } from "../../health/signals.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { isSetObserved } from "../appset/ownership.ts";
import type { ApplicationSet } from "../appset/spec.ts";
import { createWaitState, type WaitState } from "../status/wait-state.ts";

export function isSetRunByFairlead({ metadata }: ApplicationSet): boolean {
  return metadata.annotations?.[ANNOTATIONS.observed] !== undefined;
}

/** The error that the set reports, with its reason. */
export function formatSetError(set: ApplicationSet): string | undefined {
  const error = findCondition(set, "ErrorOccurred", "True");
  return error && `${error.reason}: ${error.message}`;
}

/** Whether it has a status, which is of its present spec as far as its controller says. */
export function isSetCurrent(set: ApplicationSet): boolean {
  if (isSetRunByFairlead(set)) return isSetObserved(set);
  return formatSetError(set) !== undefined || findCondition(set, "ResourcesUpToDate", "True") !== undefined;
}

/** Assesses a set apart from its Applications, and from any request for a refresh. */
export function assessSetState(set: ApplicationSet): WaitState {
  if (!isSetCurrent(set)) return createWaitState("waiting", "a controller to generate its Applications");
  const error = formatSetError(set);
  // After a rename, the set that has them goes with a prune that is yet to come.
  if (findCondition(set, "ErrorOccurred", "True")?.reason === "ApplicationClaimed")
    return createWaitState("waiting", "another set to give up its Applications", error);
  if (error) return createWaitState("failing", "cannot keep its Applications as it says", error);
  const pending = findCondition(set, "ResourcesUpToDate", "False");
  return pending
    ? createWaitState("waiting", "its Applications to be as it says", pending.message)
    : createWaitState("succeeded", "has generated its Applications");
}
