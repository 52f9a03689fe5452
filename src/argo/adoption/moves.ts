/** Finds all that moves with an Application or a set, however far an earlier run has come. */
import { groupBy, memoize } from "../../core/collections.ts";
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

/** The Applications and sets of both namespaces, by their UIDs and by the names of those that they declare. */
const PARENTS = new WeakMap<AdoptionState, ReadonlyMap<string, readonly { parent: FleetObject }[]>>();

function indexParents(state: AdoptionState) {
  const entries = [...state.originals, ...state.copies].flatMap((parent) => {
    const names = new Set(listDeclared(parent, state).map(({ name }) => name));
    return [parent.metadata.uid, ...names].map((key) => ({ key, parent }));
  });
  return groupBy(entries, ({ key }) => key);
}

/** The Applications and sets that would make an original again. */
export function findParents(original: FleetObject, state: AdoptionState): FleetObject[] {
  const [ref, owner] = [toRef(original), getController(original)];
  const index = memoize(PARENTS, state, () => indexParents(state));
  const candidates = [owner?.uid ?? "", ref.name].flatMap((key) => index.get(key) ?? []).map(({ parent }) => parent);
  return [...new Set(candidates)].filter(
    (each) => (owner && owner.uid === each.metadata.uid) || (isLocal(each, state) && isDeclaredBy(each, ref)),
  );
}

/** The root and all below it, each before its children. A copy that has been released is no longer among them. */
export function findMoves(state: AdoptionState): Move[] {
  const [originals, copies] = [state.originals, state.copies].map(
    (all) => new Map(all.map((each) => [toId(each), each])),
  );
  const marks = new Map(state.copies.map((each) => [each, parseMoveMark(each, ANNOTATIONS.movingFrom)]));
  const byOwner = groupBy(state.originals, (each) => getController(each)?.uid);
  const byParent = groupBy(state.copies, (each) => marks.get(each)?.parent);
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
      ...(byOwner.get(original?.metadata.uid ?? "") ?? []),
      ...(byParent.get(id) ?? []).filter((each) => marks.get(each)?.namespace === state.from),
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
