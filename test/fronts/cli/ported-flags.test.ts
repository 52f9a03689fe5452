import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import type { Interrupts } from "../../../src/fronts/cli/invocation.ts";
import { run } from "../../../src/fronts/cli/run.ts";
import { Terminal } from "../../../src/fronts/cli/terminal.ts";
import { EXAMPLE, folderWith } from "./program.ts";

async function fairlead(...args: string[]) {
  const output = { stdout: "", stderr: "" };
  const streamOf = (name: keyof typeof output) => {
    const write = (text: string, done?: () => void) => {
      output[name] += text;
      done?.();
    };
    return { on: vi.fn(), write } as unknown as NodeJS.WriteStream;
  };
  const interrupts = { signal: new AbortController().signal } as Interrupts;
  const code = await run(args, new Terminal(streamOf("stdout"), streamOf("stderr"), {}), interrupts);
  return { code, ...output };
}

describe("--version", () => {
  it.each(["--version", "-V", "-n sync --version"])("answers `%s`", async (line) => {
    expect(await fairlead(...line.split(" "))).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
  });

  it.each(["sync ./absent --version 1", "sync ./absent --version=1", "diff --version 1 ./absent", "plan ./absent -V"])(
    "is refused in `%s`",
    async (line) => {
      const stderr = expect.stringContaining("use --chart-version");
      expect(await fairlead(...line.split(" "))).toEqual({ code: 2, stdout: "", stderr });
    },
  );

  it("is in the program's help only", async () => {
    expect((await fairlead("--help")).stdout).toContain("--version");
    expect((await fairlead("sync", "--help")).stdout).not.toContain("--version");
  });
});

describe("--ignore-differences", () => {
  const syncOptions = ["RespectIgnoreDifferences=true", "Prune=confirm", "CreateNamespace=true"];
  const application = {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: "shop" },
    spec: { syncPolicy: { syncOptions } },
  };
  const plan = (document: unknown, ...flags: string[]) => {
    const file = join(folderWith({ "app.yaml": JSON.stringify(document) }), "app.yaml");
    return fairlead("plan", EXAMPLE, "--offline", "--ignore-differences", file, ...flags);
  };

  it("names the Application's sync options that are not given", async () => {
    const { code, stderr } = await plan(application, "--sync-option", "Prune=confirm");
    expect(code).toBe(0);
    expect(stderr).toContain("add --sync-option RespectIgnoreDifferences=true --sync-option CreateNamespace=true\n");
  });

  it("is silent when all are given, and for a list of rules", async () => {
    const flags = ["--sync-option=RespectIgnoreDifferences=true", "--sync-option=Prune=confirm", "--create-namespace"];
    expect(await plan(application, ...flags)).toMatchObject({ code: 0, stderr: "" });
    expect(await plan([{ kind: "Pod", jsonPointers: ["/spec"] }])).toMatchObject({ code: 0, stderr: "" });
  });
});
