import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toKey } from "../../../src/core/identity.ts";
import { foldGraph, isFold } from "../../../src/fronts/ui/graph/fold.ts";
import { layOut } from "../../../src/fronts/ui/graph/layout.ts";
import { filterAndRank } from "../../../src/fronts/ui/ranking.ts";
import { parseRoute, toHref } from "../../../src/fronts/ui/route.ts";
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

test("the list puts the worst first, and filters", () => {
  const row = (name: string, health: string, more = {}) => ({
    name,
    namespace: "n",
    type: "app",
    health,
    sync: "Synced",
    ...more,
  });
  const rows = [
    ...[row("a", "Healthy"), row("b", "Healthy", { sync: "OutOfSync" }), row("c", "Progressing")],
    ...[row("d", "Healthy", { phase: "failed" }), row("e", "Degraded", { cause: "Pod/web cannot pull" })],
  ];
  const namesFor = (query: object) =>
    filterAndRank(rows, query)
      .map(({ name }) => name)
      .join("");
  expect([{}, { health: "Healthy" }, { q: "PULL web" }, { type: "application" }].map(namesFor)).toEqual([
    "edcba",
    "dba",
    "e",
    "",
  ]);
});

test("an address keeps any object's key", () => {
  const route = {
    target: { type: "app", namespace: "n", name: "a" },
    tab: "timeline",
    query: { object: "a/B:n/x?#&= y" },
  };
  expect(parseRoute(toHref(route))).toEqual(route);
});
