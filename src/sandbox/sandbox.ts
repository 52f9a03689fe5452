/** Starts a sandbox: a real control plane, with a simulated node and cloud provider. */
import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onAbort } from "../core/abort.ts";
import { FairleadError } from "../core/errors.ts";
import { connect } from "../kube/connect.ts";
import { findBinaries, getOfficialReleases } from "./binaries.ts";
import { type DiskDriver, SIMULATED_DISKS, startLoadBalancer, startProvisioner } from "./cloud-provider.ts";
import { FILES, startControlPlane } from "./control-plane.ts";
import { createBroadcaster } from "./events.ts";
import { startKubelet } from "./node/kubelet.ts";
import type { Simulation } from "./simulation.ts";
import { openWorkspace, type SandboxWorkspace } from "./workspace.ts";

export interface SandboxUpOptions {
  /**
   * A folder with etcd, kube-apiserver, kube-controller-manager and kube-scheduler. Default: `FAIRLEAD_SANDBOX_BIN`,
   * then the cache, which the first run fills.
   */
  readonly binaries?: string;
  /** Whether the API server calls admission webhooks. Default false, a rehearsal, since no pod could answer. */
  readonly admissionWebhooks?: boolean;
  /** Takes a line for a person to read at each slow step. */
  readonly onProgress?: (message: string) => void;
}

export interface SandboxOptions extends SandboxUpOptions {
  /** Multiplies the simulated back-offs, but not the seconds in an image's tag. Default 1. */
  readonly backoffScale?: number;
  /** Gives up the start. It has no effect on a sandbox that has started, so an interrupted sync can still finish. */
  readonly signal?: AbortSignal;
}

export interface Sandbox {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The API server's URL. */
  readonly server: string;
  /** The folder of the programs that it runs. */
  readonly binaries: string;
  /** Kills the API server, and resolves once a new one is ready at the same address with the same data. */
  restartApiServer(): Promise<void>;
  /** Ends every process and removes every file. It is safe to call again. */
  stop(): Promise<void>;
}

export interface KeptSandbox extends Pick<Sandbox, "kubeconfig" | "server"> {
  readonly alreadyRunning: boolean;
}

/** @internal The node that joins a sandbox's control plane. The project's tests put a real kubelet in this place. */
export interface SandboxNode {
  /** Words that follow "a real control plane with". */
  readonly description: string;
  readonly disks: DiskDriver;
  /** Resolves once the node takes pods. `workspace` is the control plane's. */
  start(simulation: Simulation, workspace: SandboxWorkspace): Promise<void>;
}

const SIMULATED_NODE: SandboxNode = {
  description: "a simulated node, on which no container runs",
  disks: SIMULATED_DISKS,
  async start(simulation, workspace) {
    const read = (file: string) => readFile(join(workspace.path, file));
    // The API server does not check a kubelet's certificate, so the node borrows the server's own.
    await startKubelet(simulation, { cert: await read(FILES.certificate), key: await read(FILES.certificateKey) });
  },
};

/** Starts a real control plane with a simulated node. It lives until `stop`, or until this process ends. */
export function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  return launchSandbox(options, (error) => options.onProgress?.(error.message));
}

/** @internal Starts a sandbox with any node. One that loses a component stops, and says why to `onCrash`. */
export async function launchSandbox(
  options: SandboxOptions,
  onCrash: (error: Error) => void,
  node = SIMULATED_NODE,
): Promise<Sandbox> {
  const { admissionWebhooks = false, backoffScale = 1, onProgress = () => {}, signal } = options;
  if (process.platform === "win32") {
    throw new FairleadError("failed", "The sandbox does not run on Windows itself. Run it in WSL.");
  }
  if (!Number.isFinite(backoffScale) || backoffScale <= 0) {
    throw new FairleadError("input", `backoffScale must be a number above 0, not ${backoffScale}`);
  }
  const releases = getOfficialReleases();
  const binaries = await findBinaries({ folder: options.binaries, env: process.env, releases, onProgress, signal });
  signal?.throwIfAborted();
  onProgress(`Starting a sandbox: a real control plane with ${node.description}`);

  const workspace = openWorkspace(resolve(tmpdir(), "fairlead-sandbox-"));
  const running = new AbortController();
  setMaxListeners(0, running.signal);
  let stopped: Promise<void> | undefined;
  let started = false;
  const stop = (reason: unknown = new FairleadError("failed", "The sandbox has stopped")) => {
    running.abort(reason);
    stopped ??= workspace.dispose();
    return stopped;
  };
  const crashed = (error: Error) => void stop(error).finally(() => started && onCrash(error));
  const unlink = onAbort(signal, (reason) => running.abort(reason));
  try {
    signal?.throwIfAborted();
    const settings = { workspace, binaries, admissionWebhooks, signal: running.signal };
    const plane = await startControlPlane({ ...settings, onCrash: crashed });
    const kubeconfig = join(workspace.path, FILES.kubeconfig);
    const cluster = await connect({ kubeconfig });
    onAbort(running.signal, () => cluster.close());
    running.signal.throwIfAborted();

    const { log } = workspace;
    const createRecorder = createBroadcaster(cluster, running.signal, log);
    const simulation = { cluster, backoffScale, signal: running.signal, log, createRecorder };
    await node.start(simulation, workspace);
    await startProvisioner(simulation, node.disks);
    startLoadBalancer(simulation);
    running.signal.throwIfAborted();
    started = true;
    return { ...plane, kubeconfig, binaries, stop: () => stop() };
  } catch (error) {
    await stop(error);
    throw running.signal.reason;
  } finally {
    unlink();
  }
}
