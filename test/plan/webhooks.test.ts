import { expect, test } from "vitest";
import { configMap, deployment, inWave, job, object, rules, secret } from "../support/objects.ts";
import { planOf, reading, service, waitsFor, webhook } from "./planning.ts";

const CONFIGURATION = "ValidatingWebhookConfiguration/policy";
const backend = [service("gate"), deployment("gate", reading("tls")), secret("tls")];
const later = (objects) => objects.map((each) => inWave(1, each));

test("the backend and its needs go first, then the configuration, then what it matches", () => {
  const plan = planOf([
    webhook("policy", ["pods", "secrets"], "gate"),
    ...backend,
    deployment("web"),
    secret("db"),
    configMap("free"),
  ]);
  expect(waitsFor(plan, CONFIGURATION, "Deployment/gate")).toBe(true);
  expect(waitsFor(plan, CONFIGURATION, "Secret/tls")).toBe(true);
  expect(waitsFor(plan, "Deployment/web", CONFIGURATION)).toBe(true);
  expect(waitsFor(plan, "Secret/db", CONFIGURATION)).toBe(true);
  expect(waitsFor(plan, "ConfigMap/free", CONFIGURATION)).toBe(false);
});

test("two webhooks that match each other's pods make no cycle", () => {
  const plan = planOf([
    webhook("a", ["pods"], "a"),
    webhook("b", ["pods"], "b"),
    ...["a", "b"].flatMap((name) => [service(name), deployment(name)]),
  ]);
  expect(waitsFor(plan, "Deployment/b", "Deployment/a")).toBe(true);
  expect(waitsFor(plan, "Deployment/a", "Deployment/b")).toBe(false);
});

test("a backend that writes its own configuration is not kept waiting for it", () => {
  const granted = rules(["update"], ["validatingwebhookconfigurations.admissionregistration.k8s.io"]);
  const role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "gate", { rules: granted });
  const plan = planOf([webhook("policy", ["configmaps"], "gate"), ...backend, role, configMap("checked")]);
  expect(waitsFor(plan, CONFIGURATION, "Deployment/gate")).toBe(false);
  expect(waitsFor(plan, "ConfigMap/checked", "Deployment/gate")).toBe(true);
});

test("in its backend's later wave, what a webhook matches waits for the backend", () => {
  const plan = planOf([webhook("policy", ["configmaps"], "gate"), ...later([...backend, configMap("checked")])]);
  expect(waitsFor(plan, "ConfigMap/checked", "Deployment/gate")).toBe(true);
});

const stuck = (fields) => [
  inWave(-1, webhook("policy", ["configmaps"], "gate", fields)),
  configMap("checked"),
  ...later(backend),
];

test.each([
  ["an object that it matches comes before its backend", stuck(), [], /ConfigMap\/checked .* must pass the webhook/],
  [
    "it blocks its later backend's own pods",
    [webhook("policy", ["pods"], "gate"), ...later(backend)],
    [],
    /cannot start without its pods/,
  ],
  [
    "it is live and its backend is gone",
    [webhook("policy", ["pods"], "gate"), ...backend],
    [webhook("policy", ["pods"], "gate")],
    /delete the live/,
  ],
  [
    "a move would slip past it",
    [
      inWave(-1, deployment("web", reading("db"))),
      webhook("policy", ["secrets"], "gate"),
      ...backend,
      inWave(1, secret("db")),
    ],
    [],
    /slip it past the webhook policy.example.com/,
  ],
])("the plan is refused when %s", (_, objects, live, message) => {
  expect(() => planOf(objects, { live })).toThrow(message);
});

test.each([
  ["it may be ignored", stuck({ failurePolicy: "Ignore" }), []],
  ["it selects other namespaces", stuck({ namespaceSelector: { matchLabels: { team: "other" } } }), []],
  [
    "it selects other objects",
    stuck({ objectSelector: { matchExpressions: [{ key: "checked", operator: "Exists" }] } }),
    [],
  ],
  ["an expression decides whether it is asked", stuck({ matchConditions: [{ name: "x", expression: "false" }] }), []],
  ["its backend is live", stuck(), backend],
])("the same order is accepted when %s", (_, objects, live) => {
  expect(planOf(objects, { live }).moves).toEqual([]);
});

test("what a backend may need, though it names none of it, is not held behind the backend", () => {
  const gate = deployment("gate", { container: { args: ["--cache=redis:6379"], ...reading("tls").container } });
  const plan = planOf([
    webhook("policy", ["pods"], "gate"),
    service("gate"),
    gate,
    job("certgen"),
    service("redis"),
    deployment("redis"),
    deployment("web"),
  ]);
  const held = ["Job/certgen", "Deployment/redis", "Deployment/web"].filter((name) =>
    waitsFor(plan, name, "Deployment/gate"),
  );
  expect(held).toEqual(["Deployment/web"]);
});

test("a live webhook's backend may be renamed", () => {
  const live = [webhook("policy", ["pods"], "gate"), service("gate")];
  expect(planOf([...live, deployment("gate")], { live }).moves).toEqual([]);
});
