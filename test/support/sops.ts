import { execFileSync } from "node:child_process";
import { findProgram } from "./programs.ts";

const [sops, keygen] = await Promise.all([findProgram("sops"), findProgram("age-keygen")]);

export interface EncryptOptions {
  readonly format?: "yaml" | "json" | "dotenv" | "ini" | "binary";
  /** The keys whose values are encrypted. Default: all. */
  readonly only?: string;
}

/** Encrypts with the real sops, for the keys that `flags` name. */
export function encryptFor(flags: string[], plain: string | Buffer, options: EncryptOptions = {}, env = {}): string {
  const { format = "yaml", only } = options;
  const types = [`--input-type=${format}`, `--output-type=${format}`, "--filename-override=file"];
  const args = ["encrypt", ...flags, ...types, ...(only ? [`--encrypted-regex=^(${only})$`] : [])];
  return execFileSync(sops, args, { input: plain, cwd: "/", env: { PATH: process.env.PATH, ...env } }).toString();
}

/** A new age key. */
export function createAgeKey() {
  const identity = execFileSync(keygen, { stdio: "pipe" }).toString();
  const recipient = /age1\w+/.exec(identity)?.[0] ?? "";
  return {
    identity,
    recipient,
    encrypt: (plain: string | Buffer, options?: EncryptOptions) => encryptFor([`--age=${recipient}`], plain, options),
  };
}
