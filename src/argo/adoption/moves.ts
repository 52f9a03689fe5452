/** Finds all that moves with an Application or a set, however far an earlier run has come. */
import { toRef } from "../../core/identity.ts";
import type { Application, ResourceStatus } from "../api/application.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { getController } from "../appset/ownership.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import { isApplicationOrSet, isDeclaredBy } from "../ownership.ts";
import { findRemoteCluster } from "../status/summary.ts";
import type { Adoption, AdoptionSubject } from "./adoption.ts";
import { parseMoveMark } from "./holds.ts";

/** What is to move and where to, with the Applications and sets of both namespaces. */
export interface AdoptionState extends Pick<Adoption, "from" | "namespace" | "controller"> {
  readonly root: AdoptionSubject;
  /** The address of the cluster that has them. */
  readonly server: string;
  readonly originals: readonly FleetObject[];
  readonly copies: readonly FleetObject[];
}

/** One Application or set, as each namespace has it. */
export interface Move extends AdoptionSubject {
  readonly parent?: Move;
  /** Whether it is an Application that declares others which move. */
  readonly isParent: boolean;
  readonly original?: FleetObject;
  readonly copy?: FleetObject;
}

export function formatSubject({ kind, name }: { readonly kind: string; readonly name: string }): string {
  return `${kind}/${name}`;
}

const toId = ({ kind, metadata: { name } }: FleetObject): string => formatSubject({ kind, name });

export function toSubject({ kind, metadata: { name } }: FleetObject): AdoptionSubject {
  return { kind: kind === "Application" ? kind : "ApplicationSet", name };
}

/** Whether an Application deploys to the cluster that it is in. Only then can it declare others of that cluster. */
export function isLocal(object: FleetObject, { server }: Pick<AdoptionState, "server">): object is Application {
  return isApplication(object) && findRemoteCluster(object, server) === undefined;
}

/** The Applications and sets that an Application declares in the old namespace. */
function listDeclared(object: FleetObject, state: AdoptionState): ResourceStatus[] {
  const { resources = [] } = isLocal(object, state) ? parseApplicationStatus(object.status) : {};
  return resources.filter(
    (each) => isApplicationOrSet(each) && each.namespace === state.from && !each.requiresPruning && !each.hook,
  );
}

export function isOwnParent(object: FleetObject): boolean {
  return isApplication(object) && isDeclaredBy(object, toRef(object));
}

/** The Applications and sets that would make an original again. */
export function findParents(original: FleetObject, state: AdoptionState): FleetObject[] {
  const [ref, owner] = [toRef(original), getController(original)];
  return [...state.originals, ...state.copies].filter(
    (each) => (owner && owner.uid === each.metadata.uid) || (isLocal(each, state) && isDeclaredBy(each, ref)),
  );
}

/** The root and all below it, each before its children. A copy that has been released is no longer among them. */
export function findMoves(state: AdoptionState): Move[] {
  const [originals, copies] = [state.originals, state.copies].map(
    (all) => new Map(all.map((each) => [toId(each), each])),
  );
  const marks = new Map(state.copies.map((each) => [each, parseMoveMark(each, ANNOTATIONS.movingFrom)]));
  const moves = new Map<string, Move>();
  const visit = (subject: AdoptionSubject, parent?: Move): void => {
    const id = formatSubject(subject);
    if (moves.has(id)) return;
    const [original, copy] = [originals?.get(id), copies?.get(id)];
    const declared = original ? listDeclared(original, state).map(formatSubject) : [];
    const isParent = declared.length > 0 || (copy && marks.get(copy)?.isParent) === true;
    const move = { ...subject, parent, isParent, original, copy };
    moves.set(id, move);
    const children = [
      ...declared.flatMap((each) => originals?.get(each) ?? []),
      ...(original ? state.originals.filter((each) => getController(each)?.uid === original.metadata.uid) : []),
      ...state.copies.filter((each) => marks.get(each)?.namespace === state.from && marks.get(each)?.parent === id),
    ];
    for (const child of children) visit(toSubject(child), move);
  };
  visit(state.root);
  return [...moves.values()];
}

/** Whether a copy is there that this move has yet to release. */
export function isCopyHeld({ copy }: Move, { from }: AdoptionState): boolean {
  return parseMoveMark(copy, ANNOTATIONS.movingFrom)?.namespace === from;
}
