import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { kubeconfigOf } from "../../kube/setup.ts";
import { listen } from "../../kube/tunnels.ts";
import { configMap, PATH } from "../../source/render/setup.ts";
import { fairlead, folderWith } from "./program.ts";

const LIMIT = ["--timeout", "3s", "-n", "shop", "-o", "json"];

async function expectTimeout(args: string[], awaited: RegExp, cwd?: string) {
  const { code, stdout, stderr } = await fairlead([...args, ...LIMIT], { cwd, env: { PATH } });
  expect(code, stderr).toBe(4);
  expect(JSON.parse(stdout).error).toEqual({ code: "timed-out", message: expect.stringMatching(awaited) });
}

const startSilentServer = async () => `http://127.0.0.1:${await listen(createServer())}`;

test("--timeout ends a Git fetch", async () => {
  const url = `${await startSilentServer()}/app.git`;
  await expectTimeout(["sync", url], /^Timed out after 3s, waiting for git to fetch http.*app\.git\.$/);
});

test("--timeout ends the pull of a chart", async () => {
  await expectTimeout(["sync", "redis", "--repo", await startSilentServer()], /waiting for helm to fetch/);
});

test("--timeout ends a render", async () => {
  const cwd = folderWith({ "app/kustomization.yaml": `resources: ["${await startSilentServer()}/a.yaml"]` });
  await expectTimeout(["sync", "app"], /waiting for app to be rendered/, cwd);
});

test("--timeout ends the wait for standard input", async () => {
  await expectTimeout(["sync", "-", "--name", "shop"], /waiting for the end of <stdin>/);
});

test.each(["sync app.yaml", "rollback a", "delete a", "test a", "app wait a", "app sync a", "app get a --refresh"])(
  "--timeout of %s ends a login plugin",
  async (command) => {
    const script = "echo $$ > pid; exec sleep 60";
    const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "sh", args: ["-c", script] };
    const kubeconfig = JSON.stringify(kubeconfigOf({ server: "https://127.0.0.1:1" }, { exec }));
    const cwd = folderWith({ kubeconfig, "app.yaml": configMap("a") });
    await expectTimeout([...command.split(" "), "--kubeconfig", "kubeconfig"], /the credential plugin sh\.$/, cwd);
    const pid = Number(readFileSync(join(cwd, "pid"), "utf8"));
    await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(), { timeout: 10_000 });
  },
);
