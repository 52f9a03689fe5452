/** What the shared server tells the page, and what it does for it. */
import { expect, inject } from "vitest";
import { labelledSecret, test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { annotated, configMap, deployment, hook, inWave, job, object, secret } from "../support/objects.ts";
import { startProxy } from "../support/proxy.ts";
import { createSettings, serve } from "./serve.ts";

const SOON = { annotations: { "fairlead.dev/grace": "1s" } };

test("a sync deploys the commit of its preview, and the history keeps a failure and leads back", async ({
  gitops,
  app,
}) => {
  const [first, controller] = await Promise.all([
    gitops.commit([configMap("kept", { v: "1" }), configMap("old")]),
    gitops.start(),
  ]);
  await createSettings(gitops);
  await gitops.home.create(gitops.manifest({ project: "shop", syncPolicy: {} }, SOON));
  await gitops.sync();
  const sam = await (await serve(gitops)).as("sam");
  const path = `/api/page/application/${gitops.home.namespace}/shop`;
  const page = await sam.stream(path);

  const second = await gitops.commit([configMap("kept", { v: "2" }), secret("key", { password: "Planted-one" })]);
  const preview = await sam.json(`${path}/preview`);
  expect(preview.revisions).toMatchObject([
    { revision: second, author: "Test <test@example.invalid>", message: "Change" },
  ]);
  expect(preview.changes.map(({ ref, action }) => `${action} ${ref.name}`).sort()).toEqual([
    "create key",
    "prune old",
    "update kept",
  ]);
  expect(JSON.stringify(preview)).not.toMatch(/Planted|UGxhbnRlZ/);
  const third = await gitops.commit([
    configMap("kept", { v: "3" }),
    deployment("web", { tag: "missing" }),
    inWave(1, configMap("later")),
  ]);
  const body = { revisions: [second], specHash: preview.specHash, prune: true };
  expect((await sam.send(`${path}/sync`, { body: { ...body, specHash: "other" } })).status).toBe(409);
  await sam.send(`${path}/sync`, { body });
  const short = (commit: string) => commit.slice(0, 7);
  await eventually(() =>
    expect(page.latest().row).toMatchObject({
      revision: short(second),
      latestRevision: short(third),
      phase: "succeeded",
    }),
  );
  expect([(await app.get("ConfigMap/kept")).data, await app.get("ConfigMap/old")]).toEqual([{ v: "2" }, undefined]);

  await gitops.sync().catch(() => undefined);
  await eventually(() =>
    expect(page.latest().row).toMatchObject({
      revision: short(second),
      failedRevision: short(third),
      causeKey: expect.any(String),
    }),
  );
  await eventually(() => expect(page.latest().nodes.find(({ ref }) => ref.name === "later").state).toBe("held"));
  expect(page.latest().troubles).toHaveLength(1);
  const { id } = page.latest().history.find(({ revision }) => revision === short(first));
  expect((await sam.json(`${path}/preview?history=${id}`)).changes).toContainEqual(
    expect.objectContaining({ action: "create" }),
  );
  await sam.send(`${path}/rollback`, { body: { id, prune: true } });
  await eventually(() =>
    expect(page.latest().history).toMatchObject([
      { isCurrent: true, by: "sam" },
      { outcome: "failed" },
      { by: "sam" },
      { id },
    ]),
  );

  expect(page.latest().absence).toBeUndefined();
  await controller.stop();
  await eventually(() => expect(page.latest().absence).toContain("No controller is running"));
  await sam.send(`${path}/sync`, { body });
  await eventually(() =>
    expect(page.latest().row.request).toEqual({ type: "sync", by: "sam", revision: short(second), prunes: true }),
  );
  await sam.send(`${path}/terminate`, { body: {} });
  await eventually(() => expect(page.latest().row.request).toBeUndefined());
  expect((await gitops.application()).operation).toBeUndefined();
});

test("what has left the source can be looked at, and a prune that asks for it can be confirmed", async ({
  gitops,
  app,
}) => {
  const guarded = annotated({ "argocd.argoproj.io/sync-options": "Prune=confirm" }, configMap("old"));
  await Promise.all([gitops.commit([configMap("kept"), guarded]), gitops.start()]);
  await createSettings(gitops);
  await gitops.home.create(gitops.manifest({ project: "shop", syncPolicy: {} }));
  await gitops.sync();
  await gitops.commit([configMap("kept")]);
  const sam = await (await serve(gitops)).as("sam");
  const path = `/api/page/application/${gitops.home.namespace}/shop`;
  const page = await sam.stream(path);
  await eventually(() => expect(page.latest().nodes).toMatchObject([{}, { ref: { name: "old" }, differs: true }]));
  const { revisions, specHash, notes } = await sam.json(`${path}/preview`);
  expect(notes).toEqual([expect.stringContaining("confirmation")]);
  await sam.send(`${path}/sync`, {
    body: { revisions: revisions.map(({ revision }) => revision), specHash, prune: true },
  });
  await eventually(() => expect(page.latest().row.awaitsConfirmation).toBe(true));
  await sam.send(`${path}/confirm`, { body: {} });
  await eventually(async () => expect(await app.get("ConfigMap/old")).toBeUndefined());
});

test("a hook that fails is the one cause, and what is behind it is held", async ({ gitops }) => {
  await Promise.all([
    gitops.commit([hook("PreSync", job("migrate", { tag: "crash" }, { backoffLimit: 0 })), configMap("later")]),
    gitops.start(),
  ]);
  await createSettings(gitops);
  await gitops.home.create(gitops.manifest({ project: "shop", syncPolicy: {} }));
  await gitops.sync().catch(() => undefined);
  const page = await (await (await serve(gitops)).as("sam")).stream(
    `/api/page/application/${gitops.home.namespace}/shop`,
  );
  await eventually(() => expect(page.latest().troubles).toMatchObject([{ verdict: { subject: { name: "migrate" } } }]));
  expect(page.latest().nodes.find(({ ref }) => ref.name === "later").state).toBe("held");
});

test("a parent leads to its child's cause, as far as each viewer may see that and its log", async ({ gitops }) => {
  const child = gitops.manifest({ project: "blog" }, { name: "blog", ...SOON });
  await gitops.commit([deployment("web", { tag: "crash" })], "blog");
  await Promise.all([gitops.commit([child]), gitops.start()]);
  await createSettings(gitops);
  const { namespace } = gitops.home;
  const destination = { server: "https://kubernetes.default.svc", namespace };
  await gitops.home.create(gitops.manifest({ project: "shop", destination }));
  await gitops.shows({ health: { status: "Degraded" } }, "blog");
  const server = await serve(gitops);
  const path = `/api/page/application/${namespace}/shop`;
  const [admin, vic, sam] = await Promise.all(
    ["admin", "vic", "sam"].map(async (name) => (await server.as(name)).stream(path)),
  );
  await eventually(() => {
    expect(admin.latest().nodes).toContainEqual(
      expect.objectContaining({ role: "cause", target: { type: "application", namespace, name: "blog" } }),
    );
    expect(admin.latest().relatives).toMatchObject([{ name: "blog", health: "Degraded", parent: { name: "shop" } }]);
    expect(JSON.stringify(admin.latest().troubles)).toContain("sandbox.invalid/web");
    expect(JSON.stringify(vic.latest().troubles)).toContain("Pod");
    expect(sam.latest()).toMatchObject({ relatives: [], nodes: [{ state: expect.not.stringMatching("ready") }] });
  });
  expect(JSON.stringify(vic.events)).not.toContain("sandbox.invalid/web");
  expect(JSON.stringify(sam.events)).not.toContain("Pod");
});

test("a status that names another project's object shows nothing of it", async ({ gitops, app }) => {
  const controller = await gitops.start();
  await controller.stop();
  await createSettings(gitops, { shop: { destinations: [{ server: "*", namespace: app.namespace }] } });
  const { namespace } = gitops.home;
  const resources = [{ kind: "ConfigMap", version: "v1", name: "argocd-rbac-cm", namespace, status: "Synced" }];
  await gitops.home.create({
    ...gitops.manifest({ project: "shop" }),
    status: { sync: { status: "Synced" }, resources },
  });
  const sam = await (await serve(gitops)).as("sam");
  const object = await sam.stream(
    `/api/page/application/${namespace}/shop/object?key=ConfigMap:${namespace}/argocd-rbac-cm`,
  );
  await eventually(() => expect(object.events).toMatchObject([{ type: "error", status: 404 }]));
  expect(await sam.json("/api/v1/applications/shop/resource-tree")).toEqual({ nodes: [] });
});

test("an Event that points into another namespace brings no log or manifest from there", async ({ gitops, app }) => {
  const { namespace } = gitops.home;
  const ports = [{ port: 443 }];
  const vault = deployment("vault", { tag: "crash" });
  await gitops.home.create(vault);
  await gitops.home.create(
    object("v1", "Service", "vault", { spec: { ports, selector: vault.spec.selector.matchLabels } }),
  );
  await Promise.all([gitops.commit([job("work", {}, { managedBy: "example.com/nobody" })]), gitops.start()]);
  await createSettings(gitops, { shop: { destinations: [{ server: "*", namespace: app.namespace }] } });
  await gitops.home.create(gitops.manifest({ project: "shop" }));
  const { uid } = await eventually(async () => (await app.get("Job/work")).metadata);
  const now = new Date().toISOString();
  const event = {
    ...{ type: "Warning", reason: "FailedCreate", firstTimestamp: now, lastTimestamp: now },
    involvedObject: { apiVersion: "batch/v1", kind: "Job", name: "work", namespace: app.namespace, uid },
    message: `Error creating: failed calling webhook "x": Post "https://vault.${namespace}.svc:443/": no endpoints`,
  };
  await app.create(object("v1", "Event", "forged", event));
  await eventually(async () => expect(JSON.stringify(await gitops.home.list("Pod"))).toContain("CrashLoopBackOff"));
  const page = await (await (await serve(gitops)).as("sam")).stream(`/api/page/application/${namespace}/shop`);
  await eventually(() => expect(JSON.stringify(page.latest().troubles)).toContain("webhook"));
  expect(JSON.stringify(page.events)).not.toContain("vault-");
});

test("an app on another cluster is judged by its health script, and more viewers ask no cluster for more", async ({
  gitops,
  app,
}) => {
  const [home, far] = await Promise.all([startProxy(inject("kubeconfig")), startProxy(inject("kubeconfig"))]);
  gitops.home.afterwards(() => Promise.all([home.close(), far.close()]));
  const controller = await gitops.start();
  const script = "return {status = obj.data.health, message = 'says ' .. obj.data.health}";
  await createSettings(gitops, { config: { "resource.customizations.health.ConfigMap": script } });
  const config = JSON.stringify({ tlsClientConfig: { caData: btoa(far.ca) } });
  await gitops.home.create(labelledSecret("cluster", "far", { name: "far", server: far.url, config }));
  const commit = await gitops.commit([configMap("settings", { health: "Healthy" }), deployment("web")]);
  await gitops.home.create(
    gitops.manifest({ project: "shop", destination: { name: "far", namespace: app.namespace } }),
  );
  await gitops.settles(commit);
  await controller.stop();
  const sam = await (await serve(gitops, { kubeconfig: home.kubeconfig })).as("sam");
  const path = `/api/page/application/${gitops.home.namespace}/shop`;
  const open = () => Promise.all([sam.stream("/api/page/apps"), sam.stream(path)]);
  const [, first] = await open();
  await eventually(() =>
    expect(first.latest()).toMatchObject({ row: { cluster: "far" }, nodes: [{ state: "ready" }, { state: "ready" }] }),
  );

  // A watch follows its list, and so may come after the first answer.
  const countReads = () => [...home.requests, ...far.requests].filter(({ watch }) => !watch).length;
  const before = countReads();
  const more = await Promise.all(Array.from({ length: 10 }, open));
  await app.patch("ConfigMap/settings", { data: { health: "Degraded" } });
  await eventually(() => {
    for (const [, page] of more) expect(JSON.stringify(page.latest().troubles)).toContain("says Degraded");
  });
  expect(countReads()).toBe(before);
});
