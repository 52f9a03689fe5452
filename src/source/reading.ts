import { FairleadError } from "../resource/errors.ts";
import { formatOrigin, type Origin } from "../resource/object.ts";
import { largerThan, MAX_ALIAS_GROWTH, MAX_INPUT_BYTES, TOO_MANY_ALIASES } from "./limits.ts";

const MAX_PROBLEMS = 20;

/** One pass over some input: the problems found so far, and how much of each limit is used. */
export class Reading {
  readonly #problems: string[] = [];
  readonly #maxBytes: number;
  #bytes = 0;
  #aliasGrowth = 0;

  constructor(maxBytes = MAX_INPUT_BYTES) {
    this.#maxBytes = maxBytes;
  }

  /** Notes a problem and lets the pass go on, so that a person can mend several at once. */
  report(origin: Origin, message: string): void {
    if (this.#problems.length === MAX_PROBLEMS) {
      this.#problems.push(`There are more problems than these ${MAX_PROBLEMS}.`);
    } else {
      this.#problems.push(`${formatOrigin(origin)}: ${message}`);
    }
    if (this.#problems.length > MAX_PROBLEMS) throw this.#error();
  }

  /** Ends the pass at once, for input that would be costly to go on with. */
  refuse(origin: Origin, message: string): never {
    this.#problems.push(`${formatOrigin(origin)}: ${message}`);
    throw this.#error();
  }

  countBytes(origin: Origin, bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.#maxBytes) this.refuse(origin, largerThan(this.#maxBytes));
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

  #error(): FairleadError {
    return new FairleadError("input", this.#problems.join("\n"));
  }
}
