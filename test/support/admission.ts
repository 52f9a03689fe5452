import { expect } from "vitest";
import type { KubeObject } from "../../src/index.ts";
import { eventually, type TestApp } from "./app.ts";
import { object, withMetadata } from "./objects.ts";

export function service(name: string, spec: object = {}) {
  return object("v1", "Service", name, { spec: { selector: { app: name }, ports: [{ port: 443 }], ...spec } });
}

/** A webhook behind `Service/policy` that fails closed. It sees only the test's namespace, and goes with the test. */
export function webhookOn(app: TestApp, resource: string) {
  const webhook = {
    name: "policy.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    timeoutSeconds: 1,
    clientConfig: { service: { name: "policy", namespace: app.namespace } },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": app.namespace } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: [resource] }],
  };
  app.afterwards(() => app.remove(`ValidatingWebhookConfiguration/${app.namespace}`));
  return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", app.namespace, {
    webhooks: [webhook],
  });
}

/** Waits until the API server, which reads its configurations from a cache, refuses this. Gives the refusal. */
export async function refusalOf(app: TestApp, target: KubeObject): Promise<string> {
  const api = (await app.admin.readCatalog()).findByName(target.kind) ?? expect.fail(`${target.kind} is not served`);
  const placed = withMetadata({ namespace: app.namespace }, target);
  return eventually(() =>
    app.admin.create(api, placed, { dryRun: true }).then(
      () => expect.fail(`${target.kind} is still admitted`),
      (error: Error) => error.message,
    ),
  );
}
