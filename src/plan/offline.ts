import type { App } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import type { Manifest } from "../resource/object.ts";
import { BLIND } from "../resource/view.ts";
import { declare, type Kinds } from "./declared.ts";
import { type ExclusionOptions, excluderOf, type KindFilter, objectionTo, withoutExcluded } from "./exclusions.ts";
import { selectHelmHooks } from "./helm-hooks.ts";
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
  given: Partial<Pick<PlanInput, "strictOrder" | "skipHooks" | "syncOptions">> & ExclusionOptions,
): Plan {
  const { strictOrder = false, skipHooks, syncOptions, kindFilter = {} } = given;
  // With no address, only the rules that are for every cluster match.
  const excluder = excluderOf(given, "");
  const declared = withoutExcluded(declare(manifests, app.namespace, BUILT_IN_KINDS, syncOptions), excluder);
  const objection = objectionTo(declared, excluder);
  if (objection) throw new FairleadError("refused", `Nothing was written.\n${objection}`);
  const plan = planSync({
    app,
    declared: selectHelmHooks(declared, () => "install"),
    view: BLIND,
    leavers: [],
    strictOrder,
    skipHooks,
    syncOptions,
  });
  const assumptions = [
    "This is a first install: no declared object exists yet, and there is nothing to prune.",
    "The API server accepts every object.",
    ...(namesClusters(kindFilter) ? ["This is none of the clusters that exclusions and inclusions name."] : []),
  ];
  return { ...plan, assumptions: [...assumptions, ...plan.assumptions] };
}

function namesClusters({ exclusions = [], inclusions = [] }: KindFilter): boolean {
  return [...exclusions, ...inclusions].some(({ clusters = [] }) => clusters.length > 0 && !clusters.includes("*"));
}
