/** Runs etcd, the API server, the scheduler and the controller manager. */
import { randomInt } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { get } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FairleadError, getMessage } from "../core/errors.ts";
import { formatDuration, MINUTE, SECOND } from "../core/units.ts";
import { type ControlPlaneComponent, GO_ARCH } from "./binaries.ts";
import {
  buildFlags,
  type ControlPlaneAccount,
  FILES,
  writeCredentials,
  writeKubeconfig,
} from "./control-plane-config.ts";
import type { SandboxWorkspace, SupervisedProcess } from "./workspace.ts";

/**
 * The API server's ports: below those that the system hands out and the node ports, so none takes ours while the API
 * server restarts.
 */
const LOWEST_PORT = 20_000;
const HIGHEST_PORT = 29_999;
const FREE_PORT_TRIES = 100;

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/** A port that was free a moment ago: the caller must be ready to find it taken. */
export async function findFreePort(): Promise<number> {
  for (let tries = 0; tries < FREE_PORT_TRIES; tries++) {
    const port = randomInt(LOWEST_PORT, HIGHEST_PORT + 1);
    if (await isFree(port)) return port;
  }
  throw new FairleadError(
    "failed",
    `The sandbox cannot listen on 127.0.0.1 at a port from ${LOWEST_PORT} to ${HIGHEST_PORT}`,
  );
}

const START_LIMIT = 2 * MINUTE;
const PROBE_PERIOD = 50;
const PORT_TRIES = 5;

export interface ControlPlaneOptions {
  readonly workspace: SandboxWorkspace;
  readonly binaries: string;
  readonly admissionWebhooks: boolean;
  /** Ends a start or a restart. */
  readonly signal: AbortSignal;
  /** A component that had started has ended, and not at our wish. */
  readonly onCrash: (error: FairleadError) => void;
}

/** The four real components. They end with their workspace. */
export class ControlPlane {
  readonly #options: ControlPlaneOptions;
  readonly #accounts: readonly ControlPlaneAccount[];
  readonly #running = new Map<ControlPlaneComponent, SupervisedProcess>();
  #port = 0;
  #restart: Promise<void> | undefined;

  constructor(options: ControlPlaneOptions) {
    this.#options = options;
    this.#accounts = writeCredentials(options.workspace.path);
  }

  get server(): string {
    return `https://127.0.0.1:${this.#port}`;
  }

  async start(): Promise<void> {
    const { workspace, admissionWebhooks } = this.#options;
    await this.#launch("etcd", () => existsSync(join(workspace.path, FILES.etcdSocket)));
    await this.#launchApiServerOnFreePort();
    for (const account of this.#accounts) writeKubeconfig(workspace.path, account, this.server, !admissionWebhooks);
    await this.#launch("kube-scheduler", () => true);
    // A namespace's default account is the first thing that a pod needs of the controllers.
    await this.#launch("kube-controller-manager", () =>
      this.#serves("/api/v1/namespaces/default/serviceaccounts/default"),
    );
  }

  restartApiServer(): Promise<void> {
    this.#restart ??= this.#replaceApiServer().finally(() => {
      this.#restart = undefined;
    });
    return this.#restart;
  }

  async #replaceApiServer(): Promise<void> {
    const old = this.#running.get("kube-apiserver");
    this.#running.delete("kube-apiserver");
    await old?.kill();
    await this.#launch("kube-apiserver", () => this.#serves("/readyz"));
  }

  async #launchApiServerOnFreePort(): Promise<void> {
    for (let tries = 1; ; tries++) {
      this.#port = await findFreePort();
      try {
        return await this.#launch("kube-apiserver", () => this.#serves("/readyz"));
      } catch (error) {
        if (tries === PORT_TRIES || !getMessage(error).includes("address already in use")) throw error;
      }
    }
  }

  /**
   * Starts a component and waits for it. A program that is starting has nothing to watch yet, so this one wait asks
   * again and again.
   */
  async #launch(component: ControlPlaneComponent, isUp: () => boolean | Promise<boolean>): Promise<void> {
    const { workspace, binaries, admissionWebhooks, signal, onCrash } = this.#options;
    signal.throwIfAborted();
    // The user's proxies and ETCD_ variables must not reach the components. Old versions of etcd run on Arm if told to.
    const env = {
      PATH: process.env.PATH,
      HOME: workspace.path,
      TMPDIR: workspace.path,
      ETCD_UNSUPPORTED_ARCH: GO_ARCH,
    };
    const flags = buildFlags(component, { port: this.#port, admissionWebhooks });
    const child = workspace.run(component, join(binaries, component), flags, env);
    const failure = (what: string) =>
      new FairleadError("failed", `The sandbox's ${component} ${what}:\n${child.output()}`);

    const deadline = Date.now() + START_LIMIT;
    while (!(await isUp())) {
      const ending = await Promise.race([child.ended, sleep(PROBE_PERIOD)]);
      signal.throwIfAborted();
      if (ending) throw failure(`ended with ${ending}`);
      if (Date.now() > deadline) throw failure(`was not ready after ${formatDuration(START_LIMIT)}`);
    }
    this.#running.set(component, child);
    void child.ended.then((ending) => {
      if (this.#running.get(component) === child && !signal.aborted) onCrash(failure(`ended with ${ending}`));
    });
  }

  /**
   * Whether the API server answers at a path. Only our own server has this certificate, so a stranger on the port is
   * never sent the token.
   */
  async #serves(path: string): Promise<boolean> {
    const ca = await readFile(join(this.#options.workspace.path, FILES.certificate)).catch(() => undefined);
    if (!ca?.length) return false;
    const headers = { authorization: `Bearer ${this.#accounts[0]?.token}` };
    return new Promise((resolve) => {
      const options = { ca, headers, agent: false, signal: AbortSignal.timeout(5 * SECOND) };
      get(`${this.server}${path}`, options, (response) => resolve(response.resume().statusCode === 200)).on(
        "error",
        () => resolve(false),
      );
    });
  }
}
