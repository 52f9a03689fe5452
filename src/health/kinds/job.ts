import { at } from "../../resource/json.ts";
import type { Job, Pod } from "../../resource/typed.ts";
import { type Context, type Finding, finding, mapCauses, waiting } from "../finding.ts";
import { blamesNode } from "../pod/node.ts";
import { judgeFailure, judgePod } from "../pod/pod.ts";
import { conditionOf, eventsOf, lastEvent, plural, quote } from "../signals.ts";
import { creationRefusal, isActive, judgeLeavers, ownedBy } from "./workload.ts";

const DEFAULT_BACKOFF_LIMIT = 6;

function lastFailure(pods: readonly Pod[], context: Context): Finding[] {
  const failed = pods.filter(({ status }) => status?.phase === "Failed");
  const last = failed.sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion)).at(-1);
  return last ? [judgeFailure(last, context)] : [];
}

function jobFailed(job: Job, evidence: string[], context: Context): Finding {
  const pods = ownedBy<Pod>("Pod", job, context) ?? [];
  // A pod that is evicted from a node that is down counts as failed, and never says so itself.
  const waitsOn = [...lastFailure(pods, context), ...judgeLeavers(pods, context).filter(blamesNode)];
  return finding("JobFailed", job, "has failed", {
    evidence,
    waitsOn,
    ...(waitsOn.length > 0 && { remedy: undefined }),
  });
}

/** Between two pods, a Job whose pods fail is a crash loop by another name. */
function backingOff(job: Job, pods: readonly Pod[], context: Context): Finding {
  const failures = job.status?.failed ?? 0;
  return finding("CrashLoopBackOff", job, `has had ${plural(failures, "pod")} fail, and waits to try again`, {
    waitsOn: lastFailure(pods, context),
    retries: { of: "start", failures },
    remedy: "if a later try would work, set backoffLimit and the Job gets them all; it goes on trying meanwhile",
  });
}

function judgeUnfinished(job: Job, context: Context): Finding {
  const { active = 0, failed = 0, succeeded = 0 } = job.status ?? {};
  const pods = ownedBy<Pod>("Pod", job, context) ?? [];
  const running = pods.filter(isActive).map((pod) => judgePod(pod, context));
  const completions = job.spec?.completions ?? 1;
  const progress = completions > 1 ? `has ${succeeded} of ${completions} completions` : "has not finished";
  if (running.length > 0) return waiting(job, progress, running);
  // A Job does not finish, and may not replace a pod, before its deleted pods have ended.
  const leavers = judgeLeavers(pods, context);
  if (leavers.length > 0) return waiting(job, progress, leavers);
  if (active > 0 || conditionOf(job, "SuccessCriteriaMet", "True")) return finding("Running", job, progress);
  const [refusal] = creationRefusal(job, context.changed, context);
  if (refusal) return refusal;
  const isEnding = pods.some(({ status }) => status?.phase === "Succeeded") && succeeded < completions;
  return failed > 0 && !isEnding ? backingOff(job, pods, context) : finding("Running", job, progress);
}

export function judgeJob(job: Job, context: Context): Finding {
  if (conditionOf(job, "Complete", "True")) return finding("Completed", job, "has completed", { final: true });
  const failure = conditionOf(job, "Failed", "True") ?? conditionOf(job, "FailureTarget", "True");
  if (failure) return jobFailed(job, quote(failure), context);
  if (job.spec?.suspend) return finding("Paused", job, "is suspended", { field: { key: "suspend" } });

  const unfinished = judgeUnfinished(job, context);
  const { backoffLimit = DEFAULT_BACKOFF_LIMIT, completions = 1 } = job.spec ?? {};
  const isChosen = backoffLimit !== DEFAULT_BACKOFF_LIMIT || at(context.declared, "spec", "backoffLimit") !== undefined;
  if (!isChosen && completions === 1) return unfinished;
  // Whoever chose a number of tries gets them all.
  return mapCauses(unfinished, (cause) =>
    cause.retries?.of === "start" ? { ...cause, boundedByCluster: true } : cause,
  );
}

/** How a Job ended that was deleted before its last status could be seen. Its events outlive it. */
export function judgeVanishedJob(job: Job, context: Context): Finding | undefined {
  const end = lastEvent(
    eventsOf(job, context.view),
    "Completed",
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
  );
  if (!end) return undefined;
  return end.reason === "Completed"
    ? finding("Completed", job, "has completed", { final: true })
    : jobFailed(job, quote(end), context);
}
