/** Recognizes a sync that is refused only until another Application has gone. */
import { formatApp } from "../../core/app.ts";
import { toApp } from "../api/names.ts";
import { isAutomated } from "../api/operation.ts";
import { isApplication } from "../handover/member.ts";
import type { TreeNode } from "./tree.ts";

/** A status has the refusal only as text. */
const OTHER_OWNER = /belongs to the app (Application\/[-a-z\d]+\/[-.a-z\d]*[a-z\d])/g;

/** Whether a node's last sync wants objects only of Applications that the tree has dropped, or that are being deleted. */
export function awaitsHandover({ object }: TreeNode, nodes: readonly TreeNode[]): boolean {
  if (!object || !isApplication(object) || !isAutomated(object)) return false;
  const message = object.status?.operationState?.message ?? "";
  const owners = Array.from(message.matchAll(OTHER_OWNER), ([, owner]) => owner);
  const isStayingOwner = ({ object: other }: TreeNode): boolean =>
    other !== undefined &&
    isApplication(other) &&
    !other.metadata.deletionTimestamp &&
    owners.includes(formatApp(toApp(other)));
  return owners.length > 0 && !nodes.some(isStayingOwner);
}
