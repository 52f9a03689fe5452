import { MINUTE, SECOND } from "../../resource/duration.ts";
import { listAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { type Context, type Finding, finding } from "../finding.ts";
import { eventsOf, lastEvent, quote } from "../signals.ts";

const CONTROLLER_SPEAKS_WITHIN = 10 * SECOND;
/** Some ingress controllers work and never publish an address, so their signs of life are not a promise. */
const INGRESS_ADDRESS_WITHIN = 2 * MINUTE;

/** From the cloud providers' service controller, the AWS load balancer controller and MetalLB. */
const FAILURES = [
  "SyncLoadBalancerFailed",
  "FailedBuildModel",
  "FailedDeployModel",
  "AllocationFailed",
  "LoadBalancerFailed",
];
const SUCCESSES = ["EnsuredLoadBalancer", "SuccessfullyReconciled", "IPAllocated"];

function judgeAddress(object: KubeObject, context: Context, whenTakenUp: Finding): Finding {
  const [entry] = listAt(object, "status", "loadBalancer", "ingress");
  if (entry) return finding("Ready", object, `has the address ${textAt(entry, "hostname") || textAt(entry, "ip")}`);
  const events = eventsOf(object, context.view);
  const outcome = lastEvent(events, ...FAILURES, ...SUCCESSES, "Sync");
  // GKE's ingress controller has one reason for both, and tells them apart by type.
  if (outcome?.reason === "Sync" ? outcome.type === "Warning" : FAILURES.includes(outcome?.reason ?? "")) {
    return finding("LoadBalancerFailed", object, "cannot get an address", { evidence: quote(outcome) });
  }
  if (events?.length || object.metadata.finalizers?.length) return { ...whenTakenUp, evidence: quote(events?.at(-1)) };
  const message = "has no address, and no controller has taken it up";
  return finding("NoAddress", object, message, { awaitReport: CONTROLLER_SPEAKS_WITHIN });
}

export function judgeService(service: KubeObject, context: Context): Finding {
  if (textAt(service, "spec", "type") !== "LoadBalancer") return finding("Exists", service, "exists", { final: true });
  return judgeAddress(service, context, finding("Provisioning", service, "waits for its load balancer"));
}

export function judgeIngress(ingress: KubeObject, context: Context): Finding {
  const awaitReport = context.changed ? INGRESS_ADDRESS_WITHIN : CONTROLLER_SPEAKS_WITHIN;
  return judgeAddress(ingress, context, finding("NoAddress", ingress, "has no address", { awaitReport }));
}
