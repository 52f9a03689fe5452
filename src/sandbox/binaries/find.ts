import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { formatDuration, SECOND } from "../../resource/duration.ts";
import { FairleadError, messageOf } from "../../resource/errors.ts";
import { cacheFolder } from "../folders.ts";
import { openWorkspace } from "../tether.ts";
import { findConda, installWithConda } from "./conda.ts";
import { absentFrom, CONTROL_PLANE, type Installation, KUBERNETES_MINOR } from "./programs.ts";
import { installFromReleases, type Releases } from "./releases.ts";

const PROGRESS_PERIOD = 15 * SECOND;

export interface Search {
  readonly folder?: string;
  readonly env: NodeJS.ProcessEnv;
  readonly releases: Releases | undefined;
  readonly onProgress: (message: string) => void;
  readonly signal?: AbortSignal;
}

type Installer = (installation: Installation) => Promise<void>;

/** The folder that has the control plane's programs, which are installed first if need be. */
export async function findBinaries(search: Search): Promise<string> {
  const named = search.folder || search.env.FAIRLEAD_SANDBOX_BIN;
  if (named) return checked(resolve(named));

  const home = join(cacheFolder(search.env), `kubernetes-${KUBERNETES_MINOR}-${process.platform}-${process.arch}`);
  const bin = join(home, "bin");
  // An installation arrives whole, so one that is there and incomplete was damaged later.
  if (existsSync(home) && absentFrom(bin).length > 0) await rm(home, { recursive: true, force: true });

  const failures: string[] = [];
  for (const installer of installersFor(search)) {
    if (existsSync(home)) break;
    await install(installer, home, search).catch((error) => {
      search.signal?.throwIfAborted();
      failures.push(messageOf(error));
    });
  }
  if (existsSync(home)) return bin;
  throw new FairleadError("failed", whatToInstall(failures));
}

function checked(folder: string): string {
  const absent = absentFrom(folder);
  if (absent.length === 0) return folder;
  throw new FairleadError("input", `The sandbox's binaries are not all in ${folder}: it lacks ${absent.join(", ")}`);
}

function installersFor({ env, releases }: Search): Installer[] {
  const conda = findConda(env);
  const installers: Installer[] = [];
  if (conda) installers.push((installation) => installWithConda(conda, installation));
  if (releases) installers.push((installation) => installFromReleases(releases, installation));
  return installers;
}

/** Concurrent first runs each work apart, and the first to rename its result wins. No lock can go stale. */
async function install(installer: Installer, home: string, { env, onProgress, signal }: Search): Promise<void> {
  await mkdir(dirname(home), { recursive: true });
  const workspace = openWorkspace(join(dirname(home), "installing-"));
  const began = Date.now();
  const ticker = setInterval(
    () => onProgress(`Still installing (${formatDuration(Date.now() - began)})`),
    PROGRESS_PERIOD,
  );
  try {
    const target = join(workspace.path, "installed");
    await mkdir(join(target, "bin"), { recursive: true });
    await installer({ workspace, target, env, onProgress, signal });
    await rename(target, home);
    onProgress(`Installed in ${join(home, "bin")}`);
  } finally {
    clearInterval(ticker);
    await workspace.dispose();
  }
}

function whatToInstall(failures: readonly string[]): string {
  return [
    `The sandbox needs ${CONTROL_PLANE.join(", ")} (Kubernetes ${KUBERNETES_MINOR}), and could not install them.`,
    ...failures.map((failure) => `  ${failure.replaceAll("\n", "\n    ")}`),
    "Install micromamba, mamba or conda and run this again, or put the programs in a folder and name it in FAIRLEAD_SANDBOX_BIN.",
  ].join("\n");
}
