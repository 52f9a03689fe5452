/** Judges an object at one moment: by its annotations, by the user's health check, or by the rule for its kind. */
import { getKindKey } from "../core/identity.ts";
import { getIn, getList, getText, toJson } from "../core/json.ts";
import { findPodTemplatePath } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { UNKNOWN_VIEW } from "../core/view.ts";
import { hasStaleStatus, toMaybeStale } from "./custom/conventions.ts";
import { type Finding, findRootCauses, type HealthContext, toFinding } from "./finding.ts";
import { judgeVanishedJob } from "./kinds/job.ts";
import type { Reason } from "./reasons.ts";
import { toHealthStatus } from "./rollup.ts";
import { judgeByKind } from "./rules.ts";
import { isCustom } from "./signals.ts";
import { judgeTerminating } from "./terminating.ts";
import type { Health, HealthCheck, State } from "./verdict.ts";
import { parseLiveWaitRules, type WaitRules } from "./wait/annotations.ts";
import { judgeWaitFor } from "./wait/wait-for.ts";

const REASON_FOR: Readonly<Record<Health["status"], Reason>> = {
  Healthy: "Ready",
  Progressing: "Reconciling",
  Missing: "Reconciling",
  "": "Reconciling",
  Suspended: "Paused",
  Degraded: "Degraded",
  Unknown: "HealthScriptError",
};

function judgeByCheck(object: KubeObject, { status, message }: Health, context: HealthContext): Finding {
  const reason = REASON_FOR[status];
  if (isCustom(object)) {
    // Few scripts look at the generation, so one may call the last revision's status healthy.
    const isStale = reason === "Ready" && object.status !== undefined && hasStaleStatus(object, context);
    const isUnattended = reason === "Reconciling" && context.rehearsal;
    if (isStale || isUnattended) return toMaybeStale(object, context);
  }
  const evidence = message ? [message] : [];
  return toFinding(reason, object, `is ${status || "of no status"} by its health check`, { evidence });
}

function getTemplateContainers(object: KubeObject): readonly unknown[] {
  return getList(object, ...(findPodTemplatePath(object) ?? []), "spec", "containers");
}

/** Whether two containers run the same. Scaling, a restart and a reloader's added variable make no new revision. */
function isSameProgram(applied: unknown, now: unknown): boolean {
  const variables = new Set(getList(now, "env").map((variable) => toJson(variable)));
  return (
    ["image", "command", "args"].every((key) => toJson(getIn(applied, key)) === toJson(getIn(now, key))) &&
    getList(applied, "env").every((variable) => variables.has(toJson(variable)))
  );
}

/** Fails a workload that someone has changed to run something else. It may be ready, but not with this revision. */
function judgeSuperseded(object: KubeObject, { baseline }: HealthContext): Finding | undefined {
  if (!baseline || object.metadata.generation === baseline.metadata.generation) return undefined;
  const current = getTemplateContainers(object);
  const isReplaced = (applied: unknown): boolean =>
    !current.some((now) => getIn(now, "name") === getIn(applied, "name") && isSameProgram(applied, now));
  const name = getText(getTemplateContainers(baseline).find(isReplaced), "name");
  if (name === undefined) return undefined;
  return toFinding("Superseded", object, `has had its container ${name} changed by someone else during this run`);
}

function judgeByWaitRules(object: KubeObject, rules: WaitRules, context: HealthContext): Finding {
  if (rules.skip) return toFinding("WaitSkipped", object, "is not waited for, as its annotation asks", { final: true });
  if (rules.waitFor) return judgeWaitFor(object, rules.waitFor, context);
  const health = context.healthCheck?.(object);
  return health ? judgeByCheck(object, health, context) : judgeByKind(object, context);
}

/** How an object is doing at this moment. */
export function judge(object: KubeObject, rules: WaitRules, context: HealthContext): Finding {
  const leaving = judgeTerminating(object, context);
  if (!leaving) return judgeSuperseded(object, context) ?? judgeByWaitRules(object, rules, context);
  return judgeOutcome(object, rules, context) ?? leaving;
}

function isOutcome({ reason, state }: Finding): boolean {
  return reason === "Completed" || (state === "failed" && reason !== "PodFailed");
}

/** The outcome of a Job or a pod that had ended, which it keeps however soon it is cleaned up. */
function judgeOutcome(object: KubeObject, rules: WaitRules, context: HealthContext): Finding | undefined {
  const last = judgeByWaitRules(object, rules, context);
  if (!rules.waitFor || last.state !== "ready") return isOutcome(last) ? last : undefined;
  return isOutcome(judgeByKind(object, context)) ? last : undefined;
}

/** Judges an object that has gone, as it was last seen. */
export function judgeVanished(object: KubeObject, rules: WaitRules, context: HealthContext): Finding {
  return (
    judgeOutcome(object, rules, context) ??
    (getKindKey(object) === "batch/Job" ? judgeVanishedJob(object, context) : undefined) ??
    toFinding("Deleted", object, "was deleted while the sync waited for it")
  );
}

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
