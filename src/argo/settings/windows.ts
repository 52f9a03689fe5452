/** An AppProject's sync windows. */
import { Cron } from "croner";
import * as z from "zod/mini";
import { compileGlob } from "../../core/glob.ts";
import { parseDuration } from "../../core/units.ts";
import type { ProjectContext, SyncWindowState } from "./types.ts";

const globs = z.optional(z.array(z.string()));

export const WINDOW = z.strictObject({
  kind: z.optional(z.string()),
  schedule: z.optional(z.string()),
  duration: z.optional(z.string()),
  timeZone: z.optional(z.string()),
  applications: globs,
  namespaces: globs,
  clusters: globs,
  andOperator: z.optional(z.boolean()),
  manualSync: z.optional(z.boolean()),
  syncOverrun: z.optional(z.boolean()),
  description: z.optional(z.string()),
});

type WindowSpec = z.infer<typeof WINDOW>;

/** What a window may select an Application by. */
interface WindowTarget {
  readonly applications: readonly string[];
  readonly namespaces: readonly string[];
  readonly clusters: readonly string[];
}

interface WindowPhase {
  readonly isActive: boolean;
  readonly until: number;
}

export interface SyncWindow {
  readonly spec: WindowSpec;
  selects(target: WindowTarget): boolean;
  /**
   * Tells whether the window is active at a time. If the window is not valid, it is a clause that says what is wrong.
   */
  readonly phaseAt: ((now: number) => WindowPhase) | string;
}

export function parseSyncWindow(spec: WindowSpec): SyncWindow {
  const tests = (["applications", "namespaces", "clusters"] as const).flatMap((list) => {
    const matchers = (spec[list] ?? []).map((glob) => compileGlob(glob, { strict: true }));
    return matchers.length === 0
      ? []
      : (target: WindowTarget) => matchers.some((matches) => target[list].some(matches));
  });
  if (tests.length === 0)
    return { spec, selects: () => true, phaseAt: "it needs applications, namespaces or clusters" };
  const selects = (target: WindowTarget) => tests[spec.andOperator ? "every" : "some"]((test) => test(target));
  return { spec, selects, phaseAt: parseSchedule(spec) };
}

function parseSchedule({ kind, schedule = "", duration = "", timeZone }: WindowSpec): SyncWindow["phaseAt"] {
  if (kind !== "allow" && kind !== "deny") return "its kind must be allow or deny";
  const length = parseDuration(duration);
  if (length === undefined) return "its duration must be like 30m or 1h30m";
  if (!parseCron("* * * * *", timeZone)) return `${timeZone} is not a time zone`;
  const cron = parseCron(schedule, timeZone);
  if (!cron) return "its schedule must be a cron expression of five fields";
  // Every Application of the project asks, and time zones are slow.
  let known = { since: 0, until: 0, isActive: false };
  return (now) => {
    if (now >= known.since && now < known.until) return known;
    const start = cron.nextRun(new Date(now - length))?.getTime() ?? Infinity;
    known = { since: now, until: start <= now ? start + length : start, isActive: start <= now };
    return known;
  };
}

function parseCron(schedule: string, timeZone: string | undefined): Cron | undefined {
  // The library would also take a date or a nickname.
  if (!/^[\w*?,/-]+(\s+[\w*?,/-]+){4}$/.test(schedule.trim())) return undefined;
  try {
    const cron = new Cron(schedule.trim().replaceAll("?", "*"), { timezone: timeZone || "UTC", sloppyRanges: true });
    cron.nextRun();
    return cron;
  } catch {
    return undefined;
  }
}

/** Tells whether a sync may start or go on, given the windows that select one Application. */
export function combineWindows(project: string, windows: readonly SyncWindow[]): ProjectContext["windowAt"] {
  return function windowAt(now, sync, startedAt?: number): SyncWindowState {
    const phases: (WindowPhase & WindowSpec)[] = [];
    for (const { spec, phaseAt } of windows) {
      if (typeof phaseAt === "string") {
        return {
          closed: `The project ${project} allows no sync until its window ${formatWindow(spec)} is mended: ${phaseAt}.`,
        };
      }
      phases.push({ ...spec, ...phaseAt(now) });
    }
    const changesAt = Math.min(...phases.map(({ until }) => until));
    const next = Number.isFinite(changesAt) ? { changesAt } : {};
    const denying = phases.filter(({ kind, isActive }) => kind === "deny" && isActive);
    const allows = phases.filter(({ kind }) => kind === "allow");
    const against = denying.length > 0 || allows.some(({ isActive }) => isActive) ? denying : allows;
    const isManualAllowed = against.every(({ manualSync }) => manualSync);
    if (against.length === 0 || (sync === "manual" && isManualAllowed)) return next;
    const mayOverrun = startedAt !== undefined && against.every(({ syncOverrun }) => syncOverrun);
    if (mayOverrun && !windowAt(startedAt, sync).closed) return next;
    const rule = `${denying.length > 0 ? "denies syncs" : "allows syncs only"} during ${against.map(formatWindow).join(" and ")}`;
    const wayOut = isManualAllowed ? " A manual sync is allowed." : "";
    return { ...next, closed: `A sync window of the project ${project} ${rule}.${wayOut}` };
  };
}

function formatWindow({ schedule = "", duration, timeZone }: WindowSpec): string {
  return `"${schedule}"${duration ? ` for ${duration}` : ""}${timeZone ? ` (${timeZone})` : ""}`;
}
