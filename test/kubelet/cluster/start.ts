import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { openWorkspace, type SandboxWorkspace } from "../../../src/sandbox/workspace.ts";
import { type Namespaces, openNamespaces, SYSTEM_PATH } from "./namespaces.ts";
import { findNodePrograms } from "./programs.ts";
import type { SupervisorReply, SupervisorRequest } from "./supervisor.ts";

/** Some of the bundled libraries call `require`. */
const REQUIRE =
  'import { createRequire as createRequireOf } from "node:module"; const require = createRequireOf(import.meta.url);';

export interface RealCluster {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** Ends every process and removes every file. */
  stop(): Promise<void>;
}

/** Bundles the supervisor, since Node 20 runs no TypeScript, and gives the bundle's path. */
async function bundleSupervisor({ path }: SandboxWorkspace): Promise<string> {
  const outfile = join(path, "supervisor.mjs");
  const entryPoints = [join(import.meta.dirname, "supervisor.ts")];
  await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm", banner: { js: REQUIRE } });
  return outfile;
}

/** Starts the supervisor, and writes a kubeconfig that reaches its API server from outside the node's network. */
async function startSupervisor(
  workspace: SandboxWorkspace,
  namespaces: Namespaces,
  request: SupervisorRequest,
): Promise<RealCluster> {
  const args = ["--target", request.holder, "--net", process.execPath, await bundleSupervisor(workspace)];
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const address = `https://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  const env = { PATH: SYSTEM_PATH, TMPDIR: tmpdir() };
  const child = spawn("nsenter", args, { env, detached: true, stdio: ["ignore", "ignore", "inherit", "ipc"] });
  const ended = once(child, "exit");
  const stop = async () => {
    // The node goes first, so that its processes are reaped by their parents. That is no crash to report.
    child.removeAllListeners("message");
    await namespaces.close();
    if (child.connected) child.disconnect();
    await ended;
  };
  child.send(request, listener, () => listener.close());

  const silence = ended.then(() => [{ error: "its supervisor ended" }]);
  const [reply] = (await Promise.race([once(child, "message"), silence])) as [SupervisorReply];
  if ("error" in reply) {
    await stop();
    throw new Error(`The cluster with a real kubelet did not start: ${reply.error}`);
  }
  child.on("message", ({ error }: { error: string }) => process.stderr.write(`${error}\n`));
  const kubeconfig = join(workspace.path, "kubeconfig");
  const inner = await readFile(reply.kubeconfig, "utf8");
  await writeFile(kubeconfig, inner.replace(reply.server, address), { mode: 0o600 });
  return { kubeconfig, stop };
}

/**
 * Starts a sandbox whose node is a real kubelet and containerd, in namespaces of their own. It lives until `stop`, or
 * until this process ends. `binaries` is the folder of the control plane's programs.
 */
export async function startRealCluster(binaries: string): Promise<RealCluster> {
  const workspace = openWorkspace(join(tmpdir(), "fairlead-kubelet-"));
  // A folder apart, as the node's user comes to own it.
  const home = openWorkspace(join(tmpdir(), "fairlead-node-"));
  const dispose = () => workspace.dispose().finally(home.dispose);
  try {
    const namespaces = await openNamespaces(workspace);
    const programs = await findNodePrograms();
    const request = { holder: namespaces.holder, home: home.path, programs, binaries };
    const { kubeconfig, stop } = await startSupervisor(workspace, namespaces, request);
    return { kubeconfig, stop: () => stop().finally(dispose) };
  } catch (error) {
    await dispose();
    throw error;
  }
}
