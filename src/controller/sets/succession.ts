/** A leaver's objects are spared only if another Application is known to declare them. This tells when that is known. Pure. */
import type { Application } from "../../application/application.ts";
import { revisionsIn, sourcesIn } from "../../application/currency.ts";
import { identityOf } from "../../source/render/git/address.ts";
import { isInvalid } from "../app/neighbours.ts";
import { checkStatus } from "../app/spec.ts";

/** Where a generator found a repository's revision to be. */
export interface Commit {
  readonly repoURL: string;
  readonly revision: string;
  readonly id: string;
}

/**
 * Whether its status has the objects that it could inherit. One that could be compared once counts as `declared` when
 * it no longer can, or a single broken app would hold up every deletion.
 */
export function standingOf(member: Application, commits: readonly Commit[]): "declared" | "pending" | "stuck" {
  const status = checkStatus(member.status);
  const { sync, resources = [] } = status;
  if (isInvalid(status)) return "stuck";
  if (!sync?.status) return "pending";
  if (sync.status === "Unknown") return resources.length > 0 ? "declared" : "stuck";
  const compared = revisionsIn(sync);
  const isBehind = sourcesIn(sync.comparedTo).some(({ repoURL = "", targetRevision }, index) =>
    commits.some(
      (commit) =>
        commit.id !== compared[index] &&
        commit.revision === (targetRevision || "HEAD") &&
        identityOf(commit.repoURL) === identityOf(repoURL),
    ),
  );
  return isBehind ? "pending" : "declared";
}
