/** What may be given to git as a repository and a revision, which commit a revision means, and what a commit holds. */

import { isAbsolute } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { parseTagRange } from "../../../core/revision.ts";
import { findHighest } from "../../../core/semver.ts";
import { parseRemoteUrl, type RemoteUrl } from "../../url.ts";

export const FULL_COMMIT = /^[\da-f]{40}$/i;
export const COMMIT = /^[\da-f]{4,40}$/i;

const URL_FORM = /^(?:https?|git):\/\/|^ssh:\/\/(?:\w[^@/]*@)?[\w[]|^file:\/\/\//;
const SCP_FORM = /^(?:\w[\w.+-]*@)?\w[\w.-]*:(?![:-]|\/\/)[^\s@]+$/;

export function parseGitRemote(repoURL: string): RemoteUrl {
  if (URL_FORM.test(repoURL)) return parseRemoteUrl(repoURL);
  if (SCP_FORM.test(repoURL) || isAbsolute(repoURL)) return { url: repoURL };
  throw new FairleadError(
    "input",
    "A Git URL must start with https://, http://, ssh://, git:// or file://, or have the form user@host:path.",
  );
}

export function isLocalRemote({ url }: RemoteUrl): boolean {
  return url.startsWith("file:") || isAbsolute(url);
}

const NOT_IN_REFS = /^-|[\s\p{Cc}:?*[\\^~]|\.\.|@\{/u;

/** The patterns for `git ls-remote` that find whatever the revision may mean. */
export function toRefPatterns(revision: string): string[] {
  const byName = NOT_IN_REFS.test(revision) ? [] : [revision, `${revision}^{}`];
  const tags = parseTagRange(revision);
  if (tags && NOT_IN_REFS.test(tags.prefix)) {
    throw new FairleadError("input", `No tag can start with ${JSON.stringify(tags.prefix)}.`);
  }
  if (tags) return [...byName, `refs/tags/${tags.prefix}*`];
  if (byName.length > 0) return byName;
  throw new FairleadError("input", `${JSON.stringify(revision)} is not a branch, a tag or a commit.`);
}

/** Commits by their refs. */
export type GitRefs = ReadonlyMap<string, string>;

/** Parses the output of `git ls-remote`. */
export function parseRefs(listing: string): GitRefs {
  const commits = new Map<string, string>();
  // An annotated tag is listed twice, the second time with its commit.
  for (const [, commit = "", ref = ""] of listing.matchAll(/^([\da-f]{40})\t([^\s^]+)/gm)) commits.set(ref, commit);
  return commits;
}

export function createUnknownRevisionError(url: string, revision: string): FairleadError {
  const prefix = parseTagRange(revision)?.prefix;
  if (!prefix) return new FairleadError("input", `${url} has no branch, tag or commit ${revision}.`);
  const range = revision.slice(prefix.length + 1);
  return new FairleadError("input", `${url} has no tag that starts with ${prefix} and is in the range ${range}.`);
}

function findHighestTag(commits: GitRefs, revision: string): string[] {
  const tags = parseTagRange(revision);
  if (!tags) return [];
  const start = `refs/tags/${tags.prefix}`;
  const versions = [...commits.keys()].filter((ref) => ref.startsWith(start)).map((ref) => ref.slice(start.length));
  const highest = findHighest(versions, tags.range);
  return highest === undefined ? [] : [start + highest];
}

/**
 * The ref that a revision means. As in Argo CD, `1.x` is a name only if no tag is in that range. Names go in git's own
 * order, in which a tag wins over a branch.
 */
export function findTip(commits: GitRefs, revision: string): { ref: string; commit: string } | undefined {
  const named = ["", "refs/", "refs/tags/", "refs/heads/"].map((prefix) => prefix + revision);
  for (const ref of [...findHighestTag(commits, revision), ...named]) {
    const commit = commits.get(ref);
    if (commit) return { ref, commit };
  }
  return undefined;
}

/** What a commit holds. Two commits have the same content at a path if they have the same id there. */
export interface CommitListing {
  /** The id of every file, folder and submodule, with its mode. */
  readonly ids: ReadonlyMap<string, string>;
  readonly links: readonly string[];
  /** About what it takes on disk. */
  readonly bytes: number;
}

const LINK = "120000";
const FOLDER = "040000";
const SUBMODULE = "160000";
const BLOCK = 4096;

/** Parses the output of `git ls-tree -r -t -z --long`. */
export function parseListing(output: string): CommitListing {
  const ids = new Map<string, string>();
  const links: string[] = [];
  let bytes = 0;
  for (const [, mode, id, size, path = ""] of output.matchAll(/(\d+) \w+ (\w+) +(\d*)-?\t([^\0]*)\0/g)) {
    ids.set(path, `${mode} ${id}`);
    if (mode === LINK) links.push(path);
    bytes += Math.max(Number(size), BLOCK);
  }
  return { ids, links, bytes };
}

/** A path at which two commits differ. One that turns from a file into a folder, or back, has two. */
export interface TreeChange {
  readonly path: string;
  /** Its new id, as a listing has it. Undefined if it has gone. */
  readonly id: string | undefined;
  readonly isFolder: boolean;
  readonly isSubmodule: boolean;
}

/** Parses the output of `git diff-tree -r -t -z --no-renames`. */
export function parseTreeChanges(output: string): TreeChange[] {
  const entries = [...output.matchAll(/:(\d+) (\d+) \w+ (\w+) (\w)\0([^\0]*)\0/g)];
  return entries.map(([, before, after, id, status, path = ""]) => ({
    path,
    id: status === "D" ? undefined : `${after} ${id}`,
    isFolder: [before, after].includes(FOLDER),
    isSubmodule: [before, after].includes(SUBMODULE),
  }));
}

/** The listing after these changes. `written` lists the new and changed files, whose size adds to that of the old ones. */
export function updateListing(
  listing: CommitListing,
  changes: readonly TreeChange[],
  written: CommitListing,
): CommitListing {
  const ids = new Map(listing.ids);
  for (const { path } of changes) ids.delete(path);
  const links = [...listing.links.filter((link) => ids.has(link)), ...written.links];
  for (const { path, id } of changes) if (id) ids.set(path, id);
  const folders = changes.filter(({ path, isFolder }) => isFolder && !listing.ids.has(path));
  return { ids, links, bytes: listing.bytes + written.bytes + folders.length * BLOCK };
}
