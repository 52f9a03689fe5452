import type { AppStatus } from "../../index.ts";
import { ageOf } from "./age.ts";
import { type Line, spaced } from "./line.ts";
import { nameOf } from "./objects.ts";
import { table } from "./table.ts";
import { chain, MARK_OF_STATE } from "./verdicts.ts";
import { count, formatApp, tally } from "./words.ts";

/** The record, a line for each object, and then the chain of each one that is not working. */
export function renderStatus(status: AppStatus, now: number): Line[] {
  const { namespace } = status.app;
  const verdicts = status.objects.map(({ verdict }) => verdict);
  const rows = table(
    status.objects.map((object) => {
      const { state, message } = object.verdict;
      const remarks = [state === "ready" ? "" : message, object.declared ? "" : "is no longer declared"];
      return [nameOf(object, namespace), state, remarks.filter(Boolean).join("; ")];
    }),
  );
  const states = tally(verdicts.map(({ state }) => state)).join(", ");
  return spaced([
    recordLines(status, now),
    verdicts.map(({ state }, at) => ({ mark: MARK_OF_STATE[state], text: rows[at]?.text ?? "" })),
    ...verdicts
      .filter(({ state, waitsOn }) => state === "failed" || state === "stalled" || waitsOn?.length)
      .map((verdict) => chain(verdict, namespace)),
    [{ text: `${count(verdicts.length, "object")}${states && `: ${states}`}`, style: "bold" }],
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
