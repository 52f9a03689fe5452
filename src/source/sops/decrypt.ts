/** Decrypts a file with the real sops, which checks its MAC and knows every kind of key. */
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError, truncateList } from "../../core/errors.ts";
import type { ProgramExit } from "../workspace/program.ts";
import { createTmpfsFolder } from "../workspace/tmpfs.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { listDecryptedValues, listKeyNames, parseSopsFile, type SopsFile, staysEncrypted, toStandIn } from "./file.ts";
import { createUserKeyring, type Keyring } from "./keyring.ts";

/** sops's exit statuses for a value or a MAC that does not fit the rest of the file. */
const TAMPERED = [24, 25, 51, 52];
const NO_KEY = 128;
/** The keys that may be at hand and still fail, as for a lapsed login. sops's own words are then worth showing. */
const SERVICES = ["arn", "resource_id", "vault_url", "vault_address", "key_id"];

/** The file that a text is, if it is one to decrypt. */
export function findFileToDecrypt(text: string, name: string): SopsFile | undefined {
  const file = parseSopsFile(text, name);
  return file?.documents.some(staysEncrypted) ? undefined : file;
}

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
    return plain;
  } catch (error) {
    if (!(error instanceof MissingKeyError && keyring.onMissingKey)) throw error;
    keyring.onMissingKey(workspace.cleanMessage(error.summary));
    return Buffer.from(toStandIn(file));
  }
}

/** No key opens a file, or there is no sops to try one. */
class MissingKeyError extends FairleadError {
  readonly summary: string;

  constructor(file: SopsFile, name: string, explanation: string) {
    const keys = truncateList(listKeyNames(file).map(({ value }) => value)).join(", ");
    const summary = `${name} is encrypted with SOPS for ${keys || "no key that it names"}`;
    super("input", `${summary}, and cannot be decrypted. ${explanation}`);
    this.summary = summary;
  }
}

async function runSops(file: SopsFile, name: string, keyring: Keyring, workspace: Workspace): Promise<Buffer> {
  const { format, text: input } = file;
  // It is not the workspace's own, which the programs that render can read.
  let folder: Promise<string> | undefined;
  const ensureFolder = (): Promise<string> => {
    folder ??= createTmpfsFolder();
    return folder;
  };
  try {
    const env = await keyring.buildEnv(listKeyNames(file), ensureFolder);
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

function explainFailure(exit: ProgramExit, file: SopsFile, name: string, keyring: Keyring, workspace: Workspace) {
  // sops would print a hash of the plain text, against which a guess could be tried.
  if (TAMPERED.includes(exit.code ?? 0)) {
    const problem = `${name} has been changed since sops encrypted it, or is several files in one, so its MAC does not match`;
    return new FairleadError("input", `${problem}. Restore it, and make the change with \`sops edit\`.`);
  }
  const said = workspace.formatStderr(exit.stderr);
  if (exit.code !== NO_KEY) return new FairleadError("input", [`sops could not read ${name}:`, ...said].join("\n  "));
  const wanted = listKeyNames(file);
  const hasService = wanted.some(({ field }) => SERVICES.includes(field));
  return new MissingKeyError(file, name, [keyring.describeRemedy(wanted), ...(hasService ? said : [])].join("\n  "));
}
