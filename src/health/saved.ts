import type { KubeObject } from "../core/object.ts";
import { UNKNOWN_VIEW } from "../core/view.ts";
import { type Finding, findRootCauses } from "./finding.ts";
import { judge } from "./judge.ts";
import { toHealthStatus } from "./rollup.ts";
import { isCustom } from "./signals.ts";
import type { Health, HealthCheck, State } from "./verdict.ts";
import { parseLiveWaitRules } from "./wait/annotations.ts";

export interface SavedHealth {
  readonly state: State;
  /** Argo CD's status. Where a health check applies, this and the message are its own. */
  readonly health: Health["status"];
  readonly message: string;
}

/** Judges an object that no server has validated, with nothing else of its cluster in view. */
export function judgeSaved(object: KubeObject, now: number, healthCheck?: HealthCheck): SavedHealth {
  const checked = healthCheck?.(object);
  const context = { view: UNKNOWN_VIEW, now, settle: 0, rehearsal: false, changed: false, hasStatus: isCustom(object) };
  let judged: SavedHealth;
  try {
    const found = judge(object, parseLiveWaitRules(object), { ...context, healthCheck: () => checked });
    judged = { state: found.state, health: toSavedStatus(found), message: describe(found) };
  } catch (error) {
    // The judges of built-in kinds trust the types of their fields.
    if (!(error instanceof TypeError || error instanceof RangeError)) throw error;
    judged = { state: "stalled", health: "Unknown", message: "has a field that is missing or of the wrong type" };
  }
  return checked ? { state: judged.state, health: checked.status, message: checked.message } : judged;
}

/** The status of a saved object, whose error has no grace. What healthy objects pass through is no error yet. */
function toSavedStatus(found: Finding): Health["status"] {
  const hasError = findRootCauses(found).some(({ state, debounce }) => state === "stalled" && !debounce);
  return toHealthStatus(found.state, { hasGrace: !hasError });
}

function describe({ message, evidence = [], waitsOn: [cause] = [] }: Finding): string {
  const own = evidence.length > 0 ? `${message}: ${evidence.join("; ")}` : message;
  return cause ? `${own}; ${cause.subject.kind}/${cause.subject.name} ${describe(cause)}` : own;
}
