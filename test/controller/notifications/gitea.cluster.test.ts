import { afterAll, beforeAll, expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { type Gitea, startGitea } from "../../support/gitea.ts";
import { deployment, object, secret } from "../../support/objects.ts";
import { AUTOMATED, IN_CLUSTER, labelledSecret, test } from "../e2e/gitops.ts";

const REPO = "/repos/tester/shop";
let gitea: Gitea;

beforeAll(async () => {
  gitea = await startGitea();
});
afterAll(() => gitea?.stop());

/** What a commit has been told, the oldest first. */
async function listStatuses(commit: string) {
  const all = await gitea.api("GET", `${REPO}/statuses/${commit}`);
  return all
    .toSorted((a, b) => a.id - b.id)
    .map(({ context, status, description }) => `${context} ${status}: ${description}`);
}

test("a pull request gets an environment and a green commit, then the cause of a bad one, and loses it on closing", async ({
  gitops,
  app,
}) => {
  const [origin, { repository, home }] = [`http://${gitea.host}`, gitops];
  const repoURL = `${origin}/tester/shop.git`;
  const push = async (branch: string, files: object) => {
    const commit = await repository.commit(files);
    await repository.git(
      "push",
      repoURL.replace("//", `//${gitea.username}:${gitea.password}@`),
      `HEAD:refs/heads/${branch}`,
    );
    return commit;
  };
  await gitea.api("POST", "/user/repos", { name: "shop", private: true, default_branch: "main" });
  const { sha1: token } = await gitea.api("POST", "/users/tester/tokens", { name: "cd", scopes: ["write:repository"] });
  const base = await push("main", { "deploy/web.yaml": deployment("web") });
  const good = await push("topic", { "deploy/web.yaml": deployment("web", { tag: "v2" }) });

  const template = {
    metadata: { name: "pr-{{number}}", annotations: { "fairlead.dev/grace": "2s" } },
    spec: {
      project: "default",
      source: { repoURL, path: "deploy", targetRevision: "{{head_sha}}" },
      destination: { server: IN_CLUSTER, namespace: app.namespace },
      syncPolicy: AUTOMATED,
    },
  };
  const tokenRef = { secretName: "repository", key: "password" };
  const generators = [{ pullRequest: { gitea: { api: origin, owner: "tester", repo: "shop", tokenRef } } }];
  await home.create(
    labelledSecret("repository", "repository", {
      url: repoURL,
      username: "tester",
      password: token,
      commitStatus: "gitea",
    }),
    secret("argocd-secret", { "webhook.gitea.secret": "webhook-secret" }),
  );
  // Nothing is polled, so all that follows comes by Gitea's own webhooks.
  const { url } = await gitops.start({ listen: "127.0.0.1:0", pollEvery: 0 });
  const config = { url: `${url}/api/webhook`, content_type: "json", secret: "webhook-secret" };
  await gitea.api("POST", `${REPO}/hooks`, { type: "gitea", active: true, config, events: ["push", "pull_request"] });
  await home.create(object("argoproj.io/v1alpha1", "ApplicationSet", "previews", { spec: { generators, template } }));
  await eventually(async () => expect((await home.get("ApplicationSet/previews")).status).toBeDefined());

  await eventually(() => gitea.api("POST", `${REPO}/pulls`, { title: "Release 2", head: "topic", base: "main" }));
  await gitops.settles(good, "pr-1");
  expect((await app.get("Deployment/web")).spec.template.spec.containers[0].image).toMatch(/:v2$/);
  await eventually(async () =>
    expect((await gitea.api("GET", `${REPO}/commits/${good}/status`)).state).toBe("success"),
  );
  expect((await listStatuses(good)).at(-1)).toBe("fairlead/pr-1 success: It is deployed and Healthy.");

  const bad = await push("topic", { "deploy/web.yaml": deployment("web", { tag: "missing" }) });
  await eventually(async () =>
    expect(await listStatuses(bad)).toEqual([
      "fairlead/pr-1 pending: It is syncing.",
      expect.stringMatching(
        /^fairlead\/pr-1 failure: Deployment\/web failed: a pod cannot pull \S+web:missing: the registry does not/,
      ),
    ]),
  );
  expect(await listStatuses(base)).toEqual([]);

  await gitea.api("PATCH", `${REPO}/pulls/1`, { state: "closed" });
  await gitops.gone("pr-1");
  expect(await app.get("Deployment/web")).toBeUndefined();
  expect(JSON.stringify(gitops.log)).not.toContain(token);
});
