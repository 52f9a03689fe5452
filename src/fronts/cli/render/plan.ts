/** Renders a plan, as text or as a Mermaid flowchart. */

import { groupBy } from "../../../core/collections.ts";
import { formatCount } from "../../../core/wording.ts";
import {
  type Edge,
  formatOrigin,
  formatRef,
  formatStage,
  type Move,
  type Notice,
  type Plan,
  type Step,
} from "../../../index.ts";
import { formatApp, indentLines, joinBlocks, type Line, renderSection, toLines, toPrintable } from "./line.ts";
import { formatObjectName } from "./objects.ts";

export type PlanNotes = Pick<Plan, "moves" | "hazards" | "assumptions">;

function describeMove({ ref, from, to, because }: Move, namespace: string): string {
  return `${formatRef(ref, namespace)} moved from ${formatStage(from)} to ${formatStage(to)}: ${because}`;
}

/** A notice as one line. A message that does not name its object is given the name. */
export function describeNotice({ ref, message, origin }: Notice, namespace: string): string {
  const about = !ref || message.includes(formatRef(ref)) ? "" : `${formatRef(ref, namespace)}: `;
  return `${about}${message}${origin ? ` (${formatOrigin(origin)})` : ""}`;
}

/** What a plan says besides its order, a block for each heading. */
export function renderPlanNotes({ moves, hazards, assumptions }: PlanNotes, namespace: string): Line[][] {
  const moved = moves.map((move) => describeMove(move, namespace));
  const warned = hazards.map((hazard) => describeNotice(hazard, namespace));
  return [
    renderSection("Moved", toLines(moved, { mark: "note" })),
    renderSection("Hazards", toLines(warned, { mark: "warning" })),
    renderSection("Assumed", toLines(assumptions, { mark: "idle" })),
  ];
}

export function renderPlan(plan: Plan): Line[] {
  const { namespace } = plan.app;
  const skipped = plan.skipped.map((notice) => describeNotice(notice, namespace));
  return joinBlocks([
    renderStages(plan.steps, namespace),
    renderSection("If the sync fails", renderStages(plan.onFailure, namespace)),
    renderSection("Skipped", toLines(skipped, { mark: "idle" })),
    ...renderPlanNotes(plan, namespace),
    [{ text: summarizePlan(plan), style: "bold" }],
  ]);
}

/** What a step does, in a few words. */
function formatStepLabel(step: Step, namespace: string): string {
  if (step.type === "gate") return step.label;
  return step.type === "apply" ? formatObjectName(step, namespace) : `delete ${formatRef(step.ref, namespace)}`;
}

function renderStages(steps: readonly Step[], namespace: string): Line[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const renderStep = (step: Step): Line[] => [
    { text: `${formatStepLabel(step, namespace)}${step.type === "apply" ? `  ${formatOrigin(step.origin)}` : ""}` },
    ...step.after.flatMap((edge) => renderEdge(edge, byId.get(edge.on), namespace)),
  ];
  const work = steps.filter(({ type }) => type !== "gate");
  const stages = groupBy(work, ({ stage }) => formatStage(stage));
  return [...stages].flatMap(([stage, members]) => renderSection(stage, members.flatMap(renderStep)));
}

/** Says what a step waits for. An edge with no reason only keeps the order of the stages, which the headings show. */
function renderEdge({ until, because }: Edge, awaited: Step | undefined, namespace: string): Line[] {
  if (!because || !awaited) return [];
  if (awaited.type === "gate") return [{ depth: 1, text: `└ ${because} ${awaited.label}`, style: "dim" }];
  const milestone = awaited.type === "remove" ? "gone" : until;
  const text = `└ ${because} ${formatRef(awaited.ref, namespace)}: waits until it is ${milestone}`;
  return [{ depth: 1, text, style: "dim" }];
}

function summarizePlan({ app, steps, moves, hazards, skipped }: Plan): string {
  const work = steps.filter(({ type }) => type !== "gate");
  const removals = work.filter(({ type }) => type === "remove").length;
  const stages = new Set(work.map(({ stage }) => formatStage(stage))).size;
  const parts = [
    `${formatCount(work.length - removals, "object")} to apply`,
    removals > 0 && `${removals} to delete`,
    skipped.length > 0 && `${skipped.length} skipped`,
    moves.length > 0 && `${moves.length} moved`,
    hazards.length > 0 && formatCount(hazards.length, "hazard"),
  ];
  return `Plan for ${formatApp(app)}, in ${formatCount(stages, "stage")}: ${parts.filter(Boolean).join(", ")}`;
}

/** A flowchart in which an arrow leads from a step to one that it waits for, so time runs from left to right. */
export function renderMermaid(plan: Plan): Line[] {
  const { namespace } = plan.app;
  const notes = [
    ...plan.moves.map((move) => describeMove(move, namespace)),
    ...plan.hazards.map((hazard) => `Hazard: ${describeNotice(hazard, namespace)}`),
    ...plan.skipped.map((notice) => `Skipped: ${describeNotice(notice, namespace)}`),
    ...plan.assumptions.map((assumption) => `Assumed: ${assumption}`),
  ].map((text, at) => ({ text: `remark${at}>${quoteLabel(text)}]` }));
  return [
    { text: "flowchart RL" },
    ...indentLines([
      ...renderGraph(plan.steps, "step", namespace),
      ...renderGraph(plan.onFailure, "onFailure", namespace),
      ...renderSubgraph("remarks", "Remarks", notes),
    ]),
  ];
}

/** The nodes and arrows of some steps. Nodes are numbered, because the ids of steps hold users' names. */
function renderGraph(steps: readonly Step[], prefix: string, namespace: string): Line[] {
  const nodes = new Map(steps.map(({ id }, at) => [id, `${prefix}${at}`]));
  const nodeLine = (step: Step): Line => {
    const label = quoteLabel(formatStepLabel(step, namespace));
    return { text: `${nodes.get(step.id)}${step.type === "gate" ? `{{${label}}}` : `[${label}]`}` };
  };
  const stages = [...groupBy(steps, ({ stage }) => formatStage(stage))];
  const arrows = steps.flatMap(({ id, after }) =>
    after.map(({ on, because }) => ({
      text: `${nodes.get(id)} ${because ? `-->|${quoteLabel(because)}|` : "-.->"} ${nodes.get(on)}`,
    })),
  );
  return [
    ...stages.flatMap(([stage, all], at) => renderSubgraph(`${prefix}Stage${at}`, stage, all.map(nodeLine))),
    ...arrows,
  ];
}

function renderSubgraph(id: string, title: string, members: readonly Line[]): Line[] {
  if (members.length === 0) return [];
  return [{ text: `subgraph ${id}[${quoteLabel(title)}]` }, ...indentLines(members), { text: "end" }];
}

/** Quotes a label, with most punctuation as entities: even there Mermaid reads HTML, Markdown, icons and directives. */
function quoteLabel(text: string): string {
  return `"${toPrintable(text).replace(/[^\p{Letter}\p{Number} ()',./-]/gu, (sign) => `#${sign.codePointAt(0)};`)}"`;
}
