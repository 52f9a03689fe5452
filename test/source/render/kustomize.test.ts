import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { chartRepository, gitBackend, serve } from "./servers.ts";
import { chart, configMap, filesOf, freshEnv, refusal, rendered, repository } from "./setup.ts";

const LAYERS = {
  "base/kustomization.yaml": "resources: [web.yaml]",
  "base/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web, image: web}]}}}`,
  "extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]",
  "extra/a.yaml": configMap("extra"),
  "prod/kustomization.yaml": "namePrefix: old-\nbases:\n- ../base\n",
};

test("passes warnings on, and does not ask about the cluster", async () => {
  const path = join(folderWith(LAYERS), "prod");
  const capabilities = vi.fn();
  const { manifests, names, warnings } = await rendered(
    { path },
    { capabilities, kustomizeBuildOptions: ["--enable-helm"] },
  );
  expect(names).toEqual(["old-web"]);
  expect(manifests[0]?.origin).toEqual({ file: join(path, "kustomization.yaml") });
  expect(warnings).toEqual([expect.stringContaining("'bases' is deprecated")]);
  expect(capabilities).not.toHaveBeenCalled();
});

test("applies Argo CD's overrides, and changes neither the folder nor the cache", async () => {
  const kustomize = {
    namePrefix: "new-",
    nameSuffix: "-x",
    namespace: "other",
    images: ["web=mirror/web:$ARGOCD_APP_NAME"],
    replicas: [{ name: "web", count: 3 }],
    commonLabels: { team: "a" },
    labelWithoutSelector: true,
    commonAnnotations: { link: "https://example.invalid/a,b" },
    patches: [{ target: { kind: "Deployment" }, patch: "- {op: add, path: /spec/paused, value: true}" }],
    components: ["../extra", "../absent"],
    ignoreMissingComponents: true,
  };
  const { folder, url } = repository(LAYERS);
  const before = filesOf(folder);
  const env = freshEnv();
  for (const source of [{ path: join(folder, "prod") }, { repoURL: url, path: "prod" }]) {
    const { objects, names } = await rendered({ ...source, kustomize }, { env });
    expect(names.sort()).toEqual(["new-extra-x", "new-web-x"]);
    const web = objects.find(({ kind }) => kind === "Deployment");
    expect(web?.metadata).toMatchObject({
      namespace: "other",
      labels: { team: "a" },
      annotations: kustomize.commonAnnotations,
    });
    expect(web?.spec).toMatchObject({
      replicas: 3,
      paused: true,
      template: { spec: { containers: [{ image: "mirror/web:shop" }] } },
    });
    expect(web?.spec).not.toHaveProperty("selector");
    expect((await rendered(source, { env })).names).toEqual(["old-web"]);
  }
  expect(filesOf(folder)).toEqual(before);
});

test("inflates a base's charts when the config allows it, and leaves none behind", async () => {
  const repo = `http://${await serve(chartRepository("web", ["1.0.0"]))}`;
  const root = folderWith({
    "base/kustomization.yaml": `helmCharts: [{name: web, version: 1.0.0, releaseName: a, repo: "${repo}"}]`,
    "prod/kustomization.yaml": "resources: [../base]",
    "cm.yaml": `${configMap("argocd-cm")}data: {kustomize.buildOptions: --enable-helm}`,
  });
  const before = filesOf(root);
  const path = join(root, "prod");
  expect(await refusal({ path })).toContain("--enable-helm");
  const capabilities = async () => ({ kubeVersion: "v1.31.2", apiVersions: ["example.com/v1/Widget"] });
  const { objects } = await rendered({ path }, { config: join(root, "cm.yaml"), capabilities });
  expect(objects).toMatchObject([{ data: { kube: "v1.31.2", widgets: "true" } }]);
  expect(filesOf(root)).toEqual(before);
});

test("fetches a remote base", async () => {
  const host = await serve(gitBackend(repository(LAYERS).folder));
  const path = folderWith({ "kustomization.yaml": `resources: ["http://${host}/shop.git//base?ref=main"]` });
  expect((await rendered({ path })).names).toEqual(["web"]);
});

test("in a repository reads nothing outside it", async () => {
  const other = repository(LAYERS);
  const up = `${"../".repeat(20)}${other.folder}`;
  const { url: repoURL } = repository({
    "base/kustomization.yaml": `Resources: [${up}/base]`,
    "nested/kustomization.yaml": "resources: [../base]",
    "file/kustomization.yaml": `configMapGenerator: [{name: a, files: [key=${up}/base/web.yaml]}]`,
    "clone/kustomization.yaml": `resources: ["${other.url}//base"]`,
  });
  const context = { kustomizeBuildOptions: ["--load-restrictor", "LoadRestrictionsNone"] };
  expect(await refusal({ repoURL, path: "nested" })).toMatch(
    /^base\/kustomization.yaml: .* leads out of the repository/,
  );
  expect(await refusal({ repoURL, path: "file" }, context)).toContain("leads out of the repository");
  expect(await refusal({ repoURL, path: "clone" })).toContain("transport 'file' not allowed");
});

const HELM = { kustomizeBuildOptions: ["--enable-helm"] };
const generator = (fields: object) =>
  JSON.stringify({
    apiVersion: "builtin",
    kind: "HelmChartInflationGenerator",
    metadata: { name: "a" },
    releaseName: "a",
    ...fields,
  });

test("in a repository renders no chart from outside it", async () => {
  const home = folderWith(chart("web"));
  const name = `${"../".repeat(20)}${home}/web`;
  const kustomizations = {
    name: { helmCharts: [{ name, valuesFile: "values.yaml" }] },
    version: { helmCharts: [{ name: "web", version: `1/${name}/..`, repo: "http://127.0.0.1:1" }] },
    home: { helmGlobals: { chartHome: ".." }, helmCharts: [{ name: "../web" }] },
    old: { helmChartInflationGenerator: [{ chartName: name }] },
    file: { generators: ["../generator.yaml"] },
    inline: { generators: [generator({ name })] },
    inlineHome: { generators: [generator({ name: "web", chartHome: home })] },
  };
  const files = Object.entries(kustomizations).map(([path, each]) => [
    `${path}/kustomization.yaml`,
    JSON.stringify(each),
  ]);
  const { url: repoURL } = repository({ ...Object.fromEntries(files), "generator.yaml": generator({ name }) });
  const context = { ...HELM, env: freshEnv() };
  for (const path of Object.keys(kustomizations)) {
    expect(await refusal({ repoURL, path }, context), path).toContain("leads out of the repository");
  }
});

test("in a repository renders its own charts", async () => {
  const { url: repoURL } = repository({
    ...chart("app/charts/web"),
    "app/generator.yaml": generator({ name: "web" }),
    "app/kustomization.yaml": JSON.stringify({
      helmCharts: [{ name: "web", releaseName: "c" }],
      generators: ["generator.yaml", generator({ name: "web", releaseName: "b", metadata: { name: "b" } })],
    }),
  });
  expect((await rendered({ repoURL, path: "app" }, HELM)).names.sort()).toEqual(["a-web", "b-web", "c-web"]);
});

test("refuses a build option that would leave no output", async () => {
  const path = join(folderWith(LAYERS), "prod");
  expect(await refusal({ path }, { kustomizeBuildOptions: ["-o", join(path, "out")] })).toContain("-o cannot be");
});
