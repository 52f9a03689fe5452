import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { configMap, deployment, inWave, NEEDS_SECRET, newTarget, SECRET, shopOf, yamlOf } from "./app.ts";
import { fairlead, folderWith } from "./program.ts";

const containing = (text: string) => expect.stringContaining(text);

it("plans, syncs, lists, shows, prunes and deletes an app", async () => {
  const { namespace, run, syncArgs } = newTarget();
  const shop = shopOf(SECRET, NEEDS_SECRET, configMap("old", 1));

  const planned = await run("plan", shop, "--create-namespace");
  expect(planned).toMatchObject({ code: 0, stdout: containing("Secret/db: waits until it is written") });
  expect(await run("list")).toEqual({ code: 0, stdout: "", stderr: containing("no apps") });

  const synced = await fairlead(syncArgs(shop));
  expect(synced).toMatchObject({ code: 0, stdout: containing(`✓ Sync of ${namespace}/shop (revision 1) succeeded`) });
  expect(synced.stderr).toContain("Starting wave 1\n  ✓ ConfigMap/old created\n");
  expect(synced.stdout + synced.stderr).not.toContain("\x1b");
  expect(planned.stdout + synced.stdout + synced.stderr).not.toContain("hunter2");

  expect((await run("list", "-A")).stdout).toMatch(new RegExp(`^${namespace} +shop +1 .* succeeded .*shop.yaml$`, "m"));
  expect((await run("status", "shop")).stdout).toMatch(/✓ Deployment\/web +ready/);
  const pruned = await fairlead(syncArgs(shopOf(SECRET, NEEDS_SECRET), "--prune"));
  expect(pruned).toMatchObject({ code: 0, stdout: containing("✓ ConfigMap/old deleted") });

  expect(await run("delete", "shop")).toMatchObject({ code: 0, stdout: containing("✓ Deployment/web deleted") });
  expect(await run("delete", "shop")).toMatchObject({ code: 0, stdout: containing("nothing to delete") });
  expect(await run("status", "shop")).toEqual({ code: 1, stdout: "", stderr: containing("There is no app shop") });
});

it("reads standard input, and prints one JSON document for each command", async () => {
  const { namespace, run, syncArgs } = newTarget();
  const app = { name: "piped", namespace };
  const json = async (...args: string[]) => JSON.parse((await run(...args, "-o=json")).stdout);

  const { stdout } = await fairlead(syncArgs("-", "--name", "piped", "-o", "json"), { input: yamlOf(configMap("a")) });
  expect(JSON.parse(stdout)).toMatchObject({ app, outcome: "succeeded", warnings: [] });
  expect(JSON.parse(stdout).objects).toContainEqual(
    expect.objectContaining({ action: "created", ref: expect.objectContaining({ name: "a" }) }),
  );
  expect(await json("list")).toMatchObject([{ app, source: "standard input" }]);
  expect(await json("status", "piped")).toMatchObject({ app, revision: 1 });
  expect(await json("status", "other")).toEqual({ error: { code: "failed", message: containing("no app other") } });
  expect(await json("delete", "other")).toMatchObject({ outcome: "absent" });
});

describe("the exit code", () => {
  it("is 1 for a failure, which is explained", async () => {
    const { code, stdout, stderr } = await fairlead(newTarget().syncArgs(shopOf(NEEDS_SECRET), "--grace", "1s"));
    expect(stdout).toMatch(/✗ Deployment\/web failed after .*└ Secret\/db .*Fix: .*shop\.yaml:\d/s);
    expect(stderr).toMatch(/! Deployment\/web .*└ Secret\/db /s);
    expect(code).toBe(1);
  });

  it("is 3 for a refused plan", async () => {
    const shop = shopOf(NEEDS_SECRET, { ...SECRET, metadata: { name: "db", ...inWave(1) } });
    const ended = await fairlead(newTarget().syncArgs(shop, "--strict-order"));
    expect(ended).toEqual({ code: 3, stdout: "", stderr: containing("Secret/db") });
  });

  it("is 4 for a timeout, which names what was awaited and what was held", async () => {
    const shop = shopOf(deployment({ image: "sandbox.invalid/web:unready" }), configMap("later", 1));
    const { code, stdout } = await fairlead(newTarget().syncArgs(shop, "--timeout", "5s"));
    expect(stdout).toMatch(/ConfigMap\/later held.*Still waiting for\n {2}… Deployment\/web .*timed out/s);
    expect(code).toBe(4);
  });

  it("is 5 for a user with no rights", async () => {
    const ended = await fairlead(newTarget().syncArgs(shopOf(configMap("a")), "--as", "nobody"));
    expect(ended).toMatchObject({ code: 5, stderr: containing("nobody") });
  });

  it("is 5 for a cluster that does not answer", async () => {
    const listener = createServer().listen(0, "127.0.0.1");
    await once(listener, "listening");
    const address = `127.0.0.1:${(listener.address() as AddressInfo).port}`;
    await once(listener.close(), "close");
    const config = JSON.stringify({
      "current-context": "gone",
      clusters: [{ name: "gone", cluster: { server: `https://${address}` } }],
      contexts: [{ name: "gone", context: { cluster: "gone" } }],
    });
    const ended = await fairlead(["list"], { env: { KUBECONFIG: join(folderWith({ config }), "config") } });
    expect(ended).toEqual({ code: 5, stdout: "", stderr: containing(address) });
  });

  it("is 7 when a paused rollout holds back a wave", async () => {
    const shop = shopOf(deployment({}, { paused: true }), configMap("later", 1));
    const { code, stdout } = await fairlead(newTarget().syncArgs(shop));
    expect(stdout).toMatch(/Deployment\/web created, suspended: .*ConfigMap\/later held/s);
    expect(code).toBe(7);
  });
});
