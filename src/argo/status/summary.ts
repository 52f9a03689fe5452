/**
 * What an Application's status reports, for `why` and the page to show. Either controller may have written it, and a
 * CRD with no schema lets any field be absent.
 */

import { getIn, getList, getText, getTexts } from "../../core/json.ts";
import type { Redact } from "../../core/redact.ts";
import type { Application, HealthStatus, ResourceStatus, SyncStatus } from "../api/application.ts";
import { IN_CLUSTER_NAME, MISSING_VALUES } from "../api/names.ts";
import { hasFailed, isRunning } from "../api/operation.ts";
import { HELD, ROLLED_BACK } from "../api/rollout.ts";
import { isObserved } from "./staleness.ts";

const LOCAL_CLUSTER = /^(in-cluster|https:\/\/kubernetes\.default\.svc(\.cluster\.local)?(:443)?)$/;

/** Whether Fairlead's controller wrote the status, and not Argo CD's. */
export function isRunByFairlead(application: Application): boolean {
  return isObserved(application) !== undefined;
}

/** Whether Fairlead's controller wrote the status for an earlier spec. */
export function isOutdated(application: Application): boolean {
  return isObserved(application) === false;
}

/** The name or address of the destination cluster, unless that is the cluster at `server`. */
export function findRemoteCluster({ spec }: Application, server: string): string | undefined {
  const trim = (url: string): string => url.replace(/\/+$/, "");
  const destination = getIn(spec, "destination");
  const named = trim(getText(destination, "server") || getText(destination, "name") || IN_CLUSTER_NAME);
  return LOCAL_CLUSTER.test(named) || named === trim(server) ? undefined : named;
}

export function getReportedHealth({ status }: Application): { status: HealthStatus; message?: string } {
  const health = (getText(status, "health", "status") || "Unknown") as HealthStatus;
  return { status: health, message: getText(status, "health", "message") };
}

/** The sync status, which is Unknown if it is that of an earlier spec. */
export function getReportedSync(application: Application): SyncStatus {
  return ((!isOutdated(application) && getText(application.status, "sync", "status")) || "Unknown") as SyncStatus;
}

export function getReportedConditions({ status }: Application): { type: string; message: string; isError: boolean }[] {
  return getList(status, "conditions").map((condition) => {
    const type = getText(condition, "type") ?? "";
    return {
      type,
      message: getText(condition, "message") ?? "",
      isError: type.endsWith("Error") || type === MISSING_VALUES || type === ROLLED_BACK,
    };
  });
}

interface ReportedOperation {
  readonly status: string;
  readonly revision?: string;
  readonly message?: string;
  readonly startedAt?: string;
  readonly finishedAt?: string;
}

/** The last operation, with its phase as `status`. Its message may quote a secret, and so is redacted. */
export function getReportedOperation(application: Application, redact: Redact): ReportedOperation | undefined {
  const state = getIn(application.status, "operationState");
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

export function findOutOfSync({ status }: Application): ResourceStatus[] {
  return (status?.resources ?? []).filter((each) => each.status === "OutOfSync");
}

/** Whether the last operation has not succeeded, or the app is Degraded or Progressing. */
export function isTroubled(application: Application): boolean {
  const phase = application.status?.operationState?.phase;
  const { status } = getReportedHealth(application);
  return (phase !== undefined && phase !== "Succeeded") || status === "Degraded" || status === "Progressing";
}

/** The message that best says what is wrong or awaited: an error's, the health's, the operation's or a warning's. */
export function findReportedCause({ status }: Application): string | undefined {
  const { operationState: state, conditions = [], health, resources = [] } = status ?? {};
  const error = conditions.find(({ type }) => ["InvalidSpecError", "ComparisonError", MISSING_VALUES].includes(type));
  const unhealthy = resources.find((each) => each.health?.message && each.health.status === health?.status);
  const healthMessage = health?.status === "Healthy" ? undefined : (health?.message ?? unhealthy?.health?.message);
  const operationMessage = hasFailed(state) || isRunning(state) ? state?.message : undefined;
  const held = conditions.find(({ type }) => type === HELD || type === ROLLED_BACK);
  return error?.message ?? healthMessage ?? held?.message ?? operationMessage ?? conditions[0]?.message;
}
