import type { Pod } from "../core/built-in-types.ts";
import { getKindKey } from "../core/identity.ts";
import { getText } from "../core/json.ts";
import { CLAIM, isWorkload } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import { deriveFinding, type Finding, findEarliest, toFinding, type ViewAtTime } from "./finding.ts";
import { isNodeFault, judgeTerminatingPod, judgeTerminatingPods, KUBELET_ACTS_WITHIN } from "./kinds/pod/node.ts";
import { isTerminating } from "./kinds/pod/state.ts";
import { getClaimNames } from "./kinds/volume.ts";
import { findOwned, parseConditions, quote } from "./signals.ts";

const isOfKubernetes = (name: string) => /^(foregroundDeletion|orphan|.*\b(kubernetes|k8s)\.io(\/.*)?)$/.test(name);
const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";

/** The pods that a workload has made, by itself or through its ReplicaSets. */
function findOwnedPods(workload: KubeObject, { view }: ViewAtTime): Pod[] {
  const owners = workload.kind === "Deployment" ? findOwned<KubeObject>("apps/ReplicaSet", workload, view) : [workload];
  return owners?.flatMap((owner) => findOwned<Pod>("Pod", owner, view, workload) ?? []) ?? [];
}

/** Judges the pods that hold a claim. Kubernetes keeps it while a pod with a node names it, even one that has ended. */
function judgeClaimUsers(claim: KubeObject, moment: ViewAtTime): Finding[] {
  const { namespace, name = "" } = claim.metadata;
  const pods = (moment.view.find({ kind: "Pod", namespace }) ?? []) as readonly Pod[];
  return pods
    .filter((pod) => pod.spec?.nodeName && getClaimNames(pod).includes(name))
    .map((pod) =>
      isTerminating(pod)
        ? judgeTerminatingPod(pod, moment)
        : (judgeTerminating(pod, moment) ?? toFinding("ClaimInUse", pod, "still uses it", { field: { value: name } })),
    );
}

/** The function that judges the pods that keep an object from going. Undefined for an object that no pod can hold. */
function selectHolders(object: KubeObject, moment: ViewAtTime): (() => Finding[]) | undefined {
  const { finalizers = [], name } = object.metadata;
  const kind = getKindKey(object);
  if (kind === CLAIM && finalizers.includes(CLAIM_PROTECTION)) return () => judgeClaimUsers(object, moment);
  if (kind === "Namespace") {
    return () => judgeTerminatingPods(moment.view.find({ kind: "Pod", namespace: name }) as Pod[] | undefined, moment);
  }
  const awaitsPods = isWorkload(object) && finalizers.includes("foregroundDeletion");
  return awaitsPods ? () => judgeTerminatingPods(findOwnedPods(object, moment), moment) : undefined;
}

function judgeFinalizers(object: KubeObject): Finding {
  const { finalizers = [] } = object.metadata;
  // A namespace says in its conditions what is left in it.
  const remains = object.kind === "Namespace" ? parseConditions(object.status) : [];
  const held = finalizers.length > 0 ? `, and waits for the finalizer ${finalizers.join(", ")}` : "";
  const message = `is being deleted${held}`;
  // So does an Application, in its health.
  const progress =
    getKindKey(object) === "argoproj.io/Application" ? getText(object, "status", "health", "message") : undefined;
  const evidence = [
    ...remains.filter(({ status }) => status === "True").flatMap(quote),
    ...(progress ? [progress] : []),
  ];
  if (finalizers.every(isOfKubernetes)) return toFinding("Terminating", object, message, { evidence });
  return toFinding("FinalizerPending", object, message, { evidence, debounce: 10 * SECOND, boundedByCluster: true });
}

/** What an object that is being deleted waits for. Undefined for any other. */
export function judgeTerminating(object: KubeObject, moment: ViewAtTime): Finding | undefined {
  const { deletionTimestamp } = object.metadata;
  if (!deletionTimestamp) return undefined;
  const own = judgeFinalizers(object);
  if (getKindKey(object) === "Pod") {
    const leaving = isTerminating(object as Pod) ? judgeTerminatingPod(object as Pod, moment) : own;
    return isNodeFault(leaving) ? leaving : { ...own, recheckAt: leaving.recheckAt };
  }

  const findHolders = selectHolders(object, moment);
  if (!findHolders) return own;
  // Most deletions are over by then, and pods that go with the object have been told to.
  const dueAt = Date.parse(deletionTimestamp) + KUBELET_ACTS_WITHIN;
  if (dueAt > moment.now) return { ...own, recheckAt: dueAt };
  const holders = findHolders();
  const causes = holders.filter(({ reason }) => reason !== "PredecessorTerminating");
  const recheckAt = findEarliest(holders.map((holder) => holder.recheckAt));
  return causes.length > 0 ? deriveFinding(object, "is being deleted", causes, { recheckAt }) : { ...own, recheckAt };
}
