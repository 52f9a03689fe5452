import type { KubeObject, Labels } from "../../resource/object.ts";
import { formatSelector, selects } from "../../resource/selector.ts";
import type { Pod } from "../../resource/typed.ts";
import { type Context, type Finding, isTrouble, mapCauses, waiting } from "../finding.ts";
import { isActive } from "../kinds/workload.ts";
import { judgePod } from "../pod/pod.ts";

const EXITS = ["CrashLoopBackOff", "OutOfMemory", "CannotStart"];

function troubleOf(pod: Pod, context: Context): Finding[] {
  const found = judgePod(pod, context);
  // What the failure of a pod that runs once comes to is for its operator to say.
  if (!isTrouble(found) || (pod.spec?.restartPolicy === "Never" && EXITS.includes(found.reason))) return [];
  // The pod may be of an earlier revision, and about to be replaced.
  return [mapCauses(found, (cause) => (cause.state === "failed" ? { ...cause, state: "stalled" } : cause))];
}

/** An operator's status says "not yet" for ever while its pods, which have these labels, cannot start. */
export function unlessPodsAreStuck(object: KubeObject, matchLabels: Labels, slow: Finding, context: Context): Finding {
  const labelHint = formatSelector({ matchLabels });
  const found = context.view.find({ kind: "Pod", namespace: object.metadata.namespace, labelHint }) ?? [];
  const troubles = (found as readonly Pod[])
    .filter((pod) => selects({ matchLabels }, pod.metadata.labels) && isActive(pod))
    .flatMap((pod) => troubleOf(pod, context));
  return troubles.length > 0 ? waiting(object, slow.message, troubles, { evidence: slow.evidence }) : slow;
}
