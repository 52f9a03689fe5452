import { formatDuration } from "../../index.ts";

const DAY = 24 * 60 * 60 * 1000;

/** How long ago an RFC 3339 time was. Another machine's clock may put it in the future. */
export function ageOf(time: string, now: number): string {
  const age = Math.max(now - Date.parse(time), 0);
  return age >= 2 * DAY ? `${Math.floor(age / DAY)}d` : formatDuration(Math.floor(age / 1000) * 1000);
}
