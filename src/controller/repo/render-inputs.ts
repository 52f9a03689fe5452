/** The paths that a render has read, and whether a later commit can have changed its manifests. */

import { posix, relative, resolve } from "node:path";
import { memoize } from "../../core/collections.ts";
import type { CommitListing } from "../../source/fetch/git/refs.ts";
import { isWithin } from "../../source/fetch/source-dir.ts";
import { compileFolderGlob, getAncestors } from "../../source/fetch/tree.ts";
import type { InputRecorder } from "../../source/workspace/workspace.ts";
import type { Artifact, ArtifactListing } from "./fetch.ts";
import type { ManifestRequest } from "./types.ts";

const ROOT = "";
const GLOB = /[*?[{]/;

/** The paths that one render has read. */
export class RenderInputPaths implements InputRecorder {
  /** The paths in each source, from its root. */
  readonly paths: readonly Set<string>[];
  /** Whether more than those may have gone into it. */
  isPartial = false;
  readonly #roots: readonly string[];

  constructor(files: readonly Artifact[]) {
    this.#roots = files.map(({ root }) => root);
    this.paths = files.map(() => new Set());
  }

  recordRead(path: string): void {
    for (const [index, root] of this.#roots.entries()) {
      if (isWithin(root, path)) this.paths[index]?.add(relative(root, resolve(path)));
    }
  }

  markUnbounded(): void {
    this.isPartial = true;
  }

  /** Counts a download as an unknown input. It may have changed, and people push a commit to get it anew. */
  recordFetch(): void {
    this.isPartial = true;
  }
}

/** The parts of a request that say which paths count. */
export type InputRequest = Pick<ManifestRequest, "sources" | "generatePaths">;

/** For each source, the files and folders that a render has read. Undefined where that may be more. */
export function listReadPaths(inputs: RenderInputPaths, files: readonly ArtifactListing[]): (string[] | undefined)[] {
  return files.map(({ listing }, index) => {
    const read = [...(inputs.paths[index] ?? [])];
    if (inputs.isPartial || !listing || read.some((path) => isNearLink(path, listing))) return undefined;
    const listed = read.flatMap((path) => findListed(path, listing) ?? []);
    return listed.length === read.length ? listed : undefined;
  });
}

/**
 * Whether new revisions can have changed the manifests. `manifest-generate-paths` vouches for what the recorded paths
 * cannot show. It adds to what was read and never takes away, since an app that ignored a change to its own base would
 * be Synced at a commit that it does not run.
 */
export function hasChangedInputs(
  inputs: RenderInputPaths,
  request: InputRequest,
  before: readonly ArtifactListing[],
  after: readonly ArtifactListing[],
): boolean {
  const named = request.generatePaths?.split(";").flatMap((entry) => entry.trim() || []) ?? [];
  if (inputs.isPartial && named.length === 0) return true;
  return request.sources.some(({ path: folder }, index) => {
    const [old, fresh] = [before[index], after[index]];
    if (old?.revision === fresh?.revision) return false;
    if (!old?.listing || !fresh?.listing) return true;
    const listings = [old.listing, fresh.listing] as const;
    const read = [...(inputs.paths[index] ?? [])];
    if (read.some((path) => isNearLink(path, listings[0]))) return true;
    const declared = named.flatMap((entry) => resolveGeneratePath(entry, folder) ?? []);
    return (
      read.some((path) => hasChangedAt(path, ...listings)) ||
      declared.some((path) => hasChangedUnder(path, ...listings))
    );
  });
}

/**
 * An entry of `manifest-generate-paths`, from the repository's root. A source that only lends value files has no folder
 * for a relative entry to start from.
 */
function resolveGeneratePath(entry: string, folder: string | undefined): string | undefined {
  const start = entry.startsWith("/") ? "." : folder;
  return start ? posix.join("/", start, entry).replace(/^\/|\/$/g, "") : undefined;
}

/** What is worked out of listings is shared by all the apps that ask. */
const LINKS = new WeakMap<CommitListing, Record<"links" | "above", ReadonlySet<string>>>();
const CHANGES = new WeakMap<CommitListing, WeakMap<CommitListing, readonly string[]>>();

/** Whether a path is a link, is behind one or holds one. */
function isNearLink(path: string, listing: CommitListing): boolean {
  const { links, above } = memoize(LINKS, listing, () => ({
    links: new Set(listing.links),
    above: new Set(listing.links.flatMap((link) => [ROOT, ...getAncestors(link)])),
  }));
  return links.size > 0 && (above.has(path) || [...getAncestors(path), path].some((each) => links.has(each)));
}

function listChangedPaths(old: CommitListing, fresh: CommitListing): readonly string[] {
  const listLacking = (one: CommitListing, other: CommitListing): string[] =>
    [...one.ids].flatMap(([path, id]) => (other.ids.get(path) === id ? [] : path));
  const since = memoize(CHANGES, old, () => new WeakMap());
  return memoize(since, fresh, () => [...listLacking(old, fresh), ...listLacking(fresh, old)]);
}

/** A path that no commit lists may be a glob, or be inside a submodule. Then the nearest that one does stands for it. */
function findListed(path: string, ...listings: readonly CommitListing[]): string | undefined {
  const isListed = (each: string): boolean => listings.some(({ ids }) => ids.has(each));
  return isListed(path) ? path : getAncestors(path).findLast(isListed);
}

function hasChangedAt(path: string, old: CommitListing, fresh: CommitListing): boolean {
  const listed = findListed(path, old, fresh);
  return listed === undefined || old.ids.get(listed) !== fresh.ids.get(listed);
}

function hasChangedUnder(pattern: string, old: CommitListing, fresh: CommitListing): boolean {
  if (pattern === ROOT || !GLOB.test(pattern)) return hasChangedAt(pattern, old, fresh);
  return listChangedPaths(old, fresh).some(compileFolderGlob(pattern));
}
