import type { Rect } from "./layout.ts";

type Point = readonly [x: number, y: number];

const ROOM_TO_BEND = 40;
const SAMPLES = 24;
/** Boxes further apart than this, top to bottom, are joined by those sides. */
const LEVEL_WITHIN = 110;

export interface Curve {
  /** For SVG. */
  readonly path: string;
  readonly middle: Point;
  readonly isAcross: boolean;
  /** Whether it crosses another box, where it could be taken for that one's. */
  readonly isInTheWay: boolean;
}

const holds = (rect: Rect, [x, y]: Point): boolean =>
  x > rect.x && x < rect.x + rect.width && y > rect.y && y < rect.y + rect.height;

/** Between the facing sides of two of these boxes. */
export function curveBetween(from: Rect, to: Rect, all: readonly Rect[]): Curve {
  const isAcross =
    Math.abs(to.x - from.x) > from.width + ROOM_TO_BEND &&
    Math.abs(to.y - from.y) < (to.x > from.x ? 3 : 1) * LEVEL_WITHIN;
  const sign = Math.sign(isAcross ? to.x - from.x : to.y - from.y);
  const sideOf = ({ x, y, width, height }: Rect, way: number): Point =>
    isAcross ? [x + (width * (1 + way)) / 2, y + height / 2] : [x + width / 2, y + (height * (1 + way)) / 2];
  const [start, end] = [sideOf(from, sign), sideOf(to, -sign)];
  const middle: Point = [(start[0] + end[0]) / 2, (start[1] + end[1]) / 2];
  const bendFor = ([x, y]: Point): Point => (isAcross ? [middle[0], y] : [x, middle[1]]);
  const [first, second] = [bendFor(start), bendFor(end)];
  const along = (t: number, axis: 0 | 1): number =>
    (1 - t) ** 3 * start[axis] + 3 * (1 - t) * t * ((1 - t) * first[axis] + t * second[axis]) + t ** 3 * end[axis];
  const points = Array.from({ length: SAMPLES }, (_, at): Point => [along(at / SAMPLES, 0), along(at / SAMPLES, 1)]);
  const isInTheWay = all.some((rect) => rect !== from && rect !== to && points.some((point) => holds(rect, point)));
  return { path: `M${start}C${first} ${second} ${end}`, middle, isAcross, isInTheWay };
}
