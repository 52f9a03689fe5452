import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { inject } from "vitest";
import type { TestApp } from "../../support/app.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";

await putOnPath("helm");

const TEMPLATES = {
  "key.yaml": JSON.stringify(secret("key", { password: "hunter{{ randAlpha 20 }}", user: "admin" })),
  "paint.yaml": JSON.stringify(configMap("paint", { colour: "{{ .Values.colour }}" })),
  "web.yaml": JSON.stringify(deployment("web", { tag: "{{ .Values.tag }}" })),
};

/** Writes a chart with a random password and no lookup into `folder`, and gives its path. */
export async function writeChart(folder: string, more: Record<string, string> = {}) {
  const path = join(folder, "chart");
  await mkdir(join(path, "templates"), { recursive: true });
  await writeFile(join(path, "Chart.yaml"), "{ apiVersion: v2, name: shop, version: 1.0.0 }");
  await writeFile(join(path, "values.yaml"), "{ colour: blue, tag: v1 }");
  for (const [name, text] of Object.entries({ ...TEMPLATES, ...more }))
    await writeFile(join(path, "templates", name), text);
  return path;
}

export async function helm({ namespace }: TestApp, ...args: string[]) {
  const where = ["--namespace", namespace, "--kubeconfig", inject("kubeconfig")];
  return (await promisify(execFile)("helm", [...args, ...where])).stdout;
}

export async function passwordOf(app: TestApp) {
  return atob((await app.get("Secret/key")).data.password);
}
