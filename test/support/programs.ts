import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { findConda } from "../../src/sandbox/binaries/conda.ts";
import { cacheFolder } from "../../src/sandbox/folders.ts";

/** On conda-forge. Each is a single Go program, which runs wherever it is moved. */
const PACKAGES = { helm: "kubernetes-helm=4", kustomize: "kustomize=5" } as const;

type Program = keyof typeof PACKAGES;

/** Test files run side by side, so each installs apart and moves the finished program into place. */
async function install(name: Program, path: string): Promise<void> {
  const conda = findConda(process.env);
  if (!conda) throw new Error(`These tests need ${name}. Install micromamba, or put ${name} in ${dirname(path)}.`);
  await mkdir(dirname(path), { recursive: true });
  const workspace = await mkdtemp(join(dirname(path), "installing-"));
  try {
    const prefix = join(workspace, "prefix");
    const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
    const env = { ...process.env, CONDA_PKGS_DIRS: join(workspace, "packages"), CONDA_REGISTER_ENVS: "false" };
    await promisify(execFile)(conda, [...args, "--no-deps", PACKAGES[name]], { env });
    await rename(join(prefix, "bin", name), path);
  } finally {
    await rm(workspace, { recursive: true, force: true });
  }
}

/** The path of a program: beside the sandbox's own if it is there, else in a cache that is filled once. */
export async function findProgram(name: Program): Promise<string> {
  const folder = process.env.FAIRLEAD_SANDBOX_BIN;
  if (folder && existsSync(join(folder, name))) return join(folder, name);
  const cached = join(cacheFolder(process.env), "test-programs", PACKAGES[name].replace("=", "-"), name);
  if (!existsSync(cached)) await install(name, cached);
  return cached;
}
