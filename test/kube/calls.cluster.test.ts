import { describe, expect, test } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { loadRestConfig } from "../../src/kube/kubeconfig/resolve.ts";
import { listCollection } from "../../src/kube/list-watch.ts";
import { RestClient } from "../../src/kube/rest-client.ts";
import { DEFAULT_TIMING } from "../../src/kube/retry.ts";
import {
  CONFIG_MAPS,
  closedAfterTest,
  configMap,
  configMapsIn,
  inTurn,
  NAMESPACES,
  namesOf,
  newNamespace,
  open,
  proxied,
} from "./setup.ts";

const api = CONFIG_MAPS;
const ENDPOINTS = { group: "", version: "v1", kind: "Endpoints", plural: "endpoints" };

describe.each(["h2", "http/1.1", "plain"] as const)("over %s", (protocol) => {
  test("an object goes through every verb on one connection", async () => {
    const { cluster, proxy } = await proxied({ protocol, pathPrefix: "/clusters/one" });
    const namespace = await newNamespace(cluster);
    const address = { api, namespace, name: "a" };
    expect(await cluster.readVersion()).toMatch(/^v1\.\d+\.\d+/);
    expect(await cluster.get(address)).toBeUndefined();
    expect(await cluster.apply(api, configMap(namespace, "a"))).toMatchObject({ created: true });
    const { object, created } = await cluster.apply(api, configMap(namespace, "a", { x: "é" }));
    expect(created).toBe(false);
    expect(object.metadata.managedFields).toMatchObject([{ manager: "fairlead", operation: "Apply" }]);
    await cluster.update(api, { ...object, data: { x: "é", updated: "1" } });
    await cluster.patch(address, "merge", { data: { merge: "1" } });
    await cluster.patch(address, "strategic", { data: { strategic: "1" } });
    await cluster.patch(address, "json", [{ op: "remove", path: "/data/updated" }]);
    expect((await cluster.get(address))?.data).toEqual({ x: "é", merge: "1", strategic: "1" });
    await expect(cluster.create(api, configMap(namespace, "a"))).rejects.toMatchObject({ reason: "AlreadyExists" });
    await expect(cluster.delete(address, { uid: "other" })).rejects.toMatchObject({ status: 409 });
    expect(await cluster.delete(address, { uid: object.metadata.uid, propagation: "Background" })).toBe(true);
    expect(await cluster.delete(address)).toBe(false);
    expect(proxy.connections).toBe(1);
    expect(proxy.requests[0]?.httpVersion).toBe(protocol === "h2" ? "2.0" : "1.1");
  });

  test("a big list comes compressed", async () => {
    const { cluster, proxy } = await proxied({ protocol });
    const namespace = await newNamespace(cluster);
    const data = { text: "日本語".repeat(50_000) };
    await cluster.apply(api, configMap(namespace, "big", data));
    expect((await cluster.list(configMapsIn(namespace))).items).toMatchObject([{ data }]);
    expect(proxy.requests.at(-1)?.answer?.headers["content-encoding"]).toBe("gzip");
  });
});

test("a dry run changes nothing", async () => {
  const cluster = await open();
  const namespace = await newNamespace(cluster);
  await cluster.apply(api, configMap(namespace, "kept"));
  await cluster.apply(api, configMap(namespace, "applied"), { dryRun: true });
  await cluster.create(api, configMap(namespace, "created"), { dryRun: true });
  expect(await cluster.delete({ api, namespace, name: "kept" }, { dryRun: true })).toBe(true);
  expect(namesOf((await cluster.list(configMapsIn(namespace))).items)).toEqual(["kept"]);
});

test("apply takes a field from another manager, and keeps characters that YAML would not", async () => {
  const cluster = await open();
  const namespace = await newNamespace(cluster);
  await cluster.apply(api, configMap(namespace, "a", { text: "theirs" }), { fieldManager: "other" });
  const data = { text: "a \u007f \u0085 \u009f \u2028 \ufeff \uffff \0 😀" };
  expect((await cluster.apply(api, configMap(namespace, "a", data))).object.data).toEqual(data);
});

test("a bigint is sent exactly", async () => {
  const { cluster, proxy } = await proxied();
  const object = { ...configMap("default", "big"), size: 9007199254740993n };
  await cluster.create(api, object, { dryRun: true, fieldValidation: "Ignore" });
  expect(proxy.requests[0]?.body).toContain(":9007199254740993}");
});

test("a rejection carries the server's reason and causes", async () => {
  const error = await (await open()).apply(api, configMap("default", "Not?a#name %")).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ApiError);
  expect(error.message).toContain("Not?a#name %");
  const invalid = (await open()).apply(api, configMap("default", "a", { "bad key": "" }));
  await expect(invalid).rejects.toMatchObject({ status: 422, reason: "Invalid", causes: [{ field: "data[bad key]" }] });
});

test.each(["", "..", "a/status"])("the name %j is refused, as it would address something else", async (name) => {
  const { cluster, proxy } = await proxied();
  await expect(cluster.delete({ api, namespace: "default", name })).rejects.toMatchObject({ code: "input" });
  expect(proxy.requests).toEqual([]);
});

test("lists select, page, stop at a limit, and start over when a page has expired", async () => {
  const { cluster, proxy } = await proxied();
  const namespace = await newNamespace(cluster);
  const names = ["a", "b", "c", "d", "e"];
  await Promise.all(names.map((name) => cluster.apply(api, configMap(namespace, name, { x: "1" }))));
  const all = configMapsIn(namespace);
  const selected = { ...all, labelSelector: "test in (yes, no)", fieldSelector: "metadata.name=b" };
  expect((await cluster.list(selected, { metadataOnly: true })).items).toEqual([
    { apiVersion: "v1", kind: "ConfigMap", metadata: expect.objectContaining({ name: "b" }) },
  ]);
  expect(await cluster.list(all, { limit: 1 })).toMatchObject({ complete: false, items: [{ kind: "ConfigMap" }] });

  const access = await loadRestConfig({ kubeconfig: proxy.kubeconfig });
  const caller = closedAfterTest(new RestClient(access, DEFAULT_TIMING, () => {}));
  expect(namesOf((await listCollection(caller, all, {}, 2)).items)).toEqual(names);
  expect(proxy.requests.filter(({ query }) => query.has("continue"))).toHaveLength(2);
  proxy.intercept(({ query }) => (query.has("continue") ? { status: 410 } : undefined));
  expect(namesOf((await listCollection(caller, all, {}, 2)).items)).toEqual(names);
});

test("a subresource is written through its own path", async () => {
  const cluster = await open();
  const address = { api: NAMESPACES, name: await newNamespace(cluster) };
  const status = { conditions: [{ type: "Tested", status: "True" }] };
  expect(await cluster.patch(address, "merge", { status }, { subresource: "status" })).toMatchObject({ status });
});

test("the server's warnings are passed on once each, or to the call that asks for them", async () => {
  const warnings: string[] = [];
  const { cluster, proxy } = await proxied({ onWarning: (message) => warnings.push(message) });
  await cluster.list({ api: ENDPOINTS, namespace: "default" });
  await cluster.list({ api: ENDPOINTS, namespace: "default" });
  const own: string[] = [];
  const odd = { ...configMap("default", "odd"), größe: 1, "a, b": 2 };
  await cluster.create(api, odd, { dryRun: true, fieldValidation: "Warn", onWarning: (message) => own.push(message) });
  expect(warnings).toEqual([expect.stringContaining("Endpoints is deprecated")]);
  expect(own).toEqual(['unknown field "größe"', 'unknown field "a, b"']);
  expect(proxy.requests).toHaveLength(3);
});

test("now() follows the server's Date header", async () => {
  const { cluster, proxy } = await proxied();
  proxy.intercept(() => ({ headers: { date: new Date(Date.now() + 3_600_000).toUTCString() } }));
  await cluster.readVersion();
  expect(Math.round((cluster.now() - Date.now()) / 60_000)).toBe(60);
});

test("logs are text, tried once, and given up when the node is silent", async () => {
  const { cluster, proxy } = await proxied();
  await cluster.readVersion();
  const logs = () => cluster.readLogs("shop", "web", { container: "app", tailLines: 5, previous: true });
  proxy.intercept(inTurn({ status: 200, body: "one\ntwo\n" }, { status: 503 }));
  expect(await logs()).toBe("one\ntwo\n");
  await expect(logs()).rejects.toMatchObject({ status: 503 });
  proxy.intercept(() => new Promise(() => {}));
  await expect(logs()).rejects.toMatchObject({ code: "unreachable" });
  const sent = proxy.requests.slice(1).map(({ path, query }) => `${path}?${query}`);
  expect(sent).toEqual(Array(3).fill("/api/v1/namespaces/shop/pods/web/log?container=app&previous=true&tailLines=5"));
});
