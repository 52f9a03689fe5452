import type { Cluster, ConnectOptions } from "./cluster.ts";
import { findAccess } from "./kubeconfig/find-access.ts";
import { openCluster } from "./open.ts";

/** The cluster that kubectl would use. Nothing is sent, and no credential plugin runs, until the first call. */
export async function connect(options: ConnectOptions & { onWarning?(message: string): void } = {}): Promise<Cluster> {
  return openCluster(await findAccess(options), { onWarning: options.onWarning });
}
