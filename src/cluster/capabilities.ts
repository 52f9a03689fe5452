import { apiNamesOf } from "../resource/identity.ts";
import type { CallOptions, Cluster } from "./cluster.ts";

/** In Helm's words: each API both as `apps/v1` and as `apps/v1/Deployment`. */
export async function capabilitiesOf(cluster: Cluster, { signal }: CallOptions = {}) {
  // A client may be older than the CRD that a chart asks about.
  const [kubeVersion, { kinds }] = await Promise.all([
    cluster.version({ signal }),
    cluster.catalog({ signal, refresh: true }),
  ]);
  const names = kinds.flatMap(apiNamesOf);
  return { kubeVersion, apiVersions: [...new Set(names)].sort() };
}
