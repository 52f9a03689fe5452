/** What each Application and set of a tree means to someone who waits for them all. */

import { type Application, getRevisions } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { hasFailed, isAutomated, isRunning } from "../api/operation.ts";
import { isSameBranch } from "../api/progress.ts";
import { isApplication } from "../handover/member.ts";
import { findFailedResources } from "../operation/automation.ts";
import { isApplicationOrSet } from "../ownership.ts";
import { findCurrentErrors, isCurrent } from "../status/staleness.ts";
import { assessWaitState, createWaitState, describeFailure, type WaitState } from "../status/wait-state.ts";
import { type AwaitedCommit, assessCommits, listSeenCommits, shortenCommit } from "./commits.ts";
import { awaitsHandover } from "./handover.ts";
import { assessSetState, formatSetError, isSetCurrent, isSetRunByFairlead } from "./set-state.ts";
import { formatTreeRef, listAncestors, type TreeNode, type TreeObject } from "./tree.ts";

/** What a wait for a commit knows besides the objects. */
export interface RevisionProgress {
  readonly commit: AwaitedCommit;
  /** The object as the wait's own request for a refresh left it. Undefined until there has been one. */
  findRefreshRequest(object: TreeObject): TreeObject | undefined;
}

export interface NodeAssessment extends WaitState {
  readonly node: TreeNode;
  /** Whether its status is of the awaited commit, so that what it says of its children holds. */
  readonly isUpToDate?: boolean;
  /** Whether a source of it is at the awaited commit, or at a descendant. */
  readonly hasCommit?: boolean;
  /** Whether it only waits for its parent. */
  readonly isHeld?: boolean;
  /** Whether to ask for a refresh: for the first time, or because the last one found an earlier commit. */
  readonly refresh?: "first" | "again";
  /** Whether it is a failure that the commit may yet clear, by what it does to another Application. */
  readonly mayClear?: boolean;
}

type Assessment = Omit<NodeAssessment, "node">;

const REFRESHING = createWaitState("waiting", "the controller to refresh it");

/** The states of the versions that have been assessed. Few of thousands change between two checks. */
const OWN_STATES = new WeakMap<TreeObject, WaitState & { readonly isCurrent: boolean }>();

/** Assesses an object by its status alone. */
export function assessOwnState(object: TreeObject): WaitState & { readonly isCurrent: boolean } {
  const own =
    OWN_STATES.get(object) ??
    (isApplication(object)
      ? { ...assessApplication(object), isCurrent: isCurrent(object) || findCurrentErrors(object).length > 0 }
      : { ...assessSetState(object), isCurrent: isSetCurrent(object) });
  OWN_STATES.set(object, own);
  return own;
}

function assessApplication(application: Application): WaitState {
  const own = assessWaitState(application);
  const { metadata, operation, status } = application;
  const isIdle = !operation && !isRunning(status?.operationState);
  if (!isIdle || status?.sync?.status !== "OutOfSync") return own;
  // What is suspended is the old version, and the sync that is due may be what resumes it.
  const due = own.state === "suspended" ? createWaitState("waiting", "it to be Synced", own.cause) : own;
  if (due.state !== "waiting" || isAutomated(application)) return due;
  const advice = `It has no automated sync. To sync it, run: fairlead app sync ${metadata.namespace}/${metadata.name}`;
  return createWaitState("waiting", due.summary, due.cause, advice);
}

export function getRefreshAnnotation(object: TreeObject): string {
  return isApplication(object) ? ANNOTATIONS.refresh : ANNOTATIONS.refreshSet;
}

function isRefreshing(object: TreeObject): boolean {
  return object.metadata.annotations?.[getRefreshAnnotation(object)] !== undefined;
}

/** Whether this version of an object is from after its controller has done the refresh that `request` asked for. */
function hasAnswered(object: TreeObject, request: TreeObject): boolean {
  // The watch may lag behind the reply to the request.
  if (BigInt(object.metadata.resourceVersion ?? 0) < BigInt(request.metadata.resourceVersion ?? 0)) return false;
  if (!isRefreshing(object)) return true;
  // Argo CD leaves the request on a set whose generators fail.
  const error = isApplication(object) || isSetRunByFairlead(object) ? undefined : formatSetError(object);
  return error !== undefined && error !== formatSetError(request);
}

function describeRefresh(object: TreeObject): WaitState {
  const error = isApplication(object) ? undefined : formatSetError(object);
  const isSkipped = object.metadata.annotations?.[ANNOTATIONS.skipReconcile] === "true";
  const skipped = isSkipped ? `Its annotation ${ANNOTATIONS.skipReconcile} tells the controller not to.` : undefined;
  return createWaitState("waiting", REFRESHING.summary, skipped, error && `Its last status has ${error}`);
}

/** Assesses the last operation of an Application that has seen the commit. `reached` are the commits that it is at. */
function assessLastOperation(application: Application, own: WaitState, id: string, reached: readonly string[]) {
  const state = application.status?.operationState;
  if (!state || !hasFailed(state) || state.operation?.sync?.dryRun) return own;
  const tried = [state.syncResult, state.operation?.sync].flatMap((each) => getRevisions(each));
  const isOwnCommit = tried.some((each) => each?.startsWith(id));
  // Argo CD does not run a failed hook again for a later commit that leaves the app Synced.
  if (own.state === "succeeded" && isOwnCommit) return describeFailure(state);
  if (own.state !== "failing" || !isAutomated(application) || findCurrentErrors(application).length > 0) return own;
  const failed = findFailedResources(state);
  const isByChildren =
    failed.length > 0 && failed.every((each) => isApplicationOrSet(each) && each.status !== "SyncFailed");
  const isEarlier = !isOwnCommit && !tried.some((each) => reached.includes(each));
  return { ...own, mayClear: isByChildren || isEarlier };
}

function assessAtCommit(object: TreeObject, { commit, findRefreshRequest }: RevisionProgress): Assessment {
  const { isCurrent: hasStatus, ...own } = assessOwnState(object);
  // No commit can change what an Application of charts alone is compared with.
  if (!isApplication(object) || listSeenCommits(object).length > 0) {
    const request = findRefreshRequest(object);
    if (!request) return { ...REFRESHING, refresh: "first" };
    if (!hasAnswered(object, request)) return describeRefresh(object);
  }
  if (!hasStatus) return own;
  const { obstacle, isBehind, reached } = assessCommits(object, own, commit);
  if (obstacle) return { ...obstacle, ...(isBehind && { refresh: "again" }) };
  const state = isApplication(object) ? assessLastOperation(object, own, commit.id, reached) : own;
  return { ...state, isUpToDate: true, hasCommit: reached.length > 0 };
}

/** With no commit to wait for, one that follows the same branch as a node above it must have seen the same commit. */
function findDisagreement(node: TreeNode, object: TreeObject): WaitState | undefined {
  const own = node.parent ? listSeenCommits(object).filter(({ id }) => id) : [];
  for (const above of own.length > 0 ? listAncestors(node) : []) {
    for (const theirs of above.object ? listSeenCommits(above.object) : []) {
      const differing = own.find((each) => each.id !== theirs.id && isSameBranch(each, theirs));
      if (!differing?.id || !theirs.id) continue;
      const commits = `it is at ${shortenCommit(differing.id)}, and that at ${shortenCommit(theirs.id)}`;
      return createWaitState("waiting", `it to see the same commit as ${formatTreeRef(above.ref)} (${commits})`);
    }
  }
  return undefined;
}

function assessAsItIs(node: TreeNode, object: TreeObject): Assessment {
  const { isCurrent: hasStatus, ...own } = assessOwnState(object);
  if (isRefreshing(object)) return describeRefresh(object);
  if (!hasStatus) return own;
  return findDisagreement(node, object) ?? { ...own, isUpToDate: true };
}

/**
 * A child counts only once its parent has seen the commit and applied the child. Until then its spec may be an old
 * one, with which it can fail at the new commit, or be Healthy, and neither means anything.
 */
function assessNode(node: TreeNode, parent: NodeAssessment | undefined, revision?: RevisionProgress): Assessment {
  const { object, isOutOfSync } = node;
  if (parent && (!parent.isUpToDate || isOutOfSync || !object)) {
    const title = formatTreeRef(parent.node.ref);
    if (parent.state === "suspended") return { state: "suspended", summary: `is held by ${title}`, isHeld: true };
    const summary = parent.isUpToDate ? `${title} to ${object ? "update" : "create"} it` : title;
    return { state: "waiting", summary, isHeld: parent.state !== "succeeded" };
  }
  if (!object) return createWaitState("waiting", "it to be created");
  if (object.metadata.deletionTimestamp) {
    const conditions = isApplication(object) ? object.status?.conditions : undefined;
    const error = conditions?.find(({ type }) => type === "DeletionError");
    return createWaitState("waiting", "it to be deleted", error?.message);
  }
  return revision ? assessAtCommit(object, revision) : assessAsItIs(node, object);
}

export function assessTree(nodes: readonly TreeNode[], revision?: RevisionProgress): NodeAssessment[] {
  const assessed = new Map<TreeNode, NodeAssessment>();
  const assess = (node: TreeNode): NodeAssessment => {
    const found = assessed.get(node) ?? { ...assessNode(node, node.parent && assess(node.parent), revision), node };
    assessed.set(node, found);
    return found;
  };
  return nodes
    .map(assess)
    .map((each) => (each.state === "failing" && awaitsHandover(each.node, nodes) ? { ...each, mayClear: true } : each));
}
