import { refOf } from "../../resource/identity.ts";
import { isBuiltInGroup } from "../../resource/kinds.ts";
import type { KubeObject } from "../../resource/object.ts";
import { hasOldStatus, maybeOld, noStatus, OPERATOR_SPEAKS_WITHIN } from "../custom/report.ts";
import {
  type Context,
  causesOf,
  earliest,
  type Finding,
  finding,
  isTrouble,
  type Judge,
  mapCauses,
} from "../finding.ts";
import type { Reason } from "../reasons.ts";
import type { Clause } from "./clauses.ts";
import { type Reading, read } from "./reading.ts";

const NAMES_FAILURE = /fail|error|degraded|stalled|crash|backoff|oom|terminated|restartCount|exitCode/i;
const NAMES_SUCCESS = /ready|available|healthy|succeeded|synced/i;
/** What a pod that never starts shows, or leads to. */
const NAMES_NO_START = /pull|InvalidImage|unschedulable|deadline|ConfigError/i;
const NAMES_START = /progressing|scheduled/i;
/** What an object goes through when it runs and fails. */
const FAILING: readonly Reason[] = ["CrashLoopBackOff", "OutOfMemory", "CannotStart", "Degraded", "EarlierFailure"];

/** Whether a clause asks for this trouble, or for what it leads to. */
function awaits({ name, wanted = "" }: Clause, { reason, state }: Finding): boolean {
  const isNegated = /^(false|0)$/i.test(wanted);
  const text = `${name}=${wanted}`;
  if ((isNegated ? NAMES_START : NAMES_NO_START).test(text)) return true;
  const wantsFailure = isNegated ? NAMES_SUCCESS.test(name) : NAMES_FAILURE.test(text);
  return wantsFailure && (FAILING.includes(reason) || (state === "failed" && /Failed|Stalled/.test(reason)));
}

/** The built-in rule's finding, less the trouble that is waited for. */
function withoutAwaited(own: Finding, unmet: readonly Reading[]): Finding {
  return mapCauses(own, (cause) => {
    if (!isTrouble(cause) || !unmet.some(({ clause }) => awaits(clause, cause))) return cause;
    // After a certain failure little more will happen, so the wait for its last sign gets only the grace.
    return { ...cause, state: cause.state === "failed" ? "stalled" : "progressing" };
  });
}

function readsStatus(clause: Clause): boolean {
  if (clause.is === "condition") return true;
  return clause.path[0]?.selectors.some((selector) => selector.is === "key" && selector.key === "status") ?? false;
}

const isCustom = (object: KubeObject): boolean => !isBuiltInGroup(refOf(object).group);
const labelsOf = (readings: readonly Reading[]): string => readings.map(({ label }) => label).join(" and ");

function judgeMet(object: KubeObject, readings: readonly Reading[], context: Context): Finding {
  const isUndated = readings.some(({ clause, observed }) => readsStatus(clause) && observed === undefined);
  if (isUndated && isCustom(object) && context.hasStatus && hasOldStatus(object, context)) {
    return maybeOld(object, context);
  }
  // What was waited for may be a state that passes, such as a pod's Running.
  return finding("Ready", object, `has ${labelsOf(readings)}`, { final: true });
}

function judgeUnmet(object: KubeObject, unmet: readonly Reading[], builtIn: Finding, context: Context): Finding {
  const evidence = unmet.map(({ now }) => now);
  const message = `waits for ${labelsOf(unmet)}`;
  const own = withoutAwaited(builtIn, unmet);
  // To hold a wave for a claim that binds only when a later wave uses it would be a deadlock.
  if (isTrouble(own) || own.state === "deferred") {
    return { ...own, evidence: [...(own.evidence ?? []), `It ${message}`, ...evidence] };
  }
  if (own.reason === "Completed" || unmet.some(({ isMisfit }) => isMisfit)) {
    const remedy = "correct its waitFor annotation";
    const why = own.reason === "Completed" ? "has completed without" : "can never have";
    return finding("Degraded", object, `${why} ${labelsOf(unmet)}`, { evidence, remedy });
  }
  if (context.rehearsal && isCustom(object)) return noStatus(object, context);
  if (context.rehearsal && own.state !== "progressing") {
    // Kubernetes' own controllers run in a rehearsal, and get their moment. Whatever else would write it is not there.
    return finding("Rehearsal", object, message, { evidence, awaitReport: OPERATOR_SPEAKS_WITHIN });
  }
  return finding("WaitFor", object, message, {
    evidence: own.state === "suspended" ? [...evidence, `It ${own.message}`] : evidence,
    waitsOn: own.waitsOn,
    recheckAt: earliest(causesOf(own).map(({ recheckAt }) => recheckAt)),
  });
}

/** The clauses alone say when the object is ready. Its built-in rule still says why it never will be. */
export function judgeWaitFor(
  object: KubeObject,
  clauses: readonly Clause[],
  builtIn: Judge,
  context: Context,
): Finding {
  const readings = clauses.map((clause) => read(clause, object));
  const unmet = readings.filter(({ holds }) => !holds);
  if (unmet.length === 0) return judgeMet(object, readings, context);
  return judgeUnmet(object, unmet, builtIn(object, context), context);
}
