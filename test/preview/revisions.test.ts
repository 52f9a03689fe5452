import { expect, test } from "vitest";
import { isBranchDeployed } from "../../src/preview/revisions.ts";

test.each([
  ["a source", { source: { repoURL: "own", targetRevision: "prod" } }, true],
  ["a full ref", { sources: [{ repoURL: "own", targetRevision: "refs/heads/prod" }] }, true],
  [
    "a nested generator",
    { generators: [{ matrix: { generators: [{ git: { repoURL: "own", revision: "prod" } }] } }] },
    true,
  ],
  ["a path and a namespace", { source: { repoURL: "own", path: "prod" }, destination: { namespace: "prod" } }, false],
  ["a longer name", { source: { repoURL: "own", targetRevision: "prod-eu" } }, false],
  ["another repository", { source: { repoURL: "other", targetRevision: "prod" } }, false],
])("whether the branch prod is deployed by %s", (_, spec, expected) => {
  expect(isBranchDeployed("prod", [spec], (url) => url === "own")).toBe(expected);
});
