import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import type { ConnectOptions } from "../../src/kube/cluster.ts";
import { loadRestConfig } from "../../src/kube/kubeconfig/resolve.ts";
import { findProxy } from "../../src/kube/kubeconfig/server.ts";
import type { RestConfig } from "../../src/kube/rest-config.ts";
import { base64, folderWith, kubeconfigOf } from "./setup.ts";

const server = "https://127.0.0.1:1";
const POD_ENV = { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "6443" };
const POD_FILES = { "account/token": "pod-token\n", "account/ca.crt": "pod-ca", "account/namespace": "shop" };

function find(home: string, options: ConnectOptions = {}, env: Record<string, string> = {}) {
  return loadRestConfig(options, { env, home, serviceAccountFolder: join(home, "account") });
}

function findIn(config: unknown, options?: ConnectOptions) {
  return find(folderWith({ ".kube/config": config }), options);
}

function credentialOf(access: RestConfig) {
  return access.credentials?.(new AbortController().signal);
}

describe("choosing", () => {
  test("merges KUBECONFIG: the first entry of a name wins whole, and absent files are skipped", async () => {
    const home = folderWith({
      empty: "",
      first: { "current-context": "test", users: [{ name: "test", user: { token: "first" } }] },
      second: { ...kubeconfigOf({ server }, { token: "second", as: "someone" }), "current-context": "other" },
      ".kube/config": kubeconfigOf({ server: "https://127.0.0.1:2" }),
    });
    const KUBECONFIG = ["absent", "empty", "first", "second"].map((name) => join(home, name)).join(delimiter);
    const access = await find(home, {}, { KUBECONFIG });
    expect(access).toMatchObject({ server, impersonate: undefined });
    expect(await credentialOf(access)).toMatchObject({ authorization: "Bearer first" });
  });

  test("options beat KUBECONFIG and the current context", async () => {
    const chosen = { ...kubeconfigOf({ server }, {}, "chosen"), "current-context": "other" };
    const home = folderWith({ chosen, listed: kubeconfigOf({ server: "https://127.0.0.1:2" }, {}, "chosen") });
    const options = { kubeconfig: join(home, "chosen"), context: "chosen" };
    expect(await find(home, options, { KUBECONFIG: join(home, "listed") })).toMatchObject({ server });
  });

  test("a pod with no kubeconfig uses its service account", async () => {
    const access = await find(folderWith(POD_FILES), {}, POD_ENV);
    expect(access).toMatchObject({ server: "https://[::1]:6443", ca: "pod-ca", namespace: "shop" });
    expect(await credentialOf(access)).toMatchObject({ authorization: "Bearer pod-token" });
  });

  test("a pod that asks for a context does not get its own cluster instead", async () => {
    await expect(find(folderWith(POD_FILES), { context: "prod" }, POD_ENV)).rejects.toMatchObject({ code: "input" });
  });

  test("with no configuration, says so", async () => {
    await expect(find(folderWith({}))).rejects.toThrow(/^No cluster is configured: there is no kubeconfig at .*config/);
  });
});

describe("reading", () => {
  const yaml = [
    "current-context: a",
    "contexts: [{name: a, context: {cluster: a, namespace: shop}}]",
    "clusters:",
    "- name: a",
    "  cluster:",
    `    <<: {server: "${server}/k8s/c-1/"}`,
    "    insecure-skip-tls-verify: yes",
    "    extensions: [{name: fairlead.dev/rehearsal}]",
    "users: null",
  ].join("\r\n");

  test.each(["utf8", "utf16le"] as const)("takes %s with a byte-order mark and CRLF", async (encoding) => {
    const access = await findIn(Buffer.from(`\ufeff${yaml}`, encoding));
    expect(access).toMatchObject({ server: `${server}/k8s/c-1`, insecure: true, namespace: "shop", rehearsal: true });
  });

  test("resolves paths against the file that names them", async () => {
    const { cert, key } = await createSelfSigned("me");
    const user = { "client-certificate": "me.crt", "client-key": "../me.key" };
    const home = folderWith({
      "a/config": { users: [{ name: "test", user }] },
      "a/me.crt": cert,
      "me.key": key,
      "b/config": kubeconfigOf({ server, "certificate-authority": "ca.crt" }),
      "b/ca.crt": cert,
    });
    const access = await find(home, {}, { KUBECONFIG: join(home, "a/config") + delimiter + join(home, "b/config") });
    expect(access.ca).toBe(cert);
    expect(await credentialOf(access)).toMatchObject({ cert, key });
  });

  test("a token file beats a token, is read again, and may be empty for a moment", async () => {
    const config = kubeconfigOf({ server }, { token: "inline", tokenFile: "../token" });
    const home = folderWith({ ".kube/config": config, token: "one\r\n" });
    const access = await find(home);
    expect(await credentialOf(access)).toMatchObject({ authorization: "Bearer one", expires: expect.any(Number) });
    writeFileSync(join(home, "token"), "two");
    expect(await credentialOf(access)).toMatchObject({ authorization: "Bearer two" });
    writeFileSync(join(home, "token"), "");
    expect(await credentialOf(access)).toMatchObject({ authorization: "Bearer two" });
  });

  test.each([
    [{ username: "me", password: "pw" }, `Basic ${base64("me:pw")}`],
    [{ "auth-provider": { name: "oidc", config: { "id-token": "id" } } }, "Bearer id"],
    [{ token: "given", tokenFile: "absent" }, "Bearer given"],
    [{ token: "given", exec: { command: "never-run" } }, "Bearer given"],
  ])("authenticates %j", async (user, authorization) => {
    expect(await credentialOf(await findIn(kubeconfigOf({ server }, user)))).toMatchObject({ authorization });
  });

  test("each impersonation option replaces its own field", async () => {
    const config = kubeconfigOf({ server }, { as: "file", "as-uid": "7", "as-groups": ["a"] });
    const { impersonate } = await findIn(config, { as: "flag", asGroups: ["b"] });
    expect(impersonate).toMatchObject({ user: "flag", uid: "7", groups: ["b"] });
  });
});

describe("refusing", () => {
  const good = kubeconfigOf({ server });
  const pem = base64("-----BEGIN SECRET");

  test.each<[unknown, ConnectOptions, RegExp]>([
    [good, { kubeconfig: "absent.yaml" }, /The kubeconfig absent.yaml does not exist/],
    [good, { context: "tset" }, /no context "tset" in .* \(contexts: test\)/],
    [{ ...good, "current-context": "" }, {}, /No current context .* --context: test/],
    [{ ...good, clusters: [] }, {}, /no cluster "test"/],
    [{ ...good, users: [] }, {}, /no user "test"/],
    [good, { asGroups: ["a"] }, /needs a user too/],
    ["users:\n- user:\n    token: *SECRET\n", {}, /config:3: the kubeconfig is not one valid YAML document/],
    ["SECRET", {}, /is not a kubeconfig/],
    [kubeconfigOf({ server }, { token: ["SECRET"] }), {}, /users\[0\].user.token must be of type string/],
    [kubeconfigOf({}), {}, /has no server/],
    [kubeconfigOf({ server: "ftp://me:SECRET@127.0.0.1" }), {}, /not an http\(s\) URL/],
    [kubeconfigOf({ server, "proxy-url": "ftp://me:SECRET@127.0.0.1" }), {}, /proxy-url must be/],
    [kubeconfigOf({ server, "certificate-authority": "ca.crt" }), {}, /ca.crt: there is no such file/],
    [kubeconfigOf({ server, "certificate-authority-data": pem, "insecure-skip-tls-verify": true }), {}, /has both/],
    [kubeconfigOf({ server }, { "client-key-data": "SECRET" }), {}, /client-key-data is not PEM/],
    [kubeconfigOf({ server }, { "client-key": "-----BEGIN\nSECRET" }), {}, /Cannot read the client-key/],
    [kubeconfigOf({ server }, { "client-certificate-data": pem }), {}, /certificate with no key/],
    [kubeconfigOf({ server }, { "client-certificate-data": pem, "client-key-data": pem }), {}, /damaged/],
    [kubeconfigOf({ server }, { tokenFile: "token" }), {}, /Cannot read the token/],
    [kubeconfigOf({ server }, { "auth-provider": { name: "gcp" } }), {}, /Use an exec plugin/],
    [kubeconfigOf({ server }, { exec: { command: "a", apiVersion: "v0" } }), {}, /needs the apiVersion/],
  ])("case %#, as bad input and with no secret shown", async (config, options, message) => {
    const error = await findIn(config, options).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "input", message: expect.stringMatching(message) });
    expect(error.message).not.toContain("SECRET");
  });
});

describe("the proxy from the environment", () => {
  test.each([
    ["https://api.example.test", "", true],
    ["https://api.example.test", "*", false],
    ["https://api.example.test", "other.test, EXAMPLE.test", false],
    ["https://api.example.test", "*.example.test", false],
    ["https://example.test", ".example.test", true],
    ["https://myexample.test", "example.test", true],
    ["https://example.test", "example.test:443", false],
    ["https://example.test:6443", "example.test:443", true],
    ["https://192.0.2.7", "192.0.2.0/24", false],
    ["https://192.0.2.7", "192.0.2.8/29,192.0.2.0/99,2.7", true],
    ["https://[2001:db8::1]:6443", "[2001:db8:0::1]:6443", false],
    ["https://127.0.0.9", "", false],
    ["https://localhost", "", false],
    ["http://example.test", "", false],
  ])("%s with no_proxy=%j: %s", (url, no_proxy, used) => {
    const proxy = findProxy(new URL(url), { HTTPS_PROXY: "127.0.0.1:3128", no_proxy });
    expect(proxy).toBe(used ? "http://127.0.0.1:3128" : undefined);
  });
});
