import picomatch from "picomatch";
import { FairleadError } from "../core/errors.ts";
import type { TextMatcher } from "../core/glob.ts";
import { runWithin, startStopwatch, TIMED_OUT } from "../core/time-limit.ts";
import { SECOND } from "../core/units.ts";

/** The processor time that a pattern gets for all the paths on which it is slow. */
const TIME_LIMIT = 0.5 * SECOND;
const SLOW_MATCH = 5;
/** What a match may go back to, and try another way. */
const BRANCH = /\*+|[{(+]/g;
const MOST_SAFE_BRANCHES = 3;

/** Compiles a glob of paths. Its matcher backtracks, and so throws if a pattern with many wildcards takes too long. */
export function compilePathGlob(pattern: string, options: picomatch.PicomatchOptions): TextMatcher {
  const matches = picomatch(pattern, options);
  const isSafe = !pattern.includes("(") && (pattern.match(BRANCH)?.length ?? 0) <= MOST_SAFE_BRANCHES;
  if (isSafe) return (path) => matches(path);
  let spent = 0;
  return (path) => {
    const result = runWithin(TIME_LIMIT, () => {
      const readUsed = startStopwatch();
      return { isMatch: matches(path), used: readUsed() };
    });
    if (result !== TIMED_OUT && result.used > SLOW_MATCH) spent += result.used;
    if (result !== TIMED_OUT && spent <= TIME_LIMIT) return result.isMatch;
    throw new FairleadError(
      "input",
      `The pattern ${JSON.stringify(pattern)} takes too long to match. Use fewer wildcards.`,
    );
  };
}
