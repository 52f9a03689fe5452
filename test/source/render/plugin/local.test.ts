import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, test, vi } from "vitest";
import { readPlugins } from "../../../../src/index.ts";
import { fairlead, folderWith } from "../../../fronts/cli/program.ts";
import { chart, configMap, filesOf, refusal, rendered, repository } from "../setup.ts";
import { pluginFile, pluginYaml, shell, showEnv } from "./plugins.ts";

const given = async (...specs: [name: string, spec: object][]) => ({
  plugins: await readPlugins(specs.map(([name, spec]) => pluginFile(name, spec))),
});
const named = (path: string) => ({ path, plugin: { name: "tool" } });

describe("a plugin's commands", () => {
  test("get the build environment, the cluster's versions, and the source's env and parameters", async () => {
    const { url, first } = repository({ "app/input": "" });
    const parameters = [
      { name: "some-text", string: "$ARGOCD_APP_NAME" },
      { name: "list", array: ["a", "b"] },
      { name: "set", map: { "image.tag": "v2" } },
    ];
    const env = [{ name: "NOTE", value: "$ARGOCD_APP_NAME on $KUBE_VERSION for $$5, pa$word $constructor" }];
    const source = { repoURL: url, path: "app", targetRevision: "main", plugin: { name: "tool-v1", env, parameters } };
    const { objects, revision } = await rendered(source, {
      ...(await given(["tool", { version: "v1", generate: showEnv("shown") }])),
      project: "team",
      capabilities: async () => ({ kubeVersion: "v1.34.1-eks-1", apiVersions: ["v1", "apps/v1"] }),
    });
    const data = objects[0].data as Record<string, string>;
    expect(revision).toBe(first);
    expect(data).toMatchObject({
      ...{ ARGOCD_APP_NAME: "shop", ARGOCD_APP_NAMESPACE: "prod", ARGOCD_APP_PROJECT_NAME: "team" },
      ...{ ARGOCD_APP_REVISION: first, ARGOCD_APP_REVISION_SHORT: first.slice(0, 7) },
      ...{ ARGOCD_APP_SOURCE_REPO_URL: url, ARGOCD_APP_SOURCE_PATH: "app", ARGOCD_APP_SOURCE_TARGET_REVISION: "main" },
      ...{ KUBE_VERSION: "1.34.1", KUBE_API_VERSIONS: "v1,apps/v1" },
      ARGOCD_ENV_NOTE: "shop on 1.34.1 for $5, pa$word $constructor",
      ...{ PARAM_SOME_TEXT: "$ARGOCD_APP_NAME", PARAM_LIST_0: "a", PARAM_LIST_1: "b", PARAM_SET_IMAGE_TAG: "v2" },
    });
    expect(JSON.parse(data.ARGOCD_APP_PARAMETERS)).toEqual(parameters);
  });

  test("work in a copy of the work tree, without what Git ignores", async () => {
    const files = { "base/a.yaml": configMap("a"), "app/input": "", "app/local.yaml": "", ".gitignore": "local.yaml" };
    const { folder } = repository(files);
    symlinkSync("../base/a.yaml", join(folder, "app/link.yaml"));
    const before = filesOf(folder);
    const init = shell(
      "test ! -e local.yaml && sed 's/name: a/name: b/' ../base/a.yaml > made && cat made > link.yaml",
    );
    const context = await given(["tool", { init, generate: shell("cat ../base/a.yaml") }]);
    expect((await rendered(named(join(folder, "app")), context)).names).toEqual(["b"]);
    expect(filesOf(folder)).toEqual(before);
  });

  test("get no link that leads out of the copy", async () => {
    const path = folderWith();
    symlinkSync(folderWith(), join(path, "out"));
    const context = await given(["tool", { generate: showEnv("a") }]);
    expect(await refusal(named(path), context)).toBe("The symbolic link out leads out of the repository.");
  });

  test("are not run on a folder with a submodule that was not fetched", async () => {
    const { folder, git, first } = repository({ "app/input": "", ".gitmodules": '[submodule "a"]\npath = app/lib\n' });
    mkdirSync(join(folder, "app/lib"));
    git("update-index", "--add", "--cacheinfo", `160000,${first},app/lib`);
    const context = await given(["tool", { generate: showEnv("a") }]);
    expect(await refusal(named(join(folder, "app")), context)).toContain("submodule that was not fetched");
  });

  test("can run the repository's files only with preserveFileMode", async () => {
    const path = folderWith({ "make.sh": "#!/bin/sh\ncat a.yaml\n", "a.yaml": configMap("a") });
    chmodSync(join(path, "make.sh"), 0o755);
    const generate = { command: ["./make.sh"] };
    expect(await refusal(named(path), await given(["tool", { generate }]))).toContain("cannot be started (EACCES)");
    const context = await given(["tool", { generate, preserveFileMode: true }]);
    expect((await rendered(named(path), context)).names).toEqual(["a"]);
  });

  test.each([
    [{ generate: shell("false | cat") }, "printed no object"],
    [{ generate: shell("echo '---'; echo '# nothing'") }, "printed no object"],
    [{ generate: shell("echo 'kind: ConfigMap'") }, "(plugin tool), as rendered"],
    [{ generate: { command: ["no-such-tool"] } }, "The plugin tool needs no-such-tool, which is not on the PATH."],
    [
      { init: shell("echo oops >&2; exit 3"), generate: showEnv("a") },
      "of the plugin tool failed with status 3:\n  oops",
    ],
  ])("%j fail the render", async (spec, message) => {
    expect(await refusal(named(folderWith({ input: "" })), await given(["tool", spec]))).toContain(message);
  });

  test("have their standard error redacted", async () => {
    const path = folderWith({ "s.yaml": "kind: Secret\napiVersion: v1\nstringData: {key: made-by-plugin}\n" });
    const generate = shell('cat s.yaml; echo "bad $ARGOCD_ENV_A $PARAM_B made-by-plugin in $PWD/s.yaml" >&2; exit 1');
    const options = { env: [{ name: "A", value: "hunter-two" }], parameters: [{ name: "b", string: "swordfish" }] };
    const message = await refusal({ path, plugin: { name: "tool", ...options } }, await given(["tool", { generate }]));
    expect(message).toMatch(/bad .* in s\.yaml$/);
    expect(message).not.toMatch(/hunter-two|swordfish|made-by-plugin/);
  });

  test("are stopped at the time limit", async () => {
    const context = { ...(await given(["tool", { generate: shell("sleep 600") }])), pluginTimeout: 50 };
    expect(await refusal(named(folderWith({ input: "" })), context)).toContain("The plugin tool took more than");
  });

  test("get SIGTERM first, and so can clean up", async () => {
    const notes = folderWith();
    const script = `trap 'echo cleaned > ${notes}/end; exit' TERM; touch ${notes}/start; while :; do sleep 0.1; done`;
    const stopping = new AbortController();
    const context = { ...(await given(["tool", { generate: shell(script) }])), signal: stopping.signal };
    const outcome = rendered(named(folderWith({ input: "" })), context).catch((reason: unknown) => reason);
    await vi.waitUntil(() => existsSync(join(notes, "start")), { timeout: 30_000 });
    stopping.abort("stopped");
    expect(await outcome).toBe("stopped");
    expect(readFileSync(join(notes, "end"), "utf8")).toBe("cleaned\n");
  });
});

describe("discovery", () => {
  const FILES = { "app/a.yaml": configMap("plain"), "app/deep/er/x.cue": "", "top.cue": "" };

  test.each([
    [{ fileName: "./a.y*" }, "made"],
    [{ fileName: "deep" }, "made"],
    [{ fileName: "../top.cue" }, "made"],
    [{ fileName: "*.cue" }, "plain"],
    [{ fileName: "*/top.cue" }, "plain"],
    [{ fileName: "**/x.cue" }, "plain"],
    [{ find: { glob: "**/*.cue" } }, "made"],
    [{ find: { glob: "**/top.cue" } }, "plain"],
    [{ fileName: "none", find: { glob: "**" } }, "plain"],
    [{ find: shell("find . -name x.cue") }, "made"],
    [{ find: shell("find . -name y.cue") }, "plain"],
    [{ find: shell("grep nothing a.yaml") }, "plain"],
    [undefined, "plain"],
  ])("by %j gives the %s objects", async (discover, name) => {
    const context = await given(["tool", { ...(discover && { discover }), generate: showEnv("made") }]);
    expect((await rendered({ path: join(repository(FILES).folder, "app") }, context)).names).toEqual([name]);
  });

  test.each(["no-such-tool", "echo cannot >&2; exit 1", "kill -9 $$"])(
    "that ends with %j is no answer",
    async (line) => {
      const context = await given(["tool", { discover: { find: shell(line) }, generate: showEnv("made") }]);
      expect(await refusal({ path: folderWith(FILES) }, context)).toContain("The discovery command of the plugin tool");
    },
  );

  test("comes before a chart's files, goes by name, and gives way to options", async () => {
    const path = folderWith(chart("."));
    const spec = (name: string) => ({ discover: { fileName: "Chart.yaml" }, generate: showEnv(name) });
    const context = await given(["b", spec("b")], ["a", spec("a")]);
    expect((await rendered({ path }, context)).names).toEqual(["a"]);
    expect((await rendered({ path, plugin: { name: "b" } }, context)).names).toEqual(["b"]);
    expect((await rendered({ path, helm: { releaseName: "own" } }, context)).names).toEqual(["own-web"]);
  });

  test.each([
    [{ plugin: {} }, "needs a plugin whose discovery takes"],
    [{ plugin: { name: "tool" } }, "The discovery of the plugin tool does not take"],
    [{ plugin: { name: "other" } }, "needs the plugin other, but the plugins are: tool"],
    [{ plugin: {}, directory: { recurse: true } }, "directory and plugin options"],
    [{ plugin: { env: [{ name: "A=B", value: "" }] } }, "plugin.env[0].name is not valid"],
  ])("never leaves %j to be read as a plain folder", async (options, message) => {
    const context = await given(["tool", { discover: { fileName: "none" }, generate: showEnv("made") }]);
    expect(await refusal({ path: folderWith({ "a.yaml": configMap("a") }), ...options }, context)).toContain(message);
  });
});

describe("a repository", () => {
  const withOverride = (plugin: unknown) => folderWith({ ".argocd-source.yaml": dump({ plugin }) });

  test("may set env and parameters", async () => {
    const path = withOverride({ env: [{ name: "A", value: "1" }], parameters: [{ name: "b", string: "2" }] });
    const { objects } = await rendered(named(path), await given(["tool", { generate: showEnv("a") }]));
    expect(objects[0].data).toMatchObject({ ARGOCD_ENV_A: "1", PARAM_B: "2" });
  });

  test.each([
    [undefined, { name: "tool" }],
    [{ name: "tool" }, { name: "other" }],
    [{ name: "tool" }, { name: null }],
    [{}, null],
  ])("may not turn the plugin %j into %j", async (plugin, override) => {
    const context = await given(["tool", { generate: showEnv("a") }], ["other", { generate: showEnv("b") }]);
    expect(await refusal({ path: withOverride(override), plugin }, context)).toContain("changes which plugin is run");
  });

  test("cannot bring its own plugin.yaml", async () => {
    const path = folderWith({ "plugin.yaml": pluginYaml("tool", { generate: showEnv("a") }) });
    expect(await refusal(named(path))).toContain("Give its plugin.yaml with --plugin.");
  });
});

test.each([
  [configMap("other"), "holds no ConfigManagementPlugin"],
  [pluginYaml("tool", {}), "spec.generate is missing"],
  [pluginYaml("", { generate: shell("") }), "metadata.name is missing"],
  [pluginYaml("tool", { generate: { command: "make" } }), "spec.generate.command must be of type array"],
  [`${pluginYaml("a", { generate: shell("") })}---\n`.repeat(2), "More than one plugin is called a."],
])("the plugin.yaml %j is refused", async (text, message) => {
  await expect(readPlugins([join(folderWith({ "p.yaml": text }), "p.yaml")])).rejects.toThrow(message);
});

describe("the command line", () => {
  const plan = (...flags: string[]) =>
    fairlead(["plan", folderWith({ input: "" }), "--offline", "--name=shop", ...flags], { env: { FROM_SHELL: "s" } });
  const generate = shell(
    `printf '${configMap("%s")}' "$ARGOCD_ENV_A-$ARGOCD_ENV_FROM_SHELL-$PARAM_B-$PARAM_C_1-$PARAM_D_KEY"`,
  );

  test("takes the only plugin, with env and parameters", async () => {
    const { code, stdout, stderr } = await plan(
      ...["--plugin", pluginFile("tool", { generate }), "--plugin-env=A=a", "--plugin-env=FROM_SHELL"],
      ...["--plugin-param=b=b", '--plugin-param-json=c=["x","c"]', '--plugin-param-json=d={"key":"d"}'],
    );
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toContain("ConfigMap/a-s-b-c-d");
  });

  test.each([
    [["--plugin-env=A=a"], "--plugin-env needs --plugin."],
    [["FILE", "--plugin-param-json=a=[1]"], "takes a JSON array or object of strings"],
    [["FILE", "--plugin-name=other"], "needs the plugin other"],
    [["FILE", "--set=a=1"], "--set is for a Helm chart, but this is a folder that a plugin renders."],
  ])("refuses %j", async (flags, message) => {
    const file = `--plugin=${pluginFile("tool", { generate })}`;
    const { code, stderr } = await plan(...flags.map((flag) => (flag === "FILE" ? file : flag)));
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });
});
