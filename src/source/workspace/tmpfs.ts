/** Folders for secret text that a program must find in a file. They are in memory, and do not outlive this process. */
import { spawn } from "node:child_process";
import { accessSync, constants, existsSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getTemporaryPrefix, removeLeftovers } from "./leftovers.ts";

const SHARED_MEMORY = "/dev/shm";

/** A process that is killed runs no handler, but the kernel closes its pipes, which ends this script's wait. */
const REMOVE_AFTER_US = 'read -r _; exec rm -rf -- "$1"';

/** This process's folder in each parent. */
const roots = new Map<string, string>();

/** Linux's file system in memory. Another system has only its temporary folder. */
function findDefaultParent(): string {
  try {
    accessSync(SHARED_MEMORY, constants.W_OK);
    return SHARED_MEMORY;
  } catch {
    return tmpdir();
  }
}

function createRoot(parent: string): string {
  mkdirSync(parent, { recursive: true });
  void removeLeftovers(parent, "secrets");
  const root = realpathSync(mkdtempSync(join(parent, getTemporaryPrefix("secrets"))));
  const janitor = spawn("/bin/sh", ["-c", REMOVE_AFTER_US, "fairlead-janitor", root], {
    detached: true,
    cwd: "/",
    stdio: ["pipe", "ignore", "ignore"],
  });
  // Without it, the next process removes what a killed one has left.
  janitor.on("error", () => {}).unref();
  (janitor.stdin as Socket | undefined)?.unref();
  return root;
}

/** Creates an empty folder that only this user can enter. The caller removes it when the work is done. */
export async function createTmpfsFolder(parent = findDefaultParent()): Promise<string> {
  const known = roots.get(parent);
  const root = known !== undefined && existsSync(known) ? known : createRoot(parent);
  roots.set(parent, root);
  return mkdtemp(join(root, "files-"));
}
