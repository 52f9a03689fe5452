/** Whether a controller is there to keep the statuses of Applications current. */
import { REPLICA_LABEL } from "../../argo/api/names.ts";
import { getNumber, getText } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LEASES } from "../../kube/endpoints.ts";
import type { QueryScope } from "./live-query.ts";

/** How long after its term a Lease still counts, for clocks that differ. */
const SLACK = 20 * SECOND;

/** Whether no replica holds a Lease in a controller's namespace. To one who may not read those, there is one. */
export async function isControllerAbsent(home: Cluster, namespace: string, scope: QueryScope): Promise<boolean> {
  const collection = { api: LEASES, namespace, labelSelector: REPLICA_LABEL };
  const leases = await ignoreForbidden(scope.watch(home).list(collection, { signal: scope.signal }));
  if (!leases) return false;
  const ends = leases.items.map(
    ({ spec }) =>
      Date.parse(getText(spec, "renewTime") ?? "") + (getNumber(spec, "leaseDurationSeconds") ?? 0) * SECOND,
  );
  const left = Math.max(0, ...ends.filter(Boolean)) + SLACK - home.now();
  if (left > 0) scope.repeatAfter(Math.min(left, 10 * SLACK));
  return left <= 0;
}

export function describeAbsence(namespace: string): string {
  return `No controller is running in ${namespace}, so nothing is synced, and what it last reported may be out of date.`;
}
