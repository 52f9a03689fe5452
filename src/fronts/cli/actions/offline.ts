/** Runs the commands that need no cluster: appset generate, check, install and terraform install. */
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import manifest from "../../../../package.json" with { type: "json" };
import { toExactYaml } from "../../../core/yaml.ts";
import {
  checkRepository,
  FairleadError,
  type Finding,
  generateApplications,
  installManifests,
  readSidecars,
} from "../../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { RepositoryFlags } from "../flags/repository.ts";
import { readRepositoryFlags } from "../input/repository.ts";
import type { Invocation } from "../invocation.ts";
import { collectFindings, formatCheckMarkdown, isFailure, renderCheck } from "../render/check.ts";

/** Prints objects in a form that kubectl takes. */
function printManifests({ print }: Invocation, items: readonly object[]): void {
  print({ apiVersion: "v1", kind: "List", items }, () => items.map(toExactYaml).join("---\n"));
}

export async function runAppSetGenerate(
  invocation: Invocation,
  file: string,
  flags: { config?: string[]; local?: string },
): Promise<void> {
  const { signal, warn } = invocation;
  printManifests(invocation, await generateApplications(file, { ...flags, signal, onWarning: warn }));
}

export async function runCheck(
  { globals, signal, print }: Invocation,
  path: string,
  { strict, ...flags }: RepositoryFlags & { readonly strict?: boolean },
): Promise<number> {
  const report = await checkRepository(path, { ...(await readRepositoryFlags(flags)), signal });
  print(report, () => (globals.output === "markdown" ? formatCheckMarkdown(report) : renderCheck(report)));
  const fails = (finding: Finding): boolean => (strict ? finding.type !== "note" : isFailure(finding));
  return collectFindings(report).some(fails) ? EXIT.failed : EXIT.done;
}

interface InstallFlags {
  readonly namespaces?: readonly string[];
  readonly image?: string;
  readonly destination?: readonly string[];
  readonly crds?: boolean;
  readonly sidecar?: readonly string[];
  readonly argocdImage?: string;
  readonly server?: boolean;
}

export async function runInstall(invocation: Invocation, flags: InstallFlags): Promise<void> {
  const { image = `fairlead:${manifest.version}`, namespaces, destination, crds, argocdImage, server } = flags;
  if (argocdImage !== undefined && !flags.sidecar) throw new FairleadError("input", "--argocd-image needs --sidecar.");
  const sidecars = flags.sidecar && (await readSidecars(flags.sidecar));
  const options = { image, namespaces, destinations: destination, crds, sidecars, argocdImage, server };
  printManifests(invocation, installManifests(options));
}

const PROVIDER_SOURCE = "fairlead.dev/fairlead/fairlead";

/** The provider's files, which the build puts beside this program. */
const PROVIDER_FILES = ["provider.mjs", "worker.mjs", "lua.wasm", "THIRD-PARTY-NOTICES.txt"];

/** The script that Terraform starts. It names no local path, so a lock file's checksum holds for a whole team. */
const LAUNCHER = '#!/bin/sh\nexec node "$(dirname "$0")/provider.mjs" "$@"\n';

/** The architectures that both Node and Terraform have. An Intel Terraform on an Apple processor asks for its own. */
const ARCHITECTURES = ["amd64", "arm64"];

async function writeProvider(folder: string, version: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  await Promise.all(PROVIDER_FILES.map((name) => copyFile(new URL(name, import.meta.url), join(folder, name))));
  await writeFile(join(folder, `terraform-provider-fairlead_v${version}`), LAUNCHER, { mode: 0o755 });
}

export async function runTerraformInstall({ print }: Invocation, { dir }: { readonly dir?: string }): Promise<void> {
  if (process.platform === "win32") throw new FairleadError("failed", "The provider needs Linux or macOS.");
  const { version } = manifest;
  const mirror = resolve(dir ?? join(homedir(), ".terraform.d", "plugins"));
  const folders = ARCHITECTURES.map((each) => join(mirror, PROVIDER_SOURCE, version, `${process.platform}_${each}`));
  await Promise.all(folders.map((folder) => writeProvider(folder, version))).catch((error: Error) => {
    throw new FairleadError("failed", `The provider cannot be put in ${mirror}: ${error.message}`);
  });
  const init = dir === undefined ? "init" : `init -plugin-dir=${mirror}`;
  print({ source: PROVIDER_SOURCE, version, dir: mirror }, () => [
    { mark: "done", text: `${PROVIDER_SOURCE} ${version} is in ${mirror}.` },
    { text: `Give that source in required_providers, and run "tofu ${init}" or the same with terraform.` },
  ]);
}
