/** These calls are pure, so no address here is ever contacted. */
import { expect, test } from "vitest";
import { detectPullRequest, getToken } from "../../src/scm/environment.ts";

const ACTIONS = {
  GITHUB_ACTIONS: "true",
  GITHUB_SERVER_URL: "https://git.test",
  GITHUB_API_URL: "https://git.test/api/v3",
  GITHUB_REPOSITORY: "acme/shop",
};
const GITEA = { ...ACTIONS, GITHUB_SERVER_URL: "https://git.test/", GITHUB_API_URL: "" };
const GITLAB = {
  GITLAB_CI: "true",
  CI_SERVER_URL: "https://git.test/lab",
  CI_API_V4_URL: "https://git.test/lab/api/v4",
  CI_MERGE_REQUEST_IID: "7",
  CI_MERGE_REQUEST_PROJECT_PATH: "acme/team/shop",
  CI_MERGE_REQUEST_TARGET_BRANCH_NAME: "main",
  CI_COMMIT_SHA: "c1",
};
const toEvent = (from = "acme/shop") => ({
  pull_request: {
    number: 7,
    base: { ref: "main", repo: { full_name: "acme/shop" } },
    head: { sha: "c1", repo: { full_name: from } },
  },
});
const KNOWN = { number: 7, baseBranch: "main", headCommit: "c1", isFromFork: false };
const AS_GITEA = { ...KNOWN, provider: "gitea", apiUrl: "https://git.test/api/v1" };

test.each([
  ["GitHub Actions", ACTIONS, toEvent(), { ...KNOWN, provider: "github", apiUrl: "https://git.test/api/v3" }],
  ["a fork's run", ACTIONS, toEvent("eve/shop"), { repository: "acme/shop", isFromFork: true }],
  ["a comment's run", ACTIONS, { issue: { number: 8, pull_request: {} } }, { number: 8, baseBranch: undefined }],
  [
    "a run with no event",
    { ...ACTIONS, GITHUB_REF: "refs/pull/9/merge", GITHUB_BASE_REF: "v1" },
    undefined,
    { number: 9, baseBranch: "v1" },
  ],
  ["Gitea Actions", { ...GITEA, GITEA_ACTIONS: "true" }, toEvent(), AS_GITEA],
  ["Forgejo Actions", { ...GITEA, FORGEJO_SERVER_URL: "https://git.test" }, toEvent(), AS_GITEA],
  ["an unmarked runner of Gitea's", { ...GITEA, GITHUB_API_URL: "https://git.test/api/v1" }, toEvent(), AS_GITEA],
  ["GitLab", GITLAB, undefined, { ...KNOWN, provider: "gitlab", repository: "acme/team/shop" }],
  ["a merged result", { ...GITLAB, CI_MERGE_REQUEST_SOURCE_BRANCH_SHA: "c0" }, undefined, { headCommit: "c0" }],
])("the pull request of %s", (_, env, event, expected) => {
  expect(detectPullRequest(env, event)).toMatchObject(expected);
});

test.each([
  ["no CI", {}, undefined],
  ["a push", { ...ACTIONS, GITHUB_REF: "refs/heads/main" }, {}],
  ["a comment on an issue", ACTIONS, { issue: { number: 8 } }],
  ["a run that names no server", { ...ACTIONS, GITHUB_SERVER_URL: "" }, toEvent()],
  ["a branch's pipeline", { ...GITLAB, CI_MERGE_REQUEST_IID: undefined }, undefined],
])("%s has no pull request", (_, env, event) => {
  expect(detectPullRequest(env, event)).toBeUndefined();
});

test.each([
  ["https://github.com/a/b/pull/7/files?w=1#top", {}, "github https://api.github.com a/b 7"],
  ["https://acme.ghe.com/a/b/pull/7", {}, "github https://api.acme.ghe.com a/b 7"],
  ["https://git.test:8443/a/b/pull/7", {}, "github https://git.test:8443/api/v3 a/b 7"],
  ["http://git.test/tea/a/pull/pulls/7/files", {}, "gitea http://git.test/tea/api/v1 a/pull 7"],
  ["https://git.test/a/b/c/-/merge_requests/7/diffs", {}, "gitlab https://git.test/api/v4 a/b/c 7"],
  ["https://git.test/lab/a/b/-/merge_requests/8", GITLAB, "gitlab https://git.test/lab/api/v4 a/b 8"],
  [
    "https://git.test/lab/a/b/-/merge_requests/7",
    { FAIRLEAD_SCM_API_URL: "https://in.test/lab/api/v4/" },
    "gitlab https://in.test/lab/api/v4 a/b 7",
  ],
])("%s is a pull request", (url, env, expected) => {
  const { provider, apiUrl, repository, number } = detectPullRequest(env, undefined, url);
  expect(`${provider} ${apiUrl} ${repository} ${number}`).toBe(expected);
});

test.each([
  ["envs/hunter2", /must start with https/],
  ["ftp://git.test/a/b/pull/7", /must start with https/],
  ["https://ann:hunter2@git.test/a/b/pull/7", /no login in it/],
  ["https://git.test/a/b/issues/7?token=hunter2", /must end in/],
])("%s is refused, and not repeated", (url, message) => {
  expect(() => detectPullRequest({}, undefined, url)).toThrow(message);
  expect(() => detectPullRequest({}, undefined, url)).not.toThrow(/hunter2/);
});

test("what the CI says of its own pull request holds for no other", () => {
  const detect = (number: number) => detectPullRequest(ACTIONS, toEvent(), `https://git.test/acme/shop/pull/${number}`);
  expect([detect(7).headCommit, detect(8).headCommit]).toEqual(["c1", undefined]);
});

test.each([
  [{ ...ACTIONS, GITHUB_TOKEN: "own\n" }, undefined, /^own$/],
  [{ ...ACTIONS, GITHUB_TOKEN: "own", FAIRLEAD_SCM_TOKEN: "given" }, undefined, /^given$/],
  [{ ...GITEA, GITEA_ACTIONS: "true", GITEA_TOKEN: "tea", GITHUB_TOKEN: "hub" }, undefined, /^tea$/],
  [{ ...ACTIONS, GITHUB_TOKEN: "own" }, "https://git.test/a/b/pull/1", /^own$/],
  [
    { ...ACTIONS, GITHUB_TOKEN: "own" },
    "https://git.test.other.test/a/b/pull/1",
    /no token. Put one in FAIRLEAD_SCM_TOKEN\.$/,
  ],
  [{ GITHUB_TOKEN: "own" }, "https://git.test/a/b/pull/1", /no token/],
  [{ ...GITLAB, CI_JOB_TOKEN: "job" }, undefined, /no token.*cannot write notes/],
  [{ ...GITLAB, CI_JOB_TOKEN: "job", GITLAB_TOKEN: "job" }, undefined, /GITLAB_TOKEN is the job's own token/],
  [{ ...GITLAB, GITLAB_TOKEN: "two\nlines" }, undefined, /^GITLAB_TOKEN has characters that no token has\.$/],
])("the token, case %#", (env, url, expected) => {
  const tell = () => {
    try {
      return getToken(detectPullRequest(env, toEvent(), url), env).value;
    } catch (error) {
      return error.message;
    }
  };
  expect(tell()).toMatch(expected);
});
