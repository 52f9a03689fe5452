import { expect, test } from "vitest";
import { fairlead } from "../fronts/cli/program.ts";
import { pluginFile, shell } from "../source/render/plugin/plugins.ts";
import { configMap } from "../support/objects.ts";
import { application, repositoryWith } from "./repositories.ts";

const FILES = {
  "apps.yaml": [application("web"), application("db", { path: "db", plugin: { name: "tool" } })],
  "web/all.yaml": configMap("web"),
  "db/input.txt": configMap("db"),
};

test("check says which plugin an app needs, and checks the rest", async () => {
  const { folder: cwd } = await repositoryWith(FILES);
  const { code, stdout } = await fairlead(["check"], { cwd });
  expect(code).toBe(0);
  expect(stdout).toContain("Work as is\n  web\n");
  expect(stdout).toContain("Not rendered without --plugin\n  - db\n      It needs the plugin.yaml of the plugin tool.");
  expect((await fairlead(["check", "--strict"], { cwd })).code).toBe(1);
});

test("check runs a plugin that it is given, with the user's variables, and leaves the work tree as it was", async () => {
  const { folder: cwd, git } = await repositoryWith(FILES);
  const file = pluginFile("tool", { init: shell('mv "$INPUT" made.yaml'), generate: shell("cat made.yaml") });
  const { code, stdout } = await fairlead(["check", "--strict", "--plugin", file], {
    cwd,
    env: { INPUT: "input.txt" },
  });
  expect([code, stdout]).toEqual([0, expect.stringContaining("2 Applications: 2 work as is")]);
  expect(await git("status", "--porcelain")).toBe("");
});

test("check finds an app broken whose plugin fails", async () => {
  const { folder: cwd } = await repositoryWith(FILES);
  const file = pluginFile("tool", { generate: shell("echo cannot >&2; exit 1") });
  const { code, stdout } = await fairlead(["check", "--plugin", file], { cwd });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/Could not be read or rendered.*tool failed.*cannot/s)]);
});
