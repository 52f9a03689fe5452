import { getFields, getIn, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Finding, type HealthContext, type HealthRule, toFinding } from "../finding.ts";
import { quote } from "../signals.ts";
import { judgeOperands, judgeRun } from "./operator-status.ts";

const FINAL_PHASES = { success: "Succeeded", failures: ["Failed", "Error"] };
const STEPS_SHOWN = 3;

/** The steps that have failed, and those that wait to be resumed. */
function describeNotableSteps(workflow: KubeObject): string[] {
  const lines = Object.values(getFields(workflow, "status", "nodes")).flatMap((node) => {
    const [type, phase = "", name] = ["type", "phase", "displayName"].map((key) => getText(node, key));
    if (type === "Suspend" && phase === "Running") return [`Step ${name} is suspended`];
    const hasFailed = type === "Pod" && FINAL_PHASES.failures.includes(phase);
    return hasFailed ? quote({ reason: `Step ${name}`, message: getText(node, "message") ?? phase }) : [];
  });
  return lines.slice(0, STEPS_SHOWN);
}

/** Judges a Workflow. It has no status subresource, so its generation rises with every report and tells nothing. */
function judgeWorkflow(workflow: KubeObject, context: HealthContext): Finding {
  const found = judgeRun(workflow, FINAL_PHASES, context, describeNotableSteps(workflow));
  if (found.reason !== "Running") return found;
  if (getIn(workflow, "spec", "suspend") === true) {
    return toFinding("Paused", workflow, "is suspended", { field: { key: "suspend" } });
  }
  const labels = { "workflows.argoproj.io/workflow": workflow.metadata.name ?? "" };
  return judgeOperands(workflow, labels, found, context);
}

export const ARGO_WORKFLOWS: Readonly<Record<string, HealthRule>> = { "argoproj.io/Workflow": judgeWorkflow };
