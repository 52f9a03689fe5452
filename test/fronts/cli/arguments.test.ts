import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { findCompletions } from "../../../src/fronts/cli/commands/completion.ts";
import { resolveAppName } from "../../../src/fronts/cli/input/location.ts";
import { createProgram } from "../../../src/fronts/cli/program.ts";
import { Terminal } from "../../../src/fronts/cli/terminal.ts";
import { parseDurationFlag } from "../../../src/fronts/cli/timeout.ts";
import { CLI, EXAMPLE, fairlead, folderWith, start } from "./program.ts";

const terminal = new Terminal(process.stdout, process.stderr, {});
const idleProgram = () => createProgram(terminal, async () => {});

describe("flags", () => {
  it.each([
    ["-n shop -o json list", { namespace: "shop", output: "json" }],
    ["list -n=shop -o=json", { namespace: "shop", output: "json" }],
    ["list -nshop -ojson", { namespace: "shop", output: "json" }],
    ["--context=a sync . --namespace=shop --kubeconfig k", { context: "a", namespace: "shop", kubeconfig: "k" }],
    ["--as ann --as-group a status x --as-group b --as-uid 7", { as: "ann", asGroup: ["a", "b"], asUid: "7" }],
  ])("reads %s as kubectl would", async (line, flags) => {
    expect((await idleProgram().parseAsync(line.split(" "), { from: "user" })).opts()).toEqual(flags);
  });

  it.each([
    [undefined, undefined],
    ["0", 0],
    ["1m30s", 90_000],
  ])("takes the duration %s", (text, milliseconds) => {
    expect(parseDurationFlag("--grace", text)).toBe(milliseconds);
  });
});

describe("an app's name", () => {
  it.each([
    ["linkerd-2.13.0/", "linkerd-2-13-0"],
    ["linkerd-2.13.0/.", "linkerd-2-13-0"],
    ["_My Café.prod.yaml", "my-cafe-prod"],
    [`${"a".repeat(62)}-b.yaml`, "a".repeat(62)],
  ])("comes from %s", async (path, name) => {
    const folder = folderWith({ "linkerd-2.13.0/a.yaml": "" });
    expect(await resolveAppName([`${folder}/${path}`], undefined)).toBe(name);
  });

  it.each([[["-"]], [["a", "b"]], [["/dev/fd/63"]], [["日本.yaml"]]])("must be given for %j", async (paths) => {
    await expect(resolveAppName(paths, undefined)).rejects.toThrow("add --name");
    expect(await resolveAppName(paths, "given")).toBe("given");
  });
});

describe("the built program", () => {
  it("prints its version and help on standard output", async () => {
    expect(await fairlead(["--version"])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
    const help = await fairlead(["sync", "--help"]);
    expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(/--sandbox.*--kubeconfig/s), stderr: "" });
  });

  it.each([
    ["", "Usage: fairlead"],
    ["snyc .", "Did you mean sync?"],
    ["sync", "Missing required argument 'path'"],
    ["sync . --timeout 90", "add a unit, as in 90s"],
    ["sync . --grace soon", "write a duration such as 90s"],
    ["sync . --name Web", "lower-case letters"],
    ["sync . --sandbox --context prod", "cannot go with --context"],
    ["sync broken.yaml --sandbox", "broken.yaml:2"],
    ["list -o xml", "text, json, mermaid"],
    ["list -o yaml", "Only appset generate, install and app manifests have -o yaml"],
    ["list -o mermaid", "Only plan has -o mermaid"],
  ])("refuses `%s` before it looks for a cluster", async (line, complaint) => {
    const cwd = folderWith({ "broken.yaml": "kind: a\n  b: c\n" });
    const env = { FAIRLEAD_SANDBOX_BIN: cwd };
    const ended = await fairlead(line.split(" ").filter(Boolean), { cwd, env });
    expect(ended).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(complaint) });
  });

  it.each([
    ["sync . --bogus -o json", "usage", "--bogus"],
    ["-o json sync absent.yaml", "input", "absent.yaml"],
  ])("reports `%s` as JSON", async (line, code, named) => {
    const { stdout } = await fairlead(line.split(" "), { cwd: folderWith() });
    expect(JSON.parse(stdout)).toEqual({ error: { code, message: expect.stringContaining(named) } });
  });

  it.each([
    ["text", /^wave 0\n.*\nwave 1\n {2}Deployment\/web .*\nAssumed\n.*Plan for demo\/claim-and-lease/s],
    ["json", /^{\n {2}"version": 1,/],
    ["mermaid", /^flowchart RL\n.*"Lease\/web-leader"/s],
  ])("plans as %s with no kubeconfig", async (format, shape) => {
    const ended = await fairlead(["plan", EXAMPLE, "--offline", "-n", "demo", "-o", format]);
    expect(ended).toEqual({ code: 0, stdout: expect.stringMatching(shape), stderr: "" });
  });
});

describe("completion", () => {
  it.each([
    ["s", ["sync", "status", "server", "sandbox"]],
    ["_", []],
    ["sandbox ", ["up", "down", "help"]],
    ["-n sync st", ["status"]],
    ["sync . --pr", ["--prune", "--prune-protected"]],
    ["sandbox up --kube", ["--kubeconfig"]],
    ["plan -o ", ["text", "json", "mermaid"]],
    ["plan --output = j", ["json"]],
    ["completion ", ["bash", "zsh", "fish"]],
    ["sync --kubeconfig ", []],
    ["sync ", []],
  ])("offers for `%s` %j", (line, words) => {
    expect(findCompletions(idleProgram(), line.split(" ")).map(({ word }) => word)).toEqual(words);
  });

  it("works in bash", async () => {
    const bin = folderWith();
    symlinkSync(CLI, join(bin, "fairlead"));
    const script = `eval "$(fairlead completion bash)"; COMP_WORDS=(fairlead -n x sync --sa); COMP_CWORD=4
      _fairlead; echo "$COMPREPLY"`;
    const { ended } = start("bash", ["-c", script], { env: { PATH: `${bin}:${process.env.PATH}` } });
    expect((await ended).stdout).toBe("--sandbox\n");
  });
});
