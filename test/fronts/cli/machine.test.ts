import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, it, vi } from "vitest";
import { putOnPath } from "../../support/programs.ts";
import { CLI, EXAMPLE, fairlead, folderWith, start, startFairlead } from "./program.ts";

await putOnPath("helm");

it("fails when only part of the result fits on the disk", async () => {
  const script = `ulimit -f 1; trap '' XFSZ; "$@" > result.json`;
  const command = [process.execPath, CLI, "plan", EXAMPLE, "--offline", "--output=json"];
  const { code, stderr } = await start("sh", ["-c", script, "sh", ...command], { cwd: folderWith() }).ended;
  expect(stderr).toContain("Cannot write the result");
  expect(code).not.toBe(0);
});

it("removes the copy of the values that a killed run left", async () => {
  const chartOf = (template: string) =>
    folderWith({ "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "templates/all.yaml": template });
  const launch = { env: { TMPDIR: folderWith() } };
  const argsFor = (chart: string) => ["plan", chart, "--offline", "--name=shop", "--set=password=hunter2"];
  const slow = startFairlead(
    argsFor(chartOf("{{ range until 3000 }}{{ range until 3000 }}{{ end }}{{ end }}")),
    launch,
  );
  const holdsValue = () => spawnSync("grep", ["-rq", "hunter2", launch.env.TMPDIR]).status === 0;
  await vi.waitFor(() => expect(holdsValue()).toBe(true), { timeout: 20_000, interval: 20 });
  slow.child.kill("SIGKILL");
  await slow.ended;
  await fairlead(argsFor(chartOf("")), launch);
  expect(readdirSync(launch.env.TMPDIR)).toEqual([]);
});
