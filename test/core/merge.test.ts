import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeEdit } from "../../src/core/merge.ts";

const source = (repoURL: string, more = {}) => ({ repoURL, ...more });
const pair = (name: string, value: unknown = 1) => ({ name, value });
const SOURCES = [source("a", { hidden: 1 }), source("b", { hidden: 2 })];
const SEEN = [source("a"), source("b")];

test.for([
  ["a hidden field stays", { a: 1, hidden: 2 }, { a: 1 }, { a: 3 }, { a: 3, hidden: 2 }],
  ["a masked one too", { a: 1, key: "x" }, { a: 1, key: "***" }, { key: "***" }, { key: "x" }],
  ["a masked one can be set", { key: "x" }, { key: "***" }, { key: "y" }, { key: "y" }],
  ["what is removed goes whole", { a: { b: 1, hidden: 2 } }, { a: { b: 1 } }, {}, {}],
  ["a group keeps what is hidden", { group: { b: 1, hidden: 2 } }, { group: { b: 1 } }, {}, { group: { hidden: 2 } }],
  ["a group with nothing left goes", { group: { b: 1, off: false } }, { group: { b: 1 } }, {}, {}],
  ["a group that looked empty", { group: { hidden: 2 } }, {}, { group: { b: 1 } }, { group: { b: 1, hidden: 2 } }],
  ["a null is a value", { a: 1 }, { a: 1 }, { a: null }, { a: null }],
  ["items change places", SOURCES, SEEN, SEEN.toReversed(), SOURCES.toReversed()],
  ["an item goes", SOURCES, SEEN, [source("b")], [SOURCES[1]]],
  ["one goes and one changes", SOURCES, SEEN, [source("b", { path: "p" })], [source("b", { path: "p", hidden: 2 })]],
  ["one comes", SOURCES, SEEN, [source("c"), ...SEEN], [source("c"), ...SOURCES]],
  ["one has come meanwhile", SOURCES, [SEEN[1]], [SEEN[1], source("c")], [SOURCES[1], source("c"), SOURCES[0]]],
  ["one has gone meanwhile", [SOURCES[1]], SEEN, [...SEEN, source("c")], [SOURCES[1], source("c")]],
  [
    "a new name takes no masked value along",
    [pair("a", "x")],
    [pair("a", "***")],
    [pair("b", "***")],
    [pair("b", "***")],
  ],
  [
    "another has its place by now",
    [pair("b", 2), pair("c")],
    [pair("a"), pair("b")],
    [pair("a", 9), pair("b")],
    [pair("a", 9), pair("b", 2), pair("c")],
  ],
  ["it has been added already", [pair("a"), pair("t")], [pair("a")], [pair("a"), pair("t")], [pair("a"), pair("t")]],
  [
    "two look alike",
    [SOURCES[0], SEEN[0]],
    [SEEN[0], SEEN[0]],
    [source("a", { path: "p" }), SEEN[0]],
    [source("a", { path: "p", hidden: 1 }), SEEN[0]],
  ],
  ["one changes in its place", SOURCES, SEEN, [source("c"), source("b")], [source("c", { hidden: 1 }), SOURCES[1]]],
])("%s", ([, whole, view, edited, merged]) => {
  expect(mergeEdit(whole, view, edited, { groups: ["group"], identities: [["repoURL"]] })).toEqual(merged);
});

test("an editor who saw everything gets what it wrote, and one who changed nothing changes nothing", () => {
  const key = fc.constantFrom("name", "repoURL", "a");
  const value = fc.anything({ key, maxDepth: 3, maxKeys: 3, values: [fc.constantFrom("x", "y", 1, false, null)] });
  const property = fc.property(value, value, (whole, other) => {
    expect(mergeEdit(whole, whole, other)).toEqual(other);
    expect(mergeEdit(whole, other, other)).toBe(whole);
  });
  fc.assert(property, { seed: 22, numRuns: 2000 });
});
