import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import { connect, openCluster } from "../../src/kube/connect.ts";
import { loadRestConfig } from "../../src/kube/kubeconfig/resolve.ts";
import {
  ACCOUNTS,
  base64,
  closedAfterTest,
  folderWith,
  kubeconfigOf,
  newNamespace,
  open,
  proxied,
  whoAmI,
} from "./setup.ts";
import { connectProxy, socksProxy } from "./tunnels.ts";

const apiVersion = "client.authentication.k8s.io/v1";

function entryOf({ server, url, ca }: { server?: string; url?: string; ca?: string }) {
  return { server: server ?? url, "certificate-authority-data": base64(ca) };
}

function written(cluster: object, user: object = {}): string {
  return join(folderWith({ config: kubeconfigOf(cluster, user) }), "config");
}

/** A real token, and the user that the server takes it for. */
async function newAccount() {
  const cluster = await open();
  const metadata = { namespace: await newNamespace(cluster), name: "robot" };
  await cluster.apply(ACCOUNTS, { apiVersion: "v1", kind: "ServiceAccount", metadata });
  const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", metadata, spec: {} };
  const { token } = (await cluster.create(ACCOUNTS, request, { subresource: "token" })).status as { token: string };
  return { token, user: { username: `system:serviceaccount:${metadata.namespace}:robot` } };
}

describe("identity", () => {
  test("a token file is read again after a 401, and a refused token is not shown", async () => {
    const [{ token, user }, { proxy }] = [await newAccount(), await proxied()];
    const folder = folderWith({ config: kubeconfigOf(entryOf(proxy), { tokenFile: "token" }), token: "SECRET" });
    const cluster = await open(join(folder, "config"));
    await expect(whoAmI(cluster)).rejects.toMatchObject({
      code: "denied",
      status: 401,
      message: expect.stringMatching(/^Unauthorized: /),
    });
    expect(proxy.requests).toHaveLength(1);
    writeFileSync(join(folder, "token"), token);
    expect(await whoAmI(cluster)).toMatchObject(user);
  });

  test("a pod connects as its service account", async () => {
    const { token, user } = await newAccount();
    const { server, ca } = await loadRestConfig({ kubeconfig: inject("kubeconfig") });
    const folder = folderWith({ token, "ca.crt": ca, namespace: "shop" });
    const env = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: new URL(server).port };
    const cluster = closedAfterTest(
      openCluster(await loadRestConfig({}, { env, home: folder, serviceAccountFolder: folder })),
    );
    expect(await whoAmI(cluster)).toMatchObject(user);
    expect(cluster).toMatchObject({ namespace: "shop", rehearsal: false });
  });

  test.each(["h2", "http/1.1"] as const)("a client certificate and impersonation, over %s", async (protocol) => {
    const [{ proxy }, { cert, key }] = [await proxied({ protocol }), await createSelfSigned("me")];
    const extra = { "example.test/scopes": ["a", "b"] };
    const user = { "client-certificate-data": base64(cert), "client-key-data": base64(key), "as-user-extra": extra };
    const as = { as: "Zoë 日本", asGroups: ["one, two", "three"], asUid: "7" };
    const cluster = closedAfterTest(await connect({ kubeconfig: written(entryOf(proxy), user), ...as }));
    const groups = [...as.asGroups, "system:authenticated"];
    expect(await whoAmI(cluster)).toEqual({ username: as.as, uid: "7", groups, extra });
    expect(proxy.requests[0]?.clientName).toBe("me");
  });

  test("a line break cannot get into a header", async () => {
    await expect(connect({ kubeconfig: inject("kubeconfig"), as: "a\r\nb: c" })).rejects.toMatchObject({
      code: "input",
    });
  });

  test("a token is not sent over plain http", async () => {
    const { cluster, proxy } = await proxied({ protocol: "plain" });
    await cluster.readVersion();
    expect(proxy.requests[0]?.headers).not.toHaveProperty("authorization");
  });
});

describe("an exec plugin", () => {
  /** Logs each run, and prints the next of the statuses that it was given, or the last. */
  const SCRIPT = `#!${process.execPath}
    const fs = require("node:fs");
    const { KUBERNETES_EXEC_INFO, STATUSES } = process.env;
    fs.appendFileSync(__dirname + "/runs", JSON.stringify([JSON.parse(KUBERNETES_EXEC_INFO), process.argv[2]]) + "\\n");
    const run = fs.readFileSync(__dirname + "/runs", "utf8").trim().split("\\n").length;
    const status = JSON.parse(STATUSES).slice(0, run).at(-1);
    console.log(JSON.stringify({ apiVersion: "${apiVersion}", kind: "ExecCredential", status }));`;

  async function withPlugin(statuses: object[], overrides: object = {}) {
    const { proxy } = await proxied();
    const env = [{ name: "STATUSES", value: JSON.stringify(statuses) }];
    const exec = { apiVersion, command: "./plugin.cjs", interactiveMode: "Never", env, ...overrides };
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "a" } }];
    const config = kubeconfigOf({ ...entryOf(proxy), extensions }, { exec });
    const folder = folderWith({ config, "plugin.cjs": SCRIPT, runs: "" });
    const lines = () => readFileSync(join(folder, "runs"), "utf8").split("\n").filter(Boolean);
    return { cluster: await open(join(folder, "config")), proxy, runs: () => lines().map((line) => JSON.parse(line)) };
  }

  test("runs once with no shell, is told about the cluster, and is kept when it gives no expiry", async () => {
    const { token, user } = await newAccount();
    const { cluster, proxy, runs } = await withPlugin([{ token }], { args: ["$HOME; *"], provideClusterInfo: true });
    await Promise.all([cluster.readVersion(), cluster.readVersion()]);
    expect(await whoAmI(cluster)).toMatchObject(user);
    const spec = { interactive: false, cluster: { ...entryOf(proxy), config: { audience: "a" } } };
    expect(runs()).toEqual([[{ apiVersion, kind: "ExecCredential", spec }, "$HOME; *"]]);
  });

  test("runs again once for many calls that get 401", async () => {
    const { token, user } = await newAccount();
    const { cluster, runs } = await withPlugin([{ token: "revoked" }, { token }]);
    expect(await Promise.all([1, 2, 3].map(() => whoAmI(cluster)))).toMatchObject([user, user, user]);
    expect(runs()).toHaveLength(2);
  });

  test("runs again at expiry, and its new certificate gets a new connection", async () => {
    const status = async (name: string, expirationTimestamp: string) => {
      const { cert, key } = await createSelfSigned(name);
      return { clientCertificateData: cert, clientKeyData: key, expirationTimestamp };
    };
    const statuses = [await status("old", "2001-01-01T00:00:00Z"), await status("new", "2999-01-01T00:00:00Z")];
    const { cluster, proxy, runs } = await withPlugin(statuses);
    for (let calls = 0; calls < 3; calls++) await cluster.readVersion();
    expect(proxy.requests.map(({ clientName }) => clientName)).toEqual(["old", "new", "new"]);
    expect(runs()).toHaveLength(2);
  });

  test.each([
    [{ command: "./absent", installHint: "Install it." }, "input", /absent is not installed\.\nInstall it\.$/],
    [{ command: process.execPath, args: ["-e", "process.exit(3)"] }, "denied", /failed with exit code 3/],
    [{ command: process.execPath, args: ["-p", "'SECRET'"] }, "denied", /did not print an ExecCredential/],
    [{}, "denied", /neither a token nor a client certificate/],
  ])("fails clearly, case %#", async (overrides, code, message) => {
    const error = await (await withPlugin([{}], overrides)).cluster.readVersion().catch((thrown) => thrown);
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(error.message).not.toContain("SECRET");
  });
});

describe("the route", () => {
  const certificateName = "api.fairlead.test";

  test("tls-server-name and insecure-skip-tls-verify accept a certificate for another name", async () => {
    const { cluster, proxy } = await proxied({ certificateName });
    await expect(cluster.readVersion()).rejects.toMatchObject({ code: "unreachable" });
    const named = await open(written({ ...entryOf(proxy), "tls-server-name": certificateName }));
    const insecure = await open(written({ server: proxy.url, "insecure-skip-tls-verify": true }));
    expect(await named.readVersion()).toBe(await insecure.readVersion());
  });

  test.each(["http", "https", "socks5"])("proxy-url may be %s", async (scheme) => {
    const { proxy } = await proxied({ certificateName: "localhost" });
    const tls = scheme === "https" ? await createSelfSigned("127.0.0.1") : undefined;
    const tunnel = scheme === "socks5" ? await socksProxy() : await connectProxy({ login: "me:p@ss", tls });
    const login = scheme === "socks5" ? "" : "me:p%40ss@";
    const entry = entryOf({ server: `https://localhost:${proxy.port}`, ca: `${proxy.ca}\n${tls?.cert ?? ""}` });
    const cluster = await open(written({ ...entry, "proxy-url": `${scheme}://${login}${tunnel.address}` }));
    await Promise.all([cluster.readVersion(), cluster.readCatalog()]);
    expect(tunnel.targets).toEqual([`localhost:${proxy.port}`]);
  });

  test("HTTPS_PROXY is used, and left to resolve the name", async () => {
    const [{ proxy }, tunnel] = [await proxied({ certificateName }), await connectProxy()];
    const kubeconfig = written(entryOf({ server: `https://${certificateName}:${proxy.port}`, ca: proxy.ca }));
    const home = folderWith({});
    const surroundings = { env: { HTTPS_PROXY: tunnel.address }, home, serviceAccountFolder: home };
    await closedAfterTest(openCluster(await loadRestConfig({ kubeconfig }, surroundings))).readVersion();
    expect(tunnel.targets).toEqual([`${certificateName}:${proxy.port}`]);
  });
});
