import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { CLI, fairlead, start } from "../fronts/cli/program.ts";
import { configMap, task } from "../support/objects.ts";
import { helmHook, RANDOM, type TestChart, test } from "./charts.ts";

const SIZE = configMap("settings", { size: "{{ .Values.size }}" });
const NOTES = { "templates/NOTES.txt": "Sign in with {{ .Values.size }}." };

const launchFor = ({ env }: TestChart) => ({ env: { PATH: env.PATH, KUBECONFIG: env.KUBECONFIG } });
const syncOf = ({ path, app }: TestChart) => ["sync", path, "--name=shop", `--namespace=${app.namespace}`];

test("the flags take a release over, and notes reach no log or report", async ({ app, chart }) => {
  const run = (...args: string[]) => fairlead([...args, `--namespace=${app.namespace}`], launchFor(chart));
  await chart.write([SIZE, RANDOM, helmHook("test", task("probe", { tag: "crash" }))], NOTES);
  await chart.helmUpgrade({ size: 1 });
  expect(await run("delete", "shop")).toMatchObject({ code: 3, stderr: expect.stringContaining("Use helm uninstall") });
  expect(await run(...syncOf(chart))).toMatchObject({ code: 3, stderr: expect.stringContaining("--reuse-values") });

  const report = join(chart.folder, "report.md");
  const synced = await run(...syncOf(chart), "--reuse-values", "--rerender", `--report=${report}`);
  expect(synced).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("replaces the value of token in Secret/random"),
  });
  expect([synced.stdout, synced.stderr, await readFile(report, "utf8")].join()).not.toContain("Sign in");

  const tested = await run("test", "shop");
  expect(tested).toMatchObject({ code: 1, stdout: expect.stringMatching(/Log of Pod\/probe.*Test of .* failed/s) });
});

// The `script` of macOS takes other arguments, and will not read from a pipe.
test.skipIf(process.platform !== "linux")("notes are shown on a terminal", async ({ chart }) => {
  await chart.write([SIZE], NOTES);
  const command = [process.execPath, CLI, ...syncOf(chart), "--set=size=1"].join(" ");
  const { code, stdout } = await start("script", ["-qec", command, "/dev/null"], launchFor(chart)).ended;
  expect({ code, stdout }).toMatchObject({ code: 0, stdout: expect.stringContaining("Sign in with 1.") });
});
