/** GitHub and GitLab as loopback stand-ins that follow their APIs' documents. Gitea's statuses are tested on a real one. */
import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { sendCommitStatus } from "../../src/notifications/commit-status.ts";
import { A, B, failed } from "../argo/notifications/apps.ts";
import { prepare, send } from "./message.ts";
import { startReceiver } from "./receiver.ts";

const privateKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
  type: "pkcs1",
  format: "pem",
});
const REPO = "/api/v3/repos/acme/shop";
const source = { repoURL: "git@127.0.0.1:acme/shop.git" };
const TAGGED = "<!-- argocd-notifications cd -->";

const ANSWERS = {
  "POST /api/v3/app/installations/2/access_tokens": { token: "ghs_token", expires_at: "2100-01-01T00:00:00Z" },
  [`GET ${REPO}/deployments?ref=${A}&environment=prod`]: [],
  [`POST ${REPO}/deployments`]: { id: 5 },
  [`GET ${REPO}/commits/${A}/pulls?per_page=100`]: [{ number: 7 }],
  [`GET ${REPO}/commits/${A}/pulls?page=2`]: [{ number: 8 }],
  [`GET ${REPO}/issues/7/comments?per_page=100`]: [{ id: 70, body: TAGGED, user: { login: "cd[bot]" } }],
  [`GET ${REPO}/issues/8/comments?per_page=100`]: [{ id: 80, body: `> ${TAGGED}`, user: { login: "ada" } }],
};

async function startGitHub() {
  const github = await startReceiver(({ method, path }) => ({
    status: method === "POST" ? 201 : 200,
    headers: path.endsWith("pulls?per_page=100") ? { link: '<https://x.invalid/pulls?page=2>; rel="next"' } : {},
    body: ANSWERS[`${method} ${path}`] ?? { id: 1 },
  }));
  const options = { appID: 1, installationID: "2", privateKey, enterpriseBaseURL: `${github.url}/api/v3` };
  const listWrites = () =>
    github.requests
      .filter(({ method, path }) => method !== "GET" && path.startsWith(REPO))
      .map(({ path, body }) => [path.slice(REPO.length), JSON.parse(body)]);
  return { github, listWrites, service: { "service.github": JSON.stringify(options) } };
}

test("the service github does all that its template asks for, as an App", async () => {
  const { github, listWrites, service } = await startGitHub();
  const block = {
    status: { state: "failure", label: "cd/{{ .app.metadata.name }}" },
    deployment: { state: "failure", environment: "prod", requiredContexts: [], autoMerge: false },
    checkRun: { name: "cd", conclusion: "failure", output: { title: "Failed", summary: "{{ .fairlead.fix }}" } },
    pullRequestComment: { content: "It failed.", commentTag: "cd" },
    repositoryDispatch: { event_type: "failed", client_payload: '{"app": "{{ .app.metadata.name }}"}' },
  };
  await send(
    { ...service, "template.x": JSON.stringify({ message: "🚀 ".concat("x".repeat(200)), github: block }) },
    "github",
    { apps: [failed({ source })] },
  );
  expect(listWrites()).toMatchObject([
    [`/statuses/${A}`, { state: "failure", context: "cd/shop", description: `${"x".repeat(139)}…` }],
    ["/deployments", { ref: A, environment: "prod", required_contexts: [], auto_merge: false }],
    ["/deployments/5/statuses", { state: "failure" }],
    ["/check-runs", { head_sha: A, status: "completed", output: { summary: "Push the image (shop/all.yaml:16)" } }],
    ["/issues/comments/70", { body: `It failed.\n${TAGGED}` }],
    ["/issues/8/comments", { body: `It failed.\n${TAGGED}` }],
    ["/dispatches", { event_type: "failed", client_payload: { app: "shop" } }],
  ]);
  expect(github.requests.at(-1).headers.authorization).toBe("Bearer ghs_token");
});

test("with no template it sets a status, and an Application cannot lead it to another path", async () => {
  const { listWrites, service } = await startGitHub();
  await send(service, "github", { apps: [failed({ source })] });
  expect(listWrites()).toMatchObject([[`/statuses/${A}`, { state: "failure", context: "fairlead/shop" }]]);
  await expect(prepare(service, "github", { apps: [failed({ source, revision: "../../hooks" })] })).rejects.toThrow(
    "does not give a commit",
  );
  const apps = [failed({ source: { repoURL: "https://127.0.0.1/../app" } })];
  await expect(prepare(service, "github", { apps })).rejects.toThrow("does not give the URL");
  await expect(prepare(service, "github")).rejects.toThrow("is on github.com, and the service is for 127.0.0.1");
});

test("the built-in status goes on the commit that the event is about, and a creation has none", async () => {
  const { listWrites, service } = await startGitHub();
  const options = { apps: [failed({ source })], commits: [{ ...source, id: B }] };
  for (const trigger of ["on-created", "on-sync-status-unknown"])
    await send(service, "github", { ...options, trigger });
  expect(listWrites()).toMatchObject([[`/statuses/${B}`, { state: "failure" }]]);
});

async function setStatus(provider: string, state: string, reply?: object) {
  const host = await startReceiver(() => reply);
  const target = {
    provider,
    repoURL: `${host.url}/acme/shop.git`,
    prefix: "cd",
    credentials: { password: "t0ken-t0ken\n" },
  };
  const subject = { name: "shop", url: "https://cd.example.com/applications/shop" };
  await sendCommitStatus({ sha: A, state, description: "Why." }, subject, target, new AbortController().signal);
  return [host.requests[0].path, host.requests[0].headers.authorization, JSON.parse(host.requests[0].body)];
}

const COMMON = { description: "Why.", target_url: "https://cd.example.com/applications/shop" };

test.for([
  ["github", "failure", `${REPO}/statuses/${A}`, { state: "failure", context: "cd/shop" }],
  ["gitlab", "failure", `/api/v4/projects/acme%2Fshop/statuses/${A}`, { state: "failed", name: "cd/shop" }],
  ["gitlab", "superseded", `/api/v4/projects/acme%2Fshop/statuses/${A}`, { state: "canceled", name: "cd/shop" }],
])("a commit status on %s for %s", async ([provider, state, path, body]) => {
  expect(await setStatus(provider, state)).toEqual([path, "Bearer t0ken-t0ken", { ...body, ...COMMON }]);
});

test("a host's refusal of a status says what to do, and when", async () => {
  const repeated = { status: 400, body: { message: "Cannot transition status via :enqueue from :pending" } };
  await expect(setStatus("gitlab", "pending", repeated)).resolves.toBeDefined();
  await expect(setStatus("github", "pending", { status: 403 })).rejects.toThrow("statuses: write");
  const limited = { status: 403, headers: { "retry-after": "60" }, body: { message: "secondary rate limit" } };
  await expect(setStatus("github", "pending", limited)).rejects.toMatchObject({
    code: "unreachable",
    retryAfter: 60_000,
  });
});
