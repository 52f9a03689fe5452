/** Explains an Application, from its status and the live objects, and reads the logs behind its trouble. */

import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import { hasFailed } from "../../argo/api/operation.ts";
import { findArgoDeadlocks } from "../../argo/hazards/deadlocks.ts";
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
import { listResources } from "../../argo/ownership.ts";
import {
  findRemoteCluster,
  getReportedConditions,
  getReportedHealth,
  getReportedOperation,
  isOutdated,
  isRunByFairlead,
  isTroubled,
} from "../../argo/status/summary.ts";
import { DELETING } from "../../argo/status/wording.ts";
import { withDeadline } from "../../core/deadline.ts";
import { FairleadError, truncateList } from "../../core/errors.ts";
import { formatRef, type ObjectRef, toKindKey } from "../../core/identity.ts";
import { isBuiltInGroup, LEASE } from "../../core/kinds.ts";
import { createRedactor, type Redact } from "../../core/redact.ts";
import { compareStages } from "../../core/stage.ts";
import { SECOND } from "../../core/units.ts";
import type { Inspection } from "../../engine/watch/inspect.ts";
import { toFinding } from "../../health/finding.ts";
import { isFromLog, present } from "../../health/present.ts";
import { REASONS } from "../../health/reasons.ts";
import { flattenVerdict, type Verdict } from "../../health/verdict.ts";
import { Observer } from "../../kube/cache/observer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { withoutCredentials } from "../../source/url.ts";
import { toApplication } from "../applications.ts";
import {
  type Destination,
  type Diagnosis,
  type DiagnosisNote,
  type ExplainedObject,
  type ExplainRequest,
  type ExplanationNote,
  inspectObjects,
  isAbsent,
  noteForeignFields,
} from "./explanation.ts";

function getControllerName(application: Application): string {
  return isRunByFairlead(application) ? "Fairlead" : "Argo CD";
}

/** Notes on what the controller itself says is wrong. */
function noteConditions(application: Application, redact: Redact): DiagnosisNote[] {
  const notes = getReportedConditions(application).map(({ type, message, isError }) => ({
    problem: isError,
    message: `${getControllerName(application)} reports ${type}: ${redact(message)}`,
    isAboutLastSync: type === "SyncError",
  }));
  if (application.metadata.deletionTimestamp) {
    const { status, message = "" } = getReportedHealth(application);
    const progress = status === "Progressing" && message !== DELETING ? ` ${redact(message)}` : "";
    return [{ problem: true, message: `${DELETING}${progress}` }, ...notes];
  }
  if (!isOutdated(application)) return notes;
  const message = "Its spec has changed since this status was written.";
  return [{ problem: true, message, remedy: "if this lasts, check that the controller runs" }, ...notes];
}

/** An object's verdict, with what only the controller knows: a refusal, a script's word, or a failed hook that has gone. */
function judgeResource(entry: ArgoStatusEntry, inspection: Inspection, by: string, redact: Redact): Verdict {
  const { attempt, hook, syncStatus, health } = entry;
  const { ref, verdict } = inspection;
  const evidence = attempt?.message ? [attempt.message] : [];
  if (attempt?.outcome === "refused" && (hook ? isAbsent(inspection) : syncStatus !== "Synced")) {
    const reason = attempt.message.includes("failed calling webhook") ? "WebhookUnreachable" : "Rejected";
    const details = { evidence, remedy: "mend what the refusal says" };
    return present(toFinding(reason, ref, `could not be applied by ${by}`, details), { redact });
  }
  // Only the controller has the health scripts, which judge what the built-in rules can say little of.
  const isUnjudged =
    verdict.reason === "Exists" ||
    verdict.state === "unverified" ||
    (verdict.state === "ready" && !isBuiltInGroup(ref.group));
  if (isUnjudged && (health?.status === "Degraded" || health?.status === "Progressing")) {
    const reason = health.status === "Degraded" ? "Degraded" : "Reconciling";
    const details = { evidence: health.message ? [health.message] : [] };
    return present(toFinding(reason, ref, `is ${health.status}, as ${by} reports`, details), { redact });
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
    const message = "does not exist, and Argo CD excludes it from every sync";
    return { ref, hook: false, held: false, verdict: present(toFinding("ObjectMissing", ref, message, { remedy })) };
  });
  return [...listed, ...neverApplied];
}

/** Notes on what Argo CD waits for without end, and Fairlead would not wait for. */
function noteEndlessWaits(members: readonly ArgoResource[], home: string): ExplanationNote[] {
  const blockers = members.filter(isBlocking);
  // What is still on its way may be the very thing that the others wait for.
  if (blockers.some(({ verdict }) => verdict.state === "progressing")) return [];
  return blockers
    .filter((each) => ["WaitForFirstConsumer", "NoAddress", "Paused"].includes(each.verdict.reason))
    .map(({ ref, verdict }) => ({
      problem: true,
      message: `Argo CD goes no further until ${formatRef(ref, home)} is healthy, which it will not become by itself.`,
      remedy: verdict.remedy
        ? `${verdict.remedy}${REASONS.Paused.syncAdvice}`
        : "move it to the last wave, which Argo CD does not wait for unless hooks follow",
    }));
}

function noteDrift(members: readonly ArgoResource[], home: string): ExplanationNote[] {
  const note = (heading: string, those: readonly ArgoResource[]): ExplanationNote[] => {
    const names = truncateList(those.map(({ ref }) => formatRef(ref, home))).join(", ");
    return names ? [{ problem: false, message: `${heading}: ${names}.` }] : [];
  };
  const live = members.filter((each) => each.live);
  const differing = live.filter(({ syncStatus, awaitsPruning }) => syncStatus === "OutOfSync" && !awaitsPruning);
  const extra = live.filter(({ awaitsPruning }) => awaitsPruning);
  return [...note("Live, and different from the source", differing), ...note("No longer in the source", extra)];
}

function findDeadlocks(app: Omit<ArgoAppState, "view">, { cluster, catalog, signal }: ExplainRequest) {
  const observer = new Observer(cluster, catalog);
  return observer.waitFor((view) => findArgoDeadlocks({ ...app, view }), signal).finally(() => observer.close());
}

/** Discovery, read again if it is older than a kind that the status lists. */
async function readCatalogFor(application: Application, cluster: Cluster, signal: AbortSignal | undefined) {
  const known = await cluster.readCatalog({ signal });
  const isWhole = listResources(application).every((ref) => known.find(ref));
  return isWhole ? known : cluster.readCatalog({ signal, refresh: true });
}

async function diagnoseFromCluster(application: Application, given: ExplainRequest, destination: Destination) {
  const { cluster, forbids, healthCheck = given.healthCheck } = destination;
  const request = { ...given, cluster, healthCheck, catalog: await readCatalogFor(application, cluster, given.signal) };
  const { catalog, name, namespace } = request;
  const listed = parseStatusEntries(application, catalog).filter(({ ref }) => !forbids?.(ref));
  const home = getDestinationNamespace(application);
  const by = getControllerName(application);
  // Fairlead's controller undoes or refuses Argo CD's deadlocks, and says in its own message what it excludes.
  const isArgo = !isRunByFairlead(application);
  const exclusions = isArgo ? parseExcludedRefs(application, catalog).filter((ref) => !forbids?.(ref)) : [];
  const refs = [...listed.map(({ ref }) => ref), ...exclusions];
  const inspections = await inspectObjects(request, refs, `app.kubernetes.io/instance=${name}`);
  const withoutSecrets = createRedactor(inspections.flatMap(({ live }) => live ?? []));
  const redact: Redact = (text) => withoutCredentials(withoutSecrets(text));
  const members = listed
    .flatMap((each, index): ArgoResource[] => {
      const seen = inspections[index];
      if (!seen) return [];
      const verdict = judgeResource(each, seen, by, redact);
      return [{ ...each, live: seen.live, stage: resolveStage(each, seen.live), verdict }];
    })
    .sort((a, b) => compareStages(a.stage, b.stage));
  const excluded = inspections.slice(listed.length).flatMap((each) => (isAbsent(each) ? each.ref : []));
  const deadlocks = isArgo ? await findDeadlocks({ members, excluded, home }, request) : [];

  const operation = getReportedOperation(application, redact);
  const isRunning = operation?.status === "Running";
  const notes: DiagnosisNote[] = [
    ...noteConditions(application, redact),
    ...noteDrift(members, home),
    ...noteForeignFields(inspections),
  ];
  if (isArgo && isRunning && deadlocks.length === 0) notes.push(...noteEndlessWaits(members, home));
  if (isRunning && deadlocks.length > 0) {
    const message = `A running sync keeps its revision. After a fix in the source, end it: argocd app terminate-op ${namespace}/${name}`;
    notes.push({ problem: false, message });
  }
  if (hasFailed(application.status?.operationState)) {
    notes.push({ problem: true, message: `${by}'s last sync failed.`, isAboutLastSync: true });
  }
  if (!application.status?.sync && listed.length === 0) {
    const remedy = `check that one runs for namespace ${namespace}`;
    notes.push({ problem: true, message: "No controller has reported on it.", remedy });
  }
  return { operation, objects: toExplainedObjects(members, excluded), deadlocks, notes };
}

/** Diagnoses an app whose objects cannot be read. `why` says so, as a sentence. */
function diagnoseFromStatus(application: Application, { catalog, openDestination }: ExplainRequest, why: string) {
  const home = getDestinationNamespace(application);
  const by = getControllerName(application);
  const troubled = parseStatusEntries(application, catalog).filter(isBlocking);
  const [first] = troubled;
  const target = first ? `${first.ref.kind.toLowerCase()}/${first.ref.name}` : "KIND/NAME";
  const { status: health, message: cause } = getReportedHealth(application);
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
      message: `${why} ${by} calls it ${health}.`,
      ...(!openDestination && {
        remedy: `ask that cluster: fairlead why ${target} -n ${first?.ref.namespace ?? home} --context CONTEXT`,
      }),
    },
  ];
  return { operation: getReportedOperation(application, withoutCredentials), objects: [], deadlocks: [], notes };
}

export async function explainApplication(request: ExplainRequest): Promise<Diagnosis | undefined> {
  const { catalog, name, namespace, signal } = request;
  const api = catalog.find(APPLICATIONS);
  const found = api && (await request.cluster.get({ api, name, namespace }, { signal }));
  if (!found) return undefined;
  const application = toApplication(found);
  const cluster = findRemoteCluster(application, request.cluster.server);
  // Objects of the same names in this cluster are unrelated to those in another.
  const opened =
    (await request.openDestination?.(application)) ??
    (cluster
      ? `It deploys to another cluster, ${cluster}, so its objects were not read.`
      : { cluster: request.cluster });
  const findings =
    typeof opened === "string"
      ? diagnoseFromStatus(application, request, opened)
      : await diagnoseFromCluster(application, request, opened);
  const destination = { cluster, namespace: getDestinationNamespace(application) };
  const runner = isRunByFairlead(application) && ({ controller: "fairlead" } as const);
  return { type: "application", name, namespace, ...runner, destination, ...findings };
}

const MAX_PODS = 3;
const LOG_TIMEOUT = 4 * SECOND;

/** Each pod whose log a verdict quotes, with those lines. */
function collectLogs(verdict: Verdict): [string, string[]][] {
  return flattenVerdict(verdict).flatMap(({ subject, evidence = [] }) => {
    const lines = evidence.filter(isFromLog).flatMap((text) => text.split("\n"));
    return lines.length > 0 ? [[formatRef(subject), lines]] : [];
  });
}

/**
 * Reads the logs behind an Application's trouble with the connection's own rights. Its status has none, since more
 * people may read that than the logs. There are none where the connection is refused, or is to another cluster.
 */
export async function readApplicationLogs(
  cluster: Cluster,
  application: Application,
  given?: AbortSignal,
): Promise<string[]> {
  if (!isTroubled(application)) return [];
  const { name, namespace } = application.metadata;
  const diagnosis = await withDeadline({ timeout: LOG_TIMEOUT, signal: given }, async (signal) =>
    explainApplication({ cluster, catalog: await cluster.readCatalog({ signal }), name, namespace, signal }),
  ).catch((error: unknown) => {
    if (!(error instanceof FairleadError)) throw error;
  });
  const logs = new Map((diagnosis?.objects ?? []).flatMap(({ verdict }) => collectLogs(verdict)));
  return [...logs]
    .slice(0, MAX_PODS)
    .flatMap(([pod, lines]) => [`${pod} said:`, ...lines.map((line) => `  │ ${line}`)]);
}
