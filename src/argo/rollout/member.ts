/** What an Application or a set has published, as far as those that wait for it need to know. */
import { formatApp } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { getIn, getList, getText, getTexts } from "../../core/json.ts";
import { getAnnotation } from "../../core/object.ts";
import { getTargetRevision } from "../../core/revision.ts";
import { toRepoIdentity } from "../../source/url.ts";
import { type Application, getSources } from "../api/application.ts";
import { ANNOTATIONS, APPLICATIONS } from "../api/names.ts";
import { getRefreshRequest, hasFailed, isAutomated, isAwaitingRetry } from "../api/operation.ts";
import { parseSourceProgress, type SourceCommit } from "../api/progress.ts";
import { type Blocker, parseRolloutState, type Revisions, type RolloutState } from "../api/rollout.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { isSetObserved } from "../appset/ownership.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import { hashSpec, isObserved } from "../status/staleness.ts";
import { findReportedCause } from "../status/summary.ts";
import { assessWaitState } from "../status/wait-state.ts";

export interface RolloutMember {
  /** What each source follows. Sources with the same text here are at the same revision once both have looked. */
  readonly branches: readonly string[];
  /** The latest revisions, as it last compared them. */
  readonly latest: Revisions;
  readonly commits: readonly SourceCommit[];
  /** Undefined until the controller has reported on its present spec. */
  readonly state?: RolloutState;
  /** Whether an operation or a refresh is open, so that its status is about to change. */
  readonly isBusy: boolean;
}

const MEMBERS = new WeakMap<Application, RolloutMember>();

function toBranch(source: unknown): string {
  const [repoURL = "", chart, targetRevision, tagPrefix] = ["repoURL", "chart", "targetRevision", "tagPrefix"].map(
    (field) => getText(source, field),
  );
  return [toRepoIdentity(repoURL), chart, getTargetRevision({ targetRevision, tagPrefix })].join(" ");
}

/** Reads an Application once for each of its versions. Its spec and its status need not have been checked. */
export function toRolloutMember(application: Application): RolloutMember {
  return memoize(MEMBERS, application, () => {
    const state = parseRolloutState(application);
    const [several, one] = [
      getTexts(application.status, "sync", "revisions"),
      getText(application.status, "sync", "revision"),
    ];
    return {
      branches: [getSources(application.spec ?? {})].flat().map(toBranch),
      latest: several.length > 0 ? several : one ? [one] : [],
      commits: parseSourceProgress(application)?.commits ?? [],
      state: isObserved(application) && state?.spec === hashSpec(application) ? state : undefined,
      isBusy: application.operation !== undefined || getRefreshRequest(application) !== undefined,
    };
  });
}

/** A quick test that is true for every Application that `findTrouble` calls failing for its own sync or health. */
export function looksFailed({ status }: Application): boolean {
  const phase = getText(status, "operationState", "phase");
  return phase === "Failed" || phase === "Error" || getText(status, "health", "status") === "Degraded";
}

export type Trouble = Pick<Blocker, "state"> & { readonly cause: string };

const TROUBLES = new WeakMap<Application, { readonly trouble?: Trouble }>();

function assessTrouble(given: Application): Trouble | undefined {
  const application = { ...given, status: parseApplicationStatus(given.status) };
  const { metadata, operation, status } = application;
  const describe = (state: Trouble["state"], summary: string, detail?: string): Trouble => ({
    state,
    cause: `Application ${formatApp(metadata)} ${summary}${detail ? `: ${detail}` : "."}`,
  });
  if (metadata.deletionTimestamp) return describe("failing", "is being deleted");
  const { state, summary, cause } = assessWaitState(application);
  if (state === "failing" || state === "suspended") return describe(state, summary, cause);
  if (!isObserved(application) || (operation && !isAwaitingRetry(application))) return undefined;
  if (status.health?.status === "Degraded") return describe("failing", "is Degraded", findReportedCause(application));
  if (status.sync?.status !== "OutOfSync" || toRolloutMember(given).state?.held) return undefined;
  const advice = `To sync it, run: fairlead app sync ${formatApp(metadata)}`;
  if (!isAutomated(application)) return describe("suspended", "is OutOfSync, and has no automated sync", advice);
  return describe("suspended", "stays OutOfSync", status.conditions?.[0]?.message ?? cause);
}

/** Why an Application will not become Synced and Healthy by itself, if that is so. */
export function findTrouble(application: Application): Trouble | undefined {
  return memoize(TROUBLES, application, () => ({ trouble: assessTrouble(application) })).trouble;
}

/** Whether its own sync has failed or been rolled back, or it is Degraded. */
export function hasFailedRollout(application: Application): boolean {
  if (toRolloutMember(application).state?.rollback) return true;
  return looksFailed(application) && findTrouble(application)?.state === "failing";
}

/** A parent Application or a set. */
export interface RolloutParent {
  readonly object: FleetObject;
  readonly isObserved: boolean;
  readonly commits: readonly SourceCommit[];
  /** Why a set cannot keep its Applications as it says. */
  readonly error?: string;
  /** The keys of the children whose new spec it has yet to write, and of those that it no longer declares. */
  readonly unwritten: ReadonlySet<string>;
  readonly obsolete: ReadonlySet<string>;
  readonly isPaused: boolean;
  /** By name, the revisions for which `maxUpdate` lets an Application of a set sync. */
  readonly turns: ReadonlyMap<string, Revisions>;
}

const PARENTS = new WeakMap<FleetObject, RolloutParent>();

function listChildKeys(resources: readonly unknown[], test: (resource: unknown) => boolean): string[] {
  const isChild = (each: unknown): boolean =>
    getText(each, "kind") === APPLICATIONS.kind && getText(each, "group") === APPLICATIONS.group;
  return resources.flatMap((each) =>
    isChild(each) && test(each) ? `${getText(each, "namespace")}/${getText(each, "name")}` : [],
  );
}

function listUnwritten(parent: Application): string[] {
  const { resources = [], operationState: state } = parseApplicationStatus(parent.status);
  if (!parent.operation && !hasFailed(state)) return [];
  const written = new Set(
    listChildKeys(state?.syncResult?.resources ?? [], (each) => getIn(each, "status") === "Synced"),
  );
  return listChildKeys(resources, (each) => getIn(each, "status") === "OutOfSync").filter((key) => !written.has(key));
}

/** The statuses in a set's `applicationStatus` that count against `maxUpdate`, as in Argo CD. */
export const UPDATING: readonly unknown[] = ["Pending", "Progressing"];

export function toRolloutParent(object: FleetObject): RolloutParent {
  return memoize(PARENTS, object, () => {
    const progress = parseSourceProgress(object);
    const isApp = isApplication(object);
    const resources = getList(object, "status", "resources");
    const turns = getList(object, "status", "applicationStatus")
      .filter((each) => UPDATING.includes(getIn(each, "status")))
      .map((each) => [getText(each, "application") ?? "", getTexts(each, "targetRevisions")] as const);
    return {
      object,
      isObserved: isApp ? isObserved(object) !== false : isSetObserved(object),
      commits: progress?.commits ?? [],
      error: !isApp && progress?.broken ? getText(object, "status", "conditions", 0, "message") : undefined,
      unwritten: new Set(isApp ? listUnwritten(object) : []),
      obsolete: new Set(listChildKeys(resources, (each) => getIn(each, "requiresPruning") === true)),
      isPaused: getAnnotation(object, ANNOTATIONS.paused)?.value === "true",
      turns: new Map(turns),
    };
  });
}
