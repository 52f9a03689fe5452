/** Finds what stands in the way of a move, as far as the Applications and sets themselves show. */
import { formatApp } from "../../core/app.ts";
import { withoutCredentials } from "../../source/url.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { hasFailed, isRunning } from "../api/operation.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import { skipsReconcile } from "../settings/resolve.ts";
import type { AdoptionFinding, AdoptionSubject } from "./adoption.ts";
import { movesDestination } from "./copies.ts";
import { findSetError, hasSeenHold, parseMoveMark } from "./holds.ts";
import { type AdoptionState, findParents, formatSubject, isCopyHeld, type Move, toSubject } from "./moves.ts";

/** A finding about one move. It is a problem unless it says otherwise. */
export interface Finding extends Omit<AdoptionFinding, keyof AdoptionSubject> {
  readonly isWarning?: boolean;
}

/** How kubectl and `app adopt` name it. */
const formatArgument = ({ kind, name }: AdoptionSubject): string => `${kind.toLowerCase()}/${name}`;

function formatCommand(subject: AdoptionSubject, from: string, to: string): string {
  return `fairlead app adopt ${subject.kind === "Application" ? subject.name : formatArgument(subject)} --from ${from} -n ${to}`;
}

function checkCopy(move: Move, state: AdoptionState): Finding[] {
  const { original, copy, kind } = move;
  const { from, namespace } = state;
  if (!original && !copy) {
    const other = kind === "Application" && state.originals.find(({ metadata }) => metadata.name === move.name);
    const remedy = other
      ? `For the set of that name, give ${formatArgument(toSubject(other))}.`
      : `kubectl get ${kind.toLowerCase()}s -A shows where it is.`;
    return [{ reason: "NotFound", message: `It is neither in ${from} nor in ${namespace}.`, remedy }];
  }
  if (copy?.metadata.deletionTimestamp) {
    return [
      {
        reason: "NameTaken",
        message: `One of that name is being deleted in ${namespace}.`,
        remedy: "Wait until it has gone.",
      },
    ];
  }
  if (!original || !copy || isCopyHeld(move, state)) return [];
  const target = `${formatArgument(move)} -n ${namespace}`;
  const remove =
    kind === "Application"
      ? `kubectl patch ${target} --type merge -p '{"metadata": {"finalizers": null, "annotations": {"${ANNOTATIONS.skipReconcile}": "true"}}}' && kubectl delete ${target}`
      : `kubectl delete ${target} --cascade=orphan`;
  const remedy = `Rename one of them. If that one is not wanted, this removes it and leaves what it has deployed:\n${remove}`;
  return [{ reason: "NameTaken", message: `There is another of that name in ${namespace}.`, remedy }];
}

/** Finds a move that has begun and that this one is not the rest of. */
function checkOtherMove(move: Move, { from, namespace }: AdoptionState): Finding[] {
  const [leaving, arriving] = [ANNOTATIONS.movingTo, ANNOTATIONS.movingFrom].map((name) =>
    parseMoveMark(move.original, name),
  );
  const begun = parseMoveMark(move.copy, ANNOTATIONS.movingFrom);
  const describe = (message: string, remedy: string): Finding[] => [{ reason: "OtherMove", message, remedy }];
  const finish = (a: string, b: string) =>
    describe(`Its move from ${a} to ${b} has not ended.`, `Finish that first: ${formatCommand(move, a, b)}`);
  if (arriving) return finish(arriving.namespace, from);
  if (leaving && leaving.namespace !== namespace) return finish(from, leaving.namespace);
  if (begun && begun.namespace !== from) return finish(begun.namespace, namespace);
  if (!begun?.parent || move.parent) return [];
  return describe(`It is moving with ${begun.parent}.`, "Finish the move of that one.");
}

function checkActivity(move: Move, original: FleetObject, { from }: AdoptionState): Finding[] {
  if (original.metadata.deletionTimestamp) {
    return [
      {
        reason: "Deleting",
        message: "It is being deleted.",
        remedy: "Wait until it has gone, and create it in the new namespace.",
      },
    ];
  }
  if (!isApplication(original)) {
    const error = findSetError(original);
    if (error === undefined || (hasSeenHold(original) && parseMoveMark(original, ANNOTATIONS.movingTo))) return [];
    // Its Applications may not be those that it stands for, and its answer to the hold could not be told from this.
    const message = `Its controller reports an error: ${withoutCredentials(error)}`;
    return [{ reason: "SetError", message, remedy: "Mend the set first.", forcible: !hasSeenHold(original) }];
  }
  // A comparison that was under way may ask for a sync after the hold, and no controller will start that.
  const isStray = original.operation?.initiatedBy?.automated && parseMoveMark(original, ANNOTATIONS.movingTo);
  if ((!original.operation || isStray) && !isRunning(parseApplicationStatus(original.status).operationState)) return [];
  const resume = `kubectl annotate ${formatArgument(move)} -n ${from} ${ANNOTATIONS.skipReconcile}-`;
  const remedy = [
    ...(skipsReconcile(original.metadata.annotations) ? [`Let its controller go on: ${resume}`] : []),
    `Wait for the operation, or end it: fairlead app terminate ${from}/${move.name}`,
  ].join("\n");
  return [{ reason: "OperationRunning", message: "It has an operation in progress.", remedy }];
}

/** A takeover of objects that are in sync runs no hook, and so would report a success where a hook has failed. */
function checkLastSync(move: Move, original: FleetObject, { namespace }: AdoptionState): Finding[] {
  const { operationState: state, sync } = isApplication(original) ? parseApplicationStatus(original.status) : {};
  if (!state || !hasFailed(state) || state.operation.sync?.dryRun || sync?.status !== "Synced") return [];
  const message =
    "Its last sync has failed, as when a hook does. The move would not run that again, and would forget the failure.";
  const remedy = `Sync it until that succeeds. Or pass --force, and then run its hooks: fairlead app sync ${namespace}/${move.name}`;
  return [{ reason: "SyncFailed", message, remedy, forcible: true }];
}

function describeParent(parent: FleetObject, { from, namespace }: AdoptionState): Finding {
  const title = `${parent.kind} ${formatApp(parent.metadata)}`;
  const whole = `Move that one, and this moves with it: ${formatCommand(toSubject(parent), from, namespace)}`;
  const message = `${title} would make it again.`;
  if (!isApplication(parent)) return { reason: "HasParent", message, remedy: whole };
  const annotate = `kubectl annotate ${formatArgument(toSubject(parent))} -n ${parent.metadata.namespace} ${ANNOTATIONS.skipReconcile}`;
  if (skipsReconcile(parent.metadata.annotations) && !parent.operation) {
    const remedy = `After the move, commit metadata.namespace: ${namespace} in its manifest. Only then let the parent go on: ${annotate}- ${ANNOTATIONS.refresh}=normal`;
    return { reason: "ManifestOutdated", message: `${title} declares it, and is paused.`, remedy, isWarning: true };
  }
  const alone = `To move it alone, pause the parent first: ${annotate}=true`;
  return { reason: "HasParent", message, remedy: parent.metadata.namespace === from ? `${whole}\n${alone}` : alone };
}

function checkParents(move: Move, original: FleetObject, moving: ReadonlySet<string>, state: AdoptionState): Finding[] {
  const parents = findParents(original, state);
  const isMoving = (each: FleetObject): boolean =>
    each.metadata.namespace === state.from && moving.has(formatSubject(toSubject(each)));
  if (parents.length > 0 || move.parent)
    return parents.filter((each) => !isMoving(each)).map((each) => describeParent(each, state));
  const fields = `metadata.namespace${movesDestination(move, state) ? " and spec.destination.namespace" : ""}`;
  const message = `If you apply it from a file or with Terraform, set ${fields} to ${state.namespace} there, or it will be made again in ${state.from}.`;
  return [{ reason: "ManifestOutdated", message, isWarning: true }];
}

/** `moving` has all that moves, as `Kind/name`. */
export function checkMove(move: Move, moving: ReadonlySet<string>, state: AdoptionState): Finding[] {
  const { original } = move;
  const other = checkOtherMove(move, state);
  return [
    ...(other.length > 0 ? other : checkCopy(move, state)),
    ...(original
      ? [
          ...checkActivity(move, original, state),
          ...checkLastSync(move, original, state),
          ...checkParents(move, original, moving, state),
        ]
      : []),
  ];
}
