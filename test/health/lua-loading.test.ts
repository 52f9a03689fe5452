import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadHealthChecks } from "../../src/index.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { configMap, object } from "../support/objects.ts";
import { saying } from "./lua-scripts.ts";

const named = (name: string) => saying(JSON.stringify(name));
const argoConfig = (data: object) => JSON.stringify(configMap("argocd-cm", data));
const singleKey = (entries: object) => ({ "resource.customizations": JSON.stringify(entries) });
const entriesFor = (...patterns: string[]) =>
  singleKey(Object.fromEntries(patterns.map((pattern) => [pattern, { "health.lua": named(pattern) }])));

/** Gives a function from a kind key to its script's message. */
async function load(config?: string, files?: Record<string, string>) {
  const check = await loadHealthChecks({
    config: config && join(folderWith({ "cm.yaml": config }), "cm.yaml"),
    healthDir: files && folderWith(files),
  });
  return (key: string) => {
    const [kind, group] = key.split("/").reverse();
    return check(object(group ? `${group}/v1` : "v1", kind, "one"))?.message;
  };
}

describe("the script for a kind", () => {
  it("is the config's exact one, its glob, the folder's exact one, then its glob", async () => {
    const files = ["a.io/One", "a.io/Two", "b.io/One", "_.io/_", "Pod"].map((path) => [
      `${path}/health.lua`,
      named(`folder ${path}`),
    ]);
    const messageOf = await load(argoConfig(entriesFor("a.io/*", "a.io/One")), Object.fromEntries(files));
    expect(["a.io/One", "a.io/Two", "b.io/One", "b.io/Two", "Pod", "c.dev/One"].map(messageOf)).toEqual([
      ...["a.io/One", "a.io/*", "folder b.io/One", "folder _.io/_", "folder Pod", undefined],
    ]);
  });

  it("is the most specific glob's, in whatever order they are written", async () => {
    const patterns = ["*", "*/*", "*.io/*", "*.aws.io/*", "s3.aws.io/{Bucket,Key}", "[x-z].dev/Th?ng"];
    const kinds = ["Pod", "axio/A", "b.io/A", "ec2.aws.io/A", "s3.aws.io/Key", "y.dev/Thing"];
    for (const order of [patterns, patterns.toReversed()]) {
      expect(kinds.map(await load(argoConfig(entriesFor(...order))))).toEqual(patterns);
    }
  });

  it("comes from split keys, where `all` leaves out the core group", async () => {
    const keys = ["a.io_One", "Pod", "all"].map((key) => [`resource.customizations.health.${key}`, named(key)]);
    const messageOf = await load(argoConfig(Object.fromEntries(keys)));
    expect(["a.io/One", "Pod", "apps/Deployment", "Service"].map(messageOf)).toEqual([
      "a.io_One",
      "Pod",
      "all",
      undefined,
    ]);
  });

  it("takes each field from its split key, else from the single key", async () => {
    const upper = (text: string) => saying(`string.upper("${text}")`);
    const messageOf = await load(
      argoConfig({
        "resource.customizations.health.a.io_One": upper("split"),
        "resource.customizations.useOpenLibs.a.io_Two": "true",
        "resource.customizations.ignoreDifferences.a.io_Four": "jsonPointers: [/spec]",
        ...singleKey({
          "a.io/One": { "health.lua": upper("single"), "health.lua.useOpenLibs": true },
          "a.io/Two": { "health.lua": upper("single") },
          "a.io/Three": { "health.lua": upper("single") },
          "a.io/Four": { ignoreDifferences: "jsonPointers: [/spec]" },
        }),
      }),
    );
    expect(["a.io/One", "a.io/Two", "a.io/Three", "a.io/Four"].map(messageOf)).toEqual([
      ...["SPLIT", "SINGLE", expect.stringContaining("useOpenLibs"), undefined],
    ]);
  });
});

it("finds the argocd-cm among other documents", async () => {
  const other = JSON.stringify(configMap("other", entriesFor("Service")));
  const list = `{ "kind": "List", "items": [${argoConfig(entriesFor("Pod"))}] }`;
  const messageOf = await load([other, "kind: Secret", list].join("\n---\n"));
  expect(["Pod", "Service"].map(messageOf)).toEqual(["Pod", undefined]);
  expect((await load(other))("Service")).toBe("Service");
});

describe("bad input", () => {
  const refused = (text: string) => ({ code: "input", message: expect.stringContaining(text) });

  it.each([
    [{ "resource.customizations.health.a.io_One": "\nif then" }, "health.a.io_One is not valid Lua: line 2:"],
    [singleKey({ "a.io/*": { "health.lua": "return {" } }), "resource.customizations[a.io/*] is not valid Lua"],
    [singleKey({ Pod: "return {}" }), "resource.customizations[Pod] must be a mapping"],
    [{ "resource.customizations": "a: [" }, "cm.yaml: resource.customizations:"],
    [{ "resource.customizations": { Pod: {} } }, "resource.customizations must be a string"],
    [{ "resource.customizations.health.a_b_c": "return {}" }, "must end in group_Kind"],
    [
      { "resource.customizations.health.example.com.Widget": "return {}" },
      "Write resource.customizations.health.example.com_Widget.",
    ],
    [{ "resource.customizations.useOpenLibs.apps.Deployment": "true" }, "useOpenLibs.apps_Deployment."],
    [{ "resource.customizations.heath.Pod": "return {}" }, 'unknown type "heath"'],
    [{ "resource.customizations.useOpenLibs.Pod": "maybe" }, "useOpenLibs.Pod must be true or false"],
  ])("in a config: %j", async (data, text) => {
    await expect(load(argoConfig(data))).rejects.toMatchObject(refused(text));
  });

  it("in a file or a folder", async () => {
    const absent = join(folderWith(), "absent");
    await expect(load("kind: Pod")).rejects.toMatchObject(refused("holds no ConfigMap named argocd-cm"));
    await expect(load(undefined, { "a/B/health.lua": "end" })).rejects.toMatchObject(refused("a/B/health.lua is not"));
    await expect(load(undefined, { "a.lua": "" })).rejects.toMatchObject(refused("holds no GROUP/KIND/health.lua"));
    await expect(loadHealthChecks({ config: absent })).rejects.toMatchObject(refused("absent: cannot be read"));
    await expect(loadHealthChecks({ healthDir: absent })).rejects.toMatchObject(refused("absent: cannot be read"));
  });
});
