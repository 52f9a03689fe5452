/** The generators against stand-ins for GitHub, GitLab and a plugin. */
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { EtagCache } from "../../src/scm/etag-cache.ts";
import { serveGitHub } from "../controller/repositories/github.ts";
import { openController, secretOf, tokenRef } from "./sets.ts";
import { type Host, pullsUpTo, shaOf, startHost, TOKEN } from "./stand-in.ts";

const PROVIDERS = ["github", "gitlab"] as const;
const numbersOf = (rows) => rows.map(({ number }) => Number(number));

function pullRequests(provider: string, { origin: api }: Host, own = {}, more = {}) {
  const repository = provider === "github" ? { owner: "acme", repo: "shop" } : { project: "acme/shop" };
  return { pullRequest: { [provider]: { api, tokenRef, ...repository, ...own }, ...more } };
}

function repositories(provider: string, { origin: api }: Host, own = {}, more = {}) {
  const owner = provider === "github" ? { organization: "acme" } : { group: "acme" };
  return { scmProvider: { [provider]: { api, tokenRef, ...owner, ...own }, ...more } };
}

describe.each(PROVIDERS)("the pull requests of %s", (provider) => {
  test("have Argo CD's parameters, and need every label", async () => {
    const sha = "0123456789".repeat(4);
    const pull = { number: 7, branch: "Fix/My_Bug", title: "{{ fail }}", sha, labels: ["preview", "web"] };
    const host = await startHost({ pulls: [pull, { number: 8, labels: ["web"] }] });
    const generator = pullRequests(provider, host, { labels: ["web", "preview"] }, { values: { was: "{{ .title }}" } });
    expect(await openController()(generator)).toEqual([
      {
        ...{
          number: "7",
          title: "{{ fail }}",
          author: "ann",
          labels: ["preview", "web"],
          values: { was: "{{ fail }}" },
        },
        ...{ branch: "Fix/My_Bug", branch_slug: "fix-my-bug", target_branch: "main", target_branch_slug: "main" },
        ...{ head_sha: sha, head_short_sha: "01234567", head_short_sha_7: "0123456" },
      },
    ]);
  });

  test("are read from every page, and cost only 304s while nothing changes", async () => {
    const [host, run] = [await startHost({ pulls: pullsUpTo(230) }), openController()];
    expect(await run(pullRequests(provider, host))).toHaveLength(230);
    host.requests.length = 0;
    expect(await run(pullRequests(provider, host))).toHaveLength(230);
    expect(new Set(host.requests.map(({ status }) => status))).toEqual(new Set([304]));
  });

  test("include a new one after a full page that has not changed", async () => {
    const [host, run] = [await startHost({ pulls: pullsUpTo(100) }), openController()];
    await run(pullRequests(provider, host));
    host.pulls.push({ number: 101 });
    expect(await run(pullRequests(provider, host))).toHaveLength(101);
  });

  test("include one that slips to an earlier page", async () => {
    const host = await startHost({ pulls: pullsUpTo(150) });
    host.intercept = (path) => void (path.includes("page=2") && host.pulls[0].number === 1 && host.pulls.shift());
    expect(numbersOf(await openController()(pullRequests(provider, host)))).toEqual(numbersOf(pullsUpTo(150).slice(1)));
  });

  test("fail if they never hold still", async () => {
    const host = await startHost({ pulls: pullsUpTo(150) });
    host.intercept = (path) => void (path.includes("page=2") && host.pulls.shift());
    await expect(openController()(pullRequests(provider, host))).rejects.toThrow("keeps changing");
  });

  test.for([
    [{ status: 200, body: "<html>Sign in</html>" }, "has no list"],
    [{ status: 200, body: { message: "Moved" } }, "has no list"],
    [{ status: 200, body: [{ number: 500, iid: 500 }] }, "has no title for a"],
    [{ status: 200, body: [null] }, "for an item"],
    [{ status: 204 }, "has no list"],
    [{ status: 304 }, "with 304"],
    [{ status: 404 }, "may not see it"],
    [{ status: 502 }, "with 502"],
  ] as const)("fail if the second page is %j", async ([reply, message]) => {
    const host = await startHost({
      pulls: pullsUpTo(101),
      intercept: (path) => (/&page=2/.test(path) ? reply : undefined),
    });
    await expect(openController()(pullRequests(provider, host))).rejects.toThrow(message);
  });
});

test("GitLab is given the state, and lists every state without one", async () => {
  const host = await startHost({ pulls: [{ number: 1, state: "closed" }, { number: 2 }] });
  const run = openController();
  expect(numbersOf(await run(pullRequests("gitlab", host, { project: "42" })))).toEqual([1, 2]);
  expect(numbersOf(await run(pullRequests("gitlab", host, { pullRequestState: "opened" })))).toEqual([2]);
});

describe("a token", () => {
  test("follows no redirect or link to another host", async () => {
    const [host, other] = [await startHost({ pulls: pullsUpTo(1) }), await startHost()];
    host.intercept = (path) => ({ status: 302, headers: { location: other.origin + path } });
    await expect(openController()(pullRequests("github", host))).rejects.toThrow("redirected");
    const headers = { link: `<${other.origin}/api/v3/repos/acme/shop/pulls?page=2>; rel="next"` };
    host.intercept = (path) => (path.endsWith("&page=1") ? { status: 200, headers, body: [] } : undefined);
    await openController()(pullRequests("github", host));
    expect(other.requests).toEqual([]);
  });

  test("is in no message, although the host repeats it", async () => {
    const run = openController({ token: "expired-hunter2" });
    const { message } = await run(pullRequests("github", await startHost())).catch((error) => error);
    expect(message).toContain("The token in the key token of the Secret scm is wrong or has expired.");
    expect(message).not.toContain("hunter2");
  });

  test("is not given the answers that another has had", async () => {
    const [host, run] = [await startHost({ pulls: pullsUpTo(1) }), openController()];
    await run(pullRequests("github", host));
    await run(pullRequests("github", host, { tokenRef: undefined }));
    expect(host.requests).toMatchObject([{ status: 200 }, { status: 200, authorization: undefined }]);
  });

  test("comes from a GitHub App, at the host of its Secret", async () => {
    const github = await serveGitHub("/nowhere");
    const run = openController({ objects: { "Secret/home/app": secretOf(github.fields) } });
    // That stand-in has only an App's own calls, so it turns the installation's token down.
    const generator = { pullRequest: { github: { owner: "acme", repo: "shop", appSecretName: "app" } } };
    await expect(run(generator)).rejects.toThrow(
      `${github.apiHost} answered GET /api/v3/repos/acme/shop/pulls with 401`,
    );
    await expect(run(generator)).rejects.toThrow("The token in the GitHub App 7 is wrong");
    expect(github.state.issued).toBe(2);

    const issued = { status: 201, body: { token: TOKEN, expires_at: "2999-01-01T00:00:00Z" } };
    const intercept = (path: string) => (path === "/api/v3/app/installations/42/access_tokens" ? issued : undefined);
    const { origin } = await startHost({ pulls: pullsUpTo(1), intercept });
    const app = secretOf({ ...github.fields, githubAppInstallationID: "42", githubAppEnterpriseBaseUrl: origin });
    expect(await openController({ objects: { "Secret/home/app": app } })(generator)).toHaveLength(1);
  });
});

describe("a rate limit", () => {
  const NOW = Date.parse("2030-01-01T00:00:00Z");
  const reset = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(NOW / 1000 + 600) };
  test.for([
    { status: 403, headers: reset },
    { status: 429, headers: { "retry-after": "600" } },
    { status: 200, headers: reset, body: [] },
  ])("of %j stops that token's requests until it ends", async (reply) => {
    vi.useFakeTimers({ toFake: ["Date"], now: NOW });
    onTestFinished(() => void vi.useRealTimers());
    const headers = { ...reply.headers, date: new Date(NOW).toUTCString() };
    const [host, run] = [await startHost({ intercept: () => ({ ...reply, headers }) }), openController()];
    await run(pullRequests("github", host)).catch(() => {});
    host.intercept = undefined;
    await expect(run(repositories("github", host))).rejects.toThrow("allows no request until 2030-01-01T00:10:00Z");
    expect(host.requests).toHaveLength(1);
    await run(pullRequests("github", host, { tokenRef: undefined }));
    vi.setSystemTime(NOW + 600_000);
    await run(pullRequests("github", host));
  });
});

describe.each(PROVIDERS)("the repositories of %s", (provider) => {
  const repos = [
    {
      name: "shop",
      topics: ["web", "paid"],
      branches: { main: ["k8s/app.yaml"], "Fix/One": ["k8s/app.yaml", "skip"] },
    },
    { name: "blog", topics: ["web"], branches: { main: ["README.md"] } },
    { name: "old", archived: true, branches: { main: [] } },
    { name: "new", branches: {} },
  ];

  test("have Argo CD's parameters", async () => {
    const generator = repositories(provider, await startHost({ repos: repos.slice(0, 1) }), { allBranches: true });
    const sha = shaOf("Fix/One");
    expect((await openController()(generator))[1]).toEqual({
      ...{ organization: "acme", repository: "shop", repository_id: 1, url: "git@git.invalid:acme/shop.git" },
      ...{ branch: "Fix/One", branchNormalized: "fix-one", labels: "web,paid" },
      ...{ sha, short_sha: sha.slice(0, 8), short_sha_7: sha.slice(0, 7) },
    });
  });

  const all = { allBranches: true };
  test.for([
    [{}, [], "shop@main blog@main old@main"],
    [provider === "github" ? { excludeArchivedRepos: true } : {}, [{ labelMatch: "^web$" }], "shop@main blog@main"],
    [provider === "gitlab" ? { includeArchivedRepos: true } : {}, [{}], "shop@main blog@main old@main"],
    [{}, [{ repositoryMatch: "log" }, { labelMatch: "paid" }], "shop@main blog@main"],
    [{}, [{ repositoryMatch: "log", labelMatch: "paid" }], ""],
    [all, [{ pathsExist: ["k8s/"] }], "shop@main shop@Fix/One"],
    [all, [{ pathsExist: ["k8s/app.yaml"], pathsDoNotExist: ["skip"] }], "shop@main"],
    [all, [{ repositoryMatch: "shop" }, { branchMatch: "main" }], "shop@main"],
    [all, [{ repositoryMatch: "shop", branchMatch: "Fix" }, { pathsExist: ["README.md"] }], "shop@Fix/One blog@main"],
  ] as const)("with %j and the filters %j are %j", async ([own, filters, expected]) => {
    const rows = await openController()(repositories(provider, await startHost({ repos }), own, { filters }));
    expect(rows.map(({ repository, branch }) => `${repository}@${branch}`).join(" ")).toBe(expected);
  });

  test("are read from every page, and those that a filter rules out cost nothing more", async () => {
    const many = Array.from({ length: 120 }, (_, index) => ({ name: `app-${index}`, branches: { main: [] } }));
    const host = await startHost({ repos: many });
    const more = { cloneProtocol: "https", filters: [{ repositoryMatch: "-119$" }] };
    expect(await openController()(repositories(provider, host, {}, more))).toMatchObject([
      { url: "https://git.invalid/acme/app-119.git" },
    ]);
    expect(host.requests.filter(({ path }) => path.includes("branches"))).toHaveLength(1);
  });

  test.for([
    ["branches", /branches/],
    ["paths", /contents|files|tree/],
  ] as const)("fail if the token loses sight of one before its %s are read", async ([, from]) => {
    let isHidden = false;
    const intercept = (path: string) => {
      isHidden ||= from.test(path);
      return isHidden ? { status: 404 } : undefined;
    };
    const host = await startHost({ repos: repos.slice(0, 1), intercept });
    const generator = repositories(provider, host, {}, { filters: [{ pathsExist: ["k8s"] }] });
    await expect(openController()(generator)).rejects.toThrow("may not see it");
  });

  test("fail if the host does not have the commit yet", async () => {
    const intercept = (path: string) => (/contents|files|tree|commits/.test(path) ? { status: 404 } : undefined);
    const host = await startHost({ repos: repos.slice(0, 1), intercept });
    const generator = repositories(provider, host, {}, { filters: [{ pathsExist: ["k8s"] }] });
    await expect(openController()(generator)).rejects.toThrow("It does not exist");
  });
});

describe("a plugin", () => {
  const generator = { plugin: { configMapRef: { name: "teams" }, input: { parameters: { tier: ["a"] } } } };
  const open = ({ origin }: Host) =>
    openController({
      objects: {
        "ConfigMap/home/teams": { metadata: {}, data: { baseUrl: `${origin}/`, token: "$plugin.token" } },
        "Secret/home/argocd-secret": secretOf({ "plugin.token": TOKEN }),
      },
    });

  test("is given the set's name and input, and its items are rows", async () => {
    const host = await startHost({ output: { parameters: [{ team: { size: 2 } }] } });
    const { input } = generator.plugin;
    expect(await open(host)(generator)).toEqual([{ team: { size: 2 }, generator: { input } }]);
    expect(host.requests[0].authorization).toBe(`Bearer ${TOKEN}`);
    expect(JSON.parse(host.requests[0].body)).toEqual({ applicationSetName: "apps", input });
  });

  test.for([undefined, {}, { parameters: null }, { parameters: ["a"] }])("fails with the output %j", async (output) => {
    await expect(open(await startHost({ output }))(generator)).rejects.toThrow("output.parameters");
  });
});

test("the cache drops what was used longest ago", () => {
  const cache = new EtagCache(25_000);
  const answer = { headers: new Headers({ etag: "a" }), text: "x".repeat(10_000) };
  for (const key of ["a", "b", "a"]) cache.set(key, answer);
  cache.set("c", answer);
  expect(["a", "b", "c"].filter((key) => cache.get(key))).toEqual(["a", "c"]);
});
