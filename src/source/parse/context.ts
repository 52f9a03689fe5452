/** The limits on input, and the state of one pass over it. */
import { getSystemErrorMap } from "node:util";
import { FairleadError } from "../../core/errors.ts";
import { formatOrigin, type Origin } from "../../core/object.ts";

const MIB = 1024 * 1024;

/** The limit on bytes, over everything that one call reads. */
export const MAX_INPUT_BYTES = 64 * MIB;
/** The limit on what aliases add to all that one call reads: a few hundred bytes of them can stand for gigabytes. */
const MAX_ALIAS_GROWTH = 8 * MIB;
export const MAX_DEPTH = 100;
/** The limit on keys and values in one document. Parsing takes memory for each, however short its text. */
export const MAX_NODES = 4_000_000;
/** The limit on the keys that `<<` copies in one document. */
export const MAX_MERGED_KEYS = 100_000;

export const describeSizeLimit = (bytes: number): string =>
  `the input is larger than ${bytes / MIB} MiB, which is the limit. Split it into several apps.`;
const TOO_MANY_ALIASES = `aliases add more than ${MAX_ALIAS_GROWTH / MIB} MiB to the input, which is the limit`;
export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep, which is the limit`;
export const TOO_MANY_NODES = `the document has more than ${MAX_NODES / 1e6} million keys and values, which is the limit`;
export const TOO_MANY_MERGES = `<< merges more than ${MAX_MERGED_KEYS.toLocaleString("en-US")} keys in one document, which is the limit`;

/** The cause of a file error, as in "no such file or directory". An error that is not the system's is thrown again. */
export function explainFileError(error: unknown): string {
  const { errno } = error as NodeJS.ErrnoException;
  const [, cause] = (errno !== undefined && getSystemErrorMap().get(errno)) || [];
  if (cause === undefined) throw error;
  return `cannot be read: ${cause}`;
}

const MAX_PROBLEMS = 20;

/** One pass over some input: the problems found so far, and how much of each limit is used. */
export class ParseContext {
  readonly #problems: string[] = [];
  readonly #maxBytes: number;
  #bytes = 0;
  #aliasGrowth = 0;

  constructor(maxBytes = MAX_INPUT_BYTES) {
    this.#maxBytes = maxBytes;
  }

  /** Notes a problem and lets the pass go on, so that a person can mend several at once. */
  report(origin: Origin, message: string): void {
    if (this.#problems.length === MAX_PROBLEMS)
      throw this.#error(`There are more problems than these ${MAX_PROBLEMS}.`);
    this.#problems.push(`${formatOrigin(origin)}: ${message}`);
  }

  /** Ends the pass at once, for input that would be costly to go on with. */
  refuse(origin: Origin, message: string): never {
    throw this.#error(`${formatOrigin(origin)}: ${message}`);
  }

  countBytes(origin: Origin, bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.#maxBytes) this.refuse(origin, describeSizeLimit(this.#maxBytes));
  }

  countAliasGrowth(origin: Origin, characters: number): void {
    this.#aliasGrowth += characters;
    if (this.#aliasGrowth > MAX_ALIAS_GROWTH) this.refuse(origin, TOO_MANY_ALIASES);
  }

  /** The result of the pass, unless it found a problem. */
  finish<T>(result: T): T {
    if (this.#problems.length > 0) throw this.#error();
    return result;
  }

  #error(...last: string[]): FairleadError {
    return new FairleadError("input", [...this.#problems, ...last].join("\n"));
  }
}
