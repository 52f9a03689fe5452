import { decode, readBytes } from "./bytes.ts";
import { explainFileError } from "./file-errors.ts";
import { Reading } from "./reading.ts";

/** One file's text, or a FairleadError that says, under `name`, why it cannot be had. */
export async function readText(file: string, name = file): Promise<string> {
  const reading = new Reading();
  const refuse = (error: unknown): never => reading.refuse({ file: name }, explainFileError(error));
  return reading.finish(decode(await readBytes(file, reading).catch(refuse), name, reading) ?? "");
}
