/** Judges an object by the clauses of its `waitFor` annotation. */
import { getKindKey } from "../../core/identity.ts";
import { getIn, toJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { judgeStaleness, OPERATOR_REPORTS_WITHIN, parseGeneration, toNoStatus } from "../custom/conventions.ts";
import {
  type Finding,
  findEarliest,
  findRootCauses,
  type HealthContext,
  isTrouble,
  mapCauses,
  toFinding,
} from "../finding.ts";
import type { Reason } from "../reasons.ts";
import { judgeByKind } from "../rules.ts";
import { isCustom, parseConditions, quote } from "../signals.ts";
import type { WaitClause } from "./annotations.ts";
import { PathTooCostlyError, PathWalk, parseJsonPath, selectJsonPath } from "./jsonpath.ts";

/** What one clause finds in an object. */
interface ClauseMatch {
  readonly holds: boolean;
  /** What is there now, as a line of evidence. */
  readonly now: string;
  /** The generation that the status is about, if it says. */
  readonly observed?: number;
  /** Whether it compares a list or a map with a value, which can never hold. */
  readonly isTypeMismatch?: boolean;
}

/** A match, with its clause and that clause's label in messages. */
type ClauseResult = ClauseMatch & { readonly clause: WaitClause; readonly label: string };

const LONGEST_VALUE = 200;

const isSecret = (object: KubeObject): boolean => getKindKey(object) === "Secret";

function evaluateCondition(type: string, wanted: string, object: KubeObject): ClauseMatch {
  const condition = parseConditions(object.status).find((each) => each.type.toLowerCase() === type.toLowerCase());
  if (!condition) return { holds: false, now: `There is no condition ${type}` };
  const why = quote(condition).map((text) => ` (${text})`);
  return {
    holds: condition.status?.toLowerCase() === wanted.toLowerCase(),
    now: `${condition.type} is ${condition.status}${why.join("")}`,
    observed: condition.observedGeneration,
  };
}

/** Evaluates a `jsonpath` clause. As in Pulumi, only the first value that the path selects counts. */
function evaluatePath(
  { name, path, wanted }: WaitClause & { is: "jsonpath" },
  object: KubeObject,
  walk: PathWalk,
): ClauseMatch {
  const [value] = selectJsonPath(parseJsonPath(path), object, walk);
  if (value === undefined) return { holds: false, now: `${name} selects nothing` };
  if (wanted === undefined) return { holds: true, now: `${name} is set` };
  if (typeof value === "object" && value !== null) {
    return { holds: false, isTypeMismatch: true, now: `${name} is a ${Array.isArray(value) ? "list" : "map"}` };
  }
  // A value that is cut short could slip past redaction, so a long one is not shown at all.
  const isShown = !isSecret(object) && toJson(value).length <= LONGEST_VALUE;
  return { holds: String(value) === wanted, now: `${name} ${isShown ? `is ${toJson(value)}` : "has another value"}` };
}

function evaluateClause(clause: WaitClause, object: KubeObject, walk: PathWalk): ClauseResult {
  const found =
    clause.is === "condition"
      ? evaluateCondition(clause.name, clause.wanted, object)
      : evaluatePath(clause, object, walk);
  const wanted = clause.wanted === undefined ? "" : `=${isSecret(object) ? "[redacted]" : clause.wanted}`;
  const label = `${clause.is === "condition" ? "condition " : ""}${clause.name}${wanted}`;
  const observed = found.observed ?? parseGeneration(getIn(object, "status", "observedGeneration"), object);
  const { generation = 0 } = object.metadata;
  const result = { ...found, clause, label, observed };
  if ((observed ?? generation) >= generation) return result;
  return { ...result, holds: false, now: `Its status is about generation ${observed}, and not ${generation}` };
}

const NAMES_FAILURE = /fail|error|degraded|stalled|crash|backoff|oom|terminated|restartCount|exitCode/i;
const NAMES_SUCCESS = /ready|available|healthy|succeeded|synced/i;
/** What a pod that never starts shows, or leads to. */
const NAMES_NO_START = /pull|InvalidImage|unschedulable|deadline|ConfigError/i;
const NAMES_START = /progressing|scheduled/i;
/** What an object goes through when it runs and fails. */
const FAILING: readonly Reason[] = ["CrashLoopBackOff", "OutOfMemory", "CannotStart", "Degraded", "EarlierFailure"];

/** Whether a clause asks for this trouble, or for what it leads to. */
function isAwaited({ name, wanted = "" }: WaitClause, { reason, state }: Finding): boolean {
  const isNegated = /^(false|0)$/i.test(wanted);
  const text = `${name}=${wanted}`;
  if ((isNegated ? NAMES_START : NAMES_NO_START).test(text)) return true;
  const wantsFailure = isNegated ? NAMES_SUCCESS.test(name) : NAMES_FAILURE.test(text);
  return wantsFailure && (FAILING.includes(reason) || (state === "failed" && /Failed|Stalled/.test(reason)));
}

/** The built-in rule's finding, less the trouble that is waited for. */
function withoutAwaited(own: Finding, unmet: readonly ClauseResult[]): Finding {
  return mapCauses(own, (cause) => {
    if (!isTrouble(cause) || !unmet.some(({ clause }) => isAwaited(clause, cause))) return cause;
    // After a certain failure little more will happen, so the wait for its last sign gets only the grace.
    return { ...cause, state: cause.state === "failed" ? "stalled" : "progressing" };
  });
}

function isAboutStatus(clause: WaitClause): boolean {
  return clause.is === "condition" || (parseJsonPath(clause.path)[0]?.selectors.includes("status") ?? false);
}

const joinLabels = (results: readonly ClauseResult[]): string => results.map(({ label }) => label).join(" and ");

function judgeMet(object: KubeObject, results: readonly ClauseResult[], context: HealthContext): Finding {
  const isUndated = results.some(({ clause, observed }) => isAboutStatus(clause) && observed === undefined);
  const stale = isUndated && isCustom(object) && context.hasStatus && judgeStaleness(object, undefined, context);
  if (stale) return stale;
  // What was waited for may be a state that passes, such as a pod's Running.
  return toFinding("Ready", object, `has ${joinLabels(results)}`, { final: true });
}

/** Judges an object by its clauses, which alone say when it is ready. Its built-in rule still says why it never is. */
export function judgeWaitFor(object: KubeObject, clauses: readonly WaitClause[], context: HealthContext): Finding {
  const walk = new PathWalk(object);
  try {
    const results = clauses.map((clause) => evaluateClause(clause, object, walk));
    return judgeResults(object, results, context);
  } catch (error) {
    if (!(error instanceof PathTooCostlyError)) throw error;
    const remedy = "name the field more directly in its waitFor annotation";
    return toFinding("Degraded", object, `has a waitFor path that takes ${error.message}`, { remedy });
  }
}

function judgeResults(object: KubeObject, results: readonly ClauseResult[], context: HealthContext): Finding {
  const unmet = results.filter(({ holds }) => !holds);
  if (unmet.length === 0) return judgeMet(object, results, context);
  const evidence = unmet.map(({ now }) => now);
  const message = `waits for ${joinLabels(unmet)}`;
  const own = withoutAwaited(judgeByKind(object, context), unmet);
  // To hold a wave for a claim that binds only when a later wave uses it would be a deadlock.
  if (isTrouble(own) || own.state === "deferred") {
    return { ...own, evidence: [...(own.evidence ?? []), `It ${message}`, ...evidence] };
  }
  if (own.reason === "Completed" || unmet.some(({ isTypeMismatch }) => isTypeMismatch)) {
    const remedy = "correct its waitFor annotation";
    const why = own.reason === "Completed" ? "has completed without" : "can never have";
    return toFinding("Degraded", object, `${why} ${joinLabels(unmet)}`, { evidence, remedy });
  }
  if (context.rehearsal && isCustom(object)) return toNoStatus(object, context);
  if (context.rehearsal && own.state !== "progressing") {
    // Kubernetes' own controllers run in a rehearsal, and get their moment. Whatever else would write it is not there.
    return toFinding("Rehearsal", object, message, { evidence, awaitReport: OPERATOR_REPORTS_WITHIN });
  }
  return toFinding("WaitFor", object, message, {
    evidence: own.state === "suspended" ? [...evidence, `It ${own.message}`] : evidence,
    waitsOn: own.waitsOn,
    recheckAt: findEarliest(findRootCauses(own).map(({ recheckAt }) => recheckAt)),
  });
}
