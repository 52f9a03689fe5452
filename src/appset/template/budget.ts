import { FairleadError } from "../../resource/errors.ts";

const MOST_STEPS = 5_000_000;
const CHARACTERS_A_STEP = 16;
const LONGEST_TEXT = 1024 * 1024;

/** Bounds the work of one set. It counts steps and not time, so a busy machine gives the same result. */
export class Budget {
  #left = MOST_STEPS;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left >= 0) return;
    throw new FairleadError("input", `the set takes more than ${MOST_STEPS / 1e6} million steps, which is the limit`);
  }

  /** Pays for a value at every depth, since one that holds another twice doubles at no other cost. */
  payFor<T>(value: T): T {
    if (typeof value === "string") this.spend(checkedLength(value.length) / CHARACTERS_A_STEP);
    else if (typeof value === "object") for (const item of Object.values(value ?? {})) this.payFor(item);
    this.spend(1);
    return value;
  }
}

export function checkedLength(length: number): number {
  if (length <= LONGEST_TEXT) return length;
  throw new FairleadError("input", "the template makes a value of more than 1 MiB, which is the limit");
}
