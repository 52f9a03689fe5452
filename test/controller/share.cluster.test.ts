import { describe, expect, inject, vi } from "vitest";
import { LEASE_TIMING } from "../../src/controller/sharding/replica.ts";
import { joinShard } from "../../src/controller/sharding/shard.ts";
import type { Cluster } from "../../src/kube/cluster.ts";
import { connect } from "../../src/kube/connect.ts";
import { eventually, type TestApp, test } from "../support/app.ts";
import { startProxy } from "../support/proxy.ts";

const QUICK = { ...LEASE_TIMING, renewEvery: 300, fenceAfter: 2000, deadAfter: 3000 };
/** No replica dies of its silence within a test. */
const PATIENT = { ...LEASE_TIMING, renewEvery: 100_000, fenceAfter: 200_000, deadAfter: 300_000 };
const NAMES = Array.from({ length: 40 }, (_, index) => `app-${index}`);

/** `told` is its share as of the last `onChange`, which is all that a controller would act on. */
async function replica(app: TestApp, timing = PATIENT, cluster: Cluster = app.admin) {
  const { namespace } = app;
  const mine = () => NAMES.filter((name) => share.includes({ metadata: { name, namespace } }));
  const seen = { told: [] as string[], onFatal: vi.fn(), onPush: vi.fn() };
  const onChange = () => {
    seen.told = mine();
  };
  const share = await joinShard({ ...seen, cluster, namespace, namespaces: [namespace], log() {}, onChange, timing });
  app.afterwards(() => share.close());
  onChange();
  return Object.assign(seen, { share });
}

async function proxied(app: TestApp) {
  const proxy = await startProxy(inject("kubeconfig"));
  const cluster = await connect({ kubeconfig: proxy.kubeconfig });
  app.afterwards(() => Promise.all([cluster.close(), proxy.close()]));
  return { proxy, cluster };
}

function sharedOut(...replicas: { told: string[] }[]) {
  return eventually(() => {
    expect(replicas.flatMap(({ told }) => told).sort()).toEqual(NAMES.toSorted());
    for (const { told } of replicas) expect(told).not.toEqual([]);
  });
}

describe.concurrent("replicas", () => {
  test("share out Applications, and take over from one that leaves with no wait", async ({ app }) => {
    const [a, b] = await Promise.all([replica(app), replica(app)]);
    await sharedOut(a, b);
    await b.share.close();
    await sharedOut(a);
    expect(await app.list("Lease")).toHaveLength(1);
  });

  test("take over from one that is cut off, which gives up its share and later rejoins", async ({ app }) => {
    const { proxy, cluster } = await proxied(app);
    const [a, b] = await Promise.all([replica(app, QUICK), replica(app, QUICK, cluster)]);
    await sharedOut(a, b);
    proxy.goDown();
    await sharedOut(a);
    expect(b.told).toEqual([]);
    await eventually(async () => expect(await app.list("Lease")).toHaveLength(1));
    await proxy.comeBack();
    await sharedOut(a, b);
    expect(b.onFatal).not.toHaveBeenCalled();
  });

  test("keep their shares on a server that takes most of a term to answer", async ({ app }) => {
    const { proxy, cluster } = await proxied(app);
    const [a, b] = await Promise.all([replica(app, QUICK), replica(app, QUICK, cluster)]);
    proxy.intercept(() => ({ delay: 1800 }));
    const getDurations = async () => (await app.list("Lease")).map(({ spec }) => spec.leaseDurationSeconds);
    await eventually(async () => expect(Math.max(...(await getDurations()))).toBeGreaterThan(6));
    await sharedOut(a, b);
    proxy.intercept(undefined);
    await eventually(async () => expect(await getDurations()).toEqual([3, 3]));
  });

  test("do not take a lagging watch for another's death", async ({ app }) => {
    const { proxy, cluster } = await proxied(app);
    const a = await replica(app, { ...PATIENT, renewEvery: 300 });
    proxy.intercept(({ watch }) => (watch ? new Promise(() => {}) : undefined));
    const b = await replica(app, { ...PATIENT, deadAfter: 200 }, cluster);
    const deletions = () => proxy.requests.filter(({ method }) => method === "DELETE");
    await eventually(() => expect(deletions().map(({ answer }) => answer?.status)).toContain(409));
    await sharedOut(a, b);
  });

  test("hear once of each push that another announces, without waiting for a renewal", async ({ app }) => {
    const [a, b] = await Promise.all([replica(app), replica(app)]);
    const [one, two, three] = ["one", "two", "three"].map((name) => ({ urls: [`https://git.invalid/${name}`] }));
    a.share.announce(one);
    a.share.announce(two);
    await eventually(() => expect(b.onPush).toHaveBeenCalledTimes(2));
    a.share.announce(three);
    a.share.announce(one);
    await eventually(() => expect(b.onPush.mock.calls.flat()).toEqual([one, two, three, one]));
    expect(a.onPush).not.toHaveBeenCalled();
  });

  test("stop when they lose the right to renew", async ({ app }) => {
    const { proxy, cluster } = await proxied(app);
    const a = await replica(app, { ...PATIENT, renewEvery: 300, deniedFor: 500 }, cluster);
    proxy.intercept(({ method }) => (method === "PATCH" ? { status: 403, message: "leases is forbidden" } : undefined));
    await eventually(() =>
      expect(a.onFatal).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ code: "denied" })),
    );
    expect(a.told).toEqual([]);
  });

  test("cannot join in a namespace that does not exist", async ({ admin }) => {
    const ignored = { log() {}, onChange() {}, onFatal() {}, onPush() {} };
    const joining = joinShard({ ...ignored, cluster: admin, namespace: "absent", namespaces: ["absent"] });
    await expect(joining).rejects.toThrow('namespaces "absent" not found');
  });
});
