/** The health rules for the group `argoproj.io`: Argo Rollouts, Argo Workflows and Argo CD. */

import type { Pod, ReplicaSet } from "../../core/built-in-types.ts";
import { makeRef } from "../../core/identity.ts";
import { getFields, getIn, getList, getNumber, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { findObject } from "../../core/view.ts";
import { type Finding, type HealthContext, type HealthRule, isTrouble, judgeExistence, toFinding } from "../finding.ts";
import { judgeProgressDeadline, judgeReplicaFailure } from "../kinds/deployment.ts";
import { isActive } from "../kinds/pod/state.ts";
import { formatReadyCount, judgeOperands, judgeRollout } from "../kinds/workload.ts";
import { findCondition, findOwned, quote } from "../signals.ts";
import { judgeRun, judgeStaleness, parseGeneration, toNoStatus } from "./conventions.ts";

const getRevision = (rollout: KubeObject | undefined) => getText(rollout, "status", "currentPodHash");

/** Finds an unobserved change behind `workloadRef`. It raises the Deployment's generation, and not the Rollout's. */
function judgeWorkloadRef(rollout: KubeObject, { view }: HealthContext): Finding | undefined {
  const observed = Number(getText(rollout, "status", "workloadObservedGeneration") || Number.NaN);
  const [kind, name] = ["kind", "name"].map((key) => getText(rollout, "spec", "workloadRef", key));
  if (!name) return undefined;
  const workload =
    kind === "Deployment" && findObject(view, makeRef("apps/Deployment", name, rollout.metadata.namespace));
  const generation =
    getNumber(workload, "metadata", "generation") ??
    Number(rollout.metadata.annotations?.["rollout.argoproj.io/workload-generation"]);
  if (!(observed < generation)) return undefined;
  return toFinding("NotObserved", rollout, `waits for its controller to see the change to ${kind}/${name}`);
}

function isDone(rollout: KubeObject, desired: number): boolean {
  const phase = getText(rollout, "status", "phase");
  if (phase) return phase === "Healthy";
  // Controllers before 1.0 give no phase.
  const counts = ["replicas", "updatedReplicas", "availableReplicas"].map((key) => getNumber(rollout, "status", key));
  const stable = getText(rollout, "status", "stableRS") ?? getRevision(rollout);
  return stable === getRevision(rollout) && counts.every((count = 0) => count === desired);
}

function judgeProgress(rollout: KubeObject, context: HealthContext): Finding {
  const desired = getNumber(rollout, "spec", "replicas") ?? 1;
  const done = isDone(rollout, desired);
  const sets = findOwned<ReplicaSet>("apps/ReplicaSet", rollout, context.view);
  const current = sets?.find((set) => set.metadata.labels?.["rollouts-pod-template-hash"] === getRevision(rollout));
  const findPods = (set: ReplicaSet): Pod[] | undefined => findOwned<Pod>("Pod", set, context.view);
  const ready = getNumber(current ?? rollout, "status", "availableReplicas");
  const found = judgeRollout(rollout, context, {
    done,
    progress: formatReadyCount(done ? desired : ready, desired),
    pods: current ? findPods(current)?.filter(isActive) : sets && [],
    counted: desired,
    siblings: () => sets?.flatMap((set) => findPods(set) ?? []) ?? [],
    obstacles: () => judgeReplicaFailure(current, context),
  });
  return done ? found : { ...found, evidence: quote({ message: getText(rollout, "status", "message") }) };
}

function judgeAbort(rollout: KubeObject, progress: Finding, { baseline }: HealthContext): Finding | undefined {
  const halt = findCondition(rollout, "Progressing", "False");
  if (getIn(rollout, "status", "abort") !== true && halt?.reason !== "RolloutAborted") return undefined;
  const details = { evidence: halt ? quote(halt) : progress.evidence, waitsOn: progress.waitsOn };
  if (getIn(baseline, "status", "abort") !== true || getRevision(baseline) !== getRevision(rollout)) {
    return toFinding("Stalled", rollout, "has been aborted", details);
  }
  const remedy = `change its pod template, or run kubectl argo rollouts retry rollout ${rollout.metadata.name}`;
  return toFinding("EarlierFailure", rollout, "was aborted before this run", { ...details, remedy });
}

/** Whether the controller will end this pause by itself. */
function isTimed(pause: unknown, rollout: KubeObject): boolean {
  const strategy = getIn(rollout, "spec", "strategy");
  const reason = getText(pause, "reason");
  if (reason === "BlueGreenPause") return getIn(strategy, "blueGreen", "autoPromotionEnabled") !== false;
  const step = getNumber(rollout, "status", "currentStepIndex") ?? 0;
  return reason === "CanaryPauseStep" && getIn(strategy, "canary", "steps", step, "pause", "duration") !== undefined;
}

function judgePause(rollout: KubeObject): Finding | undefined {
  if (getIn(rollout, "spec", "paused") === true) {
    return toFinding("Paused", rollout, "is paused", { field: { key: "paused" } });
  }
  const pause = getList(rollout, "status", "pauseConditions").find((each) => !isTimed(each, rollout));
  if (pause === undefined) return undefined;
  return toFinding("Paused", rollout, "waits to be promoted", {
    evidence: quote({ reason: getText(pause, "reason") }),
    remedy: `run kubectl argo rollouts promote ${rollout.metadata.name}`,
    field: { key: "strategy" },
  });
}

function judgeArgoRollout(rollout: KubeObject, context: HealthContext): Finding {
  const written = getIn(rollout, "status", "observedGeneration");
  if (written === undefined && !getIn(rollout, "status", "conditions")) return toNoStatus(rollout, context);
  const unseen =
    judgeStaleness(rollout, parseGeneration(written, rollout), context) ?? judgeWorkloadRef(rollout, context);
  if (unseen) return unseen;
  // A Service or a template that has yet to be made also makes a spec invalid.
  const invalid = findCondition(rollout, "InvalidSpec", "True");
  if (invalid) return toFinding("Degraded", rollout, "has an invalid spec", { evidence: quote(invalid) });

  const progress = judgeProgress(rollout, context);
  const end = judgeAbort(rollout, progress, context) ?? judgeProgressDeadline(rollout, progress, context);
  if (end || isTrouble(progress)) return end ?? progress;
  if (getText(rollout, "status", "phase") === "Degraded") {
    return toFinding("Degraded", rollout, "is degraded", { evidence: progress.evidence });
  }
  return judgePause(rollout) ?? progress;
}

const ANALYSIS_PHASES = { success: "Successful", failures: ["Failed", "Error"] };

function judgeAnalysis(run: KubeObject, context: HealthContext): Finding {
  const found = judgeRun(run, ANALYSIS_PHASES, context);
  if (getText(run, "status", "phase") !== "Inconclusive") return found;
  return toFinding("Degraded", run, "has ended with no conclusion", { evidence: found.evidence });
}

function judgeExperiment(experiment: KubeObject, context: HealthContext): Finding {
  const ends =
    getIn(experiment, "spec", "duration") ||
    getList(experiment, "spec", "analyses").some((analysis) => getIn(analysis, "requiredForCompletion") === true);
  if (ends || getText(experiment, "status", "phase") !== "Running") return judgeAnalysis(experiment, context);
  return judgeStaleness(experiment, undefined, context) ?? toFinding("Ready", experiment, "runs until it is stopped");
}

const WORKFLOW_PHASES = { success: "Succeeded", failures: ["Failed", "Error"] };
const STEPS_SHOWN = 3;

/** The steps that have failed, and those that wait to be resumed. */
function describeNotableSteps(workflow: KubeObject): string[] {
  const lines = Object.values(getFields(workflow, "status", "nodes")).flatMap((node) => {
    const [type, phase = "", name] = ["type", "phase", "displayName"].map((key) => getText(node, key));
    if (type === "Suspend" && phase === "Running") return [`Step ${name} is suspended`];
    const hasFailed = type === "Pod" && WORKFLOW_PHASES.failures.includes(phase);
    return hasFailed ? quote({ reason: `Step ${name}`, message: getText(node, "message") ?? phase }) : [];
  });
  return lines.slice(0, STEPS_SHOWN);
}

/** Judges a Workflow. It has no status subresource, so its generation rises with every report and tells nothing. */
function judgeWorkflow(workflow: KubeObject, context: HealthContext): Finding {
  const found = judgeRun(workflow, WORKFLOW_PHASES, context, describeNotableSteps(workflow));
  if (found.reason !== "Running") return found;
  if (getIn(workflow, "spec", "suspend") === true) {
    return toFinding("Paused", workflow, "is suspended", { field: { key: "suspend" } });
  }
  const labels = { "workflows.argoproj.io/workflow": workflow.metadata.name ?? "" };
  return judgeOperands(workflow, labels, found, context);
}

/** The rule for an ApplicationSet. Its status names no generation, so Fairlead's controller has an annotation for that. */
const judgeApplicationSet: HealthRule = (set, context) => {
  const { annotations, generation } = set.metadata;
  const observed = annotations?.["fairlead.dev/observed"];
  if (observed !== undefined && observed !== String(generation))
    return toFinding("NotObserved", set, "has yet to be generated from its present spec");
  const error = findCondition(set, "ErrorOccurred", "True");
  // After a rename, the set that has them goes only with the prune that follows this verdict.
  if (error?.reason === "ApplicationClaimed")
    return toFinding("Ready", set, "is ready to take Applications over from another set");
  if (error) return toFinding("Degraded", set, "cannot keep its Applications as it says", { evidence: quote(error) });
  if (findCondition(set, "ResourcesUpToDate", "True")) return toFinding("Ready", set, "is ready");
  const waiting = findCondition(set, "ResourcesUpToDate", "False");
  if (waiting?.reason === "DeletionPostponed")
    return toFinding("Ready", set, "is ready, and has Applications yet to delete");
  // Its controller is one that does run beside a sandbox.
  return toNoStatus(set, { ...context, rehearsal: false });
};

export const ARGO: Readonly<Record<string, HealthRule>> = {
  // As in Argo CD, an app of apps waits for its children only by a health script.
  "argoproj.io/Application": judgeExistence,
  "argoproj.io/ApplicationSet": judgeApplicationSet,
  "argoproj.io/Rollout": judgeArgoRollout,
  "argoproj.io/AnalysisRun": judgeAnalysis,
  "argoproj.io/Experiment": judgeExperiment,
  "argoproj.io/Workflow": judgeWorkflow,
};
