import { describe, expect, inject, test } from "vitest";
import { openCluster } from "../../src/kube/connect.ts";
import { loadRestConfig } from "../../src/kube/kubeconfig/resolve.ts";
import {
  CONFIG_MAPS,
  closedAfterTest,
  configMap,
  configMapsIn,
  eventually,
  follow,
  inTurn,
  NAMESPACES,
  newNamespace,
  open,
  proxied,
  TEST_TIMING,
} from "./setup.ts";
import { connectProxy } from "./tunnels.ts";

const api = CONFIG_MAPS;
const DEFAULT_NAMESPACE = { api: NAMESPACES, name: "default" };
const never = () => new Promise<undefined>(() => {});

describe.each(["h2", "http/1.1"] as const)("over %s", (protocol) => {
  test("a write gets through 429, 5xx, a reset, a lost reply and half an answer", async () => {
    const { cluster, proxy } = await proxied({ protocol });
    const namespace = await newNamespace(cluster);
    const gateway = { status: 502, body: "<html>Bad gateway</html>" };
    const half = { status: 200, body: '{"kind":"Conf' };
    proxy.intercept(inTurn({ status: 429 }, { status: 500 }, gateway, "reset", "lose-reply", half));
    expect((await cluster.apply(api, configMap(namespace, "a"))).object.metadata.name).toBe("a");
    expect(proxy.requests).toHaveLength(1 + 7);
  });

  test("a server that has answered gets time to come back, and to read its roles", async () => {
    const { cluster, proxy } = await proxied({ protocol });
    await cluster.readVersion();
    proxy.goDown();
    const log = () => cluster.readLogs("default", "a", { container: "a", tailLines: 1 });
    await eventually(() => expect(log()).rejects.toThrow(/refused/));
    const call = cluster.get(DEFAULT_NAMESPACE);
    proxy.intercept(inTurn({ status: 403 }));
    await proxy.comeBack();
    expect(await call).toMatchObject({ kind: "Namespace" });
  });

  test("but not for ever", async () => {
    const { cluster, proxy } = await proxied({ protocol, timing: { retryOutage: 200 } });
    await cluster.readVersion();
    proxy.goDown();
    const message = expect.stringMatching(/^Lost the connection to the cluster/);
    await expect(cluster.readVersion()).rejects.toMatchObject({ code: "unreachable", message });
  });

  test("48 calls run at once, an urgent one passes them, and an abort ends them all", async () => {
    const { cluster, proxy } = await proxied({ protocol });
    proxy.intercept(({ path }) => (path === "/version" ? never() : undefined));
    const controller = new AbortController();
    const calls = Array.from({ length: 100 }, () => cluster.readVersion(controller).catch((error) => error));
    await eventually(() => expect(proxy.requests).toHaveLength(48));
    await cluster.get(DEFAULT_NAMESPACE, { urgent: true });
    expect(proxy.requests).toHaveLength(49);
    controller.abort("stop");
    expect(await Promise.all(calls)).toEqual(Array(100).fill("stop"));
    expect(await cluster.get(DEFAULT_NAMESPACE)).toBeDefined();
  });

  test("close() ends calls, watches and sockets", async () => {
    const { cluster, proxy } = await proxied({ protocol });
    const watch = follow(cluster, "default");
    await eventually(() => expect(proxy.openWatches).toBe(1));
    await Promise.all([cluster.readVersion(), cluster.readVersion()]);
    proxy.intercept(never);
    const call = cluster.readVersion();
    await eventually(() => expect(proxy.requests).toHaveLength(5));
    cluster.close();
    await expect(call).rejects.toThrow(/has been closed/);
    await expect(cluster.readVersion()).rejects.toThrow(/has been closed/);
    await watch.ended;
    await eventually(() => expect(proxy.openConnections).toBe(0));
  });
});

test("close() ends the calls that are queued, and those that pause between tries", async () => {
  const { cluster, proxy } = await proxied();
  proxy.intercept(() => ({ status: 429, headers: { "retry-after": "20" } }));
  const { signal } = new AbortController();
  const calls = Array.from({ length: 100 }, () => cluster.readVersion({ signal }).catch(({ message }) => message));
  await eventually(() => expect(proxy.requests).toHaveLength(48));
  cluster.close();
  expect(await Promise.all(calls)).toEqual(Array(100).fill(expect.stringContaining("has been closed")));
  expect(proxy.requests).toHaveLength(48);
});

test("Retry-After is honoured, and an abort cuts the wait short", async () => {
  const { cluster, proxy } = await proxied();
  proxy.intercept(inTurn({ status: 429, headers: { "retry-after": "20" } }));
  const signal = AbortSignal.timeout(500);
  await expect(cluster.readVersion({ signal })).rejects.toMatchObject({ name: "TimeoutError" });
  expect(proxy.requests.length).toBeLessThan(2);
});

test("a 5xx that does not clear ends as the server's answer, and holds up no other call", async () => {
  const { cluster, proxy } = await proxied({ timing: { retryInternal: 100 } });
  proxy.intercept(inTurn(...Array(1000).fill({ status: 500, message: "out of order" })));
  await expect(cluster.readVersion()).rejects.toMatchObject({ status: 500, message: "out of order" });
  proxy.intercept(({ path }) => (path === "/version" ? { status: 503 } : undefined));
  for (let calls = 0; calls < 40; calls++) cluster.readVersion().catch(() => {});
  expect(await cluster.get(DEFAULT_NAMESPACE)).toBeDefined();
});

test.each([
  ["an unknown field", { dta: {} }],
  ["a wrong type", { data: { a: 1 } }],
  ["bad base64", { binaryData: { a: "*" } }],
])("%s is a verdict, whatever its status, and is not retried", async (_what, fields) => {
  const { cluster, proxy } = await proxied();
  const object = { ...configMap("default", "verdict"), ...fields };
  await expect(cluster.apply(api, object, { dryRun: true })).rejects.toMatchObject({ name: "ApiError" });
  expect(proxy.requests).toHaveLength(1);
});

test("a create with generateName is not repeated after a lost reply", async () => {
  const { cluster, proxy } = await proxied();
  const namespace = await newNamespace(cluster);
  const { metadata, ...rest } = configMap(namespace, "");
  proxy.intercept(inTurn({ status: 429 }, "lose-reply"));
  const creating = cluster.create(api, { ...rest, metadata: { ...metadata, generateName: "a-" } });
  await expect(creating).rejects.toMatchObject({ code: "unreachable" });
  expect((await cluster.list(configMapsIn(namespace))).items).toHaveLength(1);
});

test("after GOAWAY, calls take a new connection and an open watch goes on", async () => {
  const { cluster, proxy } = await proxied();
  const namespace = await newNamespace(cluster);
  const { seen } = follow(cluster, namespace);
  await eventually(() => expect(proxy.openWatches).toBe(1));
  proxy.goAway();
  await cluster.apply(api, configMap(namespace, "a"));
  await eventually(() => expect(seen).toEqual(["listing", "listed", "changed a"]));
  expect(proxy.connections).toBe(2);
  cluster.close();
  await eventually(() => expect(proxy.openConnections).toBe(0));
});

test("more watches than a connection has streams starve nothing", async () => {
  const { cluster, proxy } = await proxied({ maxStreams: 8 });
  const namespace = await newNamespace(cluster);
  const watches = Array.from({ length: 40 }, () => follow(cluster, namespace));
  await eventually(() => expect(proxy.openWatches).toBe(40));
  await cluster.apply(api, configMap(namespace, "a"));
  await eventually(() => expect(watches.map(({ seen }) => seen.at(-1))).toEqual(Array(40).fill("changed a")));
});

test("a connection that has gone silent is found by ping and replaced", async () => {
  const tunnel = await connectProxy();
  const access = { ...(await loadRestConfig({ kubeconfig: inject("kubeconfig") })), proxy: `http://${tunnel.address}` };
  const cluster = closedAfterTest(openCluster(access, { timing: { ...TEST_TIMING, ping: 200 } }));
  const direct = await open();
  const namespace = await newNamespace(direct);
  const { seen } = follow(cluster, namespace);
  await eventually(() => expect(seen).toContain("listed"));
  tunnel.freeze();
  await direct.apply(api, configMap(namespace, "a"));
  await eventually(() => expect(seen).toEqual(["listing", "listed", "changed a"]));
  expect(tunnel.targets.length).toBeGreaterThan(1);
});
