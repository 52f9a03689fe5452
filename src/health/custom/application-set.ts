import { finding, type Judge } from "../finding.ts";
import { conditionOf, quote } from "../signals.ts";
import { noStatus } from "./report.ts";

/** It names no generation. A try follows every change at once, so an error from before clears within the grace. */
const judgeSet: Judge = (set, context) => {
  const error = conditionOf(set, "ErrorOccurred", "True");
  // After a rename, the set that has them goes only with the prune that follows this verdict.
  if (error?.reason === "ApplicationClaimed")
    return finding("Ready", set, "is ready to take Applications over from another set");
  if (error) return finding("Degraded", set, "cannot keep its Applications as it says", { evidence: quote(error) });
  if (conditionOf(set, "ResourcesUpToDate", "True")) return finding("Ready", set, "is ready");
  const waiting = conditionOf(set, "ResourcesUpToDate", "False");
  if (waiting?.reason === "DeletionPostponed")
    return finding("Ready", set, "is ready, and has Applications yet to delete");
  // Its controller is one that does run beside a sandbox.
  return noStatus(set, { ...context, rehearsal: false });
};

export const APPLICATION_SET: Readonly<Record<string, Judge>> = { "argoproj.io/ApplicationSet": judgeSet };
