import { expect, test } from "vitest";
import { findRollbackTarget } from "../../../src/argo/api/history.ts";
import { advanceHistory } from "../../../src/argo/status/history.ts";

/** Reads a history such as "a b! a<0", in which b has failed, and the last has gone back to the entry 0. */
function parse(text: string) {
  return text
    .split(" ")
    .filter(Boolean)
    .map((word, id) => {
      const [, revision, to, failed] = /^(\w)(?:<(\d))?(!)?$/.exec(word);
      return { id, revision, ...(to && { rollbackTo: Number(to) }), ...(failed && { failure: "It failed." }) };
    });
}

test.each([
  ["", undefined],
  ["a", undefined],
  ["a!", undefined],
  ["a b", 0],
  ["a b b", 0],
  ["a b! c!", 0],
  ["a b! b", 0],
  ["a b c b<1", 0],
  ["a b! a<0", undefined],
  ["a b c b<1!", 1],
  ["a b a<0 c", 2],
])("a rollback after %j goes to %j", (history, id) => {
  expect(findRollbackTarget(parse(history))?.id).toBe(id);
});

test.each([
  ["a", "b", "Failed", ["0 a", "1 b!"]],
  ["a b!", "b", "Failed", ["0 a", "1 b!"]],
  ["a b!", "b", "Succeeded", ["1 b!", "2 b"]],
  ["a b! c!", "d", "Error", ["0 a", "2 c!", "3 d!"]],
])("with a limit of 2, %j and a sync of %s that has %s give %j", (history, revision, phase, wanted) => {
  const ended = { operation: { sync: {} }, phase, message: "Why.\nMore.", syncResult: { revision } };
  const entries = advanceHistory(parse(history), { phase: "Running" }, ended, 2);
  expect(entries.map(({ id, revision, failure }) => `${id} ${revision}${failure ? "!" : ""}`)).toEqual(wanted);
});
