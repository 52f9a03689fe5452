/** One commit to a parent replaces its children or its sets, and may make a mistake in that. */
import { describe, expect } from "vitest";
import { eventually, type TestApp } from "../../support/app.ts";
import type { Files } from "../../support/git.ts";
import { configMap, object, secret } from "../../support/objects.ts";
import { FINALIZER, type GitOps, test } from "./gitops.ts";

const getUid = async (app: TestApp) => (await app.get("Secret/key"))?.metadata.uid;

function child(gitops: GitOps, name: string, fields: object = {}) {
  const source = { repoURL: gitops.repository.url, path: "apps/shop", targetRevision: "main", ...fields };
  return gitops.manifest({ source }, { name, finalizers: [FINALIZER] });
}

function set(gitops: GitOps, namespace: string, name: string, path: string) {
  const { url: repoURL } = gitops.repository;
  const source = { repoURL, path: "{{.path.path}}", targetRevision: "main" };
  // Its Applications name their cluster in the other way than a parent's do.
  const { spec } = gitops.manifest({ source, destination: { name: "in-cluster", namespace } });
  const generators = [{ git: { repoURL, revision: "main", directories: [{ path }] } }];
  const template = { metadata: { name: "{{.path.basename}}" }, spec };
  return object("argoproj.io/v1alpha1", "ApplicationSet", name, { spec: { goTemplate: true, generators, template } });
}

/** Deploys the Application `shop` through the parent `root`, and gives the UID of its Secret. */
async function deploy(gitops: GitOps, app: TestApp, declared: object, files: Files = {}) {
  const all = { "apps/shop/key.yaml": secret("key"), "root/own.yaml": configMap("own"), "root/all.yaml": declared };
  await Promise.all([gitops.repository.commit({ ...all, ...files }), gitops.start()]);
  const destination = { name: "in-cluster", namespace: gitops.home.namespace };
  await gitops.home.create(gitops.manifest({ destination }, { name: "root" }));
  await Promise.all([gitops.settles(), gitops.settles(undefined, "root")]);
  return getUid(app);
}

describe.concurrent("objects stay when a parent", () => {
  test("renames a child and mistypes its branch", async ({ gitops, app }) => {
    const uid = await deploy(gitops, app, child(gitops, "shop"));
    await gitops.commit([child(gitops, "store", { targetRevision: "mian" })], "root");
    await gitops.hasCondition("KeptResourceWarning", /store has been broken/, "root");
    await gitops.settles(await gitops.commit([child(gitops, "store")], "root"), "store");
    await gitops.gone();
    expect(await getUid(app)).toBe(uid);
  });

  test("renames a set and mistypes its pattern", async ({ gitops, app }) => {
    const uid = await deploy(gitops, app, set(gitops, app.namespace, "old", "apps/*"));
    await gitops.commit([set(gitops, app.namespace, "new", "aps/*")], "root");
    await gitops.hasCondition("KeptResourceWarning", /new gives nothing/, "root");
    await gitops.settles(await gitops.commit([set(gitops, app.namespace, "new", "apps/*")], "root"), "root");
    await eventually(async () =>
      expect((await gitops.application()).metadata.ownerReferences).toMatchObject([{ name: "new", controller: true }]),
    );
    expect(await getUid(app)).toBe(uid);
  });

  test.for([
    ["in place of its set", false],
    ["that leaves its set", true],
  ])("declares an Application %s", async ([, keepsSet], { gitops, app }) => {
    const uid = await deploy(gitops, app, set(gitops, app.namespace, "old", "apps/*"), {
      "apps/blog/all.yaml": configMap("blog"),
    });
    const before = (await gitops.application()).metadata.uid;
    const sets = keepsSet ? [set(gitops, app.namespace, "old", "apps/b*")] : [];
    const commit = await gitops.commit([...sets, child(gitops, "shop")], "root");
    await Promise.all([gitops.settles(commit), gitops.settles(commit, "root")]);
    await eventually(async () => expect((await gitops.application()).metadata.ownerReferences ?? []).toEqual([]));
    expect([(await gitops.application()).metadata.uid, await getUid(app)]).toEqual([before, uid]);
  });
});
