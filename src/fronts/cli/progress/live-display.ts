/** Shows a run's progress as a tree that is redrawn in place. It is loaded only for a terminal. */
import truncate from "cli-truncate";
import { createLogUpdate } from "log-update";
import { formatDuration, type ObjectReport } from "../../../index.ts";
import { indentLines, type Line, type Mark, paint } from "../render/line.ts";
import { getMark, groupByStage, renderChain, renderObject } from "../render/objects.ts";
import type { Terminal } from "../terminal.ts";
import type { ProgressDisplay, RunProgress } from "./run-state.ts";

/** The order in which objects get the screen's room. */
const URGENCY: readonly Mark[] = ["failed", "warning", "busy", "note", "done", "idle"];

/** One frame of the live view, of at most `height` lines: troubled objects with their chains, then the stages. */
export function renderTree(state: RunProgress, now: number, height: number): Line[] {
  const objects = [...state.objects.values()];
  const progress = objects.length > 0 ? `  ${formatFraction(objects)}` : "";
  const title: Line = { text: `${state.headline}${progress}  ${formatElapsed(now - state.startedAt)}`, style: "bold" };
  const troubled = pickMostUrgent(objects.filter(isTroubled), objects.length);
  const troubles = renderTroubles(troubled, state.namespace, height - 1);
  return [title, ...troubles, ...renderStages(state, now, height - 1 - troubles.length)].slice(0, height);
}

function renderTroubles(troubled: readonly ObjectReport[], namespace: string, room: number): Line[] {
  const lines: Line[] = [];
  for (const [at, { verdict }] of troubled.entries()) {
    const block = verdict ? renderChain(verdict, namespace) : [];
    const left = troubled.length - at;
    const free = room - lines.length - (left > 1 ? 1 : 0);
    if (at > 0 && block.length > free) return [...lines, { text: `and ${left} more in trouble`, style: "dim" }];
    lines.push(...shortenChain(block, free));
  }
  return lines;
}

/** Cuts the middle out of a chain. The end of a chain has the root cause and the fix. */
function shortenChain(block: readonly Line[], room: number): readonly Line[] {
  return block.length <= room ? block : block.filter((_, at) => at === 0 || at > block.length - room);
}

function renderStages(state: RunProgress, now: number, room: number): Line[] {
  const all = [...groupByStage(state.objects.values())];
  const stages = all.length <= room / 2 ? all : all.filter(([, members]) => members.some(isActive));
  const candidates = stages.flatMap(([, members]) => members).filter((o) => !isTroubled(o) && o.action !== "held");
  const freeRows = room - stages.length;
  const shown = new Set(pickMostUrgent(candidates, candidates.length > freeRows ? freeRows - 1 : freeRows));
  const lines = stages.flatMap(([stage, members]): Line[] => [
    { mark: getStageMark(members), text: `${stage}  ${formatFraction(members)}` },
    ...indentLines(members.filter((object) => shown.has(object)).map((object) => renderLiveLine(object, state, now))),
  ]);
  const omitted = candidates.length - shown.size;
  return omitted > 0 ? [...lines, { depth: 1, text: `and ${omitted} more`, style: "dim" }] : lines;
}

function renderLiveLine(object: ObjectReport, state: RunProgress, now: number): Line {
  const line = renderObject(object, state.namespace);
  return line.mark === "busy"
    ? { ...line, text: `${line.text}  ${formatElapsed(state.getWaitTime(object, now))}` }
    : line;
}

function pickMostUrgent(objects: readonly ObjectReport[], limit: number): ObjectReport[] {
  return URGENCY.flatMap((mark) => objects.filter((object) => getMark(object) === mark)).slice(0, Math.max(limit, 0));
}

function isTroubled(object: ObjectReport): boolean {
  const mark = getMark(object);
  return mark === "failed" || mark === "warning";
}

function isActive(object: ObjectReport): boolean {
  return isTroubled(object) || getMark(object) === "busy";
}

function isFinished(object: ObjectReport): boolean {
  return object.action !== "held" && !isActive(object);
}

function getStageMark(members: readonly ObjectReport[]): Mark {
  if (members.every(isFinished)) return "done";
  return members.every(({ action }) => action === "held") ? "idle" : "busy";
}

function formatFraction(objects: readonly ObjectReport[]): string {
  return `${objects.filter(isFinished).length}/${objects.length}`;
}

/** Formats a time in whole seconds, so that the screen is still between them. */
function formatElapsed(milliseconds: number): string {
  return formatDuration(Math.floor(milliseconds / 1000) * 1000);
}

const FRAME_MS = 125;

/** A tree that is redrawn in place. It draws by the clock, so a flood of events costs nothing more. */
export function startLiveDisplay(state: RunProgress, terminal: Terminal, screen: NodeJS.WriteStream): ProgressDisplay {
  // A hidden cursor would stay hidden if the process were killed.
  const update = createLogUpdate(screen, { showCursor: true });
  const colour = terminal.hasColour(screen);
  const draw = () => {
    // The cursor rests on a row of its own, and some terminals wrap at the last column.
    const lines = renderTree(state, Date.now(), Math.max(screen.rows - 1, 1));
    update(lines.map((line) => truncate(paint(line, colour), screen.columns - 1)).join("\n"));
  };
  const frames = setInterval(draw, FRAME_MS);
  return {
    show: () => {},
    log(lines) {
      update.clear();
      terminal.log(lines);
    },
    stop() {
      clearInterval(frames);
      update.clear();
    },
  };
}
