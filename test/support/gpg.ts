import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Files, TestRepository } from "./git.ts";

export interface TestKey {
  readonly fingerprint: string;
  readonly id: string;
  /** The armored public key. */
  readonly publicKey: string;
}

/** gpg's clock for what must have expired by now. */
export const LONG_AGO = "20200101T000000!";

const run = promisify(execFile);

/** Real keys in a GnuPG home of their own, with which git signs. */
export class TestSigner {
  readonly #home: string;
  #programs = 0;

  private constructor(home: string) {
    this.#home = home;
  }

  static async open(): Promise<TestSigner> {
    return new TestSigner(await mkdtemp(join(tmpdir(), "fairlead-gpg-")));
  }

  /** Creates a key. One that is made at the time `at` lasts for a day. */
  async createKey(name: string, at?: string): Promise<TestKey> {
    const user = `${name} <${name.toLowerCase()}@example.invalid>`;
    return this.#generate([...toClock(at), "--quick-generate-key", user, "ed25519", "sign", at ? "1d" : "never"]);
  }

  /** Creates a key that decrypts, and gives its private part too, with the variables by which a program finds it. */
  async createEncryptionKey(name: string) {
    const key = await this.#generate(["--quick-generate-key", name, "future-default", "default", "never"]);
    const privateKey = await this.#gpg("--armor", "--export-secret-keys", key.fingerprint);
    return { ...key, privateKey, env: { GNUPGHOME: this.#home } };
  }

  /** Adds a subkey for signing. Its public key is the whole key's. */
  addSubkey({ fingerprint }: TestKey): Promise<TestKey> {
    return this.#generate(["--quick-add-key", fingerprint, "ed25519", "sign", "never"]);
  }

  /** Revokes a key, which then signs no more, and gives its public key with the revocation. */
  async revoke(key: TestKey): Promise<TestKey> {
    const path = join(this.#home, "openpgp-revocs.d", `${key.fingerprint}.rev`);
    await writeFile(path, (await readFile(path, "utf8")).replace(":-----BEGIN", "-----BEGIN"));
    await this.#gpg("--import", path);
    return { ...key, publicKey: await this.#gpg("--armor", "--export", key.fingerprint) };
  }

  /** Runs git so that it signs with this very key, at the time `at` if that is given. */
  async git(repository: TestRepository, key: TestKey, args: readonly string[], at?: string): Promise<string> {
    const program = join(this.#home, `gpg-${++this.#programs}.sh`);
    await writeFile(program, `#!/bin/sh\nexec gpg --homedir '${this.#home}' ${toClock(at).join(" ")} "$@"\n`, {
      mode: 0o755,
    });
    return repository.git("-c", `gpg.program=${program}`, "-c", `user.signingKey=${key.fingerprint}!`, ...args);
  }

  /** Commits with a signature, and gives the commit. The branch never points at an unsigned form of it. */
  async commit(repository: TestRepository, key: TestKey, files: Files = {}, { message = "Change", at = "" } = {}) {
    const branch = await repository.git("symbolic-ref", "HEAD");
    const hasCommits = (await repository.git("for-each-ref", branch)) !== "";
    await repository.git("checkout", "--quiet", ...(hasCommits ? ["-b"] : ["--orphan"]), "draft");
    await repository.commit(files);
    await this.git(repository, key, ["commit", "--amend", "--allow-empty", "--gpg-sign", `--message=${message}`], at);
    await repository.git("branch", "--move", "--force", branch.replace("refs/heads/", ""));
    return repository.git("rev-parse", "HEAD");
  }

  async close(): Promise<void> {
    await run("gpgconf", ["--homedir", this.#home, "--kill", "all"]);
    await rm(this.#home, { recursive: true, force: true, maxRetries: 3 });
  }

  async #generate(args: readonly string[]): Promise<TestKey> {
    const status = await this.#gpg("--status-fd=1", "--pinentry-mode=loopback", "--passphrase=", ...args);
    const fingerprint = /KEY_CREATED \w (\w+)/.exec(status)?.[1] ?? "";
    return { fingerprint, id: fingerprint.slice(-16), publicKey: await this.#gpg("--armor", "--export", fingerprint) };
  }

  async #gpg(...args: string[]): Promise<string> {
    return (await run("gpg", ["--homedir", this.#home, "--batch", ...args])).stdout;
  }
}

function toClock(at: string | undefined): string[] {
  return at ? [`--faked-system-time=${at}`] : [];
}

/** The data of `argocd-gpg-keys-cm` for these keys. */
export function toKeyring(keys: readonly TestKey[]): Record<string, string> {
  return Object.fromEntries(keys.map(({ id, publicKey }) => [id, publicKey]));
}
