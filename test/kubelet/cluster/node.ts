import { execFileSync } from "node:child_process";
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { formatDuration, MINUTE } from "../../../src/core/units.ts";
import { findCondition } from "../../../src/health/signals.ts";
import type { Cluster } from "../../../src/kube/cluster.ts";
import { NODES } from "../../../src/kube/endpoints.ts";
import type { DiskDriver } from "../../../src/sandbox/cloud-provider.ts";
import { FILES } from "../../../src/sandbox/control-plane.ts";
import type { SandboxNode } from "../../../src/sandbox/sandbox.ts";
import type { SandboxWorkspace, SupervisedProcess } from "../../../src/sandbox/workspace.ts";
import { BRIDGE, buildConfiguration, NODE_IP, NODE_NAME, POD_PREFIX_LENGTH, RUNTIME_SOCKET } from "./configuration.ts";
import { enterNode, NODE_USER, SYSTEM_PATH } from "./namespaces.ts";
import { serveRegistry } from "./registry.ts";

const START_LIMIT = 2 * MINUTE;
const VOLUMES = "/var/lib/volumes/";

/** Folders on the node, as no CSI driver runs. */
const HOST_PATHS: DiskDriver = {
  buildSource: (uid) => ({ hostPath: { path: `${VOLUMES}${uid}`, type: "DirectoryOrCreate" } }),
  owns: ({ spec }) => spec?.hostPath?.path.startsWith(VOLUMES) ?? false,
};

export interface NodeOptions {
  /** The ID of the process that holds the node's namespaces. */
  readonly holder: string;
  /** An empty folder for the node's programs and their configuration. */
  readonly home: string;
  readonly programs: readonly string[];
  /** containerd or the kubelet has ended by itself. */
  readonly onCrash: (error: Error) => void;
}

/** Gives the node its own copies, since its user may not enter the cache or the control plane's folder. */
async function fillHome({ home, programs }: NodeOptions, files: Record<string, string>): Promise<void> {
  await mkdir(join(home, "bin"));
  for (const program of programs) await copyFile(program, join(home, "bin", basename(program)));
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(home, name)), { recursive: true });
    await writeFile(join(home, name), content);
  }
  execFileSync("chown", ["-R", `${NODE_USER}:${NODE_USER}`, home]);
}

/** Brings up the network that this process shares with the node. BusyBox does it, as a machine may lack `ip`. */
export function createNetwork(programs: readonly string[]): void {
  const ip = (...args: string[]) => execFileSync(findBusyBox(programs), ["ip", ...args]);
  ip("link", "set", "lo", "up");
  ip("link", "add", BRIDGE, "type", "bridge");
  ip("address", "add", `${NODE_IP}/${POD_PREFIX_LENGTH}`, "dev", BRIDGE);
  ip("link", "set", BRIDGE, "up");
}

function findBusyBox(programs: readonly string[]): string {
  return programs.find((path) => basename(path) === "busybox") ?? "busybox";
}

function launch({ holder, home }: NodeOptions, workspace: SandboxWorkspace): SupervisedProcess[] {
  const run = (name: string, script: string) =>
    workspace.run(name, "nsenter", [...enterNode(holder), "sh", "-c", `cd "$1" && ${script}`, name, home], {
      PATH: `${join(home, "bin")}:${SYSTEM_PATH}`,
    });
  const flags = `--config kubelet.json --kubeconfig kubeconfig --node-ip ${NODE_IP} --hostname-override ${NODE_NAME}`;
  return [
    run("containerd", "exec containerd --config containerd.toml"),
    run("kubelet", `until [ -S ${RUNTIME_SOCKET} ]; do sleep 0.1; done; exec kubelet ${flags}`),
  ];
}

async function awaitReady(
  cluster: Cluster,
  children: readonly SupervisedProcess[],
  signal: AbortSignal,
): Promise<void> {
  const deadline = Date.now() + START_LIMIT;
  while (!findCondition(await cluster.get({ api: NODES, name: NODE_NAME }), "Ready", "True")) {
    if (Date.now() > deadline) {
      const logs = children.map((child) => child.output()).join("\n");
      throw new Error(`The real node was not ready after ${formatDuration(START_LIMIT)}:\n${logs}`);
    }
    await sleep(100, undefined, { signal });
  }
}

/** A kubelet and containerd, with their registry, to stand in for a sandbox's simulated node. */
export function createRealNode(options: NodeOptions): SandboxNode {
  return {
    description: "a real kubelet and containerd",
    disks: HOST_PATHS,
    async start({ cluster, signal }, workspace) {
      const registry = await serveRegistry(findBusyBox(options.programs), signal);
      const kubeconfig = await readFile(join(workspace.path, FILES.kubeconfig), "utf8");
      await fillHome(options, { ...buildConfiguration(options.home, registry), kubeconfig });
      const children = launch(options, workspace);
      for (const child of children) {
        void child.ended.then((ending) => {
          if (!signal.aborted) options.onCrash(new Error(`${child.name} ended with ${ending}:\n${child.output()}`));
        });
      }
      await awaitReady(cluster, children, signal);
    },
  };
}
