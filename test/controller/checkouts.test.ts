/** A checkout is moved on from commit to commit, and must then be just what a new one would be. */
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { advanceCheckout } from "../../src/source/fetch/git/advance.ts";
import { checkOutInto } from "../../src/source/fetch/git/checkout.ts";
import { findDamage, narrowInventory } from "../../src/source/fetch/inventory.ts";
import { runInWorkspace, Workspace } from "../../src/source/workspace/workspace.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { namesIn, opened } from "../source/render/controller.ts";
import { chart, configMap, spyingOn } from "../source/render/setup.ts";
import { createRepository } from "../support/git.ts";

async function repositoryWith(files: Record<string, string>) {
  const repository = await createRepository();
  onTestFinished(repository.remove);
  return { ...repository, first: await repository.commit({ "README.md": "Apps", ...files }) };
}

const inWorkspace = (work) => runInWorkspace(new Workspace({ name: "", namespace: "" }), work);

function describeFiles(root: string) {
  const paths = readdirSync(root, { recursive: true, encoding: "utf8" }).sort();
  return paths.map((path) => {
    const [full, stats] = [join(root, path), lstatSync(join(root, path))];
    return [
      path,
      stats.mode,
      stats.isFile() ? readFileSync(full, "utf8") : stats.isSymbolicLink() && readlinkSync(full),
    ];
  });
}

const PATH = fc.array(fc.constantFrom("a", "a.b", "a0", "é *", ":c"), { minLength: 1, maxLength: 3 });
const EDIT = fc.record({
  path: PATH,
  type: fc.constantFrom("file", "file", "program", "link", "gone"),
  text: fc.nat(9),
});

function applyEdit(folder: string, { path, type, text }): void {
  const full = join(folder, ...path);
  // A file that is in the way becomes a folder.
  for (const depth of path.keys()) {
    const above = join(folder, ...path.slice(0, depth));
    if (lstatSync(above, { throwIfNoEntry: false })?.isDirectory() === false) rmSync(above);
  }
  rmSync(full, { recursive: true, force: true });
  if (type === "gone") return;
  mkdirSync(dirname(full), { recursive: true });
  if (type === "link") symlinkSync(`nowhere-${text}`, full);
  else writeFileSync(full, String(text));
  if (type === "program") chmodSync(full, 0o755);
}

test("a checkout that follows random commits has the files, the listing and the inventory of a new one", async () => {
  const { url: repoURL, folder, commit, first } = await repositoryWith({});
  const checkOut = (at: string) =>
    inWorkspace((workspace) =>
      checkOutInto(folderWith(), { repoURL, commit: at }, workspace, join(folderWith(), "git")),
    );
  let moved = await checkOut(first);
  const history = [first];
  for (const [index, edits] of fc.sample(fc.array(EDIT, { maxLength: 5 }), { seed: 1, numRuns: 25 }).entries()) {
    for (const edit of edits) applyEdit(folder, edit);
    history.push(await commit({}));
    // Now and then the branch goes back, and a render leaves a file.
    const wanted = index % 6 === 5 ? history.at(-4) : history.at(-1);
    writeFileSync(join(moved.root, "left-over.yaml"), "");
    moved = await inWorkspace((workspace) => advanceCheckout(moved, { repoURL, commit: wanted }, workspace));
    const fresh = await checkOut(wanted);
    expect(describeFiles(moved.root)).toEqual(describeFiles(fresh.root));
    expect([moved.revision, moved.listing.ids]).toEqual([wanted, fresh.listing.ids]);
    expect(moved.listing.links.toSorted()).toEqual(fresh.listing.links.toSorted());
    expect(moved.listing.bytes).toBeGreaterThanOrEqual(fresh.listing.bytes);
    expect(moved.inventory.stamps.map(([path]) => path)).toEqual(fresh.inventory.stamps.map(([path]) => path));
    expect(await findDamage(moved.inventory)).toBeUndefined();
  }
});

test.each([
  [["a"], ["a/b", "a/c/d"]],
  [
    ["a.b", "a/c"],
    ["a.b", "a/c/d"],
  ],
  [["a0", "b"], ["a0"]],
])("the inventory under %j has %j", (paths, expected) => {
  const stamps = ["a.b", "a/b", "a/c/d", "a0"].map((path) => [path, ""] as const);
  expect(narrowInventory({ root: "", stamps }, paths).stamps.map(([path]) => path)).toEqual(expected);
});

test("a link out of the repository is refused when a later commit adds it", async () => {
  const { url, folder, commit } = await repositoryWith({ "app/a.yaml": configMap("a") });
  const app = opened().follow({ repoURL: url, path: "app" });
  await app.read();
  symlinkSync("../../outside.yaml", join(folder, "app/b.yaml"));
  await commit({});
  await expect(app.read("normal")).rejects.toThrow("app/b.yaml leads out of the repository");
  await commit({ "app/b.yaml": null, "app/c.yaml": configMap("c") });
  expect(namesIn(await app.read("normal"))).toEqual(["a", "c"]);
});

test.each([
  ["a manifest", "app/b.yaml", configMap("b"), 1],
  ["the attributes of files", "app/.gitattributes", "*.yaml text eol=crlf", 2],
])("after a commit to %s, the whole repository is checked out again only if need be", async (_, path, text, times) => {
  const { url, commit } = await repositoryWith({ "app/a.yaml": configMap("a") });
  const git = spyingOn("git");
  const app = opened({}, { PATH: git.env.PATH }).follow({ repoURL: url, path: "app" });
  await app.read();
  const revision = await commit({ [path]: text });
  expect((await app.read("normal")).revisions).toEqual([revision]);
  expect(git.argumentsSeen().match(/^checkout /gm)).toHaveLength(times);
});

test("a render keeps its commit's files while another app moves on to the next", async () => {
  const { url, commit, first } = await repositoryWith({ ...chart("web"), "app/a.yaml": configMap("a") });
  const { follow } = opened();
  let release = () => {};
  const capabilities = vi.fn(async () => {
    await new Promise<void>((resolve) => {
      release = resolve;
    });
    return { kubeVersion: "v1.34.0", apiVersions: [] };
  });
  const slow = follow({ repoURL: url, path: "web" }, { capabilities }).read();
  await expect.poll(() => capabilities.mock.calls.length).toBe(1);
  await commit({ web: null, "app/a.yaml": configMap("b") });
  expect(namesIn(await follow({ repoURL: url, path: "app" }).read("normal"))).toEqual(["b"]);
  release();
  expect([(await slow).revisions, namesIn(await slow)]).toEqual([[first], ["shop-web"]]);
});

test("each app is told whether a commit may have changed its manifests, or only its revision", async () => {
  const { url, commit } = await repositoryWith({ "one/a.yaml": configMap("a"), "two/a.yaml": configMap("a") });
  const { sources, follow } = opened();
  const apps = ["one", "two", "absent"].map((path) => follow({ repoURL: url, path }));
  await Promise.allSettled(apps.map((app) => app.read()));
  const id = await commit({ "two/a.yaml": configMap("b") });
  sources.onPush({ urls: [url] });
  for (const app of apps) await app.changed();
  expect(apps.map(({ onChange }) => onChange.mock.lastCall[0].sameManifestsAt)).toEqual([
    [{ repoURL: url, revision: "HEAD", id }],
    undefined,
    undefined,
  ]);
});
