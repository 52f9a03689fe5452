import { at, fieldsAt, isFields, listAt, textAt, toJson } from "../resource/json.ts";
import type { Source } from "../source/render/source.ts";
import type { Application, Condition, OperationState, Revised, Sourced } from "./application.ts";
import { isObserved } from "./observed.ts";

/* Which parts of a status speak of the present spec. */

/** Go keeps these as they are written, so in them `false` is not the same as nothing. */
const FREE_FORM = new Set(["valuesObject", "commonLabels", "commonAnnotations"]);

/** Without what Argo CD's Go structs drop. Nulls go everywhere, as it writes its status with a merge patch. */
function compact(value: unknown, isFreeForm = false): unknown {
  if (Array.isArray(value)) {
    return value.length > 0 || isFreeForm ? value.map((item) => compact(item, isFreeForm)) : undefined;
  }
  if (!isFields(value)) return value === null || (!isFreeForm && (value === "" || value === false)) ? undefined : value;
  const fields = Object.entries(value)
    .map(([key, field]) => [key, compact(field, isFreeForm || FREE_FORM.has(key))] as const)
    .filter(([key, field]) => field !== undefined && (isFreeForm || toJson(field) !== "{}" || !FREE_FORM.has(key)));
  return fields.length > 0 || isFreeForm ? Object.fromEntries(fields) : undefined;
}

export function isAlike(a: unknown, b: unknown): boolean {
  return toJson(compact(a)) === toJson(compact(b));
}

/** Argo CD writes an empty `source` beside `sources`. */
export function sourcesIn({ source, sources }: Sourced = {}): readonly Source[] {
  if (sources?.length) return sources;
  return source && compact(source) ? [source] : [];
}

export function revisionsIn({ revision, revisions }: Revised = {}): readonly string[] {
  if (revisions?.some(Boolean)) return revisions;
  return revision ? [revision] : [];
}

function wasComparedToSpec({ spec, status }: Application): boolean {
  const compared = status?.sync?.comparedTo;
  if (!compared || !compact(compared)) return false;
  const [wanted, seen] = [fieldsAt(spec, "destination"), fieldsAt(compared, "destination")];
  // Argo CD may fill in whichever of the two the spec leaves out.
  const isSameCluster = ["server", "name"].every((key) => !wanted[key] || wanted[key] === seen[key]);
  // With a hydrator the spec has no source, and the status has the one that was derived.
  const isSameSource = sourcesIn(spec).length === 0 || isAlike(sourcesIn(spec), sourcesIn(compared));
  return (
    isSameCluster &&
    isSameSource &&
    isAlike(wanted.namespace, seen.namespace) &&
    isAlike(spec.ignoreDifferences, compared.ignoreDifferences)
  );
}

/** Whether the sync and health statuses are those of the present spec. */
export function isCurrent(application: Application): boolean {
  return isObserved(application) ?? wasComparedToSpec(application);
}

/** By the server's record of who wrote what, which is cut to seconds. Undefined where that does not tell. */
export function wasEditedAfter({ metadata }: Application, time: string | undefined): boolean | undefined {
  const isAuthor = (entry: unknown) => at(entry, "fieldsV1", "f:spec") && !isReporter(entry);
  const authors = listAt(metadata, "managedFields").filter(isAuthor);
  if (!time || authors.length === 0) return undefined;
  return authors.some((entry) => Date.parse(textAt(entry, "time") ?? "") > Date.parse(time));
}

/** Argo CD owns parts of the spec too, as it writes back its defaults. */
function isReporter(entry: unknown): boolean {
  return ["f:conditions", "f:reconciledAt"].some((field) => at(entry, "fieldsV1", "f:status", field));
}

/** The conditions that say that the present spec cannot be compared with the cluster. */
export function currentErrors(application: Application): Condition[] {
  const { sync, health, conditions } = application.status ?? {};
  const errors = (conditions ?? []).filter(({ type }) => type === "ComparisonError" || type === "InvalidSpecError");
  const observed = isObserved(application);
  if (observed !== undefined) return observed ? errors : [];
  const reporter = listAt(application.metadata, "managedFields").find(isReporter);
  const isOutdated = wasEditedAfter(application, textAt(reporter, "time"));
  const isCompared = wasComparedToSpec(application);
  if (!compact(sync?.comparedTo)) return isOutdated ? [] : errors;
  // For an invalid spec, Argo CD sets both statuses to Unknown and leaves `comparedTo` as it was.
  const isUnknown = sync?.status === "Unknown" && health?.status === "Unknown";
  const isRejected = isCompared ? !isOutdated : isOutdated === false && isUnknown;
  return errors.filter(({ type }) => (type === "InvalidSpecError" ? isRejected : isCompared));
}

/** Whether an operation tried the present sources at their present revisions, as far as it says what it tried. */
export function triedPresentSource({ spec, status }: Application, { operation, syncResult }: OperationState): boolean {
  const orElse = <T>(first: readonly T[], second: readonly T[]) => (first.length > 0 ? first : second);
  const sources = orElse(sourcesIn(syncResult), sourcesIn(operation?.sync));
  const wanted = orElse(sourcesIn(spec), sourcesIn(status?.sync?.comparedTo));
  if (sources.length > 0 && !isAlike(sources, wanted)) return false;
  const present = revisionsIn(status?.sync);
  // An operation that failed before it resolved a revision still has the branch's name.
  return orElse(revisionsIn(syncResult), revisionsIn(operation?.sync)).every(
    (tried, index) =>
      !tried || !present[index] || [present[index], wanted[index]?.targetRevision || "HEAD"].includes(tried),
  );
}

/** Argo CD writes an operation's end first, and what that did to the sync and health statuses a moment later. */
export function reflects(
  application: Application,
  { operation, syncResult, finishedAt = "" }: OperationState,
): boolean {
  const { sync, reconciledAt = "" } = application.status ?? {};
  const isEarlier = Date.parse(reconciledAt) < Date.parse(finishedAt);
  if (!isEarlier || operation?.sync?.dryRun || isObserved(application) !== undefined) return true;
  const present = revisionsIn(sync);
  return sync?.status === "Synced" && revisionsIn(syncResult).every((each, index) => each === present[index]);
}
