import type { Rect } from "./layout.ts";

/** The axis of each arrow key, and its way along it. */
const ARROWS: Readonly<Record<string, readonly ["x" | "y", number]>> = {
  ArrowLeft: ["x", -1],
  ArrowRight: ["x", 1],
  ArrowUp: ["y", -1],
  ArrowDown: ["y", 1],
};

/** The room between two boxes along an axis, which is negative if `to` is not wholly after `from`. */
function measureGap(from: Rect, to: Rect, axis: "x" | "y"): number {
  return to[axis] - from[axis] - (axis === "x" ? from.width : from.height);
}

/** The key of the box that an arrow key leads to: the nearest that way, with those in line preferred. */
export function findNeighbor(rects: ReadonlyMap<string, Rect>, start: string, arrow: string): string | undefined {
  const [from, direction] = [rects.get(start), ARROWS[arrow]];
  if (!from || !direction) return undefined;
  const [axis, way] = direction;
  const across = axis === "x" ? "y" : "x";
  // Up and down go to the very next row, so that a short row is not passed over.
  const [weightAhead, weightAside] = axis === "y" ? [20, 1] : [1, 20];
  let best: { key?: string; distance: number } = { distance: Number.POSITIVE_INFINITY };
  for (const [key, to] of rects) {
    const ahead = way > 0 ? measureGap(from, to, axis) : measureGap(to, from, axis);
    const distance = weightAhead * ahead + weightAside * Math.abs(to[across] - from[across]);
    if (ahead >= 0 && distance < best.distance) best = { key, distance };
  }
  return best.key;
}
