import { expect, inject, vi } from "vitest";
import { installCrds } from "../../../src/controller/install/crds.ts";
import type { LogEntry } from "../../../src/controller/options.ts";
import { openSettings } from "../../../src/controller/settings/settings.ts";
import { openCluster } from "../../../src/kube/connect.ts";
import { loadRestConfig } from "../../../src/kube/kubeconfig/resolve.ts";
import { eventually, type TestApp, test } from "../../support/app.ts";
import { configMap, grant, rules, secret, withMetadata } from "../../support/objects.ts";
import { application, base64, project, REPO, typedSecret } from "./fixtures.ts";

const CONFIG_MAPS = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps" };

/** Settings in the test's namespace, through a proxy that sees their requests. */
async function prepare(app: TestApp) {
  await installCrds(app.admin);
  const { proxy } = await app.proxied();
  const access = await loadRestConfig({ kubeconfig: proxy.kubeconfig });
  const cluster = openCluster(access);
  app.afterwards(() => cluster.close());
  const [logged, onChange, onFatal] = [[] as LogEntry[], vi.fn(), vi.fn()];
  const open = async () => {
    const log = (entry: LogEntry) => void logged.push(entry);
    const settings = await openSettings({ access, cluster, namespace: app.namespace, log, onChange, onFatal });
    app.afterwards(() => settings.close());
    return { settings, resolved: (spec = {}) => settings.resolveProject(application(spec, app.namespace)) };
  };
  return { proxy, cluster, logged, onChange, onFatal, open };
}

test.concurrent("follows projects and Secrets by watch alone", async ({ app }) => {
  const { proxy, cluster, onChange, open } = await prepare(app);
  await app.create(project({ sourceRepos: [] }));
  // A first start stores the installation's Secret, which its own watch then brings as a change.
  (await open()).settings.close();
  const { settings, resolved } = await open();
  expect(resolved).toThrow("does not allow the repository");
  expect(onChange).not.toHaveBeenCalled();
  const listed = proxy.requests.filter(({ watch }) => !watch).length;

  await app.patch("AppProject/shop", { metadata: { generateName: "no-change-" } });
  await app.patch("AppProject/shop", { spec: { sourceRepos: [REPO] } });
  expect((await eventually(resolved)).target.reader).toBe(cluster);
  expect(onChange).toHaveBeenCalledTimes(1);

  await app.create(
    typedSecret("repository", "web", { url: REPO, password: "one" }),
    secret("argocd-secret", { "webhook.github.secret": "$hooks:github", "webhook.gitlab.secret": "lab" }),
    withMetadata({ labels: { "app.kubernetes.io/part-of": "argocd" } }, secret("hooks", { github: "hub" })),
    configMap("argocd-tls-certs-cm", { "git.example.com": "pem" }),
  );
  await eventually(() => expect(resolved().repositories.credentialsFor(REPO)).toEqual({ password: "one", ca: "pem" }));
  await eventually(() =>
    expect([settings.webhookSecret("github"), settings.webhookSecret("gitlab")]).toEqual(["hub", "lab"]),
  );
  await app.remove("AppProject/shop");
  await eventually(() => expect(resolved).toThrow("does not exist"));
  expect(proxy.requests.filter(({ watch }) => !watch)).toHaveLength(listed);

  settings.close();
  await eventually(() => expect(proxy.openWatches).toBe(0));
  expect(await cluster.readVersion()).toMatch(/^v1/);
});

test.concurrent("a broken argocd-cm stops apps at the start, and later leaves the last good one", async ({ app }) => {
  const { logged, open } = await prepare(app);
  await app.create(project(), configMap("argocd-cm", { "timeout.reconciliation": "soon" }));
  const { resolved } = await open();
  expect(resolved).toThrow("argocd-cm is not valid");

  await app.patch("ConfigMap/argocd-cm", { data: { "timeout.reconciliation": "5s" } });
  const { config } = await eventually(resolved);
  expect(config.pollEvery).toBe(5000);

  await app.patch("ConfigMap/argocd-cm", { data: { "resource.exclusions": "Lease" } });
  await eventually(() => expect(resolved().unsupported).toEqual([expect.stringContaining("last good version")]));
  expect(resolved().config).toBe(config);
  expect(logged.map(({ level }) => level)).toEqual(["error", "error"]);

  await app.remove("ConfigMap/argocd-cm");
  await eventually(() => expect(resolved()).toMatchObject({ unsupported: [], config: { pollEvery: 120_000 } }));
});

test.concurrent("opens a cluster from its Secret, and closes it when that changes", async ({ app }) => {
  const { open } = await prepare(app);
  const { proxy: other } = await app.proxied();
  const { credentials } = await loadRestConfig({ kubeconfig: inject("kubeconfig") });
  const { authorization = "" } = (await credentials?.(new AbortController().signal)) ?? {};
  const config = { bearerToken: authorization.replace("Bearer ", ""), tlsClientConfig: { caData: base64(other.ca) } };
  const fields = { name: "other", server: other.url, config: JSON.stringify(config) };
  await app.create(project(), typedSecret("cluster", "other", fields));
  const { resolved } = await open();
  const there = () => resolved({ destination: { name: "other", namespace: "web" } });
  const first = there();
  expect(there().target.reader).toBe(first.target.reader);
  expect(other.connections).toBe(0);
  await first.target.reader.readVersion();
  expect(other.requests.at(-1)?.headers.authorization).toBe(authorization);

  await app.patch("Secret/other", { stringData: { config: "{" } });
  await eventually(() => expect(there).toThrow("not valid JSON"));
  await expect(first.target.reader.readVersion()).rejects.toThrow();
  await eventually(() => expect(other.openConnections).toBe(0));

  await app.patch("Secret/other", { stringData: fields });
  const second = await eventually(there);
  expect(second.digest).not.toBe(first.digest);
  expect(await second.target.reader.readVersion()).toMatch(/^v1/);
});

test.concurrent("writes as the project's service account", async ({ app }) => {
  const { open } = await prepare(app);
  const { namespace } = app;
  const granted = rules(["create"], ["configmaps"]);
  const destinationServiceAccounts = [
    { server: "*", namespace, defaultServiceAccount: "deployer" },
    { server: "*", namespace: "*", defaultServiceAccount: "elsewhere:nobody" },
  ];
  const subject = { kind: "ServiceAccount", name: "deployer", namespace };
  await app.create(project({ destinationServiceAccounts }), ...grant("deployer", subject, granted));
  await app.authorized(`system:serviceaccount:${namespace}:deployer`, granted[0]);
  const { resolved } = await open();
  const writerIn = (namespace: string) => resolved({ destination: { name: "in-cluster", namespace } }).target.writer;
  const settings = withMetadata({ namespace }, configMap("settings"));
  expect(writerIn(namespace)).toBe(writerIn(namespace));
  await writerIn(namespace).create(CONFIG_MAPS, settings);
  await expect(writerIn("web").create(CONFIG_MAPS, settings)).rejects.toThrow("system:serviceaccount:elsewhere:nobody");
});

test.concurrent("fails to open without the CRD or a right, and tells of a right that is lost", async ({ app }) => {
  const { proxy, onFatal, open } = await prepare(app);
  const answer = (plural: string, status: number) =>
    proxy.intercept(({ path }) => (path.endsWith(plural) ? { status } : undefined));
  answer("appprojects", 404);
  await expect(open()).rejects.toThrow("--install-crds");
  answer("secrets", 403);
  await expect(open()).rejects.toMatchObject({ code: "denied" });
  expect(onFatal).not.toHaveBeenCalled();

  const second = await prepare(app);
  await second.open();
  await eventually(() => expect(second.proxy.openWatches).toBe(13));
  second.proxy.intercept(() => ({ status: 403 }));
  second.proxy.dropWatches();
  await eventually(() => expect(second.onFatal.mock.calls).toMatchObject([[{ code: "denied" }]]));
});
