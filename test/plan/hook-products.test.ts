import { expect, test } from "vitest";
import { findHookProducts } from "../../src/plan/hazards/hook-products.ts";
import * as make from "../support/objects.ts";
import { declared } from "./planning.ts";

const { annotated, configMap, deployment, grant, hook, inWave, job, mounting, object, rules, withMetadata } = make;

const mountsSecret = (secretName: string) => mounting({ secret: { secretName } });
const WEB = deployment("web", mountsSecret("tls"));
const NAMES_IT = { container: { args: ["create", "--secret-name=tls"] } };
const ACCOUNT = { kind: "ServiceAccount", name: "maker" };
const CREATES = grant("maker", ACCOUNT, rules(["create"], ["secrets"]));
const SERVICE = object("v1", "Service", "tls");

const early = (options = {}) => hook("PreSync", job("maker", { serviceAccountName: "maker", ...options }));
const helm = (events: string) => annotated({ "helm.sh/hook": events }, job("maker", NAMES_IT));
const boundTo = (name: string) => ({ ...CREATES[1], roleRef: { kind: "ClusterRole", name } });
const productsOf = (all) => [...findHookProducts(all).keys()].map((key) => key.replace(/:.*\//, "/"));

test.each([
  ["names it in an argument", [early(NAMES_IT)]],
  ["names it in a command", [early({ container: { command: ["sh", "-c", "kubectl create secret generic 'tls'"] } })]],
  ["names it in a variable", [early({ container: { env: [{ name: "OUT", value: "tls" }] } })]],
  ["names it in a script", [early(mounting({ configMap: { name: "run" } })), configMap("run", { sh: "make tls" })]],
  ["may create Secrets", [early(), ...CREATES]],
  ["may do anything", [early(), ...grant("maker", ACCOUNT, [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }])]],
  ["has the role edit", [early(), boundTo("edit")]],
  ["names it as a Service is named, and may create it", [early(NAMES_IT), SERVICE, ...CREATES]],
  ["is a Pod of the same wave", [hook("Sync", make.task("maker", NAMES_IT))]],
  ["is Helm's pre-install", [helm("pre-install")]],
  ["is Helm's pre-upgrade", [helm("post-install, pre-upgrade")]],
])("a hook may make a Secret if it %s", (_, objects) => {
  expect(productsOf(declared([WEB, ...objects]))).toEqual(["Secret/tls"]);
});

test.each([
  ["gives no sign", [early({ container: { args: ["migrate"] } })]],
  ["has the name within a longer one", [early({ container: { args: ["--tls", "tls-old", "my_tls", "tls.crt"] } })]],
  ["names a Service", [early(NAMES_IT), SERVICE]],
  ["names it from another namespace", [withMetadata({ namespace: "other" }, early(NAMES_IT))]],
  ["needs it too", [early({ container: { envFrom: [{ secretRef: { name: "tls" } }] } }), ...CREATES]],
  ["may only read Secrets", [early(), ...grant("maker", ACCOUNT, rules(["get"], ["secrets"]))]],
  ["may create only ConfigMaps", [early(), ...grant("maker", ACCOUNT, rules(["create"], ["configmaps"]))]],
  ["may create only another", [early(), ...grant("maker", ACCOUNT, rules(["create"], ["secrets"], ["other"]))]],
  ["has the role view", [early(), boundTo("view")]],
  ["runs as another account", [early({ serviceAccountName: "other" }), ...CREATES]],
  ["is in a later wave", [inWave(1, hook("Sync", job("maker", NAMES_IT)))]],
  ["runs afterwards", [helm("post-install")]],
  ["is a test", [helm("test")]],
  ["is skipped", [hook("Skip", helm("pre-install"))]],
  ["is a plain Job", [job("maker", NAMES_IT)]],
  ["names a declared one", [early(NAMES_IT), make.secret("tls")]],
])("a hook makes no Secret if it %s", (_, objects) => {
  expect(productsOf(declared([WEB, ...objects]))).toEqual([]);
});

test("a hook that names its Secret is no excuse for another", () => {
  const objects = [WEB, deployment("api", mountsSecret("tsl")), early(NAMES_IT), ...CREATES];
  expect(productsOf(declared(objects))).toEqual(["Secret/tls"]);
});

test("a hook may make a ConfigMap", () => {
  const objects = [deployment("web", mounting({ configMap: { name: "tls" } })), early(NAMES_IT)];
  expect(productsOf(declared(objects))).toEqual(["ConfigMap/tls"]);
});

test("a hook that is not due counts, and one that is excluded does not", () => {
  const [web, maker] = declared([WEB, helm("pre-install")]);
  const idle = { ...maker, placement: { ...maker.placement, phases: [] } };
  expect(productsOf([web, idle])).toEqual(["Secret/tls"]);
  expect(productsOf([web, { ...idle, excludedBy: "resource.exclusions" }])).toEqual([]);
});
