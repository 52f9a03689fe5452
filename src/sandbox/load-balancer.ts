import type { Cluster, Endpoint } from "../cluster/cluster.ts";
import { listAt, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { INGRESS_CLASSES, INGRESSES, SERVICES } from "./apis.ts";
import { type Notice, normal, warning } from "./notice.ts";
import { type Conduct, conductOf } from "./providers.ts";
import { addressOf, reconcileEach, type Simulation } from "./reconcile.ts";
import type { Recorder } from "./recorder.ts";
import { BALANCER_BACK_OFF, delayAfter, NEVER } from "./timing.ts";

/** On loopback, and apart from the address at which the user's own servers listen. */
const ADDRESS = "127.78.0.1";
const CAUSE = "the simulated load balancer is failing";

interface Front {
  readonly api: Endpoint;
  readonly component: string;
  readonly conductFor: (object: KubeObject, cluster: Cluster) => Promise<Conduct>;
  readonly success: readonly Notice[];
  readonly failure: readonly Notice[];
}

const ENSURING = normal("EnsuringLoadBalancer", "Ensuring load balancer");

const SERVICE: Front = {
  api: SERVICES,
  component: "service-controller",
  async conductFor(service) {
    if (textAt(service, "spec", "type") !== "LoadBalancer") return "absent";
    return conductOf(textAt(service, "spec", "loadBalancerClass") ?? "");
  },
  success: [ENSURING, normal("EnsuredLoadBalancer", "Ensured load balancer")],
  failure: [
    ENSURING,
    warning("SyncLoadBalancerFailed", `Error syncing load balancer: failed to ensure load balancer: ${CAUSE}`),
  ],
};

const INGRESS: Front = {
  api: INGRESSES,
  component: "sandbox-ingress-controller",
  /** A class that the sandbox lacks is still served: the real cluster usually has it, and the app does not declare it. */
  async conductFor(ingress, cluster) {
    const name = textAt(ingress, "spec", "ingressClassName");
    if (!name) return conductOf(ingress.metadata.annotations?.["kubernetes.io/ingress.class"] ?? "");
    return conductOf(textAt(await cluster.get({ api: INGRESS_CLASSES, name }), "spec", "controller") ?? name);
  },
  success: [normal("Sync", "Scheduled for sync")],
  failure: [warning("Sync", `Error syncing load balancer: ${CAUSE}`)],
};

/** Gives LoadBalancer Services and Ingresses an address. Nothing listens there. */
export function startLoadBalancer(simulation: Simulation, recorder: Recorder): void {
  const { cluster, backoffScale } = simulation;
  for (const { api, component, conductFor, success, failure } of [SERVICE, INGRESS]) {
    reconcileEach(simulation, { api }, (first) => {
      const journal = recorder.journalOf(first, { component });
      let failures = 0;
      return async (object) => {
        if (object.metadata.deletionTimestamp || listAt(object, "status", "loadBalancer", "ingress").length > 0)
          return NEVER;
        const conduct = await conductFor(object, cluster);
        if (conduct === "absent") return NEVER;
        if (conduct === "fails") {
          journal(...failure);
          return Date.now() + delayAfter(++failures, BALANCER_BACK_OFF) * backoffScale;
        }
        const patch = {
          metadata: { uid: object.metadata.uid },
          status: { loadBalancer: { ingress: [{ ip: ADDRESS }] } },
        };
        await cluster.patch(addressOf(api, object), "merge", patch, { subresource: "status", fieldManager: component });
        journal(...success);
        return NEVER;
      };
    });
  }
}
