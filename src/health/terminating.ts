import { SECOND } from "../resource/duration.ts";
import type { KubeObject } from "../resource/object.ts";
import { type Finding, finding } from "./finding.ts";
import { conditionsIn, quote } from "./signals.ts";

const OF_KUBERNETES = /^(foregroundDeletion|orphan|.*\b(kubernetes|k8s)\.io(\/.*)?)$/;

export function terminating(object: KubeObject): Finding | undefined {
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  if (!deletionTimestamp) return undefined;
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
