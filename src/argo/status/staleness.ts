/** Which parts of an Application's status describe its current spec. */
import { getFields, getIn, getList, getText, toDigest } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import {
  type Application,
  type ApplicationCondition,
  getRevisions,
  getSources,
  isEquivalent,
  type OperationState,
  omitEmpty,
} from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";

/*
 * An Application has no status subresource, so every status write raises its generation, and `comparedTo` covers only
 * part of the spec. The controller therefore says in an annotation which spec its status describes.
 */

const { include, acknowledgeExcluded, adopt, recreate, pruneProtected, timeout, grace } = ANNOTATIONS;
const OPTIONS = [include, acknowledgeExcluded, adopt, recreate, pruneProtected, timeout, grace];
const CHART_OPTIONS = [ANNOTATIONS.helmRelease, ANNOTATIONS.reuseValues, ANNOTATIONS.resetValues];

/** The YAML of the Application's patches, unless it is blank. It is not trimmed, since its indentation counts. */
export function findPatches({ metadata }: KubeObject): string | undefined {
  const yaml = getText(metadata, "annotations", ANNOTATIONS.patches);
  return yaml?.trim() ? yaml : undefined;
}

/** A hash of all that the Application's author asks for: the spec, and the annotations that are options. */
export function hashSpec(application: Application): string {
  const { spec, metadata } = application;
  const forCharts = [findPatches(application), ...CHART_OPTIONS.map((name) => metadata.annotations?.[name])];
  const options = OPTIONS.map((name) => metadata.annotations?.[name]);
  const valuesFrom = metadata.annotations?.[ANNOTATIONS.valuesFrom];
  if (valuesFrom) forCharts.push(valuesFrom);
  // Clusters hold these digests, so that of an Application with none of these must stay as it is.
  return toDigest(forCharts.some(Boolean) ? [spec, options, forCharts] : [spec, options]).slice(0, 16);
}

/** The value of the `observed` annotation. It names the status too, so it is void once another controller writes one. */
export function formatObservedAnnotation(specHash: string, reconciledAt: string | undefined): string {
  return `${specHash}@${reconciledAt ?? ""}`;
}

/** The hash of the spec that the status describes. Undefined if it is not Fairlead's controller that wrote the status. */
export function getObservedSpecHash({ metadata, status }: Application): string | undefined {
  const [hash, reconciledAt] = metadata.annotations?.[ANNOTATIONS.observed]?.split("@") ?? [];
  return reconciledAt === (status?.reconciledAt ?? "") ? hash : undefined;
}

/** Whether the status describes the current spec. Undefined if it is not Fairlead's controller that wrote it. */
export function isObserved(application: Application): boolean | undefined {
  const hash = getObservedSpecHash(application);
  return hash === undefined ? undefined : hash === hashSpec(application);
}

function wasComparedToSpec({ spec, status }: Application): boolean {
  const compared = status?.sync?.comparedTo;
  if (!compared || !omitEmpty(compared)) return false;
  const [wanted, seen] = [getFields(spec, "destination"), getFields(compared, "destination")];
  // Argo CD may fill in whichever of the two the spec leaves out.
  const isSameCluster = ["server", "name"].every((key) => !wanted[key] || wanted[key] === seen[key]);
  // With a hydrator the spec has no source, and the status has the one that was derived.
  const isSameSource = getSources(spec).length === 0 || isEquivalent(getSources(spec), getSources(compared));
  return (
    isSameCluster &&
    isSameSource &&
    isEquivalent(wanted.namespace, seen.namespace) &&
    isEquivalent(spec.ignoreDifferences, compared.ignoreDifferences)
  );
}

/** Whether the sync and health statuses are those of the present spec. */
export function isCurrent(application: Application): boolean {
  return isObserved(application) ?? wasComparedToSpec(application);
}

/** Whether the spec was edited after `time`, by `managedFields`, which are cut to seconds. Undefined if they do not say. */
export function wasEditedAfter({ metadata }: Application, time: string | undefined): boolean | undefined {
  const isAuthor = (entry: unknown) => getIn(entry, "fieldsV1", "f:spec") && !isStatusWriter(entry);
  const authors = getList(metadata, "managedFields").filter(isAuthor);
  if (!time || authors.length === 0) return undefined;
  return authors.some((entry) => Date.parse(getText(entry, "time") ?? "") > Date.parse(time));
}

/** Whether a `managedFields` entry is a controller's. Argo CD owns parts of the spec too, as it writes back defaults. */
function isStatusWriter(entry: unknown): boolean {
  return ["f:conditions", "f:reconciledAt"].some((field) => getIn(entry, "fieldsV1", "f:status", field));
}

/** The conditions that say that the present spec cannot be compared with the cluster. */
export function findCurrentErrors(application: Application): ApplicationCondition[] {
  const { sync, health, conditions } = application.status ?? {};
  const errors = (conditions ?? []).filter(({ type }) => type === "ComparisonError" || type === "InvalidSpecError");
  const observed = isObserved(application);
  if (observed !== undefined) return observed ? errors : [];
  const statusWriter = getList(application.metadata, "managedFields").find(isStatusWriter);
  const isOutdated = wasEditedAfter(application, getText(statusWriter, "time"));
  const isCompared = wasComparedToSpec(application);
  if (!omitEmpty(sync?.comparedTo)) return isOutdated ? [] : errors;
  // For an invalid spec, Argo CD sets both statuses to Unknown and leaves `comparedTo` as it was.
  const isUnknown = sync?.status === "Unknown" && health?.status === "Unknown";
  const isRejected = isCompared ? !isOutdated : isOutdated === false && isUnknown;
  return errors.filter(({ type }) => (type === "InvalidSpecError" ? isRejected : isCompared));
}

/** Whether an operation tried the present sources at their present revisions, as far as it says what it tried. */
export function hasTriedCurrentSource(
  { spec, status }: Application,
  { operation, syncResult }: OperationState,
): boolean {
  const orElse = <T>(first: readonly T[], second: readonly T[]) => (first.length > 0 ? first : second);
  const sources = orElse(getSources(syncResult), getSources(operation?.sync));
  const wanted = orElse(getSources(spec), getSources(status?.sync?.comparedTo));
  if (sources.length > 0 && !isEquivalent(sources, wanted)) return false;
  const present = getRevisions(status?.sync);
  // An operation that failed before it resolved a revision still has the branch's name.
  return orElse(getRevisions(syncResult), getRevisions(operation?.sync)).every(
    (tried, index) =>
      !tried || !present[index] || [present[index], wanted[index]?.targetRevision || "HEAD"].includes(tried),
  );
}

/** Whether the sync and health statuses show what an operation did. Argo CD writes them a moment after its end. */
export function isReflectedInStatus(
  application: Application,
  { operation, syncResult, finishedAt = "" }: OperationState,
): boolean {
  const { sync, reconciledAt = "" } = application.status ?? {};
  const isEarlier = Date.parse(reconciledAt) < Date.parse(finishedAt);
  if (!isEarlier || operation?.sync?.dryRun || isObserved(application) !== undefined) return true;
  const present = getRevisions(sync);
  return sync?.status === "Synced" && getRevisions(syncResult).every((each, index) => each === present[index]);
}
