import type { AppStatus, Verdict } from "../../index.ts";
import { ageOf } from "./age.ts";
import { byCause, MANY } from "./crowds.ts";
import { type Line, spaced } from "./line.ts";
import { nameOf } from "./objects.ts";
import { table } from "./table.ts";
import { chain, MARK_OF_STATE } from "./verdicts.ts";
import { count, formatApp, tally } from "./words.ts";

/** The record, a line for each object, and then the chain of each one that is not working. */
export function renderStatus(status: AppStatus, now: number): Line[] {
  const { namespace } = status.app;
  const { objects } = status;
  // Of many objects, the ready ones are only counted.
  const notable =
    objects.length > MANY ? objects.filter(({ verdict, declared }) => verdict.state !== "ready" || !declared) : objects;
  const listed = notable.slice(0, MANY);
  const rows = table(
    listed.map((object) => {
      const { state, message } = object.verdict;
      const remarks = [state === "ready" ? "" : message, object.declared ? "" : "is no longer declared"];
      return [nameOf(object, namespace), state, remarks.filter(Boolean).join("; ")];
    }),
  );
  const unlisted: Line[] =
    notable.length > MANY ? [{ text: `and ${notable.length - MANY} more, which -o json lists`, style: "dim" }] : [];
  const hasMoreToSay = ({ waitsOn, evidence, remedy }: Verdict): boolean => Boolean(waitsOn ?? evidence ?? remedy);
  const troubled = objects.filter(({ verdict }) =>
    ["failed", "stalled"].includes(verdict.state) ? hasMoreToSay(verdict) : verdict.waitsOn?.length,
  );
  const states = tally(objects.map(({ verdict }) => verdict.state)).join(", ");
  return spaced([
    recordLines(status, now),
    [
      ...listed.map(({ verdict }, at) => ({ mark: MARK_OF_STATE[verdict.state], text: rows[at]?.text ?? "" })),
      ...unlisted,
    ],
    ...byCause(troubled, namespace, (_, verdict) => chain(verdict, namespace)),
    (status.notes ?? []).map((text): Line => ({ mark: "note", text })),
    [{ text: `${count(objects.length, "object")}${states && `: ${states}`}`, style: "bold" }],
  ]);
}

function recordLines(status: AppStatus, now: number): Line[] {
  const { app, revision, source, operation, outcome, by, startedAt, finishedAt, message } = status;
  const when = finishedAt ? `${ageOf(finishedAt, now)} ago` : `started ${ageOf(startedAt, now)} ago`;
  return table([
    ["App", formatApp(app)],
    ["Revision", String(revision)],
    ...(source ? [["Source", source]] : []),
    [`Last ${operation}`, `${outcome}, ${when}, by ${by}`],
    ...(message?.split("\n") ?? []).map((line) => ["", line]),
  ]);
}
