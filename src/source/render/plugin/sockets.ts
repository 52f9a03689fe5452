/**
 * Finds the sidecars' sockets. A sidecar that has yet to start, or has stopped, has no socket. So each has a folder of
 * its own, which is there before any container is, and one that is empty shows that a plugin is missing.
 */
import { readdir } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { explainFileError } from "../../parse/context.ts";

export interface SidecarSockets {
  /** The absolute path of each socket, by its plugin's name. */
  readonly sockets: ReadonlyMap<string, string>;
  /** Why there may be more plugins than these, as a clause. */
  readonly whyIncomplete?: string;
}

const SUFFIX = ".sock";

/** Lists a folder that has a subfolder for each sidecar, or is itself the folder of the only one. */
export async function listSidecarSockets(given: string): Promise<SidecarSockets> {
  const top = await listFolder(resolve(given));
  const below = await Promise.all(top.folders.map(listFolder));
  const all = below.length === 0 || top.sockets.length > 0 ? [top, ...below] : below;
  const sockets = new Map<string, string>();
  for (const socket of all.flatMap((each) => each.sockets)) {
    const name = basename(socket, SUFFIX);
    if (sockets.has(name)) throw new FairleadError("input", `More than one sidecar serves the plugin ${name}.`);
    sockets.set(name, socket);
  }
  const empty = all.find((each) => each.sockets.length === 0)?.folder;
  if (empty) return { sockets, whyIncomplete: `the sidecar of ${empty} is not running, as it has no socket there` };
  const shared = all.find((each) => each.sockets.length > 1)?.folder;
  const remedy = "so one that is missing would not show. Give each sidecar a subfolder of its own";
  return { sockets, whyIncomplete: shared && `several sidecars have their sockets in ${shared}, ${remedy}` };
}

async function listFolder(folder: string) {
  const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
    throw new FairleadError("failed", `${folder}, which is for the plugins' sockets, ${explainFileError(error)}`);
  });
  const toPath = ({ name }: { name: string }) => join(folder, name);
  return {
    folder,
    folders: entries.filter((entry) => entry.isDirectory()).map(toPath),
    sockets: entries.filter((entry) => entry.isSocket() && entry.name.endsWith(SUFFIX)).map(toPath),
  };
}
