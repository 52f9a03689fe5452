import { BINDINGS, CLAIM, CLUSTER_ROLE, CRD, ROLE, STORAGE_CLASS, VOLUME } from "../../core/kinds.ts";
import { SECRET_PRODUCERS } from "../../core/references.ts";
import { compareStages, formatStage, type Stage } from "../../core/stage.ts";
import type { Move } from "../plan.ts";
import type { DependenciesByNode, Dependency, ProviderIndex } from "./dependencies.ts";
import { adviseMove, type Deadlock, describeNode, formatNode, isWaitingForPods, type PlanNode } from "./graph.ts";
import type { AdmissionWebhook } from "./webhooks.ts";

/** Kinds that run nothing and decide nothing for others, so that creating one early is harmless. */
const PASSIVE = new Set([
  ...[
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "Service",
    CLAIM,
    VOLUME,
    STORAGE_CLASS,
    ROLE,
    CLUSTER_ROLE,
    ...BINDINGS,
  ],
  ...["scheduling.k8s.io/PriorityClass", "node.k8s.io/RuntimeClass"],
  ...["resource.k8s.io/ResourceClaim", "resource.k8s.io/ResourceClaimTemplate"],
  ...["cert-manager.io/Issuer", "cert-manager.io/ClusterIssuer", ...SECRET_PRODUCERS],
  ...["external-secrets.io/SecretStore", "external-secrets.io/ClusterSecretStore"],
]);

export interface MoveInput {
  readonly nodes: readonly PlanNode[];
  readonly dependencies: DependenciesByNode;
  readonly providers: ProviderIndex;
  readonly webhooks: readonly AdmissionWebhook[];
  readonly strict: boolean;
}

/** The dependencies that lead from an object in its own stage to the one that would have to move. */
type DependencyChain = readonly { readonly of: PlanNode; readonly dependency: Dependency }[];

type Moves = ReadonlyMap<PlanNode, Move>;

/** Why the last object of a chain may not be written in an earlier stage. */
function findMoveObstacle(chain: DependencyChain, to: Stage, { webhooks, strict }: MoveInput): string | undefined {
  const { dependency } = chain.at(-1) ?? {};
  if (!dependency) return undefined;
  const { on } = dependency;
  if (dependency.structural) {
    const isNewKind = on.kind === CRD && !dependency.met && chain.length > 1;
    return isNewKind ? "Its operator would not be running yet, so creating it early would not help." : undefined;
  }
  if (!PASSIVE.has(on.kind)) return `Fairlead creates only passive objects early, and ${formatNode(on)} is not one.`;
  if (on.live)
    return `${formatNode(on)} exists without what is needed, and Fairlead never updates an object ahead of its wave.`;
  const skipped = webhooks.find(
    ({ configuration: { stage, live }, failsClosed, matches }) =>
      failsClosed &&
      !live &&
      compareStages(to, stage) <= 0 &&
      compareStages(stage, on.stage) < 0 &&
      matches(on) !== "no",
  );
  if (skipped) return `Creating ${formatNode(on)} early would slip it past the webhook ${skipped.name}.`;
  return strict ? `Strict order forbids creating ${formatNode(on)} early.` : undefined;
}

function describeDeadlock(chain: DependencyChain, last: PlanNode, to: Stage, why: string): Deadlock {
  const cycle = chain.map(
    ({ of, dependency }) => `${describeNode(of)} ${dependency.verb} ${formatNode(dependency.on)}`,
  );
  return {
    cycle: [...cycle, `${describeNode(last)} waits for ${formatStage(to)} to be ready`],
    why,
    stepToFix: last.id,
    fix: adviseMove(last, to),
  };
}

function findCompanions(node: PlanNode, { dependencies, providers }: MoveInput): readonly Dependency[] {
  const bindings = node.kind === "ServiceAccount" ? providers.findBindings(node.declared.ref) : [];
  const brought = bindings.map(
    (on): Dependency => ({
      on,
      verb: "gets its rights from",
      strength: "wanted",
      until: "written",
      met: on.live !== undefined,
    }),
  );
  return [...(dependencies.get(node) ?? []), ...brought];
}

/** The moves that bring the last object of a chain, and all that it needs, up to a stage. */
function pullForward(
  chain: DependencyChain,
  to: Stage,
  made: (node: PlanNode) => Move | undefined,
  input: MoveInput,
): Moves | Deadlock {
  const moves = new Map<PlanNode, Move>();
  const link = chain.at(-1);
  if (!link) return moves;
  const { on, verb, met, structural, strength } = link.dependency;
  const isInPlace = compareStages(made(on)?.to ?? on.stage, to) <= 0;
  if (isInPlace || strength === "optional" || (met && !structural)) return moves;
  const why = findMoveObstacle(chain, to, input);
  if (why) return strength === "wanted" ? moves : describeDeadlock(chain, on, to, why);

  moves.set(on, { ref: on.declared.ref, from: on.stage, to, because: `${formatNode(link.of)} ${verb} it` });
  for (const dependency of findCompanions(on, input)) {
    const more = pullForward([...chain, { of: on, dependency }], to, (node) => moves.get(node) ?? made(node), input);
    if ("cycle" in more) return strength === "wanted" ? new Map() : more;
    for (const [node, move] of more) moves.set(node, move);
  }
  return moves;
}

/** Finds each object that waits for a later stage, which in turn waits for it. Breaks that cycle if it safely can. */
export function planMoves(input: MoveInput): { moves: Moves; deadlocks: Deadlock[] } {
  const moves = new Map<PlanNode, Move>();
  const deadlocks: Deadlock[] = [];
  // Nodes come in the order of their stages, so a prerequisite moves once, to its first user.
  for (const node of input.nodes) {
    if (moves.has(node)) continue;
    for (const dependency of input.dependencies.get(node) ?? []) {
      if (dependency.strength === "wanted" && !isWaitingForPods(node) && dependency.on.kind !== VOLUME) continue;
      const found = pullForward([{ of: node, dependency }], node.stage, (other) => moves.get(other), input);
      if ("cycle" in found) deadlocks.push(found);
      else for (const [moved, move] of found) moves.set(moved, move);
    }
  }
  return { moves, deadlocks };
}
