/** Where a token may go. Nothing here sends a request. */
import { describe, expect, test } from "vitest";
import { toApiRoot } from "../../src/argo/appset/generators/access.ts";
import { connectInCluster } from "../../src/generators/cluster-logins.ts";
import { connectLocally } from "../../src/generators/local-logins.ts";
import { loginsOf, secretOf, tokenRef } from "./sets.ts";
import { TOKEN } from "./stand-in.ts";

const api = "https://git.invalid/";
const queryOf = (host: object) => ({ kind: "labels", repository: "a/b", host: { provider: "github", ...host } });
const describeConnection = ({ apiUrl, token, transport }) =>
  [new URL(apiUrl).host, token?.value ?? (transport?.githubApp ? "app" : "anonymous")].join(" ");
const attempt = async (connect) =>
  Promise.resolve()
    .then(connect)
    .then(describeConnection, ({ message }) => message);

test.for([
  ["github", "https://api.github.com/", "https://api.github.com"],
  ["github", "https://api.acme.ghe.com", "https://api.acme.ghe.com"],
  ["github", "https://git.invalid", "https://git.invalid/api/v3"],
  ["github", "https://git.invalid/api/v3/", "https://git.invalid/api/v3"],
  ["gitlab", "https://git.invalid/lab/", "https://git.invalid/lab/api/v4"],
  ["gitea", "http://git.invalid:3000", "http://git.invalid:3000/api/v1"],
  ["github", "https://api.github.com@git.invalid", undefined],
  ["gitea", "git.invalid", undefined],
] as const)("the API of %s at %s is %s", ([provider, address, root]) => {
  expect(toApiRoot(provider, address)).toBe(root);
});

describe("in a cluster", () => {
  const env = { GITHUB_TOKEN: "own-github", GITLAB_TOKEN: "own-gitlab", GITEA_TOKEN: "own-gitea" };
  const listed = { parameters: { "allowed.scm.providers": `https://other.invalid,${api}` } };
  const strict = { parameters: { "enable.tokenref.strict.mode": "true" } };
  const tenant = { namespace: "team" };
  const labelled = secretOf({ token: "fit" }, { "argocd.argoproj.io/secret-type": "scm-creds" });
  const app = { objects: { "Secret/home/app": secretOf({ githubAppID: "7", githubAppPrivateKey: "key" }) } };
  test.for([
    [{}, {}, "api.github.com own-github"],
    [{}, listed, "api.github.com own-github"],
    [{ provider: "gitlab" }, {}, "gitlab.com own-gitlab"],
    [{ provider: "gitlab", api: "https://api.github.com" }, {}, "GITLAB_TOKEN goes only to a host among"],
    [{ api: "http://api.github.com" }, {}, "List it, or use tokenRef"],
    [{ api }, {}, "List it, or use tokenRef"],
    [{ api }, { env: {} }, "git.invalid anonymous"],
    [{ api, provider: "gitea" }, listed, "git.invalid own-gitea"],
    [{ api, tokenRef }, {}, `git.invalid ${TOKEN}`],
    [{ api: "https://third.invalid", tokenRef }, listed, "is not among"],
    [{ api: "https://ann:hunter2@git.invalid" }, {}, "api must be an http(s) URL with no login or query"],
    [{ api, tokenRef, isApiTemplated: true }, {}, "since api is a template"],
    [{ api, tokenRef, isApiTemplated: true }, listed, `git.invalid ${TOKEN}`],
    [{}, { parameters: { "enable.scm.providers": "false" } }, "enable.scm.providers in argocd-cmd-params-cm is false"],
    [{ tokenRef }, strict, "lacks the label"],
    [{ tokenRef }, { ...strict, objects: { "Secret/home/scm": labelled } }, "api.github.com fit"],
    [{ tokenRef: { ...tokenRef, key: "other" } }, {}, "the key other of the Secret scm has no token"],
    [{ tokenRef: { ...tokenRef, secretName: "../scm" } }, {}, "there is no Secret"],
    [{ caRef: { configMapName: "ca", key: "pem" } }, tenant, "there is no ConfigMap ca in the namespace team"],
    [{}, tenant, "api.github.com anonymous"],
    [{ tokenRef }, tenant, `api.github.com ${TOKEN}`],
    [{ api }, tenant, "is not among"],
    [{ api }, { ...tenant, ...listed }, "git.invalid anonymous"],
    [{ appSecretName: "app" }, { ...tenant, ...app }, "only a set in the controller's first namespace"],
    [{ appSecretName: "app" }, app, "api.github.com app"],
    [{ appSecretName: "app", api }, app, "is for https://api.github.com"],
    [{ appSecretName: "app", api }, { ...app, ...listed }, "git.invalid app"],
    [{ appSecretName: "scm" }, {}, "has no GitHub App"],
  ] as const)("%j with %j gives %s", async ([host, options, expected]) => {
    expect(await attempt(() => connectInCluster(queryOf(host), loginsOf({ env, ...options })))).toContain(expected);
  });

  test.for([
    ["home", {}, {}, "git.invalid fit"],
    ["team-a", {}, {}, "does not have the namespace team-a"],
    ["team-a", { "fairlead.dev/allow-namespaces": "ops, team-*" }, {}, "git.invalid fit"],
    ["home", {}, { token: "hunter2" }, "must be $key"],
    ["home", {}, { token: "$other" }, "there is no Secret argocd-secret"],
    ["home", {}, { requestTimeout: "1m" }, "a number of seconds"],
  ] as const)("a plugin for %s with %j and %j gives %s", async ([namespace, annotations, data, expected]) => {
    const objects = {
      "ConfigMap/home/teams": { metadata: { annotations }, data: { baseUrl: api, token: "$plugin:token", ...data } },
      "Secret/home/plugin": labelled,
    };
    const query = { kind: "plugin", configMap: "teams", parameters: {} } as const;
    expect(await attempt(() => connectInCluster(query, loginsOf({ namespace, objects })))).toContain(expected);
  });
});

describe("on a user's machine", () => {
  const tokens = { GITHUB_TOKEN: "github", GITLAB_TOKEN: "gitlab" };
  const enterprise = { ...tokens, GITHUB_ACTIONS: "true", GITHUB_SERVER_URL: api };
  const chosen = { FAIRLEAD_SCM_TOKEN: "chosen", FAIRLEAD_SCM_API_URL: `${api}api/v1` };
  test.for([
    [{ tokenRef }, tokens, "api.github.com github"],
    [{ provider: "gitlab" }, tokens, "gitlab.com gitlab"],
    [{ api }, { ...tokens, FAIRLEAD_SCM_TOKEN: "chosen" }, "git.invalid anonymous"],
    [{ api, tokenRef }, tokens, "Put one in FAIRLEAD_SCM_TOKEN, and that address in FAIRLEAD_SCM_API_URL"],
    [{ appSecretName: "app" }, {}, "Put one in GITHUB_TOKEN"],
    [{ api }, enterprise, "git.invalid github"],
    [{}, enterprise, "api.github.com anonymous"],
    [{ api: "https://other.invalid" }, enterprise, "other.invalid anonymous"],
    [{ api: `${api}pages/mallory` }, enterprise, "git.invalid anonymous"],
    [{ api, provider: "gitea" }, chosen, "git.invalid chosen"],
    [{}, chosen, "api.github.com anonymous"],
  ] as const)("%j with %j gives %s", async ([host, env, expected]) => {
    // The address that a repository lists gets no token for that.
    const { scm } = loginsOf({ parameters: { "allowed.scm.providers": "api" in host ? host.api : "" } });
    expect(await attempt(() => connectLocally(queryOf(host), { setName: "apps", scm, env }))).toContain(expected);
  });

  test("a set cannot have a token sent to a host that is not verified", () => {
    const context = { setName: "apps", scm: loginsOf().scm, env: tokens };
    expect(connectLocally(queryOf({ insecure: true }), context).transport).toBeUndefined();
  });
});
