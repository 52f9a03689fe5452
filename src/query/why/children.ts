/** Follows a parent Application or a set into the children that are in trouble, down to their root causes. */

import { APPLICATION_SETS, APPLICATIONS } from "../../argo/api/names.ts";
import { parseRolloutState } from "../../argo/api/rollout.ts";
import { isApplication } from "../../argo/handover/member.ts";
import { findReportedCause, getReportedHealth } from "../../argo/status/summary.ts";
import { assessOwnState } from "../../argo/wait/assess.ts";
import { type TreeNode, type TreeObject, toTreeRef } from "../../argo/wait/tree.ts";
import { groupBy } from "../../core/collections.ts";
import { truncateList } from "../../core/errors.ts";
import { type ObjectRef, toKey } from "../../core/identity.ts";
import { findRootCause, type State, type Verdict, WORST_FIRST } from "../../health/verdict.ts";
import { hasStatus } from "../../kube/errors.ts";
import { withoutCredentials } from "../../source/url.ts";
import { readTree } from "../application-store.ts";
import { toApplication } from "../applications.ts";
import { explainApplication } from "./application.ts";
import { type Diagnosis, type ExplainRequest, toExplanation } from "./explanation.ts";

/** How many children have their objects read. The rest are explained by their statuses. */
const MAX_INSPECTED = 10;
/** How many causes a verdict on a child shows. */
const MAX_CAUSES = 5;

const toObjectRef = ({ ref }: Pick<TreeNode, "ref">): ObjectRef => ({ group: APPLICATIONS.group, ...ref });
const worstFirst = (a: Verdict, b: Verdict): number => WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state);

/** How bad an object's own status is. Undefined if it has no trouble, which being only OutOfSync is not. */
function findReportedState(object: TreeObject): State | undefined {
  const { state, isCurrent } = assessOwnState(object);
  if (object.metadata.deletionTimestamp) return "progressing";
  if (state === "succeeded") return undefined;
  // One that another holds is an effect, and must not crowd out the cause.
  if (isApplication(object) && parseRolloutState(object)?.held?.application) return "progressing";
  if (state !== "waiting") return state === "suspended" ? state : "stalled";
  if (!isApplication(object) || !isCurrent || object.operation) return "progressing";
  const { status } = getReportedHealth(object);
  const hasError = object.status?.conditions?.some(({ type }) => type?.endsWith("Error"));
  if (hasError || status === "Degraded" || status === "Missing") return "stalled";
  return status === "Healthy" ? undefined : "progressing";
}

/** A verdict from the status alone. */
function judgeByStatus(object: TreeObject, state: State): Verdict {
  const own = assessOwnState(object);
  const cause = own.cause ?? (isApplication(object) ? findReportedCause(object) : undefined);
  const waiting = object.metadata.deletionTimestamp
    ? "is being deleted"
    : `is waiting for ${own.summary}`.replace("for it to", "to");
  return {
    state,
    reason: state === "stalled" ? "Degraded" : state === "suspended" ? "Paused" : "Reconciling",
    subject: toObjectRef({ ref: toTreeRef(object) }),
    message: own.state === "waiting" || object.metadata.deletionTimestamp ? waiting : own.summary,
    ...(cause && { evidence: [withoutCredentials(cause)] }),
  };
}

/** A verdict that waits on these too. It is as bad as the worst of them, and has the reason of that one's root cause. */
export function withCauses(verdict: Verdict, more: readonly Verdict[]): Verdict {
  const causes = [...more, ...(verdict.waitsOn ?? [])].toSorted(worstFirst);
  const alike = groupBy(causes, (each) => `${each.state} ${each.subject.kind} ${findRootCause(each).message}`);
  const shown =
    causes.length <= MAX_CAUSES
      ? causes
      : [...alike.values()].map(([first, ...rest]) => ({ ...first, alike: rest.length }));
  const [worst] = shown;
  if (!worst) return verdict;
  const lead = worstFirst(worst, verdict) <= 0 ? worst : verdict;
  return { ...verdict, state: lead.state, reason: lead.reason, waitsOn: shown };
}

/** Adds what an Application's own objects say. Their chains take the place of the status's summary of them. */
async function inspectChild(reported: Verdict, request: ExplainRequest): Promise<Verdict> {
  const { name, namespace = request.namespace } = reported.subject;
  const diagnosis = await explainApplication({ ...request, name, namespace, manifests: undefined }).catch(
    (error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
    },
  );
  if (!diagnosis) return reported;
  const { objects, deadlocks, notes, destination } = toExplanation(diagnosis);
  const causes = objects.flatMap(({ held, verdict }) => (held || verdict.state === "ready" ? [] : verdict));
  const [deadlock] = deadlocks;
  if (deadlock) {
    const { cycle, assumes, fix } = deadlock;
    const evidence = [...cycle, ...(assumes ? [`This assumes that ${assumes}.`] : [])];
    const [state, message] = assumes
      ? (["stalled", "is probably deadlocked"] as const)
      : (["failed", "is deadlocked"] as const);
    return withCauses({ ...reported, state, message, evidence, remedy: fix }, causes);
  }
  const remedy = notes.find((note) => note.remedy && (note.problem || destination?.cluster))?.remedy;
  const verdict = { ...reported, ...(remedy && { remedy }) };
  // A source that cannot be compared is a cause of its own, whatever the objects say.
  const errors = diagnosis.notes.filter(({ problem, isAboutLastSync }) => problem && !isAboutLastSync);
  const isExplained = causes.some((each) => worstFirst(each, reported) <= 0 && each.reason !== "Forbidden");
  const evidence = isExplained ? errors.map(({ message }) => message) : reported.evidence;
  return withCauses({ ...verdict, evidence: evidence?.length ? evidence : undefined }, causes);
}

/** The verdict on an Application that another waits for. Undefined if it has no trouble. */
export async function judgeApplication(object: TreeObject, request: ExplainRequest): Promise<Verdict | undefined> {
  const state = findReportedState(object);
  return state && inspectChild(judgeByStatus(object, state), request);
}

/** The verdicts on the nodes that have trouble of their own. */
async function judgeTroubled(nodes: readonly TreeNode[], request: ExplainRequest): Promise<Map<string, Verdict>> {
  const reported = nodes.flatMap((node) => {
    const state = node.parent && node.object && findReportedState(node.object);
    return state && node.object ? judgeByStatus(node.object, state) : [];
  });
  const applications = reported.filter(({ subject }) => subject.kind === APPLICATIONS.kind).toSorted(worstFirst);
  const inspected = await Promise.all(applications.slice(0, MAX_INSPECTED).map((each) => inspectChild(each, request)));
  return new Map([...reported, ...inspected].map((verdict) => [toKey(verdict.subject), verdict]));
}

/** The verdicts on a node's children that are in trouble, or have trouble below them. */
function chainChildren(
  parent: TreeNode,
  children: ReadonlyMap<TreeNode, TreeNode[]>,
  own: ReadonlyMap<string, Verdict>,
): Verdict[] {
  return (children.get(parent) ?? []).flatMap((node) => {
    const subject = toObjectRef(node);
    const [verdict, below] = [own.get(toKey(subject)), chainChildren(node, children, own)];
    if (below.length === 0) return verdict ?? [];
    return withCauses(withoutCauses(verdict ?? toRelay(subject), below), below);
  });
}

/** The verdict on a child that has no trouble. */
export function toHealthyVerdict(subject: ObjectRef): Verdict {
  return { state: "ready", reason: "Ready", subject, message: "is Healthy" };
}

function toRelay(subject: ObjectRef): Verdict {
  const message =
    subject.kind === APPLICATIONS.kind ? "has a child that is not ready" : "has an Application that is not ready";
  return { state: "ready", reason: "Ready", subject, message };
}

/** A verdict without what it says of these subjects, for which there are better verdicts. */
function withoutCauses(verdict: Verdict, better: readonly Verdict[]): Verdict {
  const keys = new Set(better.map(({ subject }) => toKey(subject)));
  return { ...verdict, waitsOn: verdict.waitsOn?.filter(({ subject }) => !keys.has(toKey(subject))) };
}

/** The Application or set that was diagnosed, if it may have children. */
async function readParent({ type, name, namespace, objects }: Diagnosis, { cluster, signal }: ExplainRequest) {
  const isArgo = ({ ref }: Diagnosis["objects"][number], kind: string) =>
    ref.group === APPLICATIONS.group && ref.kind === kind;
  const isSet = type === "object" && objects.some((each) => isArgo(each, APPLICATION_SETS.kind));
  const isParent =
    type === "application" &&
    objects.some((each) => isArgo(each, APPLICATIONS.kind) || isArgo(each, APPLICATION_SETS.kind));
  if (!isSet && !isParent) return undefined;
  const found = await cluster.get({ api: isSet ? APPLICATION_SETS : APPLICATIONS, name, namespace }, { signal });
  return found && toApplication(found);
}

/** The verdicts on the children of an Application or a set that are in trouble, by their keys, with what is below it. */
export async function judgeChildren(parent: TreeObject, request: ExplainRequest) {
  const tree = await readTree(request.cluster, parent, request.signal);
  const [root] = tree.nodes;
  const children = groupBy(tree.nodes, (node) => node.parent);
  const chains = root ? chainChildren(root, children, await judgeTroubled(tree.nodes, request)) : [];
  const verdicts = new Map(chains.map((verdict) => [toKey(verdict.subject), verdict]));
  return { tree, verdicts, children: (root && children.get(root)) ?? [] };
}

/** Gives each child that is in trouble a verdict that leads to its root cause. Any other diagnosis stays as it is. */
export async function followChildren(diagnosis: Diagnosis, request: ExplainRequest): Promise<Diagnosis> {
  const parent = await readParent(diagnosis, request);
  if (!parent) return diagnosis;
  const { tree, verdicts: byKey, children } = await judgeChildren(parent, request);
  const chains = [...byKey.values()];
  const unread =
    tree.forbidden.length > 0 ? [`This user may not read ${truncateList(tree.forbidden).join(", ")}.`] : [];
  const notes = [
    ...diagnosis.notes,
    ...[...unread, ...tree.notes].map((message) => ({ problem: false, message: withoutCredentials(message) })),
  ];

  if (diagnosis.type === "application") {
    const objects = diagnosis.objects.map((each) => {
      const chain = byKey.get(toKey(each.ref));
      // That the parent could not apply it comes before how its old version is doing.
      const isRefused = each.verdict.reason === "Rejected" || each.verdict.reason === "WebhookUnreachable";
      return chain && !isRefused ? { ...each, verdict: chain } : each;
    });
    return { ...diagnosis, objects, notes };
  }
  const ready = children
    .map(toObjectRef)
    .filter((ref) => !byKey.has(toKey(ref)))
    .map((ref) => ({ ref, hook: false, held: false, verdict: toHealthyVerdict(ref) }));
  const own = diagnosis.objects.map((each) => {
    const isRelay = each.verdict.state === "ready" && chains.length > 0;
    return { ...each, verdict: withCauses(isRelay ? toRelay(each.ref) : each.verdict, chains) };
  });
  return { ...diagnosis, objects: [...own, ...ready], notes };
}
