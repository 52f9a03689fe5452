/** Builds what each step of a move writes. */
import { withoutStamp } from "../../core/app.ts";
import { getIn, getText, isFields, parseJson, toJson, withField } from "../../core/json.ts";
import { filterKeys, type Labels } from "../../core/object.ts";
import { isDeployer } from "../../plan/apply/migration.ts";
import { TRACKING_ID } from "../../plan/apply/tracking.ts";
import type { Application, ApplicationStatus, Operation } from "../api/application.ts";
import { parseHistory, splitHistory } from "../api/history.ts";
import { ANNOTATIONS, APPLICATIONS, LAST_APPLIED } from "../api/names.ts";
import { isAutomated } from "../api/operation.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import { isApplicationOrSet } from "../ownership.ts";
import { withHold, withoutHold } from "./holds.ts";
import { type AdoptionState, formatSubject, isOwnParent, type Move } from "./moves.ts";

/** The annotations that speak of the original's controller, or ask something of it. */
const LEFT_BEHIND: readonly string[] = [
  ...[ANNOTATIONS.refresh, ANNOTATIONS.refreshTime, ANNOTATIONS.refreshSet, ANNOTATIONS.deletionApproved],
  ...[ANNOTATIONS.observed, ANNOTATIONS.progress, ANNOTATIONS.rollout, ANNOTATIONS.history, ANNOTATIONS.notifications],
];

const DESTINATION = ["spec", "destination", "namespace"];

/** The annotations that go along, and the note of where from. Two of them name the object's own namespace. */
function moveAnnotations({ metadata: { name, annotations } }: FleetObject, { from, namespace }: AdoptionState): Labels {
  const kept = filterKeys(annotations, (key) => !LEFT_BEHIND.includes(key));
  const [id, applied] = [kept[TRACKING_ID], parseJson(kept[LAST_APPLIED] ?? "")];
  return {
    ...kept,
    [ANNOTATIONS.movedFrom]: from,
    ...(id && { [TRACKING_ID]: id.replace(`:${from}/${name}`, `:${namespace}/${name}`) }),
    ...(isFields(applied) && { [LAST_APPLIED]: toJson(withField(applied, ["metadata", "namespace"], namespace)) }),
  };
}

/**
 * Whether the topmost parent's destination becomes the new namespace, which spares a commit where its children name
 * none. Anything but Argo CD's own kinds would be made a second time there, and a manifest of itself would undo it.
 */
export function movesDestination({ parent, isParent, original }: Move, { from }: AdoptionState): boolean {
  if (parent || !isParent || !original || !isApplication(original)) return false;
  const { resources = [] } = parseApplicationStatus(original.status);
  return (
    getText(original, ...DESTINATION) === from &&
    !isOwnParent(original) &&
    resources.every((each) => each.namespace !== from || each.hook || each.group === APPLICATIONS.group)
  );
}

/**
 * The history, and the objects, by which Fairlead's controller finds the leftovers. It takes only those that Argo CD
 * tracks for the app. A parent's children and what it has in the old namespace are left out, so that they are never
 * pruned. So is its history, since a rollback would make its children there again.
 */
function buildStatus(original: Application, { isParent }: Move, { from }: AdoptionState): ApplicationStatus {
  const { resources = [] } = parseApplicationStatus(original.status);
  const history = isParent ? [] : parseHistory(original).filter(({ failure }) => failure === undefined);
  return {
    history: splitHistory(history).history,
    resources: resources.filter(
      (each) => !each.hook && !(isParent && (each.namespace === from || isApplicationOrSet(each))),
    ),
  };
}

/**
 * A sync with no hooks of the revision that runs. Argo CD would start one with hooks, to put its marks on the objects. A
 * parent takes the latest revision, since the one that runs may make its children in the old namespace.
 */
function buildTrackingSync(original: Application, { isParent }: Move): Operation | undefined {
  const { status, revision, revisions } = parseApplicationStatus(original.status).sync ?? {};
  if (status !== "Synced" || !isAutomated(original)) return undefined;
  const { syncOptions } = original.spec.syncPolicy ?? {};
  const sync = { ...(!isParent && { revision, revisions }), syncOptions, syncStrategy: { apply: {} } };
  return { sync, initiatedBy: { automated: true } };
}

/** The copy of an original, with its hold. */
export function buildCopy(move: Move, original: FleetObject, state: AdoptionState): FleetObject {
  const { from, namespace, controller } = state;
  const free = { ...original, ...withoutStamp(withoutHold(original, ANNOTATIONS.movingTo)) } as FleetObject;
  const { name, labels, finalizers } = free.metadata;
  const copy = {
    apiVersion: free.apiVersion,
    kind: free.kind,
    metadata: { name, namespace, labels, finalizers, annotations: moveAnnotations(free, state) },
    spec: free.spec,
    ...(isApplication(free) && {
      status: buildStatus(free, move, state),
      operation: controller === "Argo CD" ? buildTrackingSync(free, move) : undefined,
    }),
  };
  return withHold(
    movesDestination(move, state) ? withField(copy, DESTINATION, namespace) : copy,
    ANNOTATIONS.movingFrom,
    { namespace: from, parent: move.parent && formatSubject(move.parent), isParent: move.isParent || undefined },
  );
}

/**
 * The part of a copy that its author has declared, with the hold. A parent inherits the fields of the copy's first
 * write, and removes those that its manifest lacks, so the rest is left to a second write under another manager.
 */
export function pickDeclared({ apiVersion, kind, metadata, spec }: FleetObject, original: FleetObject): FleetObject {
  const deployers = (original.metadata.managedFields ?? []).filter(isDeployer);
  const isDeclared = (field: string, key: string): boolean =>
    deployers.some(({ fieldsV1 }) => getIn(fieldsV1, "f:metadata", `f:${field}`, `f:${key}`));
  const hold: readonly string[] = [ANNOTATIONS.movingFrom, ANNOTATIONS.skipReconcile];
  const labels = filterKeys(metadata.labels, (key) => isDeclared("labels", key));
  const annotations = filterKeys(
    metadata.annotations,
    (key) => hold.includes(key) || (key !== ANNOTATIONS.notified && isDeclared("annotations", key)),
  );
  return { apiVersion, kind, metadata: { ...metadata, labels, annotations }, spec };
}

export function holdOriginal(original: FleetObject, { namespace }: AdoptionState): FleetObject {
  return withHold(original, ANNOTATIONS.movingTo, { namespace });
}

/** It asks for a refresh, or the controller could deploy the commit of its last poll, which may be an earlier one. */
export function releaseCopy(copy: FleetObject): FleetObject {
  const free = withoutHold(copy, ANNOTATIONS.movingFrom);
  return isApplication(free) ? withField(free, ["metadata", "annotations", ANNOTATIONS.refresh], "normal") : free;
}
