/** What a branch is blamed for, and warned of. */
import { expect, test } from "vitest";
import { toKey, toRef } from "../../src/core/identity.ts";
import { formatPreviewHeadline } from "../../src/fronts/cli/render/preview/summary.ts";
import { toDesiredObjects } from "../../src/plan/desired/objects.ts";
import { BUILT_IN_KINDS } from "../../src/plan/offline.ts";
import { findAbsentReferences } from "../../src/preview/live/references.ts";
import { readWrittenSecrets } from "../../src/preview/secret-files.ts";
import { isBroken } from "../../src/preview/unrendered.ts";
import { configMap, deployment, object, secret, withMetadata } from "../support/objects.ts";
import { app, findingsOf, preview } from "./branch.ts";

const reading = (key: string) =>
  deployment("web", { container: { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "db", key } } }] } });
const inShop = { destination: { name: "in-cluster", namespace: "shop" } };
const project = (namespace: string) =>
  object("argoproj.io/v1alpha1", "AppProject", "team", {
    spec: { sourceRepos: ["*"], destinations: [{ server: "*", namespace }] },
  });
const base = {
  "apps.yaml": [app("web", undefined, inShop), app("db", undefined, inShop)],
  "web/web.yaml": reading("password"),
  "db/all.yaml": [secret("db", { password: "a" }), configMap("a")],
};

test("a key that another app's Secret lacks is a failure", async () => {
  expect(findingsOf(await preview(base, { "web/web.yaml": reading("passwd") }))).toEqual([
    "web missing-reference: Deployment/web reads Secret/db, which has no key passwd.",
  ]);
});

test("a prune warns of an app beside it that cannot be rendered", async () => {
  const report = await preview(
    { ...base, "web/kustomization.yaml": "resources: [db.yaml]" },
    { "db/all.yaml": configMap("a") },
  );
  expect(findingsOf(report, "warning")).toEqual([expect.stringContaining("Secret/db may still be used by web")]);
});

test("an app that its project rules out neither moves nor changes, and an undeclared project is not assumed", async () => {
  const apps = (name: string) => [
    app("web", undefined, { ...inShop, project: "team" }),
    app("db", undefined, { ...inShop, project: name }),
  ];
  const report = await preview(
    { ...base, "apps.yaml": apps("team"), "project.yaml": project("*") },
    { "apps.yaml": apps("taem"), "project.yaml": project("other") },
  );
  expect(report.applications.map((each) => each.previousDestination)).toEqual([undefined, undefined]);
  expect(formatPreviewHeadline(report)).toBe("1 Application will fail. 1 Application: 1 changed.");
  expect(findingsOf(report, "warning")).toEqual([expect.stringContaining("db invalid: It is in the project taem")]);
  expect(report.assumptions.join()).not.toContain("taem");
});

test.for<[string, boolean, boolean]>([
  ["Error: parse error at (a/templates/b.yaml:5): missing value for if", false, true],
  ["nil pointer evaluating interface {}.x", true, true],
  ["nil pointer evaluating interface {}.x", false, false],
])("with made-up values, %s (the same on the base: %s)", ([message, isSame, expected]) => {
  expect(isBroken({ type: "needs-secrets", message }, isSame)).toBe(expected);
});

test("a reference is absent only if neither the cluster nor the change has it", () => {
  const declared = toDesiredObjects([{ object: reading("a"), origin: { file: "a" } }], "shop", BUILT_IN_KINDS);
  const db = withMetadata({ namespace: "shop" }, secret("db", {}));
  expect(findAbsentReferences(declared, { find: () => [] }, [])).toMatchObject([{ id: `absent ${toKey(toRef(db))}` }]);
  expect(findAbsentReferences(declared, { find: () => [] }, [db])).toEqual([]);
  expect(findAbsentReferences(declared, { find: () => [db] }, [])).toEqual([]);
});

test("the values of generators and the credentials of charts are known with no render", async () => {
  const files = {
    "a/kustomization.yaml": "secretGenerator: [{literals: [A=literal], envs: [b.env]}]",
    "a/b.env": "B=from-file",
    "c/values.yaml": "{dbPassword: of-chart, tlsSecret: a-name}",
  };
  const found = await readWrittenSecrets({ listFiles: () => Object.keys(files), read: async (file) => files[file] });
  expect(found).toEqual(expect.arrayContaining(["literal", "from-file", "of-chart"]));
  expect(found).not.toContain("a-name");
});
