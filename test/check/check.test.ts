import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { type CheckOptions, type CheckReport, checkRepository, formatOrigin } from "../../src/index.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { chartRepository, serve } from "../source/render/servers.ts";
import { chart, filesOf, freshEnv } from "../source/render/setup.ts";
import type { Files } from "../support/git.ts";
import * as make from "../support/objects.ts";
import {
  application,
  applicationSet,
  CHARTS,
  OWN,
  overFolders,
  repositoryWith,
  specOf,
  yamlOf,
} from "./repositories.ts";

const { annotated, configMap, object } = make;
const WEB = { "web/all.yaml": configMap("web") };
const APPS = { "apps/a/all.yaml": configMap("a"), "apps/b/all.yaml": configMap("b") };

beforeEach(() => {
  for (const [name, value] of Object.entries(freshEnv())) vi.stubEnv(name, value);
  return () => void vi.unstubAllEnvs();
});

const check = async (files: Files, options?: CheckOptions) =>
  checkRepository((await repositoryWith(files)).folder, options);
const verdictsIn = ({ applications }: CheckReport) => applications.map(({ name, verdict }) => `${name} ${verdict}`);
const linesOf = ({ findings }) =>
  findings.map(({ type, origin, message }) => `${type} ${origin ? formatOrigin(origin) : ""} ${message}`);
const fileWith = (...objects: object[]) =>
  join(folderWith({ "given.yaml": objects.map(yamlOf).join("---\n") }), "given.yaml");

describe("an app", () => {
  test.each([
    ["plain", application("web"), "works", []],
    [
      "with a plugin",
      application("web", { path: "web", plugin: {} }),
      "not-rendered",
      [/^needs-plugin app.yaml:5 It needs the plugin.yaml of a plugin whose discovery takes web\.$/],
    ],
    [
      "with a hydrator",
      application("web", undefined, { sourceHydrator: {} }),
      "unsupported",
      [/^unsupported app.yaml:13 spec.sourceHydrator/],
    ],
    [
      "with a field that Argo CD drops",
      application("web", undefined, { retry: {} }),
      "works",
      [/^note app.yaml:13 spec.retry is no field/],
    ],
    [
      "with a mistyped option",
      application("web", undefined, { syncPolicy: { syncOptions: ["Prun=false"] } }),
      "works",
      [/^note app.yaml:14 .*Prun=false/],
    ],
    [
      "with notifications by a service that is not supported",
      annotated({ "notifications.argoproj.io/subscribe.on-sync-failed.telegram": "ops" }, application("web")),
      "unsupported",
      [/^unsupported app.yaml:6 The service type telegram is not supported/],
    ],
    [
      "with a wrong path",
      application("web", { path: "wbe" }),
      "not-rendered",
      [/^broken app.yaml:5 The repository has no wbe\.$/],
    ],
    [
      "with no spec",
      object("argoproj.io/v1alpha1", "Application", "web"),
      "unsupported",
      [/^unsupported app.yaml:1 spec must be/],
    ],
    [
      "of a remote chart",
      application("web", { repoURL: CHARTS, chart: "web" }),
      "not-rendered",
      [/^needs-network .* It needs https:\/\/charts.invalid\.$/],
    ],
    [
      "of a repository with a password",
      application("web", { repoURL: "https://me:hunter2@git.invalid/other", path: "web" }),
      "not-rendered",
      [/It needs https:\/\/git.invalid\/other\.$/],
    ],
  ])("%s", async (_, app, verdict, findings) => {
    const report = await check({
      ...WEB,
      "app.yaml": app,
      ...APPS,
      "other.yaml": application("z", { path: "apps/a" }),
    });
    expect(verdictsIn(report)).toEqual([`web ${verdict}`, "z works"]);
    expect(linesOf(report.applications[0])).toEqual(findings.map((each) => expect.stringMatching(each)));
  });

  test.each([
    [
      "a chart's dependency",
      chart("web", { extra: `dependencies: [{ name: a, version: 1.0.0, repository: "${CHARTS}" }]` }),
    ],
    ["a remote base", { "web/kustomization.yaml": `resources: ["${CHARTS}/a/b//c"]` }],
    ["a kustomization's chart", { "web/kustomization.yaml": `helmCharts: [{ name: a, repo: "${CHARTS}" }]` }],
    ["a chart's schema", { ...chart("web"), "web/values.schema.json": `{"$ref": "${CHARTS}/schema.json"}` }],
    [
      "a transformer's patch",
      {
        "web/kustomization.yaml": "transformers: [patch.yaml]",
        "web/patch.yaml": object("builtin", "PatchTransformer", "a", { path: `${CHARTS}/patch.yaml` }),
      },
    ],
  ])("is not rendered for %s", async (_, files) => {
    const [app] = (await check({ ...files, "app.yaml": application("web") })).applications;
    expect(linesOf(app)).toEqual([expect.stringContaining(`needs-network app.yaml:5 It needs ${CHARTS}`)]);
  });

  test("has its hazards told, by the classes of other apps, and still works", async () => {
    const user = make.deployment("web", make.mounting({ persistentVolumeClaim: { claimName: "data" } }));
    const report = await check({
      "apps.yaml": [application("web"), application("storage")],
      "storage/class.yaml": make.storageClass("disk"),
      "web/all.yaml": [make.lease("leader"), make.claim("data", "disk"), make.inWave(1, user)],
    });
    expect(verdictsIn(report)).toEqual(["storage works", "web works"]);
    expect(linesOf(report.applications[1])).toEqual([
      expect.stringMatching(/^hazard web\/all.yaml:7 .* As the class disk is WaitForFirstConsumer/),
      expect.stringMatching(/^hazard web\/all.yaml:1 Lease\/leader/),
    ]);
  });

  test("is held to its project and to argocd-cm, and what is given wins over what is found", async () => {
    const project = (sourceRepos: string[]) =>
      object("argoproj.io/v1alpha1", "AppProject", "team", {
        spec: { sourceRepos, destinations: [{ name: "*", namespace: "*" }] },
      });
    const { folder } = await repositoryWith({
      "web/all.yaml": make.lease("leader"),
      "app.yaml": application("web", undefined, { project: "team" }),
      "project.yaml": project([]),
    });
    expect(linesOf((await checkRepository(folder)).applications[0])).toEqual([
      expect.stringContaining("The project team"),
    ]);
    const excluding = configMap("argocd-cm", { "resource.exclusions": "[{ kinds: [Lease] }]" });
    const report = await checkRepository(folder, { config: [fileWith(project(["*"]), excluding)] });
    expect(linesOf(report.applications[0])[0]).toMatch(
      /^unsupported .*Lease\/leader is ruled out by resource.exclusions/,
    );
  });

  test("is held to the kinds and the namespaces that its project allows", async () => {
    const spec = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
    const placed = (namespace: string, each: object) => make.withMetadata({ namespace }, each);
    const report = await check({
      "web/all.yaml": [
        object("v1", "Namespace", "web"),
        object("a.example/v1", "ClusterThing", "unsure"),
        annotated({ "argocd.argoproj.io/hook": "Skip" }, object("v1", "Namespace", "skipped")),
      ],
      "project.yaml": placed("argocd", object("argoproj.io/v1alpha1", "AppProject", "team", { spec })),
      "apps.yaml": ["argocd", "tenant"].map((name) =>
        placed(name, application(name, { path: "web" }, { project: "team" })),
      ),
    });
    expect(report.applications.map(linesOf)).toEqual([
      [
        expect.stringMatching(
          /^unsupported web\/all.yaml:1 Namespace\/web would be refused: .*clusterResourceWhitelist/,
        ),
      ],
      [expect.stringContaining("takes no Applications from the namespace tenant")],
    ]);
  });

  test("cannot share an object with another in the same cluster", async () => {
    const far = { destination: { name: "far", namespace: "web" } };
    const apps = [
      application("a", { path: "web" }),
      application("b", { path: "web" }),
      application("c", { path: "web" }, far),
    ];
    const report = await check({ ...WEB, "apps.yaml": apps });
    expect(verdictsIn(report)).toEqual(["a works", "b unsupported", "c works"]);
    expect(linesOf(report.applications[1])[0]).toContain(
      "web/all.yaml:1 The Application a also declares ConfigMap/web",
    );
  });

  test("has nothing of a file that Git ignores", async () => {
    const { folder } = await repositoryWith({
      ...WEB,
      ".gitignore": "local.*",
      "apps.yaml": [application("web"), application("db")],
      "db/kustomization.yaml": "secretGenerator: [{ name: db, envs: [local.env] }]",
    });
    writeFileSync(join(folder, "db/local.env"), "A=1");
    writeFileSync(join(folder, "web/local.yaml"), `${yamlOf(configMap("local"))}  bad: [`);
    const [db, web] = (await checkRepository(folder)).applications;
    expect(linesOf(db)).toEqual([expect.stringMatching(/^broken .*db\/local.env/s)]);
    expect(web).toMatchObject({ verdict: "works", objects: 1 });
  });

  test("is taken to have the project and the cluster that the repository lacks", async () => {
    const elsewhere = { project: "team", destination: { name: "prod", namespace: "web" } };
    const report = await check({ ...WEB, "app.yaml": application("web", undefined, elsewhere) });
    expect(verdictsIn(report)).toEqual(["web works"]);
    expect(report.assumptions.join(" ")).toMatch(/The cluster prod is registered\. The project team exists/);
  });

  test("finds a dependency's repository by the name in a Secret, and is not broken without the Secret", async () => {
    const url = `http://${await serve(chartRepository("db", ["1.0.0"]))}`;
    const extra = 'dependencies: [{name: db, version: 1.0.0, repository: "@stable"}]';
    const files = { ...chart("web", { extra }), "app.yaml": application("web") };
    const labels = { "argocd.argoproj.io/secret-type": "repository" };
    const secret = make.withMetadata({ labels }, make.secret("charts", { name: "stable", url }));
    expect(verdictsIn(await check({ ...files, "secret.yaml": secret }, { fetch: true }))).toEqual(["web works"]);
    expect(verdictsIn(await check(files, { fetch: true }))).toEqual(["web not-rendered"]);
  });

  test("of another repository, with values from this one, is rendered with fetch", async () => {
    const other = await repositoryWith(chart("chart"));
    const sources = [
      { repoURL: other.url, path: "chart", helm: { valueFiles: ["$here/values/web.yaml"] } },
      { repoURL: OWN, ref: "here" },
    ];
    const { folder } = await repositoryWith({
      "app.yaml": application("web", undefined, { source: undefined, sources }),
      "values/web.yaml": "a: 1",
    });
    expect(verdictsIn(await checkRepository(folder))).toEqual(["web not-rendered"]);
    expect((await checkRepository(folder, { fetch: true })).applications).toMatchObject([
      { verdict: "works", objects: 1 },
    ]);
  });
});

describe("it finds", () => {
  test("the apps of a set, and says why another is not expanded", async () => {
    const report = await check({
      ...APPS,
      "folders.yaml": applicationSet("folders"),
      "previews.yaml": applicationSet("previews", [{ pullRequest: { bitbucket: {} } }]),
      "remote.yaml": applicationSet("remote", [overFolders("https://git.invalid/other")]),
    });
    expect(report.applications).toMatchObject(
      ["a", "b"].map((name) => ({ name, applicationSet: "folders", verdict: "works" })),
    );
    expect(report.applicationSets.map((set) => [set.verdict, set.applications, ...linesOf(set)])).toEqual([
      ["works", 2],
      ["unsupported", undefined, expect.stringMatching(/^unsupported previews.yaml:8 .* bitbucket is not supported/)],
      ["not-rendered", undefined, "needs-network remote.yaml:7 It needs https://git.invalid/other."],
    ]);
  });

  test("each overlay's version of an app, in place of the base and the patches", async () => {
    const overlay = (name: string) => ({
      [`${name}/kustomization.yaml`]: "resources: [../base]\npatches: [{ path: patch.yaml }]",
      [`${name}/patch.yaml`]: object("argoproj.io/v1alpha1", "Application", "web", {
        spec: { source: { path: `apps/${name}` } },
      }),
    });
    const base = {
      "base/kustomization.yaml": "resources: [app.yaml]",
      "base/app.yaml": application("web", { path: "unset" }),
    };
    const report = await check({ ...APPS, ...base, ...overlay("a"), ...overlay("b") });
    expect(verdictsIn(report)).toEqual(["web works", "web works"]);
  });

  test("the apps of a kustomization that needs the network, as they are written", async () => {
    const report = await check({
      ...WEB,
      "argo/kustomization.yaml": `resources: [app.yaml, "${CHARTS}/install.yaml"]`,
      "argo/app.yaml": application("web"),
    });
    expect(verdictsIn(report)).toEqual(["web works"]);
    expect(linesOf(report)).toEqual([expect.stringMatching(/^note argo Its Applications are checked without/)]);
  });

  test("the children of a chart, with its parent's values if it has one", async () => {
    const files = {
      ...APPS,
      "root/Chart.yaml": "{ apiVersion: v2, name: root, version: 1.0.0 }",
      "root/values.yaml": "child: a",
      "root/templates/child.yaml": yamlOf(application("{{ .Values.child }}", { path: "apps/{{ .Values.child }}" })),
    };
    expect(verdictsIn(await check(files))).toEqual(["a works"]);
    const parent = application("root", { path: "root", helm: { valuesObject: { child: "b" } } });
    expect(verdictsIn(await check({ ...files, "root.yaml": parent }))).toEqual(["b works", "root works"]);
  });

  test("an app that manages itself, once", async () => {
    const report = await check({ ...WEB, "root/root.yaml": application("root"), "root/web.yaml": application("web") });
    expect([verdictsIn(report), report.findings]).toEqual([["root works", "web works"], []]);
  });

  test("sets and settings in the values of Argo CD's charts", async () => {
    const values = (repoURL: string) => ({
      "argo-cd": { configs: { cm: { "timeout.hard.reconciliation": "1h" } } },
      "argocd-apps": {
        applicationsets: { root: applicationSet("", [overFolders(repoURL)]).spec },
        applications: [{ name: "web", ...specOf({ path: "web" }) }],
      },
    });
    const report = await check({
      ...APPS,
      ...WEB,
      "argo/values.yaml": values(OWN),
      "argo/values-seed.yaml": values(CHARTS),
    });
    expect(verdictsIn(report)).toEqual(["a works", "b works", "web works"]);
    expect(linesOf(report)).toEqual([
      "unsupported argo/values.yaml:4 argocd-cm has timeout.hard.reconciliation, which is not supported.",
    ]);
  });

  test("only the apps under the path, with the settings of the whole repository", async () => {
    const { folder } = await repositoryWith({
      ...WEB,
      "a/app.yaml": application("web"),
      "b/app.yaml": application("b"),
      "cm.yaml": configMap("argocd-cm"),
    });
    const report = await checkRepository(join(folder, "a"));
    expect(verdictsIn(report)).toEqual(["web works"]);
    expect(report.assumptions).toContain("argocd-cm is as in cm.yaml.");
  });

  test("what is not committed yet, and not what Git ignores", async () => {
    const { folder } = await repositoryWith({ ...WEB, ".gitignore": "ignored.yaml" });
    writeFileSync(join(folder, "new.yaml"), `\uFEFF${yamlOf(application("web")).replaceAll("\n", "\r\n")}`);
    writeFileSync(join(folder, "ignored.yaml"), yamlOf(application("ignored")));
    expect(verdictsIn(await checkRepository(folder))).toEqual(["web works"]);
  });

  test("its own address by its paths, outside Git", async () => {
    const files = { "web/all.yaml": yamlOf(configMap("web")), "app.yaml": yamlOf(application("web")) };
    const folder = folderWith({ ...files, "other.yaml": yamlOf(application("z", { repoURL: CHARTS, path: "z" })) });
    const report = await checkRepository(folder);
    expect(verdictsIn(report)).toEqual(["web works", "z not-rendered"]);
    expect(report.assumptions[0]).toBe(`${OWN} is this repository, since its paths are here.`);
    expect(verdictsIn(await checkRepository(folder, { repoURLs: [CHARTS] }))[0]).toBe("web not-rendered");
  });

  test.each([
    ["UTF-16", Buffer.from(`\uFEFF${yamlOf(application("web"))}`, "utf16le"), /not UTF-8/],
    ["Latin-1", Buffer.from(`# caf\u00e9\n${yamlOf(application("web"))}`, "latin1"), /not UTF-8/],
    ["a misspelt kind", yamlOf({ ...application("web"), kind: "Aplication" }), /There is no .* Aplication/],
    [
      "a wrong version",
      yamlOf({ ...application("web"), apiVersion: "argoproj.io/v1" }),
      /There is no argoproj.io\/v1 /,
    ],
  ])("an Application in %s, as broken", async (_, content, message) => {
    const { folder } = await repositoryWith(WEB);
    writeFileSync(join(folder, "app.yaml"), content);
    expect((await checkRepository(folder)).findings).toMatchObject([
      { type: "broken", message: expect.stringMatching(message) },
    ]);
  });

  test("an exclusion that can match nothing", async () => {
    const directories = [{ path: "apps/*" }, { path: "/apps/b", exclude: true }];
    const report = await check({
      ...APPS,
      "set.yaml": applicationSet("set", [{ git: { repoURL: OWN, directories } }]),
    });
    expect(linesOf(report.applicationSets[0])).toEqual([expect.stringContaining("/apps/b matches no folder")]);
  });

  test("a file of Applications that cannot be read, and passes over any other", async () => {
    const report = await check({ "app.yaml": `${yamlOf(application("web"))}  bad: [`, "notes.yaml": "argocd: [" });
    expect(linesOf(report)).toEqual([expect.stringMatching(/^broken app.yaml app.yaml:\d+: /)]);
  });
});

test("it lets no kustomization run a program, follows no link out, and changes no file", async () => {
  const generator = `apiVersion: a/v1\nkind: A\nmetadata: { name: a, annotations: { config.kubernetes.io/function: "exec: { path: ./run }" } }`;
  const { folder, commit } = await repositoryWith({
    "cm.yaml": configMap("argocd-cm", { "kustomize.buildOptions": "--enable-alpha-plugins --enable-exec" }),
    "app.yaml": application("web"),
    "web/kustomization.yaml": "generators: [generator.yaml]",
    "web/generator.yaml": generator,
  });
  writeFileSync(join(folder, "web/run"), `#!/bin/sh\ntouch '${folder}/ran'`, { mode: 0o755 });
  const before = filesOf(folder);
  expect(verdictsIn(await checkRepository(folder))).toEqual(["web not-rendered"]);
  expect(filesOf(folder)).toEqual(before);
  symlinkSync(fileWith(configMap("outside")), join(folder, "link.yaml"));
  await commit({});
  expect(linesOf((await checkRepository(folder)).applications[0])[0]).toMatch(/link.yaml leads out of the repository/);
});

test("a finding on a setting points at the key or the object that causes it", async () => {
  const orphans = {
    sourceRepos: ["*"],
    destinations: [{ server: "*", namespace: "*" }],
    orphanedResources: { warn: true },
  };
  const head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n";
  const { findings } = await check({
    ...WEB,
    "app.yaml": application("web"),
    "cm.yaml": `${head}  name: argocd-cm\ndata:\n  url: a\n  timeout.reconciliation: soon\n  other: b\n`,
    "params.yaml": `${head}  name: argocd-cmd-params-cm\ndata:\n  a: b\n  applicationsetcontroller.policy: odd\n`,
    "project.yaml": object("argoproj.io/v1alpha1", "AppProject", "default", { spec: orphans }),
  });
  expect(findings.map(({ origin }) => origin && formatOrigin(origin))).toEqual([
    "cm.yaml:7",
    "params.yaml:7",
    "project.yaml:1",
  ]);
});
