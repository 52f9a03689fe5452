import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { chart, configMap, freshEnv, PATH, refusal, rendered, repository, spyingOn } from "./setup.ts";

const OBJECT = 'function(name, data={}) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: name}, data: data}';

describe("a directory", () => {
  const files = { "a.yaml": configMap("a"), "b.yml": configMap("b"), "sub/c.yaml": configMap("c") };

  test.each([
    [{}, ["a", "b"]],
    [{ recurse: true }, ["a", "b", "c"]],
    [{ recurse: true, include: "*.yaml" }, ["a", "c"]],
    [{ recurse: true, include: "{b.yml,sub/*}" }, ["b", "c"]],
    [{ recurse: true, include: "{a.yaml}" }, ["a"]],
    [{ recurse: true, include: "*.yaml", exclude: "sub/*" }, ["a"]],
  ])("with %j gives %j", async (directory, names) => {
    expect((await rendered({ path: folderWith(files), directory })).names).toEqual(names);
  });

  test("may hold a chart only if that is excluded", async () => {
    const path = folderWith({ ...files, ...chart("charts/web") });
    expect(await refusal({ path, directory: { recurse: true } })).toContain("this is a Helm chart");
    expect((await rendered({ path, directory: { recurse: true, exclude: "charts/*" } })).names).toEqual([
      "a",
      "b",
      "c",
    ]);
  });
});

describe("a source", () => {
  test("is a kustomization before it is a chart, unless its options say otherwise", async () => {
    const path = folderWith({ ...chart("."), "kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("a") });
    expect((await rendered({ path, directory: { recurse: false } })).names).toEqual(["a"]);
    expect((await rendered({ path, helm: { releaseName: "x" } })).names).toEqual(["x-web"]);
  });

  test("takes overrides from its folder, the app's own last", async () => {
    const path = folderWith({
      ...chart("."),
      ".argocd-source.yaml": "path: elsewhere\nhelm: {releaseName: all, namespace: shared}",
      ".argocd-source-shop.yaml": "helm: {releaseName: mine}",
    });
    const { objects, warnings } = await rendered({ path, helm: { namespace: "given" } });
    expect(objects).toMatchObject([{ metadata: { name: "mine-web" }, data: { namespace: "shared" } }]);
    expect(warnings).toEqual([`${path}/.argocd-source.yaml replaces the helm.namespace that was given.`]);
  });

  test.each([
    [{ plugin: { name: "x" } }, "needs the plugin x, but there are no plugins"],
    [{ helm: { valuefiles: [] } }, "helm.valuefiles is not a known field"],
    [{ helm: { parameters: [{ name: "a", value: 1 }] } }, "helm.parameters[0].value must be of type string"],
    [{ helm: { skipCrds: true } }, "has no Chart.yaml"],
    [{ helm: { skipCrds: true }, directory: { recurse: true } }, "directory and helm"],
    [{ chart: "web" }, "needs a repoURL"],
  ])("with %j is refused", async (fields, message) => {
    expect(await refusal({ path: folderWith(), ...fields })).toContain(message);
  });
});

describe("Jsonnet", () => {
  test("takes variables, arguments and libraries, and keeps their values out of the process list", async () => {
    const root = folderWith({
      "lib/object.libsonnet": OBJECT,
      "app/plain.yaml": configMap("plain"),
      "app/main.jsonnet": `local object = import "object.libsonnet";
        function(name, count) [object(name + (count + 1), {word: std.extVar("word")}), object(std.extVar("code").a)]`,
    });
    const { env, argumentsSeen } = spyingOn("jsonnet");
    const jsonnet = {
      libs: [join(root, "lib")],
      extVars: [
        { name: "word", value: "--hunter2" },
        { name: "code", value: "{a: 'b'}", code: true },
      ],
      tlas: [
        { name: "name", value: "$ARGOCD_APP_NAME-" },
        { name: "count", value: "1", code: true },
      ],
    };
    const { names, objects, manifests } = await rendered({ path: join(root, "app"), directory: { jsonnet } }, { env });
    expect(names).toEqual(["shop-2", "b", "plain"]);
    expect(objects[0]?.data).toEqual({ word: "--hunter2" });
    expect(manifests[0]?.origin).toEqual({ file: join(root, "app/main.jsonnet") });
    expect(argumentsSeen()).not.toContain("hunter2");
  });

  test("names the file of an error, with a line only if it is the file's", async () => {
    const path = folderWith({ "a.jsonnet": "\nerror 'no luck'", "b.jsonnet": "{kind: 'X'}" });
    expect(await refusal({ path: join(path, "a.jsonnet") })).toMatch(/no luck.*a\.jsonnet:2/s);
    expect(await refusal({ path: join(path, "b.jsonnet") })).toBe(
      `${path}/b.jsonnet, as rendered: apiVersion is missing`,
    );
  });

  test("imports from anywhere in its repository, and from nowhere else", async () => {
    const outside = join(folderWith({ "private.txt": "private" }), "private.txt");
    const { url: repoURL } = repository({
      "vendor/object.libsonnet": OBJECT,
      "vendor/leak.libsonnet": `importstr /* */ @'${outside}'`,
      "good/main.jsonnet": '(import "object.libsonnet")("a")',
      "bad/main.jsonnet": '(import "../vendor/object.libsonnet")(import "leak.libsonnet")',
    });
    const jsonnet = { libs: ["vendor"] };
    expect((await rendered({ repoURL, path: "good", directory: { jsonnet } })).names).toEqual(["a"]);
    expect(await refusal({ repoURL, path: "bad", directory: { jsonnet } })).toBe(
      `vendor/leak.libsonnet: the import of ${outside} leads out of the repository.`,
    );
    const tlas = [{ name: "x", value: `importstr "${outside}"`, code: true }];
    expect(await refusal({ repoURL, path: "good", directory: { jsonnet: { tlas } } })).toContain("leads out");
  });
});

describe("a program", () => {
  function standIn(script: string) {
    const path = folderWith({ "a.jsonnet": "[]" });
    writeFileSync(join(path, "jsonnet"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return { path, env: { ...freshEnv(), PATH: `${path}:${PATH}` } };
  }

  test.each([
    ["helm", chart(".")],
    ["kustomize", { "kustomization.yaml": "resources: []" }],
    ["jsonnet", { "a.jsonnet": "[]" }],
  ])("that is missing, as %s, comes with the way to install it", async (program, files) => {
    const message = await refusal({ path: folderWith(files) }, { env: { PATH: folderWith() } });
    expect(message).toContain(`needs ${program}, which is not on the PATH. Install it with`);
  });

  test("is stopped when its output passes the limit", async () => {
    const { path, env } = standIn("exec yes");
    expect(await refusal({ path }, { env })).toContain("larger than 64 MiB");
  });

  test("is stopped by the signal, with what it started", async () => {
    const { path, env } = standIn('sleep 100 &\necho $! > "$HOME/pid"\nwait');
    const stop = new AbortController();
    const rendering = rendered({ path }, { env, signal: stop.signal });
    const pid = await vi.waitUntil(() => readFile(join(env.HOME, "pid"), "utf8").then(Number, () => 0), 10_000);
    stop.abort(new Error("enough"));
    await expect(rendering).rejects.toThrow("enough");
    await vi.waitUntil(() => hasEnded(pid), 10_000);
  });
});

/** An orphan stays a zombie where nothing reaps it, as in a container. */
function hasEnded(pid: number): boolean {
  return /^\s*(?:Z.*)?\s*$/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)]).stdout.toString());
}
