/** Explains an Application, from its status and the live objects, and reads the logs behind its trouble. */

import type { Application } from "../../argo/api/application.ts";
import { type ForeignDeadlock, findArgoDeadlocks } from "../../argo/hazards/deadlocks.ts";
import {
  type ArgoAppState,
  type ArgoResource,
  type ArgoStatusEntry,
  getDestinationNamespace,
  isBlocking,
  parseExcludedRefs,
  parseStatusEntries,
  resolveStage,
} from "../../argo/hazards/resources.ts";
import { isObserved } from "../../argo/status/staleness.ts";
import { withDeadline } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatRef, type GroupKind, type ObjectRef, toKindKey } from "../../core/identity.ts";
import { getIn, getList, getText, getTexts } from "../../core/json.ts";
import { LEASE } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { compareStages } from "../../core/stage.ts";
import { SECOND } from "../../core/units.ts";
import type { Inspection } from "../../engine/watch/inspect.ts";
import { toFinding } from "../../health/finding.ts";
import { isFromLog, present } from "../../health/present.ts";
import type { Verdict } from "../../health/verdict.ts";
import { Observer } from "../../kube/cache/observer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { withoutCredentials } from "../../source/url.ts";
import { toApplication } from "../applications.ts";
import {
  type Diagnosis,
  type ExplainedObject,
  type ExplainRequest,
  type ExplanationNote,
  inspectObjects,
  isAbsent,
  type LastOperation,
  noteForeignFields,
} from "./explanation.ts";

export const APPLICATION: GroupKind = { group: "argoproj.io", kind: "Application" };

const IN_CLUSTER = /^(in-cluster|https:\/\/kubernetes\.default\.svc(\.cluster\.local)?(:443)?)$/;

type Redact = (text: string) => string;

function isRunByFairlead(application: KubeObject): boolean {
  return isObserved(toApplication(application)) !== undefined;
}

function getControllerName(application: KubeObject): string {
  return isRunByFairlead(application) ? "Fairlead" : "Argo CD";
}

function findRemoteCluster(application: KubeObject, { cluster }: ExplainRequest): string | undefined {
  const plain = (url: string): string => url.replace(/\/+$/, "");
  const destination = getIn(application, "spec", "destination");
  const named = plain(getText(destination, "server") || getText(destination, "name") || "in-cluster");
  return IN_CLUSTER.test(named) || named === plain(cluster.server) ? undefined : named;
}

function toLastOperation(application: KubeObject, redact: Redact): LastOperation | undefined {
  const state = getIn(application, "status", "operationState");
  const status = getText(state, "phase");
  if (!status) return undefined;
  const revisions = getTexts(state, "syncResult", "revisions").join(", ");
  return {
    status,
    revision: getText(state, "syncResult", "revision") || revisions || undefined,
    message: redact(getText(state, "message") ?? "") || undefined,
    startedAt: getText(state, "startedAt"),
    finishedAt: getText(state, "finishedAt"),
  };
}

/** What the controller itself says is wrong. */
function noteConditions(application: KubeObject, redact: Redact): ExplanationNote[] {
  const notes = getList(application, "status", "conditions").map((condition) => {
    const type = getText(condition, "type") ?? "";
    const message = `${getControllerName(application)} reports ${type}: ${redact(getText(condition, "message") ?? "")}`;
    return { problem: type.endsWith("Error"), message };
  });
  if (isObserved(toApplication(application)) !== false) return notes;
  const message = "Its spec has changed since this status was written.";
  return [{ problem: true, message, remedy: "if this lasts, check that the controller runs" }, ...notes];
}

/** What only the operation knows: that an object was refused, or that a hook which has gone had failed. */
function judgeResource(
  { attempt, hook, syncStatus }: ArgoStatusEntry,
  inspection: Inspection,
  by: string,
  redact: Redact,
): Verdict {
  const { ref, verdict } = inspection;
  const evidence = attempt?.message ? [attempt.message] : [];
  if (attempt?.outcome === "refused" && (hook ? isAbsent(inspection) : syncStatus !== "Synced")) {
    const reason = attempt.message.includes("failed calling webhook") ? "WebhookUnreachable" : "Rejected";
    const details = { evidence, remedy: "mend what the refusal says" };
    return present(toFinding(reason, ref, `could not be applied by ${by}`, details), { redact });
  }
  if (attempt?.outcome !== "failed" || !hook || !isAbsent(inspection)) return verdict;
  const remedy = "to see why next time, take HookFailed out of its hook-delete-policy";
  const reason = ref.kind === "Job" ? "JobFailed" : "PodFailed";
  return present(toFinding(reason, ref, "failed, and no longer exists", { evidence, remedy }), { redact });
}

function toExplainedObjects(members: readonly ArgoResource[], excluded: readonly ObjectRef[]): ExplainedObject[] {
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
      toKindKey(ref) === LEASE
        ? "create it outside Argo CD, or let the program that uses it do so; no setting makes Argo CD apply a Lease"
        : "change resource.exclusions or resource.inclusions in argocd-cm, or create it outside Argo CD";
    const cause = toFinding("ObjectMissing", ref, "does not exist, and Argo CD excludes it from every sync", {
      remedy,
    });
    return { ref, hook: false, held: false, verdict: present(cause) };
  });
  return [...listed, ...neverApplied];
}

/** Argo CD waits without end for some things that Fairlead would not wait for. */
function noteEndlessWaits(members: readonly ArgoResource[], home: string): ExplanationNote[] {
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

function noteDrift(members: readonly ArgoResource[], home: string): ExplanationNote[] {
  const note = (heading: string, those: readonly ArgoResource[]): ExplanationNote[] => {
    const names = those.map(({ ref }) => formatRef(ref, home)).join(", ");
    return names ? [{ problem: false, message: `${heading}: ${names}.` }] : [];
  };
  const live = members.filter((each) => each.live);
  const differing = live.filter(({ syncStatus, awaitsPruning }) => syncStatus === "OutOfSync" && !awaitsPruning);
  const extra = live.filter(({ awaitsPruning }) => awaitsPruning);
  return [...note("Live, and different from the source", differing), ...note("No longer in the source", extra)];
}

async function findDeadlocks(
  scene: Omit<ArgoAppState, "view">,
  { cluster, catalog, signal }: ExplainRequest,
): Promise<ForeignDeadlock[]> {
  const observer = new Observer(cluster, catalog);
  try {
    return await observer.waitFor((view) => findArgoDeadlocks({ ...scene, view }), signal);
  } finally {
    observer.close();
  }
}

type ApplicationDiagnosis = Pick<Diagnosis, "operation" | "objects" | "deadlocks" | "notes">;

async function diagnoseFromCluster(
  application: KubeObject,
  listed: readonly ArgoStatusEntry[],
  inquiry: ExplainRequest,
): Promise<ApplicationDiagnosis> {
  const { catalog, name, namespace } = inquiry;
  const home = getDestinationNamespace(application);
  const by = getControllerName(application);
  // Fairlead's controller undoes or refuses Argo CD's deadlocks, and says in its own message what it excludes.
  const isArgo = !isRunByFairlead(application);
  const exclusions = isArgo ? parseExcludedRefs(application, (ref) => catalog.find(ref)?.namespaced) : [];
  const refs = [...listed.map(({ ref }) => ref), ...exclusions];
  const inspections = await inspectObjects(inquiry, refs, { labelSelector: `app.kubernetes.io/instance=${name}` });
  const withoutSecrets = createRedactor(inspections.flatMap(({ live }) => live ?? []));
  const redact: Redact = (text) => withoutCredentials(withoutSecrets(text));
  const members = listed
    .flatMap((each, index): ArgoResource[] => {
      const seen = inspections[index];
      if (!seen) return [];
      return [
        {
          ...each,
          live: seen.live,
          stage: resolveStage(each, seen.live),
          verdict: judgeResource(each, seen, by, redact),
        },
      ];
    })
    .sort((a, b) => compareStages(a.stage, b.stage));
  const excluded = inspections.slice(listed.length).flatMap((each) => (isAbsent(each) ? each.ref : []));
  const deadlocks = isArgo ? await findDeadlocks({ members, excluded, home }, inquiry) : [];

  const operation = toLastOperation(application, redact);
  const isRunning = operation?.status === "Running";
  const notes = [
    ...noteConditions(application, redact),
    ...noteDrift(members, home),
    ...noteForeignFields(inspections),
  ];
  if (isArgo && isRunning && deadlocks.length === 0) notes.push(...noteEndlessWaits(members, home));
  if (isRunning && deadlocks.length > 0) {
    const message = `A running sync keeps its revision. After a fix in the source, end it: argocd app terminate-op ${namespace}/${name}`;
    notes.push({ problem: false, message });
  }
  if (operation?.status === "Failed" || operation?.status === "Error") {
    notes.push({ problem: true, message: `${by}'s last sync failed.` });
  }
  if (!getIn(application, "status", "sync") && listed.length === 0) {
    notes.push({
      problem: true,
      message: "No controller has reported on it.",
      remedy: `check that one runs for namespace ${namespace}`,
    });
  }
  return { operation, objects: toExplainedObjects(members, excluded), deadlocks, notes };
}

/** Objects of the same names in this cluster would be strangers, so only the controller's word is passed on. */
function diagnoseFromStatus(
  application: KubeObject,
  listed: readonly ArgoStatusEntry[],
  cluster: string,
): ApplicationDiagnosis {
  const home = getDestinationNamespace(application);
  const by = getControllerName(application);
  const troubled = listed.filter(({ attempt }) => attempt && attempt.outcome !== "done");
  const [first] = troubled;
  const target = first ? `${first.ref.kind.toLowerCase()}/${first.ref.name}` : "KIND/NAME";
  const health = getText(application, "status", "health", "status") ?? "Unknown";
  const cause = getText(application, "status", "health", "message");
  const notes = [
    ...noteConditions(application, withoutCredentials),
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
  return { operation: toLastOperation(application, withoutCredentials), objects: [], deadlocks: [], notes };
}

export async function explainApplication(inquiry: ExplainRequest): Promise<Diagnosis | undefined> {
  const { catalog, name, namespace, signal } = inquiry;
  const api = catalog.find(APPLICATION);
  const application = api && (await inquiry.cluster.get({ api, name, namespace }, { signal }));
  if (!application) return undefined;
  const listed = parseStatusEntries(application, (ref) => catalog.find(ref)?.namespaced);
  const cluster = findRemoteCluster(application, inquiry);
  const findings = cluster
    ? diagnoseFromStatus(application, listed, cluster)
    : await diagnoseFromCluster(application, listed, inquiry);
  const destination = { cluster, namespace: getDestinationNamespace(application) };
  const runner = isRunByFairlead(application) && ({ controller: "fairlead" } as const);
  return { type: "application", name, namespace, ...runner, destination, ...findings };
}

const MAX_PODS = 3;
const LOG_TIMEOUT = 4 * SECOND;

function isTroubled({ status }: Application): boolean {
  const phase = status?.operationState?.phase;
  return (
    (phase !== undefined && phase !== "Succeeded") || ["Degraded", "Progressing"].includes(status?.health?.status ?? "")
  );
}

/** Each pod whose log a verdict quotes, with those lines. */
function collectLogs({ subject, evidence = [], waitsOn = [] }: Verdict): [string, string[]][] {
  const lines = evidence.filter(isFromLog).flatMap((text) => text.split("\n"));
  return [
    ...(lines.length > 0 ? [[formatRef(subject), lines] as [string, string[]]] : []),
    ...waitsOn.flatMap(collectLogs),
  ];
}

/** Lines to show, read with the connection's own rights. There are none where it is refused, or is to another cluster. */
export async function readApplicationLogs(
  cluster: Cluster,
  application: Application,
  given: AbortSignal | undefined,
): Promise<string[]> {
  if (!isTroubled(application)) return [];
  const { name, namespace } = application.metadata;
  const account = await withDeadline({ timeout: LOG_TIMEOUT, signal: given }, async (signal) =>
    explainApplication({ cluster, catalog: await cluster.readCatalog({ signal }), name, namespace, signal }),
  ).catch((error: unknown) => {
    if (!(error instanceof FairleadError)) throw error;
  });
  const logs = new Map((account?.objects ?? []).flatMap(({ verdict }) => collectLogs(verdict)));
  return [...logs]
    .slice(0, MAX_PODS)
    .flatMap(([pod, lines]) => [`${pod} said:`, ...lines.map((line) => `  │ ${line}`)]);
}
