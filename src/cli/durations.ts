import { FairleadError, parseDuration } from "../index.ts";

/** A flag's duration in milliseconds. A flag that was not given stays undefined: the engine treats it differently. */
export function durationOf(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const duration = parseDuration(text);
  if (duration !== undefined) return duration;
  const advice = /^\d+(\.\d+)?$/.test(text)
    ? `add a unit, as in ${text}s or ${text}m`
    : "write a duration such as 90s, 5m or 1h30m";
  throw new FairleadError("input", `${flag} cannot be ${JSON.stringify(text)}: ${advice}.`);
}
