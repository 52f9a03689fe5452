import { expect, test } from "vitest";
import { MemoryGuard } from "../../src/source/workspace/memory.ts";
import { runProgram } from "../../src/source/workspace/program.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { serve } from "./render/servers.ts";
import { chart, configMap, freshEnv } from "./render/setup.ts";

const MIB = 1024 * 1024;

test.skipIf(process.platform !== "linux")("stops the program that takes the memory, and no other", async () => {
  let release = (): void => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const host = await serve((_, response) => void released.then(() => response.end(configMap("a"))));
  const cwd = folderWith({
    "kustomization.yaml": `resources: ["http://${host}/base.yaml"]`,
    ...chart("chart"),
    "chart/templates/large.yaml":
      '{{ $held := repeat 1000000000 "x" }}{{ range until 50 }}{{ sha256sum $held }}{{ end }}',
  });
  const memory = new MemoryGuard(process.memoryUsage.rss() + 300 * MIB);
  const options = { cwd, env: freshEnv(), signal: undefined, memory };
  const small = runProgram("kustomize", ["build", "."], options);
  await expect(runProgram("helm", ["template", "chart"], options)).rejects.toThrow(/^helm was stopped: .* memory/);
  release();
  expect(await small).toMatchObject({ ok: true });
});
