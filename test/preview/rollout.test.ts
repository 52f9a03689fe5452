/** What a preview says of the waits between Applications. */
import { expect, test } from "vitest";
import { annotated, configMap, inWave } from "../support/objects.ts";
import { app, findingsOf, preview } from "./branch.ts";

const NAMES = ["db", "api", "web", "report"];
const on = (names: string, name: string) => annotated({ "fairlead.dev/depends-on": names }, app(name));
const change = (...names: string[]) =>
  Object.fromEntries(names.map((name) => [`${name}/all.yaml`, configMap(name, { a: "2" })]));
const BASE = {
  "root.yaml": app("root"),
  ...{ "root/db.yaml": app("db"), "root/api.yaml": on("db", "api"), "root/web.yaml": on("api", "web") },
  "root/report.yaml": inWave(1, app("report")),
  ...Object.fromEntries(NAMES.map((name) => [`${name}/all.yaml`, configMap(name)])),
};

test.each([
  [NAMES, [["db"], ["api"], ["web"], ["report"]]],
  [
    ["db", "web"],
    [["db"], ["web"]],
  ],
  [["api"], undefined],
])("a change to %j rolls out as %j", async (names, order) => {
  expect((await preview(BASE, change(...names))).order).toEqual(order);
});

test.each([
  [
    "removes a dependency",
    { "root/db.yaml": null },
    [/dependency: Application \S+\/api: It depends on \S+\/db, and there is no such/],
  ],
  [
    "closes a cycle",
    { "root/db.yaml": on("api", "db") },
    [/^db dependency: These/, /Application \S+\/api: These Applications wait/],
  ],
])("a branch that %s will fail", async (_, files, wanted) => {
  expect(findingsOf(await preview(BASE, files))).toEqual(wanted.map((each) => expect.stringMatching(each)));
});

test("a fault of the base is not blamed on the branch", async () => {
  expect(findingsOf(await preview({ ...BASE, "root/db.yaml": on("gone", "db") }, change("db")))).toEqual([]);
});
