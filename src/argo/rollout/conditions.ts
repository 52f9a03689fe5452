/** Says in an Application's conditions what runs, what its sources ask for, and why the two differ. */
import { formatApp } from "../../core/app.ts";
import type { ApplicationCondition } from "../api/application.ts";
import {
  DEPENDENCY_ERROR,
  formatBlocker,
  formatRevisions,
  HELD,
  isSameRevisions,
  PREREQUISITE,
  type Revisions,
  ROLLBACK_FAILED,
  ROLLED_BACK,
  type RolloutState,
} from "../api/rollout.ts";
import { findDependencyErrors, type RolloutGraph, type RolloutNode } from "./graph.ts";
import { describePrerequisites, type Prerequisite } from "./prerequisites.ts";

export interface RolloutConditionsInput {
  readonly node: RolloutNode;
  readonly graph: RolloutGraph;
  readonly state: RolloutState;
  /** The revisions of its last full sync, and the latest ones. */
  readonly running: Revisions | undefined;
  readonly latest: Revisions | undefined;
  readonly isOperating: boolean;
  /** Why its sync of the latest revision has failed, where a gate keeps the automation from saying so. */
  readonly failure?: string;
  readonly prerequisites: readonly Prerequisite[];
}

function describeHold({ state: { held, passed }, running }: RolloutConditionsInput): string | undefined {
  if (!held?.hasChanges || held.reason === "InvalidDependency") return undefined;
  const revisions = running && passed?.isCurrent ? passed.revisions : running;
  const [runs, wanted] = [revisions && formatRevisions(revisions), formatRevisions(held.revisions)];
  const subject = runs === wanted ? "Its new spec or values wait" : `The sync of ${wanted} waits`;
  return `${runs ? `It runs ${runs}. ` : ""}${subject} for ${formatBlocker(held)}`;
}

function describeRollback({
  node,
  state,
  running,
  latest,
  isOperating,
}: RolloutConditionsInput): ApplicationCondition[] {
  if (!state.rollback) return [];
  const { why, failure } = state.rollback;
  const isOfSpec = isSameRevisions(running, latest);
  const runs = isOfSpec ? "its earlier spec or values" : running ? formatRevisions(running) : "an earlier revision";
  const wanted = latest && !isOfSpec ? ` Its sources are at ${formatRevisions(latest)}.` : "";
  const until = `It stays so until its manifests change, or until you run: fairlead app sync ${formatApp(node.application.metadata)}`;
  if (failure !== undefined) {
    const message = `The rollback failed, and is not tried again: ${failure}\nIt was begun because ${why}${wanted}\n${until}`;
    return [{ type: ROLLBACK_FAILED, message }];
  }
  const headline = isOperating ? "It is being rolled back" : `It runs ${runs} after a rollback`;
  return [{ type: ROLLED_BACK, message: `${headline}, because ${why}\n${`${wanted} ${until}`.trim()}` }];
}

export function buildRolloutConditions(input: RolloutConditionsInput): ApplicationCondition[] {
  const { node, graph, prerequisites, failure } = input;
  const messages = {
    SyncError: failure,
    [DEPENDENCY_ERROR]: Object.values(findDependencyErrors(node, graph)).filter(Boolean).join("\n"),
    [HELD]: describeHold(input),
    [PREREQUISITE]: describePrerequisites(prerequisites),
  };
  const conditions = Object.entries(messages).flatMap(([type, message]) => (message ? { type, message } : []));
  return [...conditions, ...describeRollback(input)];
}
