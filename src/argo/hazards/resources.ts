/** The objects of an Application that Argo CD syncs, as its status and the cluster show them. */
import { type ApiCatalog, formatRef, makeRef, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { getIn, getList, getNumber, getText } from "../../core/json.ts";
import { isWorkload } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { compareStages, formatStage, PHASES, type Stage } from "../../core/stage.ts";
import type { ClusterView } from "../../core/view.ts";
import type { Verdict } from "../../health/verdict.ts";
import { parsePlacement, SYNC_PHASES } from "../../plan/desired/annotations.ts";
import { ANNOTATIONS } from "../api/names.ts";

/** What became of an object in Argo CD's last operation. */
interface ArgoSyncAttempt {
  /** The result: `refused` if it could not be applied, and `failed` if it was applied and then went bad. */
  readonly outcome: "awaited" | "refused" | "failed" | "done";
  readonly message: string;
}

/** An object as an Application's status tells of it. The status never holds its manifest. */
export interface ArgoStatusEntry {
  readonly ref: ObjectRef;
  readonly hook: boolean;
  /** As much of its stage as the status gives. A hook's wave is often only on the hook itself. */
  readonly stage: Partial<Stage>;
  /** The sync status: `Synced`, `OutOfSync` or `Unknown`. Hooks and skipped objects have none. */
  readonly syncStatus?: string;
  readonly health?: { readonly status?: string; readonly message?: string };
  readonly awaitsPruning: boolean;
  /** Whether a selective sync leaves it out. */
  readonly leftOut: boolean;
  readonly attempt?: ArgoSyncAttempt;
}

const EXCLUDED = /^Resource (\S*)\/(\S+) (\S+) is excluded in the settings/;
const WAITING = /^waiting for (?:healthy state of|completion of hook) ([^\s/]*)\/([^\s/]+)\/(\S+)/;

export function getDestinationNamespace(application: KubeObject): string {
  return getText(application, "spec", "destination", "namespace") || "default";
}

/** The object that an entry names. Results give the destination's namespace to cluster-scoped objects too. */
function parseEntryRef(entry: unknown, application: KubeObject, catalog: ApiCatalog): ObjectRef {
  const [group = "", kind = "", name = "", given] = ["group", "kind", "name", "namespace"].map((key) =>
    getText(entry, key),
  );
  const namespaced = catalog.find({ group, kind })?.namespaced ?? Boolean(given);
  const namespace = namespaced ? given || getDestinationNamespace(application) : undefined;
  return makeRef(toKindKey({ group, kind }), name, namespace);
}

function parseAttempt(result: unknown, hasSucceeded: boolean): ArgoSyncAttempt | undefined {
  const message = getText(result, "message") ?? "";
  const phase = getText(result, "hookPhase");
  // Fairlead's controller lists what has yet to have its turn too.
  if (!phase && !getText(result, "status")) return undefined;
  // The last wave is not waited for, so a successful operation leaves its objects marked as running.
  if (hasSucceeded) return { outcome: "done", message };
  if (getText(result, "status") === "SyncFailed") return { outcome: "refused", message };
  if (phase === "Failed" || phase === "Error") return { outcome: "failed", message };
  return { outcome: phase === "Running" ? "awaited" : "done", message };
}

/** Whether `status.resources` may lack what a sync is deploying. Fairlead's controller compares again only after it. */
export function isListBehind(application: KubeObject): boolean {
  const isRunning = getText(application, "status", "operationState", "phase") === "Running";
  return isRunning && application.metadata.annotations?.[ANNOTATIONS.observed] !== undefined;
}

/** The Application's objects and the hooks of its last operation, each once. */
export function parseStatusEntries(application: KubeObject, catalog: ApiCatalog): ArgoStatusEntry[] {
  const operation = getIn(application, "status", "operationState");
  const toEntryRef = (entry: unknown): ObjectRef => parseEntryRef(entry, application, catalog);
  const chosen = new Set(getList(operation, "operation", "sync", "resources").map((each) => toKey(toEntryRef(each))));
  const [, group, kind, name] = WAITING.exec(getText(operation, "message") ?? "") ?? [];

  const listed = new Map<string, ArgoStatusEntry>();
  for (const entry of getList(application, "status", "resources")) {
    const ref = toEntryRef(entry);
    const hook = getIn(entry, "hook") === true;
    const isNamed = ref.group === group && ref.kind === kind && ref.name === name;
    listed.set(toKey(ref), {
      ref,
      hook,
      stage: hook ? {} : { phase: "Sync", wave: getNumber(entry, "syncWave") ?? 0 },
      syncStatus: getText(entry, "status"),
      health: { status: getText(entry, "health", "status"), message: getText(entry, "health", "message") },
      // Argo CD says this of every live hook too.
      awaitsPruning: getIn(entry, "requiresPruning") === true && !getIn(entry, "hook"),
      leftOut: chosen.size > 0 && !chosen.has(toKey(ref)),
      attempt:
        isNamed && !getIn(operation, "syncResult", "resources") ? { outcome: "awaited", message: "" } : undefined,
    });
  }
  for (const result of getList(operation, "syncResult", "resources")) {
    const ref = toEntryRef(result);
    const known = listed.get(toKey(ref));
    const hook = known?.hook || Boolean(getText(result, "hookType"));
    // What is neither a hook nor listed has left the Application since, or is newer than the list.
    const isNewer = isListBehind(application) && !getText(result, "status")?.startsWith("Prune");
    if (!known && !hook && !isNewer) continue;
    const phase = PHASES.find((each) => each === getText(result, "syncPhase"));
    const attempt = parseAttempt(result, getText(operation, "phase") === "Succeeded");
    const stage = hook ? { phase } : (known?.stage ?? {});
    listed.set(toKey(ref), { awaitsPruning: false, leftOut: false, ...known, ref, hook, stage, attempt });
  }
  return [...listed.values()].filter(({ ref }) => ref.kind && ref.name);
}

/** What the settings keep Argo CD from applying. The warning has no namespace, so the destination's is assumed. */
export function parseExcludedRefs(application: KubeObject, catalog: ApiCatalog): ObjectRef[] {
  return getList(application, "status", "conditions").flatMap((condition) => {
    const [, group, kind, name] = EXCLUDED.exec(getText(condition, "message") ?? "") ?? [];
    const isExclusion = name && getText(condition, "type") === "ExcludedResourceWarning";
    return isExclusion ? parseEntryRef({ group, kind, name }, application, catalog) : [];
  });
}

export function resolveStage({ stage }: ArgoStatusEntry, live: KubeObject | undefined): Stage {
  let placement: ReturnType<typeof parsePlacement> | undefined;
  try {
    placement = live && parsePlacement(live);
  } catch {
    // Argo CD ignores an annotation that makes no sense.
  }
  return { phase: stage.phase ?? placement?.phases[0] ?? "Sync", wave: stage.wave ?? placement?.wave ?? 0 };
}

/** An object of an Application, with what the cluster shows of it now. */
export interface ArgoResource extends ArgoStatusEntry {
  readonly stage: Stage;
  readonly live?: KubeObject;
  readonly verdict: Verdict;
}

export interface ArgoAppState {
  readonly members: readonly ArgoResource[];
  /** What Argo CD's settings exclude, and the cluster lacks. */
  readonly excluded: readonly ObjectRef[];
  /** The destination's namespace. */
  readonly home: string;
  readonly view: ClusterView;
}

const WORKLOADS = new Set([
  ...["Pod", "ReplicationController", "batch/Job", "argoproj.io/Rollout"],
  ...["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"].map((kind) => `apps/${kind}`),
]);

export function isPodOwner({ ref, live }: ArgoResource): boolean {
  return WORKLOADS.has(toKindKey(ref)) || (live !== undefined && isWorkload(live));
}

/** Whether the operation cannot get past it. */
export function isBlocking({ attempt }: ArgoStatusEntry): boolean {
  return attempt !== undefined && attempt.outcome !== "done";
}

/** What the operation has yet to create or change, and will not while `blocker` holds it. The earliest comes first. */
export function findHeldBehind(blocker: ArgoResource, { members }: ArgoAppState): ArgoResource[] {
  return members
    .filter(({ attempt, awaitsPruning, leftOut, syncStatus, hook, stage }) => {
      const isDue = hook ? SYNC_PHASES.includes(stage.phase) : syncStatus === "OutOfSync";
      return isDue && !attempt && !awaitsPruning && !leftOut && compareStages(stage, blocker.stage) > 0;
    })
    .sort((a, b) => compareStages(a.stage, b.stage));
}

/** An object's name with its stage, as in `Deployment/web (wave 1)`. */
export function formatWithStage({ ref, stage }: ArgoResource, { home }: ArgoAppState): string {
  return `${formatRef(ref, home)} (${formatStage(stage)})`;
}

/** The line that closes a cycle. */
export function describeWait(held: ArgoResource, blocker: ArgoResource, app: ArgoAppState): string {
  const until = blocker.attempt?.outcome === "refused" ? "is applied" : blocker.hook ? "has finished" : "is healthy";
  return `${formatWithStage(held, app)} is not applied until ${formatRef(blocker.ref, app.home)} ${until}`;
}
