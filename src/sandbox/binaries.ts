/** Finds the control plane's programs, or installs them from conda-forge or from the official releases. */

import { createHash } from "node:crypto";
import { accessSync, constants, createReadStream, existsSync, statSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { onAbort } from "../core/abort.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { formatDuration, SECOND } from "../core/units.ts";
import { getCacheFolder, openWorkspace, type SandboxWorkspace, type SupervisedProcess } from "./workspace.ts";

export const KUBERNETES_MINOR = "1.34";

export const CONTROL_PLANE = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
export type ControlPlaneComponent = (typeof CONTROL_PLANE)[number];

/** The programs to install. The sandbox does not need kubectl, but whoever looks into it does. */
export const INSTALLED = [...CONTROL_PLANE, "kubectl"] as const;

export interface FindBinariesOptions {
  readonly folder?: string;
  readonly env: NodeJS.ProcessEnv;
  readonly releases: ReleaseUrls | undefined;
  readonly onProgress: (message: string) => void;
  readonly signal?: AbortSignal;
}

/** One try at getting the programs. It puts them in `bin` under `target`. */
type Installation = FindBinariesOptions & { readonly workspace: SandboxWorkspace; readonly target: string };

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function findMissingPrograms(folder: string): string[] {
  return CONTROL_PLANE.filter((name) => !isProgram(join(folder, name)));
}

export async function waitForSuccess(child: SupervisedProcess, signal?: AbortSignal): Promise<void> {
  const ending = await child.ended.finally(onAbort(signal, child.kill));
  signal?.throwIfAborted();
  if (ending !== "status 0") throw new FairleadError("failed", `${child.name} ended with ${ending}: ${child.output()}`);
}

const CONDA_PACKAGES = [`kubernetes-server=${KUBERNETES_MINOR}`, `kubernetes-client=${KUBERNETES_MINOR}`, "etcd"];

/** An activated shell has micromamba, mamba and conda as functions, and names their programs in variables. */
export function findConda(env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? "").split(delimiter).filter(Boolean);
  const onPath = ["micromamba", "mamba", "conda"].flatMap((name) => folders.map((folder) => resolve(folder, name)));
  return [env.MAMBA_EXE, ...onPath, env.CONDA_EXE].find((path) => path && isProgram(path));
}

async function installWithConda(conda: string, installation: Installation): Promise<void> {
  const { workspace, target, env, onProgress, signal } = installation;
  onProgress(`Installing Kubernetes ${KUBERNETES_MINOR} and etcd from conda-forge with ${basename(conda)} (once only)`);
  const prefix = join(workspace.path, "prefix");
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  // With a package cache of its own, a first run cannot trip over another.
  const isolated = { ...env, CONDA_PKGS_DIRS: join(workspace.path, "packages"), CONDA_REGISTER_ENVS: "false" };
  await waitForSuccess(workspace.run(basename(conda), conda, [...args, ...CONDA_PACKAGES], isolated), signal);

  // The packages hold twice as much again that the sandbox never runs. Libraries are found relative to a program.
  for (const name of INSTALLED) await rename(join(prefix, "bin", name), join(target, "bin", name));
  if (existsSync(join(prefix, "lib"))) await rename(join(prefix, "lib"), join(target, "lib"));
}

const KUBERNETES_VERSION = `v${KUBERNETES_MINOR}.3`;
const ETCD_VERSION = "v3.6.5";
const SILENCE_LIMIT = 30 * SECOND;

export const GO_ARCH = { x64: "amd64", ppc64: "ppc64le" }[process.arch as string] ?? process.arch;

interface ReleaseUrls {
  /** The URL of a folder that has each program, and beside it its checksum as `NAME.sha256`. */
  readonly kubernetes: string;
  /** The URL of a `.tar.gz` that has a `SHA256SUMS` beside it. */
  readonly etcd: string;
}

/** The URLs of the official releases. Kubernetes releases its servers for Linux only. */
export function getOfficialReleases(): ReleaseUrls | undefined {
  if (process.platform !== "linux") return undefined;
  return {
    kubernetes: `https://dl.k8s.io/release/${KUBERNETES_VERSION}/bin/linux/${GO_ARCH}`,
    etcd: `https://github.com/etcd-io/etcd/releases/download/${ETCD_VERSION}/etcd-${ETCD_VERSION}-linux-${GO_ARCH}.tar.gz`,
  };
}

async function installFromReleases(releases: ReleaseUrls, installation: Installation): Promise<void> {
  const { workspace, target, env, onProgress, signal } = installation;
  for (const [index, name] of INSTALLED.entries()) {
    onProgress(`Downloading ${name} (${index + 1} of ${INSTALLED.length}, once only)`);
    const program = join(target, "bin", name);
    if (name !== "etcd") {
      const url = `${releases.kubernetes}/${name}`;
      await downloadChecked(url, `${url}.sha256`, program, signal);
      continue;
    }
    const archive = join(workspace.path, "etcd.tar.gz");
    await downloadChecked(releases.etcd, new URL("SHA256SUMS", releases.etcd).href, archive, signal);
    const member = `${basename(releases.etcd, ".tar.gz")}/etcd`;
    await waitForSuccess(workspace.run("tar", "tar", ["-xzf", archive, member], env), signal);
    await rename(join(workspace.path, member), program);
  }
}

/** A line of a listing: a bare checksum, or a checksum and a file's name. */
const CHECKSUM_LINE = /^([0-9a-f]{64})(?: +\*?(\S+))?\s*?$/gm;

async function downloadChecked(url: string, checksumUrl: string, file: string, signal?: AbortSignal): Promise<void> {
  const listing = (await buffer(download(checksumUrl, signal))).toString();
  const [, expected] = [...listing.matchAll(CHECKSUM_LINE)].find(([, , name]) => !name || name === basename(url)) ?? [];
  if (!expected) throw new FairleadError("failed", `${checksumUrl} has no checksum for ${basename(url)}`);

  await writeFile(file, download(url, signal), { mode: 0o755 });
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  const actual = hash.digest("hex");
  if (actual !== expected) throw new FairleadError("failed", `${url} has the checksum ${actual}, not ${expected}`);
}

/** Downloads a URL. A slow line may take as long as it needs, but a silent one is given up. */
async function* download(url: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(new Error("no answer")), SILENCE_LIMIT);
  try {
    const response = await fetch(url, { signal: AbortSignal.any([silence.signal, ...(signal ? [signal] : [])]) });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    for await (const chunk of response.body) {
      timer.refresh();
      yield chunk;
    }
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new FairleadError("failed", `${url}: ${getMessage(cause)}`, { cause: error });
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}

const PROGRESS_PERIOD = 15 * SECOND;

type Installer = (installation: Installation) => Promise<void>;

/** The folder that has the control plane's programs, which are installed first if need be. */
export async function findBinaries(search: FindBinariesOptions): Promise<string> {
  const { folder, env, releases, signal } = search;
  const named = folder || env.FAIRLEAD_SANDBOX_BIN;
  if (named) {
    const bin = resolve(named);
    const absent = findMissingPrograms(bin);
    if (absent.length === 0) return bin;
    throw new FairleadError("input", `The sandbox's binaries are not all in ${bin}: it lacks ${absent.join(", ")}`);
  }

  const home = join(getCacheFolder(env), `kubernetes-${KUBERNETES_MINOR}-${process.platform}-${process.arch}`);
  const bin = join(home, "bin");
  // An installation arrives whole, so one that is there and incomplete was damaged later.
  if (existsSync(home) && findMissingPrograms(bin).length > 0) await rm(home, { recursive: true, force: true });

  const conda = findConda(env);
  const installers: Installer[] = [];
  if (conda) installers.push((installation) => installWithConda(conda, installation));
  if (releases) installers.push((installation) => installFromReleases(releases, installation));
  const failures: string[] = [];
  for (const installer of installers) {
    if (existsSync(home)) break;
    await install(installer, home, search).catch((error) => {
      signal?.throwIfAborted();
      failures.push(getMessage(error));
    });
  }
  if (existsSync(home)) return bin;
  throw new FairleadError("failed", describeInstallFailure(failures));
}

/** Runs one installer. Concurrent runs work apart, and the first to rename its result wins. No lock can go stale. */
async function install(installer: Installer, home: string, search: FindBinariesOptions): Promise<void> {
  await mkdir(dirname(home), { recursive: true });
  const workspace = openWorkspace(join(dirname(home), "installing-"));
  const began = Date.now();
  const tick = () => search.onProgress(`Still installing (${formatDuration(Date.now() - began)})`);
  const ticker = setInterval(tick, PROGRESS_PERIOD);
  try {
    const target = join(workspace.path, "installed");
    await mkdir(join(target, "bin"), { recursive: true });
    await installer({ ...search, workspace, target });
    await rename(target, home);
    search.onProgress(`Installed in ${join(home, "bin")}`);
  } finally {
    clearInterval(ticker);
    await workspace.dispose();
  }
}

function describeInstallFailure(failures: readonly string[]): string {
  return [
    `The sandbox needs ${CONTROL_PLANE.join(", ")} (Kubernetes ${KUBERNETES_MINOR}), and could not install them.`,
    ...failures.map((failure) => `  ${failure.replaceAll("\n", "\n    ")}`),
    "Install micromamba, mamba or conda and run this again, or put the programs in a folder and name it in FAIRLEAD_SANDBOX_BIN.",
  ].join("\n");
}
