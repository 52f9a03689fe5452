import { realpath, stat } from "node:fs/promises";
import { FairleadError } from "../resource/errors.ts";
import type { Manifest } from "../resource/object.ts";
import { decode, drain, readBytes } from "./bytes.ts";
import { explainFileError } from "./file-errors.ts";
import { filesIn, type Search, type Selection } from "./folders.ts";
import { collectManifests } from "./parse.ts";
import { Reading } from "./reading.ts";
import { isMarkedToSkip, mentionsObject, SKIP_MARK } from "./skipping.ts";

export interface ReadOptions {
  /** Whether to read subfolders too. */
  readonly recursive?: boolean;
  /** What the path `-` reads. The default is the process's standard input. */
  readonly stdin?: AsyncIterable<Uint8Array | string>;
  readonly signal?: AbortSignal;
  /** Told of each file or folder that may hold manifests and was not read. */
  onWarning?(message: string): void;
}

interface Content {
  readonly file: string;
  readonly bytes: Uint8Array;
}

const STDIN = "<stdin>";

/**
 * The objects in these files and folders, in order; `-` is standard input. There may be none. Every problem that was
 * found is a line of one FairleadError.
 */
export async function readManifests(paths: readonly string[], options: ReadOptions = {}): Promise<Manifest[]> {
  // A string would be read letter by letter, as a list of paths.
  if (!Array.isArray(paths)) throw new FairleadError("input", "readManifests takes a list of paths.");
  const reading = new Reading();
  const manifests: Manifest[][] = [];
  for await (const { file, bytes } of contentsOf(paths, options, reading)) {
    const text = decode(bytes, file, reading);
    if (text === undefined) continue;
    // A failed command leaves this behind, and its objects would then look as if they had been removed on purpose.
    if (text.trim() === "") options.onWarning?.(`${file} is empty.`);
    manifests.push(collectManifests(text, file, reading));
  }
  return reading.finish(manifests.flat());
}

export async function* contentsOf(
  paths: readonly string[],
  options: ReadOptions,
  reading: Reading,
  selection?: Selection,
): AsyncGenerator<Content> {
  const { recursive = false, signal } = options;
  const skipped = new Map<string, string>();
  const search: Search = { selection, recursive, reading, signal, onSkip: (path, why) => skipped.set(path, why) };
  const taken = new Set<string>();

  for (const path of new Set(paths)) {
    if (path === "-") {
      const bytes = await drain(options.stdin ?? process.stdin, STDIN, reading, signal).catch(reportFor(STDIN, search));
      if (bytes) yield { file: STDIN, bytes };
      continue;
    }
    const folder = await isFolder(path);
    if (folder && !(await takeOnce(path, taken))) continue;
    for await (const file of folder ? filesIn(path, search) : [path]) {
      signal?.throwIfAborted();
      if (!(await takeOnce(file, taken))) continue;
      const bytes = await readBytes(file, reading, signal).catch(reportFor(file, search));
      if (bytes && !skipIfMarked(file, bytes, !folder, options)) yield { file, bytes };
    }
  }
  // Only now is it known that no other path has named what a folder left out.
  for (const [path, why] of skipped) {
    if (await takeOnce(path, taken)) options.onWarning?.(`Skipped ${path}: ${why}`);
  }
}

/** True if the file is not to be read. It warns wherever the mark may come as a surprise. */
function skipIfMarked(file: string, bytes: Buffer, isNamed: boolean, { onWarning }: ReadOptions): boolean {
  if (!bytes.includes(SKIP_MARK)) return false;
  const text = bytes.toString();
  const isSkipped = isMarkedToSkip(text, file);
  if (!isSkipped) onWarning?.(`${file} is read, since its ${SKIP_MARK} is not in a comment.`);
  else if (isNamed || mentionsObject(text)) onWarning?.(`Skipped ${file}: it holds ${SKIP_MARK}.`);
  return isSkipped;
}

function reportFor(file: string, { reading, signal }: Search): (error: unknown) => undefined {
  return (error) => {
    signal?.throwIfAborted();
    reading.report({ file }, explainFileError(error));
    return undefined;
  };
}

/** A path that leads nowhere is taken as a file, so that the attempt to read it says what is wrong. */
async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** False if this file or folder was taken before, under any name. */
async function takeOnce(path: string, taken: Set<string>): Promise<boolean> {
  // A pipe has no real path.
  const identity = await realpath(path).catch(() => path);
  if (taken.has(identity)) return false;
  taken.add(identity);
  return true;
}
