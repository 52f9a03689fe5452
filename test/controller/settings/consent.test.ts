import { expect, test } from "vitest";
import { IN_CLUSTER } from "../../../src/argo/api/names.ts";
import { makeRef } from "../../../src/core/identity.ts";
import { withMetadata } from "../../support/objects.ts";
import { project, resolved, typedSecret } from "./fixtures.ts";

const EVERY = { clusterResourceWhitelist: [{ group: "*", kind: "*" }] };

test.for<[object, string | undefined, string[]]>([
  [{}, undefined, []],
  [EVERY, undefined, ["*"]],
  [{ ...EVERY, clusterResourceBlacklist: [{ group: "", kind: "Node" }] }, undefined, []],
  [{ clusterResourceWhitelist: [{ group: "*", kind: "*", name: "shop-*" }] }, undefined, []],
  [{ clusterResourceWhitelist: [{ group: "", kind: "*" }] }, undefined, []],
  [{}, "Lease, Endpoints", ["Lease", "Endpoints"]],
  [EVERY, "", []],
])("the project %j with the annotation %j consents to %j", async ([spec, consent, kinds]) => {
  const annotations = consent === undefined ? {} : { "fairlead.dev/allow-include": consent };
  expect((await resolved([withMetadata({ annotations }, project(spec))])).includableKinds).toEqual(kinds);
});

const own = (name: string, fields: object) => typedSecret("cluster", name, { server: IN_CLUSTER, ...fields });

test.for<[string, object[], boolean]>([
  ["another project's Secret", [{ project: "other", namespaces: "web" }], false],
  ["the narrower of two others'", [{ project: "one" }, { project: "two", namespaces: "web" }], false],
  ["a shared Secret beside another project's", [{ project: "other" }, { namespaces: "web" }], false],
  ["its own Secret", [{ project: "other", namespaces: "web" }, { project: "shop" }], true],
])("on the controller's cluster, a project is held to %s", async ([, secrets, isOpen]) => {
  const { forbids } = await resolved([project(EVERY), ...secrets.map((each, index) => own(`own-${index}`, each))]);
  expect(forbids(makeRef("ConfigMap", "one", "web"))).toBeUndefined();
  const outside = [makeRef("ConfigMap", "one", "kube-system"), makeRef("Namespace", "one")];
  expect(outside.map((ref) => forbids(ref) === undefined)).toEqual([isOpen, isOpen]);
});

test("another project's Secret does not allow the controller's cluster", async () => {
  const objects = [project({ destinations: [] }), own("own", { project: "other" })];
  await expect(resolved(objects)).rejects.toThrow("does not allow");
});
