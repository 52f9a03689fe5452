import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect } from "vitest";
import { eventually, type TestApp } from "../../support/app.ts";
import { annotated, configMap, object, secret } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { FINALIZER, type GitOps, project, test } from "./gitops.ts";

const BROKEN = "kind: [";
const KEY = secret("key", { password: "irreplaceable" });
const getUid = async (app: TestApp) => (await app.get("Secret/key"))?.metadata.uid;

/** The Applications `old`, which has the Secret, and `new`. Gives the Secret's UID. */
async function deployBoth(gitops: GitOps, app: TestApp, files: object = { "new/all.yaml": configMap("new") }) {
  await gitops.repository.commit({ "old/all.yaml": configMap("old"), "old/key.yaml": KEY, ...files });
  await gitops.start();
  await gitops.home.create(gitops.manifest({}, { name: "old" }), gitops.manifest({}, { name: "new" }));
  await gitops.settles(undefined, "old");
  await gitops.shows({ sync: { status: expect.any(String) } }, "new");
  return getUid(app);
}

/** Serves a remote base, whose answers wait while it is held. */
async function serveBase(gitops: GitOps) {
  let held: PromiseWithResolvers<void> | undefined;
  const server = createServer(async (_, reply) => {
    await held?.promise;
    reply.end(JSON.stringify(configMap("base")));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  gitops.home.afterwards(() => server.close().closeAllConnections());
  const hold = () => {
    const promise = new Promise<void>((resolve) => {
      held = { resolve };
    });
    held.promise = promise;
    return held.resolve;
  };
  return { url: `http://127.0.0.1:${server.address().port}/base.yaml`, hold };
}

describe.concurrent("an object that one commit moves to another Application", () => {
  test.for([1, 2])("outlasts a slow render, with %i replicas", async (replicas, { gitops, app }) => {
    await putOnPath("kustomize");
    const base = await serveBase(gitops);
    if (replicas > 1) await gitops.start();
    const uid = await deployBoth(gitops, app, { "new/kustomization.yaml": { resources: [base.url] } });
    await gitops.settles(undefined, "new");
    const release = base.hold();
    const moved = { "old/key.yaml": null, "new/key.yaml": KEY };
    const commit = await gitops.repository.commit({
      ...moved,
      "new/kustomization.yaml": { resources: [base.url, "key.yaml"] },
    });
    await gitops.shows({ operationState: { message: expect.stringMatching(/new has yet to be compared/) } }, "old");
    release();
    await Promise.all([gitops.settles(commit, "old"), gitops.settles(commit, "new")]);
    expect(await getUid(app)).toBe(uid);
  });

  test("outlasts a render that the commit breaks, and later commits too", async ({ gitops, app }) => {
    const uid = await deployBoth(gitops, app);
    await gitops.repository.commit({ "old/key.yaml": null, "new/key.yaml": KEY, "new/typo.yaml": BROKEN });
    await gitops.hasCondition("KeptResourceWarning", /Secret\/key.*new has been broken/, "old");
    await gitops.repository.commit({ "old/all.yaml": configMap("old", { a: "2" }) });
    await eventually(async () => expect((await app.get("ConfigMap/old")).data).toEqual({ a: "2" }));
    await gitops.start();
    await gitops.refresh("old");

    const commit = await gitops.repository.commit({ "new/typo.yaml": null });
    await Promise.all([gitops.settles(commit, "old"), gitops.settles(commit, "new")]);
    expect(await getUid(app)).toBe(uid);
  });

  test("outlasts a later commit that breaks the other before it has synced", async ({ gitops, app }) => {
    const uid = await deployBoth(gitops, app);
    await gitops.edit({ spec: { syncPolicy: null } }, "new");
    await gitops.repository.commit({ "old/key.yaml": null, "new/key.yaml": KEY });
    await gitops.hasCondition("KeptResourceWarning", /will take it over/, "old");
    await gitops.refresh("old");
    await gitops.repository.commit({ "new/typo.yaml": BROKEN });
    await gitops.hasCondition("ComparisonError", /typo/, "new");
    await gitops.refresh("old");
    await gitops.hasCondition("KeptResourceWarning", /new has been broken/, "old");
    expect(await getUid(app)).toBe(uid);
  });

  test("is pruned after all once the mended Application turns out not to declare it", async ({ gitops, app }) => {
    await deployBoth(gitops, app);
    await gitops.repository.commit({ "old/key.yaml": null, "new/typo.yaml": BROKEN });
    await gitops.hasCondition("KeptResourceWarning", /broken/, "old");
    await gitops.settles(await gitops.repository.commit({ "new/typo.yaml": null }), "old");
    expect(await getUid(app)).toBeUndefined();
  });

  test("outlasts a pause of the other", async ({ gitops, app }) => {
    const uid = await deployBoth(gitops, app);
    await gitops.edit({ metadata: { annotations: { "argocd.argoproj.io/skip-reconcile": "true" } } }, "new");
    const commit = await gitops.repository.commit({ "old/key.yaml": null, "new/key.yaml": KEY });
    await gitops.hasCondition("KeptResourceWarning", /new is paused/, "old");
    await gitops.edit({ metadata: { annotations: { "argocd.argoproj.io/skip-reconcile": null } } }, "new");
    await gitops.settles(commit, "new");
    expect(await getUid(app)).toBe(uid);
  });

  test("outlasts the making of that Application by a parent", async ({ gitops, app }) => {
    const child = (name: string) => gitops.manifest({}, { name, finalizers: [FINALIZER] });
    const destination = { name: "in-cluster", namespace: gitops.home.namespace };
    await gitops.repository.commit({
      "old/all.yaml": configMap("old"),
      "old/key.yaml": KEY,
      "root/old.yaml": child("old"),
    });
    await gitops.start();
    await gitops.home.create(gitops.manifest({ destination }, { name: "root" }));
    await gitops.settles(undefined, "old");
    const uid = await getUid(app);
    const late = annotated({ "argocd.argoproj.io/sync-wave": "1" }, child("new"));
    const commit = await gitops.repository.commit({ "old/key.yaml": null, "new/key.yaml": KEY, "root/new.yaml": late });
    await Promise.all([gitops.settles(commit, "old"), gitops.settles(commit, "new")]);
    expect(await getUid(app)).toBe(uid);
  });
});

test.concurrent("an Application that was broken before holds no prune", async ({ gitops, app }) => {
  await deployBoth(gitops, app, { "new/all.yaml": BROKEN });
  await gitops.settles(await gitops.repository.commit({ "old/key.yaml": null }), "old");
  expect(await getUid(app)).toBeUndefined();
});

test.concurrent("an Application that one commit moves to another set keeps its objects", async ({ gitops, app }) => {
  const createSet = (name: string) => {
    const source = { repoURL: gitops.repository.url, path: "{{.path.path}}", targetRevision: "main" };
    const git = {
      repoURL: gitops.repository.url,
      revision: name === "a" ? "main" : "HEAD",
      directories: [{ path: `${name}/*` }],
    };
    const template = { metadata: { name: "{{.path.basename}}" }, spec: gitops.manifest({ source }).spec };
    const spec = { goTemplate: true, generators: [{ git }], template };
    return object("argoproj.io/v1alpha1", "ApplicationSet", name, { spec });
  };
  await gitops.repository.commit({
    "a/one/a.yaml": configMap("one"),
    "b/two/a.yaml": configMap("two"),
    "a/shop/key.yaml": KEY,
  });
  await gitops.start();
  await gitops.home.create(createSet("a"), createSet("b"));
  await gitops.settles();
  const uid = await getUid(app);
  await gitops.settles(await gitops.repository.commit({ "a/shop/key.yaml": null, "b/shop/key.yaml": KEY }));
  await gitops.settles(await gitops.repository.commit({ "b/shop/key.yaml": null, "a/store/key.yaml": KEY }), "store");
  await gitops.gone();
  expect(await getUid(app)).toBe(uid);
});

test.concurrent.for([
  ["an extension in capitals", "shop/key.YAML", {}],
  ["a glob that misses the top folder", "shop/key.yaml", { include: "**/*.yaml" }],
])("an object is not pruned for %s", async ([, path, options], { gitops, app }) => {
  await gitops.repository.commit({ "shop/base/all.yaml": configMap("settings"), "shop/base/key.yaml": KEY });
  const source = { repoURL: gitops.repository.url, path: "shop", directory: { recurse: true, ...options } };
  await gitops.start();
  await gitops.home.create(gitops.manifest({ source }));
  await gitops.settles();
  const uid = await getUid(app);
  await gitops.repository.commit({ "shop/base/key.yaml": null, [path]: KEY, "shop/base/more.yaml": configMap("more") });
  await app.find("ConfigMap/more");
  await gitops.shows({ operationState: { phase: "Succeeded" } });
  await gitops.hasCondition("KeptResourceWarning", /Secret\/key.*left out/);
  expect(await getUid(app)).toBe(uid);

  await gitops.settles(await gitops.repository.commit({ [path]: null }));
  expect(await getUid(app)).toBeUndefined();
});

test.concurrent("a file that is no YAML is skipped, unless it had objects", async ({ gitops, app }) => {
  await gitops.repository.commit({ "shop/notes.yaml": "todo: [", "shop/key.yaml": KEY });
  await gitops.settles(await gitops.deploy([configMap("settings")]));
  const uid = await getUid(app);
  await gitops.repository.commit({ "shop/key.yaml": "todo: [" });
  await gitops.hasCondition("ComparisonError", /shop\/key.yaml is not valid YAML.*Secret\/key/);
  expect((await gitops.sync({ prune: true })).outcome).toBe("failed");
  expect(await getUid(app)).toBe(uid);

  await gitops.settles(await gitops.repository.commit({ "shop/key.yaml": null }));
  expect(await getUid(app)).toBeUndefined();
});

test.concurrent("a set's row that goes with a move to a broken Application waits, even after a restart", async ({
  gitops,
  app,
}) => {
  const source = { repoURL: gitops.repository.url, path: "{{.name}}", targetRevision: "main" };
  const template = { metadata: { name: "{{.name}}" }, spec: gitops.manifest({ source }).spec };
  const listing = (...names: string[]) => [{ list: { elements: names.map((name) => ({ name })) } }];
  const files = {
    "old/key.yaml": KEY,
    "old/all.yaml": configMap("old"),
    "new/all.yaml": configMap("new"),
    "other/all.yaml": configMap("other"),
  };
  const [first] = await Promise.all([gitops.start(), gitops.repository.commit(files)]);
  const spec = { goTemplate: true, generators: listing("old", "other"), template };
  await gitops.home.create(
    object("argoproj.io/v1alpha1", "ApplicationSet", "apps", { spec }),
    gitops.manifest({}, { name: "new" }),
  );
  for (const name of ["old", "other", "new"]) await gitops.settles(undefined, name);
  const uid = await getUid(app);

  await first.stop();
  await gitops.repository.commit({
    "old/key.yaml": null,
    "old/all.yaml": null,
    "new/key.yaml": KEY,
    "new/typo.yaml": BROKEN,
  });
  await gitops.home.patch("ApplicationSet/apps", { spec: { generators: listing("other") } });
  await gitops.start();
  await gitops.shows({ health: { message: expect.stringMatching(/not deleted yet.*new has been broken/) } }, "old");
  await gitops.settles(await gitops.repository.commit({ "new/typo.yaml": null }), "new");
  await gitops.gone("old");
  expect(await getUid(app)).toBe(uid);
});

test.concurrent("an Application that may not have the object holds no prune, paused or not", async ({
  gitops,
  app,
}) => {
  await deployBoth(gitops, app);
  await gitops.home.create(
    project("tenant", { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "tenant" }] }),
  );
  const paused = (name: string) => ({ name, annotations: { "argocd.argoproj.io/skip-reconcile": "true" } });
  const destination = { name: "in-cluster", namespace: "tenant" };
  await gitops.home.create(
    gitops.manifest({ project: "tenant", destination }, paused("confined")),
    gitops.manifest({ project: "unknown" }, paused("invalid")),
  );
  await gitops.settles(await gitops.repository.commit({ "old/key.yaml": null }), "old");
  expect(await getUid(app)).toBeUndefined();
});
