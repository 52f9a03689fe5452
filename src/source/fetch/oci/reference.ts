/** What an `oci://` URL and a revision name: a repository in a registry, and a tag, a range of tags or a digest. */
import validRange from "semver/ranges/valid.js";
import { FairleadError } from "../../../core/errors.ts";
import { findHighest, parseRange, parseVersion, type VersionRange } from "../../../core/semver.ts";
import type { Source } from "../../source.ts";
import { trimSlashes } from "../../url.ts";

export const DIGEST = /^(?:sha256:[\da-f]{64}|sha512:[\da-f]{128})$/;
const TAG = /^\w[\w.-]{0,127}$/;

/** Whether its URL is a whole address in a registry, where only the manifest can tell a chart from other files. */
export function isOciSource({ repoURL = "", chart }: Source): boolean {
  return repoURL.startsWith("oci://") && !chart;
}

/** Splits off what follows a repository's name, as in `…/web:1.2.3`, `…/web@sha256:…` or both. */
export function splitOciUrl(url: string): { readonly repoURL: string; readonly reference?: string } {
  const [, repoURL, reference] = /^(oci:\/\/[^/]*\/[^:@]*)[:@](.+)$/s.exec(trimSlashes(url)) ?? [];
  return repoURL ? { repoURL, reference } : { repoURL: trimSlashes(url) };
}

/** The digest in a revision, as in `sha256:…` or `1.2.3@sha256:…`. With one, the tag counts for nothing. */
export function parseDigest(revision: string): string | undefined {
  const digest = /^(?:[\w.+-]*@)?(sha\d+:.*)/s.exec(revision)?.[1];
  if (digest === undefined || DIGEST.test(digest)) return digest;
  throw new FairleadError("input", "A digest is sha256: and 64 hexadecimal digits in lower case.");
}

/** Whether a revision is a tag that is neither a version nor a range. Helm cannot look such a tag up. */
export function isNamedTag(revision: string): boolean {
  return TAG.test(revision) && revision !== "HEAD" && !validRange(revision, { loose: true });
}

/** What to ask a registry for: a tag or a digest and, if it has no such thing, the highest tag in a range. */
export interface ManifestQuery {
  readonly reference?: string;
  readonly range?: VersionRange;
}

/** As in Argo CD, `1.2` is a tag and no range, and `1.x` is a range only if no tag has that name. */
export function parseManifestQuery(revision: string): ManifestQuery {
  if (revision === "HEAD") return { reference: "latest", range: parseRange("*") };
  const digest = parseDigest(revision);
  if (digest) return { reference: digest };
  const isVersion = parseVersion(revision) !== undefined;
  // A tag cannot hold a plus, so a version's is pushed as an underscore.
  const tag = isVersion ? revision.replace("+", "_") : revision;
  const query = { reference: TAG.test(tag) ? tag : undefined, range: isVersion ? undefined : parseRange(revision) };
  if (query.reference || query.range) return query;
  throw new FairleadError("input", `${JSON.stringify(revision)} is not a tag, a range of versions or a digest.`);
}

export function findHighestTag(tags: readonly string[], range: VersionRange): string | undefined {
  const byVersion = new Map(tags.filter((tag) => TAG.test(tag)).map((tag) => [tag.replace("_", "+"), tag]));
  return byVersion.get(findHighest([...byVersion.keys()], range) ?? "");
}
