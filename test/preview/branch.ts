import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { onTestFinished, vi } from "vitest";
import { type PreviewOptions, type PreviewReport, previewRepository } from "../../src/index.ts";
import { application, repositoryWith } from "../check/repositories.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { PATH } from "../source/render/setup.ts";
import type { Files } from "../support/git.ts";
import { withMetadata } from "../support/objects.ts";

export const FINALIZERS = ["resources-finalizer.argocd.argoproj.io"];
export const PRUNING = { syncPolicy: { automated: { prune: true } } };

/** An Application that syncs and prunes by itself, and takes its objects with it. */
export function app(name: string, source: object = { path: name }, more: object = {}) {
  return withMetadata({ finalizers: FINALIZERS }, application(name, source, { ...PRUNING, ...more }));
}

export function chartOf(folder: string, templates: Record<string, string | object>, values = "{}\n"): Files {
  const files = Object.entries(templates).map(([name, each]) => [
    `${folder}/templates/${name}`,
    typeof each === "string" ? each : dump(each, { lineWidth: -1 }),
  ]);
  const metadata = `apiVersion: v2\nname: ${folder.replace(/.*\//, "")}\nversion: 1.0.0\n`;
  return { [`${folder}/Chart.yaml`]: metadata, [`${folder}/values.yaml`]: values, ...Object.fromEntries(files) };
}

/** A repository whose `main` has the first files, on a branch that changes the second. */
export async function branchWith(base: Files, change: Files) {
  const repository = await repositoryWith(base);
  await repository.git("checkout", "--quiet", "-b", "change");
  await repository.commit(change);
  return repository;
}

export function previewFolder(folder: string, options: PreviewOptions = {}, path = PATH) {
  vi.stubEnv("PATH", path);
  onTestFinished(() => void vi.unstubAllEnvs());
  return previewRepository(folder, { base: "main", ...options });
}

export async function preview(base: Files, change: Files, options?: PreviewOptions) {
  return previewFolder((await branchWith(base, change)).folder, options);
}

/** A PATH on which these programs note each of their runs, and a function that counts those. */
export function countRuns(...programs: string[]) {
  const folder = folderWith({ log: "" });
  const script = (name: string) => `#!/bin/sh\necho ${name} >> ${folder}/log\nPATH='${PATH}' exec ${name} "$@"\n`;
  for (const name of programs) writeFileSync(join(folder, name), script(name), { mode: 0o755 });
  return { path: `${folder}:${PATH}`, count: () => readFileSync(join(folder, "log"), "utf8").split("\n").length - 1 };
}

/** Each affected app as `name change`, with its objects as `action Kind/name`. */
export function outline({ applications }: PreviewReport) {
  return Object.fromEntries(
    applications.map(({ name, change, objects }) => [
      `${name} ${change}`,
      objects
        .map(({ action, ref, restarts }) => `${action} ${ref.kind}/${ref.name}${restarts ? " restarts" : ""}`)
        .sort(),
    ]),
  );
}

/** Each finding of this severity, as `app type: message`. */
export function findingsOf({ applications, findings }: PreviewReport, wanted = "failure") {
  const all = [...applications, { name: "", findings }];
  return all.flatMap(({ name, findings }) =>
    findings
      .filter(({ severity }) => severity === wanted)
      .map(({ type, message }) => `${name} ${type}: ${message}`.trim()),
  );
}
