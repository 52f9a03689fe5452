import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { AncestryReader } from "../../src/source/fetch/git/ancestry.ts";
import { Workspace } from "../../src/source/workspace/workspace.ts";
import { createRepository, type TestRepository } from "../support/git.ts";

const UNREADABLE = "file:///nowhere/shop.git";

let origin: TestRepository;
/** A repository with no commit, which also holds the clones. */
let outside: TestRepository;
const ids: Record<string, string> = { unknown: "f".repeat(40) };

beforeAll(async () => {
  [origin, outside] = await Promise.all([createRepository(), createRepository()]);
  await origin.git("config", "uploadpack.allowFilter", "true");
  ids.old = await origin.commit({ file: "old" });
  await origin.git("tag", "--annotate", "--message=First", "v1");
  await origin.git("branch", "prod");
  ids.wanted = await origin.commit({ file: "wanted" });
  ids.later = await origin.commit({ file: "later" });
  ids.dropped = await origin.commit({ file: "dropped" });
  await origin.git("reset", "--hard", "HEAD^");
  await outside.git("clone", "--depth=1", origin.url, "shallow");
});
afterAll(() => Promise.all([origin.remove(), outside.remove()]));

function createReader(commit: string, clone: string) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null" };
  const workspace = new Workspace({ name: "test", namespace: "test", env });
  onTestFinished(() => workspace.close());
  return new AncestryReader(commit.slice(0, 8), clone, workspace);
}

test.for([
  ["wanted", "main", "wanted", "contains", true],
  ["wanted", "main", "later", "contains", true],
  ["wanted", "main", "old", "behind", true],
  ["wanted", "HEAD", "old", "behind", true],
  ["wanted", "prod", "old", "off-branch", true],
  ["wanted", "v1", "old", "pinned", true],
  ["unknown", "v1", "old", "pinned", false],
  ["unknown", "main", "later", "off-branch", false],
  ["dropped", "main", "later", "off-branch", false],
] as const)("for the %s commit, %s at the %s one is %s", async ([wanted, revision, seen, type, isInRepository]) => {
  const reader = createReader(ids[wanted], outside.folder);
  const query = { repoURL: origin.url, revision, id: ids[seen] };
  // The second fetch goes into what the first has left.
  for (const _ of [1, 2]) expect(await reader.fetchAncestry(query, false)).toEqual({ type, isInRepository });
});

test("a clone answers for a repository that cannot be read, but only what it knows", async () => {
  const ask = (revision: string, id: string) =>
    createReader(ids.wanted, origin.folder).fetchAncestry({ repoURL: UNREADABLE, revision, id }, true);
  expect(await ask("main", ids.later)).toMatchObject({ type: "contains" });
  expect(await ask("v1", ids.old)).toMatchObject({ type: "pinned" });
  expect(await ask("main", ids.unknown)).toEqual({ type: "unknown", reason: expect.stringContaining(UNREADABLE) });
});

test("a shallow clone lends its address and its settings, and is not written to", async () => {
  const git = (...args: string[]) => outside.git("-C", "shallow", ...args);
  await git("remote", "set-url", "origin", UNREADABLE);
  await git("config", `url.${origin.url}.insteadOf`, UNREADABLE);
  const reader = createReader(ids.wanted, join(outside.folder, "shallow"));
  const query = { repoURL: "file:///nowhere/shop", revision: "main", id: ids.later };
  expect(await reader.fetchAncestry(query, false)).toMatchObject({ type: "contains" });
  expect(await git("rev-list", "--all")).toBe(ids.later);
});
