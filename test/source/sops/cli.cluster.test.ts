/** Decrypted values and values from the cluster, through the command line. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { expect, inject } from "vitest";
import { folderWith, startFairlead } from "../../fronts/cli/program.ts";
import { type TestApp, test } from "../../support/app.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { createAgeKey } from "../../support/sops.ts";
import { serve } from "../render/servers.ts";
import { PATH } from "../render/setup.ts";

const key = createAgeKey();
const env = [{ name: "PASSWORD", value: "{{ .Values.password }}" }];

function openChart({ namespace }: TestApp) {
  const cwd = folderWith({
    "shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "shop/templates/settings.yaml": dump(
      configMap("settings", { file: "pw {{ .Values.password }}\nsize {{ .Values.size }}\n" }),
    ),
    "shop/templates/web.yaml": dump(deployment("web", { container: { env } })),
  });
  const start = (...args: string[]) =>
    startFairlead([...args, "-n", namespace], {
      cwd,
      env: { PATH, KUBECONFIG: inject("kubeconfig"), SOPS_AGE_KEY: key.identity },
    });
  async function run(code: number, ...args: string[]) {
    const ended = await start(...args).ended;
    expect(ended).toMatchObject({ code });
    expect(ended.stdout + ended.stderr).not.toContain("Planted");
    return ended.stdout + ended.stderr;
  }
  const setPassword = (password: string) => writeFileSync(join(cwd, "s.yaml"), key.encrypt(dump({ password })));
  return { cwd, start, run, setPassword };
}

test("no command shows a decrypted value, old or new, that a chart has put outside any Secret", async ({ app }) => {
  const { run, setPassword } = openChart(app);
  setPassword("Planted-one");
  await run(1, "diff", "shop", "-f", "s.yaml");
  await run(0, "sync", "shop", "-f", "s.yaml", "-o", "json");
  await run(0, "diff", "shop", "-f", "s.yaml");
  expect((await app.get("ConfigMap/settings")).data.file).toContain("pw Planted-one\n");

  // The values now come from the release, and no file says that they are secret.
  expect(await run(1, "diff", "shop", "--reuse-values", "--set", "size=2")).toMatch(/\+ +size 2/);
  await run(0, "sync", "shop", "--reuse-values", "--set", "size=2");
  await run(1, "diff", "shop", "--reuse-values", "--set", "size=3", "-o", "json");

  setPassword("Planted-one-and-longer");
  expect(await run(1, "diff", "shop", "-f", "secrets://s.yaml")).not.toContain("longer");

  setPassword("Planted-two");
  expect(await run(1, "diff", "shop", "-f", "s.yaml")).toMatch(/\*\*\* \(before\).*\*\*\* \(after\)/s);
  await run(0, "sync", "shop", "-f", "s.yaml");
  await run(0, "rollback", "shop", "-o", "json");
  expect((await app.get("ConfigMap/settings")).data.file).toContain("pw Planted-one\n");
});

test("a chart's encrypted defaults go under the values that are reused", async ({ app }) => {
  const { cwd, run } = openChart(app);
  writeFileSync(join(cwd, "shop/values.yaml"), key.encrypt(dump({ password: "Planted-one", size: 1 })));
  await run(0, "sync", "shop", "--set", "size=5");
  await run(0, "sync", "shop", "--reuse-values", "--set", "other=1");
  expect((await app.get("ConfigMap/settings")).data.file).toBe("pw Planted-one\nsize 5\n");
  expect(await run(3, "sync", "shop")).toContain("--reuse-values");
});

test("a sync waits for its values by name, and a diff does not", async ({ app }) => {
  const { start, run } = openChart(app);
  const chart = ["shop", "--values-from", "secret/db:prod.yaml"];
  expect(await run(2, "diff", ...chart)).toContain("Secret/db in the namespace");
  expect(await run(4, "sync", ...chart, "--timeout", "2s")).toContain("waiting for the values in Secret/db:prod.yaml");
  const sync = start("sync", ...chart);
  await sync.shows(/Secret\/db .* does not exist yet/);
  await app.create(secret("db", { "prod.yaml": "{password: Planted-one, size: 1}" }));
  expect(await sync.ended).toMatchObject({ code: 0 });
  expect((await app.get("ConfigMap/settings")).data.file).toBe("pw Planted-one\nsize 1\n");

  await run(0, "diff", ...chart);
  expect(await run(1, "diff", ...chart, "--set", "size=2")).toMatch(/\+ +size 2/);
  await app.patch("Secret/db", { stringData: { "prod.yaml": "password: [Planted-two" } });
  expect(await run(2, "diff", ...chart)).toMatch(/Secret\/db:prod\.yaml:\d+: not valid YAML/);
});

test("ciphertext that Helm fetches by itself is not deployed", async ({ app }) => {
  const host = await serve((_, response) => response.end(key.encrypt("unused: Planted-one")));
  const said = await openChart(app).run(2, "sync", "shop", "-f", `http://${host}/s.yaml`);
  expect([said, await app.get("ConfigMap/settings")]).toEqual([
    expect.stringContaining("Put secrets:// before the URL"),
    undefined,
  ]);
});
