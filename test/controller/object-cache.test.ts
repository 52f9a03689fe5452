/** When the controller's cache answers in the server's place, and when it must not. */
import { expect, onTestFinished, test } from "vitest";
import { ManagedObjectCache } from "../../src/controller/cache/object-cache.ts";
import { CONFIG_MAPS } from "../../src/kube/endpoints.ts";

const versionOf = (name: string, resourceVersion: number, app: string | null = "shop") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: {
    name,
    namespace: "prod",
    resourceVersion: String(resourceVersion),
    labels: app ? { "fairlead.dev/app": app } : {},
  },
});

/** A cache of one app's objects, on watches that list these at version 10 and then say what the test tells them. */
function openCache(managed: object[], others: object[] = []) {
  const watches = new Map();
  const watch = ({ labelSelector }, listener, _signal, options) => {
    const relist = (items: object[], resourceVersion = "10") => {
      listener({ type: "listing" });
      options.onPage(items);
      options.onConnection(true);
      listener({ type: "listed", items: [], resourceVersion });
    };
    const part = labelSelector.startsWith("!") ? "others" : "managed";
    watches.set(part, { send: (type, object) => listener({ type, object }), relist, ...options });
    setImmediate(relist, part === "others" ? others : managed);
    return new Promise(() => {});
  };
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const retains = ({ metadata }) => metadata.labels["fairlead.dev/app"] === "shop";
  const cache = new ManagedObjectCache({ watch }, retains, closing.signal);
  return { cache, watches, find: (name: string) => cache.find({ api: CONFIG_MAPS, namespace: "prod", name }) };
}

test("it answers with what the watch has, for as long as that is connected", async () => {
  const { find, watches } = openCache([versionOf("a", 5)]);
  expect(await find("a")).toEqual(versionOf("a", 5));
  watches.get("managed").send("changed", versionOf("a", 11));
  expect(await find("a")).toEqual(versionOf("a", 11));
  watches.get("managed").onConnection(false);
  expect(await find("a")).toBeUndefined();
});

test("a write is read back while the watch is behind, and gives way to what comes after it", async () => {
  const { cache, find, watches } = openCache([versionOf("a", 5)]);
  await find("a");
  cache.upsert(CONFIG_MAPS, versionOf("a", 13));
  cache.upsert(CONFIG_MAPS, versionOf("a", 12));
  watches.get("managed").send("changed", versionOf("a", 12));
  expect(await find("a")).toEqual(versionOf("a", 13));
  watches.get("managed").send("deleted", versionOf("a", 14));
  cache.upsert(CONFIG_MAPS, versionOf("a", 13));
  expect(await find("a")).toBeUndefined();
});

test("after a restore of etcd, a new list wins over a write with a higher version", async () => {
  const { cache, find, watches } = openCache([]);
  await find("a");
  cache.upsert(CONFIG_MAPS, versionOf("a", 50));
  watches.get("managed").relist([versionOf("a", 3)], "4");
  expect(await find("a")).toEqual(versionOf("a", 3));
});

test("an object of another replica's app is left to the server, and is never absent", async () => {
  const { find } = openCache([versionOf("theirs", 5, "blog")]);
  for (let miss = 0; miss < 30; miss++) await find("new");
  expect([await find("new"), await find("theirs")]).toEqual(["absent", undefined]);
});

test("only after many misses are the other objects' names watched, and then say what is absent", async () => {
  const { find, watches } = openCache([], [versionOf("handmade", 5, null)]);
  expect([await find("new"), watches.has("others")]).toEqual([undefined, false]);
  for (let miss = 0; miss < 30; miss++) await find("new");
  expect([await find("new"), await find("handmade")]).toEqual(["absent", undefined]);
  expect(watches.get("others").metadataOnly).toBe(true);
  watches.get("others").send("changed", versionOf("new", 11, null));
  expect(await find("new")).toBeUndefined();
  watches.get("others").onConnection(false);
  expect(await find("newer")).toBeUndefined();
});

test("an object that the server no longer has is left to the server, until the watch says so too", async () => {
  const { cache, find, watches } = openCache([versionOf("a", 5)]);
  await find("a");
  cache.invalidate({ api: CONFIG_MAPS, namespace: "prod", name: "a" });
  watches.get("managed").send("changed", versionOf("a", 11));
  expect(await find("a")).toBeUndefined();
  watches.get("managed").send("deleted", versionOf("a", 12));
  watches.get("managed").send("changed", versionOf("a", 13));
  expect(await find("a")).toEqual(versionOf("a", 13));
});
