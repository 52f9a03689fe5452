import { expect, inject } from "vitest";
import { folderWith, startFairlead } from "../../fronts/cli/program.ts";
import { chartRepository, registry, serve } from "../../source/render/servers.ts";
import { chart, PATH, repository } from "../../source/render/setup.ts";
import { labelledSecret, test } from "../e2e/gitops.ts";
import { LOGIN, serveGuardProxy } from "./declared.ts";
import { serveGitHub } from "./github.ts";

test("the built controller deploys from a GitHub App's repository, an alias and a digest", async ({ gitops, app }) => {
  const extra = 'dependencies: [{name: db, version: 1.0.0, repository: "@private"}]';
  const { folder, first } = repository(chart("web", { extra }));
  const { fields } = await serveGitHub(folder);
  const charts = `http://${await serve(chartRepository("db", ["1.0.0"]), { login: "me:hunter2" })}`;
  const cache = registry("cache", "2.0.0");
  const sources = [
    { repoURL: fields.url, path: "web" },
    {
      repoURL: `oci://${await serve(cache)}/charts/cache`,
      chart: "cache",
      targetRevision: cache.digest,
      helm: { releaseName: "other" },
    },
  ];
  await gitops.home.create(
    labelledSecret("repository", "app", fields),
    labelledSecret("repository", "charts", { url: charts, type: "helm", name: "private", ...LOGIN }),
  );
  const shared = folderWith();
  const env = { PATH, TMPDIR: folderWith(), ...(await serveGuardProxy()) };
  const flags = ["--install-crds", "--kubeconfig", inject("kubeconfig"), "-n", gitops.home.namespace];
  const renderer = startFairlead(["render-server", shared], { env });
  const controller = startFairlead(["controller", ...flags, "--render-server", shared], { env });
  await controller.shows("The controller has started.");
  await gitops.home.create(gitops.manifest({ source: undefined, sources }));

  await gitops.settles();
  const status = await gitops.shows({ sync: { revisions: [first, cache.digest] } });
  for (const name of ["shop-web", "shop-db", "other-cache"]) expect(await app.get(`ConfigMap/${name}`)).toBeDefined();
  for (const { child } of [controller, renderer]) child.kill();
  expect(JSON.stringify([status, await controller.ended, await renderer.ended])).not.toMatch(/hunter|PRIVATE KEY/);
});
