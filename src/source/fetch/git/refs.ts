/** What may be given to git as a repository and a revision, which commit a revision means, and what a commit holds. */

import { isAbsolute } from "node:path";
import maxSatisfying from "semver/ranges/max-satisfying.js";
import validRange from "semver/ranges/valid.js";
import { FairleadError } from "../../../core/errors.ts";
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

function isRange(revision: string): boolean {
  return /[*^~<>=|]|\.x\b| - /i.test(revision) && validRange(revision) !== null;
}

/** The patterns for `git ls-remote` that find whatever the revision may mean. */
export function toRefPatterns(revision: string): string[] {
  if (revision.startsWith("-") || (/[\s\p{Cc}:?*[\\^~]|\.\.|@\{/u.test(revision) && !isRange(revision))) {
    throw new FairleadError("input", `${JSON.stringify(revision)} is not a branch, a tag or a commit.`);
  }
  return [revision, `${revision}^{}`, ...(isRange(revision) ? ["refs/tags/*"] : [])];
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
  return new FairleadError("input", `${url} has no branch, tag or commit ${revision}.`);
}

/** The ref that a revision means, in git's own order: a tag wins over a branch of the same name. */
export function findTip(commits: GitRefs, revision: string): { ref: string; commit: string } | undefined {
  const tags = () => [...commits.keys()].flatMap((ref) => /^refs\/tags\/(.*)/.exec(ref)?.[1] ?? []);
  const newest = isRange(revision) ? maxSatisfying(tags(), revision) : null;
  const refs = ["", "refs/", "refs/tags/", "refs/heads/"].map((prefix) => prefix + revision);
  for (const ref of newest ? [...refs, `refs/tags/${newest}`] : refs) {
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
