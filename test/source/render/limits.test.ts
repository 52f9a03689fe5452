import { expect, onTestFinished, test } from "vitest";
import { createRepository, type Files } from "../../support/git.ts";
import { configMap } from "../../support/objects.ts";
import { namesIn, opened } from "./controller.ts";

const CHART = {
  "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
  "templates/all.yaml": configMap("templated"),
};
const JSONNET = { "made.jsonnet": JSON.stringify(configMap("made")) };
const PLAIN = { "plain.yaml": configMap("plain") };
const off = (tool: string) => ({ limits: { disabledTools: [tool] } });

async function sourceWith(files: Files) {
  const repository = await createRepository();
  onTestFinished(repository.remove);
  await repository.commit(files);
  return { repoURL: repository.url, path: ".", targetRevision: "main" };
}

test("without Jsonnet, the plain manifests remain, and the result says so", async () => {
  const response = await opened().once(await sourceWith({ ...PLAIN, ...JSONNET }), off("jsonnet"));
  expect(namesIn(response)).toEqual(["plain"]);
  expect(response.skipped).toEqual([expect.stringContaining("jsonnet.enable")]);
});

test.for<[string, Files, object, object]>([
  ["helm.enable", CHART, {}, off("helm")],
  ["helm.enable", CHART, { helm: { releaseName: "web" } }, off("helm")],
  ["kustomize.enable", { ...PLAIN, "kustomization.yaml": "resources: [plain.yaml]" }, {}, off("kustomize")],
  ["jsonnet.enable", JSONNET, {}, off("jsonnet")],
  [
    "kustomize.enable",
    CHART,
    {},
    { ...off("kustomize"), patches: JSON.stringify([{ patch: JSON.stringify(configMap("templated")) }]) },
  ],
  [
    "helm.valuesFileSchemes",
    { ...CHART, ".argocd-source.yaml": "helm: { valueFiles: ['http://127.0.0.1:1/values.yaml'] }" },
    {},
    { limits: { valuesFileSchemes: ["https"] } },
  ],
  [
    "needs a Helm plugin",
    CHART,
    { helm: { valueFiles: ["s3://values.yaml"], ignoreMissingValueFiles: true } },
    { limits: { valuesFileSchemes: ["s3"] } },
  ],
  [
    "scheme secrets",
    CHART,
    { helm: { valueFiles: ["secrets://values.yaml"] } },
    { limits: { valuesFileSchemes: ["https"] } },
  ],
  [
    "scheme http,",
    CHART,
    { helm: { valueFiles: ["secrets://http://127.0.0.1:1/a"] } },
    { limits: { valuesFileSchemes: ["secrets"] } },
  ],
  ["reposerver.enable.git.submodule", { ...PLAIN, ".gitmodules": "" }, {}, { limits: { forbidsSubmodules: true } }],
  ["plain.yaml", PLAIN, {}, { limits: { maxDirectoryBytes: 10 } }],
])("refuses with %s", async ([message, files, options, request]) => {
  expect(await opened().refusal({ ...(await sourceWith(files)), ...options }, request)).toContain(message);
});

test("a render is not reused once its tool is turned off", async () => {
  const followed = opened().follow(await sourceWith(CHART));
  expect(namesIn(await followed.read())).toEqual(["templated"]);
  await expect(followed.read(undefined, off("helm"))).rejects.toThrow("helm.enable");
});
