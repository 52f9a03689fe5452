import { expect, onTestFinished, test } from "vitest";
import { findBaseRef, findPullRequest, upsertComment } from "../../src/scm/public.ts";
import { createRepository } from "../support/git.ts";
import { startStandIn, TOKEN } from "./stand-in.ts";

const env = { FAIRLEAD_SCM_TOKEN: TOKEN };

async function createCheckout() {
  const repository = await createRepository();
  onTestFinished(repository.remove);
  return { ...repository, first: await repository.commit({ a: "1" }) };
}

test.each(["github", "gitlab"] as const)(
  "%s tells the base branch, for which no other ref passes",
  async (provider) => {
    const { folder, git, commit, first } = await createCheckout();
    const pullRequest = await findPullRequest((await startStandIn(provider)).url, {});
    const find = () => findBaseRef(pullRequest, `${folder}/a`, { env });
    expect(await find()).toBe("main");
    await git("branch", "--move", "topic");
    await expect(find()).rejects.toThrow("git fetch origin +refs/heads/main:refs/remotes/origin/main");
    await git("update-ref", "refs/remotes/origin/main", first);
    expect(await find()).toBe("origin/main");
    await commit({ a: "2" });
    await git("branch", "--move", "origin/main");
    expect(await git("rev-parse", await find())).toBe(first);
  },
);

test("where the CI names no commit, the checkout does, even as a merge with the base", async () => {
  const { folder, git, commit, first } = await createCheckout();
  const host = await startStandIn("github");
  const pullRequest = await findPullRequest(host.url, {});
  const commentAt = async (head: string) => {
    host.head = head;
    return (await upsertComment(pullRequest, { env, checkout: folder, format: () => "a" })).outcome;
  };
  await git("switch", "--create", "topic");
  const second = await commit({ a: "2" });
  expect([await commentAt(first), await commentAt(second)]).toEqual(["outdated", "created"]);
  await git("switch", "--detach", "main");
  await git("merge", "--no-ff", "--message=Merge", "topic");
  expect([await commentAt(second), await commentAt("b".repeat(40))]).toEqual(["unchanged", "outdated"]);
});
