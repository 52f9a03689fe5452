import { formatStage, type Plan, type Step } from "../../index.ts";
import { indented, type Line, printable } from "./line.ts";
import { labelOf } from "./plan.ts";
import { describeMove, describeNotice } from "./remarks.ts";
import { groupBy } from "./words.ts";

/** A flowchart in which an arrow leads from a step to one that it waits for, so time runs from left to right. */
export function renderMermaid(plan: Plan): Line[] {
  const { namespace } = plan.app;
  const remarks = [
    ...plan.moves.map((move) => describeMove(move, namespace)),
    ...plan.hazards.map((hazard) => `Hazard: ${describeNotice(hazard, namespace)}`),
    ...plan.skipped.map((notice) => `Skipped: ${describeNotice(notice, namespace)}`),
    ...plan.assumptions.map((assumption) => `Assumed: ${assumption}`),
  ].map((text, at) => ({ text: `remark${at}>${quoted(text)}]` }));
  return [
    { text: "flowchart RL" },
    ...indented([
      ...graphLines(plan.steps, "step", namespace),
      ...graphLines(plan.onFailure, "onFailure", namespace),
      ...subgraph("remarks", "Remarks", remarks),
    ]),
  ];
}

/** Nodes are numbered, because the ids of steps hold users' names. */
function graphLines(steps: readonly Step[], prefix: string, namespace: string): Line[] {
  const nodes = new Map(steps.map(({ id }, at) => [id, `${prefix}${at}`]));
  const nodeLine = (step: Step): Line => {
    const label = quoted(labelOf(step, namespace));
    return { text: `${nodes.get(step.id)}${step.type === "gate" ? `{{${label}}}` : `[${label}]`}` };
  };
  const stages = [...groupBy(steps, ({ stage }) => formatStage(stage))];
  const arrows = steps.flatMap(({ id, after }) =>
    after.map(({ on, because }) => ({
      text: `${nodes.get(id)} ${because ? `-->|${quoted(because)}|` : "-.->"} ${nodes.get(on)}`,
    })),
  );
  return [
    ...stages.flatMap(([stage, all], at) => subgraph(`${prefix}Stage${at}`, stage, all.map(nodeLine))),
    ...arrows,
  ];
}

function subgraph(id: string, title: string, members: readonly Line[]): Line[] {
  if (members.length === 0) return [];
  return [{ text: `subgraph ${id}[${quoted(title)}]` }, ...indented(members), { text: "end" }];
}

/** Mermaid reads HTML, Markdown, icons and directives even between quotes, so most punctuation becomes an entity. */
function quoted(text: string): string {
  return `"${printable(text).replace(/[^\p{Letter}\p{Number} ()',./-]/gu, (sign) => `#${sign.codePointAt(0)};`)}"`;
}
