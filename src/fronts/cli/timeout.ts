/** Parses the flags that take a duration, and runs a command under `--timeout`. */
import { FairleadError, parseDuration, withTimeout } from "../../index.ts";
import type { Invocation } from "./invocation.ts";

/** A flag's duration in milliseconds. A flag that was not given stays undefined: the engine treats it differently. */
export function parseDurationFlag(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const duration = parseDuration(text);
  if (duration !== undefined) return duration;
  const advice = /^\d+(\.\d+)?$/.test(text)
    ? `add a unit, as in ${text}s or ${text}m`
    : "write a duration such as 90s, 5m or 1h30m";
  throw new FairleadError("input", `${flag} cannot be ${JSON.stringify(text)}: ${advice}.`);
}

/** Runs a command's action under `--timeout`. Its signal then carries the limit to every call that it is given to. */
export function runWithTimeout(
  flags: { readonly timeout?: string },
  invocation: Invocation,
  action: (invocation: Invocation) => Promise<number>,
): Promise<number> {
  const { interrupts } = invocation;
  return withTimeout({ timeout: parseDurationFlag("--timeout", flags.timeout), signal: interrupts.signal }, (signal) =>
    action({
      ...invocation,
      interrupts: {
        signal,
        get exitCode() {
          return interrupts.exitCode;
        },
      },
    }),
  );
}
