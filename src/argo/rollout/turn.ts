/** Whether it is an Application's turn within its step of a `RollingSync`, once the earlier steps have passed. */
import { formatApp } from "../../core/app.ts";
import { ANNOTATIONS } from "../api/names.ts";
import { type Blocker, isSameRevisions, NO_STEP, type Revisions } from "../api/rollout.ts";
import { computeMaxUpdate, findSteps } from "../appset/rolling-sync.ts";
import type { RolloutNode } from "./graph.ts";
import { toRolloutMember } from "./member.ts";
import { describeWait } from "./order.ts";
import { formatParent, isTerminatingOrObsolete, type RolloutView } from "./view.ts";

/** Another Application of the step whose failure stops this one. One that waits for this one may be mended by it. */
function findFailedPeer(node: RolloutNode, peers: readonly RolloutNode[], view: RolloutView): RolloutNode | undefined {
  if (toRolloutMember(node.application).hasFailed) return undefined;
  return peers.find(
    (each) =>
      each.key !== node.key &&
      toRolloutMember(each.application).hasFailed &&
      view.graph.findPath(each, node.key).length === 0,
  );
}

/** What keeps an Application of a set from starting a sync of these revisions. */
export function findTurnBlocker(node: RolloutNode, revisions: Revisions, view: RolloutView): Blocker | undefined {
  const { stage, application, key } = node;
  if (stage?.type !== "Step") return undefined;
  const [set, title] = [view.findParent(stage.parent), formatParent(stage.parent)];
  const createManualBlocker = (why: string): Blocker => ({
    state: "suspended",
    reason: "Manual",
    awaited: "a sync by hand",
    cause: `Application ${key} ${why} of ${title}. To sync it, run: fairlead app sync ${key}`,
  });
  if (!set?.isObserved) return { state: "waiting", reason: "Parent", awaited: `${title} to update its Applications` };
  if (stage.number === NO_STEP) return createManualBlocker("matches no step");
  if (set.isPaused) {
    const advice = `To go on, run: fairlead appset resume ${formatApp(set.object.metadata)}`;
    const cause = `${title} has the annotation ${ANNOTATIONS.paused}. ${advice}`;
    return { state: "suspended", reason: "Paused", awaited: "its rollout to be resumed", cause };
  }
  const peers = view.graph.listStages(stage.parent, (number) => number === stage.number);
  const staying = peers.filter((each) => !isTerminatingOrObsolete(each, view));
  const failed = findFailedPeer(node, staying, view);
  if (failed) return describeWait(node, { node: failed, reason: "Step" }, view);
  const maxUpdate = computeMaxUpdate(findSteps(set.object)[stage.number - 1], staying.length);
  if (maxUpdate === 0) return createManualBlocker(`has a maxUpdate of 0 in step ${stage.number}`);
  if (maxUpdate === undefined || isSameRevisions(set.turns.get(application.metadata.name), revisions)) return undefined;
  return { state: "waiting", reason: "MaxUpdate", awaited: `its turn in step ${stage.number} of ${title}` };
}
