/** Words what a review on a cluster has found, and leaves the branch unblamed for what the base has too. It has no I/O. */

import { groupBy } from "../../core/collections.ts";
import { formatRef, formatRefs, type ObjectRef, toKey } from "../../core/identity.ts";
import { type Redact, redactMessages } from "../../core/redact.ts";
import type { SyncReview } from "../../engine/review.ts";
import type { Problem } from "../problems.ts";
import type { ApplicationPreview, PreviewFinding } from "../report.ts";
import type { Refusals } from "./refusals.ts";

export function describeUnchecked(why: string): PreviewFinding {
  return { type: "not-compared", severity: "warning", message: `It was not compared with its cluster. ${why}` };
}

/** A failure that the base has too stays in sight, since it will stop this sync as well. A warning that it has does not. */
export function subtractBase(head: readonly Problem[], base: readonly Problem[] = []): PreviewFinding[] {
  const known = new Set(base.map(({ id }) => id));
  return head.flatMap(({ id, ...finding }) => {
    if (!known.has(id)) return finding;
    const message = `${finding.message}\nThe base is refused in the same way.`;
    return finding.severity === "failure" ? { ...finding, severity: "warning" as const, message } : [];
  });
}

/** What the controller itself refuses: an object that the project forbids, that another app has, or of no known kind. */
export function listObstacles({ refusals }: SyncReview, isProjectChanging: boolean): Problem[] {
  return refusals.flatMap(({ ref, origin, by, message }): Problem[] => {
    const id = `${toKey(ref)} ${by}`;
    if (by === "obstacle") return [{ id, origin, type: "invalid", severity: "failure", message }];
    if (by !== "project") return [];
    if (!isProjectChanging) return [{ id, origin, type: "forbidden", severity: "failure", message }];
    const waiting = `${formatRef(ref)} was not compared with its cluster, whose settings do not allow it yet.`;
    return [{ id: `${id} waiting`, origin, type: "not-compared", severity: "warning", message: waiting }];
  });
}

export function describeUntried(
  unread: readonly ObjectRef[],
  untried: Refusals["untried"],
  namespace: string,
): PreviewFinding[] {
  const all = [...unread.map((ref) => ({ ref, why: "you may not read them" })), ...untried];
  return Array.from(
    groupBy(all, ({ why }) => why),
    ([why, some]) => {
      const names = formatRefs(
        some.map(({ ref }) => ref),
        namespace,
      );
      return {
        type: "not-compared",
        severity: "warning",
        message: `The cluster has not judged ${names}: ${why.replace(/\.$/, "")}.`,
      };
    },
  );
}

/** Adds the findings that needed every app's review, and masks them all. Each review's preview leaves through here. */
export function completeFindings(
  preview: ApplicationPreview,
  late: readonly PreviewFinding[],
  mask: Redact,
): ApplicationPreview {
  return { ...preview, findings: redactMessages([...preview.findings, ...late], mask) };
}
