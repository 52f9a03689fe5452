import type { Job, Pod } from "../../core/built-in-types.ts";
import { getIn } from "../../core/json.ts";
import { formatCount } from "../../core/wording.ts";
import { deriveFinding, type Finding, type HealthContext, mapCauses, toFinding } from "../finding.ts";
import { findCondition, findEvents, findLastEvent, findOwned, quote } from "../signals.ts";
import { isNodeFault, judgeTerminatingPods } from "./pod/node.ts";
import { judgeFailure, judgePod } from "./pod/pod.ts";
import { isActive } from "./pod/state.ts";
import { judgeFailedCreate } from "./workload.ts";

const DEFAULT_BACKOFF_LIMIT = 6;
const FAILURE_EVENTS = [
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "PodFailurePolicy",
  "FailedIndexes",
  "MaxFailedIndexesExceeded",
];

function judgeLastFailure(pods: readonly Pod[], context: HealthContext): Finding[] {
  const failed = pods.filter(({ status }) => status?.phase === "Failed");
  const last = failed.sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion)).at(-1);
  return last ? [judgeFailure(last, context)] : [];
}

function judgeFailedJob(job: Job, evidence: string[], context: HealthContext): Finding {
  const pods = findOwned<Pod>("Pod", job, context.view) ?? [];
  // A pod that is evicted from a node that is down counts as failed, and never says so itself.
  const waitsOn = [...judgeLastFailure(pods, context), ...judgeTerminatingPods(pods, context).filter(isNodeFault)];
  const failed = toFinding("JobFailed", job, "has failed", { evidence, waitsOn });
  return waitsOn.length > 0 ? { ...failed, remedy: undefined } : failed;
}

/** Judges a Job between two pods. One whose pods fail is a crash loop by another name. */
function judgeBackoff(job: Job, pods: readonly Pod[], context: HealthContext): Finding {
  const failures = job.status?.failed ?? 0;
  return toFinding("CrashLoopBackOff", job, `has had ${formatCount(failures, "pod")} fail, and waits to try again`, {
    waitsOn: judgeLastFailure(pods, context),
    retries: { of: "start", failures },
    remedy: "if a later try would work, set backoffLimit and the Job gets them all; it goes on trying meanwhile",
  });
}

function judgeUnfinished(job: Job, context: HealthContext): Finding {
  const { active = 0, failed = 0, succeeded = 0 } = job.status ?? {};
  const pods = findOwned<Pod>("Pod", job, context.view) ?? [];
  const running = pods.filter(isActive).map((pod) => judgePod(pod, context));
  const completions = job.spec?.completions ?? 1;
  const progress = completions > 1 ? `has ${succeeded} of ${completions} completions` : "has not finished";
  if (running.length > 0) return deriveFinding(job, progress, running);
  // A Job does not finish, and may not replace a pod, before its deleted pods have ended.
  const terminating = judgeTerminatingPods(pods, context);
  if (terminating.length > 0) return deriveFinding(job, progress, terminating);
  if (active > 0 || findCondition(job, "SuccessCriteriaMet", "True")) return toFinding("Running", job, progress);
  const [refusal] = judgeFailedCreate(job, context.changed, context);
  if (refusal) return refusal;
  const isEnding = pods.some(({ status }) => status?.phase === "Succeeded") && succeeded < completions;
  return failed > 0 && !isEnding ? judgeBackoff(job, pods, context) : toFinding("Running", job, progress);
}

export function judgeJob(job: Job, context: HealthContext): Finding {
  if (findCondition(job, "Complete", "True")) return toFinding("Completed", job, "has completed", { final: true });
  const failure = findCondition(job, "Failed", "True") ?? findCondition(job, "FailureTarget", "True");
  if (failure) return judgeFailedJob(job, quote(failure), context);
  if (job.spec?.suspend) return toFinding("Paused", job, "is suspended", { field: { key: "suspend" } });

  const unfinished = judgeUnfinished(job, context);
  const { backoffLimit = DEFAULT_BACKOFF_LIMIT, completions = 1 } = job.spec ?? {};
  const isChosen =
    backoffLimit !== DEFAULT_BACKOFF_LIMIT || getIn(context.declared, "spec", "backoffLimit") !== undefined;
  if (!isChosen && completions === 1) return unfinished;
  // Whoever chose a number of tries gets them all.
  return mapCauses(unfinished, (cause) =>
    cause.retries?.of === "start" ? { ...cause, boundedByCluster: true } : cause,
  );
}

/** How a Job ended that was deleted before its last status could be seen. Its events outlive it. */
export function judgeVanishedJob(job: Job, context: HealthContext): Finding | undefined {
  const end = findLastEvent(findEvents(job, context.view), "Completed", ...FAILURE_EVENTS);
  if (end?.reason === "Completed") return toFinding("Completed", job, "has completed", { final: true });
  return end && judgeFailedJob(job, quote(end), context);
}
