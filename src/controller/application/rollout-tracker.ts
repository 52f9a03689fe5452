/** Follows one Application's place in a rollout: it asks the gates, and listens for what they wait for. */
import type { Application, ApplicationCondition, ApplicationStatus } from "../../argo/api/application.ts";
import { isRunning } from "../../argo/api/operation.ts";
import type { SourceCommit } from "../../argo/api/progress.ts";
import { parseRolloutState, type RolloutState } from "../../argo/api/rollout.ts";
import { getGateRefresh } from "../../argo/operation/manual-gate.ts";
import { resolveDestination } from "../../argo/ownership.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import { buildRolloutConditions } from "../../argo/rollout/conditions.ts";
import { evaluateGates, type GateResult, getRecordedRevisions, hasGate } from "../../argo/rollout/gates.ts";
import { type RolloutNode, toRolloutNode } from "../../argo/rollout/graph.ts";
import { findPrerequisites, type Prerequisite } from "../../argo/rollout/prerequisites.ts";
import { advanceRolloutState, resetIfSpecChanged } from "../../argo/rollout/state.ts";
import type { RolloutView } from "../../argo/rollout/view.ts";
import type { ComparisonResult, LastComparison } from "../../argo/status/comparison.ts";
import { SECOND } from "../../core/units.ts";
import { TOPICS } from "../runtime/rollout-index.ts";
import type { ReconcileContext } from "./context.ts";

/** How soon to look again where this replica's own next poll may open the gate, of which no watch would tell. */
const POLL_RECHECK = SECOND;

/** What the gates say of an Application, with what they were asked. */
export interface RolloutAssessment extends GateResult {
  readonly node: RolloutNode;
  readonly before: RolloutState;
  readonly resolved: ResolvedApplication;
  readonly latest: ComparisonResult | undefined;
  readonly commits: readonly SourceCommit[];
  readonly wakeAt?: number;
}

/** A view that notes what a gate has asked of it, which is what may open that gate. */
class RecordingView implements RolloutView {
  readonly graph: RolloutView["graph"];
  readonly parents = new Set<string>();
  awaitsPoll = false;
  readonly #view: RolloutView;

  constructor(view: RolloutView) {
    this.#view = view;
    this.graph = view.graph;
  }

  readonly resolve: RolloutView["resolve"] = (commit) => this.#view.resolve(commit);
  readonly isSkipped: RolloutView["isSkipped"] = (application) => this.#view.isSkipped(application);
  readonly isSameTenant: RolloutView["isSameTenant"] = (a, b) => this.#view.isSameTenant(a, b);

  readonly findParent: RolloutView["findParent"] = (key) => {
    if (key !== undefined) this.parents.add(key);
    return this.#view.findParent(key);
  };

  readonly isBehind: RolloutView["isBehind"] = (object, commits) => {
    const isBehind = this.#view.isBehind(object, commits);
    this.awaitsPoll ||= isBehind;
    return isBehind;
  };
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
    const { isSynced, rollouts } = services.index;
    if (isSynced) return hasGate(rollouts.toNode(application), rollouts);
    const { stage, dependsOn } = toRolloutNode(application);
    if (!stage && dependsOn.length === 0) return false;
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
    const node = rollouts.toNode(application);
    const before = resetIfSpecChanged(parseRolloutState(application), resolved.specHash);
    const view = new RecordingView(rollouts);
    const isManualSync = getGateRefresh(operationState) !== undefined;
    const gates = evaluateGates({ node, view, resolved, last, before, operationState, isManualSync });
    const isWaiting = Boolean(gates.held ?? gates.manualBlocker ?? (gates.seen && !gates.comparison));
    const awaited = [
      ...gates.awaited.map(TOPICS.application),
      ...[...view.parents].map(TOPICS.parent),
      TOPICS.turn(node.key),
    ];
    this.#listen([...(gates.seen || node.dependsOn.length > 0 ? [TOPICS.edges] : []), ...(isWaiting ? awaited : [])]);
    if (isWaiting) for (const key of gates.awaited) void this.#context.services.background.expedite(key);
    const wakeAt = view.awaitsPoll && isWaiting ? this.#context.services.cluster.now() + POLL_RECHECK : undefined;
    return {
      ...gates,
      node,
      before,
      resolved,
      latest: last.error ? undefined : last.comparison,
      commits: last.tried.commits,
      wakeAt,
    };
  }

  /** The state and the conditions that go with a new status. */
  report(
    assessment: RolloutAssessment,
    previous: ApplicationStatus,
    status: ApplicationStatus,
    now: number,
  ): { state: RolloutState; conditions: ApplicationCondition[] } {
    const { node, latest, deployed } = assessment;
    const advanced = advanceRolloutState({
      ...assessment,
      status,
      now,
      gates: assessment,
      previous: previous.operationState,
    });
    const prerequisites = advanced.hasFailed ? this.#findPrerequisites(assessment) : [];
    const needs = [...new Set(prerequisites.map(({ application }) => application))];
    const state = { ...advanced, needs: needs.length > 0 ? needs : undefined };
    const compared = latest ?? deployed;
    const conditions = buildRolloutConditions({
      node,
      graph: this.#context.services.index.rollouts.graph,
      state,
      running: compared && getRecordedRevisions(compared),
      latest: latest?.desired.revisions,
      isOperating: isRunning(status.operationState),
      failure: assessment.failure,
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
    // A later wave that declares it may have no status yet, and waits for this app until it is named.
    if (node.stage?.type === "Wave") index.onNextChange(this.#context.onChange);
    return findPrerequisites(missing, index.applications.values()).filter(({ application }) => {
      const other = application === node.key ? undefined : index.applications.get(application);
      return (
        other &&
        resolveDestination(other, settings.resolveProject)?.target.server === resolved.projectContext.target.server
      );
    });
  }
}
