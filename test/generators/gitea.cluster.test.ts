/** The generators against a real Gitea, whose pages hold two items. */
import { afterAll, beforeAll, expect } from "vitest";
import { test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { createGiteaToken, type Gitea, startGitea } from "../support/gitea.ts";
import { secret } from "../support/objects.ts";
import { listNames, previewsOf } from "./controller.ts";
import { openController, tokenRef } from "./sets.ts";

let gitea: Gitea;
let token: string;
const login = () => ({ api: `http://${gitea.host}/`, owner: "acme", tokenRef });

function createRepository(name: string, hasCommit = true) {
  return gitea.api("POST", "/orgs/acme/repos", { name, private: true, auto_init: hasCommit, default_branch: "main" });
}

async function openPullRequest(repository: string, branch: string) {
  const root = `/repos/acme/${repository}`;
  await gitea.api("POST", `${root}/contents/k8s/a.yaml`, { content: btoa(branch), new_branch: branch });
  await gitea.api("POST", `${root}/pulls`, { title: `Add ${branch}`, head: branch, base: "main" });
}

beforeAll(async () => {
  gitea = await startGitea({ pageSize: 2 });
  token = await createGiteaToken(gitea, gitea.username, ["read:repository", "read:organization", "read:issue"]);
  await gitea.api("POST", "/orgs", { username: "acme" });
  for (const name of ["shop", "blog", "docs", "empty"]) await createRepository(name, name !== "empty");
  for (const name of ["a", "b", "c"]) await gitea.api("POST", "/repos/acme/shop/labels", { name, color: "#000000" });
  for (const number of [1, 2, 3, 4, 5]) await openPullRequest("shop", `fix/no_${number}`);
  await gitea.api("PATCH", "/repos/acme/shop/pulls/2", { state: "closed" });
  await gitea.api("POST", "/repos/acme/shop/issues/5/labels", { labels: ["c"] });
}, 90_000);
afterAll(() => gitea?.stop());

test("every page of pull requests is read", async () => {
  const run = (more = {}) =>
    openController({ token })({ pullRequest: { gitea: { ...login(), repo: "shop", ...more } } });
  expect((await run()).map(({ number }) => number)).toEqual(["1", "3", "4", "5"]);
  expect(await run({ labels: ["c"] })).toMatchObject([
    { title: "Add fix/no_5", branch_slug: "fix-no-5", author: "tester", head_sha: expect.stringMatching(/^\w{40}$/) },
  ]);
  await expect(run({ tokenRef: undefined })).rejects.toThrow("No token was sent");
});

test("every page of repositories, labels and branches is read", async () => {
  const run = (allBranches: boolean, filters: object[] = []) =>
    openController({ token })({ scmProvider: { gitea: { ...login(), allBranches }, cloneProtocol: "https", filters } });
  expect((await run(false)).map(({ repository }) => repository).sort()).toEqual(["blog", "docs", "shop"]);
  expect(await run(false, [{ labelMatch: "c" }])).toMatchObject([
    { url: `http://${gitea.host}/acme/shop`, labels: "a,b,c", branch: "main" },
  ]);
  const rows = await run(true, [{ pathsExist: ["k8s", "k8s/a.yaml"], pathsDoNotExist: ["other"] }]);
  expect(rows.map(({ branch }) => branch).sort()).toEqual([1, 2, 3, 4, 5].map((number) => `fix/no_${number}`));
});

test("its webhooks make and remove an Application, and follow a push", async ({ gitops }) => {
  await gitops.home.create(secret("scm", { token }));
  await gitops.home.create(secret("argocd-secret", { "webhook.gitea.secret": "open-sesame" }));
  const { url } = await gitops.start({ listen: "127.0.0.1:0" });
  const config = { url: `${url}/api/webhook`, content_type: "json", secret: "open-sesame" };
  const hook = { type: "gitea", active: true, events: ["push", "pull_request"], config };
  await gitea.api("POST", "/repos/acme/blog/hooks", hook);
  await gitops.home.create(await previewsOf(gitops, { gitea: { ...login(), repo: "blog" } }));
  await eventually(async () => expect((await gitops.home.get("ApplicationSet/previews")).status).toBeDefined());
  await openPullRequest("blog", "post");
  await gitops.settles(undefined, "pr-1");
  const change = { content: btoa("b"), branch: "post" };
  const { commit } = await gitea.api("POST", "/repos/acme/blog/contents/k8s/b.yaml", change);
  await eventually(async () => expect((await gitops.application("pr-1")).metadata.annotations.head).toBe(commit.sha));
  await gitea.api("PATCH", "/repos/acme/blog/pulls/1", { state: "closed" });
  await eventually(async () => expect(await listNames(gitops)).toEqual([]));
});
