/** Writes an artifact's files into one folder, which nothing in them can leave or fill beyond a limit. */
import { createReadStream, createWriteStream } from "node:fs";
import { copyFile, mkdir, symlink } from "node:fs/promises";
import { join, posix } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { type Extract, extract } from "tar-stream";
import { FairleadError, getMessage } from "../../../core/errors.ts";
import { confineLink } from "../source-dir.ts";

type ArchiveEntry = Extract extends AsyncIterable<infer Entry> ? Entry : never;

/** Argo CD's limit, `1G`. */
export const MAX_ARTIFACT_BYTES = 1e9;
const MAX_ENTRIES = 100_000;

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
/** Two empty blocks end a tar archive. Without them, one that is cut off between two files would look whole. */
const END_OF_ARCHIVE = Buffer.alloc(1024);

/** Links are made last, when every folder exists, so that nothing is ever written through one. */
export class ArtifactUnpacker {
  readonly #root: string;
  readonly #signal: AbortSignal | undefined;
  /** The size of each file, by its path from the root. */
  readonly #files = new Map<string, number>();
  readonly #folders = new Set(["."]);
  readonly #links = new Map<string, string>();
  #entries = 0;
  #written = 0;
  #inflated = 0;

  /** `root` is the real path of an empty folder. */
  constructor(root: string, signal: AbortSignal | undefined) {
    this.#root = root;
    this.#signal = signal;
  }

  /** Adds a layer that is one file. */
  async addFile(name: string, file: string, size: number): Promise<void> {
    const path = toInnerPath(name);
    await explainClash(path, async () => {
      const output = await this.#createFile(path, size);
      await pipeline(createReadStream(file), output);
    });
  }

  /** Adds a tar archive, with or without gzip. `depth` is how many folders to take off the front of each path. */
  async addArchive(file: string, depth = 0): Promise<void> {
    const isGzip = GZIP_MAGIC.equals(await buffer(createReadStream(file, { end: GZIP_MAGIC.length - 1 })));
    const entries = extract();
    const inflate = isGzip ? createGunzip() : new PassThrough();
    const measure = (chunks: AsyncIterable<Buffer>) => this.#measure(chunks);
    // Both must have stopped before the caller removes the folder.
    const outcomes = await Promise.allSettled([
      this.#addEntries(entries, depth),
      pipeline(createReadStream(file), inflate, measure, entries, { signal: this.#signal }),
    ]);
    const errors = outcomes.flatMap((outcome): unknown[] => (outcome.status === "rejected" ? [outcome.reason] : []));
    if (errors.length === 0) return;
    throw (
      errors.find((error) => error instanceof FairleadError || (error instanceof Error && "syscall" in error)) ??
      createError(`Its layer is not a whole tar archive: ${getMessage(errors.at(-1))}`.replace(/[.?]?$/, "."))
    );
  }

  /** Makes the links, and throws if one leads out, or if there is nothing in the folder. */
  async finish(): Promise<void> {
    if (![...this.#files.values()].some((size) => size > 0)) throw createError("It is empty.");
    for (const [path, target] of this.#links) await explainClash(path, () => symlink(target, join(this.#root, path)));
    for (const path of this.#links.keys()) await confineLink(this.#root, join(this.#root, path));
  }

  async *#measure(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let tail = Buffer.alloc(0);
    for await (const chunk of chunks) {
      this.#inflated += chunk.length;
      refuseIfTooLarge(this.#inflated);
      tail = Buffer.concat([tail, chunk.subarray(-END_OF_ARCHIVE.length)]).subarray(-END_OF_ARCHIVE.length);
      yield chunk;
    }
    if (!tail.equals(END_OF_ARCHIVE)) throw new Error("it has no end");
  }

  async #addEntries(entries: Extract, depth: number): Promise<void> {
    for await (const entry of entries) {
      // The archive's own stream reports the same error.
      entry.on("error", () => {});
      const path = toInnerPath(entry.header.name, depth);
      this.#countEntry();
      // A checkout has no .git either, and its settings could make a program run another.
      if (!path.split("/").includes(".git")) await explainClash(path, () => this.#addEntry(path, entry, depth));
      entry.resume();
    }
  }

  async #addEntry(path: string, entry: ArchiveEntry, depth: number): Promise<void> {
    const { type, size = 0, mode = 0, linkname } = entry.header;
    if (type === "directory") return this.#createFolder(path);
    if (type === "file" || type === "contiguous-file") return pipeline(entry, await this.#createFile(path, size, mode));
    if ((type !== "symlink" && type !== "link") || !linkname || linkname.includes("\0")) {
      throw createError(`${JSON.stringify(path)} is not a file, a folder or a link.`);
    }
    await this.#createFolder(posix.dirname(path));
    if (type === "symlink") return void this.#links.set(path, linkname);
    const original = toInnerPath(linkname, depth);
    const originalSize = this.#files.get(original);
    if (originalSize === undefined) throw createError(`The hard link ${JSON.stringify(path)} leads to no file in it.`);
    this.#countFile(path, originalSize);
    await copyFile(join(this.#root, original), join(this.#root, path));
  }

  async #createFile(path: string, size: number, mode = 0): Promise<NodeJS.WritableStream> {
    this.#countFile(path, size);
    await this.#createFolder(posix.dirname(path));
    // As in Git, only whether it may be run is kept.
    return createWriteStream(join(this.#root, path), { mode: mode & 0o100 ? 0o755 : 0o644 });
  }

  async #createFolder(path: string): Promise<void> {
    if (this.#folders.has(path)) return;
    await mkdir(join(this.#root, path), { recursive: true });
    for (let each = path; !this.#folders.has(each); each = posix.dirname(each)) this.#folders.add(each);
    if (this.#folders.size > MAX_ENTRIES) throw createCountError();
  }

  #countEntry(): void {
    if (++this.#entries > MAX_ENTRIES) throw createCountError();
  }

  /** Counts a file by its stated size, so that one that is too large is refused before it is unpacked. */
  #countFile(path: string, size: number): void {
    this.#written += size;
    refuseIfTooLarge(this.#written);
    this.#files.set(path, size);
  }
}

/** An entry's path from the root. As for tar itself, a slash at its start counts for nothing. */
function toInnerPath(name: string, depth = 0): string {
  const path = posix.join(".", name.replace(/^\/+/, "")).replace(/\/$/, "");
  if (path.split("/")[0] === ".." || name.includes("\0")) {
    throw createError(`The path ${JSON.stringify(name)} leads out of it.`);
  }
  return path.split("/").slice(depth).join("/") || ".";
}

async function explainClash(path: string, write: () => Promise<void>): Promise<void> {
  await write().catch((error: NodeJS.ErrnoException) => {
    if (!["EEXIST", "EISDIR", "ENOTDIR"].includes(error.code ?? "")) throw error;
    throw createError(`The path ${JSON.stringify(path)} clashes with another in it.`);
  });
}

function refuseIfTooLarge(bytes: number): void {
  if (bytes > MAX_ARTIFACT_BYTES) throw createError("Its files take more than 1 GB, which is the limit.");
}

function createCountError(): FairleadError {
  return createError(`It has more than ${MAX_ENTRIES.toLocaleString("en")} files and folders, which is the limit.`);
}

function createError(message: string): FairleadError {
  return new FairleadError("input", message);
}
