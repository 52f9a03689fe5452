import { describe, expect, test } from "vitest";
import type { Hook } from "../support/proxy.ts";
import { CONFIG_MAPS, configMap, configMapsIn, eventually, follow, newNamespace, open, proxied } from "./setup.ts";

const api = CONFIG_MAPS;

function onWatches(...faults: Awaited<ReturnType<Hook>>[]): Hook {
  return ({ watch }) => (watch ? faults.shift() : undefined);
}

function events(...lines: object[]) {
  return { status: 200, body: lines.map((line) => `${JSON.stringify(line)}\n`).join("") };
}

describe.each(["h2", "http/1.1"] as const)("over %s", (protocol) => {
  test("a watch lists, follows, and resumes after drops with nothing lost or repeated", async () => {
    const { cluster, proxy } = await proxied({ protocol });
    const namespace = await newNamespace(cluster);
    await cluster.apply(api, configMap(namespace, "a"));
    const { seen, ended, stop } = follow(cluster, namespace);
    await eventually(() => expect(proxy.openWatches).toBe(1));
    await cluster.apply(api, configMap(namespace, "b", { text: "é".repeat(100_000) }));
    await eventually(() => expect(seen).toContain("changed b"));

    proxy.intercept(({ watch }) => (watch ? { status: 503 } : undefined));
    proxy.dropWatches();
    await cluster.delete({ api, namespace, name: "a" });
    proxy.intercept(onWatches("reset", { status: 429 }, { status: 200, body: '{"type":"ADDED","obj' }));
    await eventually(() => expect(seen).toEqual(["listing", "listed a", "changed b", "deleted a"]));

    stop();
    await ended;
    await eventually(() => expect(proxy.openWatches).toBe(0));
  });
});

test.each([
  ["an answer of 410", { status: 410 }],
  [
    "a restore to before what it has seen",
    events({ type: "BOOKMARK", object: { metadata: { resourceVersion: "123456789" } } }),
  ],
  ["an event of 410", events({ type: "ERROR", object: { kind: "Status", code: 410 } })],
  [
    "a version from the future",
    {
      status: 504,
      body: JSON.stringify({ kind: "Status", details: { causes: [{ reason: "ResourceVersionTooLarge" }] } }),
    },
  ],
])("lists again after %s", async (_what, fault) => {
  const { cluster, proxy } = await proxied();
  const namespace = await newNamespace(cluster);
  proxy.intercept(onWatches(fault));
  const { seen } = follow(cluster, namespace);
  await eventually(() => expect(proxy.openWatches).toBe(1));
  await cluster.apply(api, configMap(namespace, "a"));
  await eventually(() => expect(seen).toEqual(["listing", "listed", "listing", "listed", "changed a"]));
});

test("resumes from a bookmark, which the listener does not see", async () => {
  const { cluster, proxy } = await proxied();
  const bookmark = { type: "BOOKMARK", object: { metadata: { resourceVersion: "1" } } };
  proxy.intercept(onWatches(events(bookmark), { status: 404 }));
  const { seen, ended } = follow(cluster, await newNamespace(cluster));
  await expect(ended).rejects.toMatchObject({ status: 404 });
  const resumed = Object.fromEntries(proxy.requests.at(-1)?.query ?? []);
  expect(resumed).toMatchObject({ allowWatchBookmarks: "true", resourceVersion: "1" });
  expect(seen).toEqual(["listing", "listed"]);
});

test("outlasts an outage that a call would not", async () => {
  const { cluster, proxy } = await proxied({ timing: { retryOutage: 20 } });
  const namespace = await newNamespace(cluster);
  const { seen } = follow(cluster, namespace);
  await eventually(() => expect(proxy.openWatches).toBe(1));
  proxy.goDown();
  for (let calls = 0; calls < 3; calls++) await expect(cluster.readVersion()).rejects.toThrow(/Lost the connection/);
  await (await open()).apply(api, configMap(namespace, "a"));
  await proxy.comeBack();
  await eventually(() => expect(seen).toEqual(["listing", "listed", "changed a"]));
});

test("a user who may list but not watch gets the list, then the 403", async () => {
  const { cluster, proxy } = await proxied();
  const namespace = await newNamespace(cluster);
  proxy.intercept(({ watch, headers }) => {
    if (watch) headers["impersonate-user"] = "nobody";
    return undefined;
  });
  const { seen, ended } = follow(cluster, namespace);
  await expect(ended).rejects.toMatchObject({ status: 403, code: "denied" });
  expect(seen).toEqual(["listing", "listed"]);
});

test("an error in the listener ends the watch", async () => {
  const cluster = await open();
  const namespace = await newNamespace(cluster);
  const mistake = new Error("mistake");
  const watching = cluster.watch(
    configMapsIn(namespace),
    ({ type }) => {
      if (type === "listed") cluster.apply(api, configMap(namespace, "a")).catch(() => {});
      if (type === "changed") throw mistake;
    },
    new AbortController().signal,
  );
  await expect(watching).rejects.toBe(mistake);
});
