import { withTimeout } from "../index.ts";
import { durationOf } from "./durations.ts";
import type { Invocation } from "./invocation.ts";

/** Runs a command's action under `--timeout`. Its signal then carries the limit to every call that it is given to. */
export function runWithin(
  flags: { readonly timeout?: string },
  invocation: Invocation,
  action: (invocation: Invocation) => Promise<number>,
): Promise<number> {
  const { interrupts } = invocation;
  return withTimeout({ timeout: durationOf("--timeout", flags.timeout), signal: interrupts.signal }, (signal) =>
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
