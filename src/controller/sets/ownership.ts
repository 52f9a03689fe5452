/** Which set an Application belongs to, by its owner references. Pure. */
import type { Application } from "../../application/application.ts";
import type { OwnerReference } from "../../resource/object.ts";
import type { Subject } from "../ports.ts";
import { withMetadata } from "./member.ts";

const ownersOf = ({ metadata }: Application): readonly OwnerReference[] => metadata.ownerReferences ?? [];

export function controllerOf(application: Application): OwnerReference | undefined {
  return ownersOf(application).find(({ controller }) => controller);
}

export function isMemberOf(set: Subject, application: Application): boolean {
  return controllerOf(application)?.uid === set.metadata.uid;
}

/** As a member, or by a claim. */
export function isOwnedBy(set: Subject, application: Application): boolean {
  return ownersOf(application).some(({ uid }) => uid === set.metadata.uid);
}

export function isClaimed(member: Application, set: Subject): boolean {
  return ownersOf(member).some(({ kind, uid }) => kind === set.kind && uid !== set.metadata.uid);
}

export function adopted(application: Application, set: Subject): Application {
  if (isMemberOf(set, application)) return application;
  return withOwner(released(application, set), set, { controller: true, blockOwnerDeletion: true });
}

/** Kubernetes keeps an object while any owner is left. So a set that is renamed passes its Applications on. */
export function claimed(application: Application, set: Subject): Application {
  return isOwnedBy(set, application) ? application : withOwner(application, set, {});
}

export function released(application: Application, set: Subject): Application {
  return withMetadata(application, {
    ownerReferences: ownersOf(application).filter(({ uid }) => uid !== set.metadata.uid),
  });
}

function withOwner(application: Application, set: Subject, role: object): Application {
  const { name, uid = "" } = set.metadata;
  const reference = { apiVersion: set.apiVersion, kind: set.kind, name, uid, ...role };
  return withMetadata(application, { ownerReferences: [...ownersOf(application), reference] });
}
