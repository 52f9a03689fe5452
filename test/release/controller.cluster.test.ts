import { expect } from "vitest";
import { AUTOMATED, FINALIZER, IN_CLUSTER, project, test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { configMap, secret, task } from "../support/objects.ts";
import { putOnPath } from "../support/programs.ts";
import { chartFiles, helmHook, KEPT, RANDOM, TestChart } from "./charts.ts";

await putOnPath("helm");

const SIZE = configMap("settings", { size: "{{ .Values.size }}" });

function commitChart(gitops, templates: unknown[], path = "shop") {
  const files = chartFiles(templates, { "Chart.yaml": { apiVersion: "v2", name: path, version: "1.0.0" } });
  return gitops.repository.commit(
    Object.fromEntries(Object.entries(files).map(([name, text]) => [`${path}/${name}`, text])),
  );
}

const withValues = (gitops, valuesObject: object) => ({
  source: { repoURL: gitops.repository.url, path: "shop", helm: { valuesObject } },
});

test.concurrent("another controller, a hard refresh and an unrelated commit draw nothing anew", async ({
  gitops,
  app,
}) => {
  await commitChart(gitops, [RANDOM, KEPT, SIZE, helmHook("post-install", task("seed"))]);
  const first = await gitops.start();
  await gitops.home.create(gitops.manifest(withValues(gitops, { size: 1 })));
  await gitops.settles();
  const observe = async () =>
    (await Promise.all(["Secret/random", "Secret/kept", "Pod/seed"].map((id) => app.get(id)))).map(
      ({ data, metadata }) => data ?? metadata.uid,
    );
  const before = await observe();
  await first.stop();
  await gitops.start();
  const commit = await gitops.repository.commit({ "README.md": "More." });
  await gitops.home.client.getApplication({ name: "shop", namespace: gitops.home.namespace, refresh: "hard" });
  await gitops.settles(commit);
  await gitops.sync();
  expect(await observe()).toEqual(before);

  await gitops.edit({ spec: withValues(gitops, { size: 2 }) });
  await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ size: "2" }));
  await gitops.settles();
  expect((await observe()).slice(1)).toEqual(before.slice(1));
  expect(await app.list("Secret", "owner=helm")).toEqual([]);
});

test.concurrent("a lookup sees only what the project may write", async ({ gitops, app }) => {
  const peek = (namespace: string) =>
    `{{ dig \`data\` \`key\` \`none\` (lookup \`v1\` \`Secret\` \`${namespace}\` \`private\`) }}`;
  const all =
    "{{ range (lookup `v1` `Secret` `` ``).items }}{{ if eq .metadata.name `private` }}{{ .data.key }} {{ end }}{{ end }}";
  await Promise.all([
    gitops.home.create(secret("private", { key: "theirs" })),
    app.create(secret("private", { key: "ours" })),
  ]);
  await commitChart(gitops, [
    configMap("seen", { here: peek(app.namespace), there: peek(gitops.home.namespace), all }),
  ]);
  await gitops.start();
  const destinations = [{ server: IN_CLUSTER, namespace: app.namespace }];
  await gitops.home.create(project("team", { sourceRepos: ["*"], destinations }), gitops.manifest({ project: "team" }));
  await gitops.settles();
  expect((await app.get("ConfigMap/seen")).data).toEqual({
    here: btoa("ours"),
    there: "none",
    all: `${btoa("ours")} `,
  });
  await gitops.hasCondition("ForbiddenLookupWarning", new RegExp(`Secret/private in ${gitops.home.namespace}`));

  await app.patch("Secret/private", { stringData: { key: "new" } });
  await gitops.refresh();
  await eventually(async () => expect((await app.get("ConfigMap/seen")).data.here).toBe(btoa("new")));
});

test.concurrent("an Application goes on with a release that Helm made, and deletes it", async ({ gitops, app }) => {
  const chart = await TestChart.open(app);
  await chart.write([KEPT, SIZE]);
  await chart.helmUpgrade({ size: 1 });
  const password = await chart.data("Secret/kept");
  await commitChart(gitops, [KEPT, SIZE]);
  await gitops.deploy([], {}, { finalizers: [FINALIZER] });
  await gitops.hasCondition("ComparisonError", /has values.*fairlead.dev\/reuse-values/);

  await gitops.edit({ spec: withValues(gitops, { size: 2 }) });
  await gitops.settles();
  expect(await chart.data("Secret/kept")).toEqual(password);
  expect(await chart.helmHistory()).toEqual(["1 superseded", "2 deployed"]);
  await gitops.edit({ spec: withValues(gitops, { size: 2, unused: true }) });
  await eventually(async () => expect(await chart.helmValues()).toEqual({ size: 2, unused: true }));

  await gitops.home.remove("Application/shop");
  await gitops.gone();
  expect(await app.list("Secret")).toEqual([]);
});

test.concurrent("charts that share a release's name each keep their own render", async ({ gitops, app }) => {
  const chart = await TestChart.open(app);
  await commitChart(gitops, [RANDOM, helmHook("post-install", task("seed"))], "db");
  await commitChart(gitops, [configMap("web", { version: "1" })], "web");
  const sources = ["db", "web"].map((path) => ({ repoURL: gitops.repository.url, path }));
  await gitops.deploy(
    [],
    { source: undefined, sources, syncPolicy: AUTOMATED },
    { annotations: { "fairlead.dev/helm-release": "true" } },
  );
  await gitops.settles();
  const observe = () => Promise.all([chart.data("Secret/random"), chart.uid("Pod/seed")]);
  const before = await observe();

  await commitChart(gitops, [configMap("web", { version: "2" })], "web");
  await eventually(async () => expect(await chart.helmHistory()).toEqual(["1 superseded", "2 deployed"]));
  expect(await observe()).toEqual(before);
  expect(await chart.helm("get", "manifest", "shop")).toMatch(/name: random.*name: web/s);
});
