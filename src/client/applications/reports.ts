/** Reports on the Applications and sets of a tree, for results and for progress. */

import type { Application } from "../../argo/api/application.ts";
import { assessTree, type NodeAssessment } from "../../argo/wait/assess.ts";
import { listSeenCommits } from "../../argo/wait/commits.ts";
import { describeNodes, listUnsettled } from "../../argo/wait/decide.ts";
import { listDeclaredChildren } from "../../argo/wait/tree.ts";
import { withDeadline } from "../../core/deadline.ts";
import { FairleadError, truncateList } from "../../core/errors.ts";
import { SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { readTree } from "../../query/application-store.ts";
import { withoutCredentials } from "../../source/url.ts";
import type { ApplicationReport, ApplicationResult } from "./options.ts";

/** The limit on a look at the children. It is within the overtime that a wait has after its own limit. */
const READ_TIMEOUT = 4 * SECOND;

export function toReport({ node: { ref, parent, object }, state, summary, cause }: NodeAssessment): ApplicationReport {
  return {
    ...ref,
    ...(parent && { parent: parent.ref }),
    state,
    summary: withoutCredentials(summary),
    ...(cause && { cause: withoutCredentials(cause) }),
    commits: [...new Set((object ? listSeenCommits(object) : []).flatMap(({ id }) => id ?? []))],
  };
}

/** Looks once at what is below an Application, since a parent is Healthy whatever its children are. */
export async function readUnsettled(
  cluster: Cluster,
  application: Application,
  given: AbortSignal | undefined,
): Promise<Pick<ApplicationResult, "unsettled" | "warning">> {
  if (listDeclaredChildren(application).length === 0) return {};
  try {
    const tree = await withDeadline({ timeout: READ_TIMEOUT, signal: given }, (signal) =>
      readTree(cluster, application, signal),
    );
    const unsettled = listUnsettled(assessTree(tree.nodes)).filter(({ node }) => node.parent);
    const lines = [
      ...(unsettled.length > 0 ? ["Not all that is below it is Synced and Healthy.", ...describeNodes(unsettled)] : []),
      ...(tree.forbidden.length > 0 ? [`This user may not read ${truncateList(tree.forbidden).join(", ")}.`] : []),
      ...tree.notes,
    ];
    return lines.length > 0
      ? { unsettled: unsettled.map(toReport), warning: withoutCredentials(lines.join("\n")) }
      : {};
  } catch (error) {
    given?.throwIfAborted();
    if (!(error instanceof FairleadError)) throw error;
    return { warning: `Its children could not be read: ${error.message}` };
  }
}
