/** Explains why admission refuses an object or its pods: a quota, pod security, a missing reference or a webhook. */

import type { Pod } from "../core/built-in-types.ts";
import { makeRef, type ObjectRef } from "../core/identity.ts";
import { getFields, getIn, getList, getText } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { parseQuantity } from "../core/units.ts";
import { type ClusterView, findObject, formatSelector, matchesSelector } from "../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "./finding.ts";
import { judgePod } from "./kinds/pod/pod.ts";
import { hasEnded } from "./kinds/pod/state.ts";
import { judgeMissingObject, judgeReferences, toRetryPending } from "./missing.ts";

const MUST_SPECIFY = /failed quota: ([^:]+): must specify (.*)/;
const EXCEEDED = /exceeded quota: ([^,]+), requested: (.*), used: /;

/** Whether a quota has room for `requested`, which is as in `pods=1,requests.cpu=500m`. */
function hasRoom(quota: KubeObject, requested: string): boolean {
  return requested.split(",").every((figure) => {
    const [resource = "", amount] = figure.trim().split("=");
    const [hard, used = 0] = ["hard", "used"].map((part) => getIn(quota, "status", part, resource));
    return hard === undefined || parseQuantity(used) + parseQuantity(amount) <= parseQuantity(hard) + 1e-9;
  });
}

/** Whether a LimitRange now gives a default to each resource in `demands`, which is as in `limits.cpu for: main`. */
function hasLimitDefaults({ namespace }: ObjectRef, demands: string, view: ClusterView): boolean {
  const limits = (view.find({ kind: "LimitRange", namespace }) ?? []).flatMap((range) =>
    getList(range, "spec", "limits"),
  );
  const wanted = [...demands.matchAll(/(?:(limits|requests)\.)?(cpu|memory)(?= for|,|$)/g)];
  const hasDefault = ([, side, resource = ""]: RegExpMatchArray): boolean =>
    limits.some((limit) => getIn(limit, side === "limits" ? "default" : "defaultRequest", resource) !== undefined);
  return wanted.length > 0 && wanted.every(hasDefault);
}

/**
 * Judges a quota's refusal, and no other. It tells of the last try, so it is checked against the quota as it is now.
 */
export function judgeQuota(subject: KubeObject, message: string, { view }: HealthContext): Finding | undefined {
  const exceeded = EXCEEDED.exec(message);
  const [, name, figures = ""] = exceeded ?? MUST_SPECIFY.exec(message) ?? [];
  if (!name) return undefined;
  const evidence = [message];
  const ref = makeRef("ResourceQuota", name, subject.metadata.namespace);
  const quota = findObject(view, ref);
  const isMended = exceeded
    ? typeof quota !== "string" && hasRoom(quota, figures)
    : hasLimitDefaults(ref, figures, view);
  if (quota === "absent" || isMended) return toRetryPending(subject, evidence);
  const cause = exceeded
    ? toFinding("QuotaExceeded", ref, "has no room", { evidence })
    : toFinding("QuotaNeedsResources", ref, "demands resources that the pods do not set", { evidence });
  return deriveFinding(subject, "is refused by a quota", [cause], { field: { key: "containers" } });
}

const POD_SECURITY = /violates PodSecurity "(\w+):/;
const LACKS_SOMETHING = /serviceaccount ".*" not found|no PriorityClass with name|RuntimeClass ".*" not found/;
const WEBHOOK_CALL = /failed calling webhook "([^"]+)"/;
const SERVICE_URL = /https:\/\/([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b/;

/** Judges a refusal by pod security admission, which may be older than a change to the namespace. */
function judgePodSecurity(
  subject: KubeObject,
  level: string,
  evidence: string[],
  { view, changed }: HealthContext,
): Finding {
  const namespace = findObject(view, makeRef("Namespace", subject.metadata.namespace ?? ""));
  const enforced = getText(namespace, "metadata", "labels", "pod-security.kubernetes.io/enforce");
  // With no label, the level may be the cluster's default. An old refusal is more likely from a label that has gone.
  const hasMoved = enforced === undefined ? !changed && typeof namespace !== "string" : enforced !== level;
  if (hasMoved) return toRetryPending(subject, evidence);
  const details = { evidence, field: { key: "securityContext" } };
  return toFinding("PodSecurity", subject, `has its pods refused by the ${level} PodSecurity level`, details);
}

/** Why nothing answers behind a Service, as far as can be seen. */
export function judgeBackend(name: string, namespace: string, context: HealthContext): Finding[] {
  const ref = makeRef("Service", name, namespace);
  const service = findObject(context.view, ref);
  if (service === "absent") return [judgeMissingObject(ref, context)];
  const selector = { matchLabels: getFields(service, "spec", "selector") };
  const labelHint = formatSelector(selector);
  const found = labelHint ? (context.view.find({ kind: "Pod", namespace, labelHint }) as Pod[] | undefined) : undefined;
  const pods = found?.filter((pod) => matchesSelector(selector, pod.metadata.labels) && !hasEnded(pod));
  if (!pods) return [];
  if (pods.length === 0) return [toFinding("WebhookUnreachable", ref, `selects no pod with ${labelHint}`)];
  const findings = pods.map((pod) => judgePod(pod, context));
  return findings.some(({ state }) => state === "ready") ? [] : [deriveFinding(ref, "has no ready pod", findings)];
}

function judgeWebhook(subject: KubeObject, message: string, context: HealthContext): Finding | undefined {
  const webhook = WEBHOOK_CALL.exec(message)?.[1];
  if (!webhook) return undefined;
  const [, service, namespace] = SERVICE_URL.exec(message) ?? [];
  const waitsOn = service && namespace ? judgeBackend(service, namespace, context) : [];
  const headline = `is held by the webhook ${webhook}, which does not answer`;
  // Someone else's pod can explain the wait, but only one that is on its way may lengthen it, and none may cut it short.
  if (waitsOn[0]?.state === "progressing") return deriveFinding(subject, headline, waitsOn, { evidence: [message] });
  return toFinding("WebhookUnreachable", subject, headline, { evidence: [message], waitsOn });
}

/** Judges admission's refusal of an object, or of the pods that it makes. Undefined for an unknown refusal. */
export function judgeAdmission(subject: KubeObject, message: string, context: HealthContext): Finding | undefined {
  const level = POD_SECURITY.exec(message)?.[1];
  if (level) return judgePodSecurity(subject, level, [message], context);
  if (!LACKS_SOMETHING.test(message)) {
    return judgeQuota(subject, message, context) ?? judgeWebhook(subject, message, context);
  }
  const evidence = [message];
  const missing = judgeReferences(subject, context, ({ to }) => /^(ServiceAccount|\w+Class)$/.test(to.kind));
  if (!missing) return toFinding("ObjectMissing", subject, "cannot create a pod", { evidence });
  return missing.length > 0
    ? deriveFinding(subject, "cannot create a pod", missing)
    : toRetryPending(subject, evidence);
}
