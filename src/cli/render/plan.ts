import { type Edge, formatOrigin, formatRef, formatStage, type Plan, type Step } from "../../index.ts";
import { type Line, section, spaced } from "./line.ts";
import { nameOf } from "./objects.ts";
import { noticeLines, remarkBlocks } from "./remarks.ts";
import { count, formatApp, groupBy } from "./words.ts";

export function renderPlan(plan: Plan): Line[] {
  const { namespace } = plan.app;
  return spaced([
    stageLines(plan.steps, namespace),
    section("If the sync fails", stageLines(plan.onFailure, namespace)),
    section("Skipped", noticeLines("idle", plan.skipped, namespace)),
    ...remarkBlocks(plan, namespace),
    [{ text: summaryOf(plan), style: "bold" }],
  ]);
}

/** What a step does, in a few words. */
export function labelOf(step: Step, namespace: string): string {
  if (step.type === "gate") return step.label;
  return step.type === "apply" ? nameOf(step, namespace) : `delete ${formatRef(step.ref, namespace)}`;
}

function stageLines(steps: readonly Step[], namespace: string): Line[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const linesOf = (step: Step): Line[] => [
    { text: `${labelOf(step, namespace)}${step.type === "apply" ? `  ${formatOrigin(step.origin)}` : ""}` },
    ...step.after.flatMap((edge) => waitLine(edge, byId.get(edge.on), namespace)),
  ];
  const work = steps.filter(({ type }) => type !== "gate");
  const stages = groupBy(work, ({ stage }) => formatStage(stage));
  return [...stages].flatMap(([stage, members]) => section(stage, members.flatMap(linesOf)));
}

/** An edge with no reason only keeps the order of the stages, which the headings show. */
function waitLine({ until, because }: Edge, awaited: Step | undefined, namespace: string): Line[] {
  if (!because || !awaited) return [];
  if (awaited.type === "gate") return [{ depth: 1, text: `└ ${because} ${awaited.label}`, style: "dim" }];
  const milestone = awaited.type === "remove" ? "gone" : until;
  const text = `└ ${because} ${formatRef(awaited.ref, namespace)}: waits until it is ${milestone}`;
  return [{ depth: 1, text, style: "dim" }];
}

function summaryOf({ app, steps, moves, hazards, skipped }: Plan): string {
  const work = steps.filter(({ type }) => type !== "gate");
  const removals = work.filter(({ type }) => type === "remove").length;
  const stages = new Set(work.map(({ stage }) => formatStage(stage))).size;
  const parts = [
    `${count(work.length - removals, "object")} to apply`,
    removals > 0 && `${removals} to delete`,
    skipped.length > 0 && `${skipped.length} skipped`,
    moves.length > 0 && `${moves.length} moved`,
    hazards.length > 0 && count(hazards.length, "hazard"),
  ];
  return `Plan for ${formatApp(app)}, in ${count(stages, "stage")}: ${parts.filter(Boolean).join(", ")}`;
}
