import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { openRepoService } from "../../src/controller/repo/service.ts";
import { computeDelay } from "../../src/core/backoff.ts";
import { toRepoIdentity } from "../../src/source/url.ts";
import { FAILURE_BACKOFF, FETCHING, RENDERING } from "../../src/source/workspace/limiter.ts";
import { makeRequest, namesIn, opened } from "../source/render/controller.ts";
import { chartRepository, gitBackend, serve } from "../source/render/servers.ts";
import { chart, configMap, repository, spyingOn } from "../source/render/setup.ts";

const version = (name: string) => ({ "app/a.yaml": configMap(name) });
const checkoutsIn = (folder: string) => readdirSync(folder).flatMap((name) => readdirSync(join(folder, name)));

test("gives the same object until the request or the commit changes", async () => {
  const { url: repoURL, commit, first } = repository(version("first"));
  const app = opened().follow({ repoURL, path: "app" });
  const desired = await app.read();
  expect(desired).toMatchObject({ revisions: [first], types: ["Directory"], repeated: [] });
  expect(desired.manifests[0]?.origin).toEqual({ file: "app/a.yaml", line: 1 });
  expect(await app.read("normal")).toBe(desired);
  const second = commit(version("second"));
  expect(await app.read()).toBe(desired);
  const next = await app.read("normal");
  expect([next.revisions, namesIn(next)]).toEqual([[second], ["second"]]);
  expect(app.onChange).not.toHaveBeenCalled();
  const again = await app.read("hard");
  expect(again).not.toBe(next);
  expect(await app.read(undefined, { namespace: "other" })).not.toBe(again);
});

test("shares one listing and one checkout between many apps, and keeps only what is in use", async () => {
  const names = Array.from({ length: 100 }, (_, index) => `app-${index}`);
  const { url, commit } = repository(Object.fromEntries(names.map((name) => [`${name}/a.yaml`, configMap(name)])));
  const spy = spyingOn("git");
  const { sources, follow, folder } = opened({}, { PATH: spy.env.PATH ?? "" });
  const runs = () =>
    ["ls-remote", "fetch", "checkout"].map((word) => spy.argumentsSeen().split(`${word} --`).length - 1);
  const apps = names.map((path) => follow({ repoURL: url, path }, { name: path, project: path }));
  expect((await Promise.all(apps.map((app) => app.read()))).flatMap(namesIn)).toEqual(names);
  expect(runs()).toEqual([1, 1, 1]);

  const second = commit();
  sources.onPush({ urls: ["https://example.invalid/other", `${url}/.git`] });
  for (const app of apps) {
    await app.changed();
    expect((await app.read()).revisions).toEqual([second]);
  }
  expect(runs()).toEqual([2, 2, 1]);
  // The files, and Git's own folder.
  await expect.poll(() => checkoutsIn(folder)).toHaveLength(2);
  for (const app of apps) app.close();
  await expect.poll(() => checkoutsIn(folder)).toEqual([]);
  sources.close();
  expect(readdirSync(folder)).toEqual([]);
});

test("polls as the config says, and tells only those whose revision has moved", async () => {
  const { url: repoURL, commit, git, first } = repository(version("first"));
  git("tag", "--annotate", "--message=Release", "v1.0.0");
  const { follow } = opened();
  const config = { kustomizeBuildOptions: [], pollEvery: 20 };
  const at = (targetRevision: string) => follow({ repoURL, path: "app", targetRevision }, { config });
  const [branch, range, ...still] = [at("main"), at("1.*"), at("v1.0.0"), at(first), at(first.slice(0, 8))] as const;
  for (const app of [branch, range, ...still]) expect((await app.read()).revisions).toEqual([first]);
  const second = commit(version("second"));
  git("tag", "v1.1.0");
  for (const app of [branch, range]) {
    await app.changed();
    expect((await app.read()).revisions).toEqual([second]);
  }
  for (const app of still) expect(app.onChange).not.toHaveBeenCalled();
});

test("reads once from the latest commit, and from a ref that is no branch", async () => {
  const { url: repoURL, commit, git, first } = repository(version("first"));
  const { follow, once } = opened();
  await follow({ repoURL, path: "app" }).read();
  const second = commit(version("second"));
  expect((await once({ repoURL, path: "app" })).revisions).toEqual([second]);
  git("update-ref", "refs/pull/1/head", second);
  git("reset", "--hard", first);
  expect(namesIn(await once({ repoURL, path: "app", targetRevision: "refs/pull/1/head" }))).toEqual(["second"]);
});

test("joins sources, lends value files from the same commit, and lets the last declaration win", async () => {
  const { url: repoURL, first } = repository({
    ...chart("web"),
    "prod.yaml": "size: 3",
    "app/a.yaml": `${configMap("a")}---\n${configMap("twice")}`,
    "patch/a.yaml": `${configMap("twice")}  namespace: prod\n`,
  });
  const desired = await opened().once([
    { repoURL, path: "web", helm: { valueFiles: ["$values/prod.yaml"] } },
    { repoURL: `${repoURL}/.git`, ref: "values" },
    { repoURL, path: "app" },
    { repoURL, path: "patch" },
  ]);
  expect(desired).toMatchObject({
    manifests: [
      { object: { data: { values: '{"size":3}', kube: "v1.34.0" } } },
      {},
      { origin: { file: "patch/a.yaml" } },
    ],
    revisions: [first, first, first, first],
    types: ["Helm", undefined, "Directory", "Directory"],
    repeated: [
      "ConfigMap/twice is declared 2 times, and the last is used: app/a.yaml:6 of source 3, patch/a.yaml:1 of source 4.",
    ],
  });
});

test("polls a chart's range, and renders again for another cluster", async () => {
  let listener = chartRepository("web", ["1.0.0"]);
  const repoURL = `http://${await serve((request, response) => listener(request, response))}`;
  const app = opened({ pollEvery: 200 }).follow({ repoURL, chart: "web", targetRevision: "1.x" });
  const desired = await app.read();
  expect(desired).toMatchObject({ revisions: ["1.0.0"], types: ["Helm"] });
  expect(await app.read()).toBe(desired);
  // A poll that has read the old index still needs the old archive.
  listener = chartRepository("web", ["1.0.0", "1.1.0", "2.0.0"]);
  await app.changed();
  expect((await app.read()).revisions).toEqual(["1.1.0"]);
  const capabilities = async () => ({ kubeVersion: "v1.31.0", apiVersions: [] });
  expect((await app.read(undefined, { capabilities })).manifests).toMatchObject([
    { object: { data: { kube: "v1.31.0" } } },
  ]);
});

test("retries a failed listing, fetch or render by itself, with polling off", async () => {
  const { folder, first } = repository(version("a"));
  const late = repository(version("a"));
  let listener: RequestListener = (_, response) => response.writeHead(503).end();
  const repoURL = `http://${await serve((request, response) => listener(request, response))}/shop.git`;
  const { follow, logs } = opened({ pollEvery: 0 });
  const apps = [
    follow({ repoURL, path: "app" }),
    follow({ repoURL, path: "app", targetRevision: first }),
    follow({ repoURL: late.url, path: "late" }),
  ];
  const errors = await Promise.all(apps.map((app) => app.read().catch((error: Error) => error.message)));
  expect(errors).toEqual(["503", "503", "has no late at"].map((words) => expect.stringContaining(words)));
  expect(logs).toMatchObject([{ level: "warn", repository: repoURL }]);
  listener = gitBackend(folder);
  late.git("mv", "app", "late");
  late.commit();
  for (const app of apps) {
    await app.changed();
    expect(namesIn(await app.read())).toEqual(["a"]);
  }
});

test("keeps a rendering through a failed poll", async () => {
  const { url: repoURL, git, first } = repository(version("a"));
  git("branch", "live");
  const app = opened().follow({ repoURL, path: "app", targetRevision: "live" });
  const desired = await app.read();
  git("branch", "--delete", "live");
  await expect(app.read("normal")).rejects.toThrow("has no branch, tag or commit live.");
  git("branch", "live", first);
  expect(await app.read("normal")).toBe(desired);
});

test("is not held up by silent repositories, and stops waiting when told to", async () => {
  const host = await serve(() => {});
  const { sources, once } = opened();
  const stop = new AbortController();
  const stuck = Array.from({ length: 12 }, (_, index) =>
    sources.readOnce(makeRequest({ repoURL: `http://${host}/${index}.git`, path: "." }), stop.signal).catch(String),
  );
  expect(namesIn(await once({ repoURL: repository(version("a")).url, path: "app" }))).toEqual(["a"]);
  stop.abort(new Error("enough"));
  expect(new Set(await Promise.all(stuck))).toEqual(new Set(["Error: enough"]));
});

test("is not held up by renders of the same repository that hang", async () => {
  let hanging = 0;
  const base = `http://${await serve(() => void hanging++)}/base.yaml`;
  const { url: repoURL } = repository({
    "bad/kustomization.yaml": `resources: ["${base}"]`,
    "app/kustomization.yaml": "resources: [a.yaml]",
    ...version("a"),
  });
  const { once } = opened();
  await once({ repoURL, path: "app" });
  for (let index = 0; index < 30; index++) once({ repoURL, path: "bad" }, { name: `bad-${index}` }).catch(() => {});
  await expect.poll(() => hanging, { timeout: 20_000 }).toBeGreaterThanOrEqual(RENDERING.quick);
  expect(namesIn(await once({ repoURL, path: "app" }))).toEqual(["a"]);
});

test("finishes checkouts that were stopped to make room", async () => {
  const { folder, first } = repository(version("a"));
  const backend = gitBackend(folder);
  const held = new Set<() => void>();
  let isOpen = false;
  const host = await serve((request, response) => {
    const answer = () => void backend(Object.assign(request, { url: request.url?.replace(/^\/\d+/, "") }), response);
    if (isOpen) return answer();
    held.add(answer);
    response.on("close", () => {
      isOpen = true;
      held.delete(answer);
      for (const each of held) each();
      held.clear();
    });
  });
  const { once } = opened();
  const reads = Array.from({ length: FETCHING.quick + FETCHING.overdue / 2 + 1 }, (_, index) =>
    once({ repoURL: `http://${host}/${index}/shop.git`, path: "app", targetRevision: first }),
  );
  expect(new Set((await Promise.all(reads)).flatMap(namesIn))).toEqual(new Set(["a"]));
});

test("gives up at the time limit", async () => {
  const repoURL = `http://${await serve(() => {})}/shop.git`;
  expect(await opened({ timeLimit: 200 }).refusal({ repoURL, path: "." })).toBe(
    `Fetching ${repoURL} took more than 0.2 s, which is the limit.`,
  );
});

test("removes what a killed controller left", async () => {
  const { folder } = opened();
  const [own = ""] = readdirSync(folder);
  mkdirSync(join(folder, own.replace(`-${process.pid}-`, "-99999999-")));
  // It stands for a folder that goes between the listing and the look at it.
  const gone = `${own}-gone`;
  symlinkSync("nowhere", join(folder, gone));
  vi.stubEnv("TMPDIR", folder);
  openRepoService({ log: () => {} }).close();
  await expect.poll(() => readdirSync(folder).sort(), { timeout: 10_000 }).toEqual([own, gone]);
});

test("pauses longer after each failure", () => {
  expect([0, 1, 2, 3, 2000].map((failures) => computeDelay(failures, FAILURE_BACKOFF))).toEqual([
    0, 1000, 2000, 4000, 180_000,
  ]);
});

test.each([
  ["https://example.com/team/shop.git", true],
  ["https://me:pw@EXAMPLE.com:443/Team/Shop/", true],
  ["http://example.com/team/shop", true],
  ["ssh://git@example.com:22/team/shop.git", true],
  ["git@example.com:team/shop.git", true],
  ["example.com:/team/shop", true],
  ["git://example.com/team/shop.git", true],
  ["https://example.com:8443/team/shop", false],
  ["https://example.com/team/shop2", false],
  ["https://example.org/team/shop", false],
  ["/example.com/team/shop", false],
])("%s is the pushed repository: %s", (url, same) => {
  expect(toRepoIdentity(url) === toRepoIdentity("https://example.com/team/shop")).toBe(same);
});
