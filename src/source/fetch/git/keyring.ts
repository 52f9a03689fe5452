/** A GnuPG keyring in a workspace's scratch folder, which goes when the workspace does. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SECOND } from "../../../core/units.ts";
import type { ProgramEnv } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";

const OPTIONS = [
  "batch",
  // Public keys need no gpg-agent, keyboxd or dirmngr, and any of them would outlive the folder.
  "no-autostart",
  "no-auto-key-retrieve",
  // A key is trusted because an administrator has put it here.
  "trust-model always",
];

export interface GpgKeyring {
  /** The variables with which gpg uses it. */
  readonly env: ProgramEnv;
  /** When the next of its keys and subkeys expires, in epoch milliseconds. */
  readonly expiresAt?: number;
}

/** Creates a keyring of these armored keys. One that gpg cannot read is left out, so that it stops only its own signer. */
export async function createKeyring(publicKeys: readonly string[], workspace: Workspace): Promise<GpgKeyring> {
  const home = join(await workspace.ensureScratch(), "keyring");
  await mkdir(home, { mode: 0o700 });
  await writeFile(join(home, "gpg.conf"), `${OPTIONS.join("\n")}\n`);
  const env = { GNUPGHOME: home };
  const files = await Promise.all(publicKeys.map((key) => workspace.write(key)));
  if (files.length > 0) await workspace.run("gpg", ["--import", "--", ...files], { env });
  const now = Date.now();
  const listed = await workspace.run("gpg", ["--list-keys", "--with-colons"], { env });
  return { env, expiresAt: findNextExpiry(workspace.requireOutput(listed, "gpg could not read its keyring"), now) };
}

/** The first expiry after `now` in the output of `gpg --list-keys --with-colons`. */
function findNextExpiry(listing: string, now: number): number | undefined {
  const keys = listing.split("\n").filter((line) => /^[ps]ub:/.test(line));
  const times = keys.map((line) => Number(line.split(":")[6]) * SECOND);
  // To gpg, a key is still good in the second of its expiry.
  const ahead = times.map((time) => time + SECOND).filter((time) => time > now);
  return ahead.length > 0 ? Math.min(...ahead) : undefined;
}
