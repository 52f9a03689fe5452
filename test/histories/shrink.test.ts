import { expect, test } from "vitest";
import { shrinkHistory } from "./shrink.ts";
import { generateHistory } from "./steps.ts";

test("a seed always gives the same history, and the next seed another", () => {
  expect(generateHistory(7)).toEqual(generateHistory(7));
  expect(generateHistory(7)).not.toEqual(generateHistory(8));
});

test("a history shrinks to the steps and keys that its failure needs", async () => {
  const sync = { type: "sync", prune: true, objects: { "ConfigMap/one": { size: 1, wave: 2 }, "Service/web": {} } };
  const history = [
    sync,
    { type: "remove", id: "Service/web" },
    sync,
    { type: "delete", fault: { type: "pause", at: 3 } },
  ];
  // Either sync will do, so each can go and both cannot.
  const fails = async (steps) =>
    steps.some(({ objects }) => objects?.["ConfigMap/one"]?.wave) && steps.some(({ fault }) => fault);
  expect(await shrinkHistory(history, fails)).toEqual([
    { type: "sync", objects: { "ConfigMap/one": { wave: 2 } } },
    { type: "delete", fault: { type: "pause" } },
  ]);
});
