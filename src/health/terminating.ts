import { SECOND } from "../resource/duration.ts";
import { kindKeyOf } from "../resource/identity.ts";
import { at } from "../resource/json.ts";
import { CLAIM, isWorkload } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { formatSelector } from "../resource/selector.ts";
import type { Pod } from "../resource/typed.ts";
import { earliest, type Finding, finding, type Moment, waiting } from "./finding.ts";
import { claimNamesOf } from "./kinds/claim.ts";
import { blamesNode, judgeLeaving, KUBELET_ACTS_WITHIN } from "./pod/node.ts";
import { isLeaving } from "./pod/phase.ts";
import { conditionsIn, quote } from "./signals.ts";

const OF_KUBERNETES = /^(foregroundDeletion|orphan|.*\b(kubernetes|k8s)\.io(\/.*)?)$/;
const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";

/** The pods that a workload has made, by itself or through its ReplicaSets. */
function findOwnedPods(workload: KubeObject, { view }: Moment): readonly KubeObject[] {
  const { namespace } = workload.metadata;
  const labelHint = formatSelector(at(workload, "spec", "selector"));
  const find = (kind: string, { metadata }: KubeObject): readonly KubeObject[] =>
    view.find({ kind, namespace, owner: metadata.uid ?? "", labelHint }) ?? [];
  const owners = workload.kind === "Deployment" ? find("apps/ReplicaSet", workload) : [workload];
  return owners.flatMap((owner) => find("Pod", owner));
}

/** Kubernetes keeps a claim for as long as a pod that has a node names it, even one that has ended. */
function judgeClaimUsers(claim: KubeObject, moment: Moment): Finding[] {
  const { namespace, name = "" } = claim.metadata;
  const pods = (moment.view.find({ kind: "Pod", namespace }) ?? []) as readonly Pod[];
  return pods
    .filter((pod) => pod.spec?.nodeName && claimNamesOf(pod).includes(name))
    .map((pod) =>
      isLeaving(pod)
        ? judgeLeaving(pod, moment)
        : (terminating(pod, moment) ?? finding("ClaimInUse", pod, "still uses it", { field: { value: name } })),
    );
}

/** The function that judges the pods that keep an object from going. Undefined for an object that no pod can hold. */
function selectHolders(object: KubeObject, moment: Moment): (() => Finding[]) | undefined {
  const { finalizers = [], name } = object.metadata;
  const stuck = (pods: readonly KubeObject[] = []): Finding[] =>
    (pods as readonly Pod[]).filter(isLeaving).map((pod) => judgeLeaving(pod, moment));
  const kind = kindKeyOf(object);
  if (kind === CLAIM && finalizers.includes(CLAIM_PROTECTION)) return () => judgeClaimUsers(object, moment);
  if (kind === "Namespace") return () => stuck(moment.view.find({ kind: "Pod", namespace: name }));
  if (isWorkload(object) && finalizers.includes("foregroundDeletion"))
    return () => stuck(findOwnedPods(object, moment));
  return undefined;
}

function judgeFinalizers(object: KubeObject): Finding {
  const { finalizers = [] } = object.metadata;
  // A namespace says in its conditions what is left in it.
  const remains = object.kind === "Namespace" ? conditionsIn(object.status) : [];
  const held = finalizers.length > 0 ? `, and waits for the finalizer ${finalizers.join(", ")}` : "";
  const evidence = remains.filter(({ status }) => status === "True").flatMap(quote);
  if (finalizers.every((name) => OF_KUBERNETES.test(name)))
    return finding("Terminating", object, `is being deleted${held}`, { evidence });
  return finding("FinalizerPending", object, `is being deleted${held}`, {
    evidence,
    doubt: 10 * SECOND,
    boundedByCluster: true,
  });
}

/** What an object that is being deleted waits for. Undefined for any other. */
export function terminating(object: KubeObject, moment: Moment): Finding | undefined {
  const { deletionTimestamp } = object.metadata;
  if (!deletionTimestamp) return undefined;
  const own = judgeFinalizers(object);
  if (kindKeyOf(object) === "Pod") {
    const leaving = isLeaving(object as Pod) ? judgeLeaving(object as Pod, moment) : own;
    return blamesNode(leaving) ? leaving : { ...own, recheckAt: leaving.recheckAt };
  }

  const findHolders = selectHolders(object, moment);
  if (!findHolders) return own;
  // Most deletions are over by then, and pods that go with the object have been told to.
  const dueAt = Date.parse(deletionTimestamp) + KUBELET_ACTS_WITHIN;
  if (dueAt > moment.now) return { ...own, recheckAt: dueAt };
  const holders = findHolders();
  const causes = holders.filter(({ reason }) => reason !== "PredecessorTerminating");
  const recheckAt = earliest(holders.map((holder) => holder.recheckAt));
  return causes.length > 0 ? waiting(object, "is being deleted", causes, { recheckAt }) : { ...own, recheckAt };
}
