/** What an app's manifests alone show to go wrong when Argo CD first installs it. */
import type { HealthCheck } from "../../health/verdict.ts";
import { at, textAt } from "../../resource/json.ts";
import { CLAIM, isDefaultClass, isWorkload, LEASE } from "../../resource/kinds.ts";
import type { KubeObject, Origin } from "../../resource/object.ts";
import { compareStages, formatStage } from "../../resource/stage.ts";
import { BLIND } from "../../resource/view.ts";
import type { Declared } from "../declared.ts";
import { type Need, needsOf, providersOf } from "../needs.ts";
import { type Node, nameOf, nodesOf, waitsForPods } from "../node.ts";

export interface Pitfall {
  readonly hazard: "claim-deadlock" | "late-prerequisite" | "lease-never-created";
  readonly message: string;
  readonly origin: Origin;
}

/** What is known of the cluster, and of Argo CD's settings. */
export interface Surroundings {
  readonly storageClasses: readonly KubeObject[];
  readonly healthCheck?: HealthCheck;
}

const placed = (node: Node): string => `${nameOf(node)} (${formatStage(node.stage)})`;

export function pitfallsOf(declared: readonly Declared[], surroundings: Surroundings): Pitfall[] {
  const nodes = nodesOf(declared, BLIND).filter(({ stage }) => ["PreSync", "Sync", "PostSync"].includes(stage.phase));
  const providers = providersOf(nodes);
  const needs = new Map(nodes.map((node) => [node, needsOf(node, providers, BLIND)]));
  const workloads = nodes.filter(({ declared }) => isWorkload(declared.object));
  const firstUserOf = (claim: Node) => workloads.find((node) => needs.get(node)?.some(({ on }) => on === claim));
  const all = [
    ...providers.ofKind(CLAIM).flatMap((claim) => claimDeadlock(claim, firstUserOf(claim), surroundings)),
    ...nodes.flatMap((node) => latePrerequisites(node, needs.get(node) ?? [])),
    ...providers.ofKind(LEASE).map(skippedLease),
  ];
  return [...new Map(all.map((pitfall) => [pitfall.message, pitfall])).values()];
}

function claimDeadlock(claim: Node, user: Node | undefined, { storageClasses, healthCheck }: Surroundings): Pitfall[] {
  const { object, origin } = claim.declared;
  const className = textAt(object, "spec", "storageClassName");
  const isStatic = className === "" || Boolean(at(object, "spec", "volumeName"));
  if (!user || isStatic || compareStages(user.stage, claim.stage) <= 0) return [];
  // Many teams have met this, and have a health script that passes a Pending claim.
  if (healthCheck?.({ ...object, status: { phase: "Pending" } })?.status === "Healthy") return [];
  const classes = storageClasses.filter((each) =>
    className ? each.metadata.name === className : isDefaultClass(each),
  );
  if (classes.length > 0 && !classes.some((each) => each.volumeBindingMode === "WaitForFirstConsumer")) return [];
  const subject = className ? `the class ${className}` : "the default class";
  const premise = classes.length > 0 ? `As ${subject} is` : `If ${subject} is`;
  const message = `${placed(claim)} is first used by ${placed(user)}. ${premise} WaitForFirstConsumer, each waits for the other.`;
  return [{ hazard: "claim-deadlock", message, origin }];
}

/** Argo CD waits only for what has a health, and itself moves a namespace or a CRD up to its first user. */
function latePrerequisites(node: Node, needs: readonly Need[]): Pitfall[] {
  if (!waitsForPods(node) && node.kind !== CLAIM) return [];
  const { origin, placement } = node.declared;
  return needs
    .filter(({ on, strength, structural }) => {
      return strength === "required" && !structural && compareStages(on.stage, node.stage) > 0;
    })
    .map(({ on, verb }) => ({
      hazard: "late-prerequisite",
      message: `${placement.hook ? "The hook " : ""}${placed(node)} ${verb} ${placed(on)}, which is applied only after it.`,
      origin,
    }));
}

function skippedLease(lease: Node): Pitfall {
  const message = `${nameOf(lease)} is declared, and Argo CD never creates a Lease.`;
  return { hazard: "lease-never-created", message, origin: lease.declared.origin };
}
