import { isObserved } from "../../application/observed.ts";
import { asApplication } from "../../application/reading.ts";
import { finding } from "../../health/finding.ts";
import { present } from "../../health/present.ts";
import type { Verdict } from "../../health/verdict.ts";
import { Observer } from "../../observe/observer.ts";
import { deadlocksIn } from "../../plan/argo/deadlocks.ts";
import { isBlocking, type Member, type Scene } from "../../plan/argo/member.ts";
import { destinationNamespaceOf, excludedFrom, type Listed, listedIn, stageOf } from "../../plan/argo/status.ts";
import type { Stuck } from "../../plan/stuck.ts";
import { formatRef, type GroupKind, kindKey, type ObjectRef } from "../../resource/identity.ts";
import { at, listAt, textAt, textsAt } from "../../resource/json.ts";
import { LEASE } from "../../resource/kinds.ts";
import type { KubeObject } from "../../resource/object.ts";
import { redactorFor } from "../../resource/redact.ts";
import { compareStages } from "../../resource/stage.ts";
import { withoutCredentials } from "../../source/render/url.ts";
import type { Inspection } from "../inspect.ts";
import type { Account, ExplainedObject, LastOperation, Note } from "./explanation.ts";
import { examine, type Inquiry, isAbsent, noteForeignFields } from "./inquiry.ts";

export const APPLICATION: GroupKind = { group: "argoproj.io", kind: "Application" };

const IN_CLUSTER = /^(in-cluster|https:\/\/kubernetes\.default\.svc(\.cluster\.local)?(:443)?)$/;

type Redact = (text: string) => string;

function isRunByFairlead(application: KubeObject): boolean {
  return isObserved(asApplication(application)) !== undefined;
}

function controllerOf(application: KubeObject): string {
  return isRunByFairlead(application) ? "Fairlead" : "Argo CD";
}

function otherClusterOf(application: KubeObject, { cluster }: Inquiry): string | undefined {
  const plain = (url: string): string => url.replace(/\/+$/, "");
  const destination = at(application, "spec", "destination");
  const named = plain(textAt(destination, "server") || textAt(destination, "name") || "in-cluster");
  return IN_CLUSTER.test(named) || named === plain(cluster.server) ? undefined : named;
}

function operationOf(application: KubeObject, redact: Redact): LastOperation | undefined {
  const state = at(application, "status", "operationState");
  const status = textAt(state, "phase");
  if (!status) return undefined;
  const revisions = textsAt(state, "syncResult", "revisions").join(", ");
  return {
    status,
    revision: textAt(state, "syncResult", "revision") || revisions || undefined,
    message: redact(textAt(state, "message") ?? "") || undefined,
    startedAt: textAt(state, "startedAt"),
    finishedAt: textAt(state, "finishedAt"),
  };
}

/** What the controller itself says is wrong. */
function reportNotes(application: KubeObject, redact: Redact): Note[] {
  const notes = listAt(application, "status", "conditions").map((condition) => {
    const type = textAt(condition, "type") ?? "";
    const message = `${controllerOf(application)} reports ${type}: ${redact(textAt(condition, "message") ?? "")}`;
    return { problem: type.endsWith("Error"), message };
  });
  if (isObserved(asApplication(application)) !== false) return notes;
  const message = "Its spec has changed since this status was written.";
  return [{ problem: true, message, remedy: "if this lasts, check that the controller runs" }, ...notes];
}

/** What only the operation knows: that an object was refused, or that a hook which has gone had failed. */
function verdictOf({ attempt, hook, syncStatus }: Listed, inspection: Inspection, by: string, redact: Redact): Verdict {
  const { ref, verdict } = inspection;
  const evidence = attempt?.message ? [attempt.message] : [];
  if (attempt?.outcome === "refused" && (hook ? isAbsent(inspection) : syncStatus !== "Synced")) {
    const reason = attempt.message.includes("failed calling webhook") ? "WebhookUnreachable" : "Rejected";
    const details = { evidence, remedy: "mend what the refusal says" };
    return present(finding(reason, ref, `could not be applied by ${by}`, details), { redact });
  }
  if (attempt?.outcome !== "failed" || !hook || !isAbsent(inspection)) return verdict;
  const remedy = "to see why next time, take HookFailed out of its hook-delete-policy";
  const reason = ref.kind === "Job" ? "JobFailed" : "PodFailed";
  return present(finding(reason, ref, "failed, and no longer exists", { evidence, remedy }), { redact });
}

function objectsOf(members: readonly Member[], excluded: readonly ObjectRef[]): ExplainedObject[] {
  const listed = members.flatMap((member): ExplainedObject[] => {
    const { ref, hook, stage, verdict, attempt, awaitsPruning, syncStatus } = member;
    const isSkipped = !hook && !syncStatus && isAbsent(member);
    const isOver = hook ? isAbsent(member) || !attempt : awaitsPruning && verdict.reason !== "Terminating";
    if (isOver || isSkipped) return [];
    const held = isAbsent(member) && !attempt && syncStatus === "OutOfSync";
    return [{ ref, hook, stage, held, verdict }];
  });
  const neverApplied = excluded.map((ref) => {
    const remedy =
      kindKey(ref) === LEASE
        ? "create it outside Argo CD, or let the program that uses it do so; no setting makes Argo CD apply a Lease"
        : "change resource.exclusions or resource.inclusions in argocd-cm, or create it outside Argo CD";
    const cause = finding("ObjectMissing", ref, "does not exist, and Argo CD excludes it from every sync", { remedy });
    return { ref, hook: false, held: false, verdict: present(cause) };
  });
  return [...listed, ...neverApplied];
}

/** Argo CD waits without end for some things that Fairlead would not wait for. */
function waitNotes(members: readonly Member[], home: string): Note[] {
  const blockers = members.filter(isBlocking);
  // What is still on its way may be the very thing that the others wait for.
  if (blockers.some(({ verdict }) => verdict.state === "progressing")) return [];
  return blockers
    .filter((each) => ["WaitForFirstConsumer", "NoAddress", "Paused"].includes(each.verdict.reason))
    .map(({ ref, verdict }) => ({
      problem: true,
      message: `Argo CD goes no further until ${formatRef(ref, home)} is healthy, which it will not become by itself.`,
      remedy: verdict.remedy ?? "move it to the last wave, which Argo CD does not wait for unless hooks follow",
    }));
}

function driftNotes(members: readonly Member[], home: string): Note[] {
  const note = (heading: string, those: readonly Member[]): Note[] => {
    const names = those.map(({ ref }) => formatRef(ref, home)).join(", ");
    return names ? [{ problem: false, message: `${heading}: ${names}.` }] : [];
  };
  const live = members.filter((each) => each.live);
  const differing = live.filter(({ syncStatus, awaitsPruning }) => syncStatus === "OutOfSync" && !awaitsPruning);
  const extra = live.filter(({ awaitsPruning }) => awaitsPruning);
  return [...note("Live, and different from the source", differing), ...note("No longer in the source", extra)];
}

async function findDeadlocks(scene: Omit<Scene, "view">, { cluster, catalog, signal }: Inquiry): Promise<Stuck[]> {
  const observer = new Observer(cluster, catalog);
  try {
    return await observer.until((view) => deadlocksIn({ ...scene, view }), signal);
  } finally {
    observer.close();
  }
}

type Findings = Pick<Account, "operation" | "objects" | "deadlocks" | "notes">;

async function lookHere(application: KubeObject, listed: readonly Listed[], inquiry: Inquiry): Promise<Findings> {
  const { catalog, name, namespace } = inquiry;
  const home = destinationNamespaceOf(application);
  const by = controllerOf(application);
  // Fairlead's controller undoes or refuses Argo CD's deadlocks, and says in its own message what it excludes.
  const isArgo = !isRunByFairlead(application);
  const exclusions = isArgo ? excludedFrom(application, (ref) => catalog.find(ref)?.namespaced) : [];
  const refs = [...listed.map(({ ref }) => ref), ...exclusions];
  const inspections = await examine(inquiry, refs, { labelSelector: `app.kubernetes.io/instance=${name}` });
  const withoutSecrets = redactorFor(inspections.flatMap(({ live }) => live ?? []));
  const redact: Redact = (text) => withoutCredentials(withoutSecrets(text));
  const members = listed
    .flatMap((each, index): Member[] => {
      const seen = inspections[index];
      if (!seen) return [];
      return [
        { ...each, live: seen.live, stage: stageOf(each, seen.live), verdict: verdictOf(each, seen, by, redact) },
      ];
    })
    .sort((a, b) => compareStages(a.stage, b.stage));
  const excluded = inspections.slice(listed.length).flatMap((each) => (isAbsent(each) ? each.ref : []));
  const deadlocks = isArgo ? await findDeadlocks({ members, excluded, home }, inquiry) : [];

  const operation = operationOf(application, redact);
  const isRunning = operation?.status === "Running";
  const notes = [...reportNotes(application, redact), ...driftNotes(members, home), ...noteForeignFields(inspections)];
  if (isArgo && isRunning && deadlocks.length === 0) notes.push(...waitNotes(members, home));
  if (isRunning && deadlocks.length > 0) {
    const message = `A running sync keeps its revision. After a fix in the source, end it: argocd app terminate-op ${namespace}/${name}`;
    notes.push({ problem: false, message });
  }
  if (operation?.status === "Failed" || operation?.status === "Error") {
    notes.push({ problem: true, message: `${by}'s last sync failed.` });
  }
  if (!at(application, "status", "sync") && listed.length === 0) {
    notes.push({
      problem: true,
      message: "No controller has reported on it.",
      remedy: `check that one runs for namespace ${namespace}`,
    });
  }
  return { operation, objects: objectsOf(members, excluded), deadlocks, notes };
}

/** Objects of the same names in this cluster would be strangers, so only the controller's word is passed on. */
function hearsay(application: KubeObject, listed: readonly Listed[], cluster: string): Findings {
  const home = destinationNamespaceOf(application);
  const by = controllerOf(application);
  const troubled = listed.filter(({ attempt }) => attempt && attempt.outcome !== "done");
  const [first] = troubled;
  const target = first ? `${first.ref.kind.toLowerCase()}/${first.ref.name}` : "KIND/NAME";
  const health = textAt(application, "status", "health", "status") ?? "Unknown";
  const cause = textAt(application, "status", "health", "message");
  const notes = [
    ...reportNotes(application, withoutCredentials),
    ...(cause ? [{ problem: health === "Degraded", message: withoutCredentials(cause) }] : []),
    ...troubled.map(({ ref, attempt }) => ({
      problem: attempt?.outcome !== "awaited",
      message:
        attempt?.outcome === "awaited"
          ? `${by} waits for ${formatRef(ref, home)}.`
          : `${formatRef(ref, home)} failed: ${withoutCredentials(attempt?.message ?? "")}`,
    })),
    {
      problem: false,
      message: `It deploys to another cluster, ${cluster}, so its objects were not read. ${by} calls it ${health}.`,
      remedy: `ask that cluster: fairlead why ${target} -n ${first?.ref.namespace ?? home} --context CONTEXT`,
    },
  ];
  return { operation: operationOf(application, withoutCredentials), objects: [], deadlocks: [], notes };
}

export async function explainApplication(inquiry: Inquiry): Promise<Account | undefined> {
  const { catalog, name, namespace, signal } = inquiry;
  const api = catalog.find(APPLICATION);
  const application = api && (await inquiry.cluster.get({ api, name, namespace }, { signal }));
  if (!application) return undefined;
  const listed = listedIn(application, (ref) => catalog.find(ref)?.namespaced);
  const cluster = otherClusterOf(application, inquiry);
  const findings = cluster ? hearsay(application, listed, cluster) : await lookHere(application, listed, inquiry);
  const destination = { cluster, namespace: destinationNamespaceOf(application) };
  const runner = isRunByFairlead(application) && ({ controller: "fairlead" } as const);
  return { type: "application", name, namespace, ...runner, destination, ...findings };
}
