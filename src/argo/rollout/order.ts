/** Which revisions an Application may take, by what its dependencies and the earlier waves and steps have passed. */
import { formatApp } from "../../core/app.ts";
import { formatTimestamp } from "../../core/units.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { isSameBranch, type SourceCommit } from "../api/progress.ts";
import type { Blocker, Revisions } from "../api/rollout.ts";
import { formatRevisions } from "../api/rollout.ts";
import { isApplication } from "../handover/member.ts";
import { formatMessage } from "../status/wording.ts";
import { findDependencyErrors, findParentKey, type RolloutNode } from "./graph.ts";
import { toRolloutMember } from "./member.ts";
import { findStallCause } from "./stall.ts";
import { formatParent, isTerminatingOrObsolete, type RolloutView } from "./view.ts";

/** How many Applications of a chain a status names, and how much of its cause it quotes. */
const MAX_VIA = 4;
const MAX_CAUSE_LENGTH = 1500;

/** An Application that must pass a revision first. */
export interface Upstream {
  readonly node: RolloutNode;
  readonly reason: "DependsOn" | "Wave" | "Step";
}

/** Those that it waits for, in the order in which they pass. */
export function listUpstreams(node: RolloutNode, view: RolloutView): Upstream[] {
  const named = node.dependsOn.flatMap((key) => view.graph.get(key) ?? []);
  const earlier = view.graph.listEarlier(node).filter((each) => !isTerminatingOrObsolete(each, view));
  const reason = node.stage?.type ?? "Wave";
  // Argo CD does not wait between waves, so a repository may have a CRD in a later wave than its first use.
  const isNeededFirst =
    reason === "Wave" &&
    earlier.some(({ application }) => toRolloutMember(application).state?.needs?.includes(node.key));
  return [
    ...(isNeededFirst ? [] : earlier).map((each): Upstream => ({ node: each, reason })),
    ...named.map((each): Upstream => ({ node: each, reason: "DependsOn" })),
  ];
}

/** The Application at the gate, and one of the revisions that it has seen. */
interface Candidate {
  readonly node: RolloutNode;
  /** The revision of each of its branches. */
  readonly revisions: ReadonlyMap<string, string | undefined>;
  readonly isLatest: boolean;
  readonly view: RolloutView;
}

/** A branch or a tag that an upstream has failed at and been moved off, and which the candidate is of. */
function findAbandoned(application: Application, { revisions, view }: Candidate): SourceCommit | undefined {
  const { state, commits } = toRolloutMember(application);
  const wanted = new Set([...revisions.values()].filter((each) => !state?.passed?.revisions.includes(each ?? "")));
  const left = state?.failedAt?.filter((old) => !commits.some((each) => isSameBranch(each, old)));
  return left?.find((each) => [each.id, view.resolve(each)].some((id) => id && wanted.has(id)));
}

/**
 * Whether an upstream has passed the candidate: the same revision of each branch that both follow, and the latest of
 * any other. It must also be ready right now. Only a step counts as passed while a newer revision is being tried in it.
 */
function hasPassed({ node: { application }, reason }: Upstream, candidate: Candidate): boolean {
  const { revisions, isLatest, view } = candidate;
  const { state, branches, latest, commits, isBusy } = toRolloutMember(application);
  if (!state?.passed || application.metadata.deletionTimestamp) return false;
  const isReady = state.passed.isCurrent && !isBusy && !view.isSkipped(application);
  if (!isReady && (reason !== "Step" || isLatest || !branches.some((each) => revisions.has(each)))) return false;
  const passed = state.passed.revisions;
  if (branches.some((each, index) => (revisions.get(each) ?? latest[index]) !== passed[index])) return false;
  if (branches.every((each) => revisions.has(each))) return true;
  return !view.isBehind(application, commits) && !findAbandoned(application, candidate);
}

/** Whether its status is of the candidate, so that what it says of a failure holds. */
function hasSeen({ application }: RolloutNode, { revisions, view }: Candidate): boolean {
  const { branches, latest, commits } = toRolloutMember(application);
  const isSame = branches.every(
    (each, index) => !latest[index] || (revisions.get(each) ?? latest[index]) === latest[index],
  );
  return isSame && !view.isBehind(application, commits);
}

function formatUpstream({ node: { key, stage }, reason }: Upstream): string {
  return `Application ${key}${reason === "DependsOn" ? "" : ` of ${reason.toLowerCase()} ${stage?.number}`}`;
}

function findStall({ application }: RolloutNode): Pick<Blocker, "state" | "cause"> | undefined {
  return toRolloutMember(application).state?.held ?? findStallCause(application);
}

/** The wait for another Application, with the root cause if the chain that starts there does not move. */
export function describeWait(node: RolloutNode, upstream: Upstream, view: RolloutView, isUpToDate = true): Blocker {
  const { key, application } = upstream.node;
  const wait = { reason: upstream.reason, application: key, awaited: formatUpstream(upstream) };
  if (view.isSkipped(application)) {
    return { ...wait, state: "suspended", cause: `${ANNOTATIONS.skipReconcile} is set for Application ${key}.` };
  }
  const { held, soaksUntil } = (isUpToDate && toRolloutMember(application).state) || {};
  const stall = isUpToDate ? findStall(upstream.node) : undefined;
  if (!stall || stall.state === "waiting") {
    const soak = soaksUntil ? ` to stay Healthy until ${formatTimestamp(soaksUntil)}` : "";
    return { ...wait, state: "waiting", awaited: `${wait.awaited}${soak}` };
  }
  const { state, cause } = stall;
  if (!view.isSameTenant(node.application, application))
    return { ...wait, state, cause: `The status of ${key} says why it is held up.` };
  const via = held?.application ? [held.application, ...(held.via ?? [])].slice(0, MAX_VIA) : undefined;
  return { ...wait, state, via, cause: cause && formatMessage(cause, MAX_CAUSE_LENGTH) };
}

/** The wait for an upstream that has failed or, if none has, for one that needs a person, or else for the last. */
function findUpstreamBlocker(upstreams: readonly Upstream[], candidate: Candidate): Blocker | undefined {
  const { node, view } = candidate;
  const pending = upstreams.filter((each) => !hasPassed(each, candidate));
  const findIn = (state: Blocker["state"]): Upstream | undefined =>
    pending.find((each) => findStall(each.node)?.state === state && hasSeen(each.node, candidate));
  // The last is the likeliest to pass last, so that the status seldom has to name another.
  const chosen = findIn("failing") ?? findIn("suspended") ?? pending.at(-1);
  if (!chosen) return undefined;
  const wait = describeWait(node, chosen, view, hasSeen(chosen.node, candidate));
  const abandoned = wait.state === "waiting" ? findAbandoned(chosen.node.application, candidate) : undefined;
  if (!abandoned) return wait;
  const place = `${formatRevisions([abandoned.id ?? ""])} of ${abandoned.revision}`;
  const remedy = "Have it follow that again once it is mended, or use fairlead app sync --force";
  return {
    ...wait,
    state: "failing",
    cause: `Application ${chosen.node.key} failed at ${place}, and has been moved off it. ${remedy}.`,
  };
}

type Child = Pick<RolloutNode, "key" | "parent" | "stage">;

/**
 * What keeps the parent of an Application, or one above it, from having written all that the latest commit changes in
 * its spec. Until then it may pass that commit with a spec that is about to go. `checked` has the parents that are done.
 */
function findParentBlocker(child: Child, candidate: Candidate, checked: Set<string>): Blocker | undefined {
  const { view, node } = candidate;
  const parent = view.findParent(child.parent);
  if (!parent || !child.parent || (checked.has(child.parent) && !parent.outOfSyncChildren.has(child.key)))
    return undefined;
  const { object } = parent;
  const key = formatApp(object.metadata);
  const wait = { reason: "Parent", awaited: `${formatParent(child.parent)} to update its Applications` } as const;
  checked.add(child.parent);
  if (isApplication(object) && view.isSkipped(object)) return undefined;
  if (isApplication(object) && parent.outOfSyncChildren.has(child.key)) {
    const stall = view.isSameTenant(node.application, object) ? findStallCause(object) : undefined;
    return { ...wait, application: key, state: "waiting", ...stall };
  }
  if (!parent.isObserved || view.isBehind(object, parent.commits)) return { ...wait, state: "waiting" };
  // A step whose Applications could not be made must not pass for an empty one.
  if (parent.error && child.stage)
    return { ...wait, state: "failing", cause: formatMessage(parent.error, MAX_CAUSE_LENGTH) };
  const above = findParentKey(object);
  return above && !checked.has(above) ? findParentBlocker({ key, parent: above }, candidate, checked) : undefined;
}

function findBlocker(upstreams: readonly Upstream[], candidate: Candidate): Blocker | undefined {
  const { node } = candidate;
  const checked = new Set<string>();
  const isLaterStep = node.stage?.type === "Step" && node.stage.number > 1;
  // A parent comes first, as its commit may be what mends a failure.
  for (const child of [...upstreams.map((each) => each.node), ...(isLaterStep ? [node] : [])]) {
    const blocker = findParentBlocker(child, candidate, checked);
    if (blocker) return blocker;
  }
  return findUpstreamBlocker(upstreams, candidate);
}

export interface OrderVerdict {
  /** The newest revisions that it may take. */
  readonly allowed?: Revisions;
  /** What keeps it from the latest. */
  readonly blocker?: Blocker;
  /** The Applications whose next change may change the verdict, by key. */
  readonly awaited: readonly string[];
}

/** Chooses among the revisions that an Application has seen, of which the last is the latest. */
export function checkOrder(node: RolloutNode, seen: readonly Revisions[], view: RolloutView): OrderVerdict {
  const errors = Object.values(findDependencyErrors(node, view.graph)).filter(Boolean);
  if (errors.length > 0) {
    const cause = `The dependencies of Application ${node.key} are wrong. ${errors.join(" ")}`;
    const blocker = { state: "failing", reason: "InvalidDependency", awaited: "its dependencies", cause } as const;
    return { blocker, awaited: [] };
  }
  const upstreams = listUpstreams(node, view);
  const { branches } = toRolloutMember(node.application);
  const toCandidate = (revisions: Revisions): Candidate => ({
    node,
    view,
    revisions: new Map(branches.map((each, index) => [each, revisions[index]])),
    isLatest: revisions === seen.at(-1),
  });
  const latest = seen.at(-1) ?? [];
  const blocker = findBlocker(upstreams, toCandidate(latest));
  if (!blocker) return { allowed: latest, awaited: [] };
  const awaited = [...node.dependsOn, ...(blocker.application ? [blocker.application] : [])];
  for (const revisions of seen.slice(0, -1).reverse()) {
    const candidate = toCandidate(revisions);
    const pending = upstreams.findLast((each) => !hasPassed(each, candidate));
    if (!pending) return { allowed: revisions, blocker, awaited };
    awaited.push(pending.node.key);
  }
  return { blocker, awaited };
}
