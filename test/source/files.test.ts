import { mkdir, mkdtemp, rm, symlink, truncate, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { beforeEach, describe, expect, test } from "vitest";
import { MAX_INPUT_BYTES } from "../../src/source/parse/context.ts";
import type { ReadManifestsOptions } from "../../src/source/parse/files.ts";
import { readManifests } from "../../src/source/read.ts";
import { configMap, configMapObject, namesOf, problemsOf } from "./samples.ts";

let root: string;
let warnings: string[];

beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), "fairlead-source-"));
  warnings = [];
  return () => rm(root, { recursive: true });
});

async function write(files: Record<string, string | Uint8Array>): Promise<void> {
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), content);
  }
}

const shorten = (message: string) => message.replaceAll(`${root}/`, "");

function read(paths: string[], options: ReadManifestsOptions = {}) {
  const full = paths.map((path) => (path === "-" ? path : `${root}/${path}`));
  return readManifests(full, { onWarning: (message) => warnings.push(shorten(message)), ...options });
}

const names = async (paths: string[], options?: ReadManifestsOptions) => namesOf(await read(paths, options));
const problems = async (paths: string[], options?: ReadManifestsOptions) =>
  shorten(await problemsOf(() => read(paths, options)));

describe("a folder", () => {
  test("gives its YAML and JSON files by name, each under the path that was typed", async () => {
    await write({
      "app/b.yml": configMap("b"),
      "app/a.json": JSON.stringify(configMapObject("a")),
      "app/Z.YAML": configMap("z"),
      "app/README.md": "# [",
    });
    const origins = (await read(["./app/"])).map(({ origin }) => shorten(origin.file));
    expect(origins).toEqual(["./app/Z.YAML", "./app/a.json", "./app/b.yml"]);
  });

  test("leaves out droppings and marked files without a word", async () => {
    const junk = ["a.yaml~", "#a.yaml#", ".a.yaml.swp", "._a.yaml", ".git/a.yaml"].map((name) => [name, "["]);
    await write({
      ...Object.fromEntries(junk),
      "a.yaml": configMap("a"),
      "v.yaml": "# +argocd:skip-file-rendering\n[",
    });
    await symlink("user@host.1", join(root, ".#a.yaml"));
    expect(await names(["."], { recursive: true })).toEqual(["a"]);
    expect(warnings).toEqual([]);
  });

  test("warns of what may have been meant", async () => {
    await write({
      "app/.b.yaml": configMap("b"),
      "app/c.jsonnet": "{}",
      "app/docs/a.md": "",
      "app/empty.yaml": "\n",
      "app/sub/deep/d.yaml": configMap("d"),
    });
    expect(await names(["app"])).toEqual([]);
    expect(warnings).toEqual([
      "app/empty.yaml is empty.",
      "Skipped app/.b.yaml: it is hidden. Name it to read it.",
      "Skipped app/c.jsonnet: it is Jsonnet. Render it and pipe it in.",
      "Skipped app/sub: it is a subfolder. Add -R to read it.",
    ]);
  });

  test("does not warn of what another path names", async () => {
    await write({ "app/.a.yaml": configMap("a"), "app/sub/b.yaml": configMap("b") });
    expect(await names(["app", "app/sub", "app/.a.yaml"])).toEqual(["b", "a"]);
    expect(warnings).toEqual([]);
  });

  test("follows links, and reads each file once", async () => {
    await write({ "app/a.yaml": configMap("a"), "app/m/b.yaml": configMap("b"), "common/c.yaml": configMap("c") });
    await symlink("..", join(root, "app/m/up"));
    await symlink("../common", join(root, "app/shared"));
    await symlink("a.yaml", join(root, "app/same.yaml"));
    expect(await names(["app", "app/m/../a.yaml", "app"], { recursive: true })).toEqual(["a", "b", "c"]);
  });

  test.each([
    ["Chart.yaml", "a Helm chart, not plain manifests. Render it and pipe it in: helm template --include-crds NAME"],
    ["kustomization.yaml", "a kustomization, not plain manifests. Render it and pipe it in: kubectl kustomize"],
    ["Kustomization", "a kustomization, not plain manifests. Render it and pipe it in: kubectl kustomize"],
  ])("with %s is refused, also further down", async (name, advice) => {
    await write({ [`app/web/${name}`]: "name: web", "app/web/values.yaml": "replicas: 1" });
    const message = `app/web: this is ${advice} app/web | fairlead sync -`;
    expect(await problems(["app/web"])).toBe(message);
    expect(await problems(["app"], { recursive: true })).toBe(message);
  });
});

describe("a file", () => {
  test("is read whatever its name, without its byte-order mark", async () => {
    await write({ "a.txt": `\uFEFF${configMap("é")}` });
    expect(await names(["a.txt"])).toEqual(["é"]);
  });

  test("that is named but marked is skipped with a warning", async () => {
    await write({ "a.yaml": `# +argocd:skip-file-rendering\n${configMap("a")}` });
    expect(await names(["a.yaml"])).toEqual([]);
    expect(warnings).toEqual(["Skipped a.yaml: it holds +argocd:skip-file-rendering."]);
  });

  test.each([
    ["Latin-1", Buffer.from(configMap("é"), "latin1"), "not UTF-8 text"],
    ["UTF-16", Buffer.from(`\uFEFF${configMap("a")}`, "utf16le"), "not UTF-8 text"],
    ["UTF-16 with no mark", Buffer.from(configMap("a"), "utf16le"), "binary or UTF-16"],
  ])("in %s is refused with the cause", async (_name, bytes, cause) => {
    await write({ "a.yaml": bytes });
    expect(await problems(["a.yaml"])).toContain(cause);
  });

  test("with a problem hides no other", async () => {
    await write({ "app/a.yaml": "kind: Pod", "app/b.yaml": configMap("b") });
    await symlink("gone", join(root, "app/c.yaml"));
    expect((await problems(["absent.yaml", "app"])).split("\n")).toEqual([
      "absent.yaml: cannot be read: no such file or directory",
      "app/a.yaml:1: apiVersion is missing",
      "app/c.yaml: cannot be read: no such file or directory",
    ]);
  });

  test("that takes the total over the limit is refused", async () => {
    await write({ "a.yaml": configMap("a"), "b.yaml": "" });
    await truncate(join(root, "b.yaml"), MAX_INPUT_BYTES);
    expect(await problems(["a.yaml", "b.yaml"])).toMatch(/^b.yaml: the input is larger than 64 MiB/);
  });

  test("is not read after an abort", async () => {
    await write({ "a.yaml": configMap("a") });
    await expect(read(["a.yaml"], { signal: AbortSignal.abort(new Error("stop")) })).rejects.toThrow("stop");
  });
});

describe("standard input", () => {
  test("is read once, wherever its chunks are cut", async () => {
    const stdin = Readable.from([
      "# text\n",
      ...Array.from(Buffer.from(configMap("é")), (byte) => Uint8Array.of(byte)),
    ]);
    expect(await read(["-", "-"], { stdin })).toMatchObject([
      { object: configMapObject("é"), origin: { file: "<stdin>", line: 2 } },
    ]);
    expect(warnings).toEqual([]);
  });

  test("that is empty gets a warning", async () => {
    expect(await names(["-"], { stdin: Readable.from([]) })).toEqual([]);
    expect(warnings).toEqual(["<stdin> is empty."]);
  });

  test("that never ends is refused at the limit", async () => {
    const chunk = Buffer.alloc(MAX_INPUT_BYTES / 64, "#");
    let sent = 0;
    async function* endless() {
      while (++sent) yield chunk;
    }
    expect(await problems(["-"], { stdin: endless() })).toContain("<stdin>: the input is larger than 64 MiB");
    expect(sent).toBe(65);
  });

  test("that is silent does not outlast an abort", async () => {
    const controller = new AbortController();
    const reading = read(["-"], { stdin: new PassThrough(), signal: controller.signal });
    setImmediate(() => controller.abort(new Error("stop")));
    await expect(reading).rejects.toThrow("stop");
  });
});
