import { getSystemErrorMap } from "node:util";

/** The cause alone, as in "no such file or directory". An error that is not the system's is thrown again. */
export function explainFileError(error: unknown): string {
  const { errno } = error as NodeJS.ErrnoException;
  const [, cause] = (errno !== undefined && getSystemErrorMap().get(errno)) || [];
  if (cause === undefined) throw error;
  return `cannot be read: ${cause}`;
}
