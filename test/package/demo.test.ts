import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { expect, inject, test, vi } from "vitest";
import { folderWith, start } from "../fronts/cli/program.ts";
import { signIn } from "../support/page-client.ts";

const DEMO = resolve(import.meta.dirname, "../../scripts/demo/main.mjs");

test("the demo prints a login that works, shows its apps as it says, and cleans up", async () => {
  const env = { FAIRLEAD_SANDBOX_BIN: inject("binaries"), TMPDIR: folderWith() };
  const { child, ended } = start(process.execPath, [DEMO], { env });
  let printed = "";
  child.stdout.on("data", (text) => {
    printed += text;
  });
  await Promise.race([
    vi.waitFor(() => expect(printed).toContain("Ctrl-C"), { timeout: 120_000 }),
    ended.then(({ stderr }) => expect(printed, stderr).toContain("Ctrl-C")),
  ]);
  const [url, user, password, kubeconfig, folder] = ["Address:", "User:", "Password:", "KUBECONFIG=", "git -C"].map(
    (label) => new RegExp(`${label} *(\\S+)`).exec(printed)[1],
  );

  await expect(signIn(url, user, "wrong")).rejects.toThrow("401");
  const admin = await signIn(url, user, password);
  await vi.waitFor(
    async () => {
      const { rows } = await admin.watch("apps");
      const byName = Object.fromEntries(rows.map((row) => [row.name, row]));
      expect(byName).toMatchObject({
        hello: { health: "Healthy", sync: "Synced" },
        catalog: { health: "Healthy", sync: "Synced" },
        cart: { health: "Degraded", causeKey: expect.any(String) },
        checkout: { health: "Degraded", causeKey: byName.cart.causeKey },
        billing: { health: "Healthy", sync: "OutOfSync" },
        metrics: { health: "Degraded", parent: { name: "platform" } },
        "search-europe": { sync: "OutOfSync", stage: { type: "Step", number: 2 } },
      });
    },
    { timeout: 60_000, interval: 500 },
  );
  const billing = "application/fairlead/billing";
  const { changes } = await admin.ask(`${billing}/preview`);
  expect(changes.map(({ action }) => action).sort()).toEqual(["prune", "prune", "update", "update"]);
  expect((await admin.watch(billing)).history).toHaveLength(2);

  const { rows } = await (await signIn(url, "developer", password)).watch("apps");
  expect([...new Set(rows.map(({ project }) => project))]).toEqual(["shop"]);

  child.kill("SIGINT");
  expect((await ended).code).toBe(0);
  expect([kubeconfig, folder].filter((path) => existsSync(path))).toEqual([]);
  await expect(fetch(url)).rejects.toThrow();
});
