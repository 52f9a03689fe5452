/** Whether a controller is there to keep the statuses of Applications current. */
import { REPLICA_LABEL } from "../../argo/api/names.ts";
import { getNumber, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LEASES } from "../../kube/endpoints.ts";
import type { QueryScope } from "./live-query.ts";

/** How long after its term a Lease still counts, for clocks that differ. */
const SLACK = 20 * SECOND;

/** Until when a replica counts as running, by its Lease. */
export function getLeaseEnd({ spec }: KubeObject): number {
  const renewed = Date.parse(getText(spec, "renewTime") ?? "") || 0;
  return renewed + (getNumber(spec, "leaseDurationSeconds") ?? 0) * SECOND + SLACK;
}

/** Whether no replica holds a Lease in a controller's namespace. To one who may not read those, there is one. */
export async function isControllerAbsent(home: Cluster, namespace: string, scope: QueryScope): Promise<boolean> {
  const collection = { api: LEASES, namespace, labelSelector: REPLICA_LABEL };
  const leases = await ignoreForbidden(scope.watch(home).list(collection, { signal: scope.signal }));
  if (!leases) return false;
  const left = Math.max(0, ...leases.items.map(getLeaseEnd)) - home.now();
  if (left > 0) scope.repeatAfter(Math.min(left, 10 * SLACK));
  return left <= 0;
}

export function describeAbsence(namespace: string): string {
  return `No controller is running in ${namespace}, so nothing is synced, and what it last reported may be out of date.`;
}
