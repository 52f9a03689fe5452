/** Decides whether what a cluster refuses is the branch's doing. It has no I/O. */
import type { CheckFinding } from "../../check/report.ts";
import type { Origin } from "../../core/object.ts";
import type { PreviewFinding } from "../report.ts";
import { describeUnchecked } from "./findings.ts";

export interface RefusalFacts {
  readonly isBaseRefused: boolean;
  /** Whether the branch changes settings that the cluster does not have yet. */
  readonly isProjectChanging: boolean;
  /** Whether the user may not read the Secrets that name clusters and repositories. */
  readonly lacksSecrets: boolean;
}

/** Judges the controller's refusal of the Application itself. */
export function judgeRefusal(message: string, facts: RefusalFacts): PreviewFinding {
  const isInDoubt = facts.isBaseRefused || facts.isProjectChanging || facts.lacksSecrets;
  return isInDoubt ? describeUnchecked(message) : { type: "invalid", severity: "failure", message };
}

export interface RenderFacts {
  readonly isBaseRendered: boolean;
  /** Whether what the chart looks up may come with this very change. */
  readonly mayClear: boolean;
  readonly origin: Origin;
}

/** Judges a render that fails only with the cluster's answers. */
export function judgeRenderFailure(
  { type, message }: CheckFinding,
  { isBaseRendered, mayClear, origin }: RenderFacts,
): PreviewFinding {
  const fails = type === "broken" && isBaseRendered && !mayClear;
  return fails ? { type: "render-failed", severity: "failure", message, origin } : describeUnchecked(message);
}

/** The offline findings that still stand, once an app has been rendered and tried with its cluster. */
export function listStanding(
  offline: readonly PreviewFinding[],
  facts: { readonly wasRendered: boolean; readonly isFullyTried: boolean },
): PreviewFinding[] {
  const superseded = [
    ...(facts.wasRendered ? [] : ["render-failed", "not-rendered"]),
    ...(facts.isFullyTried ? ["immutable-field", "schema"] : []),
  ];
  return offline.filter(({ type }) => !superseded.includes(type));
}
