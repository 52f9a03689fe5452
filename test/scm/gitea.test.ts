/** The action and `preview --comment`, against a real Gitea. The tests share one pull request, and run in order. */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { fairlead, folderWith } from "../fronts/cli/program.ts";
import { createRepository, type Files, type TestRepository } from "../support/git.ts";
import {
  createGiteaToken,
  createGiteaUser,
  type Gitea,
  type GiteaJob,
  startGitea,
  takeGiteaJob,
} from "../support/gitea.ts";
import { type Job, runAction } from "./action.ts";
import { toApplication, toConfigMap, toFleet, withColour } from "./fleet.ts";

const MARKER = "<!-- fairlead-preview -->";
const API = "/repos/tester/fleet";
const WORKFLOW = "on: pull_request\njobs: {preview: {runs-on: ubuntu-latest, steps: [{run: 'true'}]}}\n";
/** A shell would run a part of this name. */
const BASE = "main$(>ran)";

let gitea: Gitea;
let work: TestRepository;
let job: GiteaJob;
let [origin, remote, token] = ["", "", ""];
/** The outputs of the action's build, which only its first run makes. */
let done: Job["done"];

beforeAll(async () => {
  [gitea, work] = await Promise.all([startGitea({ actions: true }), createRepository()]);
  origin = `http://${gitea.host}/tester/fleet.git`;
  remote = origin.replace("//", `//${gitea.username}:${gitea.password}@`);
  await gitea.api("POST", "/user/repos", { name: "fleet", private: true, auto_init: true });
  await work.git("remote", "add", "origin", origin);
  await work.commit({ ...toFleet(origin), ".gitea/workflows/preview.yml": WORKFLOW });
  await work.git("branch", BASE);
  await work.git("switch", "--create", "topic");
  await work.commit(withColour("green"));
  await work.commit({
    "package.json": '{"scripts": {"prepare": "touch ran"}}',
    ".npmrc": "registry=http://127.0.0.1:0",
  });
  await work.git("switch", BASE);
  await work.commit({ "web/later.yaml": toConfigMap({}, "only-on-the-base") });
  await work.git("switch", "topic");
  await work.git("push", remote, BASE, "topic");
  await createGiteaUser(gitea, "bot");
  await gitea.api("PUT", `${API}/collaborators/bot`, { permission: "read" });
  token = await createGiteaToken(gitea, "bot", ["write:issue", "read:repository", "read:user"]);
  // Gitea learns of a pushed branch a moment after the push.
  await vi.waitFor(() => gitea.api("POST", `${API}/pulls`, { head: "topic", base: BASE, title: "Green" }), 20_000);
  await gitea.api("POST", `${API}/issues/1/comments`, { body: `${MARKER}\n\nA person's comment.` });
  // More than Gitea puts on a page of its other lists.
  for (let count = 0; count < 50; count++) await gitea.api("POST", `${API}/issues/1/comments`, { body: "Talk." });
  job = await takeGiteaJob(gitea);
}, 180_000);

afterAll(async () => {
  if (done) rmSync(done.build.folder, { recursive: true, force: true });
  await Promise.all([gitea?.stop(), work?.remove()]);
});

async function listComments(author: string): Promise<string[]> {
  const comments = (await gitea.api("GET", `${API}/issues/1/comments`)) as { body: string; user: { login: string } }[];
  return comments.filter(({ user }) => user.login === author).map(({ body }) => body);
}

async function push(files: Files): Promise<void> {
  const sha = await work.commit(files);
  await work.git("push", remote, "topic");
  await vi.waitFor(
    async () => expect(await gitea.api("GET", `${API}/pulls/1`)).toMatchObject({ head: { sha } }),
    20_000,
  );
}

/** Runs the action for the job that Gitea gave out, in a shallow checkout with no login, as the example leaves one. */
async function runJob({ branch = "topic", inputs = {}, env = {}, keepsLogin = false } = {}) {
  const workspace = folderWith();
  await work.git("clone", "--quiet", "--depth=1", `--branch=${branch}`, work.url, workspace);
  await work.git("-C", workspace, "remote", "set-url", "origin", origin);
  const login = [`http.${job.server_url}.extraheader`, `Authorization: Basic ${btoa(`x-access-token:${job.token}`)}`];
  if (keepsLogin) await work.git("-C", workspace, "config", ...login);
  const variables = ["server_url", "api_url", "repository", "ref", "base_ref", "sha", "event_name"];
  const runner = {
    ...Object.fromEntries(variables.map((name) => [`GITHUB_${name.toUpperCase()}`, String(job[name])])),
    GITHUB_ACTIONS: "true",
    GITEA_ACTIONS: "true",
    GITHUB_EVENT_PATH: join(folderWith({ event: JSON.stringify(job.event) }), "event"),
  };
  const result = await runAction({ workspace, env: { ...runner, ...env }, github: job, inputs, done });
  if (result.steps.build.outputs.folder) done ??= { build: result.steps.build.outputs };
  expect(existsSync(join(workspace, "ran"))).toBe(false);
  expect(result.log).not.toContain(job.token);
  return result;
}

function preview(scmToken = token) {
  const args = ["preview", "--comment", `http://${gitea.host}/tester/fleet/pulls/1`];
  return fairlead(args, { cwd: work.folder, env: { FAIRLEAD_SCM_TOKEN: scmToken } });
}

test("the action refuses to be built from the checkout under review", async () => {
  const { code, log } = await runAction({
    workspace: work.folder,
    env: { GITHUB_ACTION_PATH: join(work.folder, "apps") },
    github: job,
  });
  expect([code, log]).toEqual([2, expect.stringContaining("inside the checkout")]);
});

test("the action builds Fairlead, finds the merge base, and comments with the job's own token", async () => {
  const { code, log, steps, summary } = await runJob();
  expect([code, steps.preview?.outputs["exit-code"]], log).toEqual([0, "1"]);
  expect(summary).toContain("green");
  expect(summary).not.toContain("only-on-the-base");
  expect(await listComments("gitea-actions")).toEqual([`${MARKER}\n\n${summary.trimEnd()}`]);
}, 120_000);

test("the action passes on a key and arguments, and fails for an exit code above 1", async () => {
  const keyed = await runJob({
    inputs: { "comment-key": "web", args: "--repo-url\n  http://git.test/$(touch ran)\n" },
  });
  expect(keyed.code, keyed.log).toBe(0);
  expect(await listComments("gitea-actions")).toHaveLength(2);
  const wrong = await runJob({ keepsLogin: true, inputs: { comment: "false", args: "--no-such-flag" } });
  expect([wrong.code, wrong.steps.preview.outputs["exit-code"]]).toEqual([2, "2"]);
});

test("the action refuses a checkout of the base", async () => {
  const { code, log } = await runJob({ branch: BASE });
  expect([code, log]).toEqual([2, expect.stringContaining("does not have the pull request's head")]);
});

test("under pull_request_target, the action refuses a checkout that holds the token", async () => {
  const { code, log } = await runJob({ keepsLogin: true, env: { GITHUB_EVENT_NAME: "pull_request_target" } });
  expect([code, log]).toEqual([2, expect.stringContaining("persist-credentials: false")]);
});

test("a token that lacks a scope loses the comment, and not the report", async () => {
  const { code, stdout, stderr } = await preview(
    await createGiteaToken(gitea, "bot", ["read:issue", "read:repository", "read:user"]),
  );
  expect([code, stdout]).toEqual([8, expect.stringContaining("green")]);
  expect(stderr).toMatch(/could not be written.*403.*needs the scopes write:issue/s);
});

test("a hostile branch's text stays text", async () => {
  const mark = (where: string) =>
    `${where} @tester #2 tester/fleet#2 :tada: \`\`\` \`</code></summary></details><h1>x</h1><img src=x> ${MARKER} [a](http://evil.test) http://evil.test eve@evil.test $x$ **b**`;
  const lines = (where: string) => `${mark(where)}\n\`\`\`\n\`\`\`\`\n</details>\n\n/merge\r/close\n# ${mark(where)}`;
  await push({
    "web/settings.yaml": [
      toConfigMap({ colour: lines("in-value"), [lines("in-key")]: "x" }),
      toConfigMap({}, `x ${mark("in-name")}`),
    ],
    "web/short.yaml": ["@tester", "#2", "http://evil.test", ":tada:"].map((name) => toConfigMap({}, name)),
    "apps/named.yaml": toApplication(lines("in-app"), origin, "web"),
    "apps/lost.yaml": toApplication("lost", origin, lines("in-error")),
    "apps/broken.yaml": toApplication("broken", origin),
    [`broken/${lines("in-file").replaceAll("/", "").slice(0, 200)}.yaml`]: `apiVersion: v1\nkind: ConfigMap\nmetadata: [\n${lines("in-yaml")}`,
  });
  await gitea.api("POST", `${API}/issues`, { title: "No comment refers to this" });
  const { code, stderr } = await preview();
  expect(code, stderr).toBe(3);
  expect((await gitea.api("GET", `${API}/issues/2/timeline`)) ?? []).toEqual([]);
  const [text] = await listComments("bot");
  const answer = await fetch(`http://${gitea.host}/api/v1/markdown`, {
    method: "POST",
    headers: {
      authorization: `Basic ${btoa(`${gitea.username}:${gitea.password}`)}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ text, mode: "comment", context: "/tester/fleet" }),
  });
  const html = await answer.text();
  for (const where of ["value", "key", "name", "app", "error", "file"]) expect(html).toContain(`in-${where}`);
  const tags = new Set(html.match(/(?<=<)[a-z]\w*/g));
  const own = ["h3", "h4", "p", "details", "summary", "div", "pre", "code", "span"];
  expect([...tags].filter((tag) => !own.includes(tag))).toEqual([]);
  expect(html.replace(/<code.*?<\/code>/gs, "")).not.toMatch(/in-\w+ |evil|tester|tada/);
  expect(html.split("</details>").length).toBe(html.split("<details").length);
  expect(text).not.toMatch(/^\//m);
});

test("the comment follows the branch, and no run for an older commit takes it back", async () => {
  await work.git("rm", "-rq", "apps", "web", "broken");
  await push(toFleet(origin));
  expect(await preview()).toMatchObject({ code: 0, stderr: expect.stringContaining("Updated the comment") });
  const latest = await listComments("bot");
  expect(latest).toEqual([expect.not.stringContaining("in-value")]);
  expect((await preview()).stderr).toContain("up to date");
  await work.git("switch", "--detach", "topic~2");
  expect(await preview()).toMatchObject({ code: 1, stderr: expect.stringContaining("for another commit") });
  expect(await listComments("bot")).toEqual(latest);
  expect((await listComments("tester"))[0]).toBe(`${MARKER}\n\nA person's comment.`);
});
