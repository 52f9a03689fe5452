import { accessSync, constants, statSync } from "node:fs";
import { join } from "node:path";
import { FairleadError } from "../../resource/errors.ts";
import type { Child, Workspace } from "../tether.ts";

export const KUBERNETES_MINOR = "1.34";

export const CONTROL_PLANE = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
export type Component = (typeof CONTROL_PLANE)[number];

/** The sandbox does not need kubectl, but whoever looks into it does. */
export const INSTALLED = [...CONTROL_PLANE, "kubectl"] as const;

/** One try at getting the programs. It puts them in `bin` under `target`. */
export interface Installation {
  readonly workspace: Workspace;
  readonly target: string;
  readonly env: NodeJS.ProcessEnv;
  readonly onProgress: (message: string) => void;
  readonly signal?: AbortSignal;
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function absentFrom(folder: string): string[] {
  return CONTROL_PLANE.filter((name) => !isProgram(join(folder, name)));
}

export async function succeeded(child: Child, signal?: AbortSignal): Promise<void> {
  const kill = () => void child.kill();
  if (signal?.aborted) kill();
  signal?.addEventListener("abort", kill);
  const ending = await child.ended;
  signal?.removeEventListener("abort", kill);
  signal?.throwIfAborted();
  if (ending !== "status 0") throw new FairleadError("failed", `${child.name} ended with ${ending}: ${child.output()}`);
}
