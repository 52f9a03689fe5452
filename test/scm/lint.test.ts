import { readFileSync } from "node:fs";
import { join } from "node:path";
import { dump, load } from "js-yaml";
import { beforeAll, expect, test } from "vitest";
import { folderWith, start } from "../fronts/cli/program.ts";
import { findProgram } from "../support/programs.ts";
import { ACTION, ROOT } from "./action.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const CLEAN = { code: 0, stdout: "", stderr: "" };

let [actionlint, shellcheck] = ["", ""];
beforeAll(async () => {
  [actionlint, shellcheck] = await Promise.all([findProgram("actionlint"), findProgram("shellcheck")]);
}, 180_000);

test("actionlint passes the action, its scripts and the example workflow", async () => {
  const example = read("examples/pull-requests/github-workflow.yml");
  // actionlint reads an action's inputs only if it is local, and its steps only as a workflow's.
  const inputs = Object.fromEntries(Object.keys(ACTION.inputs).map((name) => [name, { type: "string" }]));
  const jobs = { steps: { "runs-on": "ubuntu-latest", steps: ACTION.runs.steps } };
  const cwd = folderWith({
    ".git/HEAD": "",
    "action.yml": read("action.yml"),
    ".github/workflows/example.yml": example,
    ".github/workflows/local.yml": example.replace("OWNER/fairlead@COMMIT", "./"),
    ".github/workflows/steps.yml": dump({ on: { workflow_call: { inputs } }, jobs }),
  });
  expect(await start(actionlint, ["-shellcheck", shellcheck, "-pyflakes="], { cwd }).ended).toEqual(CLEAN);
});

test("no script of the action has an expression in it", () => {
  expect(ACTION.runs.steps.filter(({ run }) => run.includes("${{"))).toEqual([]);
});

test("shellcheck passes the GitLab job, as a script for any shell", async () => {
  const { preview } = load(read("examples/pull-requests/gitlab-ci.yml")) as { preview: { script: string[] } };
  expect(await start(shellcheck, ["--shell=sh", "-"], { input: preview.script.join("\n") }).ended).toEqual(CLEAN);
});
