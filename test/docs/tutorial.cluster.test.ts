import { chmodSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { CLI, fairlead, folderWith, start } from "../fronts/cli/program.ts";
import { blocksIn, PAGES } from "./pages.ts";

const MARK = "--- next block";

/** Times and generated names differ from run to run. */
const steady = (line: string) =>
  line
    .replace(/\b[\d.]+m?s\b/g, "TIME")
    .replace(/web-\w+-\w+/g, "POD")
    .replace(/\s+/g, " ")
    .trim();

test("the tutorial prints what it shows", async () => {
  const blocks = blocksIn(PAGES.get("docs/getting-started/tutorial.md"));
  const bin = folderWith({ fairlead: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(bin, "fairlead"), 0o755);
  const sandbox = { FAIRLEAD_SANDBOX_BIN: inject("binaries"), FAIRLEAD_SANDBOX_STATE: folderWith() };
  onTestFinished(async () => void (await fairlead(["sandbox", "down"], { env: sandbox })));
  const script = blocks.map(({ language, text }) => `echo '${MARK}'\n${language === "sh" ? text : ""}`).join("");
  const env = { ...sandbox, PATH: `${bin}${delimiter}${process.env.PATH}` };
  const { stdout, stderr } = await start("sh", ["-c", script], { cwd: folderWith(), env }).ended;

  const printed = stdout.split(MARK).slice(1);
  expect(blocks.filter(({ language }) => language === "text").length).toBeGreaterThan(5);
  for (const [index, { language, text }] of blocks.entries()) {
    if (language !== "text") continue;
    for (const line of text.trim().split("\n")) expect(steady(printed[index - 1]), stderr).toContain(steady(line));
  }
});
