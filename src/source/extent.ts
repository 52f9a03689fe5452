import { MAX_DEPTH } from "./limits.ts";

interface Extent {
  /** Characters of text, and one for each value, with every alias written out. */
  readonly size: number;
  /** Levels of mappings and lists. Past the limit it is Infinity, as for a value that contains itself. */
  readonly depth: number;
}

const ENDLESS: Extent = { size: Infinity, depth: Infinity };

/** Measures a shared part only once, so the time does not grow with what the aliases stand for. */
export function extentOf(root: unknown): Extent {
  const known = new Map<object, Extent>();

  function measure(value: unknown, level: number): Extent {
    if (typeof value === "string") return { size: value.length + 1, depth: 0 };
    if (typeof value !== "object" || value === null) return { size: 1, depth: 0 };
    if (level >= MAX_DEPTH) return ENDLESS;
    const extent = known.get(value) ?? measureParts(value, level);
    known.set(value, extent);
    return level + extent.depth > MAX_DEPTH ? ENDLESS : extent;
  }

  function measureParts(value: object, level: number): Extent {
    let size = Array.isArray(value) ? 1 : Object.keys(value).reduce((sum, key) => sum + key.length, 1);
    let depth = 0;
    for (const part of Object.values(value)) {
      const extent = measure(part, level + 1);
      if (extent === ENDLESS) return ENDLESS;
      size += extent.size;
      depth = Math.max(depth, extent.depth);
    }
    return { size, depth: depth + 1 };
  }

  return measure(root, 0);
}
