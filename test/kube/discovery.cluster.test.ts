import { expect, test } from "vitest";
import type { ApiCatalog } from "../../src/core/identity.ts";
import { eventually, open, proxied } from "./setup.ts";

/** Other tests add and remove custom kinds meanwhile. */
function builtIn({ kinds }: ApiCatalog) {
  const lasting = kinds.filter(({ group }) => ["", "apps", "autoscaling"].includes(group));
  return lasting.map((kind) => ({ ...kind, verbs: kind.verbs.toSorted() }));
}

test("finds a kind in its preferred version, or in the one asked for", async () => {
  const catalog = await (await open()).readCatalog();
  const autoscaler = { group: "autoscaling", kind: "HorizontalPodAutoscaler" };
  expect(catalog.find(autoscaler)).toMatchObject({ version: "v2", namespaced: true, hasStatus: true });
  expect(catalog.find(autoscaler, "v1")).toMatchObject({ version: "v1", plural: "horizontalpodautoscalers" });
  expect(catalog.find(autoscaler, "v9")).toBeUndefined();
  expect(catalog.find({ group: "storage.k8s.io", kind: "StorageClass" })).toMatchObject({
    namespaced: false,
    hasStatus: false,
    verbs: expect.arrayContaining(["watch"]),
  });
});

test("knows the names that kubectl knows", async () => {
  const catalog = await (await open()).readCatalog();
  const meaning = (name: string) => {
    const kind = catalog.findByName(name);
    return kind && `${kind.group}/${kind.version}/${kind.kind}`;
  };
  for (const name of ["deploy", "Deployment", "deployments", "deployments.apps", "deploy.apps", "Deployment.v1.apps"]) {
    expect(meaning(name)).toBe("apps/v1/Deployment");
  }
  expect(meaning("events")).toBe("/v1/Event");
  expect(meaning("events.events.k8s.io")).toBe("events.k8s.io/v1/Event");
  expect(meaning("hpa.v1.autoscaling")).toBe("autoscaling/v1/HorizontalPodAutoscaler");
  expect(meaning("sc.storage")).toBe("storage.k8s.io/v1/StorageClass");
  expect(["", "nothing", "deployments.batch"].map(meaning)).toEqual([undefined, undefined, undefined]);
});

test("costs two requests, however many callers ask, until a refresh", async () => {
  const { cluster, proxy } = await proxied();
  const aborted = cluster.readCatalog({ signal: AbortSignal.abort("stop") }).catch((reason) => reason);
  const [first] = await Promise.all([cluster.readCatalog(), cluster.readCatalog()]);
  expect(await aborted).toBe("stop");
  expect(await cluster.readCatalog()).toBe(first);
  expect(proxy.requests).toHaveLength(2);
  await Promise.all([cluster.readCatalog({ refresh: true }), cluster.readCatalog({ refresh: true })]);
  expect(proxy.requests).toHaveLength(4);
});

test("a refresh does not settle for a read that began before it", async () => {
  const { cluster, proxy } = await proxied();
  const refreshes: Promise<ApiCatalog>[] = [];
  proxy.intercept(() => {
    if (proxy.requests.length <= 2) refreshes.push(cluster.readCatalog({ refresh: true }));
    return undefined;
  });
  const first = await cluster.readCatalog();
  expect(await Promise.all(refreshes)).toEqual([expect.anything(), expect.anything()]);
  expect(await refreshes[0]).not.toBe(first);
  await eventually(() => expect(proxy.requests).toHaveLength(4));
});

test("a failed read is not kept", async () => {
  const { cluster, proxy } = await proxied();
  proxy.intercept(() => ({ status: 403 }));
  await expect(cluster.readCatalog()).rejects.toMatchObject({ code: "denied" });
  proxy.intercept(undefined);
  expect((await cluster.readCatalog()).findByName("po")).toBeDefined();
});

test("an old server gives the same kinds, and its dead group breaks only itself", async () => {
  const { cluster, proxy } = await proxied();
  proxy.intercept(({ path, headers }) => {
    headers.accept = "application/json";
    return path === "/apis/batch/v1" ? { status: 503, body: "service unavailable" } : undefined;
  });
  const legacy = await cluster.readCatalog();
  expect(new Set(builtIn(legacy))).toEqual(new Set(builtIn(await (await open()).readCatalog())));
  expect(legacy.findByName("hpa")?.version).toBe("v2");
  expect(legacy.findByName("job")).toBeUndefined();
  expect(legacy.unavailable.get("batch")).toBe("batch/v1: the server answered with status 503: service unavailable");
});
