import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, inject } from "vitest";
import { type ApplicationDiff, formatRef } from "../../../src/index.ts";
import { loadRestConfig } from "../../../src/kube/kubeconfig/resolve.ts";
import { labelledSecret, project, test } from "../../controller/e2e/gitops.ts";
import { fairlead } from "../../fronts/cli/program.ts";
import { eventually, writesOf } from "../../support/app.ts";
import { annotated, configMap, deployment, object, rules, secret } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { deployAsArgoCd } from "./argo-cd.ts";

await putOnPath("helm");

const PASSWORD = "hunter2-swordfish";
const DB = secret("db", { password: PASSWORD });
const USES_DB = { container: { envFrom: [{ secretRef: { name: "db" } }] } };

const changesOf = ({ differences }: ApplicationDiff) =>
  differences.map(({ action, ref }) => `${action} ${formatRef(ref)}`);
const run = (...args: string[]) => fairlead(["app", ...args], { env: { KUBECONFIG: inject("kubeconfig") } });

describe.concurrent("a diff", () => {
  test("of what Argo CD has deployed shows only real changes, and writes nothing", async ({ gitops, app }) => {
    const kept = annotated({ "argocd.argoproj.io/sync-options": "Prune=false" }, configMap("kept"));
    const objects = [deployment("web"), DB, configMap("settings", { a: "1", b: "2" }), configMap("old"), kept];
    const shop = await deployAsArgoCd(gitops, app, objects);
    const { proxy, client } = await app.proxied();
    expect(await client.diffApplication(shop)).toMatchObject({ differences: [], refusals: [], kept: [] });

    const next = [deployment("web", { tag: "v2" }), secret("db", { password: "another-password" })];
    await gitops.commit([
      ...next,
      configMap("settings", { a: "1" }),
      configMap("new", { url: "db://another-password" }),
    ]);
    const diff = await client.diffApplication(shop);
    expect(changesOf(diff).sort()).toEqual([
      ...["create ConfigMap/new", "prune ConfigMap/old", "update ConfigMap/settings"],
      ...["update Deployment/web", "update Secret/db"],
    ]);
    expect(diff.kept).toMatchObject([{ ref: { name: "kept" } }]);
    const { before, after } = diff.differences.find(({ ref }) => ref.name === "web");
    expect(JSON.parse(JSON.stringify(after).replace(":v2", ":v1"))).toEqual(before);
    expect(JSON.stringify(diff)).not.toMatch(/another-password|hunter2|aHVudGVy/);
    expect(writesOf(proxy)).toEqual([]);
    expect(await gitops.home.list("Secret")).toEqual([]);
  });

  test("of what Fairlead has deployed has the chart's lookups and random values", async ({ gitops, app }) => {
    await app.create(DB);
    const template = `{ apiVersion: v1, kind: ConfigMap, metadata: { name: one }, data: {
      size: "{{ .Values.size }}", seed: "{{ randAlpha 12 }}",
      copy: "{{ (lookup "v1" "Secret" .Release.Namespace "db").data.password | b64dec }}" } }`;
    const chart = {
      "shop/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
      "shop/values.yaml": { size: 1 },
    };
    await Promise.all([gitops.repository.commit({ ...chart, "shop/templates/one.yaml": template }), gitops.start()]);
    await gitops.home.create(gitops.manifest());
    await gitops.settles();
    const { proxy, client } = await app.proxied();
    const shop = { name: "shop", namespace: gitops.home.namespace };
    expect(changesOf(await client.diffApplication(shop))).toEqual([]);

    await writeFile(join(gitops.repository.folder, "shop/values.yaml"), "size: 2");
    const local = { path: join(gitops.repository.folder, "shop") };
    const { differences } = await client.diffApplication({ ...shop, local });
    expect(differences).toMatchObject([{ after: { data: { size: "2" } } }]);
    const manifests = [await client.applicationManifests({ ...shop, local }), differences];
    expect(JSON.stringify(manifests)).not.toContain(PASSWORD);
    expect(writesOf(proxy)).toEqual([]);
  });

  test("keeps to argocd-cm and the project, and says what a sync would refuse", async ({ gitops, app }) => {
    const shop = await deployAsArgoCd(gitops, app, [deployment("web"), configMap("one", { a: "1" })], {
      project: "team",
    });
    const limits = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
    await gitops.home.create(
      project("team", { ...limits, namespaceResourceBlacklist: [{ group: "", kind: "Secret" }] }),
      configMap("argocd-cm", { "resource.customizations.ignoreDifferences.ConfigMap": "jsonPointers: [/data/a]" }),
    );
    await gitops.commit([deployment("web", {}, { replicas: -1 }), configMap("one", { a: "2" }), DB]);
    const diff = await app.client.diffApplication(shop);
    expect(changesOf(diff)).toEqual(["update Deployment/web"]);
    expect(diff.refusals.map(({ message }) => message)).toEqual([
      expect.stringMatching(/Secret\/db is not allowed/),
      expect.stringMatching(/replicas/),
    ]);
  });

  test("does what it can for a user who may read little", async ({ gitops, app }) => {
    const shop = await deployAsArgoCd(gitops, app, [configMap("one", { a: "1" }), DB], { project: "team" });
    const as = await app.user(rules(["get", "list"], ["configmaps"]));
    const subjects = [{ kind: "User", name: as }];
    const granted = rules(["get"], ["applications.argoproj.io"]);
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "reader" };
    await gitops.home.create(
      object("rbac.authorization.k8s.io/v1", "Role", "reader", { rules: granted }),
      object("rbac.authorization.k8s.io/v1", "RoleBinding", "reader", { roleRef, subjects }),
    );
    await Promise.all([gitops.home.authorized(as, granted[0]), gitops.commit([configMap("one", { a: "2" }), DB])]);
    const warnings: string[] = [];
    const diff = await (await app.connect({ as, onWarning: (text) => warnings.push(text) })).diffApplication(shop);
    expect([changesOf(diff), diff.unread.map((ref) => formatRef(ref))]).toEqual([
      ["update ConfigMap/one"],
      ["Secret/db"],
    ]);
    expect(warnings.join("\n")).toMatch(/argocd-cm.*\n.*AppProject team.*\n.*dry-run.*ConfigMap\/one/);
  });
});

test("a diff reaches another cluster by its Secret, or by a context if that names a program", async ({
  gitops,
  app,
}) => {
  const { proxy } = await app.proxied();
  const shop = await deployAsArgoCd(gitops, app, [configMap("one")], {
    destination: { name: "prod", namespace: app.namespace },
  });
  const { authorization } = await (await loadRestConfig({ kubeconfig: inject("kubeconfig") })).credentials(
    new AbortController().signal,
  );
  const tlsClientConfig = { caData: Buffer.from(proxy.ca).toString("base64") };
  const config = JSON.stringify({ tlsClientConfig, bearerToken: authorization?.replace("Bearer ", "") });
  await gitops.home.create(labelledSecret("cluster", "prod", { name: "prod", server: proxy.url, config }));
  expect(changesOf(await app.client.diffApplication(shop))).toEqual([]);
  expect(proxy.requests.map(({ path }) => path)).toContain(`/api/v1/namespaces/${app.namespace}/configmaps/one`);

  const mark = join(gitops.repository.folder, "has-run");
  const execProviderConfig = { command: "touch", args: [mark], apiVersion: "client.authentication.k8s.io/v1" };
  await gitops.home.patch("Secret/prod", {
    stringData: { config: JSON.stringify({ tlsClientConfig, execProviderConfig }) },
  });
  await expect(app.client.diffApplication(shop)).rejects.toThrow(/Add a context for/);
  const env = { KUBECONFIG: `${inject("kubeconfig")}:${proxy.kubeconfig}` };
  const { stdout } = await fairlead(["app", "manifests", `${shop.namespace}/shop`, "--source", "live"], { env });
  expect(stdout).toContain("name: one");
  await expect(readFile(mark)).rejects.toThrow(/ENOENT/);
  expect(writesOf(proxy)).toEqual([]);
});

describe.concurrent("logs", () => {
  test("are those of the app's pods, merged by time and redacted", async ({ gitops, app }) => {
    await app.create(DB, deployment("stranger"));
    const shop = await deployAsArgoCd(gitops, app, [deployment("web", USES_DB), deployment("worker")]);
    await eventually(async () =>
      expect((await app.list("Pod")).map(({ status }) => status.phase)).toEqual(Array(3).fill("Running")),
    );
    const { proxy, client } = await app.proxied();
    const read = async (options: object = {}) => {
      const lines: string[] = [];
      await client.streamApplicationLogs({
        ...shop,
        ...options,
        onLine: ({ pod, text }) => lines.push(`${pod.split("-")[0]} ${text}`),
      });
      return lines;
    };
    expect(await read({ tail: 1, resource: { kind: "Deployment", name: "web" } })).toEqual([
      expect.stringMatching(/^web .*simulated/),
    ]);

    const at = (second: number, text: string) => `2030-01-31T12:00:0${second}.000000000Z ${text}\n`;
    proxy.intercept(({ path }) => {
      if (!path.endsWith("/log")) return undefined;
      return { status: 200, body: path.includes("/web-") ? at(1, `as ${PASSWORD}`) + at(3, "Done") : at(2, "busy") };
    });
    expect(await read()).toEqual(["web as [redacted]", "worker busy", "web Done"]);
    expect(await read({ untilTime: "2030-01-31T12:00:02Z", filter: "!BUSY" })).toEqual(["web as [redacted]"]);
    expect(await read({ filter: "hunter" })).toEqual([]);
    await expect(read({ container: "other" })).rejects.toThrow(/They have main/);
    await expect(read({ resource: { name: "stranger" } })).rejects.toThrow(/has no such pod/);
  });

  test("are followed into new pods, and over a stream that is cut", async ({ gitops, app }) => {
    const shop = await deployAsArgoCd(gitops, app, [DB, deployment("web", USES_DB)]);
    const { proxy, client } = await app.proxied();
    const first = `2030-01-31T12:00:01.000000000Z as ${PASSWORD}\n`;
    proxy.intercept(({ path, query }) => {
      if (!path.endsWith("/log")) return undefined;
      return { status: 200, body: query.has("sinceTime") ? `${first}2030-01-31T12:00:01.000000001Z again\n` : first };
    });
    const [lines, stop] = [[] as string[], new AbortController()];
    const following = client.streamApplicationLogs({
      ...shop,
      follow: true,
      signal: stop.signal,
      onLine: ({ text }) => lines.push(text),
    });
    await eventually(() => expect(lines).toEqual(["as [redacted]", "again"]));
    await app.patch("Deployment/web", { spec: { replicas: 2 } });
    await eventually(() => expect(lines).toEqual(["as [redacted]", "again", "as [redacted]", "again"]));
    stop.abort(new Error("Enough."));
    await expect(following).rejects.toThrow("Enough.");
  });
});

test("the commands take the flags of argocd", async ({ gitops, app }) => {
  const { namespace } = await deployAsArgoCd(gitops, app, [DB, deployment("web")]);
  const [shop, first] = [`${namespace}/shop`, await gitops.repository.git("rev-parse", "HEAD")];
  await gitops.commit([DB, deployment("web", { tag: "v2" })]);
  const [changed, same, lenient, own, missing] = await Promise.all([
    run("diff", "--exit-code", shop, "--server-side-diff"),
    run("diff", "shop", "-N", namespace, "--revisions", first, "--source-positions", "1"),
    run("diff", shop, "--exit-code=false", "--local", join(gitops.repository.folder, "shop")),
    run("diff", shop, "--diff-exit-code", "9", "-o", "json"),
    run("diff", `${namespace}/other`),
  ]);
  expect([changed, same, lenient, own, missing].map(({ code }) => code)).toEqual([1, 0, 0, 9, 2]);
  expect([changed.stdout, lenient.stdout]).toEqual(Array(2).fill(expect.stringMatching(/^\+ +- image: .*web:v2$/m)));
  const [ids, wide, git, live, logs] = await Promise.all([
    run("history", shop, "-o", "id"),
    run("history", shop, "-o", "wide"),
    run("manifests", shop, "--revision", first),
    run("manifests", shop, "--source", "live"),
    run("logs", shop, "--kind", "Deployment", "--tail", "1", "--prefix"),
  ]);
  expect(ids.stdout).toBe("0\n");
  expect(wide.stdout).toContain(`automated   main (${first.slice(0, 7)})`);
  for (const { stdout } of [git, live]) expect(stdout).toMatch(/password: '\*\*\*'[\s\S]*web:v1/);
  expect(git.stdout + live.stdout).not.toMatch(/hunter2|aHVudGVy/);
  expect(logs.stdout).toMatch(/^\[web-.*\/main\] .*simulated.*\n$/);
});
