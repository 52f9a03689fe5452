import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { basename, delimiter, join, resolve } from "node:path";
import { INSTALLED, type Installation, isProgram, KUBERNETES_MINOR, succeeded } from "./programs.ts";

export const CONDA_PACKAGES = [
  `kubernetes-server=${KUBERNETES_MINOR}`,
  `kubernetes-client=${KUBERNETES_MINOR}`,
  "etcd",
];

/** An activated shell has these as functions, and names the programs behind them in variables. */
export function findConda(env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? "").split(delimiter).filter(Boolean);
  const onPath = ["micromamba", "mamba", "conda"].flatMap((name) => folders.map((folder) => resolve(folder, name)));
  return [env.MAMBA_EXE, ...onPath, env.CONDA_EXE].find((path) => path && isProgram(path));
}

export async function installWithConda(conda: string, installation: Installation): Promise<void> {
  const { workspace, target, env, onProgress, signal } = installation;
  onProgress(`Installing Kubernetes ${KUBERNETES_MINOR} and etcd from conda-forge with ${basename(conda)} (once only)`);
  const prefix = join(workspace.path, "prefix");
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  // With a package cache of its own, a first run cannot trip over another.
  const isolated = { ...env, CONDA_PKGS_DIRS: join(workspace.path, "packages"), CONDA_REGISTER_ENVS: "false" };
  await succeeded(workspace.run(basename(conda), conda, [...args, ...CONDA_PACKAGES], isolated), signal);

  // The packages hold twice as much again that the sandbox never runs. Libraries are found relative to a program.
  for (const name of INSTALLED) await rename(join(prefix, "bin", name), join(target, "bin", name));
  if (existsSync(join(prefix, "lib"))) await rename(join(prefix, "lib"), join(target, "lib"));
}
