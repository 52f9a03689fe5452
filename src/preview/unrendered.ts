/** Says that an app's objects are not known, and whether that is the branch's doing. It has no I/O. */
import type { CheckFinding } from "../check/report.ts";
import type { AppPair } from "./ownership.ts";
import type { PreviewFinding } from "./report.ts";

/** A template that Go cannot parse, whatever its values are. */
const PARSE_ERROR = /\bparse error (?:at|in) \(/;

/** Whether a render has failed for a fault of its files. With `hasSameStandIns`, made-up values cannot be why. */
export function isBroken(failure: CheckFinding | undefined, hasSameStandIns = false): boolean {
  if (failure?.type !== "needs-secrets") return failure?.type === "broken";
  return hasSameStandIns || PARSE_ERROR.test(failure.message);
}

/** Whether the base renders with the very values that are made up for the work tree. */
function hasSameStandIns({ base, head }: AppPair, hasNewCiphertexts: boolean): boolean {
  const standIns = base?.rendered?.output?.missingInputs ?? [];
  const lacksValues = (head?.resolved?.valuesFrom.length ?? 0) > 0;
  const isShared = (text: string): boolean => head?.failure?.message.includes(text) === true;
  return !hasNewCiphertexts && !lacksValues && standIns.length > 0 && standIns.every(isShared);
}

export function describeUnrendered(app: AppPair, hasNewCiphertexts: boolean): PreviewFinding[] {
  const { base, head, hasNewSources, hasNewDefinition } = app;
  const { failure, manifest } = head ?? base ?? {};
  const origin = manifest?.origin;
  if (failure && head && isBroken(failure, hasSameStandIns(app, hasNewCiphertexts)) && !isBroken(base?.failure))
    return [{ type: "render-failed", severity: "failure", message: failure.message, origin }];
  const warn = (message: string): PreviewFinding[] => [{ type: "not-rendered", severity: "warning", origin, message }];
  if (!hasNewSources && !hasNewDefinition) return [];
  if (failure) {
    const lead = head && isBroken(failure) ? "It cannot be rendered on the base either. " : "";
    const remedy = failure.type === "needs-network" ? " With --fetch, that is fetched." : "";
    return warn(lead + failure.message + remedy);
  }
  if (!head || !base || base.objects) return [];
  if (!head.objects) return warn("The controller refuses it, as it does on the base.");
  const cause = base.failure?.message ?? "";
  return warn(`It cannot be rendered on the base, so there is nothing to compare with. ${cause}`.trim());
}
