import { IN_CLUSTER, IN_CLUSTER_NAME } from "../../application/names.ts";
import type { Fields } from "../../resource/json.ts";
import { selectorKeys, selects } from "../../resource/selector.ts";
import { normalized } from "../names.ts";
import { textMap } from "../template/values.ts";
import type { ClusterFacts } from "../world.ts";

const OWN: ClusterFacts = { name: IN_CLUSTER_NAME, server: IN_CLUSTER, project: "", labels: {}, annotations: {} };

/** With no Secret, the controller's own cluster has no labels, and any selector leaves it out. */
export function clusterParams(registered: readonly ClusterFacts[], selector: unknown): Fields[] {
  const chosen = registered.filter(({ labels }) => selects(selector, labels));
  const addsOwn = selectorKeys(selector).length === 0 && !chosen.some(({ server }) => server === IN_CLUSTER);
  return [...chosen, ...(addsOwn ? [OWN] : [])].map(({ name, server, project, labels, annotations }) => ({
    ...{ name, nameNormalized: normalized(name), server, project },
    metadata: { labels: textMap(labels), annotations: textMap(annotations) },
  }));
}
