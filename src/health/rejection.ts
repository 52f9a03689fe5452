/** Explains why the API server refuses a request, or admission an object or its pods. */

import { FairleadError, getMessage } from "../core/errors.ts";
import { makeRef, type ObjectRef, toRef } from "../core/identity.ts";
import { getFields, getIn, getList, getText } from "../core/json.ts";
import type { KubeObject, StatusCause } from "../core/object.ts";
import { parseQuantity, SECOND } from "../core/units.ts";
import { type ClusterView, findObject, formatSelector } from "../core/view.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "./finding.ts";
import { judgePod } from "./kinds/pod/pod.ts";
import { hasEnded } from "./kinds/pod/state.ts";
import { judgeMissingObject, judgeReferences, toRetryPending } from "./missing.ts";
import { findLabeledPods } from "./signals.ts";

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
  const ranges = view.find({ kind: "LimitRange", namespace }) ?? [];
  const limits = ranges.flatMap((range) => getList(range, "spec", "limits"));
  const wanted = [...demands.matchAll(/(?:(limits|requests)\.)?(cpu|memory)(?= for|,|$)/g)];
  const hasDefault = ([, side, resource = ""]: RegExpMatchArray): boolean =>
    limits.some((limit) => getIn(limit, side === "limits" ? "default" : "defaultRequest", resource) !== undefined);
  return wanted.length > 0 && wanted.every(hasDefault);
}

/** Judges a quota's refusal, and no other. It tells of the last try, so it is checked against the quota now. */
function judgeQuota(subject: KubeObject, message: string, { view }: HealthContext): Finding | undefined {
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
function judgePodSecurity(subject: KubeObject, message: string, { view, changed }: HealthContext): Finding | undefined {
  const level = POD_SECURITY.exec(message)?.[1];
  if (!level) return undefined;
  const evidence = [message];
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
  const matchLabels = getFields(service, "spec", "selector");
  const labelHint = formatSelector({ matchLabels });
  if (!labelHint) return [];
  const pods = findLabeledPods(matchLabels, namespace, context.view)?.filter((pod) => !hasEnded(pod));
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

function judgeMissingReference(subject: KubeObject, message: string, context: HealthContext): Finding | undefined {
  if (!LACKS_SOMETHING.test(message)) return undefined;
  const missing = judgeReferences(subject, context, ({ to }) => /^(ServiceAccount|\w+Class)$/.test(to.kind));
  if (!missing) return toFinding("ObjectMissing", subject, "cannot create a pod", { evidence: [message] });
  if (missing.length === 0) return toRetryPending(subject, [message]);
  return deriveFinding(subject, "cannot create a pod", missing);
}

/** Judges admission's refusal of an object, or of the pods that it makes. Undefined for an unknown refusal. */
export function judgeAdmission(subject: KubeObject, message: string, context: HealthContext): Finding | undefined {
  return (
    judgePodSecurity(subject, message, context) ??
    judgeMissingReference(subject, message, context) ??
    judgeQuota(subject, message, context) ??
    judgeWebhook(subject, message, context)
  );
}

/** Why a request was not carried out. It has no status if the server never answered. */
export interface Rejection {
  readonly status?: number;
  readonly message: string;
  readonly causes?: readonly StatusCause[];
  /** Whether the server refuses the change, and would take the same object as a new one. */
  readonly isImmutable?: boolean;
}

const LACKS_RIGHT = /cannot \w+ resource "|is attempting to grant RBAC permissions/;
export const NOT_YET = /not yet ready to handle request|status unknown for quota/;
/** The field that the server names first, as in "spec.selector: Invalid value". */
const INVALID_FIELD = /(?:invalid: \[?|\): (?:errors:\s+)?)(\S+): /;
export function findMissingNamespace({ message }: Pick<Rejection, "message">): string | undefined {
  return /namespaces "([^"]+)" not found/.exec(message)?.[1];
}

/** A field of the wrong type or name, which the server words as its own fault. */
const SCHEMA_MISMATCH = /failed to create typed patch object|failed to convert new object/;

export function isForbidden({ status, message }: Rejection): boolean {
  return status === 401 || (status === 403 && LACKS_RIGHT.test(message));
}

/** Whether the object is malformed, whatever else is in the cluster. A custom resource's CRD may still change that. */
export function isMalformed({ status, message }: Rejection): boolean {
  const isPolicy = /admission webhook|AdmissionPolicy/.test(message);
  return (
    (SCHEMA_MISMATCH.test(message) && !message.includes("conversion webhook")) ||
    ([400, 413, 422].includes(status ?? 0) && !isPolicy)
  );
}

/** The last key of a field's path, such as `selector` for `spec.selector`. */
function getLastKey(path: string | undefined): string | undefined {
  const keys = path?.replace(/\[[^\]]*\]/g, "").split(".");
  return keys?.at(-1);
}

/** Judges the rejection of any request about an object. */
export function judgeRequestError(subject: ObjectRef, rejection: Rejection): Finding {
  const { status, message } = rejection;
  const evidence = [message];
  if (status === undefined) return toFinding("ClusterUnreachable", subject, "waits for the API server", { evidence });
  if (isForbidden(rejection)) return toFinding("Forbidden", subject, "is forbidden to this user", { evidence });
  if (!isMalformed(rejection) && (status >= 500 || [404, 408, 409, 429].includes(status) || NOT_YET.test(message))) {
    return toFinding("ServerError", subject, "meets an error from the API server", { evidence });
  }
  const key = getLastKey((INVALID_FIELD.exec(message) ?? /unknown field "([^"]+)"/.exec(message))?.[1]);
  return toFinding("Rejected", subject, "is rejected by the API server", {
    evidence,
    field: key ? { key } : undefined,
  });
}

export function judgeImmutable(
  subject: ObjectRef,
  fields: readonly string[],
  { message }: Rejection,
  remedy: string,
): Finding {
  const what = fields.length > 0 ? fields.join(", ") : "a field";
  const details = { evidence: [message], remedy, field: { key: getLastKey(fields[0]) } };
  return toFinding("Immutable", subject, `has a change to ${what}, which is immutable`, details);
}

/** Judges the rejection of a create or an update. */
export function judgeRejection(object: KubeObject, rejection: Rejection, context: HealthContext): Finding {
  const { message } = rejection;
  const namespace = findMissingNamespace({ message });
  if (namespace) {
    const cause = toFinding("ObjectMissing", makeRef("Namespace", namespace), "does not exist");
    return deriveFinding(object, "cannot be created", [cause]);
  }
  if (/because it is being terminated|custom resource definition is terminating/.test(message)) {
    const headline = "waits for its namespace or CRD to finish being deleted";
    return toFinding("PredecessorTerminating", object, headline, { evidence: [message], state: "stalled" });
  }
  return judgeAdmission(object, message, context) ?? judgeRequestError(toRef(object), rejection);
}

export function judgeMissingKind(object: KubeObject, servedVersions: readonly string[], unavailable?: string): Finding {
  const served = servedVersions.length > 0 ? ` (it serves ${servedVersions.join(", ")})` : "";
  const message = `is of a kind that the cluster does not serve: ${object.apiVersion} ${object.kind}${served}`;
  // Discovery shows a kind a moment after its CRD is established.
  const debounce = 2 * SECOND;
  return toFinding("KindMissing", object, message, { evidence: unavailable ? [unavailable] : [], debounce });
}

/** The finding on an object that cannot be judged, as something that it depends on cannot be watched. */
export function judgeWatchError(subject: ObjectRef, error: unknown): Finding {
  const reason = error instanceof FairleadError && error.code === "unreachable" ? "ClusterUnreachable" : "ServerError";
  return toFinding(reason, subject, "cannot be checked, as a list fails", { evidence: [getMessage(error)] });
}
