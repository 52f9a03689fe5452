import { at, fieldsAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding, type Judge } from "../finding.ts";
import { quote } from "../signals.ts";
import { unlessPodsAreStuck } from "./operands.ts";
import { judgeRun } from "./run.ts";

const ENDINGS = { success: "Succeeded", failures: ["Failed", "Error"] };
const STEPS_SHOWN = 3;

/** The steps that have failed, and those that wait to be resumed. */
function notableSteps(workflow: KubeObject): string[] {
  const lines = Object.values(fieldsAt(workflow, "status", "nodes")).flatMap((node) => {
    const [type, phase = "", name] = ["type", "phase", "displayName"].map((key) => textAt(node, key));
    if (type === "Suspend" && phase === "Running") return [`Step ${name} is suspended`];
    const hasFailed = type === "Pod" && ENDINGS.failures.includes(phase);
    return hasFailed ? quote({ reason: `Step ${name}`, message: textAt(node, "message") ?? phase }) : [];
  });
  return lines.slice(0, STEPS_SHOWN);
}

/** A Workflow has no status subresource, so its generation rises with every report and tells nothing. */
function judgeWorkflow(workflow: KubeObject, context: Context): Finding {
  const found = judgeRun(workflow, ENDINGS, context, notableSteps(workflow));
  if (found.reason !== "Running") return found;
  if (at(workflow, "spec", "suspend") === true) {
    return finding("Paused", workflow, "is suspended", { field: { key: "suspend" } });
  }
  const labels = { "workflows.argoproj.io/workflow": workflow.metadata.name ?? "" };
  return unlessPodsAreStuck(workflow, labels, found, context);
}

export const ARGO_WORKFLOWS: Readonly<Record<string, Judge>> = { "argoproj.io/Workflow": judgeWorkflow };
