import { kindKey, kindKeyOf, type ObjectRef } from "./identity.ts";
import { textAt } from "./json.ts";
import type { KubeObject } from "./object.ts";

/** Objects of one kind in one namespace: all of them, or those picked by one of `name`, `owner` and `about`. */
export interface Query {
  /** A kind key, such as `apps/ReplicaSet`. */
  readonly kind: string;
  /** Default: the kind's preferred one. */
  readonly version?: string;
  readonly namespace?: string;
  readonly name?: string;
  /** The UID of the owner. */
  readonly owner?: string;
  /** For events: the UID of the object that they are about. */
  readonly about?: string;
  /** Selectors that everything wanted satisfies. They keep a watch small, and an answer may hold more. */
  readonly labelHint?: string;
  readonly fieldHint?: string;
}

/** What pure code knows of the cluster. */
export interface View {
  /** Undefined when there is no way to know, which is not the same as none. */
  find(query: Query): readonly KubeObject[] | undefined;
}

export const BLIND: View = { find: () => undefined };

export function queryFor(ref: ObjectRef): Query {
  return { kind: kindKey(ref), namespace: ref.namespace, name: ref.name };
}

export function lookUp(view: View, ref: ObjectRef): KubeObject | "absent" | "unknown" {
  const found = view.find(queryFor(ref));
  return found ? (found[0] ?? "absent") : "unknown";
}

/** An object answers a query when `indexesOf` the one includes `indexOf` the other. */
export function indexOf({ name, owner, about }: Query): string {
  if (name !== undefined) return `name:${name}`;
  if (owner !== undefined) return `owner:${owner}`;
  return about === undefined ? "all" : `about:${about}`;
}

export function indexesOf(object: KubeObject): string[] {
  const about = textAt(object, "involvedObject", "uid");
  const owners = (object.metadata.ownerReferences ?? []).map(({ uid }) => `owner:${uid}`);
  return ["all", `name:${object.metadata.name}`, ...owners, ...(about ? [`about:${about}`] : [])];
}

/** A view of a cluster that holds these objects and no others. */
export function viewOf(objects: readonly KubeObject[]): View {
  return {
    find: (query) =>
      objects.filter(
        (object) =>
          kindKeyOf(object) === query.kind &&
          object.metadata.namespace === query.namespace &&
          indexesOf(object).includes(indexOf(query)),
      ),
  };
}
