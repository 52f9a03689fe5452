import type { Controller, ControllerOptions } from "./options.ts";

export { type InstallOptions, installManifests } from "./install/manifests.ts";
export type { LogEntry } from "./options.ts";
export type { Controller, ControllerOptions };

/** Reconciles Argo CD Applications until it is stopped. It is loaded on first use, so that a sync does not pay for it. */
export async function startController(options: ControllerOptions = {}): Promise<Controller> {
  return (await import("./start.ts")).startController(options);
}
