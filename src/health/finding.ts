import { type ObjectRef, toRef } from "../core/identity.ts";
import type { KubeObject } from "../core/object.ts";
import type { ClusterView } from "../core/view.ts";
import { REASONS, type Reason } from "./reasons.ts";
import { type HealthCheck, type Verdict, WORST_FIRST } from "./verdict.ts";

/** All that a judge may know beside the object. Judges remember nothing; `patience.ts` does. */
export interface HealthContext {
  readonly view: ClusterView;
  /** By the server's clock. */
  readonly now: number;
  readonly settle: number;
  readonly rehearsal: boolean;
  /** By key, the Secrets and ConfigMaps that a hook may make, each with that hook. Only a rehearsal heeds it. */
  readonly hookProducts?: ReadonlyMap<string, ObjectRef>;
  /** The object as it was when this run applied it. Absent when nothing is being applied. */
  readonly baseline?: KubeObject;
  /** Its manifest, which tells what the user chose from what the server filled in. */
  readonly declared?: KubeObject;
  /** Whether this run created the object or gave it a new generation. */
  readonly changed: boolean;
  /** Whether the object's kind has a status subresource. */
  readonly hasStatus: boolean;
  readonly healthCheck?: HealthCheck;
}

/** The part of a context that is known even of an object that is not being applied. */
export type ViewAtTime = Pick<HealthContext, "view" | "now">;

export type HealthRule<T = KubeObject> = (object: T, context: HealthContext) => Finding;

/** Finds a field by its content, since admission may add containers and so shift every index. */
export interface FieldHint {
  readonly container?: string;
  readonly key?: string;
  readonly value?: string;
}

export interface LogRef {
  readonly namespace: string;
  readonly pod: string;
  readonly container: string;
  readonly previous: boolean;
  /** The termination message, where the kubelet may have taken it from the log. */
  readonly lastWords?: string;
}

/** A verdict on one moment, with what is needed to judge it over time and to present it. */
export interface Finding extends Omit<Verdict, "source" | "alike"> {
  readonly reason: Reason;
  readonly waitsOn?: readonly Finding[];
  /** Its state and reason are those of the worst of `waitsOn`. */
  readonly derived?: boolean;
  /** It will not change, so the object needs no watch. */
  readonly final?: boolean;
  /** It opens a wave, and the run cannot succeed on it. */
  readonly provisional?: boolean;
  /** When it changes with no change in the cluster. */
  readonly recheckAt?: number;
  /** An `unverified` one counts as progressing for this long, so that a controller has time to speak. */
  readonly awaitReport?: number;
  /** A `stalled` one that healthy objects pass through counts as progressing for this long. */
  readonly doubt?: number;
  /** A `stalled` one that Kubernetes will turn into a failure itself, so no grace ends it. */
  readonly boundedByCluster?: boolean;
  readonly retries?: Retries;
  readonly field?: FieldHint;
  readonly log?: LogRef;
}

/** What Kubernetes tries again by itself. */
export interface Retries {
  readonly of: "pull" | "start" | "create";
  readonly failures: number;
  /** One more failure like the last makes it certain. */
  readonly conclusive?: boolean;
}

type Subject = KubeObject | ObjectRef;

function toSubjectRef(subject: Subject): ObjectRef {
  return "metadata" in subject ? toRef(subject) : subject;
}

export function toFinding(reason: Reason, subject: Subject, message: string, extras?: Partial<Finding>): Finding {
  const { state, remedy } = REASONS[reason];
  return { state, reason, subject: toSubjectRef(subject), message, ...(remedy && { remedy }), ...extras };
}

/** The rule for an object that has nothing to wait for. */
export function judgeExistence(object: KubeObject): Finding {
  return toFinding("Exists", object, "exists", { final: true });
}

export function sortWorstFirst(findings: readonly Finding[]): Finding[] {
  const rank = ({ state }: Finding): number => WORST_FIRST.indexOf(state);
  return findings.toSorted((a, b) => rank(a) - rank(b) || a.subject.name.localeCompare(b.subject.name, "en"));
}

/** A finding on an object that does as well as the worst of its causes, of which there is at least one. */
export function deriveFinding(
  subject: Subject,
  message: string,
  causes: readonly Finding[],
  extras?: Partial<Finding>,
): Finding {
  const waitsOn = sortWorstFirst(causes);
  const { state, reason } = waitsOn[0] ?? toFinding("RollingOut", subject, message);
  return { ...extras, state, reason, subject: toSubjectRef(subject), message, waitsOn, derived: true };
}

/** A copy in which every root cause is replaced, and what waits on them follows. */
export function mapCauses(root: Finding, replace: (cause: Finding) => Finding): Finding {
  if (!root.derived || !root.waitsOn) return replace(root);
  const causes = root.waitsOn.map((cause) => mapCauses(cause, replace));
  return deriveFinding(root.subject, root.message, causes, root);
}

export function findRootCauses(root: Finding): Finding[] {
  return root.derived && root.waitsOn ? root.waitsOn.flatMap(findRootCauses) : [root];
}

export function isTrouble({ state }: Finding): boolean {
  return state === "stalled" || state === "failed";
}

export function findEarliest(times: readonly (number | undefined)[]): number | undefined {
  const least = times.reduce((a: number, b) => Math.min(a, b ?? a), Number.POSITIVE_INFINITY);
  return Number.isFinite(least) ? least : undefined;
}
