import { formatRef, keyOf, type ObjectRef } from "../../resource/identity.ts";
import { at, listAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { lookUp } from "../../resource/view.ts";
import { type Context, type Finding, finding, type Judge, worstFirst } from "../finding.ts";
import { type Condition, quote } from "../signals.ts";
import { isCurrent, latestGeneration, noStatus, ofType, outdated, reportedIn, unreported } from "./report.ts";

const GROUP = "gateway.networking.k8s.io";
const NOT_YET = ["Pending", "Waiting", "NotReconciled"];
/** `NoResources` and `AddressNotAssigned` are also what a Gateway says while its pods and its balancer start. */
const CANNOT_PROGRAM = ["Invalid", "AddressNotUsable"];
const ISSUER_ANNOTATIONS = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"];

function isError({ type, status, reason = "" }: Condition): boolean {
  if (type === "Conflicted" || type === "PartiallyInvalid") return status === "True";
  if (status !== "False" || NOT_YET.includes(reason)) return false;
  return type === "Programmed" ? CANNOT_PROGRAM.includes(reason) : type === "Accepted" || type === "ResolvedRefs";
}

/** One set of conditions: an object's own, or those from one of its parents. `goal` is the one that must be true. */
function judgeReport(object: KubeObject, conditions: Condition[], goal: string, by: string, context: Context): Finding {
  const unseen = outdated(object, latestGeneration(conditions), context);
  if (unseen) return unseen;
  const current = conditions.filter((condition) => isCurrent(condition, object));
  const error = current.find(isError);
  if (error) return finding("Degraded", object, `has an error${by && ` from ${by}`}`, { evidence: quote(error) });
  const wanted = `${goal.toLowerCase()}${by && ` by ${by}`}`;
  const pending = current.find(({ type, status }) => ["Accepted", "Programmed"].includes(type) && status !== "True");
  if (!pending && ofType(current, goal)) return finding("Ready", object, `is ${wanted}`);
  return finding("Reconciling", object, `is not ${wanted} yet`, { evidence: quote(pending) });
}

function judgeListener(gateway: KubeObject, listener: unknown): Finding[] {
  const errors = reportedIn(listener).filter((condition) => isCurrent(condition, gateway) && isError(condition));
  if (errors.length === 0) return [];
  const name = textAt(listener, "name");
  const details = { evidence: errors.flatMap(quote), field: { key: "name", value: name } };
  // cert-manager orders the certificate only once the Gateway exists, and that may take minutes.
  const isBeingIssued =
    errors.some(({ reason }) => reason === "InvalidCertificateRef") &&
    ISSUER_ANNOTATIONS.some((annotation) => gateway.metadata.annotations?.[annotation]);
  return isBeingIssued
    ? [finding("Reconciling", gateway, `waits for the certificate of its listener ${name}`, details)]
    : [finding("Degraded", gateway, `has an error in its listener ${name}`, details)];
}

function judgeOwn(object: KubeObject, goal: string, context: Context): Finding {
  const conditions = reportedIn(object.status);
  if (conditions.length === 0) return unreported(object, "has not been taken up by a controller", context);
  const listeners = listAt(object, "status", "listeners").flatMap((listener) => judgeListener(object, listener));
  return (
    outdated(object, latestGeneration(conditions), context) ??
    worstFirst(listeners)[0] ??
    judgeReport(object, conditions, goal, "", context)
  );
}

function parentOf(reference: unknown, { metadata }: KubeObject): ObjectRef {
  return {
    group: textAt(reference, "group") ?? GROUP,
    kind: textAt(reference, "kind") ?? "Gateway",
    namespace: textAt(reference, "namespace") ?? metadata.namespace,
    name: textAt(reference, "name") ?? "",
  };
}

/** Not every controller repeats the section and the port. */
function answers(reported: unknown, wanted: unknown, route: KubeObject): boolean {
  const agrees = (key: string): boolean => {
    const [one, other] = [at(reported, key), at(wanted, key)];
    return one === undefined || other === undefined || one === other;
  };
  return keyOf(parentOf(reported, route)) === keyOf(parentOf(wanted, route)) && agrees("sectionName") && agrees("port");
}

/** A controller that is gone leaves its entry behind, so one on this generation outweighs the others. */
function judgeReports(object: KubeObject, entries: readonly unknown[], by: string, context: Context): Finding[] {
  const reports = entries.map(reportedIn).filter(({ length }) => length > 0);
  const findings = reports.map((conditions) => judgeReport(object, conditions, "Accepted", by, context));
  const current = findings.filter(({ reason }) => reason !== "NotObserved");
  return worstFirst(current.length > 0 ? current : findings);
}

function judgeAttachment(route: KubeObject, reference: unknown, context: Context): Finding {
  const parent = parentOf(reference, route);
  const name = formatRef(parent, route.metadata.namespace);
  const entries = listAt(route, "status", "parents").filter((entry) =>
    answers(at(entry, "parentRef"), reference, route),
  );
  const [found] = judgeReports(route, entries, name, context);
  if (found && found.reason !== "NotObserved") return found;
  // No controller writes a word on a route whose parent is not its own.
  if (lookUp(context.view, parent) === "absent")
    return unreported(route, `names ${name}, which does not exist`, context);
  return found ?? unreported(route, `has not been taken up by ${name}`, context);
}

function judgeRoute(route: KubeObject, context: Context): Finding {
  const findings = listAt(route, "spec", "parentRefs").map((reference) => judgeAttachment(route, reference, context));
  return worstFirst(findings)[0] ?? finding("NoStatus", route, "names no parent");
}

function judgePolicy(policy: KubeObject, context: Context): Finding {
  return judgeReports(policy, listAt(policy, "status", "ancestors"), "", context)[0] ?? noStatus(policy, context);
}

const judgeGateway: Judge = (gateway, context) => judgeOwn(gateway, "Programmed", context);

export const GATEWAY_API: Readonly<Record<string, Judge>> = {
  [`${GROUP}/GatewayClass`]: (gatewayClass, context) => judgeOwn(gatewayClass, "Accepted", context),
  [`${GROUP}/Gateway`]: judgeGateway,
  [`${GROUP}/ListenerSet`]: judgeGateway,
  [`${GROUP}/HTTPRoute`]: judgeRoute,
  [`${GROUP}/GRPCRoute`]: judgeRoute,
  [`${GROUP}/TLSRoute`]: judgeRoute,
  [`${GROUP}/TCPRoute`]: judgeRoute,
  [`${GROUP}/UDPRoute`]: judgeRoute,
  [`${GROUP}/BackendTLSPolicy`]: judgePolicy,
};
