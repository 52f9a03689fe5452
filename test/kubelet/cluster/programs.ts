import { existsSync } from "node:fs";
import { join } from "node:path";
import { getCacheFolder } from "../../../src/sandbox/workspace.ts";
import { findProgram, unpackDebian } from "../../support/programs.ts";

const PACKAGES = ["busybox-static", "containerd", "containernetworking-plugins", "runc"];

/** The folders of the packages that hold each program, which differ between releases of Debian. */
const FOLDERS = ["usr/bin", "usr/sbin", "bin", "usr/lib/cni", "usr/libexec/cni"];
const FROM_DEBIAN = ["busybox", "containerd", "containerd-shim-runc-v2", "runc", "bridge", "host-local", "loopback"];

/** The paths of all the programs that the node runs. They are in a cache that is filled once. */
export async function findNodePrograms(): Promise<string[]> {
  const root = join(getCacheFolder(process.env), "test-programs", "container-runtime");
  if (!existsSync(root)) {
    await unpackDebian(PACKAGES, ".", root).catch((cause) => {
      throw new Error(`The real node needs ${PACKAGES.join(", ")}, and apt-get could not fetch them.`, { cause });
    });
  }
  const locate = (name: string): string => {
    const found = FOLDERS.map((folder) => join(root, folder, name)).find((path) => existsSync(path));
    if (!found)
      throw new Error(`The real node needs ${name}, which is not in ${root}. Remove that folder and try again.`);
    return found;
  };
  return [await findProgram("kubelet"), ...FROM_DEBIAN.map(locate)];
}
