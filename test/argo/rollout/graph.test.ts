import fc from "fast-check";
import { expect, test } from "vitest";
import { listDependencies } from "../../../src/argo/api/rollout.ts";
import { computeMaxUpdate, withStep } from "../../../src/argo/appset/rolling-sync.ts";
import { RolloutGraph } from "../../../src/argo/rollout/graph.ts";

test.each([
  ["db", ["ns/db"]],
  [" db ,other/cache,\n db,", ["ns/db", "other/cache"]],
  ["db\ncache", ["ns/db", "ns/cache"]],
  ["", []],
])("depends-on %j names %j", (value, keys) => {
  expect(
    listDependencies({ metadata: { namespace: "ns", annotations: { "fairlead.dev/depends-on": value } } }),
  ).toEqual(keys);
});

test.each([
  [undefined, 8, undefined],
  [2, 8, 2],
  ["2", 8, 2],
  [8, 8, undefined],
  ["30%", 8, 2],
  ["1%", 8, 1],
  ["0%", 8, 0],
  [0, 1, 0],
])("a maxUpdate of %j for %i apps is %j", (maxUpdate, size, count) => {
  expect(computeMaxUpdate({ maxUpdate }, size)).toBe(count);
});

test.each([
  [{ env: "dev" }, "1"],
  [{ env: "qa" }, "2"],
  [{}, "2"],
  [{ env: "prod" }, "-1"],
])("the labels %j are in step %s", (labels, step) => {
  const steps = [
    ["In", "dev"],
    ["NotIn", "prod"],
  ].map(([operator, value]) => ({ matchExpressions: [{ key: "env", operator, values: [value] }] }));
  const placed = withStep(
    { metadata: { labels } },
    { spec: { strategy: { type: "RollingSync", rollingSync: { steps } } } },
  );
  expect(placed.metadata.annotations).toEqual({ "fairlead.dev/step": step });
  expect(withStep(placed, { spec: {} }).metadata.annotations).toEqual({});
});

const KEYS = [..."abcdef"];
const anyNode = fc.record({
  key: fc.constantFrom(...KEYS),
  dependsOn: fc.subarray(KEYS, { maxLength: 1 }),
  stage: fc.option(
    fc.record({
      type: fc.constant("Wave"),
      parent: fc.constantFrom("p", "q"),
      number: fc.integer({ min: -1, max: 1 }),
    }),
    { nil: undefined },
  ),
  isDeleted: fc.nat(5).map((number) => number === 0),
});

test("after any changes, a node has a cycle exactly if it waits for itself, and the cycle is made of waits", () => {
  const waitsFor = (a, b) =>
    a.dependsOn.includes(b.key) || (a.stage && a.stage.parent === b.stage?.parent && b.stage.number < a.stage.number);
  const property = fc.property(fc.array(anyNode, { maxLength: 15, size: "max" }), (changes) => {
    const [graph, nodes] = [new RolloutGraph(), new Map()];
    for (const change of changes) {
      graph.update(change.key, change.isDeleted ? undefined : change);
      if (change.isDeleted) nodes.delete(change.key);
      else nodes.set(change.key, change);
      for (const node of nodes.values()) {
        const reached = new Set([...nodes.values()].filter((each) => waitsFor(node, each)));
        for (const from of reached) for (const to of nodes.values()) if (waitsFor(from, to)) reached.add(to);
        const cycle = graph.findCycle(node).map((key) => nodes.get(key));
        expect(cycle.length > 0).toBe(reached.has(node));
        expect(cycle.slice(1).every((each, index) => waitsFor(cycle[index], each))).toBe(true);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
