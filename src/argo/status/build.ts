/** Builds an Application's status from the last comparison and the operation's state. */
import { truncateList } from "../../core/errors.ts";
import { formatRef, makeRef, toKey, toKindKey } from "../../core/identity.ts";
import { collectRenders, type StoredRender } from "../../core/release.ts";
import { formatTimestamp } from "../../core/units.ts";
import { type HealthByKey, type ObjectHealth, rollUpHealth, withEarlierFailure } from "../../health/rollup.ts";
import { describeOptionProblem, getOwnSyncOptions } from "../../plan/desired/annotations.ts";
import type {
  ApplicationCondition,
  ApplicationStatus,
  OperationState,
  ResourceStatus,
  RevisionHistory,
} from "../api/application.ts";
import { MISSING_VALUES } from "../api/names.ts";
import { hasFailed, isRunning } from "../api/operation.ts";
import { findFailedResources } from "../operation/automation.ts";
import { isForCurrentInputs, toRevisionFields, toSourceFields } from "../operation/request.ts";
import type { ResolvedApplication } from "../resolve.ts";
import { type ComparisonResult, isInSync, type LastComparison, type ResourceSummary } from "./comparison.ts";
import { fitToStatus, MAX_LISTED_RESOURCES, toResourceKey } from "./results.ts";
import { formatMessage } from "./wording.ts";

const MAX_LINE_LENGTH = 500;

/** What a status is made from. */
export interface StatusInput {
  readonly before: ApplicationStatus;
  readonly state: OperationState | undefined;
  readonly history?: readonly RevisionHistory[];
  readonly resolved?: ResolvedApplication;
  /** The last comparison of this spec. Without one, what the status says of sync and health stays as it is. */
  readonly last?: Pick<LastComparison, "comparison" | "error" | "awaitsValues">;
  /** Why the Application may not run. */
  readonly invalid?: string;
  readonly healths: HealthByKey;
  readonly condition?: ApplicationCondition;
  readonly now: number;
}

/** Gives each object's health. One that has failed a sync is Degraded until it is healthy, whatever grace it has left. */
function createHealthLookup(
  { healths, state, resolved }: StatusInput,
  comparison: ComparisonResult,
): (resource: ResourceSummary) => ObjectHealth {
  const isPresent = state && resolved && hasFailed(state) && isForCurrentInputs(state, resolved, comparison);
  const failed = new Set(
    (isPresent ? findFailedResources(state) : []).filter(({ status }) => status === "Synced").map(toResourceKey),
  );
  return ({ ref }) => withEarlierFailure(healths.get(toKey(ref)) ?? {}, failed.has(toKey(ref)));
}

function toResourceStatus(
  resource: ResourceSummary,
  { status, message }: ObjectHealth,
  isKnown: boolean,
): ResourceStatus {
  const { ref, version, wave, state, needsConfirmation } = resource;
  return {
    group: ref.group || undefined,
    version,
    kind: ref.kind,
    namespace: ref.namespace,
    name: ref.name,
    status: !isKnown ? "Unknown" : state === "same" ? "Synced" : "OutOfSync",
    health: status && { status, message: message && formatMessage(message, MAX_LINE_LENGTH) },
    syncWave: wave || undefined,
    requiresPruning: state === "left" || undefined,
    requiresDeletionConfirmation: needsConfirmation || undefined,
  };
}

function buildHealthAndResources(
  input: StatusInput,
  comparison: ComparisonResult | undefined,
): Pick<ApplicationStatus, "health" | "resources"> {
  if (!comparison) {
    const resources = input.before.resources?.map((each) => ({ ...each, health: undefined }));
    return { health: { status: "Unknown" }, resources: resources?.map((each) => ({ ...each, status: "Unknown" })) };
  }
  const healthOf = createHealthLookup(input, comparison);
  const plain = comparison.objects.filter(({ state }) => state !== "hook");
  const { status, message } = rollUpHealth(plain.map(healthOf), {
    isSyncing: isRunning(input.state),
    missingIf: "all",
    unknownRanks: "first",
  });
  const resources = fitToStatus(
    plain.map((resource) => toResourceStatus(resource, healthOf(resource), !input.last?.error)),
    (each) => each.status === "OutOfSync" || each.health?.message !== undefined,
    (each) => ({ ...each, health: each.health && { status: each.health.status } }),
  );
  return { health: { status, message: message && formatMessage(message, MAX_LINE_LENGTH) }, resources };
}

/** A sentence for each lookup that the app may not see the answer to. */
function describeForbiddenLookups({ inputs }: StoredRender): string[] {
  return (inputs?.lookups ?? []).flatMap(({ api, name, namespace, forbidden }) => {
    const what = name
      ? formatRef(makeRef(toKindKey(api), name, namespace), "")
      : `the ${api.plural}${namespace ? ` in ${namespace}` : ""}`;
    return forbidden ? `The chart looks up ${what}, and is not shown that: ${forbidden}.` : [];
  });
}

function collectWarnings({
  objects,
  skipped,
  desired,
  forbidden,
  excluded,
}: ComparisonResult): [string, readonly string[]][] {
  const left = objects.filter(({ kept, isExtraneous }) => kept && !isExtraneous);
  const leftOut = skipped.map((ref) => `${formatRef(ref)} is ruled out in argocd-cm, and is left out.`);
  const count = objects.filter(({ state }) => state !== "hook").length;
  return [
    ["InvalidSpecError", forbidden ? [forbidden] : []],
    ["ExcludedResourceWarning", [...(excluded ? [excluded] : leftOut), ...(desired.skipped ?? [])]],
    [
      "SharedResourceWarning",
      objects.flatMap(({ ref, rival }) => (rival ? `${formatRef(ref)} belongs to ${rival}.` : [])),
    ],
    ["ForbiddenLookupWarning", collectRenders(desired.manifests).flatMap(describeForbiddenLookups)],
    [
      "UnknownFieldWarning",
      objects.flatMap(({ ref, unknownFields }) =>
        unknownFields
          ? `${formatRef(ref)} has ${unknownFields.join(", ")}, which the cluster does not know. That is left out.`
          : [],
      ),
    ],
    ["RepeatedResourceWarning", desired.repeated],
    [
      "KeptResourceWarning",
      left.map(({ ref, kept }) => `${formatRef(ref)} is no longer declared, and stays: ${kept}.`),
    ],
    [
      "TruncatedStatusWarning",
      count > MAX_LISTED_RESOURCES ? [`The status lists ${MAX_LISTED_RESOURCES} of ${count} objects.`] : [],
    ],
  ];
}

function buildConditions({ resolved, last, invalid, condition }: StatusInput): ApplicationCondition[] {
  const { comparison, error, awaitsValues } = last ?? {};
  const ofObjects = (comparison?.desired.manifests ?? [])
    .flatMap(({ object }) => getOwnSyncOptions(object))
    .flatMap((option) => describeOptionProblem(option) ?? []);
  const groups: [string, readonly string[]][] = [
    ["InvalidSpecError", invalid ? [invalid] : []],
    [awaitsValues ? MISSING_VALUES : "ComparisonError", error ? [error] : []],
    ["UnsupportedFieldWarning", [...new Set([...(resolved?.unsupported ?? []), ...ofObjects])]],
    ...(comparison && !error ? collectWarnings(comparison) : []),
  ];
  const own = groups.flatMap(([type, lines]) =>
    lines.length > 0 ? { type, message: truncateList(lines).join("\n") } : [],
  );
  return condition ? [...own, condition] : own;
}

export function withTransitionTimes(
  conditions: readonly ApplicationCondition[],
  before: ApplicationStatus,
  now: number,
): ApplicationCondition[] {
  return conditions.map(({ type, message }) => ({
    type,
    message: formatMessage(message),
    lastTransitionTime:
      before.conditions?.find((each) => each.type === type)?.lastTransitionTime ?? formatTimestamp(now),
  }));
}

function buildSyncStatus({ resolved, last }: StatusInput): Partial<ApplicationStatus> {
  if (!resolved) return { sync: { status: "Unknown" } };
  const { spec, sources } = resolved;
  const { destination, ignoreDifferences } = spec;
  const comparedTo = { ...toSourceFields(resolved, sources), destination, ignoreDifferences };
  const comparison = last?.error ? undefined : last?.comparison;
  if (!comparison) return { sync: { status: "Unknown", comparedTo } };
  const { revisions, types } = comparison.desired;
  return {
    sync: {
      status: isInSync(comparison) ? "Synced" : "OutOfSync",
      ...toRevisionFields(resolved, revisions),
      comparedTo,
    },
    sourceType: spec.sources?.length ? undefined : types[0],
    sourceTypes: spec.sources?.length ? types.map((type) => type ?? "") : undefined,
    summary: { images: comparison.images.length > 0 ? comparison.images : undefined },
  };
}

/** Builds the whole status. A time in it moves only with what it dates, so the same input gives the same status. */
export function buildApplicationStatus(input: StatusInput): ApplicationStatus {
  const { before, state, history, last, invalid, now } = input;
  const operated = { ...before, operationState: state, history };
  if (!last && !invalid) return operated;
  const { health, resources } = buildHealthAndResources(input, last?.comparison);
  const since = before.health?.status === health?.status ? before.health?.lastTransitionTime : undefined;
  const conditions = withTransitionTimes(buildConditions(input), before, now);
  return {
    ...operated,
    ...buildSyncStatus(input),
    resources,
    health: { ...health, lastTransitionTime: since ?? formatTimestamp(now) },
    conditions: conditions.length > 0 ? conditions : undefined,
  };
}

/** A status that has just been built, with more conditions. */
export function withConditions(
  status: ApplicationStatus,
  more: readonly ApplicationCondition[],
  before: ApplicationStatus,
  now: number,
): ApplicationStatus {
  if (more.length === 0) return status;
  return { ...status, conditions: [...(status.conditions ?? []), ...withTransitionTimes(more, before, now)] };
}
