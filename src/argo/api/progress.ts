/** The annotation in which an Application or a set tells the others how far it has followed its repositories. */
import * as z from "zod/mini";
import { getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { getTargetRevision } from "../../core/revision.ts";
import { toRepoIdentity, withoutCredentials } from "../../source/url.ts";
import { ANNOTATIONS } from "./names.ts";
import { parseJsonAnnotation } from "./schema.ts";

export const SOURCE_COMMIT = z.object({
  repoURL: z.string(),
  /** A branch, a tag or a range. */
  revision: z.string(),
  /** What that meant. It is absent if the repository did not say. */
  id: z.optional(z.string()),
});

/** The commits at which something was first so, and when, in epoch milliseconds. */
const CHECKPOINT = z.object({ ids: z.array(z.string()), time: z.number() });

const PROGRESS = z.object({
  /** Where its sources were at the last try, whether that succeeded or not. */
  commits: z.array(SOURCE_COMMIT),
  /** Since when it is not known what it declares. */
  broken: z.optional(CHECKPOINT),
  /** The last commits at which it had nothing to prune. */
  declared: z.optional(CHECKPOINT),
  /** When it first found something to prune, after those. */
  undeclaredAt: z.optional(z.number()),
});

export type SourceCommit = z.infer<typeof SOURCE_COMMIT>;
export type SourceProgress = z.infer<typeof PROGRESS>;

/** How a comparison, or a run of a set's generators, has ended. */
export interface SourceOutcome {
  readonly commits: readonly SourceCommit[];
  /** When those were looked up. */
  readonly time: number;
  readonly isBroken: boolean;
  /** Whether there is something to prune. Undefined if that is not known. */
  readonly hasUndeclared: boolean | undefined;
}

export function parseSourceProgress(object: KubeObject): SourceProgress | undefined {
  return parseJsonAnnotation(object, ANNOTATIONS.progress, PROGRESS);
}

/** The Git revisions that these sources follow. The sources need not have been checked. */
export function listTargetRevisions(sources: readonly unknown[]): SourceCommit[] {
  return sources.flatMap((source) => {
    const [repoURL, targetRevision, tagPrefix] = ["repoURL", "targetRevision", "tagPrefix"].map((field) =>
      getText(source, field),
    );
    const revision = getTargetRevision({ targetRevision, tagPrefix });
    return repoURL && !getText(source, "chart") && !repoURL.startsWith("oci://")
      ? { repoURL: withoutCredentials(repoURL), revision }
      : [];
  });
}

/** Adds an outcome. A time moves only with what it dates, so the same outcome changes nothing. */
export function advanceProgress(
  before: SourceProgress | undefined,
  { commits, time, isBroken, hasUndeclared }: SourceOutcome,
): SourceProgress {
  const here = { ids: commits.flatMap(({ id }) => id ?? []), time };
  const hasMoved = before?.declared?.ids.join() !== here.ids.join();
  // What a repository has once it answers again is a new cause.
  const brokenBefore = before?.broken?.ids.length === 0 && here.ids.length > 0 ? undefined : before?.broken;
  return {
    commits: [...commits],
    broken: isBroken ? (brokenBefore ?? here) : undefined,
    declared: hasUndeclared === false && hasMoved ? here : before?.declared,
    undeclaredAt: hasUndeclared === false ? undefined : (before?.undeclaredAt ?? (hasUndeclared ? time : undefined)),
  };
}

export const isSameBranch = (a: SourceCommit, b: SourceCommit): boolean =>
  a.revision === b.revision && (a.repoURL === b.repoURL || toRepoIdentity(a.repoURL) === toRepoIdentity(b.repoURL));
