/** Durations, times and quantities, as Kubernetes writes them. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
/** The longest delay that `setTimeout` takes. A timer that is set for longer fires at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

const UNITS: Readonly<Record<string, number>> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR };
const TERM = /(\d+(?:\.\d+)?)(ms|s|m|h)/g;

/** Milliseconds for a duration as kubectl takes it (`90s`, `1m30s`, `0`), or undefined for any other text. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  if (text === "" || text.replace(TERM, "") !== "") return undefined;
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(TERM)) total += Number(amount) * (UNITS[unit] ?? 0);
  return Math.round(total);
}

/** `0.4s`, `31s`, `2m5s`, `3h10m`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < 10 * SECOND) return `${Math.round(milliseconds / 100) / 10}s`;
  const seconds = Math.round(milliseconds / SECOND);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m${seconds % 60 ? `${seconds % 60}s` : ""}`;
  return `${Math.floor(minutes / 60)}h${minutes % 60 ? `${minutes % 60}m` : ""}`;
}

/** A time as Kubernetes writes it, cut to seconds. */
export function formatTimestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+/, "");
}

const POWERS = "num kMGTPE";

/** A quantity such as `500m` or `5Gi`, close enough to compare. NaN for what is no quantity. */
export function parseQuantity(quantity: unknown): number {
  const [, digits, prefix = " ", binary] = /^([\d.]+(?:e[-+]?\d+)?)([numkKMGTPE])?(i)?$/.exec(String(quantity)) ?? [];
  return Number(digits) * (binary ? 1024 : 1000) ** (POWERS.indexOf(prefix.replace("K", "k")) - 3);
}
