import { spawn } from "node:child_process";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { FairleadError } from "../resource/errors.ts";
import { type Claim, callKeeper, type KeeperOrder, type Report, STOP, socketPath } from "./keeper-protocol.ts";
import type { KeptSandbox, SandboxUpOptions } from "./options.ts";

type Ready = Extract<Report, { type: "ready" }>;

/** Starts a sandbox that outlives this process, or finds the one that this user already has. */
export async function sandboxUp(options: SandboxUpOptions = {}): Promise<KeptSandbox> {
  const socket = socketPath();
  let keeper = await callKeeper(socket);
  let alreadyRunning = true;
  if (!keeper) {
    const named = options.binaries || process.env.FAIRLEAD_SANDBOX_BIN;
    const binaries = named && resolve(named);
    alreadyRunning = !(await startKeeper({ socket, binaries, admissionWebhooks: options.admissionWebhooks ?? false }));
    keeper = await callKeeper(socket);
  }
  const { kubeconfig, server, admissionWebhooks } = await untilReady(keeper, options.onProgress);
  if (admissionWebhooks !== (options.admissionWebhooks ?? admissionWebhooks)) {
    const message = `A sandbox is running with admission webhooks ${admissionWebhooks ? "on" : "off"}. Take it down first.`;
    throw new FairleadError("input", message);
  }
  return { kubeconfig, server, alreadyRunning };
}

/** Stops the sandbox of `sandboxUp`, and resolves once it is gone. False if there was none. */
export async function sandboxDown(): Promise<boolean> {
  const socket = socketPath();
  const keeper = await callKeeper(socket);
  if (!keeper) {
    await rm(socket, { force: true });
    return false;
  }
  await new Promise((resolve) => keeper.once("close", resolve).resume().write(`${STOP}\n`));
  return true;
}

/** False if another keeper got there first. */
async function startKeeper(order: KeeperOrder): Promise<boolean> {
  // The build puts every bundle in one folder.
  const script = fileURLToPath(new URL("./sandbox-keeper.js", import.meta.url));
  const keeper = spawn(process.execPath, [script, JSON.stringify(order)], {
    detached: true,
    cwd: "/",
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const claim = await new Promise<Claim>((resolve) => {
    keeper.once("message", (message) => resolve(message as Claim));
    keeper.once("error", (error) => resolve({ error: error.message }));
    keeper.once("disconnect", () => resolve({ error: `${script} ended at once` }));
  });
  if (keeper.connected) keeper.disconnect();
  keeper.unref();
  if ("error" in claim) throw new FairleadError("failed", `Cannot start the sandbox's keeper: ${claim.error}`);
  return claim.won;
}

function untilReady(keeper: Socket | undefined, onProgress?: (message: string) => void): Promise<Ready> {
  return new Promise<Ready>((resolve, reject) => {
    const lost = () => reject(new FairleadError("failed", "The sandbox's keeper ended before the sandbox was ready"));
    if (!keeper) return lost();
    const lines = createInterface(keeper).on("close", lost).on("error", lost);
    lines.on("line", (line) => {
      const report: Report = JSON.parse(line);
      if (report.type === "progress") onProgress?.(report.message);
      else if (report.type === "ready") resolve(report);
      else reject(new FairleadError(report.code, report.message));
    });
  }).finally(() => keeper?.destroy());
}
