import { expect, test } from "vitest";
import { withField } from "../../src/core/json.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { findViolations } from "../../src/preview/validity.ts";
import { configMap, deployment, object } from "../support/objects.ts";

const web = deployment("web");
const withValue = (value: unknown) => deployment("web", { container: { env: [{ name: "A", value }] } });
const encoded = (a: string) => object("v1", "Secret", "s", { data: { a } });

// biome-ignore format: A table.
test.for<[string, KubeObject, string?]>([
  ["a valid workload", withValue("1")],
  ["a number for a variable", withValue(1), "spec.template.spec.containers.0.env.0.value"],
  ["other pod labels", withField(web, ["spec", "template", "metadata", "labels"], { a: "b" }), "spec.template.metadata.labels"],
  ["a word for replicas", withField(web, ["spec", "replicas"], "two"), "spec.replicas"],
  ["a version that has gone", { ...web, apiVersion: "apps/v1beta1" }, "apiVersion"],
  ["a beta that is served", object("resource.k8s.io/v1beta1", "DeviceClass", "a")],
  ["a custom beta", object("a.test/v1beta1", "Ingress", "A_b")],
  ["a bad name", configMap("Once_Job"), "metadata.name"],
  ["a role's name", object("rbac.authorization.k8s.io/v1", "Role", "system:A")],
  ["base64 in lines", encoded("YWJj\nZA==\n")],
  ["plain text as data", encoded("hunter2"), "data.a"],
])("%s", ([, given, path]) => {
  expect(findViolations(given).map((each) => each.path.join("."))).toEqual(path ? [path] : []);
});
