import { chmodSync, cpSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { CLI, fairlead, folderWith, start } from "../fronts/cli/program.ts";
import { ROOT } from "./pages.ts";

const GIT_IDENTITY = {
  ...{ GIT_AUTHOR_NAME: "Test", GIT_AUTHOR_EMAIL: "test@example.invalid" },
  ...{ GIT_COMMITTER_NAME: "Test", GIT_COMMITTER_EMAIL: "test@example.invalid" },
};

/**
 * Runs a guide's `sh` blocks in a copy of an example, and expects what its `text` blocks show. Gives each of Fairlead's
 * commands with its exit code, as in `sync gave 0`.
 */
export async function followGuide(blocks: { language: string; text: string }[], example: string, programs: string[]) {
  const textsOf = (wanted: string) => blocks.filter(({ language }) => language === wanted).map(({ text }) => text);
  const cwd = folderWith();
  cpSync(join(ROOT, "examples", example), cwd, { recursive: true });
  const command = `"${process.execPath}" "${CLI}" "$@"`;
  // A guide ends its controller by the ID of this script.
  const script = `#!/bin/sh\n[ "$1" != controller ] || exec ${command}\n${command}\necho "$1 gave $?" >> gave\n`;
  const bin = folderWith({ fairlead: script });
  chmodSync(join(bin, "fairlead"), 0o755);
  const sandbox = { FAIRLEAD_SANDBOX_BIN: inject("binaries"), FAIRLEAD_SANDBOX_STATE: folderWith() };
  onTestFinished(async () => void (await fairlead(["sandbox", "down"], { env: sandbox })));
  const PATH = [bin, ...programs.map((path) => dirname(path)), process.env.PATH].join(delimiter);
  const { stdout, stderr } = await start("sh", ["-c", `${textsOf("sh").join("")}cat gave`], {
    cwd,
    env: { ...sandbox, ...GIT_IDENTITY, PATH },
  }).ended;
  expect(textsOf("text").length).toBeGreaterThan(1);
  for (const text of textsOf("text")) expect(stdout, stderr).toContain(text.trim());
  return stdout.match(/^\w+ gave \d+$/gm);
}
