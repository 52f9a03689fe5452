import { expect } from "vitest";
import { formatRef, type KubeObject, manifestsOf, type PlanOptions } from "../../src/index.ts";
import type { TestApp } from "../support/app.ts";
import { annotated, deployment, object, withMetadata } from "../support/objects.ts";

function optionsFor(app: TestApp, objects: readonly object[], options: Partial<PlanOptions>) {
  return { name: app.name, namespace: app.namespace, manifests: manifestsOf(objects), ...options };
}

export function diffOf(app: TestApp, objects: readonly object[], options: Partial<PlanOptions> = {}) {
  return app.client.diff(optionsFor(app, objects, options));
}

/** As in `["update ConfigMap/settings"]`. */
export async function changesOf(...args: Parameters<typeof diffOf>) {
  return (await diffOf(...args)).map(({ action, ref }) => `${action} ${formatRef(ref)}`).sort();
}

export async function hazardsOf(app: TestApp, objects: readonly object[], options: Partial<PlanOptions> = {}) {
  return (await app.client.plan(optionsFor(app, objects, options))).hazards.map(({ message }) => message);
}

/** The error of a call that must stop before it writes. */
export function refusal(call: Promise<unknown>) {
  return call.then(
    (result) => expect.fail(`It was not refused: ${JSON.stringify(result)}`),
    (error) => error,
  );
}

export function warningsOf(app: TestApp) {
  return app.events.flatMap((event) => (event.type === "warning" ? event.message : []));
}

export async function uidOf(app: TestApp, id: string) {
  return (await app.get(id))?.metadata.uid;
}

/** Without the two that Kubernetes puts in every namespace. */
export async function namesOf(app: TestApp, kind: string) {
  const names = (await app.list(kind)).map(({ metadata }) => metadata.name);
  return names.filter((name) => name !== "kube-root-ca.crt" && name !== "default").sort();
}

export function withOptions(options: string, target: KubeObject) {
  return annotated({ "argocd.argoproj.io/sync-options": options }, target);
}

export function held(target: KubeObject) {
  return withMetadata({ finalizers: ["example.com/hold"] }, target);
}

export function frozen(name: string, data: object) {
  return object("v1", "ConfigMap", name, { data, immutable: true });
}

export function statefulSet(name: string, storage: string, spec: object = {}) {
  const request = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } };
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: request }];
  return object("apps/v1", "StatefulSet", name, { spec: { ...deployment(name).spec, volumeClaimTemplates, ...spec } });
}

/** Changes an object under the name of another field manager. */
export async function editAs(app: TestApp, fieldManager: string, id: string, patch: object) {
  const [kind, name] = id.split("/");
  const api = (await app.admin.readCatalog()).findByName(kind) ?? expect.fail(`${kind} is not served`);
  await app.admin.patch({ api, name, namespace: app.namespace }, "merge", patch, { fieldManager });
}
