import { realpath, stat } from "node:fs/promises";
import type { Manifest } from "../resource/object.ts";
import { decode, drain, readBytes } from "./bytes.ts";
import { explainFileError } from "./file-errors.ts";
import { filesIn, type Search } from "./folders.ts";
import { collectManifests } from "./parse.ts";
import { Reading } from "./reading.ts";

export interface ReadOptions {
  /** Whether to read subfolders too. */
  readonly recursive?: boolean;
  /** What the path `-` reads. The default is the process's standard input. */
  readonly stdin?: AsyncIterable<Uint8Array | string>;
  readonly signal?: AbortSignal;
  /** Told of each file or folder that may hold manifests and was not read. */
  onWarning?(message: string): void;
}

const STDIN = "<stdin>";
const SKIP_MARK = "+argocd:skip-file-rendering";

/**
 * The objects in these files and folders, in order; `-` is standard input. There may be none. Every problem that was
 * found is a line of one FairleadError.
 */
export async function readManifests(paths: readonly string[], options: ReadOptions = {}): Promise<Manifest[]> {
  const { recursive = false, signal } = options;
  const reading = new Reading();
  const skipped = new Map<string, string>();
  const search: Search = { recursive, reading, signal, onSkip: (path, why) => skipped.set(path, why) };
  const taken = new Set<string>();
  const manifests: Manifest[][] = [];

  async function isNew(path: string): Promise<boolean> {
    const identity = await identityOf(path);
    return !taken.has(identity) && Boolean(taken.add(identity));
  }

  async function takeFile(file: string, named: boolean): Promise<void> {
    signal?.throwIfAborted();
    if (!(await isNew(file))) return;
    const bytes = await readBytes(file, reading, signal).catch(reportFor(file, search));
    if (!bytes?.includes(SKIP_MARK)) take(bytes, file);
    else if (named) options.onWarning?.(`Skipped ${file}: it holds ${SKIP_MARK}.`);
  }

  function take(bytes: Uint8Array | undefined, file: string): void {
    const text = bytes && decode(bytes, file, reading);
    if (text) manifests.push(collectManifests(text, file, reading));
  }

  for (const path of new Set(paths)) {
    if (path === "-") {
      take(await drain(options.stdin ?? process.stdin, STDIN, reading, signal).catch(reportFor(STDIN, search)), STDIN);
    } else if (!(await isFolder(path))) {
      await takeFile(path, true);
    } else if (await isNew(path)) {
      for await (const file of filesIn(path, search)) await takeFile(file, false);
    }
  }
  // Only now is it known that no other path has named what a folder left out.
  for (const [path, why] of skipped) {
    if (await isNew(path)) options.onWarning?.(`Skipped ${path}: ${why}`);
  }
  return reading.finish(manifests.flat());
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

/** A pipe has no real path. */
function identityOf(path: string): Promise<string> {
  return realpath(path).catch(() => path);
}
