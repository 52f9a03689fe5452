import { expect, test } from "vitest";
import { abandonChange, decideCommitStatuses } from "../../../src/argo/notifications/commit-status.ts";
import { checkCommitStatuses, findCommitStatusTarget } from "../../../src/argo/settings/commit-statuses.ts";
import { locateRepository } from "../../../src/scm/repository.ts";
import { application, failed, SOURCE } from "./apps.ts";

const running = application({ phase: "Running", health: "Progressing", sync: "OutOfSync" });
const manual = (app) => ({ ...app, spec: { ...app.spec, syncPolicy: undefined } });
const broken = application({
  sync: "Unknown",
  conditions: [{ type: "ComparisonError", message: "all.yaml:3 is not valid" }],
});

/** Each step is the Application's status, the commit that was compared, and the digest of its manifests. */
function report(steps, { isNew = false } = {}) {
  let state = { outbox: [], snapshots: {} };
  const told = steps.flatMap(([app, id, digest, more], index) => {
    const error = app === broken ? "all.yaml:3 is not valid" : undefined;
    const last = {
      specHash: "s",
      error,
      comparison: { digest },
      tried: { commits: [{ repoURL: SOURCE.repoURL, id }] },
      ...more,
    };
    const commits = [{ repoURL: SOURCE.repoURL, revision: "main", id: steps[index - 1]?.[1] }];
    const metadata = { annotations: { "fairlead.dev/progress": JSON.stringify({ commits, time: 0 }) } };
    const before = index === 0 && isNew ? { metadata: {} } : { ...app, metadata };
    state = decideCommitStatuses(
      { before, application: app, last, isEnabled: (url) => url === SOURCE.repoURL, now: index },
      { ...state, outbox: [] },
    );
    return state.outbox;
  });
  return { state, told, states: told.map(({ sha, state }) => `${sha} ${state}`) };
}

const SETTLED = [application(), "c0", "m0"];

test.for([
  [
    "a commit that changes the app",
    [
      [running, "c1", "m1"],
      [running, "c1", "m1"],
      [application(), "c1", "m1"],
    ],
    ["c1 pending", "c1 success"],
  ],
  ["one that does not", [[application(), "c1", "m0"]], []],
  [
    "one that passes by during the sync",
    [
      [running, "c1", "m1"],
      [application(), "c2", "m1"],
    ],
    ["c1 pending", "c1 success"],
  ],
  [
    "a failure, its retry and its end",
    [
      [failed(), "c1", "m1"],
      [running, "c1", "m1"],
      [application(), "c1", "m1"],
    ],
    ["c1 failure", "c1 success"],
  ],
  [
    "trouble after a success",
    [
      [application(), "c1", "m1"],
      [application({ health: "Degraded" }), "c1", "m1"],
    ],
    ["c1 success"],
  ],
  [
    "a commit that is overtaken",
    [
      [running, "c1", "m1"],
      [running, "c2", "m2"],
    ],
    ["c1 pending", "c1 superseded", "c2 pending"],
  ],
  [
    "one that cannot be rendered, and its revert",
    [
      [broken, "c1"],
      [broken, "c2"],
      [application(), "c3", "m0"],
    ],
    ["c1 failure", "c3 success"],
  ],
  [
    "a repository that does not answer",
    [
      [broken, undefined],
      [application(), "c0", "m0"],
    ],
    [],
  ],
  [
    "an outage while a commit is pending",
    [
      [running, "c1", "m1"],
      [broken, undefined],
      [broken, "c1", undefined, { isOutage: true }],
      [failed(), "c1", "m1"],
    ],
    ["c1 pending", "c1 failure"],
  ],
  [
    "an error that no commit has brought",
    [
      [application(), "c1", "m0"],
      [broken, "c1"],
      [application(), "c1", "m0"],
    ],
    [],
  ],
  [
    "a move to a repository with no statuses",
    [
      [running, "c1", "m1"],
      [running, "c2", "m2", { tried: { commits: [{ repoURL: "https://other.invalid/a/b", id: "c2" }] } }],
    ],
    ["c1 pending", "c1 superseded"],
  ],
  ["an app with no automated sync", [[manual(application({ sync: "OutOfSync" })), "c1", "m1"]], ["c1 pending"]],
])("%s", ([, steps, states]) => {
  expect(report([SETTLED, ...steps]).states).toEqual(states);
});

test("a new Application reports on its first commit, and one that is deleted leaves none pending", () => {
  expect(report([[broken, "c1"]], { isNew: true }).told).toMatchObject([{ description: "all.yaml:3 is not valid" }]);
  expect(abandonChange(report([[running, "c1", "m1"]]).state, 9).outbox).toMatchObject([
    { sha: "c1", state: "superseded" },
  ]);
});

test("the cause comes early in a failure's description", () => {
  expect(report([SETTLED, [failed(), "c1", "m1"]]).told[0].description).toMatch(
    /^Deployment\/web failed: a pod cannot pull web:2/,
  );
});

const locate = (url: string, data: object) => {
  const secrets = [{ name: "repo", data: { password: "token", ...data } }];
  const target = findCommitStatusTarget(url, secrets, { authorities: {} });
  const { apiUrl, repository } = target ? locateRepository(target.provider, url, target.apiUrl) : {};
  return target ? `${apiUrl} ${repository}` : checkCommitStatuses(url, secrets)[0]?.message;
};

test.for([
  ["https://github.com/acme/shop.git", { commitStatus: "true" }, "https://api.github.com acme/shop"],
  ["git@ghe.example.com:acme/shop.git", { commitStatus: "GitHub\n" }, "https://ghe.example.com/api/v3 acme/shop"],
  ["ssh://git@gitlab.com:2222/a/b/shop", { commitStatus: "true" }, "https://gitlab.com/api/v4 a/b/shop"],
  [
    "https://x.example.com/gl/a/shop",
    { commitStatus: "gitlab", commitStatusApiUrl: "https://x.example.com/gl/api/v4/" },
    "https://x.example.com/gl/api/v4 a/shop",
  ],
  [
    "http://x.example.com:3000/git/acme/shop/",
    { commitStatus: "forgejo" },
    "http://x.example.com:3000/git/api/v1 acme/shop",
  ],
  ["https://github.com/acme/shop", { commitStatus: "false" }, undefined],
  ["https://github.com/acme/shop", {}, undefined],
  [
    "https://x.example.com/acme/shop",
    { commitStatus: "true" },
    expect.stringContaining("must be one of github, gitlab, gitea"),
  ],
  ["git@github.com:acme/shop", { commitStatus: "true", password: "" }, expect.stringContaining("it has no token")],
])("the statuses of %s with %j", ([url, data, expected]) => {
  expect(locate(url, data)).toEqual(expected);
});
