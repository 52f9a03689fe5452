/** A cleaner of temporary files is at work while the controller runs. */
import { readdirSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { CommitTree } from "../../src/controller/repo/types.ts";
import { makeRequest, namesIn, opened, signal } from "../source/render/controller.ts";
import { chartRepository, serve } from "../source/render/servers.ts";
import { chart, configMap, repository } from "../source/render/setup.ts";

const TWO = { "app/a.yaml": configMap("a"), "app/b.yaml": configMap("b") };

function findAll(folder: string, name: string): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return paths.filter((path) => path.endsWith(name)).map((path) => join(folder, path));
}

function removeAll(folder: string, name: string): void {
  for (const path of findAll(folder, name)) rmSync(path, { recursive: true });
}

const DAMAGES: [string, (folder: string) => void][] = [
  ["a file is deleted", (folder) => removeAll(folder, "b.yaml")],
  ["a file is emptied", (folder) => truncateSync(findAll(folder, "b.yaml")[0] ?? "")],
  ["the app's folder is deleted", (folder) => removeAll(folder, "/app")],
  ["the temporary folder is deleted", (folder) => rmSync(folder, { recursive: true })],
];

test.each(DAMAGES)("renders all that is declared, and the next commit, after %s", async (_, damage) => {
  const { url: repoURL, commit } = repository(TWO);
  const { follow, folder, logs } = opened();
  const [one, other] = [follow({ repoURL, path: "app" }), follow({ repoURL, path: "app" })];
  await one.read();
  damage(folder);
  for (const desired of await Promise.all([one.read("hard"), other.read()]))
    expect(namesIn(desired)).toEqual(["a", "b"]);
  expect(logs.filter(({ level }) => level === "warn")).toMatchObject([{ message: expect.stringContaining("damaged") }]);
  commit({ "app/c.yaml": configMap("c") });
  expect(namesIn(await one.read("normal"))).toEqual(["a", "b", "c"]);
});

test("pulls a chart again that has lost a template", async () => {
  const source = { repoURL: `http://${await serve(chartRepository("web", ["1.0.0"]))}`, chart: "web" };
  const { follow, folder } = opened();
  await follow({ ...source, targetRevision: "1.0.0" }).read();
  removeAll(folder, "shown.yaml");
  expect(namesIn(await follow({ ...source, targetRevision: "1.0.0" }).read())).toEqual(["shop-web"]);
});

test("gives an error while each copy is damaged during its render", async () => {
  const { refusal, folder } = opened();
  const capabilities = async () => {
    removeAll(folder, "shown.yaml");
    return { kubeVersion: "v1.34.0", apiVersions: [] };
  };
  const message = await refusal({ repoURL: repository(chart("web")).url, path: "web" }, { capabilities });
  expect(message).toContain("web/templates/shown.yaml is missing");
});

function browsing() {
  const revision = { repoURL: repository(TWO).url, revision: "HEAD" };
  const { sources, folder } = opened();
  const trees = sources.openTreeReader(() => {});
  const options = { repositories: makeRequest([]).repositories, pollEvery: 0, signal };
  const readAll = (before = () => {}) =>
    trees.browse(options, async (open) => {
      const tree: CommitTree = await open(revision);
      before();
      return Object.fromEntries(await Promise.all(tree.files.map(async (file) => [file, await tree.read(file)])));
    });
  return { readAll, folder };
}

test.each(DAMAGES)("shows generators every file after %s", async (_, damage) => {
  const { readAll, folder } = browsing();
  await readAll();
  damage(folder);
  expect(await readAll()).toEqual(TWO);
});

test.each(DAMAGES)("fails a generation during which %s, and then recovers", async (_, damage) => {
  const { readAll, folder } = browsing();
  await expect(readAll(() => damage(folder))).rejects.toThrow("damaged while it was in use");
  expect(await readAll()).toEqual(TWO);
});
