import type { RenderServer, RenderServerOptions } from "../source/workspace/render-server.ts";
import type { Controller, ControllerOptions } from "./options.ts";

export { type InstallOptions, installManifests } from "./install/manifests.ts";
export { readSidecars, type Sidecars } from "./install/sidecars.ts";
export type { LogEntry } from "./options.ts";
export type { Controller, ControllerOptions, RenderServer, RenderServerOptions };

/** Reconciles Argo CD Applications until it is stopped. It is loaded on first use, so that a sync does not pay for it. */
export async function startController(options: ControllerOptions = {}): Promise<Controller> {
  return (await import("./start.ts")).startController(options);
}

/** Runs Helm, Kustomize and Jsonnet for a controller whose `renderServer` is the same folder. */
export async function startRenderServer(options: RenderServerOptions): Promise<RenderServer> {
  return (await import("../source/workspace/render-server.ts")).startRenderServer(options);
}
