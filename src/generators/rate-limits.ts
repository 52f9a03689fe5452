/** Keeps requests from a host that has asked for a pause. */
import { formatTimestamp, MINUTE } from "../core/units.ts";
import type { ScmAnswer } from "../scm/api.ts";
import { ScmError } from "../scm/errors.ts";
import { getRequestedWait } from "../source/fetch/retry-after.ts";

/** Hosts count by the hour at most, so a longer wait is a mistake, and must not stop a set for good. */
const LONGEST_WAIT = 65 * MINUTE;

export class RateLimits {
  /** When each login may ask its host again, in epoch milliseconds. */
  readonly #pausedUntil = new Map<string, number>();

  /** Sends a request, unless its `login` must wait. The error is the same all through a pause, and so is a condition. */
  async send(login: string, host: string, request: () => Promise<ScmAnswer>): Promise<ScmAnswer> {
    this.#throwIfPaused(login, host);
    try {
      const answer = await request();
      // The last request that a limit allows says so.
      this.#pause(login, getRequestedWait(answer.headers, Date.now()));
      return answer;
    } catch (error) {
      if (error instanceof ScmError && error.retryAfter) {
        this.#pause(login, error.retryAfter);
        if (error.status === 429) this.#throwIfPaused(login, host);
      }
      throw error;
    }
  }

  #pause(login: string, wait: number | undefined): void {
    if (!wait) return;
    const now = Date.now();
    for (const [each, until] of this.#pausedUntil) if (until <= now) this.#pausedUntil.delete(each);
    this.#pausedUntil.set(login, Math.max(now + Math.min(wait, LONGEST_WAIT), this.#pausedUntil.get(login) ?? 0));
  }

  #throwIfPaused(login: string, host: string): void {
    const until = this.#pausedUntil.get(login) ?? 0;
    const retryAfter = until - Date.now();
    if (retryAfter <= 0) return;
    const message = `The rate limit of ${host} allows no request until ${formatTimestamp(until)}.`;
    throw new ScmError("unreachable", message, { status: 429, retryAfter });
  }
}
