/** Tells whether a commit can have changed an Application's manifests. */
import { posix, relative, resolve } from "node:path";
import type { Listing } from "../../source/render/git/listing.ts";
import { isWithin } from "../../source/render/place.ts";
import type { Witness } from "../../source/render/tenant.ts";
import { ancestorsOf } from "../../source/tree.ts";
import { folderMatcher } from "../../source/tree-patterns.ts";
import type { Recipe } from "./sources.ts";
import type { Files } from "./stock.ts";

const ROOT = "";
const GLOB = /[*?[{]/;

/** What one rendering has read. */
export class Footprint implements Witness {
  /** For each source, from its root. */
  readonly paths: readonly Set<string>[];
  /** Whether more than those may have gone into it. */
  isPartial = false;
  readonly #roots: readonly string[];

  constructor(files: readonly Files[]) {
    this.#roots = files.map(({ root }) => root);
    this.paths = files.map(() => new Set());
  }

  reads(path: string): void {
    for (const [index, root] of this.#roots.entries()) {
      if (isWithin(root, path)) this.paths[index]?.add(relative(root, resolve(path)));
    }
  }

  roams(): void {
    this.isPartial = true;
  }

  /** It may have moved, and people push a commit to get it anew. */
  fetches(): void {
    this.isPartial = true;
  }
}

/**
 * `manifest-generate-paths` vouches for what a footprint cannot know. It adds to what was read and never takes away,
 * since an app that ignored a change to its own base would be Synced at a commit that it does not run.
 */
export function isTouched(
  footprint: Footprint,
  recipe: Recipe,
  before: readonly Files[],
  after: readonly Files[],
): boolean {
  const named = recipe.generatePaths?.split(";").flatMap((entry) => entry.trim() || []) ?? [];
  if (footprint.isPartial && named.length === 0) return true;
  return recipe.sources.some(({ path: folder }, index) => {
    const [old, fresh] = [before[index], after[index]];
    if (old?.revision === fresh?.revision) return false;
    if (!old?.listing || !fresh?.listing) return true;
    const listings = [old.listing, fresh.listing] as const;
    const read = [...(footprint.paths[index] ?? [])];
    if (read.some((path) => meetsLink(path, listings[0]))) return true;
    const declared = named.flatMap((entry) => pathOf(entry, folder) ?? []);
    return (
      read.some((path) => differsAt(path, ...listings)) || declared.some((path) => differsUnder(path, ...listings))
    );
  });
}

/** A source that only lends value files has no folder for a relative entry to start from. */
function pathOf(entry: string, folder: string | undefined): string | undefined {
  const start = entry.startsWith("/") ? "." : folder;
  return start ? posix.join("/", start, entry).replace(/^\/|\/$/g, "") : undefined;
}

function meetsLink(path: string, { links }: Listing): boolean {
  return links.some((link) => isWithin(link, path) || isWithin(path, link));
}

/** A path that neither commit lists may be a glob, or be inside a submodule. Then the nearest that one does counts. */
function differsAt(path: string, old: Listing, fresh: Listing): boolean {
  const listed = [...ancestorsOf(path), path].findLast((each) => old.ids.has(each) || fresh.ids.has(each));
  return listed === undefined || old.ids.get(listed) !== fresh.ids.get(listed);
}

function differsUnder(pattern: string, old: Listing, fresh: Listing): boolean {
  if (pattern === ROOT || !GLOB.test(pattern)) return differsAt(pattern, old, fresh);
  const matches = folderMatcher(pattern);
  const lacks = (one: Listing, other: Listing) =>
    [...one.ids].some(([path, id]) => other.ids.get(path) !== id && matches(path));
  return lacks(old, fresh) || lacks(fresh, old);
}
