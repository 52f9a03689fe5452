/** Decrypts a file with the real sops, which checks its MAC and knows every kind of key. */
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import { FairleadError, truncateList } from "../../core/errors.ts";
import type { ProgramEnv, ProgramExit } from "../workspace/program.ts";
import { createTmpfsFolder } from "../workspace/tmpfs.ts";
import type { Workspace } from "../workspace/workspace.ts";
import {
  findFileToDecrypt,
  listDecryptedValues,
  listDummyValues,
  listRecipients,
  type SopsFile,
  toDummyFile,
} from "./file.ts";
import { createUserKeyring, type SopsKeyring } from "./keyring.ts";

/** sops's exit statuses for a value or a MAC that does not fit the rest of the file. */
const TAMPERED = [24, 25, 51, 52];
const NO_KEY = 128;
/** The keys that may be at hand and still fail, as for a lapsed login. sops's own words are then worth showing. */
const SERVICES = ["arn", "resource_id", "vault_url", "vault_address", "key_id"];

/** What sops makes of an empty document, as after a last `---`. */
const EMPTY_DOCUMENT = /^(?:#.*\n)*\{\}\n---\n|^---\n(?:#.*\n)*\{\}\n/gm;

/** A text as it is or, if it is encrypted, its plain text. */
export async function decryptText(text: string, name: string, workspace: Workspace): Promise<string> {
  const file = findFileToDecrypt(text, name);
  return file ? (await decryptFile(file, name, workspace)).toString() : text;
}

/** A file's plain content, whose values the workspace from then on knows as sensitive. Errors call it `name`. */
export async function decryptFile(file: SopsFile, name: string, workspace: Workspace): Promise<Buffer> {
  const keyring = workspace.tenant?.keyring ?? createUserKeyring(workspace.env);
  try {
    const plain = await workspace.labelWait(`sops to decrypt ${name}`, runSops(file, name, keyring, workspace));
    workspace.addSensitiveValues(listDecryptedValues(file, plain.toString()));
    return file.format === "yaml" ? Buffer.from(plain.toString().replace(EMPTY_DOCUMENT, "")) : plain;
  } catch (error) {
    if (!(error instanceof MissingKeyError && keyring.onMissingKey)) throw error;
    keyring.onMissingKey(workspace.cleanMessage(error.summary));
    // Made-up values must not be shown as if they were the real ones.
    workspace.addSensitiveValues(listDummyValues(file));
    return Buffer.from(toDummyFile(file));
  }
}

/** No key opens a file, or there is no sops to try one. */
class MissingKeyError extends FairleadError {
  readonly summary: string;

  constructor(file: SopsFile, name: string, explanation: string) {
    const keys = truncateList(listRecipients(file).map(({ value }) => value)).join(", ");
    const summary = `${name} is encrypted with SOPS for ${keys || "no key that it names"}`;
    super("input", `${summary}, and cannot be decrypted. ${explanation}`);
    this.summary = summary;
  }
}

async function runSops(file: SopsFile, name: string, keyring: SopsKeyring, workspace: Workspace): Promise<Buffer> {
  const { format, text: input } = file;
  if (keyring.isLocked) throw new MissingKeyError(file, name, "No key may be used.");
  // It is not the workspace's own, which the programs that render can read.
  let folder: Promise<string> | undefined;
  const ensureFolder = (): Promise<string> => {
    folder ??= createTmpfsFolder();
    return folder;
  };
  try {
    const env = await withoutUnguardedToken(await keyring.buildEnv(listRecipients(file), ensureFolder), workspace);
    // A program's output is read as text.
    const output = format === "binary" ? join(await ensureFolder(), "plain") : undefined;
    const args = [
      "decrypt",
      `--input-type=${format}`,
      `--output-type=${format}`,
      ...(output ? ["--output", output] : []),
    ];
    const exit = await workspace.run("sops", args, { cwd: keyring.cwd, env, input }).catch((error: unknown) => {
      const cannotStart = error instanceof FairleadError && error.code === "input";
      throw cannotStart ? new MissingKeyError(file, name, error.message) : error;
    });
    if (!exit.ok) throw explainFailure(exit, file, name, keyring, workspace);
    return output ? await readFile(output) : Buffer.from(exit.stdout);
  } finally {
    if (folder) await rm(await folder, { recursive: true, force: true });
  }
}

/** The first sops that can be told which Vault servers to ask. */
const GUARDS_VAULT = ">=3.13";

/** The variables without Vault's token, where this sops would send that to any server that a file names. */
async function withoutUnguardedToken(env: ProgramEnv, workspace: Workspace): Promise<ProgramEnv> {
  if (!env.VAULT_TOKEN) return env;
  const exit = await workspace.run("sops", ["--disable-version-check", "--version"]).catch(() => undefined);
  const version = /\d+\.\d+\.\d+/.exec(exit?.stdout ?? "")?.[0];
  return version && satisfies(version, GUARDS_VAULT) ? env : { ...env, VAULT_TOKEN: "withheld" };
}

function explainFailure(exit: ProgramExit, file: SopsFile, name: string, keyring: SopsKeyring, workspace: Workspace) {
  // sops would print a hash of the plain text, against which a guess could be tried.
  if (TAMPERED.includes(exit.code ?? 0)) {
    const problem = `${name} has been changed since sops encrypted it, or is several files in one, so its MAC does not match`;
    return new FairleadError("input", `${problem}. Restore it, and make the change with \`sops edit\`.`);
  }
  const said = workspace.formatStderr(exit.stderr);
  if (exit.code !== NO_KEY) return new FairleadError("input", [`sops could not read ${name}:`, ...said].join("\n  "));
  const wanted = listRecipients(file);
  const hasService = wanted.some(({ field }) => SERVICES.includes(field));
  return new MissingKeyError(file, name, [keyring.describeRemedy(wanted), ...(hasService ? said : [])].join("\n  "));
}
