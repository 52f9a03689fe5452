import { describe, expect } from "vitest";
import { formatStage } from "../../src/index.ts";
import { actionsOf, eventually, reportOn, test } from "../support/app.ts";
import {
  account,
  annotated,
  configMap,
  deployment,
  GATED,
  hook,
  inWave,
  job,
  mounting,
  namespace,
  widget,
  widgetDefinition,
  withMetadata,
} from "../support/objects.ts";

/** One etcd holds every kind, so its revisions order the writes. */
const versionOf = (live) => Number(live.metadata.resourceVersion);

describe.concurrent("phases and waves", () => {
  test("go by phase, then by the wave's number, whatever the order of the manifests", async ({ app }) => {
    const inOrder = [
      hook("PreSync", inWave(5, configMap("f"))),
      inWave(-1, configMap("e")),
      configMap("d"),
      inWave(2, configMap("c")),
      inWave(10, configMap("b")),
      hook("PostSync", inWave(-5, configMap("a"))),
    ];
    await app.sync(inOrder.toReversed());
    const written = (await app.list("ConfigMap", "fairlead.dev/app")).sort((a, b) => versionOf(a) - versionOf(b));
    expect(written.map(({ metadata }) => metadata.name)).toEqual(["f", "e", "d", "c", "b", "a"]);
    const stages = app.events.flatMap((event) => (event.type === "stage" ? formatStage(event.stage) : []));
    expect(stages).toEqual(["PreSync wave 5", "wave -1", "wave 0", "wave 2", "wave 10", "PostSync wave -5"]);
  });

  test("a wave starts only when the one before it is ready", async ({ app }) => {
    const running = app.sync([deployment("db", GATED), inWave(1, configMap("later"))]);
    await app.reaches("Deployment/db", "Scheduling");
    expect(await app.get("ConfigMap/later")).toBeUndefined();
    await app.release("db");
    await running;
    const [pod] = await app.list("Pod");
    expect(versionOf(await app.get("ConfigMap/later"))).toBeGreaterThan(versionOf(pod));
  });

  test("the writes of a wave are in flight together", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const names = ["a", "b", "c", "d", "e"];
    const arrived = [];
    // None is let through until all have come, so one write at a time would never end.
    proxy.intercept(async ({ method, path }) => {
      if (method !== "PATCH") return;
      arrived.push(path.split("/").at(-1));
      await eventually(() => expect(arrived).toHaveLength(names.length));
    });
    await app.sync(
      names.map((name) => configMap(name)),
      { client },
    );
    expect(arrived.sort()).toEqual(names);
  });

  test("a workload that is not ready holds nothing back in its own wave", async ({ app }) => {
    const running = app.sync([deployment("a", GATED), deployment("b")]);
    await app.reaches("Deployment/b", "ready");
    await app.reaches("Deployment/a", "progressing");
    await app.release("a");
    await running;
  });

  test("the last wave is awaited, and named when time runs out", async ({ app }) => {
    const result = await app.trySync([deployment("web", GATED)], { timeout: 6000 });
    expect(result).toMatchObject({ outcome: "timed-out", message: expect.stringContaining("Deployment/web") });
  });

  test("a failed wave stops the rest, which is reported as held", async ({ app }) => {
    const result = await app.trySync([
      configMap("first"),
      inWave(1, job("migrate", { tag: "crash" })),
      inWave(2, configMap("later")),
      hook("PostSync", configMap("last")),
    ]);
    expect(result).toMatchObject({ outcome: "failed", message: expect.stringContaining("Job/migrate") });
    expect(reportOn(result, "ConfigMap/first")?.action).toBe("created");
    for (const id of ["ConfigMap/later", "ConfigMap/last"]) {
      expect(reportOn(result, id)).toMatchObject({ action: "held", note: "behind Job/migrate" });
      expect(await app.get(id)).toBeUndefined();
    }
  });

  test("a paused rollout ends the sync, which lists what it holds back", async ({ app }) => {
    const result = await app.trySync([deployment("web", {}, { paused: true }), inWave(1, configMap("later"))]);
    expect(result.outcome).toBe("suspended");
    expect(actionsOf(result)).toEqual({ "Deployment/web": "created", "ConfigMap/later": "held" });
  });
});

describe.concurrent("what an object needs", () => {
  const rejected = ({ requests }) =>
    requests.filter(({ method, answer }) => method === "PATCH" && answer.status >= 400);

  test.for([0, 3])("its namespace is written first, from wave %i", async (wave, { app }) => {
    const { proxy, client } = await app.proxied();
    const other = `${app.namespace}-other`;
    await app.sync([withMetadata({ namespace: other }, configMap("a")), inWave(wave, namespace(other))], { client });
    expect(await app.get("ConfigMap/a", other)).toBeDefined();
    expect(rejected(proxy)).toEqual([]);
  });

  test.for([0, 3])("its CRD is established first, from wave %i", async (wave, { app }) => {
    await app.sync([widget(app.group, "one"), inWave(wave, widgetDefinition(app.group))]);
    const definition = await app.get(`crd/widgets.${app.group}`);
    expect(versionOf(await app.get(`widgets.${app.group}/one`))).toBeGreaterThan(versionOf(definition));
  });

  test("its account and configuration are written before a workload of their wave", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const seen = [];
    proxy.intercept(async ({ method, path }) => {
      if (method !== "PATCH") return;
      if (!path.includes("/deployments/")) return { delay: 200 };
      seen.push(await app.get("ServiceAccount/web"), await app.get("ConfigMap/settings"));
    });
    const web = deployment("web", { serviceAccountName: "web", ...mounting({ configMap: { name: "settings" } }) });
    await app.sync([web, account("web"), configMap("settings")], { client });
    expect(seen).toMatchObject([account("web"), { kind: "ConfigMap" }]);
  });

  test("the app's own namespace is created when asked for", async ({ app }) => {
    const home = `${app.namespace}-new`;
    await app.sync([configMap("a")], { namespace: home, createNamespace: true });
    expect(await app.get("ConfigMap/a", home)).toBeDefined();
  });
});

describe.concurrent("readiness", () => {
  test("is not read from the status of a Deployment's last generation", async ({ app }) => {
    await app.sync([deployment("web")]);
    const running = app.sync([deployment("web", GATED)]);
    await app.reaches("Deployment/web", "Scheduling");
    expect(app.told("Deployment/web").map(({ verdict }) => verdict?.state)).not.toContain("ready");
    await app.release("web");
    await running;
  });

  test("waits for a controller to observe the applied generation", async ({ app }) => {
    const id = `widgets.${app.group}/one`;
    const report = (observedGeneration: number) =>
      app.patch(id, { status: { observedGeneration, conditions: [{ type: "Ready", status: "True" }] } }, "status");
    await app.create(widgetDefinition(app.group, { subresources: { status: {} } }), widget(app.group, "one"));
    await report(1);

    const running = app.sync([widget(app.group, "one", { size: 2 }), inWave(1, configMap("later"))]);
    await app.reaches("Widget/one", "NotObserved");
    const reported = await report(2);
    expect(reportOn(await running, "Widget/one")?.verdict?.state).toBe("ready");
    expect(versionOf(await app.get("ConfigMap/later"))).toBeGreaterThan(versionOf(reported));
  });

  test("for a moment is not success", async ({ app }) => {
    const objects = [deployment("web", { tag: "brief" }), hook("PostSync", configMap("announced"))];
    const result = await app.trySync(objects, { settle: 10_000, grace: 500 });
    expect(result.outcome).toBe("failed");
    expect(await app.get("ConfigMap/announced")).toBeUndefined();
  });

  test("opens the next wave before a new container has settled", async ({ app }) => {
    const stop = new AbortController();
    const objects = [deployment("web"), inWave(1, configMap("later"))];
    const running = app.trySync(objects, { settle: 600_000, signal: stop.signal });
    await app.reaches("ConfigMap/later", "ready");
    stop.abort();
    expect((await running).outcome).toBe("interrupted");
  });

  test("is reported as unverified where the wait is switched off", async ({ app }) => {
    const result = await app.sync([annotated({ "fairlead.dev/skip-await": "true" }, deployment("web", GATED))]);
    expect(reportOn(result, "Deployment/web")?.verdict).toMatchObject({ state: "unverified", reason: "WaitSkipped" });
  });
});
