import { type Explanation, formatRef, formatStage, type State } from "../../index.ts";
import { ageOf } from "./age.ts";
import { indented, type Line, paragraph, spaced } from "./line.ts";
import { nameOf } from "./objects.ts";
import { table } from "./table.ts";
import { chain, MARK_OF_STATE, rootOf } from "./verdicts.ts";
import { count, groupBy, tally, wrapList } from "./words.ts";

type Objects = Explanation["objects"];

/** More ready objects than this are counted by kind. */
const MANY = 12;

const TITLES = { app: "App", release: "Helm release", application: "Argo CD Application" } as const;

const BEST_FIRST: readonly State[] = ["deferred", "unverified", "suspended", "progressing", "stalled", "failed"];

/** What needs attention comes last, where a terminal and the tail of a log show it. */
export function renderWhy(explanation: Explanation, now: number): Line[] {
  const { type, objects, deadlocks, notes } = explanation;
  const home = explanation.destination?.namespace ?? explanation.namespace;
  const noteLines = (problem: boolean): Line[] => notes.filter((note) => note.problem === problem).flatMap(noteOf);
  if (type === "object") {
    const own = objects.slice(0, 1).flatMap(({ verdict }) => chain(verdict, home));
    const related = objects.slice(1);
    const below = [...readyLines(related, home), ...troubleBlocks(related, home).flat(), ...noteLines(true)];
    return spaced([[...own, ...indented(below)], noteLines(false)]);
  }
  // Fairlead's controller names the root cause itself, so its word comes first.
  const leads = explanation.controller === "fairlead";
  const title = `${leads ? "Application" : TITLES[type]} ${explanation.namespace}/${explanation.name}`;
  return spaced([
    [{ text: title, style: "bold" }, ...indented(operationLines(explanation, now))],
    leads ? notes.flatMap(noteOf) : [],
    [...readyLines(objects, home), ...heldLines(objects, home)],
    ...troubleBlocks(objects, home),
    ...(leads ? [] : [noteLines(true), ...deadlocks.map(deadlockLines), noteLines(false)]),
    [conclusion(title, explanation)],
  ]);
}

function operationLines({ operation, destination }: Explanation, now: number): Line[] {
  const { status, revision, source, message, startedAt, finishedAt } = operation ?? {};
  const time = finishedAt ?? startedAt ?? "";
  const when = Number.isNaN(Date.parse(time)) ? "" : `, ${finishedAt ? "" : "started "}${ageOf(time, now)} ago`;
  const where = destination && `namespace ${destination.namespace} of ${destination.cluster ?? "this cluster"}`;
  return table([
    ...(where ? [["Deploys to", where]] : []),
    ...(source ? [["Source", source]] : []),
    ...(revision ? [["Revision", revision]] : []),
    ["Last run", status ? `${status}${when}` : "none"],
    ...(message?.split("\n") ?? []).map((line) => ["", line]),
  ]);
}

function listed(mark: Line["mark"], heading: string, items: readonly string[]): Line[] {
  if (items.length === 0) return [];
  const [first, ...rest] = wrapList([`${heading}: ${items[0]}`, ...items.slice(1)]);
  return [{ mark, text: first ?? "" }, ...rest.map((text) => ({ depth: 2, text }))];
}

function readyLines(objects: Objects, home: string): Line[] {
  const ready = objects.filter(({ verdict }) => verdict.state === "ready");
  const items = ready.length > MANY ? tally(ready.map(({ ref }) => ref.kind)) : ready.map((each) => nameOf(each, home));
  return listed("done", "Ready", items);
}

function heldLines(objects: Objects, home: string): Line[] {
  const held = objects.filter((object) => object.held);
  return [...groupBy(held, ({ stage }) => (stage ? ` (${formatStage(stage)})` : ""))].flatMap(([stage, members]) => {
    const names = members.map((each) => nameOf(each, home));
    return listed("idle", `Not applied${stage}`, names);
  });
}

/** Objects with one root cause share a chain. */
function troubleBlocks(objects: Objects, home: string): Line[][] {
  const troubled = objects
    .filter(({ held, verdict }) => !held && verdict.state !== "ready")
    .sort((a, b) => BEST_FIRST.indexOf(a.verdict.state) - BEST_FIRST.indexOf(b.verdict.state));
  const likenessOf = ({ ref, verdict }: Objects[number]): string => {
    const { subject, message, evidence } = rootOf(verdict);
    const isPlain = !verdict.waitsOn && (ref.kind === "Pod" || !evidence);
    const causes = verdict.waitsOn && verdict.waitsOn.length > 1 ? formatRef(ref, home) : "";
    return [verdict.state, message, isPlain ? "" : formatRef(subject, home), causes].join("\n");
  };
  return [...groupBy(troubled, likenessOf).values()].map(([first, ...others]) => {
    const names = others.map((each) => nameOf(each, home));
    return [...(first ? chain(first.verdict, home) : []), ...indented(listed(undefined, "The same for", names))];
  });
}

function noteOf({ problem, message, remedy }: Explanation["notes"][number]): Line[] {
  const advice = remedy ? `\n${problem ? "Fix" : "Next"}: ${remedy}` : "";
  return paragraph(problem ? "warning" : "idle", `${message}${advice}`);
}

function deadlockLines({ cycle, assumes, fix }: Explanation["deadlocks"][number]): Line[] {
  return [
    { mark: "failed", text: assumes ? "Probable deadlock" : "Deadlock", style: "bold" },
    ...cycle.map((text, at) => ({ depth: Math.max(at, 1), text: at > 0 ? `└ ${text}` : text })),
    ...(assumes ? [{ depth: 1, text: `This assumes that ${assumes}.` }] : []),
    { depth: 1, text: `Fix: ${fix}` },
  ];
}

function conclusion(title: string, { state, objects, deadlocks }: Explanation): Line {
  const states = tally(objects.map(({ held, verdict }) => (held ? "not applied" : verdict.state))).join(", ");
  const counts = states && ` (${count(objects.length, "object")}: ${states})`;
  const isCertain = deadlocks.some(({ assumes }) => !assumes);
  const deadlocked = deadlocks.length > 0 && `is ${isCertain ? "" : "probably "}deadlocked`;
  const standing = deadlocked || (state === "failed" ? "has failed" : `is ${state}`);
  return { mark: deadlocked ? "failed" : MARK_OF_STATE[state], text: `${title} ${standing}${counts}`, style: "bold" };
}
