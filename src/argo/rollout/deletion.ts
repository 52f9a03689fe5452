/** The order in which Applications are deleted, which is the reverse of that of their syncs. */
import { truncateList } from "../../core/errors.ts";
import { getAnnotation } from "../../core/object.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { NO_STEP } from "../api/rollout.ts";
import { getController } from "../appset/ownership.ts";
import type { RolloutNode } from "./graph.ts";
import type { RolloutView } from "./view.ts";

/** The Applications of later steps that are going too, where the set's `deletionOrder` is `Reverse`. */
function listLaterSteps({ stage, application }: RolloutNode, view: RolloutView): RolloutNode[] {
  const isReversed = getAnnotation(application, ANNOTATIONS.deletionOrder)?.value === "Reverse";
  if (stage?.type !== "Step" || stage.number === NO_STEP || !isReversed) return [];
  const { uid, deletionTimestamp } = view.findParent(stage.parent)?.object.metadata ?? {};
  // Kubernetes deletes the Applications of a set that has gone in no order, so a later one may be yet to get its turn.
  const isBeingDeleted = ({ application: other }: RolloutNode): boolean =>
    Boolean(other.metadata.deletionTimestamp ?? deletionTimestamp) || uid !== getController(other)?.uid;
  return view.graph.listStages(stage.parent, (number) => number > stage.number).filter(isBeingDeleted);
}

/** Why the objects of an Application that is being deleted must stay for now. */
export function findDeletionBlocker(node: RolloutNode, view: RolloutView): string | undefined {
  const formatKeys = (nodes: readonly RolloutNode[]): string =>
    truncateList(
      nodes.map(({ key }) => key),
      3,
    ).join(", ");
  const isInCycle = (other: RolloutNode): boolean => view.graph.findPath(node, other.key).length > 0;
  const dependents = view.graph
    .listDependents(node.key)
    .filter((each) => view.isSameTenant(node.application, each.application) && !isInCycle(each));
  const staying = dependents.filter(({ application }) => !application.metadata.deletionTimestamp);
  if (staying.length > 0) {
    const remedy = `Delete that too, or take ${node.application.metadata.name} out of its ${ANNOTATIONS.dependsOn}`;
    return `Nothing is deleted while it is a dependency of ${formatKeys(staying)}. ${remedy}.`;
  }
  const first = [...dependents, ...listLaterSteps(node, view)];
  return first.length > 0 ? `It waits for the deletion of ${formatKeys(first)}.` : undefined;
}
