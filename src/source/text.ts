import { decode, readBytes } from "./bytes.ts";
import { explainFileError } from "./file-errors.ts";
import { Reading } from "./reading.ts";

/** One file's text, or a FairleadError that says why it cannot be had. */
export async function readText(file: string): Promise<string> {
  const reading = new Reading();
  const bytes = await readBytes(file, reading).catch((error) => reading.refuse({ file }, explainFileError(error)));
  return reading.finish(decode(bytes, file, reading) ?? "");
}
