/** What keeps the controller fast, as counts. The times are the benchmark's. */
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject } from "vitest";
import { installCrds } from "../../../src/controller/install/crds.ts";
import { eventually } from "../../support/app.ts";
import { configMap } from "../../support/objects.ts";
import { startProxy } from "../../support/proxy.ts";
import { type GitOps, test } from "./gitops.ts";

const objectsOf = (name: string, first = "same") =>
  Array.from({ length: 10 }, (_, index) => configMap(`${name}-${index}`, { value: index === 0 ? first : "same" }));

/** What goes by the clock: watches with their lists, discovery, and the renewals of Leases. */
const isRoutine = ({ method, path, watch }) =>
  watch || /^\/(apis?|version)$/.test(path) || (path.includes("/leases/") && ["PUT", "PATCH"].includes(method));

/** A controller behind a proxy that notes its requests, with this many apps that are in sync. */
async function startFleet(gitops: GitOps, size: number, spec = {}) {
  const names = Array.from({ length: size }, (_, index) => `app-${index}`);
  const proxy = await startProxy(inject("kubeconfig"));
  gitops.home.afterwards(() => proxy.close());
  await installCrds(gitops.home.admin);
  const commit = await gitops.repository.commit(
    Object.fromEntries(names.map((name) => [`${name}/all.yaml`, objectsOf(name)])),
  );
  const start = () =>
    gitops.start({ kubeconfig: proxy.kubeconfig, installCrds: false, pollEvery: 0, listen: "127.0.0.1:0" });
  let controller = await start();
  const countComparisons = async () =>
    Number(
      /comparison_duration_seconds_count.* (\d+)/.exec(await (await fetch(`${controller.url}/metrics`)).text())?.[1],
    );
  /** The requests that some work leads to, as in `PATCH configmaps/app-0-0`. */
  const cost = async (work: () => Promise<unknown>) => {
    const from = proxy.requests.length;
    await work();
    const list = () => proxy.requests.slice(from).filter((request) => !isRoutine(request));
    for (let seen = -1; seen < list().length; await sleep(1200)) seen = list().length;
    return list().map(({ method, path, query }) => {
      const subject = path.replace(/^.*?\/v1\w*\/(namespaces\/[^/]+\/)?/, "");
      return `${query.has("dryRun") ? "try" : method} ${subject}`;
    });
  };
  const firstSync = await cost(async () => {
    await gitops.home.create(...names.map((name) => gitops.manifest(spec, { name })));
    for (const name of names) await gitops.settles(commit, name);
  });
  const restart = async () => {
    await controller.stop();
    controller = await start();
  };
  return { names, proxy, firstSync, cost, restart, countComparisons };
}

const matching = (requests: string[], pattern: RegExp) => requests.filter((each) => pattern.test(each));
/** A sync that takes long says how far it has come, so the writes of a status go by the clock too. */
const withoutStatuses = (requests: string[]) => requests.filter((each) => !each.startsWith("PATCH applications/"));

describe("the requests of the controller", () => {
  test("follow what has changed, and not the size of the fleet", async ({ gitops, app }) => {
    const { names, firstSync, cost, restart, countComparisons } = await startFleet(gitops, 12);
    // Each app has its ten applies, a check of rights, and three requests for its record and two for its lock.
    expect(matching(firstSync, /^PATCH configmaps/)).toHaveLength(120);
    expect(
      matching(firstSync, /secrets\/fairlead-application|^POST secrets|leases|accessreviews/).length,
    ).toBeLessThanOrEqual(12 * 6 + 1);

    const drift = await cost(async () => {
      await app.patch("ConfigMap/app-3-0", { data: { value: "drifted" } });
      await eventually(async () => expect((await app.get("ConfigMap/app-3-0")).data.value).toBe("same"));
    });
    expect(withoutStatuses(drift).toSorted()).toEqual([
      "DELETE leases/fairlead-application.app-3",
      "GET secrets/fairlead-application.app-3",
      "PATCH configmaps/app-3-0",
      "POST events",
      "POST events",
      "POST leases",
      "try configmaps/app-3-0",
      "try configmaps/app-3-0",
    ]);

    const compared = await countComparisons();
    const commit = await cost(async () => {
      const revision = await gitops.commit(objectsOf("app-5", "new"), "app-5");
      await gitops.refresh("app-5");
      for (const name of names) await gitops.settles(revision, name);
    });
    const others = names.filter((name) => name !== "app-5").map((name) => `PATCH applications/${name}`);
    expect(commit.filter((each) => /app-(?!5)/.test(each)).toSorted()).toEqual(others.toSorted());
    expect(withoutStatuses(commit).length).toBeLessThanOrEqual(10);
    // One before the sync and one after it, and another if it takes long.
    expect((await countComparisons()) - compared).toBeLessThanOrEqual(3);

    const restarted = await cost(async () => {
      await restart();
      await eventually(async () => expect(await countComparisons()).toBe(names.length));
    });
    expect(matching(restarted, /app-\d/)).toEqual([]);
  });

  test("do not grow with the new objects of a fleet, which it knows to be absent by a watch", async ({
    gitops,
    app,
  }) => {
    const { cost } = await startFleet(gitops, 4);
    await app.create(configMap("late-4", { value: "handmade", kept: "yes" }));
    const late = await cost(async () => {
      const revision = await gitops.commit(objectsOf("late"), "late");
      await gitops.home.create(gitops.manifest({}, { name: "late" }));
      await gitops.settles(revision, "late");
    });
    expect(matching(late, /^GET configmaps\/late-[^4]/)).toEqual([]);
    expect(matching(late, /^GET configmaps\/late-4/).length).toBeGreaterThanOrEqual(2);
    expect((await app.get("ConfigMap/late-4")).data).toEqual({ value: "same", kept: "yes" });
  });

  test("go to the server while a watch is cut off, so that no drift is missed", async ({ gitops, app }) => {
    const { proxy } = await startFleet(gitops, 1, { syncPolicy: { automated: {} } });
    proxy.intercept(({ watch, path }) => (watch && path.endsWith("/configmaps") ? { status: 503 } : undefined));
    proxy.dropWatches();
    await app.patch("ConfigMap/app-0-0", { data: { value: "drifted" } });
    await gitops.refresh("app-0");
    await gitops.shows({ sync: { status: "OutOfSync" } }, "app-0");
  });
});

describe("a watch that is behind", () => {
  /** Has the watches on a kind seem connected, and bring nothing more. */
  async function stall(proxy, plural: string) {
    const stalled = new Set();
    proxy.intercept(({ watch, path, query }) => {
      if (!watch || !path.endsWith(`/${plural}`) || !query.get("labelSelector")?.includes("fairlead.dev/app"))
        return undefined;
      stalled.add(query.get("labelSelector"));
      query.set("fieldSelector", "metadata.name=none");
    });
    proxy.dropWatches();
    await eventually(() => expect(stalled.size).toBe(2));
  }

  test("lets no sync write over what another app has just made or taken", async ({ gitops, app }) => {
    const { proxy } = await startFleet(gitops, 4);
    await stall(proxy, "configmaps");
    await app.sync([configMap("made", { value: "theirs" }), configMap("app-1-0", { value: "theirs" })], {
      adopt: true,
    });
    await gitops.repository.commit({
      "app-0/more.yaml": configMap("made", { value: "ours" }),
      "app-1/all.yaml": objectsOf("app-1", "ours"),
    });
    await gitops.refresh("app-0");
    for (const name of ["app-0", "app-1"]) await gitops.fails(/belongs to/, name);
    for (const name of ["made", "app-1-0"]) expect((await app.get(`ConfigMap/${name}`)).data.value).toBe("theirs");
  });
});

test("a prune does not wait for the statuses of the apps that its commit has not touched", async ({ gitops, app }) => {
  const { proxy } = await startFleet(gitops, 8);
  proxy.intercept(({ method, path }) =>
    method === "PATCH" && /applications\/app-[^0]/.test(path) ? new Promise(() => {}) : undefined,
  );
  await gitops.commit(objectsOf("app-0").slice(1), "app-0");
  await gitops.refresh("app-0");
  await eventually(async () => expect(await app.get("ConfigMap/app-0-0")).toBeUndefined());
});
