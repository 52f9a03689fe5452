/** Parses the flags that take a duration, and runs a command under `--timeout`. */
import { FairleadError, parseDuration, type SyncOptions, withTimeout } from "../../index.ts";
import type { RunFlags } from "./flags/common.ts";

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

/** The durations that a run's flags give, in milliseconds. */
export function parseRunFlags({ timeout, grace, settle }: RunFlags): Pick<SyncOptions, "timeout" | "grace" | "settle"> {
  return {
    timeout: parseDurationFlag("--timeout", timeout),
    grace: parseDurationFlag("--grace", grace),
    settle: parseDurationFlag("--settle", settle),
  };
}

export function runWithTimeout<T>(
  flags: RunFlags,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return withTimeout({ timeout: parseDurationFlag("--timeout", flags.timeout), signal }, work);
}
