import { expect, test } from "vitest";
import { LatestObject } from "../../src/controller/runtime/latest-object.ts";

const at = (version: number) => ({ metadata: { uid: "a", resourceVersion: String(version) } });

test.each([
  ["a watch that moves on", ["watch 11"], 11],
  ["a watch that is behind a write", ["write 13", "watch 12"], 13],
  ["a write that is behind the watch", ["watch 14", "write 13"], 14],
  ["a watch that goes back", ["watch 3"], 3],
  ["a list after a restore to before the last write", ["write 13", "list 10"], 10],
  ["writes and edits after a restore", ["list 3", "write 4", "watch 4", "watch 5"], 5],
])("from version 10, %s", (_, events, version) => {
  const latest = new LatestObject(at(10));
  for (const [type, number] of events.map((each) => each.split(" "))) {
    if (type === "write") latest.recordWrite(at(Number(number)));
    else latest.observe(at(Number(number)), type === "list");
  }
  expect(latest.value).toEqual(at(version));
});
