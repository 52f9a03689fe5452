import dagre from "@dagrejs/dagre";
import type { Link } from "../../view/model.ts";
import { remarkOn } from "../remarks.ts";
import { type Box, type Folded, isFold } from "./fold.ts";

/* Stages go down the page in the order that they are deployed. Within one, an object is left of what it waits for. */

const WIDTH = 204;
const HEIGHT = 58;
/** Of a box's sentence. */
const LINE = { height: 15, letters: 29, most: 3 };
/** A name with more letters has a line to itself. */
const NAME = { letters: 10, height: 20 };
const GAP = 14;
/** Room for a link's verb. */
const REACH = 70;
const DROP = 32;
const PADDING = 16;
/** A stage's name is beside its objects if the page has room, and otherwise above them. */
const LABEL = { width: 126, height: 40, besideFrom: 900 };

export interface Rect {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

export interface Layout {
  /** By the keys of boxes, in reading order. */
  readonly rects: ReadonlyMap<string, Rect>;
  readonly bands: readonly Rect[];
  readonly height: number;
  readonly hasLabelsBeside: boolean;
}

interface Cluster {
  readonly rects: readonly (readonly [string, Rect])[];
  readonly width: number;
  readonly height: number;
}

/** What a box has to say beyond its name and state. */
export function sentenceOf(box: Box): string | undefined {
  return isFold(box) ? undefined : box.role ? box.message : remarkOn(box);
}

export function hasLongName(box: Box): boolean {
  return !isFold(box) && box.ref.name.length > NAME.letters;
}

function heightOf(box: Box): number {
  const lines = Math.ceil((sentenceOf(box)?.length ?? 0) / LINE.letters);
  return HEIGHT + (hasLongName(box) ? NAME.height : 0) + LINE.height * Math.min(lines, LINE.most);
}

function clusterOf(rects: Cluster["rects"]): Cluster {
  const reach = (edge: (rect: Rect) => number): number => Math.max(...rects.map(([, rect]) => edge(rect)));
  return { rects, width: reach(({ x, width }) => x + width), height: reach(({ y, height }) => y + height) };
}

function ranked(boxes: readonly Box[], links: readonly Link[], rankdir: "LR" | "TB"): Cluster {
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir,
    nodesep: GAP,
    ranksep: rankdir === "LR" ? REACH : DROP,
  });
  for (const box of boxes) graph.setNode(box.key, { width: WIDTH, height: heightOf(box) });
  for (const { from, to, leadsToCause } of links) {
    if (graph.hasNode(from) && graph.hasNode(to)) graph.setEdge(from, to, { weight: leadsToCause ? 4 : 1 });
  }
  dagre.layout(graph);
  const placed = boxes.map(({ key }): [string, Rect] => {
    const { x = 0, y = 0, width, height } = graph.node(key);
    return [key, { x: x - width / 2, y: y - height / 2, width, height }];
  });
  return clusterOf(placed.sort(([, a], [, b]) => (rankdir === "LR" ? a.x - b.x || a.y - b.y : a.y - b.y || a.x - b.x)));
}

/** Boxes that are linked to each other: across the page if they fit, or else down it, or else in one column. */
function arranged(boxes: readonly Box[], links: readonly Link[], room: number): Cluster {
  const across = ranked(boxes, links, "LR");
  if (across.width <= room) return across;
  const down = widthIn(room) === WIDTH ? ranked(boxes, links, "TB") : undefined;
  if (down && down.width <= room) return down;
  const onChain = new Set(boxes.flatMap((box) => (!isFold(box) && box.role ? box.key : [])));
  let y = -DROP;
  return clusterOf(
    across.rects
      .toSorted(([a], [b]) => Number(onChain.has(b)) - Number(onChain.has(a)))
      .map(([key, { height }]) => {
        y += DROP + height;
        return [key, { x: 0, y: y - height, width: widthIn(room), height }];
      }),
  );
}

const widthIn = (room: number): number => (room < 2 * WIDTH + GAP ? room : WIDTH);

function clustersOf(boxes: readonly Box[], links: readonly Link[], room: number): Cluster[] {
  const byKey = new Map(boxes.map((box) => [box.key, box]));
  const inner = links.filter(({ from, to }) => byKey.has(from) && byKey.has(to));
  const graph = new dagre.graphlib.Graph();
  for (const { key } of boxes) graph.setNode(key, {});
  for (const { from, to } of inner) graph.setEdge(from, to);
  const clusters = dagre.graphlib.alg.components(graph).map((keys) => {
    const members = keys.flatMap((key) => byKey.get(key) ?? []);
    const alone = members.map((box) => [box.key, { x: 0, y: 0, width: widthIn(room), height: heightOf(box) }] as const);
    return { ...(members.length > 1 ? arranged(members, inner, room) : clusterOf(alone)), members };
  });
  const needed = new Set(links.flatMap(({ from, to }) => (byKey.has(from) ? [] : to)));
  // Trouble comes first. What later stages need comes last, where links from below reach it.
  const weightOf = ({ members }: (typeof clusters)[number]): number => {
    if (members.some((box) => !isFold(box) && box.role)) return 2;
    return members.some(({ key }) => needed.has(key))
      ? -1 - Number(members.some(sentenceOf))
      : Number(members.length > 1);
  };
  return clusters.sort((a, b) => weightOf(b) - weightOf(a));
}

export function layOut({ bands, links }: Folded, width: number): Layout {
  const rects = new Map<string, Rect>();
  const hasLabelsBeside = width >= LABEL.besideFrom;
  const left = hasLabelsBeside ? LABEL.width : PADDING;
  const room = width - left - PADDING;
  let top = 0;
  const frames = bands.map(({ boxes }) => {
    let [x, y, tallest] = [0, top + (hasLabelsBeside ? PADDING : LABEL.height), 0];
    for (const cluster of clustersOf(boxes, links, room)) {
      if (x > 0 && x + cluster.width > room) [x, y, tallest] = [0, y + tallest + GAP, 0];
      for (const [key, rect] of cluster.rects) rects.set(key, { ...rect, x: left + x + rect.x, y: y + rect.y });
      x += cluster.width + (cluster.rects.length > 1 ? REACH : GAP);
      tallest = Math.max(tallest, cluster.height);
    }
    const frame = { x: 0, y: top, width, height: y + tallest + PADDING - top };
    top += frame.height + GAP / 2;
    return frame;
  });
  return { rects, bands: frames, height: top, hasLabelsBeside };
}
