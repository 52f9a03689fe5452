import { describe, expect, test } from "vitest";
import { type FieldPath, toJson } from "../../src/core/json.ts";
import { manifestsOf, parseManifests, parseYaml } from "../../src/source/parse/manifests.ts";
import { configMap, configMapObject, namesOf, problemsOf } from "./samples.ts";

const [A, B] = [configMap("a"), configMap("b")];
const [a, b] = [configMapObject("a"), configMapObject("b")];
const json = (value: unknown, indent?: number | string) => JSON.stringify(value, undefined, indent);

describe("two objects, and their lines", () => {
  test.each<[string, string, number[]]>([
    ["documents", `${A}---\n${B}`, [1, 6]],
    ["comments and empty documents", `# one\n---\n\n--- # two\n# three\n${A}---\nnull\n---#\n${B}---`, [6, 13]],
    ["CRLF", `${A}---\n${B}`.replaceAll("\n", "\r\n"), [1, 6]],
    ["files joined with their byte-order marks", `\uFEFF${A}\uFEFF---\n${B}`, [1, 6]],
    ["a directive and end markers", `%YAML 1.1\n---\n${A}...\n${B}...\n`, [3, 8]],
    ["dashes within text", `${A}x: |\n  ---\n---\n${B}`, [1, 8]],
    ["JSON on one line", `\uFEFF${json({ ...a, x: '"}{' })}${json(b)}`, [1, 1]],
    ["JSON indented with tabs", `${json(a, "\t")}\n${json(b, "\t")}`, [1, 8]],
    ["JSON with a colon on the next line", `${json(a).replace(":", "\n:")}\n${json(b)}`, [1, 3]],
    ["JSON, then YAML", `${json(a)}\n---\n${B}`, [1, 3]],
    ["a List", `apiVersion: v1\nkind: List\nitems:\n- ${json(a)}\n# comment\n- ${json(b)}`, [4, 6]],
    ["nested lists", `kind: List\nitems:\n- kind: List\n  items:\n  - ${json(a)}\n- ${json(b)}`, [5, 6]],
    [
      "a typed list",
      "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}",
      [4, 5],
    ],
  ])("%s", (_name, text, lines) => {
    const manifests = parseManifests(text, "app.yaml");
    expect(manifests.map(({ object }) => object)).toMatchObject([a, b]);
    expect(manifests.map(({ origin }) => origin)).toEqual(lines.map((line) => ({ file: "app.yaml", line })));
  });
});

test.each(["", "# comment", "---\n---\n", "kind: List\nitems: []", "kind: PodList\nitems:"])(
  "%j has no objects",
  (text) => {
    expect(parseManifests(text, "f")).toEqual([]);
  },
);

test("a custom resource that looks like a list is an object", () => {
  const object = { apiVersion: "example.com/v1", kind: "AllowList", metadata: { name: "a" }, items: [{ ip: "::1" }] };
  expect(parseManifests(json(object), "f").map((manifest) => manifest.object)).toEqual([object]);
});

test("JSON keeps large integers exact", () => {
  expect(parseYaml('{"n": 9007199254740993}', "f")).toEqual([{ n: 9007199254740993n }]);
});

test("a null label is empty text, and null metadata fields are absent", () => {
  const text =
    "apiVersion: v1\nkind: Pod\nmetadata: {name: , generateName: a-, namespace: , annotations: , labels: {__proto__: }}";
  expect(toJson(parseManifests(text, "f")[0]?.object.metadata)).toBe('{"generateName":"a-","labels":{"__proto__":""}}');
});

test("the templates of a custom resource are its own business", () => {
  const text = "apiVersion: example.com/v1\nkind: A\nmetadata: {name: a}\nspec: {template: {metadata: {labels: [1]}}}";
  expect(namesOf(parseManifests(text, "f"))).toEqual(["a"]);
});

describe("lineOf", () => {
  const spec = ["spec:", "  base: &base", "    a: 1", "  list:", "  -", "  - name: x", "    image: |", "      text"];
  const more = ["  - [p: 1,", "     q]", "  copy: *base", "  on: 1", "  again: 1", "  again: 2"];
  const [, manifest] = parseManifests(`${A}---\n${B}${[...spec, ...more].join("\n")}`, "f");

  test.each<[FieldPath, number]>([
    [[], 6],
    [["metadata", "name"], 9],
    [["metadata", "labels", "absent"], 8],
    [["spec", "base", "a"], 12],
    [["spec", "list", 0], 13],
    [["spec", "list", 1], 15],
    [["spec", "list", 1, "image"], 16],
    [["spec", "list", 2, 1], 19],
    [["spec", "list", 9], 13],
    [["spec", "copy", "a"], 20],
    [["spec", "true"], 21],
    [["spec", "again"], 23],
  ])("%j is on line %i", (path, line) => {
    expect(manifest?.lineOf?.(path)).toBe(line);
  });

  test("starts at the item of a list", () => {
    const [, second] = parseManifests(json({ kind: "List", items: [a, b] }, 2), "f");
    expect(second?.lineOf?.(["metadata", "name"])).toBe(15);
  });
});

describe("a problem names its line", () => {
  const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  template:\n    metadata:\n";

  test.each([
    [`${A}---\n${B} data: [`, "f:10: not valid YAML: bad indentation"],
    [`${A}x: "open\n\n`, "f:5: not valid YAML: unexpected end"],
    [`${A}x:\n\ty: 1`, "f:6: not valid YAML: tab characters"],
    ['{"a": 1,\n"b": 2 "c": 3}', "f:2: not valid JSON"],
    [`${json(a)}\n{"a": `, "f:2: not valid JSON"],
    [`\`\`\`yaml\n${A}`, "Remove the Markdown fence"],
    [A.replace(" ", "\u00a0"), "no-break space"],
    [`// exported\n${json(a, 2)}`, "Only # starts a comment"],
    [`${A}{{- if .Values.x }}\nx: 1`, "{{ template }}"],
    [`${A}x: {{ .Values.x }}`, "f:5: a key is a mapping or a list"],
    [`${A}~: 1`, "f:5: a key is null"],
    [`${A}x: {: 1}`, "f:5: a key is null"],
    [`${A}x: -.inf`, "f:5: JSON has no infinity"],
    [`${A}${B}`, "f:5: a second object starts here"],
    ["# comment\nreplicas: 1", "f:2: apiVersion and kind are missing"],
    ["apiVersion: v1", "f:1: kind is missing"],
    [A.replace("v1", "a/b/v1"), "f:1: apiVersion must have the form"],
    [A.replace("ConfigMap", "1"), "f:2: kind must be a string"],
    ["apiVersion: v1\nkind: Pod", "f:1: metadata.name is missing"],
    ["apiVersion: v1\nkind: Pod\nmetadata: a", "f:3: metadata must be a mapping, but is a string"],
    [configMap("123"), "f:4: metadata.name must be a string, but is a number"],
    [`${A}  namespace: no`, "f:5: metadata.namespace must be a string, but is a boolean"],
    [`${A}  labels: [a]`, "f:5: metadata.labels must be a mapping, but is a list"],
    [
      `${A}  annotations:\n    a.io/wave: 1`,
      'f:6: metadata.annotations["a.io/wave"] must be a string, but is a number. Put the value in quotes: a.io/wave: "…"',
    ],
    [`${deployment}      labels: {canary: yes}`, "f:7: spec.template.metadata.labels.canary must be a string"],
    [json([a]), "f:1: expected a Kubernetes object, but found a list"],
    ["kind: List\nitems: {}", "f:2: items must be a list"],
    [`kind: List\nitems:\n- ${json(a)}\n- text`, "f:4: expected a Kubernetes object, but found a string"],
    ["apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "f:1: this is a kustomization"],
  ])("%j", async (text, message) => {
    expect(await problemsOf(() => parseManifests(text, "f"))).toContain(message);
  });

  test("and does not hide the next", async () => {
    const message = await problemsOf(() =>
      parseManifests(`a: [\n---\n${A}  labels:\n    a: 1\n    b: 2\n---\nb: 1`, "f"),
    );
    expect(message.match(/^f:\d+/gm)).toEqual(["f:1", "f:8", "f:9", "f:11"]);
  });

  test("up to twenty", async () => {
    const lines = (await problemsOf(() => parseManifests("a: 1\n---\n".repeat(50), "f"))).split("\n");
    expect(lines).toHaveLength(21);
    expect(lines.at(-1)).toBe("There are more problems than these 20.");
  });

  test.each([
    'x: "hunter2',
    "x: *hunter2",
    "x: !hunter2!x a",
    "x: !hunter2^ a",
    "x: !%hunter2 a",
    "x: !!int hunter2",
    "x: hunter2: a",
    "  labels: {a: [hunter2]}",
    "---\nhunter2",
  ])("and quotes no value: %j", async (text) => {
    expect(await problemsOf(() => parseManifests(A + text, "f"))).not.toContain("hunter2");
  });
});

describe("manifestsOf", () => {
  test("flattens lists and names each object by its place", () => {
    expect(manifestsOf([a, { kind: "List", items: [b] }])).toEqual([
      { object: a, origin: { file: "objects[0]" } },
      { object: b, origin: { file: "objects[1].items[0]" } },
    ]);
  });

  test("takes a copy, as JSON would carry it", () => {
    const spec = { at: new Date(0), absent: undefined, big: 2n ** 60n, list: [1] };
    const [manifest] = manifestsOf([{ ...a, spec }]);
    spec.list.push(2);
    expect(manifest?.object.spec).toStrictEqual({ at: "1970-01-01T00:00:00.000Z", big: 2n ** 60n, list: [1] });
  });

  const loop: Record<string, unknown> = { ...a };
  loop.spec = loop;

  test.each<[unknown, string]>([
    [undefined, "objects[1]: expected a Kubernetes object, but found nothing"],
    [{ ...b, metadata: { name: "b", labels: { a: 1 } } }, "objects[1]: metadata.labels.a must be a string"],
    [{ kind: "List", items: [b, {}] }, "objects[1].items[1]: apiVersion and kind are missing"],
    [{ ...b, spec: { replicas: Number.NaN } }, "objects[1]: spec.replicas cannot be written as JSON"],
    [{ ...b, data: new Map() }, "objects[1]: data cannot be written as JSON"],
    [loop, "or it contains itself"],
  ])("refuses bad object %#", async (object, message) => {
    expect(await problemsOf(() => manifestsOf([a, object]))).toContain(message);
  });
});
