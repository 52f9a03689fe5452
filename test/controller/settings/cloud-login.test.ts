import { generateKeyPairSync } from "node:crypto";
import forge from "node-forge";
import { describe, expect, test, vi } from "vitest";
import { parseAuthArgs } from "../../../src/controller/settings/cloud/request.ts";
import { createCloudSource, isBuiltInCommand } from "../../../src/controller/settings/cloud/source.ts";
import { shareLogin } from "../../../src/controller/settings/login.ts";
import type { CredentialSource } from "../../../src/kube/rest-config.ts";
import { connectProxy } from "../../kube/tunnels.ts";
import { keysOf, startClouds, verifyEksToken } from "./clouds.ts";

const PROGRAM = new URL("../../../dist/cloud-login.js", import.meta.url);
const EKS = ["aws", "--cluster-name", "prod"];
const ROLE = ["--role-arn", "arn:aws:iam::1:role/deployer"];
const SPN = { AAD_LOGIN_METHOD: "spn", AZURE_CLIENT_ID: "app", AZURE_TENANT_ID: "tenant" };
const { signal } = new AbortController();

async function prepare(tlsHost?: string) {
  const clouds = await startClouds(tlsHost);
  const logIn = (args: string[], env: object = {}) =>
    createCloudSource(parseAuthArgs(args), { ...clouds.env, ...env }, PROGRAM)(signal);
  const findSigner = async (args: string[], env: object = {}) =>
    verifyEksToken((await logIn([...EKS, ...args], env)).authorization, "prod");
  return { ...clouds, logIn, findSigner };
}

describe("EKS", () => {
  test("signs for one cluster with the given keys, and sends nothing", async () => {
    const { logIn, requests } = await prepare();
    const { authorization, expires = 0 } = await logIn(EKS, keysOf("me"));
    expect(["prod", "other"].map((name) => verifyEksToken(authorization, name))).toEqual(["me", undefined]);
    expect(expires).toBeLessThanOrEqual(Date.now() + 14 * 60_000);
    expect(requests).toEqual([]);
  });

  test("assumes a role as the pod's web identity, through a proxy", async () => {
    const { findSigner, requests, write } = await prepare("login.localhost");
    const proxy = await connectProxy();
    const pod = { AWS_ROLE_ARN: "arn:aws:iam::1:role/pod", AWS_WEB_IDENTITY_TOKEN_FILE: await write("jwt", "jwt") };
    expect(await findSigner(ROLE, { ...pod, HTTPS_PROXY: proxy.address })).toBe("deployer");
    expect(requests).toMatchObject([
      { form: { WebIdentityToken: "jwt" } },
      { form: { Action: "AssumeRole" }, authorization: expect.stringContaining("Credential=pod/") },
    ]);
    expect(proxy.targets).toHaveLength(2);
  });

  test("uses EKS Pod Identity", async () => {
    const { findSigner, env, write } = await prepare();
    const agent = { AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://${env.GCE_METADATA_HOST}/pod-identity` };
    expect(await findSigner([], { ...agent, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: await write("jwt", "jwt") })).toBe(
      "agent",
    );
  });

  test("takes a profile by name or by path, and never another identity in its place", async () => {
    const { findSigner, write } = await prepare();
    const section = (id: string) =>
      `[${id}]\nregion=us-east-2\naws_access_key_id=${id}\naws_secret_access_key=secret-of-${id}\n`;
    const file = await write("profiles", section("default") + section("team"));
    const env = { ...keysOf("pod"), AWS_SHARED_CREDENTIALS_FILE: file };
    expect(await findSigner(["--profile=team"], env)).toBe("team");
    expect(await findSigner(["--profile", file], { ...keysOf("pod"), AWS_REGION: "" })).toBe("default");
    await expect(findSigner(["--profile=typo"], env)).rejects.toThrow(/^The login to AWS failed: .*typo/);
  });
});

describe("GKE", () => {
  test("asks the metadata server, past a proxy", async () => {
    const proxy = await connectProxy();
    const { logIn, requests } = await prepare();
    expect(await logIn(["gcp"], { HTTPS_PROXY: `http://${proxy.address}` })).toEqual({
      authorization: "Bearer cloud-token",
      expires: expect.any(Number),
    });
    expect(proxy.targets).toEqual([]);
    expect(requests.at(-1)?.url.searchParams.get("scopes")).toMatch(/cloud-platform,.*userinfo.email/);
  });

  test("exchanges a federated token, and does not quote a damaged file", async () => {
    const { logIn, requests, write, url } = await prepare("login.localhost");
    const proxy = await connectProxy();
    const account = {
      ...{ type: "external_account", audience: "pool", subject_token_type: "jwt", token_url: `${url}/token` },
      ...{ cloud_resource_manager_url: url, credential_source: { file: await write("jwt", "jwt") } },
    };
    const using = async (content: string) => ({
      HTTPS_PROXY: `http://${proxy.address}`,
      GOOGLE_APPLICATION_CREDENTIALS: await write("key.json", content),
    });
    const credential = await logIn(["gcp"], await using(JSON.stringify(account)));
    expect(credential).toEqual({ authorization: "Bearer cloud-token", expires: expect.any(Number) });
    expect(requests).toMatchObject([{ form: { subject_token: "jwt" } }]);
    await expect(logIn(["gcp"], await using('{"key": hunter2}'))).rejects.toThrow(/^(?!.*hunter2).*not valid JSON/);
  });
});

describe("AKS", () => {
  test("uses workload identity by default, through a proxy", async () => {
    const { logIn, requests, write } = await prepare("login.localhost");
    const proxy = await connectProxy();
    const env = { ...SPN, AAD_LOGIN_METHOD: "", AZURE_FEDERATED_TOKEN_FILE: await write("jwt", "jwt\n") };
    const credential = await logIn(["azure"], { ...env, HTTPS_PROXY: proxy.address });
    expect(credential).toEqual({ authorization: "Bearer cloud-token", expires: expect.any(Number) });
    const scope = expect.stringContaining("6dae42f8-4368-4678-94ff-3960e28e3630/.default");
    expect(requests.at(-1)?.form).toMatchObject({ client_id: "app", client_assertion: "jwt", scope });
    expect(proxy.targets).not.toEqual([]);
  });

  test("uses a managed identity", async () => {
    const { logIn, requests } = await prepare();
    await logIn(["azure"], { AAD_LOGIN_METHOD: "msi", AZURE_CLIENT_ID: "app", AAD_SERVER_APPLICATION_ID: "own" });
    expect(Object.fromEntries(requests[0].url.searchParams)).toMatchObject({ client_id: "app", resource: "own" });
  });

  test("uses a service principal's secret, and hides one that is refused", async () => {
    const { logIn, requests } = await prepare();
    await logIn(["azure"], { ...SPN, AZURE_CLIENT_SECRET: "a&b=c d" });
    expect(requests.at(-1)?.form.client_secret).toBe("a&b=c d");
    const refused = logIn(["azure"], { ...SPN, AZURE_CLIENT_SECRET: "wrong-hunter2" });
    await expect(refused).rejects.toThrow(/^(?!.*hunter2)The login to Azure failed: invalid_client/);
  });

  test("uses a service principal's certificate in PKCS #12", async () => {
    const { logIn, requests, write } = await prepare();
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const key = forge.pki.privateKeyFromPem(privateKey.export({ type: "pkcs1", format: "pem" }).toString());
    const certificate = Object.assign(forge.pki.createCertificate(), {
      publicKey: forge.pki.setRsaPublicKey(key.n, key.e),
    });
    certificate.sign(key);
    const pfx = forge.asn1.toDer(forge.pkcs12.toPkcs12Asn1(key, certificate, "open")).getBytes();
    const path = await write("app.pfx", Buffer.from(pfx, "binary"));
    await logIn(["azure"], { ...SPN, AZURE_CLIENT_CERTIFICATE_PATH: path, AZURE_CLIENT_CERTIFICATE_PASSWORD: "open" });
    const [, claims] = requests.at(-1)?.form.client_assertion.split(".") ?? [];
    expect(JSON.parse(Buffer.from(claims, "base64url").toString())).toMatchObject({ iss: "app" });
  });
});

test.for<[string[], object, string]>([
  [EKS, { ...keysOf("me"), AWS_REGION: "" }, "Set AWS_REGION"],
  [["azure"], { AAD_LOGIN_METHOD: "devicecode" }, "must be workloadidentity, spn or msi"],
  [["azure"], { ...SPN, AAD_IS_POP_TOKEN_ENABLED: "true" }, "AAD_IS_POP_TOKEN_ENABLED is not supported"],
])("%j with %j says what is wrong", async ([args, env, problem]) => {
  await expect((await prepare()).logIn(args, env)).rejects.toThrow(problem);
});

test("Argo CD's own program is used where it is installed", async () => {
  const { write, env } = await prepare();
  const commands = ["argocd-k8s-auth", `${env.HOME}/argocd-k8s-auth`, "aws"];
  const ask = () => commands.map((command) => isBuiltInCommand(command, { PATH: env.HOME }));
  expect(ask()).toEqual([true, true, false]);
  await write("argocd-k8s-auth", "");
  expect(ask()).toEqual([false, false, false]);
});

describe("a shared login", () => {
  const share = (credentials: CredentialSource, timeout?: number) =>
    shareLogin({ server: "https://prod.invalid", credentials }, timeout).credentials as CredentialSource;

  test("is kept until it expires or is refused", async () => {
    let count = 0;
    const logIn = share(async () => ({ authorization: `${++count}`, expires: count === 1 ? 0 : undefined }));
    expect(await Promise.all([logIn(signal), logIn(signal)])).toMatchObject(Array(2).fill({ authorization: "1" }));
    const second = await logIn(signal);
    expect(await logIn(signal, { authorization: "1" })).toBe(second);
    await vi.waitFor(async () => expect(await logIn(signal, second)).toEqual({ authorization: "3" }), 10_000);
  });

  test("is ended if it hangs, and tried again", async () => {
    const source = vi.fn<CredentialSource>(async () => ({})).mockReturnValueOnce(new Promise(() => {}));
    const logIn = share(source, 10);
    await expect(logIn(signal)).rejects.toThrow("did not end within");
    expect(source.mock.calls[0][0].aborted).toBe(true);
    expect(await logIn(signal)).toEqual({});
  });
});
