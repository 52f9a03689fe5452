import { describe, expect, vi } from "vitest";
import { actionsOf, test, writesOf } from "../support/app.ts";
import { account, configMap, hook, namespace, secret, withMetadata } from "../support/objects.ts";

/* What keeps a sync fast, as counts. The times are the benchmark's. */

function objects(count: number, first = "same") {
  return Array.from({ length: count }, (_, index) => {
    const name = `item-${index}`;
    return [configMap(name, { value: index === 0 ? first : "same" }), secret(name, { value: name }), account(name)][
      index % 3
    ];
  });
}

/** The requests of one sync, without the lock's renewals, which go by the clock. */
async function cost(app, declared, options = {}) {
  const { proxy, client } = await app.proxied();
  const result = await app.sync(declared, { client, ...options });
  const requests = proxy.requests.filter(({ method, path }) => !(method === "PUT" && path.includes("/leases/")));
  return { result, requests, writes: writesOf(proxy).filter((write) => write.includes("/item-")) };
}

describe.concurrent("the requests of a sync", () => {
  test("are one for each new object, and a fixed few", async ({ app }) => {
    const { requests, writes } = await cost(app, objects(150));
    expect(writes).toHaveLength(150);
    expect(requests.length).toBeLessThanOrEqual(150 + 20);
    expect(requests.filter(({ watch }) => watch)).toEqual([]);
  });

  test("begin with discovery, the record and the access review, none of which waits for another", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const starts = ["/api", "/apis", `/secrets/fairlead.${app.name}`, "/selfsubjectaccessreviews"];
    const sent = (end: string) => proxy.requests.filter(({ path }) => path.endsWith(end));
    proxy.intercept(async () => {
      await vi.waitFor(() => expect(starts.filter((end) => sent(end).length === 0)).toEqual([]), { timeout: 20_000 });
      return undefined;
    });
    expect(await app.sync(objects(3), { client })).toMatchObject({ outcome: "succeeded" });
    expect(sent("/selfsubjectaccessreviews")).toHaveLength(1);
  });

  test("do not grow with unchanged objects, and write none of them", async ({ app }) => {
    const counts: number[] = [];
    for (const size of [60, 240]) {
      await app.sync(objects(size));
      const { requests, writes } = await cost(app, objects(size));
      expect(writes).toEqual([]);
      counts.push(requests.length);
    }
    expect(counts[1]).toBe(counts[0]);
    expect(counts[0]).toBeLessThanOrEqual(15);
  });

  test("are a dry run and a write more for one changed or drifted object", async ({ app }) => {
    await app.sync(objects(90));
    const idle = (await cost(app, objects(90))).requests.length;
    const changed = await cost(app, objects(90, "new"));
    await app.patch("ConfigMap/item-3", { data: { value: "drifted" } });
    const drifted = await cost(app, objects(90, "new"));
    expect([changed.writes, drifted.writes]).toEqual([["PATCH configmaps/item-0"], ["PATCH configmaps/item-3"]]);
    expect(actionsOf(drifted.result)["ConfigMap/item-3"]).toBe("updated");
    // The third is the recorded intent.
    expect([changed.requests.length, drifted.requests.length]).toEqual([idle + 3, idle + 3]);
  });

  test("do not grow after a hook, which makes it read everything again, nor with namespaces", async ({ app }) => {
    const spaces = Array.from({ length: 20 }, (_, index) => `${app.namespace}-${index}`);
    const spread = objects(120).map((each, index) => withMetadata({ namespace: spaces[index % 20] }, each));
    const declared = [hook("PreSync", configMap("check")), ...spaces.map(namespace), ...spread];
    await app.sync(declared);
    // The namespaces get their turn apart from what is in them, and are few enough to be read by name.
    expect((await cost(app, declared)).requests.length).toBeLessThanOrEqual(spaces.length + 30);
  });

  test("are one for each object that is pruned, and a fixed few", async ({ app }) => {
    await app.sync(objects(150));
    expect((await cost(app, objects(3), { prune: true })).requests.length).toBeLessThanOrEqual(147 + 25);
  });

  test("of a small app list nothing, so others' objects cost nothing", async ({ app }) => {
    for (const _ of ["install", "unchanged"]) {
      const { requests } = await cost(app, objects(30));
      expect(
        requests.filter(({ method, path }) => method === "GET" && /\/(configmaps|secrets|serviceaccounts)$/.test(path)),
      ).toEqual([]);
    }
  });
});
