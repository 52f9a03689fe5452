/** Places boxes and links. Stages go down the page in their order, and an object is left of what it waits for. */
import dagre from "@dagrejs/dagre";
import type { GraphLink } from "../../../query/view/model.ts";
import { type Box, describePlacement, type FoldedGraph, isFold } from "./fold.ts";

const WIDTH = 204;
/** An app's box is wider, since its caption is a whole cause. */
const APP_WIDTH = 330;
const HEIGHT = 58;
/** The size of a line of a box's caption, and the most lines that it has. */
const LINE = { height: 15, letterWidth: 7, most: 3 };
/** The most letters of a name that shares its line, and the height of a line of its own. */
const NAME = { letters: 10, height: 20 };
const GAP = 14;
/** Room for a link's verb. */
const REACH = 70;
const DROP = 32;
const FAMILY_GAP = 28;
const PADDING = 16;
/** The size of a stage's label. A stage's name is beside its objects if the page has room, and otherwise above them. */
const LABEL = { width: 126, height: 40, besideFrom: 900 };

export interface Rect {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

export interface PageLayout {
  /** The place of each box by its key, in reading order. */
  readonly rects: ReadonlyMap<string, Rect>;
  readonly bands: readonly Rect[];
  readonly height: number;
  readonly hasLabelsBeside: boolean;
}

interface BoxGroup {
  readonly rects: readonly (readonly [string, Rect])[];
  readonly width: number;
  readonly height: number;
}

/** What a box has to say beyond its name and state. */
export function getCaption(box: Box): string | undefined {
  if (isFold(box)) return undefined;
  return box.role || (box.target && box.state !== "ready") ? box.message : describePlacement(box);
}

const getWidth = (box: Box): number => (!isFold(box) && box.band ? APP_WIDTH : WIDTH);

export function hasLongName(box: Box): boolean {
  return !isFold(box) && box.ref.name.length > NAME.letters + (getWidth(box) - WIDTH) / 10;
}

function measureHeight(box: Box): number {
  const lines = Math.ceil((getCaption(box)?.length ?? 0) / Math.floor(getWidth(box) / LINE.letterWidth));
  return HEIGHT + (hasLongName(box) ? NAME.height : 0) + LINE.height * Math.min(lines, LINE.most);
}

function toBoxGroup(rects: BoxGroup["rects"]): BoxGroup {
  const reach = (edge: (rect: Rect) => number): number => Math.max(...rects.map(([, rect]) => edge(rect)));
  return { rects, width: reach(({ x, width }) => x + width), height: reach(({ y, height }) => y + height) };
}

function layOutWithDagre(boxes: readonly Box[], links: readonly GraphLink[], rankdir: "LR" | "TB"): BoxGroup {
  const ranksep = rankdir === "LR" ? REACH : DROP;
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir, nodesep: GAP, ranksep });
  for (const box of boxes) graph.setNode(box.key, { width: getWidth(box), height: measureHeight(box) });
  for (const { from, to, leadsToCause } of links) {
    if (graph.hasNode(from) && graph.hasNode(to)) graph.setEdge(from, to, { weight: leadsToCause ? 4 : 1 });
  }
  dagre.layout(graph);
  const placed = boxes.map(({ key }): [string, Rect] => {
    const { x = 0, y = 0, width, height } = graph.node(key);
    return [key, { x: x - width / 2, y: y - height / 2, width, height }];
  });
  placed.sort(([, a], [, b]) => (rankdir === "LR" ? a.x - b.x || a.y - b.y : a.y - b.y || a.x - b.x));
  return toBoxGroup(placed);
}

/** Places boxes that are linked to each other: across the page if they fit, or else down it, or else in one column. */
function arrangeLinked(boxes: readonly Box[], links: readonly GraphLink[], room: number): BoxGroup {
  const across = layOutWithDagre(boxes, links, "LR");
  if (across.width <= room) return across;
  const down = hasRoomForTwo(room) ? layOutWithDagre(boxes, links, "TB") : undefined;
  if (down && down.width <= room) return down;
  const onChain = new Set(boxes.flatMap((box) => (!isFold(box) && box.role ? box.key : [])));
  let y = -DROP;
  return toBoxGroup(
    across.rects
      .toSorted(([a], [b]) => Number(onChain.has(b)) - Number(onChain.has(a)))
      .map(([key, { width, height }]) => {
        y += DROP + height;
        return [key, { x: 0, y: y - height, width: fitWidth(room, width), height }];
      }),
  );
}

const hasRoomForTwo = (room: number): boolean => room >= 2 * WIDTH + GAP;
const fitWidth = (room: number, width: number): number => (hasRoomForTwo(room) ? width : room);

function groupLinkedBoxes(boxes: readonly Box[], links: readonly GraphLink[], room: number): BoxGroup[] {
  const byKey = new Map(boxes.map((box) => [box.key, box]));
  const inner = links.filter(({ from, to }) => byKey.has(from) && byKey.has(to));
  const graph = new dagre.graphlib.Graph();
  for (const { key } of boxes) graph.setNode(key, {});
  for (const { from, to } of inner) graph.setEdge(from, to);
  const clusters = dagre.graphlib.alg.components(graph).map((keys) => {
    const members = keys.flatMap((key) => byKey.get(key) ?? []);
    const alone = members.map(
      (box) => [box.key, { x: 0, y: 0, width: fitWidth(room, getWidth(box)), height: measureHeight(box) }] as const,
    );
    return { ...(members.length > 1 ? arrangeLinked(members, inner, room) : toBoxGroup(alone)), members };
  });
  const needed = new Set(links.flatMap(({ from, to }) => (byKey.has(from) ? [] : to)));
  // Trouble comes first. What later stages need comes last, where links from below reach it.
  const getWeight = ({ members }: (typeof clusters)[number]): number => {
    if (members.some((box) => !isFold(box) && box.role)) return 2;
    return members.some(({ key }) => needed.has(key))
      ? -1 - Number(members.some(getCaption))
      : Number(members.length > 1);
  };
  return clusters.sort((a, b) => getWeight(b) - getWeight(a));
}

export function layOut({ bands, links }: FoldedGraph, width: number): PageLayout {
  const rects = new Map<string, Rect>();
  const hasLabelsBeside = width >= LABEL.besideFrom;
  const left = hasLabelsBeside ? LABEL.width : PADDING;
  const room = width - left - PADDING;
  let top = 0;
  const frames = bands.map(({ boxes, family }, index) => {
    if (index > 0 && family !== bands[index - 1]?.family) top += FAMILY_GAP;
    let [x, y, tallest] = [0, top + (hasLabelsBeside ? PADDING : LABEL.height), 0];
    for (const cluster of groupLinkedBoxes(boxes, links, room)) {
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

type Point = readonly [x: number, y: number];

const ROOM_TO_BEND = 40;
const SAMPLES = 24;
/** The vertical distance beyond which boxes are joined by their tops and bottoms. */
const LEVEL_WITHIN = 110;

export type Curve = ReturnType<typeof routeCurve>;

const containsPoint = (rect: Rect, [x, y]: Point): boolean =>
  x > rect.x && x < rect.x + rect.width && y > rect.y && y < rect.y + rect.height;

/** The curve between the facing sides of two of these boxes, as an SVG path. */
export function routeCurve(from: Rect, to: Rect, all: readonly Rect[]) {
  const isAcross =
    Math.abs(to.x - from.x) > from.width + ROOM_TO_BEND &&
    Math.abs(to.y - from.y) < (to.x > from.x ? 3 : 1) * LEVEL_WITHIN;
  const sign = Math.sign(isAcross ? to.x - from.x : to.y - from.y);
  const findSide = ({ x, y, width, height }: Rect, way: number): Point =>
    isAcross ? [x + (width * (1 + way)) / 2, y + height / 2] : [x + width / 2, y + (height * (1 + way)) / 2];
  const [start, end] = [findSide(from, sign), findSide(to, -sign)];
  const middle: Point = [(start[0] + end[0]) / 2, (start[1] + end[1]) / 2];
  const bendFor = ([x, y]: Point): Point => (isAcross ? [middle[0], y] : [x, middle[1]]);
  const [first, second] = [bendFor(start), bendFor(end)];
  const along = (t: number, axis: 0 | 1): number =>
    (1 - t) ** 3 * start[axis] + 3 * (1 - t) * t * ((1 - t) * first[axis] + t * second[axis]) + t ** 3 * end[axis];
  const points = Array.from({ length: SAMPLES }, (_, at): Point => [along(at / SAMPLES, 0), along(at / SAMPLES, 1)]);
  // Where it crosses another box, it could be taken for that one's.
  const isInTheWay = all.some(
    (rect) => rect !== from && rect !== to && points.some((point) => containsPoint(rect, point)),
  );
  return { path: `M${start}C${first} ${second} ${end}`, middle, isAcross, isInTheWay };
}
