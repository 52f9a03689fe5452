/** Tries work again while its host's failures may clear. */
import { sleep } from "../core/abort.ts";
import { SECOND } from "../core/units.ts";
import { ScmError } from "./errors.ts";
import type { ScmOptions } from "./options.ts";

const MOST_TRIES = 3;
/** The longest pause that is worth a CI job's time. GitHub asks for a minute after a burst of writes. */
const LONGEST_PAUSE = 90 * SECOND;

/** The pause before the next try, in milliseconds, or undefined if there is to be none. */
function choosePause(error: unknown, tries: number): number | undefined {
  if (!(error instanceof ScmError) || error.retryAfter === undefined || tries >= MOST_TRIES) return undefined;
  return error.retryAfter > LONGEST_PAUSE ? undefined : Math.max(error.retryAfter, tries * SECOND);
}

/** Runs `work` again from its start, so a write whose answer was lost is found by the reads before it. */
export async function withRetries<T>(options: ScmOptions, work: () => Promise<T>): Promise<T> {
  const { signal = new AbortController().signal, pause = (time) => sleep(time, signal) } = options;
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      const milliseconds = choosePause(error, tries);
      if (milliseconds === undefined) throw error;
      await pause(milliseconds);
    }
  }
}
