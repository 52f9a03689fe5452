import { describe, expect, test } from "vitest";
import { createEventParser } from "../../../src/fronts/ui/event-parser.ts";
import { applyRowsUpdate } from "../../../src/fronts/ui/list/rows.ts";
import { appendToLog, MAX_LINES } from "../../../src/fronts/ui/log/buffer.ts";
import {
  filterRows,
  formatSharedCause,
  groupByCause,
  rankRows,
  shortenRevision,
} from "../../../src/fronts/ui/ranking.ts";
import { parseRoute, toHref } from "../../../src/fronts/ui/route.ts";

const row = (name: string, health = "Healthy", more = {}) => ({
  name,
  namespace: "n",
  type: "application",
  health,
  sync: "Synced",
  ...more,
});
const namesOf = (rows) => [...rows].map(({ name }) => name).join("");

describe("the list", () => {
  const rows = rankRows([
    row("a", "Healthy", { project: "shop", labels: { tier: "db", canary: "" } }),
    row("b", "Healthy", { request: { type: "sync" }, cluster: "east", labels: { tier: "web" } }),
    row("c", "Progressing", { causeKey: "pull", sync: "OutOfSync", project: "shop" }),
    row("d", "Healthy", { phase: "failed", type: "app" }),
    row("e", "Degraded", { cause: "Pod/web cannot pull", causeKey: "pull" }),
  ]);

  test.each([
    [{}, "edcba"],
    [{ health: "Healthy" }, "dba"],
    [{ sync: "OutOfSync" }, "c"],
    [{ q: "PULL web" }, "e"],
    [{ type: "app" }, "d"],
    [{ project: "shop", health: "Healthy" }, "a"],
    [{ cluster: "east" }, "b"],
    [{ request: "Requested" }, "b"],
    [{ cause: "pull" }, "ec"],
    [{ label: "tier" }, "ba"],
    [{ label: "tier = db, canary" }, "a"],
    [{ label: "tier!=db" }, "edcb"],
    [{ label: "tier !canary" }, "b"],
    [{ label: "constructor" }, ""],
  ])("with %j has %j, the worst first", (query, names) => {
    expect(namesOf(filterRows(rows, query))).toBe(names);
  });

  test("gathers the apps of one cause at the worst of them", () => {
    expect(groupByCause(rows).map(namesOf)).toEqual(["ec", "d", "b", "a"]);
  });

  test.each([
    [["The host is down", "The host is down"], "The host is down"],
    [
      ["NoImage: Pod/a cannot pull base", "NoImage: Job/b failed: Pod/b cannot pull base"],
      "NoImage: … cannot pull base",
    ],
    [["Pod/a cannot pull base", "Pod/b cannot pull base"], "… cannot pull base"],
    [["Pod/a is stuck", "Job/b has failed"], "Pod/a is stuck"],
  ])("words the causes %j as %j", (causes, shared) => {
    expect(formatSharedCause(causes.map((cause) => ({ cause })))).toBe(shared);
  });

  test.each([
    [{ rows: [row("c")] }, "abc"],
    [{ rows: [row("a", "Degraded")], removed: ["application/n/b"] }, "a"],
    [{ rows: [row("c")], isWhole: true }, "c"],
  ])("takes the update %#", (update, names) => {
    const empty = { isWhole: false, removed: [], notes: [] };
    const before = applyRowsUpdate(undefined, { ...empty, rows: [row("a"), row("b")] });
    expect(namesOf(applyRowsUpdate(before, { ...empty, ...update }).rows.values())).toBe(names);
  });
});

test.each([
  [["data: 1\n\n"], ["1"]],
  [
    ["da", "ta: 1", "2\n", "\ndata:3\n\n"],
    ["12", "3"],
  ],
  [[": heartbeat\n\n", "event: x\r\ndata: 1\r", "\ndata: 2\r\n\r\n"], ["1\n2"]],
  [["data: cut off\n"], []],
])("the pieces %j of a stream are the events %j", (pieces, events) => {
  const parse = createEventParser();
  expect(pieces.flatMap((piece) => parse(piece))).toEqual(events);
});

describe("a log", () => {
  const line = (text: string, seconds: string, pod = "web") => ({
    pod,
    container: "main",
    time: `2026-01-01T00:00:${seconds}Z`,
    text,
  });
  const start = appendToLog(undefined, { lines: [line("a", "01"), line("b", "02")] }, true);

  test.each([
    ["keeps lines of the same time", [line("c", "02")], false, "abc"],
    ["drops what a new connection repeats", [line("b", "02"), line("c", "02.5")], true, "abc"],
    ["keeps another pod's older lines", [line("c", "00", "other")], true, "abc"],
  ])("%s", (_, lines, isFirst, texts) => {
    expect(
      appendToLog(start, { lines }, isFirst)
        .lines.map(({ text }) => text)
        .join(""),
    ).toBe(texts);
  });

  test("with no times starts again with each connection", () => {
    const update = { lines: [{ ...line("a", "00"), time: "" }] };
    const again = appendToLog(appendToLog(undefined, update, true), update, true);
    expect(appendToLog(again, update, false).lines).toHaveLength(2);
  });

  test("is bounded in lines and in their length", () => {
    const { lines } = appendToLog(start, { lines: Array(MAX_LINES).fill(line("x".repeat(10_000), "03")) }, false);
    expect([lines.length, lines[0].number, lines[0].text.length]).toEqual([MAX_LINES, 3, 4001]);
  });
});

test.each([
  ["0123456789abcdef0123456789abcdef01234567", "0123456"],
  ["1.20.3-rc.1", "1.20.3-rc.1"],
])("the revision %s shows as %s", (revision, shown) => {
  expect(shortenRevision(revision)).toBe(shown);
});

test.each(["app", "application", "applicationset"])("the address of an %s keeps any object's key", (type) => {
  const route = { target: { type, namespace: "n", name: "a" }, tab: "timeline", query: { object: "a/B:n/x?#&= y" } };
  expect(parseRoute(toHref(route))).toEqual(route);
});
