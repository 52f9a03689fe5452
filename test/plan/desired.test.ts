import { describe, expect, test } from "vitest";
import { parseManifests } from "../../src/index.ts";
import { computeFingerprint, withControllerFields } from "../../src/plan/apply/controller-fields.ts";
import { parsePlacement } from "../../src/plan/desired/annotations.ts";
import { toDesiredObjects } from "../../src/plan/desired/objects.ts";
import { isFinalRejection } from "../../src/plan/hazards/preflight.ts";
import { BUILT_IN_KINDS } from "../../src/plan/offline.ts";
import * as make from "../support/objects.ts";
import { declared, webhook } from "./planning.ts";

const { annotated, configMap, deployment, lease, object, secret, withMetadata } = make;

test.each([
  [{}, { phases: ["Sync"], wave: 0, hook: false }],
  [{ "argocd.argoproj.io/sync-wave": " -2 ", "helm.sh/hook-weight": "5" }, { wave: -2 }],
  [{ "helm.sh/hook-weight": "5" }, { wave: 5, hook: false }],
  [
    { "argocd.argoproj.io/hook": "PreSync, PostSync" },
    { phases: ["PreSync", "PostSync"], deletePolicies: ["BeforeHookCreation"] },
  ],
  [{ "argocd.argoproj.io/hook": "Skip" }, { phases: [] }],
  [
    { "helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded" },
    { phases: ["PreSync"], deletePolicies: ["HookSucceeded"] },
  ],
  [{ "helm.sh/hook": "pre-install", "argocd.argoproj.io/hook": "PostSync" }, { phases: ["PostSync"] }],
  [{ "helm.sh/hook": "crd-install" }, { phases: ["Sync"], hook: false }],
  [{ "helm.sh/hook": "test" }, { phases: [] }],
])("the annotations %j place an object", (annotations, expected) => {
  expect(parsePlacement(annotated(annotations, configMap("a")))).toMatchObject(expected);
});

const HEAD = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";

test.each([
  [`${HEAD}  annotations:\n    argocd.argoproj.io/sync-wave: one\n`, /app.yaml:6: .*whole number/],
  [`${HEAD}  annotations:\n    argocd.argoproj.io/hook: presync\n`, /app.yaml:6: .*PreSync/],
  [`${HEAD}  annotations:\n    fairlead.dev/grace: "30"\n`, /app.yaml:6: .*duration/],
  [`${HEAD}stringData:\n  pin: 918273\n`, /^app.yaml:6: Secret\/a: stringData.pin is not text: put it in quotes$/],
  [`${HEAD}---\n${HEAD}  namespace: shop\n`, /app.yaml:6: Secret\/a is already declared at app.yaml:1/],
  [HEAD.replace("name", "generateName"), /app.yaml:4: .*only a hook/],
])("bad input is named with its line: case %#", (text, message) => {
  expect(() => toDesiredObjects(parseManifests(text, "app.yaml"), "shop", BUILT_IN_KINDS)).toThrow(message);
});

test("an object is put in its namespace or in none, without what the server sets", () => {
  const saved = withMetadata({ uid: "1", resourceVersion: "2", managedFields: [] }, secret("a", { key: "é" }));
  const [first, second] = declared([saved, withMetadata({ namespace: "shop" }, make.storageClass("fast"))]);
  expect(first.object).toEqual({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "a", namespace: "shop" },
    data: { key: "w6k=" },
  });
  expect(second.object.metadata).toEqual({ name: "fast" });
});

describe("an update", () => {
  const at = (resourceVersion, target) => withMetadata({ resourceVersion }, target);
  const bundled = (caBundle) => webhook("policy", ["pods"], "gate", { clientConfig: { caBundle } });
  const role = (rules) => object("rbac.authorization.k8s.io/v1", "ClusterRole", "all", { aggregationRule: {}, rules });

  test.each([
    ["a Lease's holder", lease("l", { holderIdentity: "" }), lease("l", { holderIdentity: "pod-a" }), false],
    ["a released Lease", lease("l", { holderIdentity: "first" }), lease("l"), false],
    ["autoscaled replicas", deployment("web", {}, { replicas: 1 }), deployment("web", {}, { replicas: 7 }), true],
    [
      "replicas that left the manifest for an autoscaler",
      deployment("web"),
      deployment("web", {}, { replicas: 7 }),
      true,
    ],
    ["an injected CA bundle", bundled("Cg=="), bundled("cmVhbA=="), false],
    ["aggregated rules", role([]), role([{ verbs: ["get"] }]), false],
  ])("keeps %s", (_, desired, live, autoscaled) => {
    expect(withControllerFields(desired, at("7", live), autoscaled)).toEqual(live);
  });

  test.each([
    ["replicas with no autoscaler", deployment("web", {}, { replicas: 1 }), deployment("web", {}, { replicas: 7 })],
    ["a CA bundle of the user's", bundled("bmV3"), bundled("b2xk")],
  ])("sets %s", (_, desired, live) => {
    expect(withControllerFields(desired, at("7", live), false)).toEqual(desired);
  });

  test("a fingerprint moves with what an apply can change, and with nothing else", () => {
    const live = configMap("a", { key: "1" });
    expect(computeFingerprint({ ...at("9", live), status: { seen: true } })).toBe(computeFingerprint(live));
    expect(computeFingerprint(configMap("a", { key: "2" }))).not.toBe(computeFingerprint(live));
    expect(computeFingerprint(annotated({ note: "x" }, live))).not.toBe(computeFingerprint(live));
  });
});

const widget = make.widget("example.com", "one");

test.each([
  [422, "field is immutable", deployment("web"), [configMap("a")], true],
  [
    500,
    "failed to create typed patch object: .spec.replica: field not declared in schema",
    deployment("web"),
    [],
    true,
  ],
  [422, "spec.size: Invalid value", widget, [], true],
  [422, "spec.size: Invalid value", widget, [make.widgetDefinition("example.com")], false],
  [403, 'User "ci" cannot patch resource "secrets"', secret("a"), [configMap("a")], true],
  [403, "exceeded quota: team", secret("a"), [], false],
  [403, 'violates PodSecurity "baseline:latest"', make.pod("a"), [configMap("a")], true],
  [403, 'violates PodSecurity "baseline:latest"', make.pod("a"), [make.namespace("shop")], false],
  [404, 'namespaces "other" not found', secret("a"), [], false],
  [500, 'failed calling webhook "policy"', secret("a"), [], false],
  [400, 'admission webhook "policy" denied the request', secret("a"), [], true],
  [400, 'admission webhook "policy" denied the request', secret("a"), [configMap("a")], false],
])("whether a dry run's %i (%s) is final: case %#", (status, message, subject, others, expected) => {
  const changing = declared([subject, ...others]);
  expect(isFinalRejection({ status, message }, changing[0], changing)).toBe(expected);
});
