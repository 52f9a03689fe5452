import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { describe, expect, inject } from "vitest";
import { actionsOf, eventually, type TestApp, test, writesOf } from "../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, job, lease, task } from "../support/objects.ts";
import { LOCK, RECORD, recordOf } from "../support/record.ts";

const MAIN = configMap("main");
const WAITING = [deployment("web", GATED), inWave(1, configMap("later"))];
const containing = (text: string) => expect.stringContaining(text);

/** A build of its own, since dist/ may be stale or half written. */
async function startSync(app: TestApp, objects: object[]) {
  const folder = await mkdtemp(join(tmpdir(), "fairlead-kill-"));
  app.afterwards(() => rm(folder, { recursive: true, force: true }));
  await writeFile(join(folder, "package.json"), '{ "type": "module" }');
  await writeFile(join(folder, "shop.json"), JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }));
  const build = ["scripts/build.mjs", "--no-types", "--outdir", join(folder, "dist")];
  await promisify(execFile)(process.execPath, build, { cwd: join(import.meta.dirname, "../..") });
  const args = ["sync", "shop.json", "--name", app.name, "-n", app.namespace, "--kubeconfig", inject("kubeconfig")];
  const child = spawn(process.execPath, ["dist/cli.js", ...args], { cwd: folder, env: {}, stdio: "ignore" });
  app.afterwards(() => child.kill("SIGKILL"));
  return child;
}

// The first two take as long as the lock's periods, so the others run beside them.
describe.concurrent("the lock", () => {
  test("of a killed run is taken over, and the rerun reattaches to the running hook", async ({ app }) => {
    const objects = [hook("PreSync", task("backup")), hook("PreSync", inWave(1, job("migrate", GATED))), MAIN];
    const child = await startSync(app, objects);
    const hooks = () => Promise.all(["Job/migrate", "Pod/backup"].map(async (id) => (await app.find(id)).metadata.uid));
    const started = await hooks();
    child.kill("SIGKILL");
    await once(child, "close");

    const rerun = app.sync(objects);
    await app.reaches("Job/migrate", "Scheduling");
    await app.release("migrate");
    expect(actionsOf(await rerun)).toEqual({
      "Pod/backup": "resumed",
      "Job/migrate": "resumed",
      "ConfigMap/main": "created",
    });
    expect(app.events.slice(0, 2)).toMatchObject([
      { type: "lock-wait", holder: containing(`pid ${child.pid}`) },
      { type: "started", resumed: true, revision: 1 },
    ]);
    expect(await hooks()).toEqual(started);
    expect(await app.get(LOCK)).toBeUndefined();
  });

  test("holds back a run's writes while it cannot be renewed, until it can", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.sync(WAITING, { client });
    await app.reaches("Deployment/web", "Scheduling");
    proxy.intercept(({ method, path }) =>
      method === "PUT" && path.includes("/leases/") ? { status: 503 } : undefined,
    );
    // A run may write for 10 s after its last renewal.
    await sleep(10_500);
    await app.release("web");
    await app.reaches("Deployment/web", "ready");
    await sleep(500);
    expect(await app.get("ConfigMap/later")).toBeUndefined();
    proxy.intercept(undefined);
    expect(actionsOf(await running)["ConfigMap/later"]).toBe("created");
  });

  test.for(["sync", "delete"])("stays lost once a %s has taken and released it", async (other, { app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.trySync([deployment("web", GATED), inWave(1, configMap("main", { by: "old" }))], { client });
    await app.reaches("Deployment/web", "Scheduling");
    proxy.intercept(({ path }) => (path.includes("/leases") ? { status: 503 } : undefined));
    // It stands for the 15 s in which the lock would expire.
    await app.patch(LOCK, { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } });
    await (other === "sync" ? app.sync([configMap("main", { by: "new" })]) : app.delete());
    proxy.intercept(undefined);

    await expect(running).rejects.toMatchObject({ code: "locked" });
    expect(await app.get(LOCK)).toBeUndefined();
    expect((await app.get("ConfigMap/main"))?.data).toEqual(other === "sync" ? { by: "new" } : undefined);
  });

  test.for(["sync", "delete"])("keeps out a %s while its holder lives, and names it", async (second, { app }) => {
    const { proxy, client } = await app.proxied();
    const first = app.sync(WAITING);
    await app.reaches("Deployment/web", "Scheduling");
    const { holderIdentity } = (await app.get(LOCK)).spec;
    expect(holderIdentity).toContain(`pid ${process.pid}`);

    const refused = second === "sync" ? app.trySync([MAIN], { client }) : app.delete({ client });
    await expect(refused).rejects.toMatchObject({ code: "locked", message: containing(holderIdentity) });
    expect(writesOf(proxy).filter((write) => write !== "POST leases")).toEqual([]);
    await app.release("web");
    await first;
  });

  test("does not keep out another app of the namespace", async ({ app }) => {
    void app.trySync(WAITING);
    await app.reaches("Deployment/web", "Scheduling");
    await app.sync([MAIN], { name: "blog" });
    expect(app.events[0].type).toBe("started");
  });

  test("makes a run that waited for it plan again, from what the holder did", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    // The other run comes and goes between this one's plan and its lock.
    proxy.intercept(async ({ method, path }) => {
      if (method === "POST" && path.endsWith("/leases")) await app.sync([configMap("between")]);
    });
    const result = await app.sync([MAIN], { client, prune: true });
    expect(result.revision).toBe(2);
    expect(actionsOf(result)).toEqual({ "ConfigMap/main": "created", "ConfigMap/between": "deleted" });
  });

  test("is taken with no wait if it expired long ago", async ({ app }) => {
    await app.create(lease("fairlead.shop", { holderIdentity: "gone", renewTime: "2020-01-01T00:00:00.000000Z" }));
    await app.sync([MAIN]);
    expect(app.events[0].type).toBe("started");
  });

  test("can be waited for until a signal aborts", async ({ app }) => {
    await app.create(lease("fairlead.shop", { holderIdentity: "other", renewTime: "2100-01-01T00:00:00.000000Z" }));
    const stop = new AbortController();
    const waiting = app.trySync([MAIN], { signal: stop.signal, onEvent: () => stop.abort(new Error("enough")) });
    await expect(waiting).rejects.toThrow("enough");
    expect((await app.get(LOCK)).spec.holderIdentity).toBe("other");
    expect(await app.get(RECORD)).toBeUndefined();
  });

  test("that is taken from a run stops it, and it writes nothing more", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const running = app.trySync([...WAITING, hook("SyncFail", configMap("alert"))], { client });
    await app.reaches("Deployment/web", "Scheduling");
    const taken = await app.patch(LOCK, { spec: { holderIdentity: "other" } });
    const sent = writesOf(proxy).length;

    await expect(running).rejects.toMatchObject({ code: "locked", message: containing("lost its lock") });
    expect(
      writesOf(proxy)
        .slice(sent)
        .filter((write) => write !== "PUT leases/fairlead.shop"),
    ).toEqual([]);
    expect(await app.get(LOCK)).toEqual(taken);
    expect((await recordOf(app)).operation.outcome).toBeUndefined();
  });

  test("survives a renewal whose reply is lost", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const isRenewal = ({ method, path }) => method === "PUT" && path.includes("/leases/");
    const faults = ["lose-reply"];
    proxy.intercept((request) => (isRenewal(request) ? faults.shift() : undefined));
    const running = app.sync(WAITING, { client });
    const answers = () => proxy.requests.filter(isRenewal).map(({ answer }) => answer?.status);
    await eventually(() => expect(answers().slice(0, 3)).toEqual([200, 409, 200]));
    await app.release("web");
    await running;
  });
});
