import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import manifest from "../../../../package.json" with { type: "json" };
import { FairleadError } from "../../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";

export interface InstallProviderFlags {
  readonly dir?: string;
}

const SOURCE = "fairlead.dev/fairlead/fairlead";

/** The provider's files, which the build puts beside this program. */
const FILES = ["provider.mjs", "lua.wasm", "THIRD-PARTY-NOTICES.txt"];

/**
 * The script that Terraform starts. It names no path of this machine, so the checksum in a lock file holds for a whole
 * team.
 */
const LAUNCHER = '#!/bin/sh\nexec node "$(dirname "$0")/provider.mjs" "$@"\n';

/** The architectures that both Node and Terraform have. An Intel Terraform on an Apple processor asks for its own. */
const ARCHITECTURES = ["amd64", "arm64"];

async function writeProvider(folder: string, version: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  await Promise.all(FILES.map((name) => copyFile(new URL(name, import.meta.url), join(folder, name))));
  await writeFile(join(folder, `terraform-provider-fairlead_v${version}`), LAUNCHER, { mode: 0o755 });
}

export async function runTerraformInstall(
  { dir }: InstallProviderFlags,
  { globals, terminal }: Invocation,
): Promise<number> {
  if (process.platform === "win32") throw new FairleadError("failed", "The provider needs Linux or macOS.");
  const { version } = manifest;
  const mirror = resolve(dir ?? join(homedir(), ".terraform.d", "plugins"));
  const folders = ARCHITECTURES.map((each) => join(mirror, SOURCE, version, `${process.platform}_${each}`));
  await Promise.all(folders.map((folder) => writeProvider(folder, version))).catch((error: Error) => {
    throw new FairleadError("failed", `The provider cannot be put in ${mirror}: ${error.message}`);
  });
  const init = dir === undefined ? "init" : `init -plugin-dir=${mirror}`;
  if (globals.output === "json") terminal.printJson({ source: SOURCE, version, dir: mirror });
  else {
    terminal.print([
      { mark: "done", text: `${SOURCE} ${version} is in ${mirror}.` },
      { text: `Give that source in required_providers, and run "tofu ${init}" or the same with terraform.` },
    ]);
  }
  return EXIT.done;
}
