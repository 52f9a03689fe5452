/** The GitLab job, and the exit codes of `preview --comment`, against the stand-ins. */
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { load } from "js-yaml";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CLI, fairlead, folderWith, start } from "../fronts/cli/program.ts";
import { createRepository, type TestRepository } from "../support/git.ts";
import { ROOT } from "./action.ts";
import { toConfigMap, toFleet, withColour } from "./fleet.ts";
import { type StandIn, startStandIn, TOKEN } from "./stand-in.ts";

let work: TestRepository;

beforeAll(async () => {
  work = await createRepository();
  await work.git("remote", "add", "origin", work.url);
  await work.commit(toFleet(work.url));
  await work.git("switch", "--create", "release");
  await work.commit({ "web/release.yaml": toConfigMap({}, "only-on-the-base") });
  await work.git("switch", "--create", "green");
  await work.commit(withColour("green\n/merge"));
  await work.commit({});
  await work.git("switch", "--create", "broken");
  await work.commit({ "web/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [" });
});
afterAll(() => work.remove());

/** Runs the example's script in a shallow clone of a branch, as a merge request's pipeline does. */
async function runJob(host: StandIn, branch: string, variables: object = { FAIRLEAD_SCM_TOKEN: TOKEN }) {
  const example = readFileSync(join(ROOT, "examples/pull-requests/gitlab-ci.yml"), "utf8");
  const { script } = (load(example) as { preview: { script: string[] } }).preview;
  const [cwd, bin] = [folderWith(), folderWith({ fairlead: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` })];
  chmodSync(join(bin, "fairlead"), 0o755);
  await work.git("clone", "--quiet", "--depth=1", `--branch=${branch}`, work.url, cwd);
  host.head = await work.git("rev-parse", branch);
  const env = {
    PATH: `${bin}${delimiter}${process.env.PATH}`,
    GITLAB_CI: "true",
    CI_SERVER_URL: host.origin,
    CI_API_V4_URL: `${host.origin}/api/v4`,
    CI_PROJECT_DIR: cwd,
    CI_COMMIT_SHA: host.head,
    CI_JOB_TOKEN: "the-job's-own",
    CI_MERGE_REQUEST_IID: "7",
    CI_MERGE_REQUEST_PROJECT_PATH: "acme/team/shop",
    CI_MERGE_REQUEST_TARGET_BRANCH_NAME: "release",
    ...variables,
  };
  return start("sh", ["-ec", script.join("\n")], { cwd, env }).ended;
}

test("the GitLab job compares with the target branch, comments, and fails only for a predicted failure", async () => {
  const host = await startStandIn("gitlab");
  const { code, stderr } = await runJob(host, "green");
  expect(code, stderr).toBe(0);
  expect(host.comments).toMatchObject([{ body: expect.stringMatching(/origin\/release.*green.*\/merge/s) }]);
  expect(host.comments[0].body).not.toContain("only-on-the-base");
  expect((await runJob(host, "broken")).code).toBe(3);
  expect([host.listWrites(), host.commands]).toEqual([["POST", "PUT"], []]);
});

test.each([
  ["green", 8],
  ["broken", 3],
])("with only the job's own token, %s is still reported, and exits with %i", async (branch, expected) => {
  const host = await startStandIn("gitlab");
  const { code, stdout, stderr } = await runJob(host, branch, {});
  expect([code, stdout, host.requests]).toEqual([expected, expect.stringContaining("web"), []]);
  expect(stderr).toContain("cannot write notes");
});

async function preview(branch: string, args: (url: string) => string[], prepare?: (host: StandIn) => void) {
  const host = await startStandIn("github");
  await work.git("switch", branch);
  host.head = await work.git("rev-parse", "HEAD");
  prepare?.(host);
  const ended = await fairlead(["preview", ...args(host.url)], {
    cwd: work.folder,
    env: { FAIRLEAD_SCM_TOKEN: TOKEN },
  });
  return { ...ended, bodies: host.comments.map(({ body }) => body) };
}

test("a branch that changes nothing gets no comment", async () => {
  expect(await preview("main", (url) => ["--comment", url])).toMatchObject({ code: 0, bodies: [] });
});

test("a preview that stops takes back the earlier report", async () => {
  const add = (host: StandIn) => host.add(host.viewer, "<!-- fairlead-preview -->\n\nAll is well.");
  expect(await preview("green", (url) => ["--comment", url, "--base=missing"], add)).toMatchObject({
    code: 2,
    bodies: [expect.stringContaining("stopped with no result")],
  });
});

test("a report against a guessed base is printed, as one JSON document, and is not posted", async () => {
  const hide = (host: StandIn) => {
    host.intercept = (request) => (request.endsWith("/pulls/7") ? { status: 404 } : undefined);
  };
  const { code, stdout, bodies } = await preview("green", (url) => ["--comment", url, "-o", "json"], hide);
  expect([code, JSON.parse(stdout).applications.length, bodies]).toEqual([8, 1, []]);
});

test.each([
  [["--comment"], "not a CI job for a pull request"],
  [["--comment", "web"], "must start with https://"],
  [["--comment-key", "a"], "needs --comment"],
])("%j is bad usage", async (args, message) => {
  expect(await preview("green", () => args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
