/** What a preview says of Applications. */
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { application, applicationSet, CHARTS, OWN, repositoryWith } from "../check/repositories.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { PATH } from "../source/render/setup.ts";
import { annotated, claim, configMap, hook, job, object, withMetadata } from "../support/objects.ts";
import { app, chartOf, findingsOf, outline, preview, previewFolder } from "./branch.ts";

const ROOT = { "root.yaml": app("root", { path: "root" }) };
const WEB = { "web/all.yaml": [configMap("web"), claim("data"), hook("PreDelete", job("backup"))] };
const BLOG = { "root/blog.yaml": app("blog"), "blog/all.yaml": configMap("blog") };
const find = (report, name: string) => report.applications.find((each) => each.name === name);
const to = (namespace: string, name = "in-cluster") => ({ destination: { name, namespace } });

describe("a child that its parent drops", () => {
  test("takes its objects with it, but for its claim, and runs its hook", async () => {
    const report = await preview({ ...ROOT, ...BLOG, ...WEB, "root/web.yaml": app("web") }, { "root/web.yaml": null });
    expect(outline(report)).toEqual({
      "root changed": ["prune Application/web"],
      "web deleted": ["delete ConfigMap/web", "keep PersistentVolumeClaim/data"],
    });
    expect(find(report, "web")).toMatchObject({
      cascades: true,
      manualReason: undefined,
      hooks: [{ phase: "PreDelete" }],
    });
  });

  test("leaves its objects if it has no finalizer", async () => {
    const report = await preview(
      { ...ROOT, ...BLOG, ...WEB, "root/web.yaml": application("web") },
      { "root/web.yaml": null },
    );
    expect(outline(report)["web deleted"]).toEqual(["keep ConfigMap/web", "keep PersistentVolumeClaim/data"]);
  });

  test("waits if the parent does not prune", async () => {
    const base = { "root.yaml": application("root"), ...BLOG, ...WEB, "root/web.yaml": app("web") };
    expect(find(await preview(base, { "root/web.yaml": null }), "web").manualReason).toMatch(
      /root keeps it.*does not prune/,
    );
  });

  test("goes with its own children, although their files stay", async () => {
    const base = { ...ROOT, ...BLOG, ...WEB, "root/team.yaml": app("team"), "team/web.yaml": app("web") };
    const report = await preview(base, { "root/team.yaml": null });
    expect(Object.keys(outline(report))).toEqual(["root changed", "team deleted", "web deleted"]);
    expect(find(report, "web").manualReason).toBeUndefined();
  });

  test("hands its objects over if it is renamed", async () => {
    const base = { ...ROOT, ...WEB, "root/web.yaml": app("web") };
    const report = await preview(base, { "root/web.yaml": app("shop", { path: "web" }) });
    expect(outline(report)["web deleted"]).toEqual(["move ConfigMap/web", "move PersistentVolumeClaim/data"]);
    expect(findingsOf(report)).toEqual([]);
  });
});

test("a line of a kustomization deletes or creates an app whose file stays", async () => {
  const files = { ...ROOT, ...BLOG, ...WEB, "root/web.yaml": app("web") };
  const [both, one] = ["resources: [blog.yaml, web.yaml]", "resources: [blog.yaml]"].map((text) => ({
    "root/kustomization.yaml": text,
  }));
  expect(Object.keys(outline(await preview({ ...files, ...both }, one)))).toEqual(["root changed", "web deleted"]);
  expect(Object.keys(outline(await preview({ ...files, ...one }, both)))).toEqual(["root changed", "web created"]);
});

test("a parent's chart reaches into its children's values", async () => {
  const child = app("web", { path: "web", helm: { valuesObject: { size: "{{ .Values.size }}" } } });
  const base = {
    ...ROOT,
    ...chartOf("root", { "web.yaml": child }, "size: small"),
    ...chartOf("web", { "a.yaml": configMap("a", { size: "{{ .Values.size }}" }) }),
  };
  const report = await preview(base, { "root/values.yaml": "size: large" });
  expect(outline(report)).toEqual({
    "root changed": ["update Application/web"],
    "web changed": ["update ConfigMap/a"],
  });
  expect(find(report, "web").fields).toEqual([
    { path: "spec.source.helm.valuesObject.size", before: "small", after: "large" },
  ]);
});

describe("no child is taken for deleted when the branch breaks", () => {
  const set = applicationSet("all");
  const broken = { ...set, spec: { ...set.spec, generators: [{ lust: {} }] } };
  const generated = { "set.yaml": set, "apps/a/a.yaml": configMap("a") };
  test.each([
    [
      "its parent's chart",
      { ...ROOT, ...WEB, ...chartOf("root", { "web.yaml": app("web") }) },
      { "root/templates/x.yaml": "{{ nope }}" },
    ],
    ["its parent's folder", { ...ROOT, ...BLOG }, { root: null }],
    [
      "its own file",
      { "apps.yaml": app("web"), ...WEB },
      { "apps.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: [\n" },
    ],
    ["its set", generated, { "set.yaml": broken }],
  ])("%s", async (_, base, change) => {
    const report = await preview(base, change);
    expect(report.applications.filter((each) => each.change === "deleted")).toEqual([]);
    expect(findingsOf(report)).toEqual([expect.stringContaining("render-failed")]);
  });
});

describe("a set", () => {
  const folders = { "apps/a/a.yaml": configMap("a"), "apps/b/b.yaml": configMap("b") };
  const withPolicy = (syncPolicy: object) => {
    const set = applicationSet("all");
    return { ...set, spec: { ...set.spec, syncPolicy } };
  };
  test.each([
    ["deletes an app with its folder", withPolicy({}), { "apps/b": null }, { cascades: true, manualReason: undefined }],
    [
      "may preserve its objects",
      withPolicy({ preserveResourcesOnDeletion: true }),
      { "apps/b": null },
      { cascades: false },
    ],
    [
      "may not delete",
      withPolicy({ applicationsSync: "create-update" }),
      { "apps/b": null },
      { manualReason: expect.stringContaining("policy") },
    ],
    [
      "deletes nothing for an empty generator",
      withPolicy({}),
      { apps: null },
      { manualReason: expect.stringContaining("gives nothing") },
    ],
  ])("%s", async (_, set, change, expected) => {
    expect(find(await preview({ "set.yaml": set, ...folders }, change), "b")).toMatchObject({
      change: "deleted",
      ...expected,
    });
  });
});

test("an app that moves leaves its objects on another cluster, and prunes them in another namespace", async () => {
  const base = { "apps.yaml": [app("a"), app("b")], "a/a.yaml": configMap("a"), "b/b.yaml": configMap("b") };
  const report = await preview(base, {
    "apps.yaml": [app("a", undefined, to("next")), app("b", undefined, to("prod", "east"))],
  });
  expect(outline(report)).toEqual({
    "a changed": ["create ConfigMap/a", "prune ConfigMap/a"],
    "b changed": ["create ConfigMap/b", "keep ConfigMap/b"],
  });
  expect(find(report, "b")).toMatchObject({
    previousDestination: { cluster: "in-cluster" },
    destination: { cluster: "east" },
  });
});

test("the apps of two installations are told apart, and do not clash", async () => {
  const site = (name: string) => ({
    [`${name}/root.yaml`]: app("root", { path: `${name}/apps` }),
    [`${name}/apps/web.yaml`]: annotated({ site: name }, app("web", { path: `${name}/web` })),
    [`${name}/web/a.yaml`]: configMap("a"),
  });
  const report = await preview(
    { ...site("east"), ...site("west") },
    { "west/web/b.yaml": configMap("b"), "east/apps/b.yaml": app("b", { path: "b" }), "b/b.yaml": configMap("b") },
  );
  expect(find(report, "web")).toMatchObject({
    origin: { file: "west/apps/web.yaml" },
    objects: [{ action: "create" }],
  });
  expect(findingsOf(report)).toEqual([]);
});

test("two of one name go by their namespaces", async () => {
  const [a, b] = ["a", "b"].map((namespace) =>
    withMetadata({ namespace }, app("web", { path: namespace }, to(namespace))),
  );
  const report = await preview(
    { "apps.yaml": [a, b], "a/x.yaml": configMap("x"), "b/x.yaml": configMap("x") },
    { "b/y.yaml": configMap("y") },
  );
  expect(outline(report)).toEqual({ "b/web changed": ["create ConfigMap/y"] });
});

describe("an app whose chart is on the network", () => {
  const remote = (targetRevision: string, more: object = {}) => {
    const chart = { repoURL: CHARTS, chart: "web", targetRevision, helm: { valueFiles: ["$values/web.yaml"] } };
    return app("web", undefined, { source: undefined, sources: [chart, { repoURL: OWN, ref: "values" }], ...more });
  };
  const base = { "apps.yaml": remote("1.0.0"), "web.yaml": "a: 1" };
  test.each([
    ["its values", { "web.yaml": "a: 2" }],
    ["its version", { "apps.yaml": remote("2.0.0") }],
  ])("is not rendered, and so not unchanged, with a change to %s", async (_, change) => {
    expect(findingsOf(await preview(base, change), "warning")).toEqual([
      `web not-rendered: It needs ${CHARTS}. With --fetch, that is fetched.`,
    ]);
  });

  test("is not affected by another file, and is named as not rendered when its policy changes", async () => {
    expect(outline(await preview(base, { "README.md": "Hello" }))).toEqual({});
    const { applications } = await preview(base, { "apps.yaml": remote("1.0.0", { syncPolicy: { automated: {} } }) });
    expect(applications).toMatchObject([
      { fields: [{ path: "spec.syncPolicy.automated.prune" }], findings: [{ type: "not-rendered" }] },
    ]);
  });
});

describe("a parent whose files do not show its children", () => {
  const child = (namespace: string) => app("web", undefined, to(namespace));
  const SPLIT = chartOf("root", { "a.yaml": "{{ .Values.child | b64dec }}" });
  const hiding = (namespace: string) => ({ "root/values.yaml": `child: ${btoa(JSON.stringify(child(namespace)))}` });
  const BASE = { ...ROOT, "web/all.yaml": configMap("web") };

  test("is followed if it has a packaged chart", async () => {
    const repository = await repositoryWith({ ...BASE, ...chartOf("root", {}) });
    const source = folderWith();
    for (const [file, text] of Object.entries(chartOf("apps", { "a.yaml": child("prod") }))) {
      mkdirSync(dirname(join(source, file)), { recursive: true });
      writeFileSync(join(source, file), String(text));
    }
    const charts = join(repository.folder, "root/charts");
    execFileSync("helm", ["package", join(source, "apps"), "-d", charts], { env: { ...process.env, PATH } });
    await repository.commit({});
    await repository.git("checkout", "--quiet", "-b", "change");
    await repository.commit({ "web/all.yaml": configMap("web", { a: "b" }) });
    expect(outline(await previewFolder(repository.folder))).toEqual({ "web changed": ["update ConfigMap/web"] });
  });

  test("is followed once its render shows a child that moves", async () => {
    const report = await preview({ ...BASE, ...SPLIT, ...hiding("prod") }, hiding("next"));
    expect(outline(report)).toEqual({
      "root changed": ["update Application/web"],
      "web changed": ["create ConfigMap/web", "prune ConfigMap/web"],
    });
  });

  test("is followed once its render shows a child that is deleted", async () => {
    const base = { ...BASE, ...SPLIT, ...hiding("prod"), "root/templates/b.yaml": configMap("b") };
    const report = await preview(base, { "root/templates/a.yaml": null });
    expect(outline(report)["web deleted"]).toEqual(["delete ConfigMap/web"]);
  });
});

test("an app that cannot be rendered is not unchanged when its project tightens", async () => {
  const project = (more: object) =>
    object("argoproj.io/v1alpha1", "AppProject", "team", {
      spec: { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }], ...more },
    });
  const remote = app("web", { repoURL: CHARTS, chart: "web", targetRevision: "1.0.0" }, { project: "team" });
  const tighter = project({ namespaceResourceBlacklist: [{ group: "apps", kind: "Deployment" }] });
  const report = await preview({ "apps.yaml": remote, "project.yaml": project({}) }, { "project.yaml": tighter });
  expect(findingsOf(report, "warning")).toEqual([expect.stringContaining("web not-rendered")]);
});
