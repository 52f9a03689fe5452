/** The health rules for Argo CD's own resources. */
import { type HealthRule, judgeExistence, toFinding } from "../finding.ts";
import { findCondition, quote } from "../signals.ts";
import { toNoStatus } from "./operator-status.ts";

/**
 * The rule for an ApplicationSet, whose status names no generation. A try follows every change at once, so an error
 * from before clears within the grace.
 */
const judgeApplicationSet: HealthRule = (set, context) => {
  const error = findCondition(set, "ErrorOccurred", "True");
  // After a rename, the set that has them goes only with the prune that follows this verdict.
  if (error?.reason === "ApplicationClaimed")
    return toFinding("Ready", set, "is ready to take Applications over from another set");
  if (error) return toFinding("Degraded", set, "cannot keep its Applications as it says", { evidence: quote(error) });
  if (findCondition(set, "ResourcesUpToDate", "True")) return toFinding("Ready", set, "is ready");
  const waiting = findCondition(set, "ResourcesUpToDate", "False");
  if (waiting?.reason === "DeletionPostponed")
    return toFinding("Ready", set, "is ready, and has Applications yet to delete");
  // Its controller is one that does run beside a sandbox.
  return toNoStatus(set, { ...context, rehearsal: false });
};

export const ARGO_CD: Readonly<Record<string, HealthRule>> = {
  // As in Argo CD, an app of apps waits for its children only by a health script.
  "argoproj.io/Application": judgeExistence,
  "argoproj.io/ApplicationSet": judgeApplicationSet,
};
