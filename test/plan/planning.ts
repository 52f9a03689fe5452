import { formatRef } from "../../src/core/identity.ts";
import { formatStage } from "../../src/core/stage.ts";
import { toDesiredObjects } from "../../src/plan/desired/objects.ts";
import { BUILT_IN_KINDS } from "../../src/plan/offline.ts";
import { planSync } from "../../src/plan/planner.ts";
import { object } from "../support/objects.ts";
import { createView } from "../support/view.ts";

export const APP = { name: "shop", namespace: "shop" };

/** An object's origin is its name, so that it does not depend on the order of the list. */
export function declared(objects) {
  const manifests = objects.map((each) => ({ object: each, origin: { file: `${each.metadata.name}.yaml` } }));
  return toDesiredObjects(manifests, APP.namespace, BUILT_IN_KINDS);
}

export function planOf(objects, { live = [], strictOrder = false, pruneCandidates = [] } = {}) {
  const view = createView(declared(live).map((each) => each.object));
  return planSync({ app: APP, declared: declared(objects), view, pruneCandidates, strictOrder });
}

function stepOf(plan, name) {
  const step = plan.steps.find(({ ref }) => ref && formatRef(ref) === name);
  if (!step) throw new Error(`The plan has no step for ${name}`);
  return step;
}

export function stageOf(plan, name) {
  return formatStage(stepOf(plan, name).stage);
}

/** The ids of all the steps that this one waits for, however indirectly. */
export function upstreamOf(plan, id) {
  const after = new Map(plan.steps.map((step) => [step.id, step.after.map(({ on }) => on)]));
  const reached = new Set(after.get(id));
  for (const each of reached) for (const on of after.get(each)) reached.add(on);
  return reached;
}

export function waitsFor(plan, name, other) {
  return upstreamOf(plan, stepOf(plan, name).id).has(stepOf(plan, other).id);
}

export function movesOf(plan) {
  return plan.moves.map(({ ref, to }) => `${formatRef(ref)} to ${formatStage(to)}`).sort();
}

export function reading(secret, key = undefined, optional = undefined) {
  const env = [{ name: "VALUE", valueFrom: { secretKeyRef: { name: secret, key, optional } } }];
  return { container: key ? { env } : { envFrom: [{ secretRef: { name: secret, optional } }] } };
}

export function service(name) {
  return object("v1", "Service", name, { spec: { selector: { app: name } } });
}

/** Asked about the creation of these core resources, and served by the Service `backend`. */
export function webhook(name, resources, backend, fields = {}) {
  const rules = [{ apiGroups: [""], operations: ["CREATE"], resources }];
  const clientConfig = { service: { name: backend, namespace: APP.namespace } };
  const webhooks = [{ name: `${name}.example.com`, rules, clientConfig, ...fields }];
  return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, { webhooks });
}
