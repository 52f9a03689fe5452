/** Reads the bytes of files and pipes within the limits, and decodes them. */
import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { raceAbort } from "../../core/abort.ts";
import { noteAwaited } from "../../core/deadline.ts";
import { explainFileError, ParseContext } from "./context.ts";
import { isLfsPointer, LFS_POINTER } from "./gaps.ts";

/** Reads a file or a pipe. A regular file that is too large is refused unread. */
export async function readBytes(file: string, parsing: ParseContext, signal?: AbortSignal): Promise<Buffer> {
  const stats = await stat(file);
  // A pipe, such as the shell's `<(command)`, has no size to go by.
  if (!stats.isFile()) return readStream(createReadStream(file), file, parsing, signal);
  parsing.countBytes({ file }, stats.size);
  return readFile(file);
}

/** Reads a stream to its end. It stops at the limit or when the signal fires, even if the writer never ends. */
export async function readStream(
  source: AsyncIterable<Uint8Array | string>,
  file: string,
  parsing: ParseContext,
  signal?: AbortSignal,
): Promise<Buffer> {
  const iterator = source[Symbol.asyncIterator]();
  const chunks: Uint8Array[] = [];
  try {
    for (;;) {
      signal?.throwIfAborted();
      const next = await raceAbort(iterator.next(), signal);
      if (next.done) return Buffer.concat(chunks);
      const chunk = typeof next.value === "string" ? Buffer.from(next.value) : next.value;
      parsing.countBytes({ file }, chunk.length);
      chunks.push(chunk);
    }
  } finally {
    noteAwaited(signal?.reason, `the end of ${file}`);
    // Not awaited: it queues behind a read that may never end.
    iterator.return?.().catch(() => undefined);
  }
}

const NOT_UTF8 = "not UTF-8 text. If it is UTF-16, as Windows PowerShell writes, or Latin-1, save it as UTF-8.";

/** A file's text, unless the bytes are no text or only stand in for the file. */
export function decodeText(bytes: Uint8Array, file: string, parsing: ParseContext): string | undefined {
  const text = isUtf8(bytes) ? new TextDecoder().decode(bytes) : undefined;
  if (text !== undefined && !isLfsPointer(text)) return text;
  parsing.report({ file }, text === undefined ? NOT_UTF8 : `this is ${LFS_POINTER}`);
  return undefined;
}

const UTF16_MARKS: Readonly<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };

/** A file's text. Errors call it `name`. With `utf16`, it also takes UTF-16 that starts with a byte-order mark. */
export async function readText(file: string, name = file, { utf16 = false } = {}): Promise<string> {
  const parsing = new ParseContext();
  const refuse = (error: unknown): never => parsing.refuse({ file: name }, explainFileError(error));
  const bytes = await readBytes(file, parsing).catch(refuse);
  const encoding = utf16 && UTF16_MARKS[bytes.toString("hex", 0, 2)];
  return parsing.finish(encoding ? new TextDecoder(encoding).decode(bytes) : (decodeText(bytes, name, parsing) ?? ""));
}
