/** Health in Argo CD's words: the mapping of a verdict to a status, and the roll-up of an app's objects. */
import { formatRef } from "../core/identity.ts";
import { getAnnotation, type KubeObject } from "../core/object.ts";
import { type Finding, isTrouble } from "./finding.ts";
import { present } from "./present.ts";
import { findRootCause, type HealthStatus, isWaveReady, type State, type Verdict } from "./verdict.ts";

/** The health of one object. An object that has nothing to wait for has no status. */
export interface ObjectHealth {
  readonly status?: HealthStatus;
  readonly message?: string;
  /** Whether its annotation keeps it out of the app's health. */
  readonly isIgnored?: boolean;
}

/** The health of an app's objects, by their keys. */
export type HealthByKey = ReadonlyMap<string, ObjectHealth>;

export const MISSING: ObjectHealth = { status: "Missing" };

/** Maps a state to Argo CD's status. `hasGrace` says whether a stall still has time to clear, and so is progress. */
export function toHealthStatus(state: State, { hasGrace }: { readonly hasGrace: boolean }): HealthStatus {
  if (isWaveReady(state)) return "Healthy";
  if (state === "suspended") return "Suspended";
  return state === "failed" || (state === "stalled" && !hasGrace) ? "Degraded" : "Progressing";
}

/** Keeps an object that has failed Degraded until it is well, even where a fresh look would still give it time. */
export function withEarlierFailure(health: ObjectHealth, hasFailed: boolean): ObjectHealth {
  return hasFailed && health.status === "Progressing" ? { ...health, status: "Degraded" } : health;
}

/** One line, from the object to its root cause: "Deployment/web has 0 of 1 ready: Pod/web-1 cannot be scheduled". */
export function formatCauseLine(verdict: Verdict): string {
  const cause = findRootCause(verdict);
  const chain = cause === verdict ? [verdict] : [verdict, cause];
  const clauses = chain.map(({ subject, message }) => `${formatRef(subject, verdict.subject.namespace)} ${message}`);
  // Only the evidence says which script has failed, and how.
  return [...clauses, ...((cause.reason === "HealthScriptError" && cause.evidence) || [])].join(": ");
}

/** The health of a watched object. Its finding has been through `applyGrace`, so a stall is still within its grace. */
export function toObjectHealth(object: KubeObject, found: Finding, redact: (text: string) => string): ObjectHealth {
  if (found.reason === "Exists") return {};
  const isIgnored = getAnnotation(object, "argocd.argoproj.io/ignore-healthcheck")?.value === "true";
  const line = found.state === "ready" ? undefined : formatCauseLine(present(found, { redact }));
  const message = isTrouble(found) ? `${found.reason}: ${line}` : line;
  return { status: toHealthStatus(found.state, { hasGrace: true }), message, isIgnored };
}

interface RollUpOptions {
  /** Whether a sync is running. What is absent is then on its way, and counts as progress. */
  readonly isSyncing: boolean;
  /** How many objects must be absent for the app to be Missing. Argo CD's rule is `all`. */
  readonly missingIf: "all" | "any";
  /** Whether an Unknown object outweighs those that are known to be unwell. Argo CD's rule is `first`. */
  readonly unknownRanks: "first" | "last";
}

const UNWELL: readonly HealthStatus[] = ["Degraded", "Progressing", "Suspended"];

/** The health of an app: that of its worst object, with that object's message. */
export function rollUpHealth(
  healths: readonly ObjectHealth[],
  { isSyncing, missingIf, unknownRanks }: RollUpOptions,
): { readonly status: HealthStatus; readonly message?: string } {
  const counted = healths.filter(({ isIgnored }) => !isIgnored);
  const ranking: HealthStatus[] = unknownRanks === "first" ? ["Unknown", ...UNWELL] : [...UNWELL, "Unknown"];
  for (const status of ranking) {
    const worst = counted.filter((each) => each.status === status);
    // An object that has yet to be judged has no message.
    if (worst.length > 0) return { status, message: worst.find(({ message }) => message)?.message };
  }
  const missing = counted.filter(({ status }) => status === "Missing").length;
  if (missing === 0) return { status: "Healthy" };
  if (isSyncing) return { status: "Progressing" };
  return { status: missingIf === "any" || missing === counted.length ? "Missing" : "Healthy" };
}
