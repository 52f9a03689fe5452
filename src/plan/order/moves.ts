import { CLAIM, CRD, RBAC_KINDS, STORAGE_CLASS, VOLUME } from "../../core/kinds.ts";
import { SECRET_PRODUCERS } from "../../core/references.ts";
import { compareStages, formatStage, type Stage } from "../../core/stage.ts";
import type { Move } from "../plan.ts";
import type { DependenciesByNode, Dependency, ProviderIndex } from "./dependencies.ts";
import { toDependency } from "./dependencies.ts";
import { adviseMove, type Deadlock, describeNode, formatNode, isWaitingForPods, type PlanNode } from "./graph.ts";
import type { AdmissionWebhook } from "./webhooks.ts";

/** Kinds that run nothing and decide nothing for others, so that creating one early is harmless. */
const PASSIVE = new Set([
  ...["ServiceAccount", "Secret", "ConfigMap", "Service", CLAIM, VOLUME, STORAGE_CLASS, ...RBAC_KINDS],
  ...["scheduling.k8s.io/PriorityClass", "node.k8s.io/RuntimeClass"],
  ...["resource.k8s.io/ResourceClaim", "resource.k8s.io/ResourceClaimTemplate"],
  ...["cert-manager.io/Issuer", "cert-manager.io/ClusterIssuer", ...SECRET_PRODUCERS],
  ...["external-secrets.io/SecretStore", "external-secrets.io/ClusterSecretStore"],
]);

interface MoveInput {
  readonly nodes: readonly PlanNode[];
  readonly dependencies: DependenciesByNode;
  readonly providers: ProviderIndex;
  readonly webhooks: readonly AdmissionWebhook[];
  readonly strict: boolean;
}

/** One object's dependency on another. */
type Link = Dependency & { readonly of: PlanNode };

type Moves = ReadonlyMap<PlanNode, Move>;

/** Why the object that a link leads to may not be written in an earlier stage. */
function findMoveObstacle({ on, structural, met }: Link, isDirect: boolean, to: Stage, input: MoveInput) {
  const { webhooks, strict } = input;
  if (structural) {
    const isNewKind = on.kind === CRD && !met && !isDirect;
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

function describeDeadlock(chain: readonly Link[], last: PlanNode, to: Stage, why: string): Deadlock {
  const links = chain.map(({ of, verb, on }) => `${describeNode(of)} ${verb} ${formatNode(on)}`);
  const cycle = [...links, `${describeNode(last)} waits for ${formatStage(to)} to be ready`];
  return { cycle, why, stepToFix: last.id, fix: adviseMove(last, to) };
}

function findCompanions(node: PlanNode, { dependencies, providers }: MoveInput): readonly Dependency[] {
  const bindings = node.kind === "ServiceAccount" ? providers.findBindings(node.declared.ref) : [];
  const brought = bindings.map((on) => toDependency(on, "gets its rights from", { strength: "wanted" }));
  return [...(dependencies.get(node) ?? []), ...brought];
}

/** The moves that bring a link's object, and all that it needs, up to a stage. `earlier` are the links that led there. */
function pullForward(
  earlier: readonly Link[],
  link: Link,
  to: Stage,
  made: (node: PlanNode) => Move | undefined,
  input: MoveInput,
): Moves | Deadlock {
  const moves = new Map<PlanNode, Move>();
  const chain = [...earlier, link];
  const { on, verb, met, structural, strength } = link;
  const isInPlace = compareStages(made(on)?.to ?? on.stage, to) <= 0;
  if (isInPlace || strength === "optional" || (met && !structural)) return moves;
  const why = findMoveObstacle(link, earlier.length === 0, to, input);
  if (why) return strength === "wanted" ? moves : describeDeadlock(chain, on, to, why);

  moves.set(on, { ref: on.declared.ref, from: on.stage, to, because: `${formatNode(link.of)} ${verb} it` });
  for (const dependency of findCompanions(on, input)) {
    const more = pullForward(chain, { ...dependency, of: on }, to, (node) => moves.get(node) ?? made(node), input);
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
      const found = pullForward([], { ...dependency, of: node }, node.stage, (other) => moves.get(other), input);
      if ("cycle" in found) deadlocks.push(found);
      else for (const [moved, move] of found) moves.set(moved, move);
    }
  }
  return { moves, deadlocks };
}
