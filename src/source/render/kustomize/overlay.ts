/** The files that Kustomize is to see in place of a repository's own: decrypted ones, and rewritten kustomizations. */
import { mkdir, readFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { confine, formatSourcePath } from "../../fetch/source-dir.ts";
import { MAX_INPUT_BYTES } from "../../parse/context.ts";
import { readText } from "../../parse/text.ts";
import { decryptFile } from "../../sops/decrypt.ts";
import { CIPHERTEXT_START, findFileToDecrypt } from "../../sops/file.ts";
import type { RenderJob } from "../job.ts";

/** Holds those files in memory, until they are written into a copy of the repository. */
export class FileOverlay {
  readonly #job: RenderJob;
  /** The contents, by the real path of the file that each stands in for. */
  readonly #files = new Map<string, Buffer | string>();
  readonly #checked = new Set<string>();

  constructor(job: RenderJob) {
    this.#job = job;
  }

  get paths(): string[] {
    return [...this.#files.keys()];
  }

  /** Takes in the plain content of a file, if it is one and is encrypted. Any other fault is Kustomize's to word. */
  async decrypt(path: string): Promise<void> {
    // Every read comes this way. It is made by this process, which no render server confines.
    await confine(this.#job.dir, path, formatSourcePath(this.#job.dir, path));
    const real = await realpath(path).catch(() => undefined);
    if (real === undefined || this.#checked.has(real)) return;
    this.#checked.add(real);
    const stats = await stat(real);
    if (!stats.isFile() || stats.size > MAX_INPUT_BYTES) return;
    const bytes = await readFile(real).catch(() => undefined);
    if (!bytes?.includes(CIPHERTEXT_START)) return;
    const name = formatSourcePath(this.#job.dir, join(path));
    const file = findFileToDecrypt(new TextDecoder().decode(bytes), name);
    if (file) this.#files.set(real, await decryptFile(file, name, this.#job.workspace));
  }

  /** A file's content as Kustomize will see it, where that is not what the repository has. */
  async find(path: string): Promise<Buffer | string | undefined> {
    await this.decrypt(path);
    return this.#files.get(path) ?? this.#files.get(await realpath(path).catch(() => path));
  }

  readonly readText = async (path: string): Promise<string> => (await this.find(path))?.toString() ?? readText(path);

  /** Replaces or adds a file. Its folder must be given by its real path. */
  set(path: string, content: Buffer | string): void {
    this.#files.set(path, content);
  }

  /** Writes the files into `copy`, which mirrors `original` and has a folder of its own for each of them. */
  async writeInto(copy: string, original: string): Promise<void> {
    for (const [path, content] of this.#files) {
      const target = join(copy, relative(original, path));
      // A folder that the copy leaves out, such as `node_modules`.
      await mkdir(dirname(target), { recursive: true });
      // It may be a link to the repository's own file.
      await rm(target, { force: true });
      await writeFile(target, content, { flag: "wx", mode: 0o600 });
    }
  }
}
