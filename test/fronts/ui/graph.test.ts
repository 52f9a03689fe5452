import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toKey } from "../../../src/core/identity.ts";
import { foldGraph, isFold } from "../../../src/fronts/ui/graph/fold.ts";
import { layOut } from "../../../src/fronts/ui/graph/layout.ts";
import { findNeighbor } from "../../../src/fronts/ui/graph/neighbor.ts";
import { buildRelations } from "../../../src/fronts/ui/graph/relations.ts";
import { buildGraph } from "../../../src/query/view/graph.ts";
import { deployment, mounting, withMetadata } from "../../support/objects.ts";

const refTo = (kind: string, name: string, group = "") => ({ group, kind, namespace: "shop", name });
const wave = (number: number) => ({ phase: "Sync", wave: number });

test("the graph leads from a workload through its pod to the cause, and counts what shares it", () => {
  const [web, pod, data] = [
    refTo("Deployment", "web", "apps"),
    refTo("Pod", "web-1"),
    refTo("PersistentVolumeClaim", "data"),
  ];
  const stalled = (subject: object, ...waitsOn: object[]) => ({
    subject,
    state: "stalled",
    reason: "R",
    message: "m",
    waitsOn,
  });
  const claim = stalled(data, stalled(refTo("StorageClass", "standart")));
  const { nodes, links, troubles } = buildGraph({
    objects: [
      { ref: data, stage: wave(0), verdict: claim },
      { ref: refTo("Pod", "backup"), stage: wave(1), verdict: stalled(refTo("Pod", "backup"), claim) },
      { ref: web, stage: wave(1), verdict: stalled(web, stalled(pod, claim)) },
    ],
    manifests: [
      withMetadata(
        { namespace: "shop" },
        deployment("web", mounting({ persistentVolumeClaim: { claimName: "data" } })),
      ),
    ],
    ...{ hooks: [], moves: [], differing: new Set() },
  });
  expect(nodes.map(({ ref, stage, role }) => `${ref.name} ${stage.wave} ${role}`)).toEqual([
    ...["data 0 waiter", "backup 1 undefined", "web 1 waiter", "web-1 1 waiter", "standart 0 cause"],
  ]);
  expect(links).toContainEqual({ from: toKey(web), to: toKey(data), verb: "mounts" });
  expect(links.filter(({ leadsToCause }) => leadsToCause)).toHaveLength(3);
  expect(troubles).toMatchObject([{ verdict: { subject: web }, others: 1 }]);
});

describe("any graph", () => {
  const anyNode = fc.record({
    kind: fc.constantFrom("ConfigMap", "Deployment"),
    state: fc.constantFrom("ready", "ready", "held", "failed"),
    role: fc.constantFrom(undefined, undefined, undefined, "cause"),
    stage: fc.nat(2).map(wave),
  });
  const anyGraph = fc
    .tuple(
      fc.array(anyNode, { minLength: 1, maxLength: 90, size: "max" }),
      fc.array(fc.tuple(fc.nat(90), fc.nat(90)), { maxLength: 30, size: "max" }),
    )
    .map(([nodes, pairs]) => ({
      nodes: nodes.map(({ kind, ...rest }, index) => ({ ...rest, key: `n${index}`, ref: refTo(kind, `n${index}`) })),
      links: pairs.map(([from, to]) => ({ from: `n${from}`, to: `n${to}`, verb: "needs" })),
    }));

  test("is folded with every object counted once, and laid out with no overlap at any width", () => {
    const holds = ({ nodes, links }, width: number) => {
      const folded = foldGraph(nodes, links, { open: [] });
      const boxes = folded.bands.flatMap((band) => band.boxes);
      expect(boxes.reduce((sum, box) => sum + (isFold(box) ? box.size : 1), 0)).toBe(nodes.length);
      const rects = [...layOut(folded, width).rects.values()];
      const meet = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
      expect(rects).toHaveLength(boxes.length);
      expect(rects.filter((a) => a.x < 0 || a.x + a.width > width || rects.some((b) => a !== b && meet(a, b)))).toEqual(
        [],
      );
    };
    fc.assert(fc.property(anyGraph, fc.integer({ min: 320, max: 1400 }), holds), { seed: 8, numRuns: 60 });
  });
});

describe("a fold", () => {
  const makeItems = (drifted = 0) =>
    Array.from({ length: 90 }, (_, at) => ({
      key: `n${at}`,
      ref: refTo("ConfigMap", `n${at}`),
      stage: wave(0),
      state: "ready",
      differs: at >= 90 - drifted,
    }));
  const listBoxes = (nodes, options = {}) => foldGraph(nodes, [], { open: [], ...options }).bands[0].boxes;
  const [{ key }] = listBoxes(makeItems());

  test.each([
    [1, [[89, false]]],
    [
      40,
      [
        [50, false],
        [16, true],
      ],
    ],
  ])("never hides one of %i drifted objects among those that are as declared", (drifted, folds) => {
    expect(
      listBoxes(makeItems(drifted))
        .filter(isFold)
        .map(({ size, hasDrifted }) => [size, hasDrifted]),
    ).toEqual(folds);
  });

  test("leads to all of its objects", () => {
    expect(listBoxes(makeItems(), { open: [key] }).at(-1)).toMatchObject({ restOf: key, size: 30 });
    expect(listBoxes(makeItems(), { open: [key, key] }).filter((box) => !isFold(box))).toHaveLength(90);
  });

  test("keeps the selected object in its place, and in sight", () => {
    expect(listBoxes(makeItems(), { open: [key], selected: "n30" })).toEqual(listBoxes(makeItems(), { open: [key] }));
    expect(listBoxes(makeItems(), { selected: "n30" }).map((box) => box.key)).toEqual([key, "n30"]);
  });
});

test.each([
  ["a", "ArrowRight", "b"],
  ["b", "ArrowLeft", "a"],
  ["c", "ArrowDown", "d"],
  ["d", "ArrowDown", "e"],
  ["f", "ArrowUp", "d"],
  ["a", "ArrowUp", undefined],
  ["a", "Enter", undefined],
])("from %s, %s leads to %s", (start, arrow, end) => {
  const rects = ["abc", "d", "e f"].flatMap((keys, y) =>
    [...keys].map((key, x) => [key, { x: 218 * x, y: 72 * y, width: 204, height: 58 }]),
  );
  expect(findNeighbor(new Map(rects.filter(([key]) => key !== " ")), start, arrow)).toBe(end);
});

describe("the graph across apps", () => {
  const row = (name: string, more = {}) => ({
    type: "application",
    namespace: "n",
    name,
    health: "Healthy",
    sync: "Synced",
    ...more,
  });
  const set = row("set", { type: "applicationset" });
  const inStep = (number: number) => ({ parent: set, stage: { type: "Step", number } });

  test.each([
    ["leaves out an app with no relative", [row("a")], []],
    [
      "puts a set above its steps",
      [row("b", inStep(10)), row("a", inStep(2)), set],
      ["Set: set", "Step 2: a", "Step 10: b"],
    ],
    [
      "puts an app below what it depends on",
      [row("c", { dependsOn: ["n/a", "n/b"] }), row("b", { dependsOn: ["n/a"] }), row("a")],
      ["First: a", "Then: b", "Then: c"],
    ],
    ["survives a cycle", [row("a", { dependsOn: ["n/b"] }), row("b", { dependsOn: ["n/a"] })], ["Then: b", "Then: a"]],
  ])("%s", (_, rows, expected) => {
    const { nodes, links } = buildRelations(rows);
    const { bands } = foldGraph(nodes, links, { open: [] });
    expect(bands.map(({ title, members }) => `${title}: ${members.map(({ ref }) => ref.name)}`)).toEqual(expected);
  });

  test("names the child that fails in a parent that reports no trouble", () => {
    const { nodes } = buildRelations([set, row("a", { ...inStep(1), health: "Degraded" })]);
    expect(nodes).toMatchObject([{ message: "Its child a is failing.", role: "waiter" }, { role: "cause" }]);
  });

  test("shows a failed sync and a held app as they are, with the way to the cause", () => {
    const { nodes, links } = buildRelations([row("a", { phase: "failed" }), row("b", { heldBy: "n/a" })]);
    expect(nodes.map(({ shownState, role }) => `${shownState} ${role}`)).toEqual(["failed cause", "waiting waiter"]);
    expect(links).toEqual([{ from: "application/n/b", to: "application/n/a", verb: "waits for", leadsToCause: true }]);
  });
});
