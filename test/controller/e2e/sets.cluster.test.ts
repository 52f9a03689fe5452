import { rename } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { APPLICATION_SETS } from "../../../src/argo/api/names.ts";
import { eventually, reportOn } from "../../support/app.ts";
import { annotated, configMap, deployment, object, withMetadata } from "../../support/objects.ts";
import { AUTOMATED, FINALIZER, type GitOps, IN_CLUSTER, labelledSecret, project, test } from "./gitops.ts";

const folders = ({ repository }: GitOps) => ({
  git: { repoURL: repository.url, revision: "main", directories: [{ path: "apps/*" }] },
});
const listing = (...names: string[]) => ({ list: { elements: names.map((basename) => ({ path: { basename } })) } });
const folder = (name: string, objects = [configMap(name)]) => ({ [`apps/${name}/all.yaml`]: objects });

/** An Application for each folder under apps/. */
function setOf(gitops: GitOps, spec: object = {}, application: object = {}) {
  const source = { repoURL: gitops.repository.url, path: "apps/{{.path.basename}}", targetRevision: "main" };
  const template = { metadata: { name: "{{.path.basename}}" }, spec: gitops.manifest({ source, ...application }).spec };
  const defaults = { goTemplate: true, generators: [folders(gitops)], template };
  return object("argoproj.io/v1alpha1", "ApplicationSet", "apps", { spec: { ...defaults, ...spec } });
}

async function deploy(gitops: GitOps, names: string[], set = setOf(gitops)) {
  await Promise.all([
    gitops.repository.commit(Object.assign({}, ...names.map((name) => folder(name)))),
    gitops.start(),
  ]);
  await gitops.home.create(set);
  for (const name of names) await gitops.settles(undefined, name);
}

const edit = (gitops: GitOps, patch: object) => gitops.home.patch("ApplicationSet/apps", patch);

function says(gitops: GitOps, reason: string, message: RegExp = /./) {
  return eventually(async () => {
    const { status } = await gitops.home.get("ApplicationSet/apps");
    expect(status.conditions[0]).toMatchObject({
      type: "ErrorOccurred",
      reason,
      message: expect.stringMatching(message),
    });
    return status;
  });
}

/** Those that are not being deleted. */
async function namesOf({ home }: GitOps) {
  const all = await home.list("Application");
  return all.flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));
}

describe.concurrent("an ApplicationSet", () => {
  test("makes an app for a new folder, and removes it with the folder", async ({ gitops, app }) => {
    await deploy(gitops, ["shop"]);
    const added = await gitops.repository.commit(folder("blog", [deployment("blog")]));
    await gitops.settles(added, "blog");
    expect((await gitops.application("blog")).metadata).toMatchObject({
      finalizers: [FINALIZER],
      ownerReferences: [{ kind: "ApplicationSet", name: "apps", controller: true }],
    });
    await eventually(async () =>
      expect(await says(gitops, "ApplicationSetUpToDate")).toMatchObject({
        resources: ["blog", "shop"].map((name) => ({ name, status: "Synced", health: { status: "Healthy" } })),
      }),
    );

    await gitops.repository.commit({ "apps/blog": null });
    await gitops.gone("blog");
    expect(await app.get("Deployment/blog")).toBeUndefined();
    expect(await app.get("ConfigMap/shop")).toBeDefined();
  });

  test("removes nothing while its repository is broken, or has no folder left", async ({ gitops, app }) => {
    await deploy(gitops, ["blog", "shop"]);
    const { folder: root } = gitops.repository;
    const isWhole = async () => {
      expect(await namesOf(gitops)).toEqual(["blog", "shop"]);
      for (const name of ["blog", "shop"]) expect(await app.get(`ConfigMap/${name}`)).toBeDefined();
    };
    await rename(join(root, ".git"), join(root, "lost"));
    await says(gitops, "ApplicationGenerationFromParamsError", /^spec\.generators\[0\]\.git: git could not fetch/);
    await isWhole();
    await rename(join(root, "lost"), join(root, ".git"));
    await says(gitops, "ApplicationSetUpToDate");

    await gitops.repository.git("mv", "apps", "services");
    await gitops.repository.commit({});
    await says(gitops, "DeletionWithheld", /gives nothing, so the Applications blog, shop are not deleted/);
    await isWhole();
    await edit(gitops, { metadata: { annotations: { "fairlead.dev/allow-empty": "true" } } });
    for (const name of ["blog", "shop"]) await gitops.gone(name);
  });

  test("names a generator or a function that it lacks, and keeps its apps", async ({ gitops }) => {
    await deploy(gitops, ["shop"]);
    await edit(gitops, { spec: { generators: [{ pullRequest: { bitbucket: { owner: "a", repo: "b" } } }] } });
    await says(gitops, "ApplicationGenerationFromParamsError", /the host bitbucket is not supported/);
    await edit(gitops, { spec: { generators: [folders(gitops)], template: { metadata: { name: "{{ uuidv4 }}" } } } });
    await says(
      gitops,
      "RenderTemplateParamsError",
      /^spec\.template\.metadata\.name: the function uuidv4 is not supported/,
    );
    expect(await namesOf(gitops)).toEqual(["shop"]);
  });

  test("hands the objects of a renamed app to its new name", async ({ gitops, app }) => {
    await deploy(gitops, ["shop"]);
    const { uid } = (await app.get("ConfigMap/shop")).metadata;
    await edit(gitops, { spec: { template: { metadata: { name: "prod-{{.path.basename}}" } } } });
    await gitops.gone("shop");
    await gitops.settles(undefined, "prod-shop");
    expect((await app.get("ConfigMap/shop")).metadata).toMatchObject({
      uid,
      labels: { "fairlead.dev/app": "prod-shop" },
    });
  });

  test("keeps a renamed app while its new name cannot be rendered, and names its cluster otherwise", async ({
    gitops,
    app,
  }) => {
    await deploy(gitops, ["shop"]);
    const { uid } = (await app.get("ConfigMap/shop")).metadata;
    await gitops.repository.commit({
      "apps/shop": null,
      "apps/store/all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [",
    });
    await says(gitops, "DeletionWithheld", /objects of store are known, the Application shop is not deleted/);
    await edit(gitops, { spec: { template: { spec: { destination: { server: null, name: "in-cluster" } } } } });
    await eventually(async () => expect((await gitops.application("store")).spec.destination.name).toBe("in-cluster"));
    await gitops.repository.commit(folder("store", [configMap("shop")]));
    await gitops.gone("shop");
    await gitops.settles(undefined, "store");
    expect((await app.get("ConfigMap/shop")).metadata.uid).toBe(uid);
  });

  test("spares the objects that a commit moves from a folder that goes to one that stays", async ({ gitops, app }) => {
    await deploy(gitops, ["blog", "shop"]);
    const { uid } = (await app.get("ConfigMap/blog")).metadata;
    const merged = await gitops.repository.commit({
      "apps/blog": null,
      ...folder("shop", [configMap("shop"), configMap("blog")]),
    });
    await gitops.gone("blog");
    await gitops.settles(merged, "shop");
    expect((await app.get("ConfigMap/blog")).metadata.uid).toBe(uid);
  });

  test("runs no delete hook of an app that is renamed", async ({ gitops }) => {
    // The server refuses it, so a deletion that runs it fails.
    const hook = annotated({ "argocd.argoproj.io/hook": "PreDelete" }, configMap("farewell", { "bad key": "" }));
    await deploy(gitops, ["shop"]);
    await gitops.settles(await gitops.repository.commit(folder("shop", [configMap("shop", { a: "2" }), hook])));
    await gitops.repository.git("mv", "apps/shop", "apps/store");
    await gitops.settles(await gitops.repository.commit({}), "store");
    await gitops.gone("shop");
    await gitops.home.remove("ApplicationSet/apps");
    await eventually(async () =>
      expect((await gitops.application("store")).status.conditions).toMatchObject([
        { type: "DeletionError", message: expect.stringContaining("farewell") },
      ]),
    );
  });

  test("passes its apps on when a parent app renames it", async ({ gitops, app }) => {
    const named = (name: string) => ({ "root/set.yaml": withMetadata({ name }, setOf(gitops)) });
    await Promise.all([gitops.repository.commit({ ...folder("shop"), ...named("old") }), gitops.start()]);
    const source = { repoURL: gitops.repository.url, path: "root", targetRevision: "main" };
    const destination = { server: IN_CLUSTER, namespace: gitops.home.namespace };
    await gitops.home.create(withMetadata({ name: "root" }, gitops.manifest({ source, destination })));
    for (const name of ["shop", "root"]) await gitops.settles(undefined, name);
    const uids = async () => [
      (await gitops.application()).metadata.uid,
      (await app.get("ConfigMap/shop")).metadata.uid,
    ];
    const before = await uids();
    await gitops.settles(await gitops.repository.commit(named("apps")), "root");
    await says(gitops, "ApplicationSetUpToDate");
    // A write that the app's own status overtakes is made again in the next step.
    await eventually(async () =>
      expect((await gitops.application()).metadata.ownerReferences).toMatchObject([{ name: "apps", controller: true }]),
    );
    expect(await uids()).toEqual(before);
  });

  test("does not fail the sync that applies it, if its error clears within the grace", async ({ gitops }) => {
    const { folder: root } = gitops.repository;
    await Promise.all([gitops.repository.commit(folder("shop")), gitops.start()]);
    await rename(join(root, ".git"), join(root, "lost"));
    const syncing = gitops.home.sync([setOf(gitops)], { grace: 60_000 });
    await gitops.home.reaches("ApplicationSet/apps", "Degraded");
    await rename(join(root, "lost"), join(root, ".git"));
    expect(reportOn(await syncing, "ApplicationSet/apps").verdict).toMatchObject({ reason: "Ready" });
  });

  test("changes nothing while the parameters ask for a dry run", async ({ gitops }) => {
    await gitops.home.create(configMap("argocd-cmd-params-cm", { "applicationsetcontroller.dryrun": "true" }));
    await deploy(gitops, [], setOf(gitops, { generators: [listing("shop")] }));
    await says(gitops, "ApplicationGenerationFromParamsError", /dryrun is true, so no set changes anything/);
    expect(await namesOf(gitops)).toEqual([]);
  });

  test("undoes an edit of an app, but for the fields that it leaves to others", async ({ gitops }) => {
    const leaving = {
      preservedFields: { annotations: ["kept"] },
      ignoreApplicationDifferences: [{ jsonPointers: ["/spec/syncPolicy"] }],
    };
    await deploy(gitops, ["shop"], setOf(gitops, leaving));
    await gitops.edit({
      metadata: { annotations: { kept: "yes", stray: "yes" } },
      spec: { revisionHistoryLimit: 3, syncPolicy: { automated: null } },
    });
    await eventually(async () => expect((await gitops.application()).spec.revisionHistoryLimit).toBeUndefined());
    const { metadata, spec } = await gitops.application();
    expect([metadata.annotations.kept, metadata.annotations.stray, spec.syncPolicy]).toEqual(["yes", undefined, {}]);
  });

  test("follows its policies", async ({ gitops, app }) => {
    const syncPolicy = { applicationsSync: "create-only", preserveResourcesOnDeletion: true };
    await deploy(gitops, ["blog", "shop"], setOf(gitops, { syncPolicy, generators: [listing("blog", "shop")] }));
    await gitops.repository.commit(folder("wiki"));
    await edit(gitops, {
      spec: { generators: [listing("shop", "wiki")], template: { spec: { revisionHistoryLimit: 3 } } },
    });
    await gitops.settles(undefined, "wiki");
    expect(await namesOf(gitops)).toEqual(["blog", "shop", "wiki"]);
    expect((await gitops.application()).spec).not.toHaveProperty("revisionHistoryLimit");

    await edit(gitops, { spec: { syncPolicy: { applicationsSync: "sync" } } });
    await gitops.gone("blog");
    expect((await gitops.application()).spec).toMatchObject({ revisionHistoryLimit: 3, syncPolicy: AUTOMATED });
    expect(await app.get("ConfigMap/blog")).toBeDefined();
  });

  test.for(["Background", "Foreground"])(
    "lets go of its apps in a %s deletion, if its policy deletes none",
    async (propagation, { gitops }) => {
      const set = setOf(gitops, { syncPolicy: { applicationsSync: "create-update" } });
      await deploy(gitops, ["shop"], withMetadata({ finalizers: [FINALIZER] }, set));
      await eventually(async () => expect((await gitops.application()).metadata.ownerReferences).toHaveLength(2));
      const { admin, namespace } = gitops.home;
      await admin.delete({ api: APPLICATION_SETS, namespace, name: "apps" }, { propagation });
      await eventually(async () => expect(await gitops.home.get("ApplicationSet/apps")).toBeUndefined());
      const { metadata } = await gitops.application();
      expect([metadata.deletionTimestamp, metadata.ownerReferences]).toEqual([undefined, undefined]);
    },
  );

  test("follows the Secrets of clusters, and makes no app that its project forbids", async ({ gitops, app }) => {
    const generators = [
      { matrix: { generators: [{ clusters: { selector: { matchLabels: { env: "prod" } } } }, folders(gitops)] } },
    ];
    await Promise.all([gitops.repository.commit(folder("shop")), gitops.start()]);
    await gitops.home.create(project("team", { sourceRepos: ["*"], destinations: [] }));
    await gitops.home.create(
      setOf(gitops, { generators }, { project: "team", info: [{ name: "on", value: "{{.name}}" }] }),
    );
    await says(gitops, "ApplicationSetUpToDate");
    const secret = labelledSecret("cluster", "here", { name: "here", server: IN_CLUSTER });
    await gitops.home.create(withMetadata({ labels: { ...secret.metadata.labels, env: "prod" } }, secret));
    await says(gitops, "ApplicationValidationError", /The Application shop could not run\. The project team/);
    expect(await namesOf(gitops)).toEqual([]);
    await gitops.home.patch("AppProject/team", { spec: { destinations: [{ server: "*", namespace: app.namespace }] } });
    await gitops.settles();
    expect((await gitops.application()).spec.info).toEqual([{ name: "on", value: "here" }]);
  });
});
