/** The health rules for the kinds that wait for an address: a LoadBalancer Service and an Ingress. */
import { getList, getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { type Finding, type HealthContext, judgeExistence, toFinding } from "../finding.ts";
import { findEvents, findLastEvent, quote } from "../signals.ts";

const CONTROLLER_REPORTS_WITHIN = 10 * SECOND;
/** How long an Ingress's address is waited for. Some controllers work, show signs of life and never publish one. */
const INGRESS_ADDRESS_WITHIN = 2 * MINUTE;

/** The failure events of the cloud providers' service controller, the AWS load balancer controller and MetalLB. */
const FAILURES = [
  "SyncLoadBalancerFailed",
  "FailedBuildModel",
  "FailedDeployModel",
  "AllocationFailed",
  "LoadBalancerFailed",
];
const SUCCESSES = ["EnsuredLoadBalancer", "SuccessfullyReconciled", "IPAllocated"];

function judgeAddress(object: KubeObject, context: HealthContext, whenTakenUp: Finding): Finding {
  const [entry] = getList(object, "status", "loadBalancer", "ingress");
  if (entry) return toFinding("Ready", object, `has the address ${getText(entry, "hostname") || getText(entry, "ip")}`);
  const events = findEvents(object, context.view);
  const outcome = findLastEvent(events, ...FAILURES, ...SUCCESSES, "Sync");
  // GKE's ingress controller has one reason for both, and tells them apart by type.
  if (outcome?.reason === "Sync" ? outcome.type === "Warning" : FAILURES.includes(outcome?.reason ?? "")) {
    return toFinding("LoadBalancerFailed", object, "cannot get an address", { evidence: quote(outcome) });
  }
  if (events?.length || object.metadata.finalizers?.length) return { ...whenTakenUp, evidence: quote(events?.at(-1)) };
  const message = "has no address, and no controller has taken it up";
  return toFinding("NoAddress", object, message, { awaitReport: CONTROLLER_REPORTS_WITHIN });
}

export function judgeService(service: KubeObject, context: HealthContext): Finding {
  if (getText(service, "spec", "type") !== "LoadBalancer") return judgeExistence(service);
  return judgeAddress(service, context, toFinding("Provisioning", service, "waits for its load balancer"));
}

export function judgeIngress(ingress: KubeObject, context: HealthContext): Finding {
  const awaitReport = context.changed ? INGRESS_ADDRESS_WITHIN : CONTROLLER_REPORTS_WITHIN;
  return judgeAddress(ingress, context, toFinding("NoAddress", ingress, "has no address", { awaitReport }));
}
