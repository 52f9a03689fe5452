/** Plans a first install from the manifests alone, with no cluster. */
import type { App } from "../core/app.ts";
import { RefusalError } from "../core/errors.ts";
import { isBuiltInGroup } from "../core/kinds.ts";
import type { Manifest } from "../core/object.ts";
import { UNKNOWN_VIEW } from "../core/view.ts";
import { createExcluder, describeExclusions, type ExclusionOptions, withoutExcluded } from "./desired/exclusions.ts";
import { selectHelmHooks } from "./desired/hooks.ts";
import { type KindResolver, toDesiredObjects } from "./desired/objects.ts";
import { guessPlural } from "./order/webhooks.ts";
import type { Plan } from "./plan.ts";
import { type PlanInput, planSync } from "./planner.ts";

const CLUSTER_SCOPED =
  /^(Namespace|Node|PersistentVolume|CustomResourceDefinition|APIService|CSIDriver|CSINode|VolumeAttachment|CertificateSigningRequest|FlowSchema|IPAddress|ServiceCIDR|ResourceSlice|Cluster.+|.+Class|.+Configuration|.+AdmissionPolicy(Binding)?)$/;

/** Stands in for discovery, for the API server's own groups. */
export const BUILT_IN_KINDS: KindResolver = {
  find({ group, kind }, version = "v1") {
    if (!isBuiltInGroup(group)) return undefined;
    const namespaced = !CLUSTER_SCOPED.test(kind);
    return { group, kind, version, plural: guessPlural(kind), namespaced, hasStatus: false, verbs: [] };
  },
};

export function planWithoutCluster(
  app: App,
  manifests: readonly Manifest[],
  given: Partial<Pick<PlanInput, "strictOrder" | "skipHooks" | "syncOptions">> & ExclusionOptions,
): Plan {
  const { strictOrder = false, skipHooks, syncOptions, kindFilter = {} } = given;
  // With no address, only the rules that are for every cluster match.
  const excluder = createExcluder(given, "");
  const all = withoutExcluded(toDesiredObjects(manifests, app.namespace, BUILT_IN_KINDS, syncOptions), excluder);
  const objection = describeExclusions(all, excluder);
  if (objection) throw new RefusalError("refused", { summary: "Nothing was written.", causes: [objection] });
  const declared = selectHelmHooks(all, () => "install");
  const plan = planSync({
    app,
    declared,
    view: UNKNOWN_VIEW,
    pruneCandidates: [],
    strictOrder,
    skipHooks,
    syncOptions,
  });
  const rules = [...(kindFilter.exclusions ?? []), ...(kindFilter.inclusions ?? [])];
  const namesClusters = rules.some(({ clusters = [] }) => clusters.length > 0 && !clusters.includes("*"));
  const assumptions = [
    "This is a first install: no declared object exists yet, and there is nothing to prune.",
    "The API server accepts every object.",
    ...(namesClusters ? ["This is none of the clusters that exclusions and inclusions name."] : []),
  ];
  return { ...plan, assumptions: [...assumptions, ...plan.assumptions] };
}
