import { type ObjectRef, toRef } from "../core/identity.ts";
import type { KubeObject } from "../core/object.ts";
import type { ClusterView } from "../core/view.ts";
import { REASONS, type Reason } from "./reasons.ts";
import { type HealthCheck, type Verdict, WORST_FIRST } from "./verdict.ts";

/** All that a health rule may know beside the object. Rules remember nothing; `grace.ts` does. */
export interface HealthContext {
  readonly view: ClusterView;
  /** The time, by the server's clock. */
  readonly now: number;
  readonly settle: number;
  readonly rehearsal: boolean;
  /** By key, the Secrets and ConfigMaps that a hook may make, each with that hook. Only a rehearsal heeds it. */
  readonly hookProducts?: ReadonlyMap<string, ObjectRef>;
  /** The object as it was when this run applied it. Absent when nothing is being applied. */
  readonly baseline?: KubeObject;
  /** The object's manifest, which tells what the user chose from what the server filled in. */
  readonly declared?: KubeObject;
  /** Whether this run created the object or gave it a new generation. */
  readonly changed: boolean;
  /** Whether the object's kind has a status subresource. */
  readonly hasStatus: boolean;
  readonly healthCheck?: HealthCheck;
}

/** The part of a context that is known even of an object that is not being applied. */
export type ViewAtTime = Pick<HealthContext, "view" | "now">;

/** Judges an object of one kind at one moment. It is pure, and `HEALTH_RULES` in `rules.ts` lists every one. */
export type HealthRule<T = KubeObject> = (object: T, context: HealthContext) => Finding;

/** A manifest's field, named by its content, since admission may add containers and so shift every index. */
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
  /** Whether its state and reason are those of the worst of `waitsOn`. */
  readonly derived?: boolean;
  /** Whether it will never change, so that the object needs no watch. */
  readonly final?: boolean;
  /** Whether it only lets the next wave start, and the run cannot succeed on it. */
  readonly provisional?: boolean;
  /** The time at which it changes with no change in the cluster. */
  readonly recheckAt?: number;
  /** How long an `unverified` finding counts as progressing, so that a controller has time to report. */
  readonly awaitReport?: number;
  /** How long a `stalled` finding counts as progressing, where healthy objects pass through it too. */
  readonly debounce?: number;
  /** Whether Kubernetes itself will turn this stall into a failure, so that no grace ends it. */
  readonly boundedByCluster?: boolean;
  /** What Kubernetes tries again by itself. It is `conclusive` if one more failure like the last makes it certain. */
  readonly retries?: { readonly of: "pull" | "start" | "create"; readonly failures: number; conclusive?: boolean };
  /** The ending of the remedy that speaks to someone who is running a sync. */
  readonly syncAdvice?: string;
  readonly field?: FieldHint;
  readonly log?: LogRef;
}

type Subject = KubeObject | ObjectRef;

function toSubjectRef(subject: Subject): ObjectRef {
  return "metadata" in subject ? toRef(subject) : subject;
}

export function toFinding(reason: Reason, subject: Subject, message: string, extras?: Partial<Finding>): Finding {
  const { state, remedy, syncAdvice } = REASONS[reason];
  const advice = { ...(remedy && { remedy }), ...(syncAdvice && { syncAdvice }) };
  return { state, reason, subject: toSubjectRef(subject), message, ...advice, ...extras };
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

/** A copy of a finding in which every root cause is replaced, and what waits on them follows. */
export function mapCauses(root: Finding, replace: (cause: Finding) => Finding): Finding {
  if (!root.derived || !root.waitsOn) return replace(root);
  const causes = root.waitsOn.map((cause) => mapCauses(cause, replace));
  return deriveFinding(root.subject, root.message, causes, root);
}

export function findRootCauses(root: Finding): Finding[] {
  return root.derived && root.waitsOn ? root.waitsOn.flatMap(findRootCauses) : [root];
}

/** Whether a Job or a pod has containers that run, and no trouble. */
export function isAtWork(finding: Finding): boolean {
  return finding.state === "progressing" && findRootCauses(finding).some(({ reason }) => AT_WORK.includes(reason));
}

const AT_WORK: readonly Reason[] = ["Starting", "Running"];

export function isTrouble({ state }: Finding): boolean {
  return state === "stalled" || state === "failed";
}

export function findEarliest(times: readonly (number | undefined)[]): number | undefined {
  const least = times.reduce((a: number, b) => Math.min(a, b ?? a), Number.POSITIVE_INFINITY);
  return Number.isFinite(least) ? least : undefined;
}
