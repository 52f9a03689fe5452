import { describe, expect } from "vitest";
import { actionsOf, eventually, reportOn, test } from "../../support/app.ts";
import { configMap, deployment, GATED, inWave, pod, task } from "../../support/objects.ts";

const WAITING = [deployment("web", GATED), inWave(1, configMap("later"))];
const CREATED = { "Deployment/web": "created", "ConfigMap/later": "created" };

describe.concurrent("a sync's watches", () => {
  test("may be dropped again and again", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.sync(WAITING, { client });
    await app.reaches("Deployment/web", "Scheduling");
    for (let drops = 0; drops < 3; drops++) {
      await eventually(() => expect(proxy.openWatches).toBeGreaterThan(0));
      proxy.dropWatches();
    }
    await app.release("web");
    expect(actionsOf(await running)).toEqual(CREATED);
  });

  test("catch up with what happened while the server was away", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.sync(WAITING, { client });
    await app.reaches("Deployment/web", "Scheduling");
    proxy.intercept(() => "reset");
    proxy.dropWatches();
    await app.release("web");
    await eventually(async () => expect((await app.get("Deployment/web")).status.readyReplicas).toBe(1));
    proxy.intercept(undefined);
    expect(actionsOf(await running)).toEqual(CREATED);
  });

  test("notice a deletion that was missed because their version had expired", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.trySync([task("migrate", GATED)], { client });
    await app.reaches("Pod/migrate", "Scheduling");
    await eventually(() => expect(proxy.openWatches).toBeGreaterThan(0));
    proxy.intercept(({ watch }) => (watch ? { status: 410 } : undefined));
    proxy.dropWatches();
    await app.remove("Pod/migrate");
    expect(reportOn(await running, "Pod/migrate")?.verdict).toMatchObject({ state: "failed", reason: "Deleted" });
  });

  test("stay in the app's namespace, select what it declares, and end with the run", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.sync(WAITING, { client });
    await app.reaches("Deployment/web", "Scheduling");
    await eventually(() => expect(proxy.openWatches).toBeGreaterThan(0));
    await app.release("web");
    await running;
    const isNarrow = ({ path, query }) =>
      path.includes(`/namespaces/${app.namespace}/`) && (query.has("labelSelector") || query.has("fieldSelector"));
    expect(proxy.requests.filter((request) => request.watch && !isNarrow(request))).toEqual([]);
    await eventually(() => expect(proxy.openWatches).toBe(0));
  });

  test("are shared when there are many objects of a kind", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const pods = Array.from({ length: 30 }, (_, index) => pod(`p${index}`));
    await app.sync(pods, { client });
    expect(proxy.requests.filter(({ watch, path }) => watch && path.endsWith("/pods")).length).toBeLessThan(
      pods.length / 2,
    );
  });
});
