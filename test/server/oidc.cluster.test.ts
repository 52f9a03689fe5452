/** The checks of a login, against a provider that can be made to misbehave. The browser tests sign in at a real one. */
import { hash } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { Agent } from "undici";
import { expect } from "vitest";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import { test } from "../controller/e2e/gitops.ts";
import { startReceiver } from "../notifications/receiver.ts";
import { createClient, createSettings, PASSWORD, serve } from "./serve.ts";

const [own, other] = await Promise.all([generateKeyPair("RS256"), generateKeyPair("RS256")]);
const GROUPS = Array.from({ length: 200 }, (_, index) => `a-group-with-a-long-name-${index}`);

async function startProvider() {
  const login = { nonce: "", challenge: "" };
  const sign = (claims = {}, key = own.privateKey, alg = "RS256") =>
    new SignJWT({
      iss: provider.url,
      sub: "7",
      aud: "cd",
      exp: Date.now() / 1000 + 600,
      iat: 1,
      email: "ada@example.com",
      ...claims,
    })
      .setProtectedHeader({ alg })
      .sign(key);
  const provider = await startReceiver(async ({ path, body }) => {
    const { url } = provider;
    if (path === "/keys") return { status: 200, body: { keys: [await exportJWK(own.publicKey)] } };
    if (path === "/user") return { status: 200, body: { sub: "7", groups: ["from-user-info"] } };
    const endpoints = {
      authorization_endpoint: `${url}/authorize`,
      token_endpoint: `${url}/token`,
      userinfo_endpoint: `${url}/user`,
    };
    if (path !== "/token") return { status: 200, body: { issuer: url, jwks_uri: `${url}/keys`, ...endpoints } };
    if (hash("sha256", new URLSearchParams(body).get("code_verifier"), "base64url") !== login.challenge)
      return { status: 400, body: { error: "invalid_grant" } };
    return {
      status: 200,
      body: { token_type: "bearer", access_token: "a~b", id_token: await sign({ nonce: login.nonce, groups: GROUPS }) },
    };
  });
  return { url: provider.url, sign, login };
}

const toCookie = (response: Response) => ({
  cookie: response.headers
    .getSetCookie()
    .map((each) => each.split(";")[0])
    .join("; "),
});

test.for([
  ["", GROUPS],
  ["enableUserInfoGroups: true", ["from-user-info"]],
])(
  "a login with %j ends on another replica, and leads nowhere but to this server",
  async ([more, groups], { gitops }) => {
    const [provider] = await Promise.all([startProvider(), gitops.start()]);
    const oidc = `issuer: ${provider.url}\nclientID: cd\nclientSecret: $client\n${more}`;
    await createSettings(gitops, { config: { "oidc.config": oidc }, secrets: { client: "hunter2" } });
    const [one, two] = (await Promise.all([serve(gitops), serve(gitops)])).map(({ url }) => createClient(url));
    const logIn = async (returnUrl: string, state?: string) => {
      const begun = await one.send(`/auth/login?return_url=${encodeURIComponent(returnUrl)}`);
      const asked = new URL(begun.headers.get("location")).searchParams;
      Object.assign(provider.login, { nonce: asked.get("nonce"), challenge: asked.get("code_challenge") });
      return two.send(`/auth/callback?code=c&state=${state ?? asked.get("state")}`, { headers: toCookie(begun) });
    };
    const ended = await logIn("/#/application/a/b");
    expect(ended.headers.get("location")).toBe("/#/application/a/b");
    expect(await one.json("/api/v1/session/userinfo", { headers: toCookie(ended) })).toMatchObject({
      username: "ada@example.com",
      groups,
    });
    for (const away of ["https://other.invalid/", "//other.invalid", "/\\other.invalid", "/.//other.invalid"])
      expect((await logIn(away)).headers.get("location")).toBe("/");
    expect([(await logIn("/", "another")).status, (await two.send("/auth/callback?code=c&state=s")).status]).toEqual([
      401, 400,
    ]);
    const refused = await logIn("/", "x&error=access_denied&error_description=<b>");
    expect([refused.headers.get("content-type"), await refused.text()]).toEqual([
      expect.stringContaining("html"),
      expect.stringMatching(/^(?!.*<b>).*Try again/s),
    ]);
    expect(JSON.stringify(await one.json("/api/v1/settings"))).not.toContain("hunter2");
  },
);

test("a provider's token counts only if it is signed, current and for this server", async ({ gitops }) => {
  const [{ url: issuer, sign }] = await Promise.all([startProvider(), gitops.start()]);
  const clientSecret = "a secret that is long enough to sign with";
  await createSettings(gitops, { config: { "oidc.config": JSON.stringify({ issuer, clientID: "cd", clientSecret }) } });
  const { url } = await serve(gitops);
  const bad = [
    sign({ aud: "another" }),
    sign({ aud: undefined }),
    sign({ exp: 1 }),
    sign({ exp: undefined }),
    sign({ iss: `${issuer}/x` }),
  ];
  const tokens = await Promise.all([
    sign(),
    ...bad,
    sign({}, other.privateKey),
    sign({}, Buffer.from(clientSecret), "HS256"),
  ]);
  const answers = await Promise.all(tokens.map((token) => createClient(url, token).send("/api/v1/applications")));
  expect(answers.map(({ status }) => status)).toEqual([200, ...Array(7).fill(401)]);
});

test("with a certificate it serves HTTPS, and its cookie is for that alone", async ({ gitops }) => {
  const [{ cert, key }] = await Promise.all([createSelfSigned("127.0.0.1"), gitops.start()]);
  await createSettings(gitops);
  const folder = mkdtempSync(join(tmpdir(), "fairlead-tls-"));
  gitops.home.afterwards(() => rmSync(folder, { recursive: true }));
  const [tlsCert, tlsKey] = [join(folder, "tls.crt"), join(folder, "tls.key")];
  writeFileSync(tlsCert, cert);
  writeFileSync(tlsKey, key);
  const { url } = await serve(gitops, { tlsCert, tlsKey });
  const dispatcher = new Agent({ connect: { ca: cert } });
  const { headers } = await dispatcher.request({
    ...{ origin: url, path: "/api/v1/session", method: "POST", headers: { "content-type": "application/json" } },
    body: JSON.stringify({ username: "sam", password: PASSWORD }),
  });
  await dispatcher.destroy();
  expect(headers["set-cookie"]).toContain("; Secure");
  await expect(serve(gitops, { tlsCert })).rejects.toThrow("--tls-key");
});
