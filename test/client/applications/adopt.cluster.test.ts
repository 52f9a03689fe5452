import { describe, expect, inject } from "vitest";
import type { AdoptApplicationOptions, Client, KubeObject } from "../../../src/index.ts";
import {
  AUTOMATED,
  test as base,
  FINALIZER,
  type GitOps,
  hasRun,
  IN_CLUSTER,
  project,
} from "../../controller/e2e/gitops.ts";
import { fairlead } from "../../fronts/cli/program.ts";
import { applyAsArgoCd } from "../../query/inspect/argo-cd.ts";
import { eventually, TestApp } from "../../support/app.ts";
import {
  annotated,
  configMap,
  deployment,
  hook,
  object,
  rules,
  secret,
  task,
  withMetadata,
} from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";

await putOnPath("helm");

const POST_DELETE = "post-delete-finalizer.argocd.argoproj.io";
const SKIP = "argocd.argoproj.io/skip-reconcile";
const HOOKS = [hook("PreSync", task("migrate")), hook("PostDelete", task("farewell"))];

/** `argo` stands for Argo CD's namespace. No controller runs there, so a deletion with a finalizer would never end. */
const test = base.extend<{ argo: TestApp }>({
  argo: async ({ admin, gitops }, use) => {
    const argo = new TestApp(admin);
    await Promise.all([argo.open(), gitops.start()]);
    await use(argo);
    await argo.close();
  },
});

/** Commits an app, and gives its Application as Argo CD has it after a sync. */
async function deploy(gitops: GitOps, app: TestApp, objects: KubeObject[], spec: object = {}, name = "shop") {
  const revision = await gitops.commit([...objects, ...HOOKS], name);
  const application = gitops.manifest(spec, { name, finalizers: [FINALIZER, POST_DELETE] });
  const history = [{ id: 0, revision, deployedAt: "2030-01-31T12:00:00Z", source: application.spec.source }];
  const resources = await applyAsArgoCd(app, objects, name);
  return { ...application, status: { resources, history, sync: { status: "Synced", revision } } };
}

function adopt(
  gitops: GitOps,
  argo: TestApp,
  options: Partial<AdoptApplicationOptions> = {},
  client: Client = argo.client,
) {
  return client.adoptApplication({ name: "shop", from: argo.namespace, namespace: gitops.home.namespace, ...options });
}

/** Reports a set's failing generator, as Argo CD's controller does. */
function answerHold(argo: TestApp) {
  const condition = { type: "ErrorOccurred", status: "True", reason: "Error", message: "Matrix support only two" };
  return argo.patch("ApplicationSet/shops", { status: { conditions: [condition] } }, "status");
}

function buildSet(gitops: GitOps) {
  const template = { metadata: { name: "{{name}}" }, spec: gitops.manifest().spec };
  const spec = { generators: [{ list: { elements: [{ name: "shop" }] } }], template };
  return object("argoproj.io/v1alpha1", "ApplicationSet", "shops", { spec });
}

async function createSet(gitops: GitOps, argo: TestApp, member: KubeObject) {
  await argo.create(buildSet(gitops));
  const { apiVersion, kind, metadata } = await argo.get("ApplicationSet/shops");
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  await argo.create(withMetadata({ ownerReferences }, member));
}

async function listIdentities(app: TestApp) {
  const all = (await Promise.all(["ConfigMap", "Deployment"].map((kind) => app.list(kind)))).flat();
  const own = all.filter(({ metadata }) => metadata.name !== "kube-root-ca.crt");
  return own.map(({ metadata, data, spec }) => ({ uid: metadata.uid, data, template: spec?.template }));
}

describe.concurrent("adoptApplication", () => {
  test.for([1, 2, 3, 4, 5])("finishes a move that was cut after write %i", async (writes, { gitops, app, argo }) => {
    await argo.create(await deploy(gitops, app, [configMap("settings", { a: "1" }), deployment("web")]));
    const before = await listIdentities(app);
    const cut = new AbortController();
    let count = 0;
    await adopt(gitops, argo, { signal: cut.signal, onStep: () => ++count === writes && cut.abort() }).catch(() => {});
    const present = [await argo.get("Application/shop"), await gitops.application()].filter(Boolean);
    expect(count).toBe(writes);
    expect(present.filter(({ metadata }) => !metadata.annotations?.[SKIP]).length).toBeLessThan(2);

    expect((await adopt(gitops, argo)).outcome).toBe("succeeded");
    expect((await gitops.settles()).history).toMatchObject([{ id: 0 }, { id: 1 }]);
    expect((await gitops.application()).metadata.finalizers).toEqual([FINALIZER, POST_DELETE]);
    expect(await argo.get("Application/shop")).toBeUndefined();
    expect(await listIdentities(app)).toEqual(before);
    expect([await hasRun(app, "migrate"), await hasRun(app, "farewell")]).toEqual([false, false]);
  });

  test("survives lost replies, and a finalizer that is put back before the deletion", async ({ gitops, app, argo }) => {
    await argo.create(await deploy(gitops, app, [configMap("settings")]));
    const { proxy, client } = await argo.proxied();
    const seen = new Set<string>();
    proxy.intercept(async ({ method, path, query, body }) => {
      const id = `${method} ${path}`;
      if (method === "GET" || query.has("dryRun") || body.includes("dryRun") || seen.has(id)) return undefined;
      seen.add(id);
      if (method !== "DELETE") return "lose-reply";
      return void (await argo.patch("Application/shop", { metadata: { finalizers: [POST_DELETE] } }));
    });
    expect((await adopt(gitops, argo, {}, client)).outcome).toBe("succeeded");
    expect(seen.size).toBe(4);
    expect(await argo.get("Application/shop")).toBeUndefined();
    await gitops.settles();
  });

  test("names all problems, and writes nothing then or in a dry run", async ({ gitops, app, argo }) => {
    const original = await deploy(gitops, app, [deployment("web")]);
    await gitops.commit([deployment("web", { tag: "v2" }), ...HOOKS]);
    await argo.create({ ...original, operation: { sync: {} } }, project("default", {}));
    const { outcome, problems } = await adopt(gitops, argo);
    expect([outcome, ...problems.map(({ reason }) => reason)]).toEqual([
      "refused",
      "OperationRunning",
      "SettingsMissing",
      "SyncChanges",
    ]);
    expect(problems[2].message).toMatch(
      /update Deployment\/web, which restarts its pods\n- run the hook Pod\/migrate$/,
    );

    await argo.patch("Application/shop", { operation: null });
    const stored = await argo.get("Application/shop");
    expect(await adopt(gitops, argo, { dryRun: true, force: true })).toMatchObject({
      outcome: "planned",
      steps: { length: 5 },
    });
    expect((await adopt(gitops, argo, { namespace: app.namespace })).problems[0].reason).toBe("NoController");
    expect([await argo.get("Application/shop"), await gitops.application()]).toEqual([stored, undefined]);
  });

  test("does not pass over a failed sync", async ({ gitops, app, argo }) => {
    const original = await deploy(gitops, app, [configMap("settings")]);
    const operationState = { operation: { sync: {} }, phase: "Failed", startedAt: "2030-01-31T12:00:00Z" };
    await argo.create({ ...original, status: { ...original.status, operationState } });
    expect((await adopt(gitops, argo)).problems).toMatchObject([{ reason: "SyncFailed", forcible: true }]);
  });

  test("knows a tracking label of the user's own, on an app from outside Argo CD's namespace", async ({
    gitops,
    app,
    argo,
  }) => {
    const config = configMap("argocd-cm", { "application.instanceLabelKey": "example.com/app" });
    await Promise.all([gitops.home.create(config), argo.create(config)]);
    const original = await deploy(gitops, app, [configMap("settings")]);
    const api = (await app.admin.readCatalog()).find({ group: "", kind: "ConfigMap" });
    await app.remove("ConfigMap/settings");
    const metadata = { namespace: app.namespace, labels: { "example.com/app": `${argo.namespace}_shop` } };
    await app.admin.create(api, withMetadata(metadata, configMap("settings")), { fieldManager: "argocd-controller" });
    await argo.create(original);
    expect((await adopt(gitops, argo)).problems).toEqual([]);
    await gitops.settles();
    expect(await hasRun(app, "migrate")).toBe(false);
  });

  test("does not begin a move that the user has no right to finish", async ({ gitops, app, argo }) => {
    await argo.create(await deploy(gitops, app, [configMap("settings")]));
    const everything = rules(["get", "list", "create", "update"], ["*"]).map((each) => ({ ...each, apiGroups: ["*"] }));
    const as = await argo.user(everything);
    const binding = (await argo.list("RoleBinding"))[0];
    const role = await argo.get(`Role/${binding.roleRef.name}`);
    await gitops.home.create(...[role, binding].map((each) => ({ ...each, metadata: { name: each.metadata.name } })));
    await gitops.home.authorized(as, everything[0]);
    const { problems } = await adopt(gitops, argo, { force: true }, await argo.connect({ as }));
    expect(problems).toMatchObject([{ reason: "WriteRefused", message: expect.stringContaining("cannot delete") }]);
    expect(await gitops.application()).toBeUndefined();
  });

  test("keeps leftovers known with no hook for them, and can roll back to Argo CD's sync", async ({
    gitops,
    app,
    argo,
  }) => {
    const declared = [configMap("settings", { a: "1" }), configMap("old")];
    await argo.create(await deploy(gitops, app, declared, { syncPolicy: { automated: {} } }));
    await gitops.commit([configMap("settings", { a: "1" }), ...HOOKS]);
    expect((await adopt(gitops, argo)).warnings).toContainEqual(expect.objectContaining({ reason: "Leftovers" }));
    await gitops.shows({
      operationState: { phase: "Succeeded" },
      resources: [{}, { name: "old", requiresPruning: true }],
    });
    expect(await hasRun(app, "migrate")).toBe(false);
    expect((await gitops.sync({ prune: true })).outcome).toBe("succeeded");
    expect(await app.get("ConfigMap/old")).toBeUndefined();

    await argo.client.rollbackApplication({ name: "shop", namespace: gitops.home.namespace, id: 0 });
    await eventually(async () => expect(await app.get("ConfigMap/old")).toBeDefined());
  });

  test("moves a set with its Application, cut after every step", async ({ gitops, app, argo }) => {
    await createSet(gitops, argo, await deploy(gitops, app, [configMap("settings")]));
    const before = await listIdentities(app);
    const set = { kind: "ApplicationSet", name: "shops" } as const;
    await expect(adopt(gitops, argo, { ...set, timeout: 1 })).rejects.toMatchObject({ code: "timed-out" });
    expect((await argo.get("Application/shop")).metadata.finalizers).toContain(FINALIZER);
    await answerHold(argo);

    const seen = new Set<string>();
    for (let isDone = false; !isDone; ) {
      const cut = new AbortController();
      const onStep = ({ action, name }) => seen.size < seen.add(`${action} ${name}`).size && cut.abort();
      const ended = await adopt(gitops, argo, { ...set, signal: cut.signal, onStep }).catch((error) => {
        if (!cut.signal.aborted) throw error;
      });
      expect(ended?.problems ?? []).toEqual([]);
      isDone = ended !== undefined;
    }
    expect(seen.size).toBe(8);
    await gitops.settles();
    await eventually(async () =>
      expect((await gitops.application()).metadata.ownerReferences).toMatchObject([{ name: "shops" }]),
    );
    expect((await gitops.home.get("ApplicationSet/shops")).spec).toEqual(buildSet(gitops).spec);
    expect([...(await argo.list("ApplicationSet")), ...(await argo.list("Application"))]).toEqual([]);
    expect(await listIdentities(app)).toEqual(before);
  });

  test.for([false, true])(
    "moves a parent, whose child names its namespace: %s",
    async (isNamed, { gitops, app, argo }) => {
      const { status } = await deploy(gitops, app, [configMap("settings")]);
      const declare = (namespace?: string) => gitops.manifest({}, { namespace, finalizers: [FINALIZER] });
      const child = declare(isNamed ? argo.namespace : undefined);
      const destination = { server: IN_CLUSTER, namespace: argo.namespace };
      const root = await deploy(gitops, argo, [child], { destination }, "root");
      await Promise.all([argo.create(root), argo.patch("Application/shop", { status })]);
      const before = await listIdentities(app);
      expect((await adopt(gitops, argo)).problems).toMatchObject([{ reason: "HasParent" }]);

      if (isNamed) {
        const edits = [{ name: "shop", parent: "root", origin: "root/all.yaml:1" }];
        expect(await adopt(gitops, argo, { name: "root" })).toMatchObject({ outcome: "suspended", edits });
        await gitops.settles();
        await gitops.commit([declare(gitops.home.namespace), ...HOOKS], "root");
      }
      expect((await adopt(gitops, argo, { name: "root" })).outcome).toBe("succeeded");
      await Promise.all([gitops.settles(), gitops.settles(undefined, "root")]);
      expect((await gitops.application()).status.history[0].id).toBe(0);
      expect(await argo.list("Application")).toEqual([]);
      expect(await listIdentities(app)).toEqual(before);
      expect(await Promise.all([app, gitops.home].map((each) => hasRun(each, "migrate")))).toEqual([false, false]);
    },
  );

  test("moves a set back, and leaves its objects", async ({ gitops, app, argo }) => {
    const revision = await gitops.commit([configMap("settings"), ...HOOKS]);
    await Promise.all([gitops.home.create(buildSet(gitops)), argo.create(configMap("argocd-cm"))]);
    await gitops.settles(revision);
    const before = await listIdentities(app);
    const back = {
      kind: "ApplicationSet",
      name: "shops",
      from: gitops.home.namespace,
      namespace: argo.namespace,
    } as const;
    expect(await adopt(gitops, argo, back)).toMatchObject({ outcome: "succeeded", controller: "Argo CD" });
    expect((await argo.get("Application/shop")).operation.sync).toEqual({ revision, syncStrategy: { apply: {} } });
    await eventually(async () => expect(await gitops.listRecords()).toEqual([]));
    expect(await gitops.application()).toBeUndefined();
    expect(await listIdentities(app)).toEqual(before);
    expect(await hasRun(app, "farewell")).toBe(false);
  });
});

test("app adopt words the result, and has the exit codes of its siblings", async ({ gitops, app, argo }) => {
  await argo.create(await deploy(gitops, app, [configMap("settings")]));
  const run = (...args: string[]) =>
    fairlead(["app", "adopt", ...args, "--from", argo.namespace, "-n", gitops.home.namespace], {
      env: { KUBECONFIG: inject("kubeconfig") },
    });
  expect(await run("applicationset/shop")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("Nothing was written"),
  });
  expect(await run("shop", "--dry-run")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("delete the original"),
  });
  expect(JSON.parse((await run("shop", "-o", "json")).stdout)).toMatchObject({
    outcome: "succeeded",
    steps: { length: 5 },
  });
});

describe.concurrent("a takeover from Argo CD", () => {
  const withChecksum = (sum: string) => {
    const web = deployment("web");
    return { ...web, spec: { ...web.spec, template: annotated({ sum }, web.spec.template) } };
  };
  const commitChart = (gitops: GitOps, user: string) =>
    gitops.repository.commit({
      "shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
      "shop/templates/all.yaml": [
        "{{- $password := randAlphaNum 20 }}",
        ...[
          secret("login", { user, password: "{{ $password }}" }),
          withChecksum("{{ sha256sum $password }}"),
          annotated({ "helm.sh/hook": "post-upgrade" }, task("upgrade")),
        ].map((each) => `---\n${JSON.stringify(each)}`),
      ].join("\n"),
    });
  const LIVE = [secret("login", { user: "shop", password: "drawnByArgoCd" }), withChecksum("ofThat")];

  test("keeps a chart's random values, and runs no upgrade hook", async ({ gitops, app, argo }) => {
    await commitChart(gitops, "shop");
    await argo.create({ ...gitops.manifest(), status: { resources: await applyAsArgoCd(app, LIVE) } });
    const before = await listIdentities(app);
    expect((await adopt(gitops, argo)).problems).toEqual([]);
    await gitops.settles();
    expect((await gitops.sync()).outcome).toBe("succeeded");
    expect(atob((await app.get("Secret/login")).data.password)).toBe("drawnByArgoCd");
    expect(await listIdentities(app)).toEqual(before);
    expect(await hasRun(app, "upgrade")).toBe(false);
  });

  test("keeps no random checksum of a Secret that changes", async ({ gitops, app, argo }) => {
    await commitChart(gitops, "other");
    await argo.create({ ...gitops.manifest(), status: { resources: await applyAsArgoCd(app, LIVE) } });
    const refused = await adopt(gitops, argo);
    expect(refused.problems[0].message).toMatch(/update Secret\/login\n- update Deployment\/web, which restarts/);
    expect(JSON.stringify(refused)).not.toContain("drawnByArgoCd");
  });

  test("replaces a hook that still has Argo CD's finalizer", async ({ gitops, app }) => {
    await applyAsArgoCd(app, [withMetadata({ finalizers: ["argocd.argoproj.io/hook-finalizer"] }, HOOKS[0])]);
    const { uid } = (await app.get("Pod/migrate")).metadata;
    await gitops.settles(await gitops.deploy([configMap("settings"), HOOKS[0]], { syncPolicy: AUTOMATED }));
    expect((await app.get("Pod/migrate")).metadata.uid).not.toBe(uid);
  });

  test("inherits the fields of an object that has its stamp from an earlier time", async ({ gitops, app }) => {
    const stamp = {
      "fairlead.dev/owner": `Application/${gitops.home.namespace}/shop:ConfigMap:${app.namespace}/settings`,
    };
    await applyAsArgoCd(app, [annotated(stamp, configMap("settings", { a: "1", added: "under Argo CD" }))]);
    await gitops.settles(await gitops.deploy([configMap("settings", { a: "2" })]));
    expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "2" });
  });
});
