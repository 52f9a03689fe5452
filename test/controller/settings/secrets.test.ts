import { describe, expect, test } from "vitest";
import { IN_CLUSTER } from "../../../src/argo/api/names.ts";
import { findWebhookSecret } from "../../../src/argo/settings/config.ts";
import { toSettingsObject } from "../../../src/argo/settings/objects.ts";
import { parseClusterSecret } from "../../../src/controller/settings/connections.ts";
import { makeRef } from "../../../src/core/identity.ts";
import { createSelfSigned } from "../../../src/fronts/terraform/plugin/serve.ts";
import { application, base64, createResolver, project, REPO, resolved, typedSecret } from "./fixtures.ts";

describe("repositories", () => {
  const HUB = "https://hub.invalid";
  const secrets = [
    typedSecret("repo-creds", "host", { url: HUB, password: "host" }),
    typedSecret("repo-creds", "org", { url: `${HUB}/org/`, password: "org" }),
    typedSecret("repo-creds", "theirs", { url: `${HUB}/org/x`, password: "theirs", project: "other" }),
    typedSecret("repo-creds", "nowhere", { password: "nowhere" }),
    typedSecret("repository", "shared", { url: `${HUB}/org/a`, password: "shared" }),
    typedSecret("repository", "shared-too", { url: `${HUB}/org/b`, password: "shared" }),
    typedSecret("repository", "ours", { url: `${HUB}/org/b.git`, password: "ours", project: "shop" }),
    typedSecret("repository", "private", { url: `${HUB}/org/c`, password: "theirs", project: "other" }),
    typedSecret("repository", "bare", { url: `${HUB}/org/d`, insecure: "true", password: "" }),
    typedSecret("repository", "charts", { url: "registry.invalid/charts", password: "charts", enableOCI: "true" }),
  ];
  test.for<[string, object | undefined]>([
    [`${HUB}/org/A.git`, { password: "shared" }],
    [`${HUB}/org/b`, { password: "ours" }],
    [`${HUB}/org/c`, { password: "org" }],
    [`${HUB}/org/d`, { password: "org", insecure: true }],
    [`${HUB}/org/x`, { password: "org" }],
    [`${HUB}/organ/a`, { password: "host" }],
    ["oci://registry.invalid/charts", { password: "charts" }],
    [`${HUB}.other.invalid/org/a`, undefined],
    [`${HUB}@other.invalid/org/a`, undefined],
    [`${HUB}/org/../a`, undefined],
  ])("%s gets %j", async ([url, expected]) => {
    expect((await resolved([project(), ...secrets])).repositories.credentialsFor(url)).toEqual(expected);
  });

  test("gives no login for a repository that the project may not use", async () => {
    const { repositories } = await resolved([project({ sourceRepos: [REPO] }), ...secrets]);
    expect(repositories.credentialsFor(`${HUB}/org/a`)).toBeUndefined();
    const denying = await resolved([project({ sourceRepos: ["*", `!${HUB}/org/a`] }), ...secrets]);
    expect(denying.repositories.credentialsFor(`${HUB}/org/a`)).toBeUndefined();
  });

  test("adds known hosts and authorities", async () => {
    const key = typedSecret("repo-creds", "key", { url: "git@hub.invalid:", sshPrivateKey: "key" });
    const trust = { knownHosts: "hosts", authorities: { "git.example.com": "pem" } };
    const { credentialsFor } = (await createResolver([project(), key], {}, trust))(application()).repositories;
    expect(credentialsFor("git@hub.invalid:a/b.git")).toEqual({ sshPrivateKey: "key", sshKnownHosts: "hosts" });
    expect(credentialsFor(REPO)).toEqual({ ca: "pem" });
  });

  test("passes on enableLfs", async () => {
    const lfs = typedSecret("repository", "lfs", { url: REPO, enableLfs: "true" });
    const { repositories, unsupported } = (await createResolver([project(), lfs]))(application());
    expect([repositories.credentialsFor(REPO), unsupported]).toEqual([{ enableLfs: true }, []]);
  });

  test("tells of a Secret's faults only to the apps that use it", async () => {
    const resolveProject = await createResolver([
      project(),
      typedSecret("repository", "app", { url: `${HUB}/app`, gcpServiceAccountKey: "key", enableLfs: "false" }),
      typedSecret("repository", "odd", { url: `${HUB}/odd`, insecure: "maybe" }),
    ]);
    expect(resolveProject(application()).unsupported).toEqual([]);
    expect(resolveProject(application({ source: { repoURL: `${HUB}/app` } })).unsupported).toEqual([
      "The Secret app asks for a Google Cloud service account (gcpServiceAccountKey), which is not supported.",
    ]);
    expect(() => resolveProject(application({ source: { repoURL: `${HUB}/odd` } }))).toThrow(
      "The Secret odd cannot be used",
    );
  });
});

describe("clusters", () => {
  const PROD = "https://prod.invalid";
  const prod = (fields = {}, name = "prod") => typedSecret("cluster", name, { name: "prod", server: PROD, ...fields });
  const toProd = { destination: { name: "prod", namespace: "web" } };
  const json = (config: object) => ({ config: JSON.stringify(config) });

  test.for<[object, string]>([
    [{ config: '{"bearerToken": hunter2}' }, "config is not valid JSON."],
    [json({ bearerToken: ["hunter2"] }), "config.bearerToken must be of type string."],
    [json({ awsAuthConfig: { profile: "prod" } }), "config.awsAuthConfig needs a clusterName."],
    [json({ execProviderConfig: { command: "argocd-k8s-auth", args: ["hunter2"] } }), "aws, gcp or azure"],
    [json({ execProviderConfig: { command: "argocd-k8s-auth", args: ["aws", "--hunter2"] } }), "only --cluster-name"],
    [json({ tlsClientConfig: { keyData: "hunter2" } }), "keyData is not PEM in base64."],
    [json({ proxyUrl: "ftp://me:hunter2@proxy.invalid" }), "config.proxyUrl must be"],
    [json({ execProviderConfig: { command: "login" } }), "needs the apiVersion"],
    [{ server: "prod.invalid" }, "server must be an http(s) URL."],
  ])("%j stops the apps of that cluster alone", async ([fields, problem]) => {
    const resolveProject = await createResolver([project(), prod(fields)]);
    expect(() => resolveProject(application(toProd))).toThrow(/^The cluster Secret prod cannot be used: (?!.*hunter2)/);
    expect(() => resolveProject(application(toProd))).toThrow(problem);
    expect(resolveProject(application()).target.server).toBe(IN_CLUSTER);
  });

  test.for<[object, object[], string]>([
    [{}, [], "needs a server or a name."],
    [{ name: "prod", server: PROD }, [{}], "and not both."],
    [{ server: PROD }, [{ project: "other" }], `The project shop knows no cluster ${PROD}.`],
    [{ name: "prod" }, [{ project: "other" }], "The project shop knows no cluster prod."],
    [{ name: "prod" }, [{}, { server: "https://two.invalid" }], "Several clusters are named prod"],
    [{ name: "prod", namespace: "web" }, [{ namespaces: "a, b" }], "to the namespaces a, b, without web."],
  ])("refuses %j with the Secrets %j", async ([destination, secrets, message]) => {
    const objects = [project(), ...secrets.map((fields, index) => prod(fields, `prod-${index}`))];
    await expect(resolved(objects, { destination })).rejects.toThrow(message);
  });

  test("holds objects to the Secret's namespaces", async () => {
    const open = project({ clusterResourceWhitelist: [{ group: "*", kind: "*" }] });
    const limited = await resolved([open, prod({ namespaces: "web" })], toProd);
    expect(limited.forbids(makeRef("Pod", "one", "web"))).toBeUndefined();
    expect(limited.forbids(makeRef("Pod", "one", "db"))).toContain("without db");
    expect(limited.forbids(makeRef("Node", "one"))).toContain("does not set clusterResources");
    const wider = await resolved([open, prod({ namespaces: "web", clusterResources: "true" })], toProd);
    expect(wider.forbids(makeRef("Node", "one"))).toBeUndefined();
  });

  test("a Secret for the controller's own cluster keeps its connection", async () => {
    const resolveProject = await createResolver([project(), prod({ server: IN_CLUSTER })]);
    const { reader } = resolveProject(application(toProd)).target;
    expect(reader.server).toBe("https://own.invalid");
    expect(resolveProject(application({ destination: { name: "in-cluster" } })).target.reader).toBe(reader);
  });

  test("reads each way to log in", async () => {
    const access = (config: object) =>
      parseClusterSecret(PROD, toSettingsObject(prod(json(config))), { server: "https://own.invalid" });
    const login = (config: object) => access(config).credentials?.(new AbortController().signal);
    const { cert, key } = await createSelfSigned("me");
    const apiVersion = "client.authentication.k8s.io/v1beta1";
    const script = `console.log(JSON.stringify({ kind: "ExecCredential", apiVersion: "${apiVersion}", status: { token: process.env.WORD } }))`;
    const execProviderConfig = { apiVersion, command: process.execPath, args: ["-e", script], env: { WORD: "open" } };
    expect(await login({ username: "me", password: "pw" })).toEqual({ authorization: `Basic ${base64("me:pw")}` });
    expect(await login({ tlsClientConfig: { certData: base64(cert), keyData: base64(key) } })).toEqual({ cert, key });
    expect(await login({ execProviderConfig })).toEqual({ authorization: "Bearer open" });
    expect(
      access({ proxyUrl: "socks5://proxy.invalid", tlsClientConfig: { insecure: true, serverName: "api" } }),
    ).toEqual({
      server: PROD,
      proxy: "socks5://proxy.invalid",
      insecure: true,
      tlsServerName: "api",
    });
  });
});

test.for<[string, string | undefined]>([
  ["plain", "plain"],
  ["", undefined],
  ["$other", "beside"],
  ["$hooks:token", "elsewhere"],
  ["$hooks:absent", undefined],
  ["$absent:token", undefined],
])("the webhook secret %j is %j", ([value, expected]) => {
  const hooks = toSettingsObject(typedSecret("", "hooks", { token: "elsewhere\n" }));
  const { secret, problem } = findWebhookSecret("github", { "webhook.github.secret": value, other: "beside" }, [hooks]);
  expect(secret).toBe(expected);
  expect(problem !== undefined).toBe(value !== "" && expected === undefined);
});
