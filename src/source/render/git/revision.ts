/** What may be given to git as a repository and a revision, and which commit a revision means. */
import { isAbsolute } from "node:path";
import maxSatisfying from "semver/ranges/max-satisfying.js";
import validRange from "semver/ranges/valid.js";
import { FairleadError } from "../../../resource/errors.ts";
import { type Remote, remoteOf } from "../url.ts";

export interface Tip {
  readonly ref: string;
  readonly commit: string;
}

export const FULL_COMMIT = /^[\da-f]{40}$/i;
export const COMMIT = /^[\da-f]{4,40}$/i;

const URL_FORM = /^(?:https?|git):\/\/|^ssh:\/\/(?:\w[^@/]*@)?[\w[]|^file:\/\/\//;
const SCP_FORM = /^(?:\w[\w.+-]*@)?\w[\w.-]*:(?![:-]|\/\/)[^\s@]+$/;

export function gitRemoteOf(repoURL: string): Remote {
  if (URL_FORM.test(repoURL)) return remoteOf(repoURL);
  if (SCP_FORM.test(repoURL) || isAbsolute(repoURL)) return { url: repoURL };
  throw new FairleadError(
    "input",
    "A Git URL must start with https://, http://, ssh://, git:// or file://, or have the form user@host:path.",
  );
}

export function isLocal({ url }: Remote): boolean {
  return url.startsWith("file:") || isAbsolute(url);
}

function isRange(revision: string): boolean {
  return /[*^~<>=|]|\.x\b| - /i.test(revision) && validRange(revision) !== null;
}

/** The patterns for `git ls-remote` that find whatever the revision may mean. */
export function patternsFor(revision: string): string[] {
  if (revision.startsWith("-") || (/[\s\p{Cc}:?*[\\^~]|\.\.|@\{/u.test(revision) && !isRange(revision))) {
    throw new FairleadError("input", `${JSON.stringify(revision)} is not a branch, a tag or a commit.`);
  }
  return [revision, `${revision}^{}`, ...(isRange(revision) ? ["refs/tags/*"] : [])];
}

/** Commits by their refs. */
export type Refs = ReadonlyMap<string, string>;

/** From the output of `git ls-remote`. */
export function refsIn(listing: string): Refs {
  const commits = new Map<string, string>();
  // An annotated tag is listed twice, the second time with its commit.
  for (const [, commit = "", ref = ""] of listing.matchAll(/^([\da-f]{40})\t([^\s^]+)/gm)) commits.set(ref, commit);
  return commits;
}

export function unknownRevision(url: string, revision: string): FairleadError {
  return new FairleadError("input", `${url} has no branch, tag or commit ${revision}.`);
}

/** In git's own order: a tag wins over a branch of the same name. */
export function findTip(commits: Refs, revision: string): Tip | undefined {
  const tags = () => [...commits.keys()].flatMap((ref) => /^refs\/tags\/(.*)/.exec(ref)?.[1] ?? []);
  const newest = isRange(revision) ? maxSatisfying(tags(), revision) : null;
  const refs = ["", "refs/", "refs/tags/", "refs/heads/"].map((prefix) => prefix + revision);
  for (const ref of newest ? [...refs, `refs/tags/${newest}`] : refs) {
    const commit = commits.get(ref);
    if (commit) return { ref, commit };
  }
  return undefined;
}
