/** Finds the cycles in which one of Argo CD's own syncs is caught. */

import { formatRef, makeRef, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { getFields, getIn, getList, getText, getTexts, toJson } from "../../core/json.ts";
import { CLAIM, findPodTemplatePath, getPodLabels, LEASE, ROLE } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { findReferences } from "../../core/references.ts";
import type { Stage } from "../../core/stage.ts";
import { findObject, formatSelector, matchesSelector } from "../../core/view.ts";
import { flattenVerdict, type Verdict } from "../../health/verdict.ts";
import { HOOK, WAVE } from "../../plan/desired/annotations.ts";
import {
  type ArgoAppState,
  type ArgoResource,
  describeWait,
  findHeldBehind,
  formatWithStage,
  isBlocking,
  isPodOwner,
} from "./resources.ts";

/** A cycle in which another tool's deploy is caught. */
export interface ForeignDeadlock {
  /** The cycle's lines. Each says what one object waits for, and the last leads back to the first. */
  readonly cycle: readonly string[];
  /** The one link that the cluster cannot show. Without it, every link is seen. */
  readonly assumes?: string;
  /** The smallest change that breaks the cycle. */
  readonly fix: string;
}

/** The verdicts on the objects that this one needs, and that are absent or lack a key. */
export function findMissingCauses(verdict: Verdict): Verdict[] {
  return flattenVerdict(verdict)
    .slice(1)
    .filter(({ reason, waitsOn }) => !waitsOn && (reason === "ObjectMissing" || reason === "KeyMissing"));
}

const UNSEEN = "Argo CD does not show a manifest before it applies it";
const NO_ACCOUNT = /serviceaccount "([^"]+)" not found/;
const WEBHOOK_CALL = /failed calling webhook "([^"]+)".*?https:\/\/([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b/s;

const isAbsent = ({ live, verdict }: ArgoResource): boolean => !live && verdict.reason === "ObjectMissing";

function formatAlternatives(members: readonly ArgoResource[], { home }: ArgoAppState): string {
  return members.map(({ ref }) => formatRef(ref, home)).join(" or ");
}

function adviseStage(names: string, from: Stage, to: Stage): string {
  const wave = `${WAVE}: "${to.wave}"`;
  if (from.phase === to.phase) return `set ${wave} on ${names}`;
  if (to.phase === "Sync") return `remove the hook annotation from ${names}, and set ${wave}`;
  return `set ${HOOK}: ${to.phase} and ${wave} on ${names}`;
}

function hasReferenceTo(live: KubeObject | undefined, ref: ObjectRef): boolean {
  return live !== undefined && findReferences(live).some(({ to }) => toKey(to) === toKey(ref));
}

/** Finds a claim whose first consumer is in a later wave. Argo CD calls it Progressing until a pod uses it. */
function findClaimDeadlock(claim: ArgoResource, app: ArgoAppState): ForeignDeadlock[] {
  const { ref, verdict } = claim;
  if (toKindKey(ref) !== CLAIM || verdict.reason !== "WaitForFirstConsumer") return [];
  // A consumer that exists is held up by something else, and one that cannot be read may exist.
  const pods = app.view.find({ kind: "Pod", namespace: ref.namespace, fieldHint: "status.phase=Pending" });
  if (!pods || pods.some((pod) => hasReferenceTo(pod, ref))) return [];
  const workloads = app.members.filter((each) => isPodOwner(each) && each.ref.namespace === ref.namespace);
  const later = findHeldBehind(claim, app).filter((each) => workloads.includes(each));
  if (workloads.some((each) => !later.includes(each) && hasReferenceTo(each.live, ref))) return [];

  const seen = later.filter(({ live }) => hasReferenceTo(live, ref));
  const suspects = seen.length > 0 ? seen.slice(0, 1) : later;
  const [first] = suspects;
  if (!first) return [];
  const name = formatRef(ref, app.home);
  const isOneStage = suspects.every(({ stage }) => toJson(stage) === toJson(first.stage));
  const held = suspects.map((each) => formatWithStage(each, app)).join(" or ");
  const cycle = [
    `${formatWithStage(claim, app)} is Pending until a pod uses it (WaitForFirstConsumer)`,
    `that pod would come from ${held}`,
    describeWait(first, claim, app),
  ];
  const assumes = `${formatAlternatives(suspects, app)} mounts the claim: ${UNSEEN}`;
  const fix = isOneStage
    ? adviseStage(name, claim.stage, first.stage)
    : `give ${name} the ${WAVE} of the first workload that mounts it`;
  return [{ cycle, ...(seen.length === 0 && { assumes }), fix }];
}

type MissingPrerequisite = { readonly ref: ObjectRef; readonly problem: string; readonly assumes?: string };

function findMissingPrerequisites({ ref, verdict, attempt, live }: ArgoResource): MissingPrerequisite[] {
  const lacks: MissingPrerequisite[] = findMissingCauses(verdict).map(({ subject, reason, message }) =>
    reason === "KeyMissing"
      ? { ref: subject, problem: message, assumes: `the new ${formatRef(subject)} has that key: ${UNSEEN}` }
      : { ref: subject, problem: "does not exist" },
  );
  // A bare pod with no account is refused, so only the operation knows of it.
  const account = attempt?.outcome === "refused" && NO_ACCOUNT.exec(attempt.message)?.[1];
  if (account) lacks.push({ ref: makeRef("ServiceAccount", account, ref.namespace), problem: "does not exist" });
  if (live && verdict.reason === "ImagePullDenied") {
    for (const { to } of findReferences(live).filter(({ verb }) => verb === "pulls with")) {
      lacks.push({ ref: to, problem: "does not exist", assumes: `the registry accepts ${formatRef(to)}` });
    }
  }
  return lacks;
}

function findPrerequisiteDeadlocks(blocker: ArgoResource, app: ArgoAppState): ForeignDeadlock[] {
  const later = new Map(findHeldBehind(blocker, app).map((each) => [toKey(each.ref), each]));
  return findMissingPrerequisites(blocker).flatMap(({ ref, problem, assumes }) => {
    const provider = later.get(toKey(ref));
    if (!provider || (problem === "does not exist" && !isAbsent(provider))) return [];
    const name = formatRef(ref, app.home);
    // As a hook, a claim would be deleted with its data in every sync.
    const movesBlocker = toKindKey(ref) === CLAIM && blocker.hook && provider.stage.phase !== blocker.stage.phase;
    return {
      cycle: [`${formatWithStage(blocker, app)} needs ${name}, which ${problem}`, describeWait(provider, blocker, app)],
      ...(assumes && { assumes }),
      // The same wave will do, and a claim that waits for its consumer must not come earlier.
      fix: movesBlocker
        ? `set ${HOOK}: ${provider.stage.phase} and ${WAVE}: "${provider.stage.wave}" on ${formatRef(blocker.ref, app.home)}`
        : adviseStage(name, provider.stage, blocker.stage),
    };
  });
}

/** The held objects without which nothing answers behind a Service, and whether that is seen. */
function findHeldBackend(service: ObjectRef, blocker: ArgoResource, app: ArgoAppState) {
  const later = findHeldBehind(blocker, app).filter(({ ref }) => ref.namespace === service.namespace);
  const live = findObject(app.view, service);
  if (live === "absent") return { parts: later.filter(({ ref }) => toKey(ref) === toKey(service)), isSeen: true };
  const selector = { matchLabels: getFields(live, "spec", "selector") };
  const labelHint = formatSelector(selector);
  const pods = labelHint ? app.view.find({ kind: "Pod", namespace: service.namespace, labelHint }) : undefined;
  if (!pods || pods.some(({ metadata }) => matchesSelector(selector, metadata.labels)))
    return { parts: [], isSeen: true };

  const serves = ({ ref, live: workload }: ArgoResource): boolean => {
    const labels = workload && getPodLabels(workload);
    return ref.namespace === service.namespace && labels !== undefined && matchesSelector(selector, labels);
  };
  const known = app.members.find(serves);
  if (known) return { parts: later.includes(known) ? [known] : [], isSeen: true };
  const suspects = later.filter((each) => isPodOwner(each) && isAbsent(each) && each.ref.group !== "batch");
  const namesakes = suspects.filter(({ ref }) => ref.name === service.name);
  return { parts: namesakes.length > 0 ? namesakes : suspects, isSeen: false };
}

/** Finds a webhook whose backend comes after what it refuses. Only one that fails closed has its calls reported. */
function findWebhookDeadlock(blocker: ArgoResource, app: ArgoAppState): ForeignDeadlock[] {
  const said = flattenVerdict(blocker.verdict).flatMap(({ evidence = [] }) => evidence);
  const [, webhook, name, namespace] = said.map((text) => WEBHOOK_CALL.exec(text)).find(Boolean) ?? [];
  if (!webhook || !name) return [];
  const service = makeRef("Service", name, namespace);
  const { parts, isSeen } = findHeldBackend(service, blocker, app);
  const [first] = parts;
  if (!first) return [];

  const configuration = app.members.find(({ live }) =>
    getList(live, "webhooks").some((each) => getText(each, "name") === webhook),
  );
  const isConfiguredFirst = configuration?.stage.phase === blocker.stage.phase;
  const wave = Math.min(blocker.stage.wave, isConfiguredFirst ? configuration.stage.wave : blocker.stage.wave) - 1;
  const names = formatAlternatives(parts, app);
  const serviceName = formatRef(service, app.home);
  const lacksService = first.ref.kind === "Service";
  const cycle = [
    `${formatWithStage(blocker, app)} is refused while the webhook ${webhook} does not answer`,
    `the webhook calls ${serviceName}, which ${lacksService ? "does not exist" : "has no pods"}`,
    describeWait(first, blocker, app),
  ];
  const assumes = `${names} runs the pods behind ${serviceName}: ${UNSEEN}`;
  const toMove = lacksService ? `${names} and the workload behind it` : names;
  return [{ cycle, ...(!isSeen && { assumes }), fix: adviseStage(toMove, first.stage, { ...blocker.stage, wave }) }];
}

/** How a workload's manifests tie it to a Lease, if they do. */
function describeLeaseUse(lease: ObjectRef, workload: KubeObject, { members }: ArgoAppState): string | undefined {
  const pod = getIn(workload, ...(findPodTemplatePath(workload) ?? []), "spec");
  const words = getList(pod, "containers").flatMap((container) => [
    ...["command", "args"].flatMap((field) => getTexts(container, field)),
    ...getList(container, "env").flatMap((variable) => getText(variable, "value") ?? []),
  ]);
  if (words.some((text) => text.split(/[\s=/]/).includes(lease.name))) return "its container is given that name";

  const account = getText(pod, "serviceAccountName") ?? "default";
  const neighbours = members.filter(({ ref }) => ref.namespace === lease.namespace);
  const bound = neighbours
    .filter(({ live }) => getList(live, "subjects").some((subject) => getText(subject, "name") === account))
    .map(({ live }) => getText(live, "roleRef", "name"));
  const namesLease = (rule: unknown): boolean =>
    getTexts(rule, "resources").includes("leases") && getTexts(rule, "resourceNames").includes(lease.name);
  const role = neighbours.find(
    ({ ref, live }) => toKindKey(ref) === ROLE && bound.includes(ref.name) && getList(live, "rules").some(namesLease),
  );
  return role && `${formatRef(role.ref)} lets it use that one by name`;
}

/** Finds the Leases that a workload needs and may not create. No setting lifts Argo CD's exclusion of Leases. */
function findLeaseDeadlocks({ ref, live, verdict }: ArgoResource, app: ArgoAppState): ForeignDeadlock[] {
  if (!live || !["NotReady", "CrashLoopBackOff", "Restarted"].includes(verdict.reason)) return [];
  const workload = formatRef(ref, app.home);
  return app.excluded.flatMap((lease) => {
    const tie = toKindKey(lease) === LEASE && lease.namespace === ref.namespace && describeLeaseUse(lease, live, app);
    if (!tie) return [];
    const name = formatRef(lease, app.home);
    return {
      cycle: [
        `the Application is not healthy until ${workload} is ready`,
        `${workload} uses ${name}, which does not exist`,
        `${name} is in the Application, and Argo CD never applies a Lease`,
      ],
      assumes: `${workload} cannot get ready without the Lease: ${tie}`,
      fix: `create ${name} outside Argo CD, or let ${workload} create it`,
    };
  });
}

/** The cycles that keep an Application's sync from ever ending well. */
export function findArgoDeadlocks(app: ArgoAppState): ForeignDeadlock[] {
  const finders = [findClaimDeadlock, findPrerequisiteDeadlocks, findWebhookDeadlock];
  const found = [
    ...app.members.filter(isBlocking).flatMap((blocker) => finders.flatMap((find) => find(blocker, app))),
    ...app.members.flatMap((member) => findLeaseDeadlocks(member, app)),
  ];
  return found.filter(({ fix }, index) => found.findIndex((other) => other.fix === fix) === index);
}
