import { formatDuration, type ObjectReport } from "../../index.ts";
import { indented, type Line, type Mark } from "../render/line.ts";
import { byStage, markOf, objectLine } from "../render/objects.ts";
import { chain } from "../render/verdicts.ts";
import type { RunState } from "./run-state.ts";

/** The order in which objects get the screen's room. */
const URGENCY: readonly Mark[] = ["failed", "warning", "busy", "note", "done", "idle"];

/** One frame of the live view, of at most `height` lines: troubled objects with their chains, then the stages. */
export function renderTree(state: RunState, now: number, height: number): Line[] {
  const objects = [...state.objects.values()];
  const progress = objects.length > 0 ? `  ${fraction(objects)}` : "";
  const title: Line = { text: `${state.headline}${progress}  ${clock(now - state.startedAt)}`, style: "bold" };
  const troubled = mostUrgent(objects.filter(isTroubled), objects.length);
  const troubles = troubleLines(troubled, state.namespace, height - 1);
  return [title, ...troubles, ...stageLines(state, now, height - 1 - troubles.length)].slice(0, height);
}

function troubleLines(troubled: readonly ObjectReport[], namespace: string, room: number): Line[] {
  const lines: Line[] = [];
  for (const [at, { verdict }] of troubled.entries()) {
    const block = verdict ? chain(verdict, namespace) : [];
    const left = troubled.length - at;
    const free = room - lines.length - (left > 1 ? 1 : 0);
    if (at > 0 && block.length > free) return [...lines, { text: `and ${left} more in trouble`, style: "dim" }];
    lines.push(...shortened(block, free));
  }
  return lines;
}

/** The end of a chain has the root cause and the fix. */
function shortened(block: readonly Line[], room: number): readonly Line[] {
  return block.length <= room ? block : block.filter((_, at) => at === 0 || at > block.length - room);
}

function stageLines(state: RunState, now: number, room: number): Line[] {
  const all = [...byStage(state.objects.values())];
  const stages = all.length <= room / 2 ? all : all.filter(([, members]) => members.some(isActive));
  const candidates = stages.flatMap(([, members]) => members).filter((o) => !isTroubled(o) && o.action !== "held");
  const seats = room - stages.length;
  const shown = new Set(mostUrgent(candidates, candidates.length > seats ? seats - 1 : seats));
  const lines = stages.flatMap(([stage, members]): Line[] => [
    { mark: stageMark(members), text: `${stage}  ${fraction(members)}` },
    ...indented(members.filter((object) => shown.has(object)).map((object) => liveLine(object, state, now))),
  ]);
  const omitted = candidates.length - shown.size;
  return omitted > 0 ? [...lines, { depth: 1, text: `and ${omitted} more`, style: "dim" }] : lines;
}

function liveLine(object: ObjectReport, state: RunState, now: number): Line {
  const line = objectLine(object, state.namespace);
  return line.mark === "busy" ? { ...line, text: `${line.text}  ${clock(state.waited(object, now))}` } : line;
}

function mostUrgent(objects: readonly ObjectReport[], limit: number): ObjectReport[] {
  return URGENCY.flatMap((mark) => objects.filter((object) => markOf(object) === mark)).slice(0, Math.max(limit, 0));
}

function isTroubled(object: ObjectReport): boolean {
  const mark = markOf(object);
  return mark === "failed" || mark === "warning";
}

function isActive(object: ObjectReport): boolean {
  return isTroubled(object) || markOf(object) === "busy";
}

function isFinished(object: ObjectReport): boolean {
  return object.action !== "held" && !isActive(object);
}

function stageMark(members: readonly ObjectReport[]): Mark {
  if (members.every(isFinished)) return "done";
  return members.every(({ action }) => action === "held") ? "idle" : "busy";
}

function fraction(objects: readonly ObjectReport[]): string {
  return `${objects.filter(isFinished).length}/${objects.length}`;
}

/** Whole seconds, so that the screen is still between them. */
function clock(milliseconds: number): string {
  return formatDuration(Math.floor(milliseconds / 1000) * 1000);
}
