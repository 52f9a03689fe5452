/** A repository as a sidecar takes it: a tar.gz, whose size and checksum it wants before the first byte. */
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { type Pack, pack } from "tar-stream";
import { onAbort, raceAbort } from "../../../core/abort.ts";
import { RefCounted } from "../../../core/ref-count.ts";
import type { RenderJob } from "../job.ts";
import { listRepoFiles, type RepoEntry, type RepoFiles } from "./files.ts";

export interface RepoArchive extends RepoFiles {
  readonly file: string;
  readonly size: number;
  /** Its SHA-256, in hexadecimal. */
  readonly checksum: string;
}

/** The archives in use, by their checkouts. After a commit, discovery asks about all of a repository's apps at once. */
const SHARED = new RefCounted<Promise<RepoArchive>>();

/** Packs the source's repository. The archive lasts as long as the render, and in the controller, others share it. */
export async function openRepoArchive(job: RenderJob): Promise<RepoArchive> {
  const { root } = job.dir;
  const { tenant, context } = job.workspace;
  const write = async (file: string, signal?: AbortSignal) => writeArchive(await listRepoFiles(job), file, signal);
  const name = `plugin-${randomUUID()}.tar.gz`;
  if (!tenant || !root || !context.signal)
    return write(join(await job.workspace.ensureScratch(), name), context.signal);

  // A tenant's signal aborts when its render has ended.
  const shared = SHARED.hold(root, context.signal, (closed) => {
    const file = join(tenant.folder, name);
    const archive = write(file, closed);
    // What cannot be removed now goes with the tenant's folder.
    onAbort(closed, () => void archive.finally(() => rm(file, { force: true })).catch(() => {}));
    return archive;
  });
  return raceAbort(shared, context.signal);
}

async function writeArchive(files: RepoFiles, file: string, signal: AbortSignal | undefined): Promise<RepoArchive> {
  signal?.throwIfAborted();
  const tar = pack();
  const output = createWriteStream(file, { mode: 0o600 });
  // It only crosses a socket on this machine, so speed counts for more than size.
  const written = pipeline(tar, createGzip({ level: 1 }), output, { signal });
  await Promise.all([written, packEntries(files, tar).catch((error: Error) => tar.destroy(error))]);
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash, { signal });
  return { ...files, file, size: output.bytesWritten, checksum: hash.digest("hex") };
}

/** Small files are read whole and side by side, since a stream for each would cost far more than its bytes. */
const SMALL_FILE_BYTES = 64 * 1024;
const READ_AT_ONCE = 64;

async function packEntries({ root, entries }: RepoFiles, tar: Pack): Promise<void> {
  const readIfSmall = async ({ name, size }: RepoEntry) =>
    size !== undefined && size <= SMALL_FILE_BYTES ? readFile(join(root, name)) : undefined;
  const add = (entry: RepoEntry, content: Buffer) =>
    new Promise<void>((resolve, reject) => {
      tar.entry({ ...entry }, content, (error) => (error ? reject(error) : resolve())).on("error", reject);
    });
  for (let start = 0; start < entries.length; start += READ_AT_ONCE) {
    const batch = entries.slice(start, start + READ_AT_ONCE);
    const contents = await Promise.all(batch.map(readIfSmall));
    for (const [index, entry] of batch.entries()) {
      const content = contents[index];
      if (content) await add(entry, content);
      else if (entry.type === "file") await pipeline(createReadStream(join(root, entry.name)), tar.entry({ ...entry }));
      else tar.entry({ ...entry });
    }
  }
  tar.finalize();
}
