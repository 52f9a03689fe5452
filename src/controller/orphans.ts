import { appOf } from "../application/app.ts";
import type { Application } from "../application/application.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { SECRETS } from "../record/parts.ts";
import { dropRecord, HEAD_LABEL } from "../record/store.ts";
import { recordName } from "../resource/app.ts";
import { MINUTE } from "../resource/duration.ts";

/** A younger record may be another replica's, for an Application that this one's watch has yet to bring. */
const OLD_ENOUGH = MINUTE;

interface Where {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly signal?: AbortSignal;
}

/** Deletes the records of Applications that went while no replica was looking. They hold those apps' Secrets. */
export async function dropOrphans({ cluster, namespace, signal }: Where, present: () => Application[]): Promise<void> {
  const heads = { api: SECRETS, namespace, labelSelector: HEAD_LABEL };
  const { items } = await cluster.list(heads, { signal, metadataOnly: true });
  const here = present().filter(({ metadata }) => metadata.namespace === namespace);
  const wanted = new Set(here.map((each) => recordName(appOf(each))));
  for (const { metadata } of items) {
    const name = metadata.labels?.[HEAD_LABEL] ?? "";
    const app = { name, namespace, application: { name, namespace, isElsewhere: false } };
    const isOld = cluster.now() - Date.parse(metadata.creationTimestamp ?? "") > OLD_ENOUGH;
    if (isOld && metadata.name === recordName(app) && !wanted.has(metadata.name))
      await dropRecord({ cluster, app, signal });
  }
}
