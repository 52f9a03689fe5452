/** The plugins that a render may use: those that its caller gave, and the sidecars. A repository adds none. */
import type { RenderJob } from "../job.ts";
import { listRepoFiles, locateSource } from "./files.ts";
import { openLocalPlugin } from "./local.ts";
import type { Plugin } from "./plugin.ts";
import { listSidecarSockets } from "./sockets.ts";

export interface AvailablePlugins {
  /** In the order in which discovery asks them. */
  readonly plugins: readonly Plugin[];
  /** Why there may be more than these, as a clause. */
  readonly whyIncomplete?: string;
}

export async function openPlugins(job: RenderJob): Promise<AvailablePlugins> {
  const { workspace } = job;
  const { plugins: configs = [], pluginSockets } = workspace.context;
  const listFiles = once(async () => locateSource(await listRepoFiles(job), job.dir));
  const local = configs.map((config) => openLocalPlugin(config, listFiles, workspace));
  if (pluginSockets === undefined) return { plugins: local.sort(compareSockets) };

  const { sockets, whyIncomplete } = await listSidecarSockets(pluginSockets);
  // gRPC is loaded only where there are sidecars.
  const { openSidecar, prepareUpload } = await import("./sidecar.ts");
  const getUpload = once(() => prepareUpload(job));
  const sidecars = [...sockets].map(([name, socket]) => openSidecar(name, socket, getUpload, workspace));
  return { plugins: [...local, ...sidecars].sort(compareSockets), whyIncomplete };
}

/** Argo CD's order, which is that of the sockets' file names. So `helm-extra` comes before `helm`. */
function compareSockets(a: Plugin, b: Plugin): number {
  return Buffer.compare(Buffer.from(`${a.name}.sock`), Buffer.from(`${b.name}.sock`));
}

function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= work();
    return result;
  };
}
