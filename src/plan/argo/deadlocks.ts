import { formatRef, keyOf, kindKey, type ObjectRef, refTo } from "../../resource/identity.ts";
import { at, fieldsAt, listAt, textAt, textsAt, toJson } from "../../resource/json.ts";
import { CLAIM, LEASE, podLabelsOf, podTemplatePath, ROLE } from "../../resource/kinds.ts";
import type { KubeObject } from "../../resource/object.ts";
import { referencesOf } from "../../resource/references.ts";
import { formatSelector, selects } from "../../resource/selector.ts";
import type { Stage } from "../../resource/stage.ts";
import { lookUp } from "../../resource/view.ts";
import { HOOK, WAVE } from "../placement.ts";
import { chainOf, lacksOf, type Stuck } from "../stuck.ts";
import { heldBehind, isBlocking, type Member, placed, runsPods, type Scene, waitsBehind } from "./member.ts";

const UNSEEN = "Argo CD does not show a manifest before it applies it";
const NO_ACCOUNT = /serviceaccount "([^"]+)" not found/;
const WEBHOOK_CALL = /failed calling webhook "([^"]+)".*?https:\/\/([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b/s;

const isAbsent = ({ live, verdict }: Member): boolean => !live && verdict.reason === "ObjectMissing";

function namesOf(members: readonly Member[], { home }: Scene, joint: string): string {
  return members.map(({ ref }) => formatRef(ref, home)).join(` ${joint} `);
}

function move(names: string, from: Stage, to: Stage): string {
  const wave = `${WAVE}: "${to.wave}"`;
  if (from.phase === to.phase) return `set ${wave} on ${names}`;
  if (to.phase === "Sync") return `remove the hook annotation from ${names}, and set ${wave}`;
  return `set ${HOOK}: ${to.phase} and ${wave} on ${names}`;
}

function mentions(live: KubeObject | undefined, ref: ObjectRef): boolean {
  return live !== undefined && referencesOf(live).some(({ to }) => keyOf(to) === keyOf(ref));
}

/** Argo CD calls a Pending claim Progressing, and this one stays Pending until a pod uses it. */
function claimBeforeConsumer(claim: Member, scene: Scene): Stuck[] {
  const { ref, verdict } = claim;
  if (kindKey(ref) !== CLAIM || verdict.reason !== "WaitForFirstConsumer") return [];
  // A consumer that exists is held up by something else, and one that cannot be read may exist.
  const pods = scene.view.find({ kind: "Pod", namespace: ref.namespace, fieldHint: "status.phase=Pending" });
  if (!pods || pods.some((pod) => mentions(pod, ref))) return [];
  const workloads = scene.members.filter((each) => runsPods(each) && each.ref.namespace === ref.namespace);
  const later = heldBehind(claim, scene).filter((each) => workloads.includes(each));
  if (workloads.some((each) => !later.includes(each) && mentions(each.live, ref))) return [];

  const seen = later.filter(({ live }) => mentions(live, ref));
  const suspects = seen.length > 0 ? seen.slice(0, 1) : later;
  const [first] = suspects;
  if (!first) return [];
  const name = formatRef(ref, scene.home);
  const isOneStage = suspects.every(({ stage }) => toJson(stage) === toJson(first.stage));
  const held = suspects.map((each) => placed(each, scene)).join(" or ");
  return [
    {
      cycle: [
        `${placed(claim, scene)} is Pending until a pod uses it (WaitForFirstConsumer)`,
        `that pod would come from ${held}`,
        waitsBehind(first, claim, scene),
      ],
      ...(seen.length === 0 && { assumes: `${namesOf(suspects, scene, "or")} mounts the claim: ${UNSEEN}` }),
      fix: isOneStage
        ? move(name, claim.stage, first.stage)
        : `give ${name} the ${WAVE} of the first workload that mounts it`,
    },
  ];
}

interface Lack {
  readonly ref: ObjectRef;
  readonly problem: string;
  readonly assumes?: string;
}

function lacksOfMember({ ref, verdict, attempt, live }: Member): Lack[] {
  const lacks: Lack[] = lacksOf(verdict).map(({ subject, reason, message }) =>
    reason === "KeyMissing"
      ? { ref: subject, problem: message, assumes: `the new ${formatRef(subject)} has that key: ${UNSEEN}` }
      : { ref: subject, problem: "does not exist" },
  );
  // A bare pod with no account is refused, so only the operation knows of it.
  const account = attempt?.outcome === "refused" && NO_ACCOUNT.exec(attempt.message)?.[1];
  if (account) lacks.push({ ref: refTo("ServiceAccount", account, ref.namespace), problem: "does not exist" });
  if (live && verdict.reason === "ImagePullDenied") {
    for (const { to } of referencesOf(live).filter(({ verb }) => verb === "pulls with")) {
      lacks.push({ ref: to, problem: "does not exist", assumes: `the registry accepts ${formatRef(to)}` });
    }
  }
  return lacks;
}

function prerequisiteTooLate(blocker: Member, scene: Scene): Stuck[] {
  const later = new Map(heldBehind(blocker, scene).map((each) => [keyOf(each.ref), each]));
  return lacksOfMember(blocker).flatMap(({ ref, problem, assumes }) => {
    const provider = later.get(keyOf(ref));
    if (!provider || (problem === "does not exist" && !isAbsent(provider))) return [];
    const name = formatRef(ref, scene.home);
    // As a hook, a claim would be deleted with its data in every sync.
    const movesBlocker = kindKey(ref) === CLAIM && blocker.hook && provider.stage.phase !== blocker.stage.phase;
    return {
      cycle: [`${placed(blocker, scene)} needs ${name}, which ${problem}`, waitsBehind(provider, blocker, scene)],
      ...(assumes && { assumes }),
      // The same wave will do, and a claim that waits for its consumer must not come earlier.
      fix: movesBlocker
        ? `set ${HOOK}: ${provider.stage.phase} and ${WAVE}: "${provider.stage.wave}" on ${formatRef(blocker.ref, scene.home)}`
        : move(name, provider.stage, blocker.stage),
    };
  });
}

/** The held objects without which nothing answers behind a Service, and whether that is seen. */
function backendOf(service: ObjectRef, blocker: Member, scene: Scene): { parts: Member[]; isSeen: boolean } {
  const later = heldBehind(blocker, scene).filter(({ ref }) => ref.namespace === service.namespace);
  const live = lookUp(scene.view, service);
  if (live === "absent") return { parts: later.filter(({ ref }) => keyOf(ref) === keyOf(service)), isSeen: true };
  const selector = { matchLabels: fieldsAt(live, "spec", "selector") };
  const labelHint = formatSelector(selector);
  const pods = labelHint ? scene.view.find({ kind: "Pod", namespace: service.namespace, labelHint }) : undefined;
  if (!pods || pods.some(({ metadata }) => selects(selector, metadata.labels))) return { parts: [], isSeen: true };

  const serves = ({ ref, live: workload }: Member): boolean => {
    const labels = workload && podLabelsOf(workload);
    return ref.namespace === service.namespace && labels !== undefined && selects(selector, labels);
  };
  const known = scene.members.find(serves);
  if (known) return { parts: later.includes(known) ? [known] : [], isSeen: true };
  const suspects = later.filter((each) => runsPods(each) && isAbsent(each) && each.ref.group !== "batch");
  const namesakes = suspects.filter(({ ref }) => ref.name === service.name);
  return { parts: namesakes.length > 0 ? namesakes : suspects, isSeen: false };
}

/** The API server reports a failed call only for a webhook that fails closed. */
function webhookBeforeBackend(blocker: Member, scene: Scene): Stuck[] {
  const said = chainOf(blocker.verdict).flatMap(({ evidence = [] }) => evidence);
  const [, webhook, name, namespace] = said.map((text) => WEBHOOK_CALL.exec(text)).find(Boolean) ?? [];
  if (!webhook || !name) return [];
  const service = refTo("Service", name, namespace);
  const { parts, isSeen } = backendOf(service, blocker, scene);
  const [first] = parts;
  if (!first) return [];

  const configuration = scene.members.find(({ live }) =>
    listAt(live, "webhooks").some((each) => textAt(each, "name") === webhook),
  );
  const isConfiguredFirst = configuration?.stage.phase === blocker.stage.phase;
  const wave = Math.min(blocker.stage.wave, isConfiguredFirst ? configuration.stage.wave : blocker.stage.wave) - 1;
  const names = namesOf(parts, scene, "or");
  const serviceName = formatRef(service, scene.home);
  const lacksService = first.ref.kind === "Service";
  return [
    {
      cycle: [
        `${placed(blocker, scene)} is refused while the webhook ${webhook} does not answer`,
        `the webhook calls ${serviceName}, which ${lacksService ? "does not exist" : "has no pods"}`,
        waitsBehind(first, blocker, scene),
      ],
      ...(!isSeen && { assumes: `${names} runs the pods behind ${serviceName}: ${UNSEEN}` }),
      fix: move(lacksService ? `${names} and the workload behind it` : names, first.stage, { ...blocker.stage, wave }),
    },
  ];
}

/** How a workload's manifests tie it to a Lease, if they do. */
function tieTo(lease: ObjectRef, workload: KubeObject, { members }: Scene): string | undefined {
  const pod = at(workload, ...(podTemplatePath(workload) ?? []), "spec");
  const words = listAt(pod, "containers").flatMap((container) => [
    ...["command", "args"].flatMap((field) => textsAt(container, field)),
    ...listAt(container, "env").flatMap((variable) => textAt(variable, "value") ?? []),
  ]);
  if (words.some((text) => text.split(/[\s=/]/).includes(lease.name))) return "its container is given that name";

  const account = textAt(pod, "serviceAccountName") ?? "default";
  const neighbours = members.filter(({ ref }) => ref.namespace === lease.namespace);
  const bound = neighbours
    .filter(({ live }) => listAt(live, "subjects").some((subject) => textAt(subject, "name") === account))
    .map(({ live }) => textAt(live, "roleRef", "name"));
  const namesLease = (rule: unknown): boolean =>
    textsAt(rule, "resources").includes("leases") && textsAt(rule, "resourceNames").includes(lease.name);
  const role = neighbours.find(
    ({ ref, live }) => kindKey(ref) === ROLE && bound.includes(ref.name) && listAt(live, "rules").some(namesLease),
  );
  return role && `${formatRef(role.ref)} lets it use that one by name`;
}

/** No setting lifts the exclusion of Leases, and a program that may not create its own never gets going. */
function excludedLease({ ref, live, verdict }: Member, scene: Scene): Stuck[] {
  if (!live || !["NotReady", "CrashLoopBackOff", "Restarted"].includes(verdict.reason)) return [];
  const workload = formatRef(ref, scene.home);
  return scene.excluded.flatMap((lease) => {
    const tie = kindKey(lease) === LEASE && lease.namespace === ref.namespace && tieTo(lease, live, scene);
    if (!tie) return [];
    const name = formatRef(lease, scene.home);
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
export function deadlocksIn(scene: Scene): Stuck[] {
  const found = [
    ...scene.members
      .filter(isBlocking)
      .flatMap((blocker) =>
        [claimBeforeConsumer, prerequisiteTooLate, webhookBeforeBackend].flatMap((find) => find(blocker, scene)),
      ),
    ...scene.members.flatMap((member) => excludedLease(member, scene)),
  ];
  return found.filter(({ fix }, index) => found.findIndex((other) => other.fix === fix) === index);
}
