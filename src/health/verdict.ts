import { formatRef, type ObjectRef } from "../core/identity.ts";
import { formatOrigin, type KubeObject, type Origin } from "../core/object.ts";

/** How far an object is from working. docs/concepts/health.md says what each state means. */
export type State = "ready" | "deferred" | "suspended" | "unverified" | "progressing" | "stalled" | "failed";

/** How an object is doing, and why. Following the first of `waitsOn` leads to the root cause. */
export interface Verdict {
  readonly state: State;
  /** A stable code from docs/reference/reasons.md. An object that waits on others has the code of its root cause. */
  readonly reason: string;
  readonly subject: ObjectRef;
  /** A clause that reads on from the subject's name: "cannot be scheduled". */
  readonly message: string;
  /** The verdicts on what it waits for, the worst first. */
  readonly waitsOn?: readonly Verdict[];
  /** How many more objects, left out of `waitsOn`, are in this one's situation. */
  readonly alike?: number;
  /** Conditions, events, exit codes and log lines, as the cluster gave them. */
  readonly evidence?: readonly string[];
  readonly remedy?: string;
  /** The line of the user's manifests to look at. */
  readonly source?: Origin;
}

/** Argo CD's words for how an object or an app is doing. */
export type HealthStatus = "Healthy" | "Progressing" | "Suspended" | "Degraded" | "Missing" | "Unknown";

/** A health check's result. A script that returns nothing gives the empty status, and one that fails `Unknown`. */
export interface Health {
  readonly status: HealthStatus | "";
  readonly message: string;
}

/** Users' own rules, which win over the built-in ones. Undefined leaves an object to those. */
export interface HealthCheck {
  (object: KubeObject): Health | undefined;
  /** The same check on another thread. Whatever watches objects uses this where there is one. */
  readonly background?: BackgroundCheck;
}

export interface BackgroundCheck {
  covers(object: KubeObject): boolean;
  /** Never rejects. The runs of one `owner` do not hold up those of another. */
  run(object: KubeObject, owner: object, signal: AbortSignal): Promise<Health | undefined>;
}

export const WORST_FIRST: readonly State[] = [
  "failed",
  "stalled",
  "progressing",
  "suspended",
  "unverified",
  "deferred",
  "ready",
];

/** Whether an object in this state lets the next wave start. */
export function isWaveReady(state: State): boolean {
  return state === "ready" || state === "deferred" || state === "unverified";
}

export function findRootCause<T extends { readonly waitsOn?: readonly T[] }>(verdict: T): T {
  const [first] = verdict.waitsOn ?? [];
  return first ? findRootCause(first) : verdict;
}

/** A verdict and all that it waits on, at any depth. */
export function flattenVerdict(verdict: Verdict): Verdict[] {
  return [verdict, ...(verdict.waitsOn ?? []).flatMap(flattenVerdict)];
}

/** The verdicts from this one down to its root cause. */
export function traceToCause(verdict: Verdict): Verdict[] {
  return [verdict, ...(verdict.waitsOn?.slice(0, 1).flatMap(traceToCause) ?? [])];
}

/**
 * A verdict as lines for a person: the object, the chain of what it waits on with the evidence, and each fix.
 * Objects outside `namespace` are named with theirs.
 */
export function explain(verdict: Verdict, namespace?: string): string[] {
  const fixes = new Set<string>();
  const toLines = ({ subject, message, alike, evidence = [], waitsOn = [], remedy, source }: Verdict): string[] => {
    if (remedy) fixes.add(`  Fix: ${remedy}${source ? ` (${formatOrigin(source)})` : ""}`);
    const causes = waitsOn.flatMap((cause) => toLines(cause).map((line, at) => (at ? `  ${line}` : `  └ ${line}`)));
    const others = alike ? ` (and ${alike} more like it)` : "";
    const quoted = evidence.flatMap((text) => text.split("\n")).map((line) => `  │ ${line}`);
    return [`${formatRef(subject, namespace)} ${message}${others}`, ...quoted, ...causes];
  };
  return [...toLines(verdict), ...fixes];
}
