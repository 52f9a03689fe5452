import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { getMessage } from "../../../src/core/errors.ts";
import { waitForSuccess } from "../../../src/sandbox/binaries.ts";
import type { SandboxWorkspace } from "../../../src/sandbox/workspace.ts";

/**
 * The user and group that the node's root is outside its namespaces. A kubelet sets kernel parameters and cgroups
 * wherever it can, and this user can set none.
 */
export const NODE_USER = 2_000_000;
const ID_COUNT = 65_536;

export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

const KINDS = ["--user", "--net", "--mount", "--uts", "--ipc", "--pid"];

/** The first process prints its ID as the machine sees it. It ignores SIGCHLD so that the kernel reaps its orphans. */
const HOLD = 'read -r id _ </proc/self/stat; echo "$id"; exec env --ignore-signal=CHLD sleep infinity';

/** What the node writes goes to memory, and so ends with it. */
const PREPARE = [
  "mount -t proc proc /proc",
  ...["/run", "/var/lib", "/var/log"].map((folder) => `mount -t tmpfs tmpfs ${folder}`),
].join(" && ");

export interface Namespaces {
  /** The ID of their first process. When it ends, the kernel kills every other one in them. */
  readonly holder: string;
  /** Resolves once no process is left in them. */
  close(): Promise<void>;
}

/** The arguments with which `nsenter` runs a command as the node's root. */
export function enterNode(holder: string): string[] {
  return ["--target", holder, ...KINDS];
}

async function createNamespaces(workspace: SandboxWorkspace): Promise<Namespaces> {
  if (process.platform !== "linux") throw new Error("it does not run Linux");
  if (process.getuid?.() !== 0) throw new Error("only root may give a user namespace a range of user IDs");
  const env = { PATH: SYSTEM_PATH };
  const child = workspace.run("unshare", "unshare", [...KINDS, "--fork", "--kill-child", "sh", "-c", HOLD], env);
  while (!/^\d+$/.test(child.output())) {
    if (await Promise.race([child.ended, sleep(20)])) throw new Error(child.output());
  }
  const holder = child.output();
  for (const map of ["uid_map", "gid_map"]) await writeFile(`/proc/${holder}/${map}`, `0 ${NODE_USER} ${ID_COUNT}`);
  await waitForSuccess(workspace.run("mount", "nsenter", [...enterNode(holder), "sh", "-c", PREPARE], env));
  let isOpen = true;
  const closed = child.ended.then(() => {
    isOpen = false;
  });
  const close = () => {
    if (isOpen) process.kill(Number(holder), "SIGKILL");
    return closed;
  };
  return { holder, close };
}

/** Makes the node's namespaces, which end with the workspace at the latest. */
export function openNamespaces(workspace: SandboxWorkspace): Promise<Namespaces> {
  return createNamespaces(workspace).catch((error) => {
    throw new Error(
      `This machine cannot make the namespaces that a real kubelet runs in: ${getMessage(error)}.\n` +
        "Run the tests as root on Linux with user namespaces, or name a cluster in FAIRLEAD_TEST_REAL_KUBECONFIG.",
    );
  });
}
