import { SECOND } from "../../core/units.ts";

/** How long the headers say to wait. A time is set against the host's own clock, since this machine's may be off. */
export function getRequestedWait(headers: Headers, now: number): number | undefined {
  const hostNow = Date.parse(headers.get("date") ?? "") || now;
  const retryAfter = headers.get("retry-after") ?? "";
  if (/^\d+$/.test(retryAfter)) return Number(retryAfter) * SECOND;
  const prefix = ["x-ratelimit", "ratelimit"].find((name) => headers.get(`${name}-remaining`) === "0");
  const until = Date.parse(retryAfter) || (prefix && Number(headers.get(`${prefix}-reset`)) * SECOND);
  return until ? Math.max(0, until - hostNow) : undefined;
}
