import { refTo } from "../resource/identity.ts";
import { fieldsAt, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { formatSelector, selects } from "../resource/selector.ts";
import type { Pod } from "../resource/typed.ts";
import { lookUp } from "../resource/view.ts";
import { type Context, type Finding, finding, waiting } from "./finding.ts";
import { missingNeeds, objectMissing, retryPending } from "./missing.ts";
import { hasEnded } from "./pod/phase.ts";
import { judgePod } from "./pod/pod.ts";
import { judgeQuota } from "./quota.ts";

const POD_SECURITY = /violates PodSecurity "(\w+):/;
const LACKS_SOMETHING = /serviceaccount ".*" not found|no PriorityClass with name|RuntimeClass ".*" not found/;
const WEBHOOK_CALL = /failed calling webhook "([^"]+)"/;
const SERVICE_URL = /https:\/\/([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b/;

/** The refusal may be older than a change to the namespace. */
function judgePodSecurity(subject: KubeObject, level: string, evidence: string[], { view, changed }: Context): Finding {
  const namespace = lookUp(view, refTo("Namespace", subject.metadata.namespace ?? ""));
  const enforced = textAt(namespace, "metadata", "labels", "pod-security.kubernetes.io/enforce");
  // With no label, the level may be the cluster's default. An old refusal is more likely from a label that has gone.
  const hasMoved = enforced === undefined ? !changed && typeof namespace !== "string" : enforced !== level;
  if (hasMoved) return retryPending(subject, evidence);
  const details = { evidence, field: { key: "securityContext" } };
  return finding("PodSecurity", subject, `has its pods refused by the ${level} PodSecurity level`, details);
}

/** Why nothing answers behind a Service, as far as can be seen. */
export function backendTrouble(name: string, namespace: string, context: Context): Finding[] {
  const ref = refTo("Service", name, namespace);
  const service = lookUp(context.view, ref);
  if (service === "absent") return [objectMissing(ref, context)];
  const selector = { matchLabels: fieldsAt(service, "spec", "selector") };
  const labelHint = formatSelector(selector);
  const found = labelHint ? (context.view.find({ kind: "Pod", namespace, labelHint }) as Pod[] | undefined) : undefined;
  const pods = found?.filter((pod) => selects(selector, pod.metadata.labels) && !hasEnded(pod));
  if (!pods) return [];
  if (pods.length === 0) return [finding("WebhookUnreachable", ref, `selects no pod with ${labelHint}`)];
  const findings = pods.map((pod) => judgePod(pod, context));
  return findings.some(({ state }) => state === "ready") ? [] : [waiting(ref, "has no ready pod", findings)];
}

function judgeWebhook(subject: KubeObject, message: string, context: Context): Finding | undefined {
  const webhook = WEBHOOK_CALL.exec(message)?.[1];
  if (!webhook) return undefined;
  const [, service, namespace] = SERVICE_URL.exec(message) ?? [];
  const waitsOn = service && namespace ? backendTrouble(service, namespace, context) : [];
  const headline = `is held by the webhook ${webhook}, which does not answer`;
  // Someone else's pod can explain the wait, but only one that is on its way may lengthen it, and none may cut it short.
  if (waitsOn[0]?.state === "progressing") return waiting(subject, headline, waitsOn, { evidence: [message] });
  return finding("WebhookUnreachable", subject, headline, { evidence: [message], waitsOn });
}

/** What admission's refusal of an object, or of the pods that it makes, comes to. Undefined for an unknown one. */
export function judgeAdmission(subject: KubeObject, message: string, context: Context): Finding | undefined {
  const level = POD_SECURITY.exec(message)?.[1];
  if (level) return judgePodSecurity(subject, level, [message], context);
  if (!LACKS_SOMETHING.test(message)) {
    return judgeQuota(subject, message, context) ?? judgeWebhook(subject, message, context);
  }
  const evidence = [message];
  const missing = missingNeeds(subject, context, ({ to }) => /^(ServiceAccount|\w+Class)$/.test(to.kind));
  if (!missing) return finding("ObjectMissing", subject, "cannot create a pod", { evidence });
  return missing.length > 0 ? waiting(subject, "cannot create a pod", missing) : retryPending(subject, evidence);
}
