/** Go's times and durations, with the methods that notifications use. Both are exact to the millisecond. */
import { getIn } from "../../core/json.ts";
import { formatTimestamp, HOUR, MINUTE, parseDuration, SECOND } from "../../core/units.ts";
import { any, fixed, refuse, type TemplateFunctions, text } from "./functions/define.ts";
import { GoObject } from "./values.ts";

const NANOSECONDS = 1e6;

function callMethod(methods: TemplateFunctions, owner: string, name: string, args: readonly unknown[]): unknown {
  return Object.hasOwn(methods, name) ? methods[name]?.(args) : refuse(`${owner} has no method ${name}`);
}

export class GoDuration extends GoObject {
  readonly milliseconds: number;

  constructor(milliseconds: number) {
    super();
    this.milliseconds = milliseconds;
  }

  call(method: string, args: readonly unknown[]): unknown {
    const { milliseconds } = this;
    const roundWith = (round: (count: number) => number) =>
      fixed([toMilliseconds], (unit) => (unit > 0 ? new GoDuration(round(milliseconds / unit) * unit) : this));
    const methods = {
      Hours: fixed([], () => milliseconds / HOUR),
      Minutes: fixed([], () => milliseconds / MINUTE),
      Seconds: fixed([], () => milliseconds / SECOND),
      Milliseconds: fixed([], () => Math.trunc(milliseconds)),
      Round: roundWith(Math.round),
      Truncate: roundWith(Math.trunc),
      String: fixed([], () => this.toString()),
    };
    return callMethod(methods, "a duration", method, args);
  }

  toString(): string {
    const [sign, size] = [this.milliseconds < 0 ? "-" : "", Math.abs(this.milliseconds)];
    if (size < SECOND) return size === 0 ? "0s" : `${sign}${size}ms`;
    const hours = size >= HOUR ? `${Math.floor(size / HOUR)}h` : "";
    const minutes = size >= MINUTE ? `${Math.floor((size % HOUR) / MINUTE)}m` : "";
    return `${sign}${hours}${minutes}${(size % MINUTE) / SECOND}s`;
  }

  toJSON(): number {
    return this.milliseconds * NANOSECONDS;
  }
}

/** Takes a duration. As in Go, a plain number is in nanoseconds. */
function toMilliseconds(value: unknown): number {
  if (value instanceof GoDuration) return value.milliseconds;
  return typeof value === "number" ? value / NANOSECONDS : refuse("it needs a duration");
}

export function parseGoDuration(source: string): GoDuration {
  const size = parseDuration(source.replace(/^[-+]/, "")) ?? refuse("the duration is not valid");
  return new GoDuration(source.startsWith("-") ? -size : size);
}

const takeTime = (value: unknown): GoTime => (value instanceof GoTime ? value : refuse("it needs a time"));

export class GoTime extends GoObject {
  /** Since the epoch. */
  readonly milliseconds: number;

  constructor(milliseconds: number) {
    super();
    this.milliseconds = milliseconds;
  }

  call(method: string, args: readonly unknown[]): unknown {
    const { milliseconds } = this;
    const date = new Date(milliseconds);
    const methods = {
      Add: fixed([toMilliseconds], (duration) => new GoTime(milliseconds + duration)),
      Sub: fixed([takeTime], (other) => new GoDuration(milliseconds - other.milliseconds)),
      Before: fixed([takeTime], (other) => milliseconds < other.milliseconds),
      After: fixed([takeTime], (other) => milliseconds > other.milliseconds),
      Equal: fixed([takeTime], (other) => milliseconds === other.milliseconds),
      Unix: fixed([], () => Math.floor(milliseconds / SECOND)),
      UnixMilli: fixed([], () => milliseconds),
      UTC: fixed([], () => this),
      Local: fixed([], () => this),
      Year: fixed([], () => date.getUTCFullYear()),
      Day: fixed([], () => date.getUTCDate()),
      Hour: fixed([], () => date.getUTCHours()),
      Minute: fixed([], () => date.getUTCMinutes()),
      Format: fixed([text], (layout) => formatTime(milliseconds, layout, "UTC")),
      String: fixed([], () => this.toString()),
    };
    return callMethod(methods, "a time", method, args);
  }

  toString(): string {
    return formatTime(this.milliseconds, "2006-01-02 15:04:05.999 -0700 MST", "UTC");
  }

  toJSON(): string {
    return formatTimestamp(this.milliseconds);
  }
}

/** The names of the methods above. */
export const TIME_METHODS: readonly string[] = [
  ...["Hours", "Minutes", "Seconds", "Milliseconds", "Round", "Truncate", "String", "Add", "Sub", "Before", "After"],
  ...["Equal", "Unix", "UnixMilli", "UTC", "Local", "Year", "Day", "Hour", "Minute", "Format"],
];

/** Parses a time in the form of RFC 3339. */
export function parseTime(source: string): GoTime {
  const milliseconds = /^\d{4}-\d\d-\d\dT.*(?:Z|[-+]\d\d:\d\d)$/.test(source) ? Date.parse(source) : Number.NaN;
  return Number.isNaN(milliseconds) ? refuse("that is no time in the form of RFC 3339") : new GoTime(milliseconds);
}

const LAYOUT_WORDS = /January|Jan|Monday|Mon|MST|2006|[-Z]07(?::?00)?|\.(?:0+|9+)(?!\d)|0[1-6]|15|_2|[1-5]|PM|pm/g;

function formatParts(
  milliseconds: number,
  timeZone: string,
  options: Intl.DateTimeFormatOptions,
): Record<string, string> {
  const parts = new Intl.DateTimeFormat("en-US", { ...options, timeZone }).formatToParts(milliseconds);
  return Object.fromEntries(parts.map(({ type, value }) => [type, value]));
}

/** Formats a time by a Go layout, which shows how 2 January 2006 at 15:04:05 is written. */
function formatTime(milliseconds: number, layout: string, zone: string): string {
  const numeric = { year: "numeric", day: "numeric", hour: "numeric", minute: "numeric", second: "numeric" } as const;
  const {
    year = "",
    month = "",
    day = "",
    hour = "",
    minute = "",
    second = "",
    timeZoneName = "",
  } = formatParts(milliseconds, zone, { ...numeric, month: "numeric", hourCycle: "h23", timeZoneName: "longOffset" });
  const names = formatParts(milliseconds, zone, { month: "long", weekday: "long", timeZoneName: "short" });
  const offset = timeZoneName.slice("GMT".length) || "+00:00";
  const counts = [month, day, Number(hour) % 12 || 12, minute, second].map((each) => String(Number(each)));
  const words = {
    ...Object.fromEntries(counts.map((count, index) => [index + 1, count])),
    ...Object.fromEntries(counts.map((count, index) => [`0${index + 1}`, count.padStart(2, "0")])),
    ...{ 2006: year, "06": year.slice(-2), 15: hour.padStart(2, "0"), _2: day.padStart(2) },
    ...{ January: names.month, Jan: names.month?.slice(0, 3), Monday: names.weekday, Mon: names.weekday?.slice(0, 3) },
    ...{ PM: Number(hour) < 12 ? "AM" : "PM", pm: Number(hour) < 12 ? "am" : "pm", MST: names.timeZoneName },
  };
  return layout.replace(LAYOUT_WORDS, (word) => {
    const fraction = `.${String(milliseconds % SECOND).padStart(3, "0")}`
      .padEnd(word.length, "0")
      .slice(0, word.length);
    if (word.startsWith(".")) return word.endsWith("0") ? fraction : fraction.replace(/\.?0*$/, "");
    if (word.startsWith("Z") && offset === "+00:00") return "Z";
    if (/^[-Z]/.test(word)) return (word.includes(":") ? offset : offset.replace(":", "")).slice(0, word.length);
    return String(getIn(words, word));
  });
}

/** Sprig's functions on dates. As there, what is neither a time nor a number of seconds stands for the present. */
export function createDateFunctions(now: number): TemplateFunctions {
  const toTime = (value: unknown): number =>
    value instanceof GoTime ? value.milliseconds : typeof value === "number" ? value * SECOND : now;
  const toZone = (value: unknown): string => {
    try {
      return new Intl.DateTimeFormat("en-US", { timeZone: text(value) }).resolvedOptions().timeZone;
    } catch {
      return "UTC";
    }
  };
  return {
    now: fixed([], () => new GoTime(now)),
    date: fixed([text, toTime], (layout, time) => formatTime(time, layout, "UTC")),
    dateInZone: fixed([text, toTime, toZone], (layout, time, zone) => formatTime(time, layout, zone)),
    dateModify: fixed([text, takeTime], (change, time) => time.call("Add", [parseGoDuration(change)])),
    toDate: fixed([any, text], (_layout, source) => parseTime(source)),
    unixEpoch: fixed([takeTime], (time) => String(time.call("Unix", []))),
    ago: fixed([toTime], (time) => new GoDuration(Math.round((now - time) / SECOND) * SECOND).toString()),
    duration: fixed([any], (seconds) => new GoDuration((Number(seconds) || 0) * SECOND).toString()),
  };
}

/** The constants of Go's package `time`. */
export const TIME_CONSTANTS = {
  Millisecond: new GoDuration(1),
  Second: new GoDuration(SECOND),
  Minute: new GoDuration(MINUTE),
  Hour: new GoDuration(HOUR),
  RFC822: "02 Jan 06 15:04 MST",
  RFC1123: "Mon, 02 Jan 2006 15:04:05 MST",
  RFC1123Z: "Mon, 02 Jan 2006 15:04:05 -0700",
  RFC3339: "2006-01-02T15:04:05Z07:00",
  RFC3339Nano: "2006-01-02T15:04:05.999999999Z07:00",
  UnixDate: "Mon Jan _2 15:04:05 MST 2006",
  Kitchen: "3:04PM",
  Stamp: "Jan _2 15:04:05",
};
