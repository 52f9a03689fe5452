/** The failures that a preview predicts, and whom it blames. */
import { describe, expect, test } from "vitest";
import {
  annotated,
  claim,
  configMap,
  deployment,
  hook,
  inWave,
  job,
  mounting,
  object,
  secret,
  withMetadata,
} from "../support/objects.ts";
import { app, chartOf, findingsOf, outline, preview } from "./branch.ts";

const KEEP = configMap("keep");
const reads = (key: string) => ({
  container: { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "db", key } } }] },
});
const selecting = (label: string) => deployment("web", {}, { selector: { matchLabels: { app: "web", label } } });
const project = (spec: object) =>
  object("argoproj.io/v1alpha1", "AppProject", "default", {
    spec: { sourceRepos: ["*"], destinations: [{ name: "*", namespace: "prod" }], ...spec },
  });
const inKubeSystem = withMetadata({ namespace: "kube-system" }, configMap("a"));
const needsKey = hook("PreSync", job("migrate", reads("new")));

const FAULTS = [
  [
    "an immutable field",
    [selecting("a")],
    [selecting("b")],
    /immutable-field: Deployment\/web cannot change spec.selector/,
  ],
  [
    "a smaller claim",
    [claim("data", "a", "2Gi")],
    [claim("data", "a", "1Gi")],
    /immutable-field.*storage.*prune-protected/,
  ],
  [
    "a Secret that is still read",
    [secret("db", { a: "" }), deployment("web", reads("a"))],
    [deployment("web", reads("a"))],
    /reads Secret\/db, which this change removes/,
  ],
  [
    "a key that is still read",
    [secret("db", { a: "" }), deployment("web", reads("a"))],
    [secret("db", { b: "" }), deployment("web", reads("a"))],
    /removes the key a/,
  ],
  [
    "a claim that is still mounted",
    [claim("data"), deployment("web", mounting({ persistentVolumeClaim: { claimName: "data" } }))],
    [deployment("web", mounting({ persistentVolumeClaim: { claimName: "data" } }))],
    /mounts PersistentVolumeClaim\/data/,
  ],
  ["a hook that needs a later update", [secret("db", { a: "" })], [secret("db", { new: "" }), needsKey], /deadlock/],
  [
    "an object that the project forbids",
    [KEEP],
    [KEEP, inKubeSystem],
    /forbidden: ConfigMap\/a in kube-system would be refused/,
  ],
  [
    "a wave that is no number",
    [KEEP],
    [annotated({ "argocd.argoproj.io/sync-wave": "one" }, KEEP)],
    /render-failed.*whole number/,
  ],
  ["no object at all", [KEEP], "# Nothing.\n", /allowEmpty/],
  ["YAML that is broken", [KEEP], "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [\n", /render-failed/],
] as const;
const FIXED = { "apps.yaml": [app("web"), project({})] };

describe.each(FAULTS)("%s", (_, before, after, finding) => {
  test("is predicted", async () => {
    const report = await preview({ ...FIXED, "web/all.yaml": before }, { "web/all.yaml": after });
    expect(findingsOf(report)).toEqual([expect.stringMatching(finding)]);
  });

  test("is not blamed on a later branch", async () => {
    const report = await preview({ ...FIXED, "web/all.yaml": after }, { "web/more.yaml": configMap("more") });
    expect([findingsOf(report), report.applications.length]).toEqual([[], 1]);
  });
});

test.each([
  [
    "an object that is made again",
    [job("once")],
    [annotated({ "argocd.argoproj.io/sync-options": "Force=true,Replace=true" }, job("once", { tag: "v2" }))],
  ],
  ["a hook that changes", [KEEP, hook("PreSync", job("once"))], [KEEP, hook("PreSync", job("once", { tag: "v2" }))]],
  [
    "a Secret that an operator now makes",
    [secret("db", { a: "" }), deployment("web", reads("a"))],
    [object("bitnami.com/v1alpha1", "SealedSecret", "db"), deployment("web", reads("a"))],
  ],
  [
    "a prerequisite that can be created early",
    [KEEP],
    [KEEP, inWave(1, secret("db", { a: "" })), deployment("web", reads("a"))],
  ],
])("%s is no failure", async (_, before, after) => {
  const report = await preview({ ...FIXED, "web/all.yaml": before }, { "web/all.yaml": after });
  expect([findingsOf(report), report.applications.length]).toEqual([[], 1]);
});

describe("an app that the change does not reach", () => {
  const other = (template: object) => ({
    "apps.yaml": [app("web"), app("other")],
    ...chartOf("other", { "a.yaml": template }),
  });

  test("declares the same object", async () => {
    const base = { ...other(configMap("{{ .Release.Name }}-settings")), "web/all.yaml": KEEP };
    const report = await preview(base, { "web/new.yaml": configMap("other-settings") });
    expect(findingsOf(report)).toEqual([
      expect.stringContaining("web shared-resource: The Application other also declares ConfigMap/other-settings"),
    ]);
  });

  test("needs a Secret that is removed", async () => {
    const base = {
      ...other(deployment("other", reads("a"))),
      "web/all.yaml": KEEP,
      "web/db.yaml": secret("db", { a: "" }),
    };
    const report = await preview(base, { "web/db.yaml": null });
    expect(findingsOf(report)).toEqual([expect.stringContaining("other missing-reference")]);
    expect(outline(report)["web changed"]).toEqual(["keep Secret/db"]);
  });
});

test.each([
  [
    "forbids a kind",
    project({ namespaceResourceBlacklist: [{ group: "", kind: "ConfigMap" }] }),
    /web forbidden: ConfigMap\/keep/,
  ],
  ["forbids the destination", project({ destinations: [{ name: "*", namespace: "other" }] }), /web invalid/],
  ["forbids the repository", project({ sourceRepos: ["https://git.invalid/other"] }), /web (invalid|render-failed)/],
])("a project that %s fails its apps", async (_, changed, finding) => {
  const base = { "web.yaml": app("web"), "project.yaml": project({}), "web/all.yaml": KEEP };
  expect(findingsOf(await preview(base, { "project.yaml": changed }))).toEqual([expect.stringMatching(finding)]);
});

test("a project that is removed fails its apps", async () => {
  const base = {
    "web.yaml": app("web", undefined, { project: "team" }),
    "team.yaml": withMetadata({ name: "team" }, project({})),
    "web/all.yaml": KEEP,
  };
  expect(findingsOf(await preview(base, { "team.yaml": null }))).toEqual([
    expect.stringContaining("project team, which this change removes"),
  ]);
});

test("an app that is broken on both sides is listed only if the change reaches it", async () => {
  const base = {
    "apps.yaml": [app("web"), app("blog")],
    ...chartOf("web", { "a.yaml": "{{ nope }}" }),
    "blog/a.yaml": KEEP,
  };
  expect(Object.keys(outline(await preview(base, { "blog/a.yaml": configMap("keep", { a: "b" }) })))).toEqual([
    "blog changed",
  ]);
  expect(findingsOf(await preview(base, { "web/values.yaml": "a: 1" }), "warning")).toEqual([
    expect.stringContaining("web not-rendered"),
  ]);
});
