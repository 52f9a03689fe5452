import { expect, test } from "vitest";
import { findProgram } from "../support/programs.ts";
import { followGuide } from "./guide.ts";
import { blocksIn, PAGES } from "./pages.ts";

test("the guide to encrypted secrets deploys its example", async () => {
  const [walkthrough] = PAGES.get("docs/guides/sops.md").split("## What is decrypted");
  const statuses = await followGuide(blocksIn(walkthrough), "encrypted", [await findProgram("sops")]);
  expect(statuses).toEqual(["sandbox gave 0", "sync gave 2", "sync gave 0", "diff gave 1", "sandbox gave 0"]);
});
