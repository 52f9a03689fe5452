import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { getRecordName } from "../../core/app.ts";
import { MINUTE } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { SECRETS } from "../../kube/endpoints.ts";
import { dropRecord, HEAD_LABEL } from "../../record/store.ts";

/** How old a record must be to count as orphaned. A younger one may be another replica's, for a new Application. */
const MIN_ORPHAN_AGE = MINUTE;

interface OrphanScope {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly signal?: AbortSignal;
}

/** Deletes the records of Applications that went while no replica was looking. They hold those apps' Secrets. */
export async function deleteOrphanedRecords(
  { cluster, namespace, signal }: OrphanScope,
  present: () => Application[],
): Promise<void> {
  const heads = { api: SECRETS, namespace, labelSelector: HEAD_LABEL };
  const { items } = await cluster.list(heads, { signal, metadataOnly: true });
  const here = present().filter(({ metadata }) => metadata.namespace === namespace);
  const wanted = new Set(here.map((each) => getRecordName(toApp(each))));
  for (const { metadata } of items) {
    const name = metadata.labels?.[HEAD_LABEL] ?? "";
    const app = { name, namespace, application: { name, namespace, isElsewhere: false } };
    const isOld = cluster.now() - Date.parse(metadata.creationTimestamp ?? "") > MIN_ORPHAN_AGE;
    if (isOld && metadata.name === getRecordName(app) && !wanted.has(metadata.name))
      await dropRecord({ cluster, app, signal });
  }
}
