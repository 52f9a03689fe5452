import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { basename, delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { findConda, KUBERNETES_MINOR } from "../../src/sandbox/binaries.ts";
import { getCacheFolder } from "../../src/sandbox/workspace.ts";

/** On conda-forge. Each is a single program, which runs wherever it is moved. */
const PACKAGES = {
  actionlint: "actionlint=1",
  "age-keygen": "age=1",
  argocd: "argocd-cli=3.3",
  argocd2: "argocd-cli=2.12",
  "git-lfs": "git-lfs=3",
  gitea: "gitea=1",
  helm: "kubernetes-helm=4",
  helm3: "kubernetes-helm=3",
  helmfile: "helmfile=1",
  kubelet: `kubernetes-node=${KUBERNETES_MINOR}`,
  kustomize: "kustomize=5",
  oras: "oras=1",
  shellcheck: "shellcheck=0.11",
  sops: "go-sops=3",
  tofu: "opentofu=1.11",
} as const;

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
    await rename(join(prefix, "bin", basename(path)), path);
  } finally {
    await rm(workspace, { recursive: true, force: true });
  }
}

/** The path of a program: beside the sandbox's own if it is there, else in a cache that is filled once. */
export async function findProgram(name: Program): Promise<string> {
  const folder = process.env.FAIRLEAD_SANDBOX_BIN;
  if (folder && existsSync(join(folder, name))) return join(folder, name);
  const cached = join(
    getCacheFolder(process.env),
    "test-programs",
    PACKAGES[name].replace("=", "-"),
    name.replace(/\d$/, ""),
  );
  if (!existsSync(cached)) await install(name, cached);
  return cached;
}

/** Unpacks Debian's packages, which needs no root, and moves the file or folder `wanted` of them to `path`. */
export async function unpackDebian(packages: readonly string[], wanted: string, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const cwd = await mkdtemp(join(dirname(path), "installing-"));
  try {
    // A clean machine has no package lists, and only root may write the system's.
    await mkdir(join(cwd, "lists", "partial"), { recursive: true });
    const apart = ["-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}`, "-o", "Debug::NoLocking=1"];
    const run = (program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });
    await run("apt-get", "download", ...packages).catch(async () => {
      await run("apt-get", ...apart, "update");
      await run("apt-get", ...apart, "download", ...packages);
    });
    const archives = (await readdir(cwd)).filter((name) => name.endsWith(".deb"));
    for (const archive of archives) await run("dpkg", "-x", archive, "unpacked");
    await rename(join(cwd, "unpacked", wanted), path).catch((error) => {
      // Another run was quicker.
      if (!existsSync(path)) throw error;
    });
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** conda-forge has no jsonnet program. Debian's needs only the C++ library. */
async function installJsonnet(path: string): Promise<void> {
  await unpackDebian(["jsonnet"], "usr/bin/jsonnet", path).catch((cause) => {
    throw new Error("These tests need jsonnet, and apt-get could not fetch it. Put it on the PATH.", { cause });
  });
}

/** The path of jsonnet: on the PATH if it is there, else in a cache that is filled once. */
export async function findJsonnet(): Promise<string> {
  const cached = join(getCacheFolder(process.env), "test-programs", "jsonnet", "jsonnet");
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "jsonnet"));
  const found = [...onPath, cached].find((path) => existsSync(path));
  if (!found) await installJsonnet(cached);
  return found ?? cached;
}

/** For a test whose subject looks for the program by itself. */
export async function putOnPath(name: Program): Promise<void> {
  process.env.PATH = `${dirname(await findProgram(name))}${delimiter}${process.env.PATH}`;
}

/** The path of Chromium: `FAIRLEAD_TEST_CHROMIUM`, or on the PATH. Where this user may, Debian's is installed. */
export async function findChromium(): Promise<string> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((each) => join(each, name)),
  );
  const found = process.env.FAIRLEAD_TEST_CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (found) return found;
  const apt = (...args: string[]) =>
    promisify(execFile)("apt-get", ["-qq", "-o", "DPkg::Lock::Timeout=120", ...args], {
      env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    });
  try {
    await apt("update");
    await apt("install", "--yes", "--no-install-recommends", "chromium");
    return "/usr/bin/chromium";
  } catch (cause) {
    throw new Error("These tests need Chromium. Install it, or name it in FAIRLEAD_TEST_CHROMIUM.", { cause });
  }
}
