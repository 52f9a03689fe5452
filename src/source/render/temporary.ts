/** Temporary folders that are named for their process, so that the next one can remove what a killed one left. */
import { readdir, rm, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { digestOf } from "../../resource/json.ts";

type FolderPurpose = "render" | "sources";

/** A process's number means something only on its own host. */
const hostPrefix = (purpose: FolderPurpose): string => `fairlead-${purpose}-${digestOf(hostname()).slice(0, 8)}-`;

/** The start of the name of a folder of this process's. */
export function temporaryPrefix(purpose: FolderPurpose): string {
  return `${hostPrefix(purpose)}${process.pid}-`;
}

/** Removes the folders of processes that have ended. In a container, the one before had this one's number. */
export async function removeLeftovers(parent: string, purpose: FolderPurpose): Promise<void> {
  const prefix = hostPrefix(purpose);
  const removeIfLeft = async (name: string): Promise<void> => {
    const path = join(parent, name);
    const pid = Number.parseInt(name.slice(prefix.length), 10);
    const isOld = async (): Promise<boolean> => (await stat(path)).mtimeMs < Date.now() - process.uptime() * 1000;
    if (pid === process.pid ? await isOld() : hasEnded(pid)) await rm(path, { recursive: true, force: true });
  };
  const names = await readdir(parent).catch(() => []);
  // One that has just gone, or is another user's, must not save the rest.
  await Promise.allSettled(names.filter((name) => name.startsWith(prefix)).map(removeIfLeft));
}

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
