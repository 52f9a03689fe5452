import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { followGuide } from "./guide.ts";
import { blocksIn, PAGES } from "./pages.ts";

test("the guide to rollouts takes its example to production, with a good commit and a bad one", {
  timeout: 170_000,
}, async () => {
  const [walkthrough] = PAGES.get("docs/guides/rollouts.md").split("## Dependencies");
  const statuses = await followGuide(blocksIn(walkthrough), "rollout", [join(inject("binaries"), "kubectl")]);
  // The loop asks for the history as often as it must.
  expect(statuses.filter((each, index) => each !== statuses[index - 1])).toEqual([
    ...["sandbox gave 0", "app gave 0", "appset gave 0"],
    ...["app gave 1", "app gave 0", "appset gave 0", "why gave 0"],
    ...["app gave 0", "sandbox gave 0"],
  ]);
});
