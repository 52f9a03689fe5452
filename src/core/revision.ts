/** The revision that a Git source asks for, as one text by which it is polled, shared and compared. */
import { parseRange, parseVersion, type VersionRange } from "./semver.ts";

export interface TagRange {
  readonly prefix: string;
  readonly range: VersionRange;
}

/** A source's `targetRevision` with its `tagPrefix`, which applies to a version or a range, and not to a name. */
export function getTargetRevision(source: { readonly targetRevision?: string; readonly tagPrefix?: string }): string {
  const revision = source.targetRevision || "HEAD";
  const { tagPrefix } = source;
  if (!tagPrefix || /^[\da-f]{40}$/i.test(revision)) return revision;
  if (parseVersion(revision)) return tagPrefix + revision;
  // No ref and no range has a colon.
  return parseRange(revision) ? `${tagPrefix}:${revision}` : revision;
}

/** The tags that such a revision ranges over. A plain version, even `1.3`, is a name and no range. */
export function parseTagRange(revision: string): TagRange | undefined {
  const colon = revision.lastIndexOf(":");
  const text = revision.slice(colon + 1);
  const range = parseVersion(text) ? undefined : parseRange(text);
  return range && { prefix: revision.slice(0, Math.max(colon, 0)), range };
}
