import { readFile, rm, writeFile } from "node:fs/promises";
import { expect, inject, onTestFinished, vi } from "vitest";
import { eventually, type TestApp } from "../../support/app.ts";
import { configMap } from "../../support/objects.ts";
import { type FaultProxy, startProxy } from "../../support/proxy.ts";
import { keysOf, startClouds, verifyEksToken } from "../settings/clouds.ts";
import { type GitOps, labelledSecret, test } from "./gitops.ts";

const version = (value: string) => [configMap("settings", { value })];

async function openProxy(gitops: GitOps) {
  const proxy = await startProxy(inject("kubeconfig"));
  gitops.home.afterwards(() => proxy.close());
  return proxy;
}

/** Registers the proxy as a cluster, and gives the destination. */
async function register(gitops: GitOps, app: TestApp, proxy: FaultProxy, name: string, login: object = {}) {
  const config = JSON.stringify({ ...login, tlsClientConfig: { caData: btoa(proxy.ca) } });
  await gitops.home.create(labelledSecret("cluster", name, { name, server: proxy.url, config }));
  return { destination: { name, namespace: app.namespace } };
}

const hasLogged = (gitops: GitOps, pattern: RegExp) =>
  eventually(() => expect(gitops.log.map(({ message }) => message).join("\n")).toMatch(pattern));

test("clusters on EKS each get their own identity, with no program installed", async ({ gitops, app }) => {
  const clouds = await startClouds();
  for (const [name, value] of Object.entries({ ...clouds.env, ...keysOf("pod") })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const logins = {
    team: {
      execProviderConfig: { command: "argocd-k8s-auth", args: ["aws", "--cluster-name=team"], env: keysOf("team") },
    },
    deployer: { awsAuthConfig: { clusterName: "deployer", roleARN: "arn:aws:iam::1:role/deployer" } },
  };
  // Only the built package has the login's program.
  const { startController } = await import("../../../dist/index.js");
  const options = { kubeconfig: inject("kubeconfig"), namespaces: [gitops.home.namespace] };
  const controller = await startController({ ...options, installCrds: true, allowLocalRepos: true });
  gitops.home.afterwards(() => controller.stop());
  for (const [name, login] of Object.entries(logins)) {
    const proxy = await openProxy(gitops);
    proxy.intercept(({ headers }) => {
      if (verifyEksToken(headers.authorization, name) !== name) return { status: 401 };
      delete headers.authorization;
      return undefined;
    });
    await gitops.commit([configMap(name)], name);
    await gitops.home.create(gitops.manifest(await register(gitops, app, proxy, name, login), { name }));
    await gitops.settles(undefined, name);
  }
  expect(clouds.requests).toMatchObject([{ authorization: expect.stringContaining("Credential=pod/") }]);
  expect(process.env.AWS_ACCESS_KEY_ID).toBe("pod");
});

test.concurrent.for([401, 403])("the controller outlasts %i from its own cluster", async (status, { gitops }) => {
  const proxy = await openProxy(gitops);
  await Promise.all([gitops.commit(version("1")), gitops.start({ kubeconfig: proxy.kubeconfig })]);
  await gitops.home.create(gitops.manifest());
  await gitops.settles();
  proxy.intercept(() => ({ status, message: "Not now." }));
  proxy.dropWatches();
  const commit = await gitops.commit(version("2"));
  await hasLogged(gitops, /Cannot log in to the cluster at \S+ Not now/);
  proxy.intercept(undefined);
  await gitops.settles(commit);
  await hasLogged(gitops, /can be used again/);
});

test.concurrent("the controller outlasts a role that is gone for a moment", async ({ gitops }) => {
  const proxy = await openProxy(gitops);
  await gitops.start({ kubeconfig: proxy.kubeconfig });
  await gitops.commit(version("1"));
  await gitops.home.create(gitops.manifest());
  await gitops.settles();
  proxy.intercept(({ path }) => (path === "/api" ? undefined : { status: 403 }));
  proxy.dropWatches();
  await hasLogged(gitops, /waiting for a right/);
  await hasLogged(gitops, /Cannot renew/);
  proxy.intercept(undefined);
  await gitops.settles(await gitops.commit(version("2")));
});

test.concurrent("a controller with no right to its Applications fails to start", async ({ gitops }) => {
  const proxy = await openProxy(gitops);
  const message = "applications is forbidden";
  proxy.intercept(({ path }) => (path.endsWith("/applications") ? { status: 403, message } : undefined));
  await expect(gitops.start({ kubeconfig: proxy.kubeconfig })).rejects.toMatchObject({ code: "denied" });
});

test.concurrent("a destination's failing plugin shows in the status, and the app recovers", async ({ gitops, app }) => {
  const proxy = await openProxy(gitops);
  const { token } = JSON.parse(await readFile(proxy.kubeconfig, "utf8")).users[0].user;
  const apiVersion = "client.authentication.k8s.io/v1";
  const file = `${proxy.kubeconfig}.credential`;
  const issue = () => writeFile(file, JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } }));
  await issue();
  const execProviderConfig = { apiVersion, command: "sh", args: ["-c", 'cat "$0" 2>/dev/null', file] };
  await gitops.deploy(version("1"), await register(gitops, app, proxy, "far", { execProviderConfig }));
  await gitops.settles();
  await rm(file);
  proxy.intercept(() => ({ status: 401 }));
  proxy.dropWatches();
  const commit = await gitops.commit(version("2"));
  await gitops.hasCondition("ComparisonError", /Cannot log in .* plugin sh failed with exit code 1/);
  proxy.intercept(undefined);
  await issue();
  await gitops.settles(commit);
});

test.concurrent("drift is seen again after a destination has denied its watches", async ({ gitops, app }) => {
  const proxy = await openProxy(gitops);
  const isList = ({ method, path }: { method: string; path: string }) =>
    method === "GET" && path.endsWith("/configmaps");
  proxy.intercept((request) => (isList(request) ? { status: 403 } : undefined));
  await gitops.deploy(version("1"), await register(gitops, app, proxy, "far"));
  await gitops.settles();
  proxy.intercept(undefined);
  await app.patch("ConfigMap/settings", { data: { value: "edited" } });
  await eventually(async () => expect((await app.get("ConfigMap/settings")).data.value).toBe("1"));
});
