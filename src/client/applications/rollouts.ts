/** The calls that steer a rollout: an Application's rollback, and the pause of a set's `RollingSync`. */
import type { Application, Operation } from "../../argo/api/application.ts";
import {
  findLastSucceeded,
  findRollbackTarget,
  type HistoryEntry,
  isSameDeployment,
  parseHistory,
} from "../../argo/api/history.ts";
import { ANNOTATIONS, APPLICATION_SETS } from "../../argo/api/names.ts";
import { isAutomated, isRollback, isRunning } from "../../argo/api/operation.ts";
import type { SetRollout } from "../../argo/api/set-rollout.ts";
import { isControlledBy } from "../../argo/appset/ownership.ts";
import { findSteps } from "../../argo/appset/rolling-sync.ts";
import { assessSetRollout } from "../../argo/appset/rollout-status.ts";
import type { ApplicationSet } from "../../argo/appset/spec.ts";
import { isBegunSync } from "../../argo/operation/request.ts";
import { buildRollbackOperation } from "../../argo/operation/rollback.ts";
import { isRunByFairlead } from "../../argo/status/summary.ts";
import { isSetRunByFairlead } from "../../argo/wait/set-state.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import type { Cluster } from "../../kube/cluster.ts";
import {
  ApplicationNotFoundError,
  type ApplicationOptions,
  listApplications,
  readApplication,
  toApplicationAddress,
} from "../../query/applications.ts";
import type { RequestedRollback, RollbackApplicationOptions } from "./options.ts";
import { formatTitle } from "./wait.ts";
import { REQUEST_MANAGER, requestOperation } from "./writes.ts";

function chooseEntry(application: Application, id: number | undefined): HistoryEntry {
  const history = parseHistory(application);
  const state = application.status?.operationState;
  const last = history.at(-1);
  // A sync that is under way is not in the history yet, and is what is to be undone.
  const isSyncing = state && isRunning(state) && isBegunSync(state) && !isRollback(state.operation);
  const isAhead = isSyncing && last && !isSameDeployment(state.syncResult ?? state.operation.sync ?? {}, last);
  const byDefault = isAhead ? findLastSucceeded(history) : findRollbackTarget(history);
  const entry = id === undefined ? byDefault : history.find((each) => each.id === id);
  if (entry) return entry;
  const lack = id === undefined ? "no earlier sync that succeeded" : `no sync with the ID ${id}`;
  const known = history.map((each) => each.id).join(", ") || "none";
  throw new FairleadError("refused", `${formatTitle(application)} has ${lack}. Its history has ${known}.`);
}

export async function rollbackApplication(
  cluster: Cluster,
  options: RollbackApplicationOptions,
): Promise<RequestedRollback> {
  const first = await readApplication(cluster, options);
  if (isAutomated(first) && !isRunByFairlead(first)) {
    const why = "syncs automatically under Argo CD, which would undo a rollback";
    throw new FairleadError("refused", `${formatTitle(first)} ${why}. Turn automated sync off first.`);
  }
  const entry = chooseEntry(first, options.id);
  const { dryRun } = options.onBehalf ?? {};
  const build = ({ spec }: Application): Operation => {
    const { automated, syncOptions } = spec.syncPolicy ?? {};
    const prune = options.prune ?? (automated?.enabled !== false && automated?.prune);
    const operation = buildRollbackOperation(entry, { prune, syncOptions });
    // With its mark, a mere try would hold the automated syncs as a rollback does.
    return dryRun ? { sync: { ...operation.sync, dryRun } } : operation;
  };
  // Nobody should have to wait for a bad sync to fail before they may undo it.
  const supersede = options.supersede || (!dryRun && first.operation?.initiatedBy?.automated);
  return { ...(await requestOperation(cluster, { ...options, supersede }, first, build)), id: entry.id };
}

/** Reads a set whose rollout can be steered. */
async function readRollingSet(cluster: Cluster, options: ApplicationOptions): Promise<ApplicationSet> {
  const address = { ...toApplicationAddress(options), api: APPLICATION_SETS };
  const set = (await cluster.get(address, { signal: options.signal })) as ApplicationSet | undefined;
  if (!set)
    throw new ApplicationNotFoundError(`There is no ApplicationSet ${address.name} in namespace ${address.namespace}.`);
  const title = `ApplicationSet ${formatApp(set.metadata)}`;
  if (findSteps(set).length === 0)
    throw new FairleadError("refused", `${title} has no RollingSync steps, and so no rollout.`);
  if (set.status && !isSetRunByFairlead(set))
    throw new FairleadError("refused", `${title} is not run by Fairlead's controller.`);
  return set;
}

/** Reads the rollout from the Applications themselves, so that it is never behind what the caller has just done. */
async function assessRollout(cluster: Cluster, set: ApplicationSet, signal?: AbortSignal): Promise<SetRollout> {
  const all = await listApplications(cluster, { namespace: set.metadata.namespace, signal });
  return assessSetRollout(
    set,
    all.filter((each) => isControlledBy(set, each)),
    cluster.now(),
  );
}

export async function getRollout(cluster: Cluster, options: ApplicationOptions): Promise<SetRollout> {
  return assessRollout(cluster, await readRollingSet(cluster, options), options.signal);
}

export async function setRolloutPaused(
  cluster: Cluster,
  options: ApplicationOptions,
  isPaused: boolean,
): Promise<SetRollout> {
  const { name, namespace } = (await readRollingSet(cluster, options)).metadata;
  const patch = { metadata: { annotations: { [ANNOTATIONS.paused]: isPaused ? "true" : null } } };
  const writing = { signal: options.signal, fieldManager: REQUEST_MANAGER };
  const set = await cluster.patch({ api: APPLICATION_SETS, name, namespace }, "merge", patch, writing);
  return assessRollout(cluster, set as ApplicationSet, options.signal);
}
