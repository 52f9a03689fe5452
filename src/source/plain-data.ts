import type { Path } from "../resource/json.ts";
import { formatPath, type Report } from "./objects.ts";

/**
 * A copy of a caller's value as JSON would carry it, so that what is planned is what is sent, whatever the caller does
 * with its own. What JSON would silently lose or change is reported. The value must be within the depth limit.
 */
export function plainData(value: unknown, report: Report, path: Path = []): unknown {
  if (value === null || ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value)) return value;
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (Array.isArray(value)) return Array.from(value, (item, index) => plainData(item, report, [...path, index]));
  if (Object.prototype.toString.call(value) === "[object Object]") {
    const entries = Object.entries(value as object).filter(([, field]) => field !== undefined);
    return Object.fromEntries(entries.map(([key, field]) => [key, plainData(field, report, [...path, key])]));
  }
  report(path, `${formatPath(path) || "the value"} cannot be written as JSON`);
  return null;
}
