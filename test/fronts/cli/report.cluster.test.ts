import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject } from "vitest";
import { formatReport } from "../../../src/fronts/cli/report.ts";
import { test } from "../../support/app.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { fairlead, folderWith } from "./program.ts";

async function reportOf(command: string, namespace: string, objects: object[], file = "report.md") {
  const cwd = folderWith({
    "shop/all.json": JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }),
    "report.md": "stale",
  });
  const ended = await fairlead([command, "shop", "-n", namespace, "--report", file], {
    cwd,
    env: { KUBECONFIG: inject("kubeconfig") },
  });
  return { ...ended, report: readFileSync(join(cwd, "report.md"), "utf8") };
}

test("a report has the result, the cause and the diff, and no secret", async ({ app }) => {
  const copies = configMap("settings", { dsn: "user=shop password=hunter2", url: "https://me:hunter9@example.com" });
  const objects = [copies, secret("key", { token: "hunter2" }), deployment("web", { tag: "missing" })];
  const { code, report } = await reportOf("sync", app.namespace, objects);
  expect(code).toBe(1);
  expect(report).toMatch(/^### ✗ Sync of .* failed after.*\n\n```text\n✗ Deployment\/web failed/);
  expect(report).toMatch(/Fix: .*```diff\n.*\+ {2}token: '\*\*\*'/s);
  expect(report).not.toMatch(/hunter|aHVudGVy/);
  expect((await reportOf("diff", app.namespace, objects)).report).toBe(
    `### ✓ ${app.namespace}/shop is the same as its manifests\n`,
  );
  copies.data.url = "https://me:hunter8@example.com";
  expect((await reportOf("diff", app.namespace, objects)).report).toContain("***@example.com (after)");
});

test("a refusal is reported too, and a report that cannot be written stops the sync first", async ({ app }) => {
  const refused = await reportOf("sync", `${app.namespace}-absent`, [configMap("settings")]);
  expect(refused.report).toMatch(/^### ✗ fairlead sync stopped.*--create-namespace/s);
  const unwritable = await reportOf("sync", app.namespace, [configMap("settings")], "absent/report.md");
  expect(unwritable).toMatchObject({ code: 2, stderr: expect.stringContaining("The report cannot be written") });
  expect(await app.get("ConfigMap/settings")).toBeUndefined();
});

test("text from the cluster stays text in a report, and a long one fits a comment", () => {
  const diff = [
    ...Array.from({ length: 9000 }, () => ({ text: "+ some more data" })),
    { text: "" },
    { text: "1 object" },
  ];
  const markdown = formatReport({ headline: { text: "<b>@team</b>" }, cause: [{ text: "````\u001b[2J" }], diff });
  expect(markdown).toMatch(/^### &#60;b&#62;&#64;team.*\n\n`{5}text\n`{4}\n`{5}\n/);
  expect(markdown).toContain("cut short");
  expect(markdown.length).toBeLessThan(65_536);
});
