import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import { getIn, getList, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { findObject } from "../../core/view.ts";
import { type Finding, type HealthContext, type HealthRule, sortWorstFirst, toFinding } from "../finding.ts";
import { findByType, type ObjectCondition, quote } from "../signals.ts";
import {
  findLatestGeneration,
  isCurrent,
  judgeStaleness,
  parseReportedConditions,
  toNoStatus,
  toUnreported,
} from "./conventions.ts";

const GROUP = "gateway.networking.k8s.io";
const NOT_YET = ["Pending", "Waiting", "NotReconciled"];
/** The reasons that are errors. A Gateway says `NoResources` and `AddressNotAssigned` also while it starts. */
const CANNOT_PROGRAM = ["Invalid", "AddressNotUsable"];
const ISSUER_ANNOTATIONS = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"];

function isError({ type, status, reason = "" }: ObjectCondition): boolean {
  if (type === "Conflicted" || type === "PartiallyInvalid") return status === "True";
  if (status !== "False" || NOT_YET.includes(reason)) return false;
  return type === "Programmed" ? CANNOT_PROGRAM.includes(reason) : type === "Accepted" || type === "ResolvedRefs";
}

/** Judges one set of conditions: an object's own, or those from one of its parents. `goal` must be true. */
function judgeConditions(
  object: KubeObject,
  conditions: ObjectCondition[],
  goal: string,
  by: string,
  context: HealthContext,
): Finding {
  const unseen = judgeStaleness(object, findLatestGeneration(conditions), context);
  if (unseen) return unseen;
  const current = conditions.filter((condition) => isCurrent(condition, object));
  const error = current.find(isError);
  if (error) return toFinding("Degraded", object, `has an error${by && ` from ${by}`}`, { evidence: quote(error) });
  const wanted = `${goal.toLowerCase()}${by && ` by ${by}`}`;
  const pending = current.find(({ type, status }) => ["Accepted", "Programmed"].includes(type) && status !== "True");
  if (!pending && findByType(current, goal)) return toFinding("Ready", object, `is ${wanted}`);
  return toFinding("Reconciling", object, `is not ${wanted} yet`, { evidence: quote(pending) });
}

function judgeListener(gateway: KubeObject, listener: unknown): Finding[] {
  const errors = parseReportedConditions(listener).filter(
    (condition) => isCurrent(condition, gateway) && isError(condition),
  );
  if (errors.length === 0) return [];
  const name = getText(listener, "name");
  const details = { evidence: errors.flatMap(quote), field: { key: "name", value: name } };
  // cert-manager orders the certificate only once the Gateway exists, and that may take minutes.
  const isBeingIssued =
    errors.some(({ reason }) => reason === "InvalidCertificateRef") &&
    ISSUER_ANNOTATIONS.some((annotation) => gateway.metadata.annotations?.[annotation]);
  return isBeingIssued
    ? [toFinding("Reconciling", gateway, `waits for the certificate of its listener ${name}`, details)]
    : [toFinding("Degraded", gateway, `has an error in its listener ${name}`, details)];
}

function judgeOwnStatus(object: KubeObject, goal: string, context: HealthContext): Finding {
  const conditions = parseReportedConditions(object.status);
  if (conditions.length === 0) return toUnreported(object, "has not been taken up by a controller", context);
  const listeners = getList(object, "status", "listeners").flatMap((listener) => judgeListener(object, listener));
  return (
    judgeStaleness(object, findLatestGeneration(conditions), context) ??
    sortWorstFirst(listeners)[0] ??
    judgeConditions(object, conditions, goal, "", context)
  );
}

function toParentRef(reference: unknown, { metadata }: KubeObject): ObjectRef {
  return {
    group: getText(reference, "group") ?? GROUP,
    kind: getText(reference, "kind") ?? "Gateway",
    namespace: getText(reference, "namespace") ?? metadata.namespace,
    name: getText(reference, "name") ?? "",
  };
}

/** Whether a status entry is about this parent. Not every controller repeats the section and the port. */
function isSameParent(reported: unknown, wanted: unknown, route: KubeObject): boolean {
  const agrees = (key: string): boolean => {
    const [one, other] = [getIn(reported, key), getIn(wanted, key)];
    return one === undefined || other === undefined || one === other;
  };
  return (
    toKey(toParentRef(reported, route)) === toKey(toParentRef(wanted, route)) && agrees("sectionName") && agrees("port")
  );
}

/** Judges each controller's entry. One that is gone leaves its own behind, so those on this generation win. */
function judgeStatusEntries(object: KubeObject, entries: readonly unknown[], by: string, context: HealthContext) {
  const reports = entries.map(parseReportedConditions).filter(({ length }) => length > 0);
  const findings = reports.map((conditions) => judgeConditions(object, conditions, "Accepted", by, context));
  const current = findings.filter(({ reason }) => reason !== "NotObserved");
  return sortWorstFirst(current.length > 0 ? current : findings);
}

function judgeAttachment(route: KubeObject, reference: unknown, context: HealthContext): Finding {
  const parent = toParentRef(reference, route);
  const name = formatRef(parent, route.metadata.namespace);
  const entries = getList(route, "status", "parents").filter((entry) =>
    isSameParent(getIn(entry, "parentRef"), reference, route),
  );
  const [found] = judgeStatusEntries(route, entries, name, context);
  if (found && found.reason !== "NotObserved") return found;
  // No controller writes a word on a route whose parent is not its own.
  if (findObject(context.view, parent) === "absent")
    return toUnreported(route, `names ${name}, which does not exist`, context);
  return found ?? toUnreported(route, `has not been taken up by ${name}`, context);
}

function judgeRoute(route: KubeObject, context: HealthContext): Finding {
  const findings = getList(route, "spec", "parentRefs").map((reference) => judgeAttachment(route, reference, context));
  return sortWorstFirst(findings)[0] ?? toFinding("NoStatus", route, "names no parent");
}

function judgePolicy(policy: KubeObject, context: HealthContext): Finding {
  const [worst] = judgeStatusEntries(policy, getList(policy, "status", "ancestors"), "", context);
  return worst ?? toNoStatus(policy, context);
}

const judgeGateway: HealthRule = (gateway, context) => judgeOwnStatus(gateway, "Programmed", context);

export const GATEWAY_API: Readonly<Record<string, HealthRule>> = {
  [`${GROUP}/GatewayClass`]: (gatewayClass, context) => judgeOwnStatus(gatewayClass, "Accepted", context),
  [`${GROUP}/Gateway`]: judgeGateway,
  [`${GROUP}/ListenerSet`]: judgeGateway,
  [`${GROUP}/HTTPRoute`]: judgeRoute,
  [`${GROUP}/GRPCRoute`]: judgeRoute,
  [`${GROUP}/TLSRoute`]: judgeRoute,
  [`${GROUP}/TCPRoute`]: judgeRoute,
  [`${GROUP}/UDPRoute`]: judgeRoute,
  [`${GROUP}/BackendTLSPolicy`]: judgePolicy,
};
