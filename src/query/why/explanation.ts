/** The question that `why` is asked, its answer, and what every kind of target uses to find that. */

import type { Application } from "../../argo/api/application.ts";
import type { ForeignDeadlock } from "../../argo/hazards/deadlocks.ts";
import { type ApiCatalog, type ObjectRef, toKey } from "../../core/identity.ts";
import type { Stage } from "../../core/stage.ts";
import { type Inspection, type InspectOptions, inspect } from "../../engine/watch/inspect.ts";
import { type HealthCheck, type State, type Verdict, WORST_FIRST } from "../../health/verdict.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { describeForeignFields } from "../../plan/diff/foreign-fields.ts";

export interface WhyOptions {
  /** `NAME`, `KIND/NAME`, `release/NAME` or `application/NAME`. docs/guides/why.md says how each is looked up. */
  readonly target: string;
  /** Default: the connection's. */
  readonly namespace?: string;
  readonly healthCheck?: HealthCheck;
  readonly signal?: AbortSignal;
}

export interface ExplainedObject {
  readonly ref: ObjectRef;
  readonly hook: boolean;
  /** Its stage, if the tool that deploys it has stages. */
  readonly stage?: Stage;
  /** Whether it is absent because the deploy has not come to it, which makes it an effect and not a cause. */
  readonly held: boolean;
  readonly verdict: Verdict;
}

/** A finding that no object's verdict covers. */
export interface ExplanationNote {
  /** Whether it keeps the deploy from working, or is only worth knowing. */
  readonly problem: boolean;
  readonly message: string;
  readonly remedy?: string;
}

/** The last operation, in the words of the tool that ran it. */
export interface LastOperation {
  /** Such as `failed`, `pending-upgrade` or `Running`. */
  readonly status: string;
  readonly revision?: string;
  readonly source?: string;
  readonly message?: string;
  /** RFC 3339. */
  readonly startedAt?: string;
  readonly finishedAt?: string;
}

/** How something is doing now, and why. */
export interface Explanation {
  /** A Fairlead app, a Helm release, an Argo CD Application or a single object. */
  readonly type: "app" | "release" | "application" | "object";
  readonly name: string;
  /** The namespace where it was found. */
  readonly namespace: string;
  /** Set if an Application's status is from Fairlead's controller, and not from Argo CD's. */
  readonly controller?: "fairlead";
  /** Where an Application deploys to. */
  readonly destination?: { readonly cluster?: string; readonly namespace: string };
  /** The worst of its objects, problems and deadlocks. */
  readonly state: State;
  readonly operation?: LastOperation;
  /** Its objects. For a single object, that one comes first. */
  readonly objects: readonly ExplainedObject[];
  readonly deadlocks: readonly ForeignDeadlock[];
  readonly notes: readonly ExplanationNote[];
}

/** A note, with what the page needs to know of it and `why` does not print. */
export interface DiagnosisNote extends ExplanationNote {
  /** Whether it only says that the last sync failed, which a shown cause makes needless. */
  readonly isAboutLastSync?: boolean;
}

/** What is found out about a target, from which its explanation is made. */
export interface Diagnosis extends Omit<Explanation, "state"> {
  readonly notes: readonly DiagnosisNote[];
}

/** The cluster that an Application deploys to, with what its controller's settings say about reading it. */
export interface Destination {
  readonly cluster: Cluster;
  readonly healthCheck?: HealthCheck;
  /** Why an object that its status lists is not to be read. Whoever may edit an Application may edit its status. */
  forbids?(ref: ObjectRef): string | undefined;
  allowsNamespace?(namespace: string): boolean;
}

/** What to explain, and the cluster to read it from. */
export interface ExplainRequest extends Pick<WhyOptions, "healthCheck" | "signal"> {
  readonly cluster: Cluster;
  readonly catalog: ApiCatalog;
  readonly name: string;
  readonly namespace: string;
  /** The manifests, where they are known, for remedies to point to. */
  readonly manifests?: InspectOptions["manifests"];
  /** Connects to an Application's destination, or says why it cannot. Without it, only those in `cluster` are read. */
  openDestination?(application: Application): Promise<Destination | string>;
}

/** Inspects objects, even those that a sync is told not to wait for, since whoever asks why wants the truth. */
export function inspectObjects(
  request: ExplainRequest,
  refs: readonly ObjectRef[],
  labelSelector: string,
): Promise<Inspection[]> {
  const { cluster, healthCheck, manifests, signal } = request;
  const options = { labelSelector, manifests, healthCheck, signal, judgeSkipped: true, omitsSyncAdvice: true };
  return inspect(cluster, refs, options);
}

export function isAbsent({ live, verdict }: Pick<Inspection, "live" | "verdict">): boolean {
  return !live && verdict.reason === "ObjectMissing";
}

export function noteForeignFields(inspections: readonly Inspection[]): ExplanationNote[] {
  const sentences = inspections.flatMap(({ live }) => (live ? describeForeignFields(live) : []));
  return sentences.map((message) => ({ problem: false, message }));
}

function findWorstState({ objects, notes, deadlocks, destination, operation }: Diagnosis): State {
  const isRunning = /^running$/i.test(operation?.status ?? "");
  const states = new Set<State>([
    ...objects.map(({ held, verdict }) => (held && isRunning ? "progressing" : verdict.state)),
    ...deadlocks.map(({ assumes }) => (assumes ? "stalled" : "failed")),
  ]);
  if (notes.some(({ problem }) => problem)) states.add("stalled");
  if (isRunning) states.add("progressing");
  if (destination?.cluster) states.add("unverified");
  return WORST_FIRST.find((state) => states.has(state)) ?? "ready";
}

/** Rewords the verdicts on what is `held`, which is declared already, and only not applied yet. */
function adaptVerdict(verdict: Verdict, held: ReadonlySet<string>): Verdict {
  const { state, reason, subject, waitsOn } = verdict;
  if (held.has(toKey(subject))) return { state, reason, subject, message: "has not been applied" };
  return { ...verdict, ...(waitsOn && { waitsOn: waitsOn.map((cause) => adaptVerdict(cause, held)) }) };
}

export function toExplanation(diagnosis: Diagnosis): Explanation {
  const held = new Set(diagnosis.objects.flatMap((object) => (object.held ? toKey(object.ref) : [])));
  const objects = diagnosis.objects.map((object) => ({ ...object, verdict: adaptVerdict(object.verdict, held) }));
  const notes = diagnosis.notes.map(({ isAboutLastSync: _, ...note }) => note);
  return { ...diagnosis, state: findWorstState(diagnosis), objects, notes };
}
