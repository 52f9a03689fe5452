import { Agent } from "undici";
import { expect } from "vitest";
import { test } from "../controller/e2e/gitops.ts";
import { GROUPS, other, startProvider } from "./provider.ts";
import { createCertificate, createClient, createSettings, PASSWORD, serve } from "./serve.ts";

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
  const [{ cert, tlsCert, tlsKey }] = await Promise.all([createCertificate(gitops), gitops.start()]);
  await createSettings(gitops);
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
