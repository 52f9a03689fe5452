import { expect, test } from "vitest";
import { manifestsOf } from "../../../src/index.ts";
import { createConcealer } from "../../../src/preview/live/concealment.ts";
import { findDrift } from "../../../src/preview/live/drift.ts";
import { completeFindings } from "../../../src/preview/live/findings.ts";
import { classifyRejection, toRejectionId } from "../../../src/preview/live/rejections.ts";
import { findShortfalls } from "../../../src/preview/live/shortfalls.ts";
import { getObjectUsage, needsSurge } from "../../../src/preview/live/usage.ts";
import type { ApplicationPreview } from "../../../src/preview/report.ts";
import { claim, configMap, deployment, object, withMetadata } from "../../support/objects.ts";

const asking = (requests: object, limits?: object) => ({ resources: { requests, limits } });
const RANGE = object("v1", "LimitRange", "defaults", {
  spec: { limits: [{ type: "Container", defaultRequest: { cpu: "2" } }] },
});
const sidecar = { name: "proxy", restartPolicy: "Always", ...asking({ cpu: "1" }) };
const SET = {
  ...deployment("db", {}, { replicas: 2, volumeClaimTemplates: [claim("data", "fast")] }),
  kind: "StatefulSet",
};

test.each([
  ["each replica", deployment("web", { container: asking({ cpu: "500m" }) }, { replicas: 3 }), { cpu: 1.5, pods: 3 }],
  [
    "a limit as the request",
    deployment("web", { container: asking({}, { cpu: "1" }) }),
    { "requests.cpu": 1, "limits.cpu": 1 },
  ],
  ["a LimitRange's default", deployment("web"), { "requests.cpu": 2, "count/things.apps": 1 }],
  [
    "the largest init container",
    deployment("web", { initContainers: [asking({ cpu: "5" }), asking({ cpu: "3" })] }),
    { cpu: 5 },
  ],
  ["a sidecar", deployment("web", { initContainers: [sidecar] }), { cpu: 3 }],
  [
    "a StatefulSet's claims",
    SET,
    { persistentvolumeclaims: 2, "fast.storageclass.storage.k8s.io/requests.storage": 2 ** 31 },
  ],
  [
    "node ports",
    object("v1", "Service", "web", { spec: { type: "NodePort", ports: [{}, {}] } }),
    { "services.nodeports": 2 },
  ],
])("a quota counts %s", (_, given, expected) =>
  expect(getObjectUsage(given, "things", [RANGE])).toMatchObject(expected),
);

test.each([
  [{ replicas: 3 }, true],
  [{ replicas: 4 }, false],
  [{ strategy: { type: "Recreate" } }, false],
  [{ strategy: { rollingUpdate: { maxUnavailable: 1 } } }, false],
  [{ strategy: { rollingUpdate: { maxSurge: 0 } } }, false],
])("a rollout with %j needs a spare pod: %s", (spec, expected) =>
  expect(needsSurge(deployment("web", {}, spec))).toBe(expected),
);

const demand = (added: number, freed = 0, surge = 0) => ({
  added: { cpu: added },
  freed: { cpu: freed },
  surges: surge ? [{ ref: { group: "apps", kind: "Deployment", name: "web" }, pod: { cpu: surge } }] : [],
});

test.each([
  ["what is left", [demand(1)], []],
  ["more", [demand(1.5)], [true]],
  ["more, with another app", [demand(0.6), demand(0.6)], [true]],
  ["nothing, beside an app that asks too much", [demand(0), demand(3)], []],
  ["what another app gives up", [demand(2), demand(-1)], []],
  ["what a prune frees", [demand(2, 1)], [false]],
  ["a spare pod", [demand(0, 0, 2)], [true]],
])("with 1 CPU left, asking for %s", (_, all, expected) => {
  const quota = object("v1", "ResourceQuota", "team", { spec: { hard: { cpu: "3" } }, status: { used: { cpu: "2" } } });
  expect(findShortfalls(quota, all[0], all).map(({ isCertain }) => isCertain)).toEqual(expected);
});

test.each([
  [400, 'admission webhook "a.example.com" denied the request: owner not found', "admission"],
  [400, 'admission webhook "a.example.com" does not support dry run', "unavailable"],
  [500, 'failed calling webhook "a.example.com": service not found', "unavailable"],
  [403, 'User "ann" cannot patch resource "secrets"', "forbidden"],
  [403, "exceeded quota: team, requested: pods=1", "quota"],
  [403, "failed quota: team: must specify cpu", "admission"],
  [403, 'serviceaccount "web" not found', "pending"],
  [404, 'namespaces "shop" not found', "no-namespace"],
  [422, "spec.replicas: Invalid value", "invalid"],
])("%i %s is %s", (status, message, expected) => expect(classifyRejection({ status, message })).toBe(expected));

test("two refusals are the same whatever name was generated", () => {
  expect(toRejectionId({ message: 'jobs "a-x7k2p" is forbidden: no' })).toBe(
    toRejectionId({ message: 'jobs "a-9zzzz" is forbidden: no' }),
  );
});

test.each([
  ["an edit", "kubectl-edit", ["x", "1", "1"], true],
  ["an edit of a field that the branch changes", "kubectl-edit", ["x", "1", "2"], true],
  ["an edit that the branch declares", "kubectl-edit", ["x", "1", "x"], false],
  ["the branch's own change", "kubectl-edit", ["1", "1", "2"], false],
  ["another revision's value", "argocd-controller", ["x", "1", "1"], true],
  ["a value that is drawn anew", "argocd-controller", ["x", "y", "z"], false],
])("drift: %s", (_, manager, values, isDrift) => {
  const [before, base, head] = values.map((a) => configMap("one", { a }));
  const live = withMetadata({ managedFields: [{ manager, fieldsV1: { "f:data": { ".": {}, "f:a": {} } } }] }, before);
  expect(findDrift(live, { before, after: base }, { before, after: head }, false)).toEqual(
    isDrift ? [{ path: "data.a", manager }] : [],
  );
});

test("what a render has only with the cluster is hidden, however short", () => {
  const [live, offline] = [
    { a: "x", b: "same", zq: 7 },
    { a: "", b: "same" },
  ].map((data) => manifestsOf([configMap("one", data)]));
  expect(createConcealer(live, offline).conceal(live[0].object.data)).toEqual({
    a: "[redacted]",
    b: "same",
    "[redacted]": "[redacted]",
  });
});

test("a quota's finding is concealed as the others are", () => {
  const named = (name: string) => [
    { object: { apiVersion: "v1", kind: "Pod", metadata: { name } }, origin: { file: "a" } },
  ];
  const { redact } = createConcealer(named("planted-name"), named("web"));
  const finding = (type: "quota" | "drift") => ({ type, severity: "warning", message: "Pod/planted-name" }) as const;
  const preview = { findings: [finding("drift")] } as unknown as ApplicationPreview;
  const { findings } = completeFindings(preview, [finding("quota")], redact);
  expect(findings.map(({ message }) => message)).toEqual(["Pod/[redacted]", "Pod/[redacted]"]);
});
