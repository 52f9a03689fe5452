import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { toJson, withField } from "../../../src/core/json.ts";
import { type Patch, parseManifests, parsePatches, readPatches } from "../../../src/index.ts";
import { patchManifests } from "../../../src/source/render/helm/patches.ts";
import { Workspace } from "../../../src/source/workspace/workspace.ts";
import { fairlead, folderWith } from "../../fronts/cli/program.ts";
import { chart, configMap, freshEnv, PATH, refusal, rendered } from "./setup.ts";

const WEB = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  strategy: {rollingUpdate: {maxSurge: "25%"}}
  template:
    spec:
      containers:
        - {name: web, image: web, ports: [{containerPort: 80}]}
        - {name: log, image: log}
`;
const SECRET = `apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: ${btoa("hunter-two")}}
stringData: {pin: "q7z"}
`;

const chartOf = (...objects: string[]) => ({
  path: folderWith({ ...chart("."), "templates/shown.yaml": objects.join("\n---\n") }),
});
const merge = (kind: string, metadata: object, rest: object = {}): Patch => ({
  patch: toJson({ kind, metadata, ...rest }),
});
const operate = (target: Patch["target"], ...operations: object[]): Patch => ({ target, patch: toJson(operations) });
const LABEL_ALL = { ...merge("Any", { name: "any", labels: { patched: "yes" } }), target: {} };

function jobWith(patches: readonly Patch[], env = freshEnv()) {
  const workspace = new Workspace({ name: "shop", namespace: "prod", env, patches });
  onTestFinished(() => workspace.close());
  return { place: { path: "." }, expand: String, workspace };
}

describe("patching", () => {
  test("merges lists by their keys, keeps the patch's types, and goes in order", async () => {
    const containers = [{ name: "web", ports: [{ containerPort: 80, name: "http" }] }];
    const spec = { strategy: { rollingUpdate: { maxSurge: 1 } }, template: { spec: { containers } } };
    const patches = [
      merge("Deployment", { name: "web" }, { apiVersion: "apps/v1", spec }),
      operate({ labelSelector: "tier=front" }, { op: "copy", from: "/spec/strategy", path: "/spec/copy" }),
    ];
    const { objects, warnings } = await rendered(chartOf(WEB), { patches });
    expect(warnings).toEqual([]);
    expect(objects[0]?.spec).toEqual({
      ...{ strategy: spec.strategy, copy: spec.strategy },
      template: {
        spec: {
          containers: [
            { ...containers[0], image: "web" },
            { name: "log", image: "log" },
          ],
        },
      },
    });
  });

  test("keeps the order, the untouched manifests and the fields of the others, and drops what is deleted", async () => {
    const manifests = parseManifests([WEB, configMap("z"), configMap("gone"), configMap("a")].join("---\n"), "all");
    const patches = [
      operate({}, { op: "add", path: "/metadata/annotations/a", value: "b" }),
      operate({ kind: "Config.*" }, { op: "remove", path: "/metadata/annotations" }),
      merge("ConfigMap", { name: "gone" }, { $patch: "delete" }),
    ];
    const [web, z, a, ...rest] = await patchManifests(manifests, jobWith(patches));
    expect(web).toEqual(withField(manifests[0], ["object", "metadata", "annotations"], { a: "b" }));
    expect(z).toBe(manifests[1]);
    expect(a).toBe(manifests[3]);
    expect(rest).toEqual([]);
  });

  test("needs no kustomize when there are no patches", async () => {
    const manifests = parseManifests(WEB, "all");
    expect(await patchManifests(manifests, jobWith([], { ...freshEnv(), PATH: "" }))).toBe(manifests);
  });

  test.each([
    ["merge", LABEL_ALL],
    ["JSON", operate({}, { op: "add", path: "/metadata/labels", value: { patched: "yes" } })],
  ])("a %s patch alters nothing else in what Kustomize would refuse or change", async (_, patch) => {
    const job = (metadata: string) => `{apiVersion: batch/v1, kind: Job, metadata: {${metadata}}}`;
    const hook = "annotations: {helm.sh/hook: pre-install}";
    const source = chartOf(
      ...[job("name: twin"), job(`name: twin, ${hook}`), job("name: twin, namespace: default")],
      ...[job(`generateName: run-, ${hook}`), job(`generateName: run-, ${hook}`)],
      job('name: local, annotations: {config.kubernetes.io/local-config: "true", config.k8s.io/id: "1"}'),
      ...[job("name: none, annotations: null"), job("name: empty, annotations: {}")],
      job("name: blank, annotations: {a: null}"),
      "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: list}, items: [a]}",
      String.raw`apiVersion: example.com/v1
kind: Widget
metadata: {name: odd}
spec:
  numbers: [9007199254740993, -9223372036854775808, 1.5, 1e+21, 0, true, null, {}, []]
  words: ["on", "012", "1e3", "1_000", "~", "", "=", "2020-01-01", "1:30", "zqesc-json-1", "zqesc41x"]
  texts: ["\n\ta\n", " a\r\n", "a\n---\nb", "\0\x7f\x85\u2028\ufeff😀"]
  keys: {"<<": {a: b}, "on": 1, "012": 2, absent: null}`,
    );
    const [plain, patched] = await Promise.all([rendered(source), rendered(source, { patches: [patch] })]);
    expect(patched.objects).toStrictEqual(
      plain.objects.map((object) => withField(object, ["metadata", "labels"], { patched: "yes" })),
    );
  });

  test("finds a hook by its generateName, and renames only where that is allowed", async () => {
    const source = chartOf("{apiVersion: batch/v1, kind: Job, metadata: {generateName: run-}}", configMap("a"));
    const rename = { ...merge("ConfigMap", { name: "b" }), target: { name: "a" } };
    const patches = [
      merge("Job", { generateName: "run-", labels: { a: "b" } }),
      rename,
      { ...rename, options: { allowNameChange: true } },
    ];
    const { objects, warnings } = await rendered(source, { patches });
    expect(objects.map(({ metadata }) => metadata)).toEqual([
      { name: "b" },
      { generateName: "run-", labels: { a: "b" } },
    ]);
    expect(warnings).toEqual(["patches[1]: it changes nothing in this chart. Check its target."]);
  });

  test.each([
    [undefined, undefined],
    [undefined, "prod"],
    ["prod", undefined],
    ["prod", "prod"],
  ])("matches the namespace %s in the chart with %s in the patch", async (inChart, namespace) => {
    const source = chartOf(`${configMap("a")}  namespace: ${inChart ?? ""}`, `${configMap("a")}  namespace: other`);
    const patches = [
      merge("ConfigMap", { name: "a", namespace }, { data: { a: "on" } }),
      operate({ namespace: "prod" }, { op: "add", path: "/data/b", value: "012" }),
    ];
    const { objects } = await rendered(source, { patches });
    expect(objects.map(({ metadata, data }) => [metadata.namespace, data])).toEqual([
      [inChart, { a: "on", b: "012" }],
      ["other", undefined],
    ]);
  });

  test("finds an object in the release's own namespace", async () => {
    const source = { ...chartOf(`${configMap("a")}  namespace: {{ .Release.Namespace }}`), helm: { namespace: "own" } };
    const { objects } = await rendered(source, { patches: [merge("ConfigMap", { name: "a" }, { data: { a: "b" } })] });
    expect(objects).toMatchObject([{ metadata: { namespace: "own" }, data: { a: "b" } }]);
  });

  test("a patch that names no object is an error, unless the app has another chart", async () => {
    const [source, patches] = [chartOf(WEB), [merge("Deployment", { name: "wed" })]];
    const message = "patches[0]: the chart has no Deployment/wed. It has apps/v1 Deployment/web.";
    const plain = { path: folderWith({ "a.yaml": configMap("a") }) };
    expect(await refusal(source, { patches, sources: [source, plain] })).toBe(message);
    expect((await rendered(source, { patches, sources: [source, chartOf(SECRET)] })).warnings).toEqual([message]);
    expect((await rendered(plain, { patches, sources: [source, plain] })).warnings).toEqual([]);
    expect((await rendered(plain, { patches })).warnings).toEqual([expect.stringContaining("no source is one")]);
  });

  test.each([
    [operate({}, { op: "remove", path: "/spec/absent" }), /^patches\[0\]: kustomize could not apply it:\n.*absent/],
    [operate({ name: "(" }, { op: "remove", path: "/spec" }), /^patches\[0\]: kustomize could not apply it:\n.*regexp/],
    [operate({}, { op: "add", path: "/metadata/labels/a", value: 1 }), /Deployment\/web, metadata.labels.a must be a/],
    [{ path: "patch.yaml" } as unknown as Patch, /^patches\[0\]: path can be used only in a patch file/],
  ])("%j is refused", async (patch, message) => {
    expect(await refusal(chartOf(WEB), { patches: [patch] })).toMatch(message);
  });

  test.each([
    merge("Secret", { name: "login" }, { data: { password: { a: "b" } } }),
    merge("Secret", { name: "login" }, { stringData: { pin: ["a"] } }),
    merge("Secret", { name: "login" }, { data: ["hunter-three"] }),
    operate({}, { op: "test", path: "/data/password", value: "hunter-three" }),
    operate({}, { op: "move", from: "/data/password", path: "/metadata" }),
    operate({}, { op: "move", from: "/stringData/pin", path: "/metadata/labels" }),
  ])("an error shows no value of a Secret: %j", async (patch) => {
    expect(await refusal(chartOf(SECRET), { patches: [patch] })).not.toMatch(/hunter|aHVudGVy|q7z/);
  });
});

describe("a patch file", () => {
  const ONE = `${configMap("a")}data:\n  word: "on"\n  text: |\n    é\n    b\n`;
  const ENTRY = `- patch: |\n${ONE.replace(/^(?=.)/gm, "    ")}`;
  const JSON_TEXT = toJson(parseManifests(ONE, "one")[0]?.object);
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");

  test.each([
    ["a patch", ONE],
    ["a list", ENTRY],
    ["a mapping", `patches:\n${ENTRY}`],
    ["a kustomization", `apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\npatches:\n${ENTRY}`],
    ["a path", "- path: more/one.yaml"],
    ["JSON", JSON_TEXT],
    ["a BOM and CRLF", `\ufeff${ENTRY.replaceAll("\n", "\r\n")}`],
    ["UTF-16", utf16(ENTRY.replaceAll("\n", "\r\n"))],
    ["big-endian UTF-16", utf16(ONE).swap16()],
  ])("may hold %s", async (_, content) => {
    const file = join(folderWith({ "more/one.yaml": ONE }), "patch.yaml");
    writeFileSync(file, content);
    expect(await readPatches([file])).toEqual([{ patch: JSON_TEXT, origin: expect.stringContaining(file) }]);
  });

  test("may hold several patches, or none", async () => {
    expect(await parsePatches(`${ONE}---\n${ONE}`, "p")).toMatchObject([
      { origin: "p, patch 1" },
      { origin: "p, patch 2" },
    ]);
    expect(await parsePatches("# None yet.\n", "p")).toEqual([]);
  });

  test.each([
    ["text", "p: expected a list of patches"],
    ["patches: [\n", "p:"],
    ["patches: {}", "p: patches must be a list."],
    ["resources: [a]\npatches: []", "p: resources is not supported."],
    ["patchesStrategicMerge: [a]", "p: patchesStrategicMerge is not supported."],
    ["target: {}\npatch: a", 'p: the entries are a list, so each starts with "- ".'],
    [`${ENTRY}- a.yaml`, "p, patch 2: expected a mapping with patch or path."],
    ["- {path: a.yaml}", "p, patch 1: path can be used only in a patch file."],
    ["- {path: a, patch: b}", "p, patch 1: it needs either patch or path"],
    ["- {patch: {kind: A}}", "p, patch 1: patch must be text."],
    ["- {patch: ''}", "p, patch 1: the patch is empty."],
    ["- {patch: a, target: {kinds: A}}", "p, patch 1: target.kinds is not a known field."],
    ["- {op: remove, path: /a}", "p, patch 1: a JSON patch needs a target."],
    ["- {patch: '[{op: remove, path: /a}]'}", "p, patch 1: a JSON patch needs a target."],
    ["- {patch: '[{op: drop, path: /a}]', target: {}}", "p, patch 1, operation 1: op must be one of"],
    ["- {patch: '[{op: add, path: /a}]', target: {}}", "p, patch 1, operation 1: add needs a value."],
    ["- {patch: '[{op: remove, path: a.b}]', target: {}}", "p, patch 1, operation 1: path must start with a slash."],
    ["spec: {replicas: 1}", "p, patch 1: a strategic-merge patch needs kind and metadata.name."],
  ])("%j is refused", async (yaml, message) => {
    await expect(parsePatches(yaml, "p")).rejects.toThrow(message);
  });
});

describe("--patch", () => {
  const files = {
    ...chart("web"),
    "plain/a.yaml": configMap("a"),
    "p/rename.yaml": "- {path: operations.yaml, target: {kind: ConfigMap}}",
    "p/operations.yaml": "- {op: replace, path: /metadata/name, value: renamed}",
    "p/then.yaml": configMap("renamed"),
    "p/lost.yaml": "- path: absent.yaml",
  };
  const plan = (...args: string[]) =>
    fairlead(["plan", "--offline", ...args], { cwd: folderWith(files), env: { PATH } });

  test("may be repeated", async () => {
    expect(await plan("web", "--patch", "p/rename.yaml", "--patch", "p/then.yaml")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/ConfigMap\/renamed +web\/templates\/shown.yaml/),
    });
  });

  test.each([
    [["plain", "--patch", "p/then.yaml"], "--patch is for a Helm chart, but this is a folder of manifests."],
    [["web", "--patch", "p/then.yaml"], "p/then.yaml, patch 1: the chart has no v1 ConfigMap/renamed."],
    [["web", "--patch", "p/lost.yaml"], "p/lost.yaml, patch 1 (p/absent.yaml): cannot be read"],
  ])("%j is refused", async (args, message) => {
    expect(await plan(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});
