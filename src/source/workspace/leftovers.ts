/** Names temporary folders after their process, so that a later one can remove those that a killed one has left. */
import { readdir, rm, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { toDigest } from "../../core/json.ts";

type FolderPurpose = "render" | "sources" | "secrets";

/** The start of the names of this host's folders. A process's number means something only on its own host. */
const getHostPrefix = (purpose: FolderPurpose): string => `fairlead-${purpose}-${toDigest(hostname()).slice(0, 8)}-`;

/** The start of the name of a folder of this process's. */
export function getTemporaryPrefix(purpose: FolderPurpose): string {
  return `${getHostPrefix(purpose)}${process.pid}-`;
}

/** Removes the folders of processes that have ended. In a container, the one before had this one's number. */
export async function removeLeftovers(parent: string, purpose: FolderPurpose): Promise<void> {
  const prefix = getHostPrefix(purpose);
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
