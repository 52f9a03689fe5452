/** Reads and checks the tokens, certificates and keys that a kubeconfig names. */
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { FairleadError } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EACCES: "permission denied",
  EISDIR: "it is a folder",
};

export function describeReadError(error: unknown): string {
  const code = getText(error, "code") ?? "unknown error";
  return REASONS[code] ?? code;
}

/** Resolves a path in a kubeconfig, which is relative to that file, not to the working directory. */
export function resolveBeside(kubeconfig: string, path: string): string {
  return resolve(dirname(kubeconfig), path);
}

export async function readNamedFile(path: string, what: string): Promise<string> {
  try {
    return await readFile(path, "utf8");
  } catch (error) {
    // A secret pasted where its path belongs must not be echoed.
    const shown = path.length > 250 || path.includes("\n") ? "the path given" : path;
    throw new FairleadError("input", `Cannot read ${what} from ${shown}: ${describeReadError(error)}.`);
  }
}

type PemField = "certificate-authority" | "client-certificate" | "client-key";
type PemFields = Partial<Record<PemField | `${PemField}-data`, string | null>>;

/** PEM text that an entry gives as `<field>-data` or as a file in `<field>`. */
export async function readPem(entry: PemFields, field: PemField, kubeconfig: string): Promise<string | undefined> {
  const data = entry[`${field}-data`];
  const path = entry[field];
  if (!data && !path) return undefined;
  const pem = data
    ? Buffer.from(data, "base64").toString()
    : await readNamedFile(resolveBeside(kubeconfig, path ?? ""), `the ${field}`);
  if (pem.includes("-----BEGIN ")) return pem;
  const problem = data ? `${field}-data is not PEM in base64` : `the file in ${field} is not PEM`;
  throw new FairleadError("input", `${kubeconfig}: ${problem}.`);
}

/** Says what is wrong with a client certificate and its key, if anything. */
export function checkKeyPair(cert: string | undefined, key: string | undefined): string | undefined {
  if (!cert && !key) return undefined;
  if (!cert || !key) return cert ? "a client certificate with no key" : "a client key with no certificate";
  try {
    createSecureContext({ cert, key });
    return undefined;
  } catch {
    return "a client certificate and key that are damaged or do not belong together";
  }
}
