/** Heals an app that may not move on, for whatever reason, to the revision that it runs. */
import { decideDriftCorrection, findDrifted, withSelfHealWarning } from "./automation.ts";
import { type Decision, isCompared, type ReconcileInput } from "./decision.ts";
import { wasTerminated } from "./state.ts";

/**
 * Undoes drift from the manifests that were deployed last, if the app has `selfHeal`. It goes by `deployed` alone, and
 * never by what the sources declare. It is no operation, so it prunes nothing, runs no hook, and leaves the operation's
 * state and the history as they are.
 */
export function healToDeployed(input: ReconcileInput): Decision {
  const held = { ...input, comparison: input.deployed };
  if (!isCompared(held) || wasTerminated(input.status.operationState)) return {};
  return withSelfHealWarning(decideDriftCorrection(held), findDrifted(held.comparison));
}
