import { decode, readBytes } from "./bytes.ts";
import { explainFileError } from "./file-errors.ts";
import { Reading } from "./reading.ts";

const UTF16_MARKS: Readonly<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };

/**
 * One file's text, or a FairleadError that says, under `name`, why it cannot be had. With `utf16`, it also takes UTF-16
 * that starts with a byte-order mark.
 */
export async function readText(file: string, name = file, { utf16 = false } = {}): Promise<string> {
  const reading = new Reading();
  const refuse = (error: unknown): never => reading.refuse({ file: name }, explainFileError(error));
  const bytes = await readBytes(file, reading).catch(refuse);
  const encoding = utf16 && UTF16_MARKS[bytes.toString("hex", 0, 2)];
  return reading.finish(encoding ? new TextDecoder(encoding).decode(bytes) : (decode(bytes, name, reading) ?? ""));
}
