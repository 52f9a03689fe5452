import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, inject, it, onTestFinished, vi } from "vitest";
import { CONTROL_PLANE } from "../../../src/sandbox/binaries.ts";
import { configMap, NEEDS_SECRET, newTarget, SECRET, shopOf } from "./app.ts";
import { CLI, EXAMPLE, fairlead, folderWith, start, startFairlead } from "./program.ts";

const containing = (text: string) => expect.stringContaining(text);
const STALL = "└ Secret/db";

/** The programs run from a folder of links, which tells their command lines from those of other sandboxes. */
function sandboxSetting() {
  const [temporary, binaries] = [folderWith(), folderWith()];
  for (const name of CONTROL_PLANE) symlinkSync(join(inject("binaries"), name), join(binaries, name));
  const env = { TMPDIR: temporary, FAIRLEAD_SANDBOX_STATE: folderWith(), FAIRLEAD_SANDBOX_BIN: binaries };
  const leftovers = () => {
    const processes = execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" }).split("\n");
    return [...processes.filter((line) => line.includes(binaries)), ...readdirSync(temporary)];
  };
  const gone = () => vi.waitFor(() => expect(leftovers()).toEqual([]), { timeout: 10_000 });
  return { env, leftovers, gone };
}

it.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
] as const)("stops on %s with %i, and the same command finishes the job", async (signal, code) => {
  const { syncArgs, create, run } = newTarget();
  const args = syncArgs(shopOf(NEEDS_SECRET, configMap("later", 1)));
  const first = startFairlead(args);
  await first.shows(STALL);
  first.child.kill(signal);
  expect(await first.ended).toMatchObject({ code, stdout: containing("was interrupted") });
  expect((await run("list")).stdout).toContain("interrupted");

  await create(SECRET);
  const second = await fairlead(args);
  expect(second).toMatchObject({ code: 0, stdout: containing("✓ ConfigMap/later created") });
  expect(second.stderr).not.toContain("Waiting for the lock");
});

it("exits with 6 while another run holds the lock", async () => {
  const args = newTarget().syncArgs(shopOf(NEEDS_SECRET), "--grace", "5m");
  const first = startFairlead(args);
  await first.shows(STALL);
  expect(await fairlead(args)).toEqual({ code: 6, stdout: "", stderr: containing("Waiting for the lock") });
});

it("finishes a sync whose readers have left", async () => {
  const { syncArgs, run } = newTarget();
  const { child, ended } = startFairlead(syncArgs(shopOf(configMap("a"), configMap("b", 1))));
  child.stdout.destroy();
  child.stderr.destroy();
  expect((await ended).code).toBe(0);
  expect((await run("list")).stdout).toContain("succeeded");
});

it("delivers a result that is larger than a pipe to a slow reader", async () => {
  const shop = shopOf(...Array.from({ length: 1000 }, (_, at) => configMap(`n${at}`)));
  const pipeline = '"$@" | (read -r first; sleep 1; echo "$first"; cat)';
  const { ended } = start("sh", ["-c", pipeline, "sh", process.execPath, CLI, "plan", shop, "--offline", "-o", "json"]);
  expect(JSON.parse((await ended).stdout).steps.length).toBeGreaterThanOrEqual(1000);
});

// The `script` of macOS takes other arguments, and will not read from a pipe.
it.runIf(process.platform === "linux")("draws a live tree that fits a terminal, and then erases it", async () => {
  const { syncArgs, create } = newTarget();
  const shop = shopOf(NEEDS_SECRET, ...Array.from({ length: 30 }, (_, at) => configMap(`n${at}`)));
  const command = [process.execPath, CLI, ...syncArgs(shop)].map((word) => `'${word}'`).join(" ");
  const session = ["--quiet", "--return", "--command", `stty rows 12 cols 60; exec ${command}`, "/dev/null"];
  const { shows, ended } = start("script", session, { env: { TERM: "xterm" } });
  await shows(STALL);
  await create(SECRET);
  const { code, stdout } = await ended;

  const [beginFrame, endFrame] = ["\x1b[?2026h", "\x1b[?2026l"];
  const frames = stdout.split(beginFrame).slice(1);
  const drawn = frames.map((frame) => stripVTControlCharacters(frame.split(endFrame)[0] ?? "").split("\r\n"));
  expect(Math.max(...drawn.map((lines) => lines.length))).toBeLessThanOrEqual(12);
  expect(drawn.flat().filter((line) => line.length >= 60)).toEqual([]);
  expect(drawn.flat()).toContainEqual(expect.stringMatching(/and \d+ more$/));
  expect(drawn.at(-1)).toEqual([""]);
  expect(frames.at(-1)).toContain("succeeded");
  expect(code).toBe(0);
});

it("rehearses the example in a sandbox, without the user's kubeconfig, and leaves nothing behind", async () => {
  const { env, gone } = sandboxSetting();
  const KUBECONFIG = join(folderWith({ config: "not: [a kubeconfig" }), "config");
  const report = join(folderWith({}), "report.md");
  const args = ["sync", EXAMPLE, "-n", "demo", "--create-namespace", "--sandbox", "--report", report];
  const { code, stdout, stderr } = await fairlead(args, { env: { ...env, KUBECONFIG } });
  expect(stderr).toMatch(/Starting a sandbox.*PersistentVolumeClaim\/data created, deferred/s);
  for (const line of ["✓ Lease/web-leader created", "✓ PersistentVolumeClaim/data created", "no container ran"]) {
    expect(stdout).toContain(line);
  }
  expect(readFileSync(report, "utf8")).toMatch(/^### ✓ .*a rehearsal/);
  expect(code).toBe(0);
  await gone();
});

it("stops a sandbox that is interrupted as it starts", async () => {
  const { env, leftovers, gone } = sandboxSetting();
  const { child, ended } = startFairlead(["sync", EXAMPLE, "--sandbox"], { env });
  await vi.waitFor(() => expect(leftovers()).toContainEqual(containing("etcd")), { timeout: 60_000 });
  child.kill("SIGINT");
  expect((await ended).code).toBe(130);
  await gone();
});

it("keeps a sandbox between up and down", async () => {
  const { env, gone } = sandboxSetting();
  onTestFinished(() => void execFileSync(process.execPath, [CLI, "sandbox", "down"], { env }));
  const up = await fairlead(["sandbox", "up"], { env });
  expect(up).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\/.+\n$/) });
  expect(await fairlead(["list", "--kubeconfig", up.stdout.trim()])).toMatchObject({ code: 0 });
  expect(await fairlead(["sandbox", "down"], { env })).toMatchObject({ code: 0, stdout: "The sandbox has stopped.\n" });
  await gone();
});
