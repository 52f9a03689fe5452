/** Follows one Application's place in a rollout: it asks the gates, and listens for what they wait for. */
import type { Application, ApplicationCondition, ApplicationStatus } from "../../argo/api/application.ts";
import { hasFailed, isRunning } from "../../argo/api/operation.ts";
import { parseRolloutState, type RolloutState } from "../../argo/api/rollout.ts";
import { getGateRefresh } from "../../argo/operation/manual-gate.ts";
import { resolveDestination } from "../../argo/ownership.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import { type Admission, admit, getRecordedRevisions, hasGate } from "../../argo/rollout/admission.ts";
import { buildRolloutConditions } from "../../argo/rollout/conditions.ts";
import { type RolloutNode, toRolloutNode } from "../../argo/rollout/graph.ts";
import { findPrerequisites, type Prerequisite } from "../../argo/rollout/prerequisites.ts";
import { advanceRolloutState, forSpec } from "../../argo/rollout/state.ts";
import type { ComparisonResult, LastComparison } from "../../argo/status/comparison.ts";
import { SECOND } from "../../core/units.ts";
import { TOPICS } from "../runtime/rollout-index.ts";
import type { ReconcileContext } from "./context.ts";

/** How soon to look again where this replica's own next poll may open the gate, of which no watch would tell. */
const POLL_RECHECK = SECOND;

/** What the gates say of an Application, with what they were asked. */
export interface RolloutAssessment extends Admission {
  readonly node: RolloutNode;
  readonly before: RolloutState;
  readonly resolved: ResolvedApplication;
  readonly latest: ComparisonResult | undefined;
  readonly wakeAt?: number;
}

export class RolloutTracker {
  readonly #context: ReconcileContext;
  #unsubscribe = (): void => {};

  constructor(context: ReconcileContext) {
    this.#context = context;
  }

  /** Whether it has a gate. Undefined until all Applications are known, unless it can have none. */
  hasGate(application: Application): boolean | undefined {
    const { services, onChange } = this.#context;
    const node = toRolloutNode(application);
    if (!node.stage && node.dependsOn.length === 0) return false;
    if (services.index.isSynced) return hasGate(node, services.index.rollouts);
    services.index.onNextChange(onChange);
    return undefined;
  }

  assess(
    application: Application,
    resolved: ResolvedApplication,
    last: LastComparison,
    { operationState }: ApplicationStatus,
  ): RolloutAssessment {
    const { rollouts } = this.#context.services.index;
    const node = toRolloutNode(application);
    const before = forSpec(parseRolloutState(application), resolved.specHash);
    let hasSkew = false;
    const view = {
      graph: rollouts.graph,
      findParent: (key: string | undefined) => {
        if (key !== undefined) parents.add(key);
        return rollouts.findParent(key);
      },
      isSkipped: (each: Application) => rollouts.isSkipped(each),
      isBehind: (...question: Parameters<typeof rollouts.isBehind>) => {
        const isBehind = rollouts.isBehind(...question);
        hasSkew ||= isBehind;
        return isBehind;
      },
    };
    const parents = new Set<string>();
    const isAskedByHand = getGateRefresh(operationState) !== undefined;
    const admission = admit({ node, view, resolved, last, before, operationState, isAskedByHand });
    const isWaiting = Boolean(admission.held ?? admission.manualBlocker ?? (admission.seen && !admission.target));
    const awaited = [
      ...admission.awaited.map(TOPICS.application),
      ...[...parents].map(TOPICS.parent),
      TOPICS.turn(node.key),
    ];
    this.#listen([
      ...(admission.seen || node.dependsOn.length > 0 ? [TOPICS.edges] : []),
      ...(isWaiting ? awaited : []),
    ]);
    const wakeAt = hasSkew && isWaiting ? this.#context.services.cluster.now() + POLL_RECHECK : undefined;
    return { ...admission, node, before, resolved, latest: last.error ? undefined : last.comparison, wakeAt };
  }

  /** The state and the conditions that go with a new status. */
  report(
    assessment: RolloutAssessment,
    previous: ApplicationStatus,
    status: ApplicationStatus,
    now: number,
  ): { state: RolloutState; conditions: ApplicationCondition[] } {
    const { node, before, resolved, latest, deployed } = assessment;
    const prerequisites = hasFailed(status.operationState) ? this.#findPrerequisites(assessment) : [];
    const needs = [...new Set(prerequisites.map(({ application }) => application))];
    const input = { before, resolved, latest, status, now, admission: assessment, previous: previous.operationState };
    const state = { ...advanceRolloutState(input), needs: needs.length > 0 ? needs : undefined };
    const compared = latest ?? deployed;
    const conditions = buildRolloutConditions({
      node,
      graph: this.#context.services.index.rollouts.graph,
      state,
      running: compared && getRecordedRevisions(compared),
      latest: latest?.desired.revisions,
      isOperating: isRunning(status.operationState),
      prerequisites,
    });
    return { state, conditions };
  }

  close(): void {
    this.#unsubscribe();
  }

  #listen(topics: readonly string[]): void {
    this.#unsubscribe();
    this.#unsubscribe = this.#context.services.index.rollouts.subscribe(topics, this.#context.onChange);
  }

  #findPrerequisites({ node, resolved, latest }: RolloutAssessment): Prerequisite[] {
    const { index, settings } = this.#context.services;
    const missing = (latest?.objects ?? []).flatMap(({ ref, isMissing }) => (isMissing ? ref : []));
    if (missing.length === 0) return [];
    return findPrerequisites(missing, index.applications.values()).filter(({ application }) => {
      const other = application === node.key ? undefined : index.applications.get(application);
      return (
        other &&
        resolveDestination(other, settings.resolveProject)?.target.server === resolved.projectContext.target.server
      );
    });
  }
}
