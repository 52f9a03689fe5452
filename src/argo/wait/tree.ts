/** The Applications and ApplicationSets below some others, as their statuses and owner references show them. */

import { formatApp, getOwnerApp } from "../../core/app.ts";
import { groupBy } from "../../core/collections.ts";
import type { Application } from "../api/application.ts";
import { toApp } from "../api/names.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { getController } from "../appset/ownership.ts";
import type { ApplicationSet } from "../appset/spec.ts";
import { isApplication } from "../handover/member.ts";
import { isApplicationOrSet } from "../ownership.ts";
import { MAX_LISTED_RESOURCES } from "../status/results.ts";
import { findRemoteCluster } from "../status/summary.ts";

/** Names an Application or an ApplicationSet. */
export interface TreeRef {
  readonly kind: "Application" | "ApplicationSet";
  readonly namespace: string;
  readonly name: string;
}

export type TreeObject = Application | ApplicationSet;

/** What has been read of a cluster's Applications and sets. `pending` is what has yet to be read. */
export interface TreeView {
  /** The address of that cluster. */
  readonly server: string;
  find(ref: TreeRef): TreeObject | "absent" | "pending" | "forbidden";
  listApplications(namespace: string): readonly Application[] | "pending" | "forbidden";
}

export interface TreeNode {
  readonly ref: TreeRef;
  /** Undefined if there is no such object. */
  readonly object?: TreeObject;
  /** The node that declares or generates it. Following these never leads in a circle. */
  readonly parent?: TreeNode;
  /** Whether the parent has yet to apply what it declares, so that this object's spec may be about to change. */
  readonly isOutOfSync?: boolean;
}

export interface ApplicationTree {
  readonly nodes: readonly TreeNode[];
  /** False while something has yet to be read, so that nodes may be missing. */
  readonly isComplete: boolean;
  /** What the user may not read, as in "Application argocd/web". */
  readonly forbidden: readonly string[];
  /** A sentence for each parent whose children are in another cluster, and so are no nodes. */
  readonly notes: readonly string[];
}

type Child = Pick<TreeNode, "ref" | "isOutOfSync">;
type OpenNode = { -readonly [Field in keyof TreeNode]: TreeNode[Field] };

export const formatTreeRef = ({ kind, namespace, name }: TreeRef): string => `${kind} ${namespace}/${name}`;

export function toTreeRef(object: TreeObject): TreeRef {
  const { namespace, name } = object.metadata;
  return { kind: isApplication(object) ? "Application" : "ApplicationSet", namespace, name };
}

/** A node's parent, and then that one's, up to a root. */
export function listAncestors({ parent }: TreeNode): TreeNode[] {
  return parent ? [parent, ...listAncestors(parent)] : [];
}

/** The Applications and sets that a status lists, without hooks and those that have left the source. */
export function listDeclaredChildren(application: Application): Child[] {
  const { resources } = application.status ?? {};
  // Checking a status costs more than this glance, and most have no children.
  if (!Array.isArray(resources) || !resources.some((each) => each && isApplicationOrSet(each))) return [];
  return (parseApplicationStatus(application.status).resources ?? [])
    .filter((each) => isApplicationOrSet(each) && !each.hook && !each.requiresPruning)
    .map(({ kind, name, namespace, status }) => ({
      ref: { kind: kind as TreeRef["kind"], namespace: namespace || application.metadata.namespace, name },
      isOutOfSync: status !== "Synced",
    }));
}

/** Builds the tree of these roots. Unless it is `recursive`, it has only them, with the links between them. */
export function buildTree(view: TreeView, roots: readonly TreeObject[], recursive: boolean): ApplicationTree {
  const nodes = new Map<string, OpenNode>();
  const [forbidden, notes] = [new Set<string>(), new Set<string>()];
  const byOwner = new Map<string, Map<string, Application[]>>();
  let isComplete = true;

  const isRead = <T>(answer: T | "pending" | "forbidden", what: string): answer is T => {
    if (answer === "pending") isComplete = false;
    if (answer === "forbidden") forbidden.add(what);
    return answer !== "pending" && answer !== "forbidden";
  };
  /** The Applications of a namespace that have this set's UID as their controller, or this app's stamp. */
  const listOwned = (namespace: string, owner: string | undefined): Child[] => {
    if (!byOwner.has(namespace)) {
      const all = view.listApplications(namespace);
      const known = isRead(all, `the Applications in ${namespace}`) ? all : [];
      const owners = groupBy(known, (each) => getController(each)?.uid ?? getOwnerApp(each));
      byOwner.set(namespace, owners);
    }
    return (byOwner.get(namespace)?.get(owner ?? "") ?? []).map((each) => ({ ref: toTreeRef(each) }));
  };
  const listChildren = (object: TreeObject): Child[] => {
    if (!isApplication(object)) return listOwned(object.metadata.namespace, object.metadata.uid);
    const declared = listDeclaredChildren(object);
    const cluster = declared.length > 0 ? findRemoteCluster(object, view.server) : undefined;
    if (cluster) {
      const title = formatTreeRef(toTreeRef(object));
      if (recursive) notes.add(`The children of ${title} are in another cluster, ${cluster}, and were not read.`);
      return [];
    }
    if (!recursive || (object.status?.resources?.length ?? 0) < MAX_LISTED_RESOURCES) return declared;
    // The status has been cut short, and only their stamps tell of the other children.
    const namespaces = new Set([object.metadata.namespace, ...declared.map(({ ref }) => ref.namespace)]);
    return [...declared, ...[...namespaces].flatMap((each) => listOwned(each, formatApp(toApp(object))))];
  };
  const addNode = (ref: TreeRef): OpenNode | undefined => {
    const found = view.find(ref);
    if (!isRead(found, formatTreeRef(ref))) return undefined;
    const node = { ref, object: found === "absent" ? undefined : found };
    nodes.set(formatTreeRef(ref), node);
    return node;
  };

  for (const object of roots) nodes.set(formatTreeRef(toTreeRef(object)), { ref: toTreeRef(object), object });
  // A Map's iterator also visits what is added on the way.
  for (const parent of nodes.values()) {
    if (!parent.object || parent.object.metadata.deletionTimestamp) continue;
    const above = new Set([parent, ...listAncestors(parent)]);
    for (const { ref, isOutOfSync } of listChildren(parent.object)) {
      const child = nodes.get(formatTreeRef(ref)) ?? (recursive ? addNode(ref) : undefined);
      if (child && !child.parent && !above.has(child)) Object.assign(child, { parent, isOutOfSync });
    }
  }
  return { nodes: [...nodes.values()], isComplete, forbidden: [...forbidden], notes: [...notes] };
}
