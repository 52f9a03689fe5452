import type {
  ApplicationStatus,
  Condition,
  Deployment,
  HealthStatus,
  OperationState,
  ResourceStatus,
} from "../../application/application.ts";
import { hasFailed, isRunning } from "../../application/operation.ts";
import { describeForbiddenLookups } from "../../release/lookups.ts";
import { firstFew } from "../../resource/errors.ts";
import { formatRef, keyOf } from "../../resource/identity.ts";
import { rendersOf } from "../../resource/release.ts";
import type { Healths, ObjectHealth } from "../lookout/health.ts";
import { culpritsOf } from "./automation.ts";
import type { Brief } from "./brief.ts";
import type { Outlook } from "./comparer.ts";
import { timestampOf } from "./pace.ts";
import { isAtBasis, isWhole, revisedFor, sourcedFor } from "./request.ts";
import { fitted, keyIn, MOST_LISTED } from "./results.ts";
import { isInSync, type Seen, type Sight } from "./sight.ts";
import { worded } from "./wording.ts";

const WORST_FIRST: readonly HealthStatus[] = ["Unknown", "Degraded", "Progressing", "Suspended"];
const DEFAULT_HISTORY_LIMIT = 10;
const LONGEST_LINE = 500;

/** What a status is made from. */
export interface Account {
  readonly before: ApplicationStatus;
  readonly state: OperationState | undefined;
  readonly brief?: Brief;
  /** Of this brief. Without one, what the status says of sync and health stays as it is. */
  readonly outlook?: Pick<Outlook, "sight" | "error">;
  /** Why there is no brief. */
  readonly invalid?: string;
  readonly healths: Healths;
  readonly condition?: Condition;
  readonly now: number;
}

/** What has failed a sync is Degraded until it is well, even where a fresh look would still give it time. */
function healthsIn({ healths, state, brief }: Account, sight: Sight): (seen: Seen) => ObjectHealth {
  const isPresent = state && brief && hasFailed(state) && isAtBasis(state, brief, sight);
  const failed = new Set((isPresent ? culpritsOf(state) : []).filter(({ status }) => status === "Synced").map(keyIn));
  return ({ ref }) => {
    const health = healths.get(keyOf(ref)) ?? {};
    return health.status === "Progressing" && failed.has(keyOf(ref)) ? { ...health, status: "Degraded" } : health;
  };
}

/** As in Argo CD, what is absent counts only when everything is. While a sync is on its way to it, it is progress. */
function rolledUp(healths: readonly ObjectHealth[], isSyncing: boolean): ObjectHealth {
  const counted = healths.filter(({ isIgnored }) => !isIgnored);
  const [worst] = WORST_FIRST.flatMap((status) => counted.find((each) => each.status === status) ?? []);
  const missing = counted.filter(({ status }) => status === "Missing").length;
  if (worst || missing === 0) return worst ?? { status: "Healthy" };
  return { status: isSyncing ? "Progressing" : missing === counted.length ? "Missing" : "Healthy" };
}

function resourceOf(seen: Seen, { status, message }: ObjectHealth, isKnown: boolean): ResourceStatus {
  const { ref, version, wave, state, needsConfirmation } = seen;
  return {
    ...{ group: ref.group || undefined, version, kind: ref.kind, namespace: ref.namespace, name: ref.name },
    status: !isKnown ? "Unknown" : state === "same" ? "Synced" : "OutOfSync",
    health: status && { status, message: message && worded(message, LONGEST_LINE) },
    syncWave: wave || undefined,
    requiresPruning: state === "left" || undefined,
    requiresDeletionConfirmation: needsConfirmation || undefined,
  };
}

function objectsPart(account: Account, sight: Sight | undefined): Pick<ApplicationStatus, "health" | "resources"> {
  if (!sight) {
    const resources = account.before.resources?.map((each) => ({ ...each, health: undefined }));
    return { health: { status: "Unknown" }, resources: resources?.map((each) => ({ ...each, status: "Unknown" })) };
  }
  const healthOf = healthsIn(account, sight);
  const plain = sight.objects.filter(({ state }) => state !== "hook");
  const { status, message } = rolledUp(plain.map(healthOf), isRunning(account.state));
  const resources = fitted(
    plain.map((seen) => resourceOf(seen, healthOf(seen), !account.outlook?.error)),
    (each) => each.status === "OutOfSync" || each.health?.message !== undefined,
    (each) => ({ ...each, health: each.health && { status: each.health.status } }),
  );
  return { health: { status, message: message && worded(message, LONGEST_LINE) }, resources };
}

function warningsOn({ objects, skipped, desired, forbidden, excluded }: Sight): [string, readonly string[]][] {
  const left = objects.filter(({ kept, isExtraneous }) => kept && !isExtraneous);
  const leftOut = skipped.map((ref) => `${formatRef(ref)} is ruled out in argocd-cm, and is left out.`);
  const count = objects.filter(({ state }) => state !== "hook").length;
  return [
    ["InvalidSpecError", forbidden ? [forbidden] : []],
    ["ExcludedResourceWarning", excluded ? [excluded] : leftOut],
    [
      "SharedResourceWarning",
      objects.flatMap(({ ref, rival }) => (rival ? `${formatRef(ref)} belongs to ${rival}.` : [])),
    ],
    ["ForbiddenLookupWarning", rendersOf(desired.manifests).flatMap(describeForbiddenLookups)],
    ["RepeatedResourceWarning", desired.repeated],
    [
      "KeptResourceWarning",
      left.map(({ ref, kept }) => `${formatRef(ref)} is no longer declared, and stays: ${kept}.`),
    ],
    ["TruncatedStatusWarning", count > MOST_LISTED ? [`The status lists ${MOST_LISTED} of ${count} objects.`] : []],
  ];
}

function conditionsOf({ brief, outlook, invalid, condition }: Account): Condition[] {
  const { sight, error } = outlook ?? {};
  const groups: [string, readonly string[]][] = [
    ["InvalidSpecError", invalid ? [invalid] : []],
    ["ComparisonError", error ? [error] : []],
    ["UnsupportedFieldWarning", brief?.unsupported ?? []],
    ...(sight && !error ? warningsOn(sight) : []),
  ];
  const own = groups.flatMap(([type, lines]) =>
    lines.length > 0 ? { type, message: firstFew(lines).join("\n") } : [],
  );
  return condition ? [...own, condition] : own;
}

export function stampedConditions(
  conditions: readonly Condition[],
  before: ApplicationStatus,
  now: number,
): Condition[] {
  return conditions.map(({ type, message }) => ({
    type,
    message: worded(message),
    lastTransitionTime: before.conditions?.find((each) => each.type === type)?.lastTransitionTime ?? timestampOf(now),
  }));
}

function syncPart({ brief, outlook }: Account): Partial<ApplicationStatus> {
  if (!brief) return { sync: { status: "Unknown" } };
  const { spec, sources } = brief;
  const { destination, ignoreDifferences } = spec;
  const comparedTo = { ...sourcedFor(brief, sources), destination, ignoreDifferences };
  const sight = outlook?.error ? undefined : outlook?.sight;
  if (!sight) return { sync: { status: "Unknown", comparedTo } };
  const { revisions, types } = sight.desired;
  return {
    sync: { status: isInSync(sight) ? "Synced" : "OutOfSync", ...revisedFor(brief, revisions), comparedTo },
    sourceType: spec.sources?.length ? undefined : types[0],
    sourceTypes: spec.sources?.length ? types.map((type) => type ?? "") : undefined,
    summary: { images: sight.images.length > 0 ? sight.images : undefined },
  };
}

function historyOf({ before, state, brief }: Account): readonly Deployment[] | undefined {
  const hasJustSucceeded = isRunning(before.operationState) && state?.phase === "Succeeded";
  if (!hasJustSucceeded || !isWhole(state.operation)) return before.history;
  const { resources: _resources, revision, ...synced } = state.syncResult ?? {};
  const latest: Deployment = {
    ...synced,
    revision: revision || undefined,
    id: (before.history?.at(-1)?.id ?? -1) + 1,
    deployStartedAt: state.startedAt,
    deployedAt: state.finishedAt ?? state.startedAt,
    initiatedBy: state.operation.initiatedBy,
  };
  const all = [...(before.history ?? []), latest];
  return all.slice(Math.max(0, all.length - (brief?.spec.revisionHistoryLimit ?? DEFAULT_HISTORY_LIMIT)));
}

/** A time in it moves only with what it dates, so the same facts give the same status. */
export function statusOf(account: Account): ApplicationStatus {
  const { before, state, outlook, invalid, now } = account;
  const operated = { ...before, operationState: state, history: historyOf(account) };
  if (!outlook && !invalid) return operated;
  const { health, resources } = objectsPart(account, outlook?.sight);
  const since = before.health?.status === health?.status ? before.health?.lastTransitionTime : undefined;
  const conditions = stampedConditions(conditionsOf(account), before, now);
  return {
    ...{ ...operated, ...syncPart(account), resources },
    health: { ...health, lastTransitionTime: since ?? timestampOf(now) },
    conditions: conditions.length > 0 ? conditions : undefined,
  };
}
