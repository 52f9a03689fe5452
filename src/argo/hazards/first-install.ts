/** What an app's manifests alone show to go wrong when Argo CD first installs it. */

import { getIn, getText } from "../../core/json.ts";
import { CLAIM, isDefaultClass, isWorkload, LEASE } from "../../core/kinds.ts";
import type { KubeObject, Origin } from "../../core/object.ts";
import { compareStages, formatStage } from "../../core/stage.ts";
import { UNKNOWN_VIEW } from "../../core/view.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import { SYNC_PHASES } from "../../plan/desired/annotations.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { type Dependency, findDependencies, indexProviders } from "../../plan/order/dependencies.ts";
import { formatNode, isWaitingForPods, type PlanNode, toNodes } from "../../plan/order/graph.ts";

interface ArgoHazard {
  readonly hazard: "claim-deadlock" | "late-prerequisite" | "lease-never-created";
  readonly message: string;
  readonly origin: Origin;
}

/** What is known of the cluster, and of Argo CD's settings. */
export interface ArgoHazardContext {
  readonly storageClasses: readonly KubeObject[];
  readonly healthCheck?: HealthCheck;
}

const formatWithStage = (node: PlanNode): string => `${formatNode(node)} (${formatStage(node.stage)})`;

export function findArgoHazards(declared: readonly DesiredObject[], context: ArgoHazardContext): ArgoHazard[] {
  const nodes = toNodes(declared, UNKNOWN_VIEW).filter(({ stage }) => SYNC_PHASES.includes(stage.phase));
  const providers = indexProviders(nodes);
  const needs = new Map(nodes.map((node) => [node, findDependencies(node, providers, UNKNOWN_VIEW)]));
  const workloads = nodes.filter(({ declared }) => isWorkload(declared.object));
  const findFirstUser = (claim: PlanNode) => workloads.find((node) => needs.get(node)?.some(({ on }) => on === claim));
  const all = [
    ...providers.findByKind(CLAIM).flatMap((claim) => findClaimDeadlock(claim, findFirstUser(claim), context)),
    ...nodes.flatMap((node) => findLatePrerequisites(node, needs.get(node) ?? [])),
    ...providers.findByKind(LEASE).map(describeSkippedLease),
  ];
  return [...new Map(all.map((hazard) => [hazard.message, hazard])).values()];
}

function findClaimDeadlock(claim: PlanNode, user: PlanNode | undefined, context: ArgoHazardContext): ArgoHazard[] {
  const { storageClasses, healthCheck } = context;
  const { object, origin } = claim.declared;
  const className = getText(object, "spec", "storageClassName");
  const isStatic = className === "" || Boolean(getIn(object, "spec", "volumeName"));
  if (!user || isStatic || compareStages(user.stage, claim.stage) <= 0) return [];
  // Many teams have met this, and have a health script that passes a Pending claim.
  if (healthCheck?.({ ...object, status: { phase: "Pending" } })?.status === "Healthy") return [];
  const classes = storageClasses.filter((each) =>
    className ? each.metadata.name === className : isDefaultClass(each),
  );
  if (classes.length > 0 && !classes.some((each) => each.volumeBindingMode === "WaitForFirstConsumer")) return [];
  const subject = className ? `the class ${className}` : "the default class";
  const premise = classes.length > 0 ? `As ${subject} is` : `If ${subject} is`;
  const message = `${formatWithStage(claim)} is first used by ${formatWithStage(user)}. ${premise} WaitForFirstConsumer, each waits for the other.`;
  return [{ hazard: "claim-deadlock", message, origin }];
}

/** Finds what a node needs too early. Argo CD waits only for what has a health, and moves namespaces and CRDs up. */
function findLatePrerequisites(node: PlanNode, needs: readonly Dependency[]): ArgoHazard[] {
  if (!isWaitingForPods(node) && node.kind !== CLAIM) return [];
  const { origin, placement } = node.declared;
  return needs
    .filter(({ strength, structural }) => strength === "required" && !structural)
    .filter(({ on }) => compareStages(on.stage, node.stage) > 0)
    .map(({ on, verb }) => ({
      hazard: "late-prerequisite",
      message: `${placement.hook ? "The hook " : ""}${formatWithStage(node)} ${verb} ${formatWithStage(on)}, which is applied only after it.`,
      origin,
    }));
}

function describeSkippedLease(lease: PlanNode): ArgoHazard {
  const message = `${formatNode(lease)} is declared, and Argo CD never creates a Lease.`;
  return { hazard: "lease-never-created", message, origin: lease.declared.origin };
}
