import { describe, expect, test } from "vitest";
import { cluster, generated, git, list, matrix, named, setOf } from "./sets.ts";

const WORLD = {
  files: {
    "apps/web/all.yaml": "",
    "apps/My_DB/base/all.yaml": "",
    "apps/.hidden/all.yaml": "",
    "apps/README.md": "",
    "envs/prod/config.json": '{"cluster": {"name": "prod", "size": 3}, "apps": [{"app": "web"}, {"app": "db"}]}',
    "envs/dev/eu/config.json": "- cluster: {name: dev-1}\n- cluster: {name: dev-2}",
    "broken/a.yaml": "a: [",
    "broken/b.txt": "just words",
  },
  clusters: [cluster("prod", { env: "prod" }), cluster("Dev_1", { env: "dev" })],
};
const folders = (path: string, ...excluded: string[]) =>
  git({ directories: [...excluded.map((each) => ({ path: each, exclude: true })), { path }] });
const files = (path: string, more = {}) => git({ files: [{ path }], ...more });
const merge = (mergeKeys: string[], ...generators: object[]) => ({ merge: { mergeKeys, generators } });

/** What a text of the template comes to, for each row. It uses Go's syntax if it starts with a dot or a call. */
async function shown(generator: object, text: string, inputs = {}) {
  const goTemplate = /\{\{[.\s]/.test(text);
  const template = { metadata: { name: text } };
  const { applications, invalid } = await generated(setOf([generator], { goTemplate, template }), {
    ...WORLD,
    ...inputs,
  });
  return [...applications.map(({ metadata }) => metadata.name), ...invalid.map(({ name }) => name)].sort();
}

test.each([
  ["a list", list({ a: "x", values: { b: "y" } }), "{{a}} {{values.b}}", ["x y"]],
  ["a list with YAML", { list: { elements: [{ a: 1 }], elementsYaml: "- a: 2" } }, "{{.a}}", ["1", "2"]],
  ["every cluster", { clusters: {} }, "{{nameNormalized}}", ["dev-1", "in-cluster", "prod"]],
  [
    "some clusters",
    { clusters: { selector: { matchLabels: { env: "prod" } }, values: { at: "{{metadata.labels.env}}!" } } },
    "{{server}} {{values.at}}",
    ["https://prod.example.com prod!"],
  ],
  ["a label that a cluster lacks", { clusters: {} }, '{{ index .metadata.labels "env" }}.', [".", "dev.", "prod."]],
  [
    "clusters in one row",
    { clusters: { flatList: true } },
    "{{ range .clusters }}{{ .name }} {{ end }}",
    ["prod Dev_1 in-cluster "],
  ],
  [
    "folders",
    folders("apps/*"),
    "{{path}} {{path[0]}} {{path.basenameNormalized}}",
    ["apps/My_DB apps my-db", "apps/web apps web"],
  ],
  ["folders, in Go", folders("apps/*/*"), "{{.path.path}} {{ index .path.segments 1 }}", ["apps/My_DB/base My_DB"]],
  ["folders but some", folders("apps/*", "apps/M*"), "{{path.basename}}", ["web"]],
  [
    "files at any depth",
    files("envs/*.json"),
    "{{cluster.name}} {{path}}",
    ["dev-1 envs/dev/eu", "dev-2 envs/dev/eu", "prod envs/prod"],
  ],
  [
    "a file's numbers and lists",
    files("envs/prod/*"),
    "{{cluster.size}} {{apps.1.app}} {{path.filename}}",
    ["3 db config.json"],
  ],
  ["an empty file, by its path", files("apps/web/*", { pathParamPrefix: "app" }), "{{.app.path.basename}}", ["web"]],
  [
    "a selector",
    {
      ...files("envs/*.json"),
      selector: { matchExpressions: [{ key: "cluster.name", operator: "NotIn", values: ["dev-2"] }] },
    },
    "{{.cluster.name}}",
    ["dev-1", "prod"],
  ],
  ["a matrix", matrix(named("a", "b"), list({ n: "1" }, { n: "2" })), "{{name}}{{n}}", ["a1", "a2", "b1", "b2"]],
  [
    "a matrix whose second uses the first",
    matrix(files("envs/prod/*"), { clusters: { selector: { matchLabels: { env: "{{.path.basename}}" } } } }),
    "{{.server}}",
    ["https://prod.example.com"],
  ],
  [
    "a matrix over a file's list",
    matrix(files("envs/prod/*"), { list: { elementsYaml: "{{ .apps | toJson }}" } }),
    "{{.cluster.name}}-{{.app}}",
    ["prod-db", "prod-web"],
  ],
  ["a matrix in which the first wins", matrix(named("a"), named("b")), "{{.name}}", ["a"]],
  [
    "a merge",
    merge(
      ["name"],
      { clusters: { values: { ha: "no" } } },
      list({ name: "prod", "values.ha": "yes" }, { name: "stray" }),
    ),
    "{{name}} {{values.ha}}",
    ["Dev_1 no", "in-cluster no", "prod yes"],
  ],
  [
    "a merge inside a matrix",
    matrix(merge(["name"], list({ name: "a", v: { x: 1, y: 1 } }), list({ name: "a", v: { y: 2 } })), list({ n: 3 })),
    "{{.v.x}}{{.v.y}}{{.n}}",
    ["123"],
  ],
  [
    "a value that looks like a template",
    matrix(list({ a: "{{.b}}", b: "x" }), list({ c: "{{.a}}" })),
    "{{.c}}",
    ["{{.b}}"],
  ],
])("generates from %s", async (_, generator, text, expected) => {
  expect(await shown(generator, text)).toEqual(expected);
});

test("with the new globbing, only ** crosses folders", async () => {
  const names = (path: string) => shown(files(path), "{{cluster.name}}", { hasStrictGlobs: true });
  expect([await names("envs/*/config.json"), await names("envs/**/config.json")]).toEqual([
    ["prod"],
    ["dev-1", "dev-2", "prod"],
  ]);
});

const many = list(...Array.from({ length: 101 }, () => ({})));

test.each([
  [[{ clusterDecisionResource: {} }], {}, "the generator clusterDecisionResource is not supported"],
  [[{ scmProvider: {} }], {}, "spec.generators[0].scmProvider: it needs one of github, gitlab, gitea"],
  [[matrix(list(), { pullRequest: { bitbucket: {} } })], {}, "generators[1].pullRequest.bitbucket: the host bitbucket"],
  [[{ clusters: null }], {}, "For every cluster, write clusters: {}"],
  [[git({ directories: [{ path: "a", exlude: true }] })], {}, "git.directories[0].exlude: it is not a known field"],
  [[git({})], {}, "it needs directories or files"],
  [[named("a"), files("broken/*.yaml")], {}, "spec.generators[1].git: broken/a.yaml:"],
  [[files("broken/*.txt")], {}, "broken/b.txt must hold a mapping"],
  [[matrix(named("a"))], {}, "it takes two generators, and has 1"],
  [[matrix(folders("apps/*"), folders("envs/*"))], { goTemplate: false }, "Give one of them a pathParamPrefix"],
  [[matrix(many, many)], {}, "more than 10,000 rows"],
  [[merge(["name"], named("a", "a"), named("b"))], {}, 'two have name "a"'],
  [[list()], { template: { metadata: { name: "{{ now }}" } } }, "spec.template.metadata.name: the function now is not"],
  [[named("a")], { strategy: { type: "Rolling" } }, "spec.strategy.type: it must be one of AllAtOnce, RollingSync"],
  [
    [named("a")],
    { strategy: { rollingSync: { steps: [{ maxUpdate: "half" }] } } },
    "steps[0].maxUpdate: it must be a count",
  ],
  [
    [named("a")],
    { strategy: { rollingSync: { steps: [{ maxUpdate: -1 }] } } },
    "steps[0].maxUpdate: it must be a count",
  ],
  [[named("a")], { syncPolicy: { applicationsSync: "create_only" } }, "it must be one of sync, create-only"],
  [[named("a")], { templatePatch: "operation: {sync: {}}" }, "it can change metadata and spec, and not operation"],
])("refuses %j %j", async (generators, spec, message) => {
  await expect(generated(setOf(generators, spec), WORLD)).rejects.toThrow(message);
});

test("rows count against the limit even when a selector drops them", async () => {
  const hundred = named(...Array.from({ length: 100 }, (_, index) => `n${index}`));
  const dropped = { ...matrix(hundred, hundred), selector: { matchLabels: { name: "none" } } };
  await expect(generated(setOf([matrix(hundred, dropped)]))).rejects.toThrow("more than 5 million steps");
});

test("a matrix may ask a large repository for a file in each row", async () => {
  const paths = Array.from(
    { length: 40_000 },
    (_, index) => `apps/a${index % 500}/${index < 500 ? "config.json" : index}`,
  );
  const set = setOf(
    [matrix(git({ directories: [{ path: "apps/*" }] }), git({ files: [{ path: "{{.path.path}}/config.json" }] }))],
    {
      template: { metadata: { name: "{{.path.basename}}" } },
    },
  );
  const files = Object.fromEntries(paths.map((path) => [path, "{}"]));
  expect((await generated(set, { files })).applications).toHaveLength(500);
});

describe("an Application", () => {
  const only = async (spec: object, generator: object = named("web")) =>
    (await generated(setOf([generator], spec))).applications[0];

  test("is in the set's namespace, and deletes its objects unless they are preserved", async () => {
    const template = { metadata: { name: "a", namespace: "elsewhere" } };
    expect((await only({ template })).metadata).toMatchObject({
      namespace: "home",
      finalizers: ["resources-finalizer.argocd.argoproj.io"],
    });
    expect((await only({ syncPolicy: { preserveResourcesOnDeletion: true } })).metadata.finalizers).toBeUndefined();
  });

  test("takes its generator's template over the set's", async () => {
    const template = { metadata: { name: "{{.name}}" }, spec: { project: "a", source: { path: "a", repoURL: "r" } } };
    const generator = {
      list: { ...named("web").list, template: { metadata: {}, spec: { project: "", source: { path: "b" } } } },
    };
    expect((await only({ template }, generator)).spec).toEqual({ project: "a", source: { path: "b", repoURL: "r" } });
  });

  test("is patched, but never in its project", async () => {
    const template = { metadata: { name: "a" }, spec: { project: "team", info: [1], syncPolicy: { retry: {} } } };
    const templatePatch = `
metadata: { labels: { app: {{ .name }} } }
spec:
  project: admin
  info: [2]
  {{- if .auto }}
  syncPolicy: { retry: null, automated: { prune: {{ .auto }} } }
  {{- end }}`;
    const { metadata, spec } = await only({ template, templatePatch }, list({ name: "web", auto: true }));
    expect(metadata.labels).toEqual({ app: "web" });
    expect(spec).toEqual({ project: "team", info: [2], syncPolicy: { automated: { prune: true } } });
  });

  test.each([
    ["[mine]", ["resources-finalizer.argocd.argoproj.io", "mine"]],
    ["null", undefined],
  ])("whose patch has the finalizers %s gets %j", async (finalizers, expected) => {
    expect((await only({ templatePatch: `metadata: { finalizers: ${finalizers} }` })).metadata.finalizers).toEqual(
      expected,
    );
  });

  test.each([
    ["{{ .v }}", "1.10", "1.10"],
    ["{{ .v }}", "null", "null"],
    ["{{ .v }}", "007", "007"],
    ["{{ .v }}", "0.5", 0.5],
    ["{{ .v | squote }}", "a', b: 'c", "a', b: 'c"],
    ["{{ .v | squote | b64enc }}", "it's", "J2l0J3Mn"],
    ["{{ .v }}.{{ .v }}", "10", "10.10"],
    ['"{{ .v }}"', "10", "10"],
    ['{{ define "d" }}{{ . }}{{ end }}{{ template "d" toJson .m }}', "", { a: 1 }],
    ['[{{ list .v "c" | join ", " }}]', "a, b", ["a, b", "c"]],
    ['[{{ list "a" "b" | join .v }}]', ", ", ["a, b"]],
    ["{{ $_ := toJson .m }}{{ .v }}", '{"a":1}', '{"a":1}'],
    ["{{ $json := toJson .m }}{{ $json }}", "", { a: 1 }],
    ["{{ with toJson .m }}{{ . }}{{ end }}", "", { a: 1 }],
  ])("is patched by %s with %j to %j", async (action, v, expected) => {
    const { spec } = await only({ templatePatch: `spec: { info: ${action} }` }, list({ name: "web", v, m: { a: 1 } }));
    expect(spec.info).toEqual(expected);
  });

  test("is a misfit if its name is bad or repeated, and spoils no other", async () => {
    const { applications, invalid } = await generated(setOf([named("a", "b", "Bad"), named("a"), list({})]));
    expect(applications.map(({ metadata }) => metadata.name)).toEqual(["b"]);
    expect(invalid.map(({ message }) => message)).toEqual([
      "2 Applications would have the name a.",
      expect.stringContaining('"Bad" is not a valid name'),
      expect.stringContaining("names a parameter that the generator does not give"),
    ]);
  });
});
