/** A preview of a repository of chart apps, against the bare runs of Helm that it needs. */
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { Limiter } from "../src/core/limiter.ts";
import type { Results } from "./report.ts";
import { CLI, type Sample, timed } from "./tools.ts";

export const PREVIEW = "Preview of 200 chart apps";
const APPS = Array.from({ length: 200 }, (_, index) => `app-${index}`);
const REPOSITORY = "https://git.invalid/deploy.git";

const SET = {
  apiVersion: "argoproj.io/v1alpha1",
  kind: "ApplicationSet",
  metadata: { name: "apps" },
  spec: {
    generators: [{ git: { repoURL: REPOSITORY, revision: "main", directories: [{ path: "apps/*" }] } }],
    template: {
      metadata: { name: "{{path.basename}}" },
      spec: {
        project: "default",
        source: { repoURL: REPOSITORY, path: "chart", helm: { valueFiles: ["/{{path}}/values.yaml"] } },
        destination: { name: "in-cluster", namespace: "{{path.basename}}" },
        syncPolicy: { automated: { prune: true } },
      },
    },
  },
};

function write(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** Renders every app of both trees, on as many cores as the machine has. */
async function renderAll(helm: string, trees: readonly string[]): Promise<Sample> {
  const limit = new Limiter(availableParallelism());
  const from = performance.now();
  const render = (tree: string, app: string) =>
    limit.add(() =>
      timed([helm, "template", app, join(tree, "chart"), "-n", app, "-f", join(tree, "apps", app, "values.yaml")]),
    );
  await Promise.all(trees.flatMap((tree) => APPS.map((app) => render(tree, app))));
  return { seconds: (performance.now() - from) / 1000 };
}

export async function racePreview(helm: string, runs: number, results: Results): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "fairlead-bench-"));
  const [base, work] = [join(folder, "base"), join(folder, "work")];
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", ...args], { cwd: work });
  const env = { PATH: [dirname(helm), process.env.PATH].join(delimiter) };
  const preview = () => timed([process.execPath, CLI, "preview", work, "--base", "main"], env, { code: 1 });
  try {
    cpSync("bench/service", join(base, "chart"), { recursive: true });
    write(join(base, "set.yaml"), JSON.stringify(SET, undefined, 2));
    for (const app of APPS) write(join(base, "apps", app, "values.yaml"), `host: ${app}.example.com\n`);
    cpSync(base, work, { recursive: true });
    git("init", "--quiet", "--initial-branch=main");
    git("add", "--all");
    git("commit", "--quiet", "--message=Base");
    for (let run = 0; run < runs; run++) {
      write(join(work, "apps/app-7/values.yaml"), "{host: app-7.example.com, tag: v2, exposed: true}\n");
      results.add(`${PREVIEW} / Fairlead / one app`, await preview());
      git("checkout", "--quiet", ".");
      write(join(work, "chart/values.yaml"), "{tag: v2, replicas: 2, exposed: false}\n");
      results.add(`${PREVIEW} / Fairlead / the chart`, await preview());
      results.add(`${PREVIEW} / Helm / the chart`, await renderAll(helm, [base, work]));
      git("checkout", "--quiet", ".");
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
