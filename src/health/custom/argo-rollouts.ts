import { refTo } from "../../resource/identity.ts";
import { at, listAt, numberAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Pod, ReplicaSet } from "../../resource/typed.ts";
import { lookUp } from "../../resource/view.ts";
import { type Context, type Finding, finding, isTrouble, type Judge } from "../finding.ts";
import { refusalOf } from "../kinds/deployment.ts";
import { isActive, judgeRollout, ownedBy, readyCount } from "../kinds/workload.ts";
import { conditionOf, isLeftFromBefore, quote } from "../signals.ts";
import { generationIn, noStatus, outdated } from "./report.ts";
import { judgeRun } from "./run.ts";

const revisionOf = (rollout: KubeObject | undefined) => textAt(rollout, "status", "currentPodHash");

/** With `workloadRef`, a new template changes the Deployment's generation and not the Rollout's. */
function workloadUnseen(rollout: KubeObject, { view }: Context): Finding | undefined {
  const observed = Number(textAt(rollout, "status", "workloadObservedGeneration") || Number.NaN);
  const [kind, name] = ["kind", "name"].map((key) => textAt(rollout, "spec", "workloadRef", key));
  if (!name) return undefined;
  const workload = kind === "Deployment" && lookUp(view, refTo("apps/Deployment", name, rollout.metadata.namespace));
  const generation =
    numberAt(workload, "metadata", "generation") ??
    Number(rollout.metadata.annotations?.["rollout.argoproj.io/workload-generation"]);
  if (!(observed < generation)) return undefined;
  return finding("NotObserved", rollout, `waits for its controller to see the change to ${kind}/${name}`);
}

function isDone(rollout: KubeObject, desired: number): boolean {
  const phase = textAt(rollout, "status", "phase");
  if (phase) return phase === "Healthy";
  // Controllers before 1.0 give no phase.
  const counts = ["replicas", "updatedReplicas", "availableReplicas"].map((key) => numberAt(rollout, "status", key));
  const stable = textAt(rollout, "status", "stableRS") ?? revisionOf(rollout);
  return stable === revisionOf(rollout) && counts.every((count = 0) => count === desired);
}

function judgeProgress(rollout: KubeObject, context: Context): Finding {
  const desired = numberAt(rollout, "spec", "replicas") ?? 1;
  const done = isDone(rollout, desired);
  const sets = ownedBy<ReplicaSet>("apps/ReplicaSet", rollout, context);
  const current = sets?.find((set) => set.metadata.labels?.["rollouts-pod-template-hash"] === revisionOf(rollout));
  const podsOf = (set: ReplicaSet): Pod[] | undefined => ownedBy<Pod>("Pod", set, context);
  const ready = numberAt(current ?? rollout, "status", "availableReplicas");
  const found = judgeRollout(
    rollout,
    {
      done,
      progress: readyCount(done ? desired : ready, desired),
      pods: current ? podsOf(current)?.filter(isActive) : sets && [],
      counted: desired,
      siblings: () => sets?.flatMap((set) => podsOf(set) ?? []) ?? [],
      obstacles: () => refusalOf(current, context),
    },
    context,
  );
  return done ? found : { ...found, evidence: quote({ message: textAt(rollout, "status", "message") }) };
}

function judgeGivingUp(rollout: KubeObject, progress: Finding, context: Context): Finding | undefined {
  const halt = conditionOf(rollout, "Progressing", "False");
  const details = { evidence: halt ? quote(halt) : progress.evidence, waitsOn: progress.waitsOn };
  if (at(rollout, "status", "abort") === true || halt?.reason === "RolloutAborted") {
    const { baseline } = context;
    if (at(baseline, "status", "abort") !== true || revisionOf(baseline) !== revisionOf(rollout)) {
      return finding("Stalled", rollout, "has been aborted", details);
    }
    const remedy = `change its pod template, or run kubectl argo rollouts retry rollout ${rollout.metadata.name}`;
    return finding("EarlierFailure", rollout, "was aborted before this run", { ...details, remedy });
  }
  if (halt?.reason !== "ProgressDeadlineExceeded") return undefined;
  if (!isLeftFromBefore(halt, context)) {
    return finding("ProgressDeadlineExceeded", rollout, "has passed its progress deadline", details);
  }
  if (progress.waitsOn || context.changed) return progress;
  return finding("EarlierFailure", rollout, "passed its progress deadline before this run", details);
}

/** Whether the controller will end this pause by itself. */
function isTimed(pause: unknown, rollout: KubeObject): boolean {
  const strategy = at(rollout, "spec", "strategy");
  const reason = textAt(pause, "reason");
  if (reason === "BlueGreenPause") return at(strategy, "blueGreen", "autoPromotionEnabled") !== false;
  const step = numberAt(rollout, "status", "currentStepIndex") ?? 0;
  return reason === "CanaryPauseStep" && at(strategy, "canary", "steps", step, "pause", "duration") !== undefined;
}

function judgePause(rollout: KubeObject): Finding | undefined {
  if (at(rollout, "spec", "paused") === true) {
    return finding("Paused", rollout, "is paused", { field: { key: "paused" } });
  }
  const pause = listAt(rollout, "status", "pauseConditions").find((each) => !isTimed(each, rollout));
  if (pause === undefined) return undefined;
  return finding("Paused", rollout, "waits to be promoted", {
    evidence: quote({ reason: textAt(pause, "reason") }),
    remedy: `run kubectl argo rollouts promote ${rollout.metadata.name}, and sync again`,
    field: { key: "strategy" },
  });
}

function judgeArgoRollout(rollout: KubeObject, context: Context): Finding {
  const written = at(rollout, "status", "observedGeneration");
  if (written === undefined && !at(rollout, "status", "conditions")) return noStatus(rollout, context);
  const unseen = outdated(rollout, generationIn(written, rollout), context) ?? workloadUnseen(rollout, context);
  if (unseen) return unseen;
  // A Service or a template that has yet to be made also makes a spec invalid.
  const invalid = conditionOf(rollout, "InvalidSpec", "True");
  if (invalid) return finding("Degraded", rollout, "has an invalid spec", { evidence: quote(invalid) });

  const progress = judgeProgress(rollout, context);
  const end = judgeGivingUp(rollout, progress, context);
  if (end || isTrouble(progress)) return end ?? progress;
  if (textAt(rollout, "status", "phase") === "Degraded") {
    return finding("Degraded", rollout, "is degraded", { evidence: progress.evidence });
  }
  return judgePause(rollout) ?? progress;
}

const ANALYSIS_ENDINGS = { success: "Successful", failures: ["Failed", "Error"] };

function judgeAnalysis(run: KubeObject, context: Context): Finding {
  const found = judgeRun(run, ANALYSIS_ENDINGS, context);
  if (textAt(run, "status", "phase") !== "Inconclusive") return found;
  return finding("Degraded", run, "has ended with no conclusion", { evidence: found.evidence });
}

function judgeExperiment(experiment: KubeObject, context: Context): Finding {
  const ends =
    at(experiment, "spec", "duration") ||
    listAt(experiment, "spec", "analyses").some((analysis) => at(analysis, "requiredForCompletion") === true);
  if (ends || textAt(experiment, "status", "phase") !== "Running") return judgeAnalysis(experiment, context);
  return outdated(experiment, undefined, context) ?? finding("Ready", experiment, "runs until it is stopped");
}

export const ARGO_ROLLOUTS: Readonly<Record<string, Judge>> = {
  "argoproj.io/Rollout": judgeArgoRollout,
  "argoproj.io/AnalysisRun": judgeAnalysis,
  "argoproj.io/Experiment": judgeExperiment,
};
