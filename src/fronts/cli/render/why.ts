import { groupBy } from "../../../core/collections.ts";
import { formatCount } from "../../../core/wording.ts";
import { type Explanation, formatRef, formatStage, type State } from "../../../index.ts";
import {
  indentLines,
  joinBlocks,
  type Line,
  renderParagraph,
  renderTable,
  shortenCommits,
  tally,
  toLines,
  wrapList,
} from "./line.ts";
import { findRootCause, formatObjectName, MARK_OF_STATE, renderChain } from "./objects.ts";
import { formatAge } from "./status.ts";

type Objects = Explanation["objects"];

/** The most ready objects that are named. More are counted by kind. */
const MANY = 12;

const TITLES = { app: "App", release: "Helm release", application: "Argo CD Application" } as const;

const BEST_FIRST: readonly State[] = ["deferred", "unverified", "suspended", "progressing", "stalled", "failed"];

/** Renders an explanation. What needs attention comes last, where a terminal and the tail of a log show it. */
export function renderWhy(explanation: Explanation, now: number): Line[] {
  const { type, objects, deadlocks, notes } = explanation;
  const home = explanation.destination?.namespace ?? explanation.namespace;
  const noteLines = (problem: boolean): Line[] => notes.filter((note) => note.problem === problem).flatMap(renderNote);
  if (type === "object") {
    const own = objects.slice(0, 1).flatMap(({ verdict }) => renderChain(verdict, home));
    const related = objects.slice(1);
    const below = [...renderReady(related, home), ...renderTroubles(related, home).flat(), ...noteLines(true)];
    return joinBlocks([[...own, ...indentLines(below)], noteLines(false)]);
  }
  // Fairlead's controller names the root cause itself, so its word comes first.
  const leads = explanation.controller === "fairlead";
  const title = `${leads ? "Application" : TITLES[type]} ${explanation.namespace}/${explanation.name}`;
  return joinBlocks([
    [{ text: title, style: "bold" }, ...indentLines(renderOperation(explanation, now))],
    leads ? notes.flatMap(renderNote) : [],
    [...renderReady(objects, home), ...renderHeld(objects, home)],
    ...renderTroubles(objects, home),
    ...(leads ? [] : [noteLines(true), ...deadlocks.map(renderDeadlock), noteLines(false)]),
    [renderConclusion(title, explanation)],
  ]);
}

function renderOperation({ operation, destination }: Explanation, now: number): Line[] {
  const { status, revision, source, message, startedAt, finishedAt } = operation ?? {};
  const time = finishedAt ?? startedAt ?? "";
  const when = Number.isNaN(Date.parse(time)) ? "" : `, ${finishedAt ? "" : "started "}${formatAge(time, now)} ago`;
  const where = destination && `namespace ${destination.namespace} of ${destination.cluster ?? "this cluster"}`;
  return renderTable([
    ...(where ? [["Deploys to", where]] : []),
    ...(source ? [["Source", source]] : []),
    ...(revision ? [["Revision", shortenCommits(revision)]] : []),
    ["Last run", status ? `${status}${when}` : "none"],
    ...(message?.split("\n") ?? []).map((line) => ["", line]),
  ]);
}

function renderNames(mark: Line["mark"], heading: string, items: readonly string[]): Line[] {
  if (items.length === 0) return [];
  const [first, ...rest] = wrapList([`${heading}: ${items[0]}`, ...items.slice(1)]);
  return [{ mark, text: first ?? "" }, ...toLines(rest, { depth: 2 })];
}

function renderReady(objects: Objects, home: string): Line[] {
  const ready = objects.filter(({ verdict }) => verdict.state === "ready");
  const items =
    ready.length > MANY ? tally(ready.map(({ ref }) => ref.kind)) : ready.map((each) => formatObjectName(each, home));
  return renderNames("done", "Ready", items);
}

function renderHeld(objects: Objects, home: string): Line[] {
  const held = objects.filter((object) => object.held);
  return [...groupBy(held, ({ stage }) => (stage ? ` (${formatStage(stage)})` : ""))].flatMap(([stage, members]) => {
    const names = members.map((each) => formatObjectName(each, home));
    return renderNames("idle", `Not applied${stage}`, names);
  });
}

/** The chains of the objects that are not ready. Objects with one root cause share a chain. */
function renderTroubles(objects: Objects, home: string): Line[][] {
  const troubled = objects
    .filter(({ held, verdict }) => !held && verdict.state !== "ready")
    .sort((a, b) => BEST_FIRST.indexOf(a.verdict.state) - BEST_FIRST.indexOf(b.verdict.state));
  const toLikenessKey = ({ ref, verdict }: Objects[number]): string => {
    const { subject, message, evidence } = findRootCause(verdict);
    const isPlain = !verdict.waitsOn && (ref.kind === "Pod" || !evidence);
    const causes = verdict.waitsOn && verdict.waitsOn.length > 1 ? formatRef(ref, home) : "";
    return [verdict.state, message, isPlain ? "" : formatRef(subject, home), causes].join("\n");
  };
  return [...groupBy(troubled, toLikenessKey).values()].map(([first, ...others]) => {
    const names = others.map((each) => formatObjectName(each, home));
    return [...renderChain(first.verdict, home), ...indentLines(renderNames(undefined, "The same for", names))];
  });
}

function renderNote({ problem, message, remedy }: Explanation["notes"][number]): Line[] {
  const advice = remedy ? `\n${problem ? "Fix" : "Next"}: ${remedy}` : "";
  return renderParagraph(problem ? "warning" : "idle", `${message}${advice}`);
}

function renderDeadlock({ cycle, assumes, fix }: Explanation["deadlocks"][number]): Line[] {
  return [
    { mark: "failed", text: assumes ? "Probable deadlock" : "Deadlock", style: "bold" },
    ...cycle.map((text, at) => ({ depth: Math.max(at, 1), text: at > 0 ? `└ ${text}` : text })),
    ...(assumes ? [{ depth: 1, text: `This assumes that ${assumes}.` }] : []),
    { depth: 1, text: `Fix: ${fix}` },
  ];
}

function renderConclusion(title: string, { state, objects, deadlocks }: Explanation): Line {
  const states = tally(objects.map(({ held, verdict }) => (held ? "not applied" : verdict.state))).join(", ");
  const counts = states && ` (${formatCount(objects.length, "object")}: ${states})`;
  const isCertain = deadlocks.some(({ assumes }) => !assumes);
  const deadlocked = deadlocks.length > 0 && `is ${isCertain ? "" : "probably "}deadlocked`;
  const stateText = deadlocked || (state === "failed" ? "has failed" : `is ${state}`);
  return { mark: deadlocked ? "failed" : MARK_OF_STATE[state], text: `${title} ${stateText}${counts}`, style: "bold" };
}
