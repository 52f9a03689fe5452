/** A source is whole, or it is an error: what was missed must never look as if it had been removed. */
import { mkdirSync, readdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { readManifests } from "../../../src/source/read.ts";
import { folderWith } from "../../fronts/cli/program.ts";
import { chart, configMap, freshEnv, PATH, refusal, rendered, repository } from "./setup.ts";

const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize 90\n`;
const MARK = "+argocd:skip-file-rendering";
const TWO = { "app/a.yaml": configMap("a"), "app/b.yaml": configMap("b") };

describe("an LFS pointer", () => {
  const template = (text: string) => ({ ...chart("app"), "app/templates/more.yaml": text });
  const eachName = `{{ range (.Files.Get "names.txt" | fromYaml).names }}\n---\n${configMap("{{ . }}")}{{ end }}`;
  const logo = `${configMap("logo")}binaryData:\n  logo: {{ .Files.Get "logo.png" | b64enc }}`;
  const generator = { "app/kustomization.yaml": "configMapGenerator: [{name: a, files: [key=a.txt]}]" };
  const imported = '{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "a"}, data: {text: importstr "a.txt"}}';

  test.each([
    ["a manifest", TWO, "b.yaml", {}, "app/b.yaml: this is"],
    ["a value file", chart("app"), "prod.yaml", { helm: { valueFiles: ["prod.yaml"] } }, "app/prod.yaml: this is"],
    ["a template", chart("app"), "templates/_helpers.tpl", {}, "app/templates/_helpers.tpl: this is"],
    ["a file that a template reads", template(eachName), "names.txt", {}, "app/names.txt: this is"],
    ["a picture that a template embeds", template(logo), "logo.png", {}, "the key logo of ConfigMap/logo is"],
    ["a generator's file", generator, "a.txt", {}, "app/a.txt: this is"],
    ["a Jsonnet import", { "app/main.jsonnet": imported }, "a.txt", {}, "the key text of ConfigMap/a is"],
  ])("as %s is an error, in a repository and in a folder", async (_, files, name, options, message) => {
    const { url: repoURL, folder } = repository({ ...files, [`app/${name}`]: POINTER });
    expect(await refusal({ repoURL, path: "app", ...options })).toContain(`${message} a Git LFS pointer`);
    expect(await refusal({ path: join(folder, "app"), ...options })).toContain(`${message} a Git LFS pointer`);
  });

  test("that nothing uses is no error", async () => {
    const unused = { "app/logo.png": POINTER, "app/dump.sql": POINTER, "other/a.yaml": POINTER };
    const { url: repoURL } = repository({ ...chart("app"), ...unused });
    expect((await rendered({ repoURL, path: "app" })).names).toEqual(["shop-web"]);
  });
});

describe("the skip mark", () => {
  test.each([`data: {note: "Put ${MARK} first"}`, `data:\n  values.yaml: |\n    # ${MARK}\n    size: 1\n`])(
    "in data leaves the file read: %j",
    async (data) => {
      const path = folderWith({ "a.yaml": configMap("a") + data });
      expect(await rendered({ path })).toMatchObject({ names: ["a"], warnings: [expect.stringContaining("is read")] });
      expect(await readManifests([path])).toHaveLength(1);
    },
  );

  test("in data does not hide that the file is broken", async () => {
    const path = folderWith({ "a.yaml": `${configMap("a")}data:\n  text: |\n    # ${MARK}\n  other: [` });
    expect(await refusal({ path })).toContain("not valid YAML");
  });

  test.each([`# ${MARK}\n${configMap("{{ .name }} [")}`, `${configMap("a")}data: {} # ${MARK}`])(
    "in a comment skips a manifest, with a warning: %j",
    async (text) => {
      const outcome = await rendered({ path: folderWith({ "a.yaml": text }) });
      expect(outcome).toMatchObject({ names: [], warnings: [expect.stringMatching(/^Skipped .*a\.yaml/)] });
    },
  );

  test("anywhere skips a file with no object", async () => {
    const path = folderWith({ "a.json": `{"note": "${MARK}"}` });
    expect(await rendered({ path })).toMatchObject({ names: [], warnings: [] });
  });
});

test.each([
  ["a link that was saved as a file", "../common/b.yaml"],
  ["an encrypted file", "$ANSIBLE_VAULT;1.1;AES256\n6231336539\n"],
  ["a file of zeros", "\0".repeat(64)],
  ["a manifest in UTF-16", Buffer.from(configMap("b"), "utf16le").toString()],
])("%s is not passed over in a repository", async (_, text) => {
  const { url: repoURL } = repository({ ...TWO, "app/b.yaml": text });
  expect(await refusal({ repoURL, path: "app" })).toContain("app/b.yaml: this is neither a manifest nor");
  expect((await rendered({ repoURL, path: "app", directory: { exclude: "b.yaml" } })).names).toEqual(["a"]);
});

describe("a broken link", () => {
  function linked(files: Record<string, string>, name: string): string {
    const path = join(folderWith(files), "app");
    symlinkSync("gone", join(path, name));
    return path;
  }

  test("that may have been a folder is an error, unless nothing in it would be read", async () => {
    const path = linked(TWO, "shared");
    for (const include of [undefined, "*.yaml", "shared/*"]) {
      expect(await refusal({ path, directory: { recurse: true, include } })).toContain("shared: this link's target");
    }
    for (const directory of [{}, { recurse: true, exclude: "shared/*" }]) {
      expect((await rendered({ path, directory })).names).toEqual(["a", "b"]);
    }
  });

  test.each([
    [".argocd-source.yaml", TWO, {}],
    ["../env", chart("app"), { helm: { valueFiles: ["../env/prod.yaml"], ignoreMissingValueFiles: true } }],
    [
      "extra",
      { ...TWO, "app/kustomization.yaml": "resources: [a.yaml]" },
      { kustomize: { components: ["extra"], ignoreMissingComponents: true } },
    ],
  ])("as %s does not count as absent", async (name, files, options) => {
    expect(await refusal({ path: linked(files, name), ...options })).toContain(`${basename(name)}: this link's target`);
  });
});

describe("a submodule that was not fetched", () => {
  const UNFETCHED = "this is a Git submodule that was not fetched";

  function withSubmodule(files: Record<string, string>, path: string, isListed = true) {
    const inner = repository({ "c.yaml": configMap("c") });
    const entry = `[submodule "inner"]\n\tpath = ${path}\n\turl = ${inner.url}\n\tupdate = none\n`;
    const outer = repository({ ...files, ...(isListed && { ".gitmodules": entry }) });
    outer.git("update-index", "--add", "--cacheinfo", `160000,${inner.first},${path}`);
    outer.git("commit", "--message=Add a submodule");
    mkdirSync(join(outer.folder, path), { recursive: true });
    return outer;
  }

  test.each([true, false])("is an error where it would be read (in .gitmodules: %s)", async (isListed) => {
    const { url: repoURL } = withSubmodule(TWO, "app/inner", isListed);
    expect(await refusal({ repoURL, path: "app", directory: { recurse: true } })).toContain(`app/inner: ${UNFETCHED}`);
    expect(await refusal({ repoURL, path: "app/inner" })).toContain(UNFETCHED);
    for (const directory of [{}, { recurse: true, exclude: "inner/*" }]) {
      expect((await rendered({ repoURL, path: "app", directory })).names).toEqual(["a", "b"]);
    }
  });

  test("is an error in a clone, where another empty folder is not", async () => {
    const path = join(withSubmodule(TWO, "app/inner").folder, "app");
    mkdirSync(join(path, "empty"));
    expect(await refusal({ path, directory: { recurse: true } })).toMatch(/^\S+\/inner: this is a Git submodule.*$/);
  });

  test("is an error as a subchart", async () => {
    const { url: repoURL, folder } = withSubmodule(chart("app"), "app/charts/db");
    expect(await refusal({ repoURL, path: "app" })).toContain(`app/charts/db: ${UNFETCHED}`);
    expect(await refusal({ path: join(folder, "app") })).toContain(`app/charts/db: ${UNFETCHED}`);
  });
});

describe("the cache", () => {
  function findCached(home: string, name: string): string {
    const cache = join(home, ".cache/fairlead/git");
    return join(
      cache,
      readdirSync(cache, { recursive: true, encoding: "utf8" }).find((path) => path.endsWith(name)) ?? "",
    );
  }

  test.each<[string, string, (path: string) => void]>([
    ["a file is deleted", "b.yaml", rmSync],
    ["a file is emptied", "b.yaml", truncateSync],
    ["a file is overwritten", "b.yaml", (path) => writeFileSync(path, configMap("x"))],
    ["a folder is deleted", "/app", (path) => rmSync(path, { recursive: true })],
    ["the inventory is emptied", "inventory.json", truncateSync],
  ])("is filled again when %s", async (_, name, damage) => {
    const source = { repoURL: repository(TWO).url, path: "app" };
    const env = freshEnv();
    await rendered(source, { env });
    damage(findCached(env.HOME, name));
    const warnings = [expect.stringContaining("is damaged, and is fetched again")];
    expect(await rendered(source, { env })).toMatchObject({ names: ["a", "b"], warnings });
    expect(await rendered(source, { env })).toMatchObject({ names: ["a", "b"], warnings: [] });
  });

  test("fails a render during which it is damaged", async () => {
    const env = freshEnv();
    const onDetect = () => rmSync(findCached(env.HOME, "b.yaml"));
    const message = await refusal({ repoURL: repository(TWO).url, path: "app" }, { env, onDetect });
    expect(message).toContain("damaged while it was in use: app/b.yaml is missing");
  });

  test("does not take a checkout that lost a file as it was made", async () => {
    const folder = folderWith();
    const script = `#!/bin/sh\nPATH='${PATH}'\ngit "$@" || exit\n[ "$1" != checkout ] || rm app/b.yaml\n`;
    writeFileSync(join(folder, "git"), script, { mode: 0o755 });
    const env = { ...freshEnv(), PATH: folder + delimiter + PATH };
    expect(await refusal({ repoURL: repository(TWO).url, path: "app" }, { env })).toContain("app/b.yaml is missing");
  });
});
