import { expect, it } from "vitest";
import { chooseTarget } from "../../src/engine/rollback.ts";
import { trimHistory } from "../../src/record/history.ts";

/** Revisions written as their digests. `<2` is a rollback to revision 2, and `!` one that has never succeeded. */
function historyOf(text: string, first = 1) {
  return text.split(" ").map((word, index) => {
    const [, digest, to, failed] = /^(\w)(?:<(\d+))?(!)?$/.exec(word);
    const run = { size: 1, by: "ana", startedAt: "2030-01-01T00:00:00Z" };
    return { ...run, revision: first + index, digest, rollbackOf: to ? Number(to) : undefined, hasSucceeded: !failed };
  });
}

const choose = (revisions) => chooseTarget({ name: "shop", namespace: "prod" }, { revisions }, undefined).revision;

it.each([
  ["goes to the revision before", "a b", 1],
  ["skips one that failed", "a b! c", 1],
  ["undoes a rollback", "a b a<1", 2],
  ["undoes a chart's rollback", "a b c<1", 2],
  ["skips the same manifests", "a b c! b<2", 1],
  ["skips what a chart was rolled back to", "a b c! d<2", 1],
  ["skips a chain of a chart's rollbacks", "a b c! d<2 e! f<4", 1],
  ["tries its own choice again", "a b a<1!", 1],
  ["tries its own choice of a chart again", "a b c<1!", 1],
  ["tries a rollback after a failure again", "a b c! d<2!", 2],
  ["undoes a failed rollback to a broken revision", "a b! c b<2!", 3],
  ["undoes a chart's failed rollback to a broken revision", "a b! c d<2!", 3],
  ["undoes a failed rollback to an older good revision", "a b c a<1!", 3],
  ["tries that undoing again", "a b! c d<2! e<3!", 3],
])("a rollback with no revision %s", (_name, history, expected) => {
  expect(choose(historyOf(history))).toBe(expected);
});

it("knows two rollbacks to a revision that has left the history to be the same", () => {
  expect(choose(historyOf("a b<2 c! d<2", 5))).toBe(5);
});

it("keeps the target of a failed rollback in a full history", () => {
  expect(choose(trimHistory(historyOf("a b! c d<1!"), 3))).toBe(1);
  expect(choose(trimHistory(historyOf("a! b c d<1!"), 3))).toBe(3);
});

it("has nowhere to go if nothing has succeeded", () => {
  expect(() => choose(historyOf("a! b! a<1!"))).toThrow("no other revision that has succeeded");
});
