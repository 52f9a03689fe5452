import { expect } from "vitest";
import { test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { configMap, deployment, secret } from "../support/objects.ts";
import { createClient, createSettings, serve, signToken } from "./serve.ts";

const SHOP = "/api/v1/applications/shop";

test("a script with a project's token syncs, waits, inspects and rolls back, and sees no Secret", async ({
  gitops,
}) => {
  const policies = ["applications, *", "logs, get"].map((right) => `p, proj:shop:ci, ${right}, shop/*, allow`);
  const web = deployment("web", { tag: "crash", container: { envFrom: [{ secretRef: { name: "key" } }] } });
  const objectsOf = (value: string) => [
    configMap("settings", { value }),
    secret("key", { image: "sandbox.invalid/web" }),
  ];
  const [first] = await Promise.all([gitops.commit(objectsOf("1")), gitops.start()]);
  await createSettings(gitops, { shop: { roles: [{ name: "ci", policies, jwtTokens: [{ id: "one", iat: 1 }] }] } });
  await gitops.home.create(
    gitops.manifest(
      { project: "shop", syncPolicy: {} },
      { labels: { tier: "web" }, annotations: { "fairlead.dev/grace": "10m" } },
    ),
  );
  await gitops.home.create(configMap("argocd-cmd-params-cm", { "server.sync.replace.allowed": "false" }));
  const server = await serve(gitops);
  const ci = createClient(server.url, await signToken("proj:shop:ci"));
  const watch = await ci.stream("/api/v1/stream/applications?name=shop");
  const hasSynced = (revision: string, syncs: number) =>
    eventually(() => {
      const { operation, status } = watch.events.at(-1).result.application;
      expect([operation, status.history.length, status.history.at(-1).revision]).toEqual([undefined, syncs, revision]);
    });

  expect((await ci.send(`${SHOP}/sync`, { body: { syncOptions: { items: ["Replace=true"] } } })).status).toBe(409);
  const infos = [
    { name: "fairlead.dev/force", value: "true" },
    { name: "ticket", value: "7" },
  ];
  const { operation } = await ci.json(`${SHOP}/sync`, { body: { infos } });
  expect(operation).toMatchObject({ initiatedBy: { username: "proj:shop:ci" }, info: [{}, { name: "ticket" }] });
  await hasSynced(first, 1);
  expect((await ci.json(`${SHOP}/events`)).items).toContainEqual(
    expect.objectContaining({ message: "proj:shop:ci asked for a sync." }),
  );
  expect(server.log).toContainEqual(expect.objectContaining({ user: "proj:shop:ci" }));
  expect((await ci.send(`${SHOP}/rollback`, { method: "POST" })).status).toBe(400);
  const count = async (query: string) => (await ci.json(`/api/v1/applications?${query}`)).items.length;
  expect(await Promise.all(["selector=tier=web", "selector=tier=db", "projects=blog", "name=shop"].map(count))).toEqual(
    [1, 0, 0, 1],
  );
  expect((await ci.send("/api/v1/applications/absent?project=shop")).status).toBe(404);

  const second = await gitops.commit(objectsOf("2"));
  expect((await ci.json(`${SHOP}?refresh=normal`)).status.sync).toMatchObject({
    status: "OutOfSync",
    revision: second,
  });
  const [managed, manifests] = await Promise.all([
    ci.json(`${SHOP}/managed-resources`),
    ci.json(`${SHOP}/manifests?revision=${first}`),
  ]);
  expect(managed.items.map(({ name, modified }) => [name, modified]).sort()).toEqual([
    ["key", false],
    ["settings", true],
  ]);
  expect(manifests.manifests.map((each) => JSON.parse(each).data)).toContainEqual({ value: "1" });
  expect(JSON.stringify([managed, manifests])).not.toContain(btoa("sandbox.invalid/web"));
  await ci.send(`${SHOP}/sync`, { body: { revision: second } });
  await hasSynced(second, 2);
  const { history } = (await ci.json(SHOP)).status;
  await ci.send(`${SHOP}/rollback`, { body: { id: String(history[0].id) } });
  await hasSynced(first, 3);

  await gitops.commit([...objectsOf("1"), web]);
  await ci.send(`${SHOP}/sync`, { body: { revision: "main" } });
  const pod = await eventually(async () => {
    const found = (await ci.json(`${SHOP}/resource-tree`)).nodes.find(({ kind }) => kind === "Pod");
    expect(found).toMatchObject({
      parentRefs: [{ kind: "ReplicaSet" }],
      health: { status: expect.any(String) },
    });
    return found;
  });
  await eventually(async () => {
    const log = await ci.stream(`${SHOP}/logs?podName=${pod.name}`);
    await log.ended;
    expect(log.events.map(({ result }) => result.content).join()).toContain("[redacted]");
    expect(log.events.at(-1).result.last).toBe(true);
  });
  const wrong = await ci.stream(`${SHOP}/logs?container=absent`);
  await wrong.ended;
  expect(wrong.events).toMatchObject([{ error: { http_code: 400, message: expect.stringContaining("absent") } }]);
  expect((await ci.send(`${SHOP}/events?resourceUID=${pod.uid}`)).status).toBe(200);
  expect((await ci.send(`${SHOP}/events?resourceName=kube-root-ca.crt`)).status).toBe(400);
  expect(await ci.json(`${SHOP}/operation`, { method: "DELETE" })).toEqual({});
  await eventually(async () => expect((await gitops.application()).status.operationState.phase).toBe("Failed"));
});
