import { expect, test } from "vitest";
import { createSelfSigned } from "../../../src/fronts/terraform/plugin/serve.ts";
import { namesIn } from "../../source/render/controller.ts";
import { configMap, repository, spyingOn } from "../../source/render/setup.ts";
import { project, REPO, resolved, typedSecret } from "../settings/fixtures.ts";
import { declare, openedOffline, repositorySecret, serveProxy } from "./declared.ts";
import { serveGitHub } from "./github.ts";

const APP = { "app/a.yaml": configMap("a"), "app/kustomization.yaml": "resources: [a.yaml]" };

test.each([{ githubAppInstallationID: "42" }, {}])(
  "asks for one token for all of an owner's work, with %j",
  async (id) => {
    const { fields, state, host } = await serveGitHub(repository(APP).folder);
    const access = await declare([repositorySecret({ ...fields, ...id, url: `${host}/acme` }, "repo-creds")]);
    const { once } = await openedOffline();
    const urls = [fields.url, `${host}/ACME/more/shop.git`];
    const results = await Promise.all(urls.map((repoURL) => once({ repoURL, path: "app" }, access)));
    expect([results.map(namesIn), state.issued]).toEqual([[["a"], ["a"]], 1]);
  },
);

test("renews a token before it ends, with no new fetch or render", async () => {
  const { fields, state } = await serveGitHub(repository(APP).folder);
  const spy = spyingOn("git");
  const { follow } = await openedOffline({ PATH: spy.env.PATH ?? "" });
  const app = follow({ repoURL: fields.url, path: "app" }, await declare([repositorySecret(fields)]));
  state.minutes = 9;
  const first = await app.read();
  const [commands, issued] = [spy.argumentsSeen(), state.issued];

  state.isDown = true;
  expect((await app.read("normal")).manifests).toBe(first.manifests);
  expect(state.issued).toBe(issued);

  Object.assign(state, { isDown: false, minutes: 60 });
  for (const _poll of [1, 2]) expect((await app.read("normal")).manifests).toBe(first.manifests);
  expect([state.issued, state.used]).toEqual([issued + 1, `ghs_hunter${issued + 1}`]);
  expect(spy.argumentsSeen().slice(commands.length)).toMatch(/^((ls-remote .*|http-backend)\n)+$/);
  expect(spy.argumentsSeen()).not.toContain("hunter");
});

test("replaces a token that was revoked", async () => {
  const { fields, state } = await serveGitHub(repository(APP).folder);
  const app = (await openedOffline()).follow(
    { repoURL: fields.url, path: "app" },
    await declare([repositorySecret(fields)]),
  );
  await app.read();
  state.valid.clear();
  await expect(app.read("normal")).rejects.toThrow("Authentication failed");
  expect(namesIn(await app.read("normal"))).toEqual(["a"]);
});

test("reaches the API through the Secret's proxy, and trusts only the declared authority", async () => {
  const tls = await createSelfSigned("127.0.0.1");
  const { fields, host, apiHost } = await serveGitHub(repository(APP).folder, tls);
  const proxy = await serveProxy();
  const secret = repositorySecret({ ...fields, proxy: proxy.url, noProxy: new URL(host).host });
  const source = { repoURL: fields.url, path: "app" };
  const { once, refusal } = await openedOffline();
  expect(await refusal(source, await declare([secret]))).toMatch(/self.signed/);
  const trusting = await declare([secret], ["*"], { authorities: { "127.0.0.1": tls.cert } });
  expect(namesIn(await once(source, trusting))).toEqual(["a"]);
  expect([...new Set(proxy.asked)]).toEqual([apiHost]);
});

test("says why an App cannot log in, and lends no token to another key", async () => {
  const { fields, state, host } = await serveGitHub(repository(APP).folder);
  const { once, refusal } = await openedOffline();
  await once({ repoURL: fields.url, path: "app" }, await declare([repositorySecret(fields)]));
  const explain = async (changes: Record<string, string>) =>
    refusal(
      { repoURL: changes.url ?? fields.url, path: "app" },
      await declare([repositorySecret({ ...fields, ...changes })]),
    );
  expect(await explain({ githubAppPrivateKey: "hunter2" })).toMatch(
    /: githubAppPrivateKey is not an RSA key in PEM\.$/,
  );
  expect(await explain({ githubAppID: "8" })).toMatch(
    /^The GitHub App 8 cannot log in at .*401 \(Bad credentials\)\.$/,
  );
  expect(await explain({ githubAppInstallationID: "5" })).toContain("404");
  expect(await explain({ url: `${host}/nobody/shop.git` })).toContain("it is not installed for nobody");
  state.isDown = true;
  expect(await explain({ githubAppInstallationID: "42" })).toContain("503 (No answer for bearer …)");
});

const KEY = { url: REPO, githubAppID: "7\n", githubAppPrivateKey: "key" };

test.for<[object, object]>([
  [{}, { githubApp: { id: 7, privateKey: "key", apiUrl: "https://api.github.com" } }],
  [{ password: "word" }, { password: "word" }],
])("reads a Secret with %j", async ([fields, expected]) => {
  const { repositories, unsupported } = await resolved([
    project(),
    typedSecret("repository", "app", { ...KEY, ...fields }),
  ]);
  expect([repositories.credentialsFor(REPO), unsupported]).toEqual([expected, []]);
});

test.each([
  { githubAppID: "" },
  { githubAppID: "Iv1.hunter2" },
  { githubAppInstallationID: "hunter2" },
  { githubAppEnterpriseBaseUrl: "github.invalid" },
  { githubAppEnterpriseBaseUrl: "https://me:hunter2@github.invalid" },
  { forceHttpBasicAuth: "hunter2" },
])("refuses a Secret with %j", async (fields) => {
  await expect(resolved([project(), typedSecret("repository", "app", { ...KEY, ...fields })])).rejects.toThrow(
    new RegExp(`^The Secret app cannot be used: ${Object.keys(fields)[0]} must be (?!.*hunter2)`),
  );
});
