import { refTo } from "../../resource/identity.ts";
import { CLAIM } from "../../resource/kinds.ts";
import type { Claim, Pod } from "../../resource/typed.ts";
import { lookUp } from "../../resource/view.ts";
import { type Context, type Finding, finding, waiting } from "../finding.ts";
import { claimNamesOf, judgeClaim } from "../kinds/claim.ts";
import { objectMissing, retryPending } from "../missing.ts";
import { conditionOf, eventsOf, quote } from "../signals.ts";
import { terminating } from "../terminating.ts";

const BLAMES_A_CLAIM =
  /unbound immediate PersistentVolumeClaims|persistentvolumeclaim ".*" (not found|is being deleted)/;

function claimsOf(pod: Pod, context: Context): (Finding | undefined)[] {
  return claimNamesOf(pod).map((name) => {
    const ref = refTo(CLAIM, name, pod.metadata.namespace);
    const claim = lookUp(context.view, ref);
    if (claim === "unknown") return undefined;
    if (claim === "absent") return objectMissing(ref, context);
    return terminating(claim, context) ?? judgeClaim(claim as Claim, context);
  });
}

/** The last word of cluster-autoscaler or Karpenter, if it is a promise. */
function promiseOfNode(pod: Pod, { view }: Context): string[] | undefined {
  const word = eventsOf(pod, view)?.findLast(
    ({ reason = "", message = "" }) =>
      ["TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"].includes(reason) ||
      message.startsWith("Failed to schedule pod,"),
  );
  return word?.reason === "TriggeredScaleUp" || word?.reason === "Nominated" ? quote(word) : undefined;
}

/** For a pod that has no node. */
export function judgeScheduling(pod: Pod, context: Context): Finding {
  const gates = pod.spec?.schedulingGates?.map(({ name }) => name) ?? [];
  if (gates.length > 0) return finding("Scheduling", pod, `is held by the scheduling gate ${gates.join(", ")}`);

  const claims = claimsOf(pod, context);
  const unbound = claims.flatMap((claim) =>
    claim?.state === "stalled" || claim?.state === "progressing" ? claim : [],
  );
  if (unbound.length > 0) return waiting(pod, "cannot be scheduled", unbound);

  const refusal = conditionOf(pod, "PodScheduled", "False");
  if (!refusal) return finding("Scheduling", pod, `waits for ${pod.spec?.schedulerName ?? "its scheduler"}`);
  const evidence = quote({ message: refusal.message?.replace(/ (no new claims to deallocate, )?preemption: .*/s, "") });
  if (BLAMES_A_CLAIM.test(refusal.message ?? "") && !claims.includes(undefined)) return retryPending(pod, evidence);

  const nominated = pod.status?.nominatedNodeName;
  if (nominated) return finding("NodeComing", pod, `waits for room on node ${nominated}`, { evidence });
  const promise = promiseOfNode(pod, context);
  if (promise) return finding("NodeComing", pod, "waits for a new node", { evidence: promise });
  const resource = /Insufficient ([\w./-]*\w)/.exec(refusal.message ?? "")?.[1];
  return finding("Unschedulable", pod, "cannot be scheduled", { evidence, field: { key: resource ?? "nodeSelector" } });
}
