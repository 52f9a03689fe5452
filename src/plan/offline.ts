import type { App } from "../resource/app.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import type { Manifest } from "../resource/object.ts";
import { BLIND } from "../resource/view.ts";
import { declare, type Kinds } from "./declared.ts";
import type { Plan } from "./plan.ts";
import { type PlanInput, planSync } from "./planner.ts";
import { guessPlural } from "./webhook.ts";

const CLUSTER_SCOPED =
  /^(Namespace|Node|PersistentVolume|CustomResourceDefinition|APIService|CSIDriver|CSINode|VolumeAttachment|CertificateSigningRequest|FlowSchema|IPAddress|ServiceCIDR|ResourceSlice|Cluster.+|.+Class|.+Configuration|.+AdmissionPolicy(Binding)?)$/;

/** Stands in for discovery, for the API server's own groups. */
export const BUILT_IN_KINDS: Kinds = {
  find: ({ group, kind }, version = "v1") =>
    isBuiltInGroup(group)
      ? {
          group,
          kind,
          version,
          plural: guessPlural(kind),
          namespaced: !CLUSTER_SCOPED.test(kind),
          hasStatus: false,
          verbs: [],
        }
      : undefined,
};

export function planWithoutCluster(
  app: App,
  manifests: readonly Manifest[],
  given: Pick<PlanInput, "strictOrder" | "skipHooks" | "syncOptions">,
): Plan {
  const declared = declare(manifests, app.namespace, BUILT_IN_KINDS, given.syncOptions);
  const plan = planSync({ app, declared, view: BLIND, leavers: [], ...given });
  const first = "This is a first install: no declared object exists yet, and there is nothing to prune.";
  return { ...plan, assumptions: [first, "The API server accepts every object.", ...plan.assumptions] };
}
