import { BINDINGS, CLAIM, CLUSTER_ROLE, CRD, ROLE, STORAGE_CLASS, VOLUME } from "../resource/kinds.ts";
import { SECRET_PRODUCERS } from "../resource/references.ts";
import { compareStages, formatStage, type Stage } from "../resource/stage.ts";
import type { Deadlock } from "./deadlock.ts";
import type { Need, Providers } from "./needs.ts";
import { adviseMove, describe, type Node, nameOf, waitsForPods } from "./node.ts";
import type { Move } from "./plan.ts";
import type { Webhook } from "./webhook.ts";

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

export interface Ordering {
  readonly nodes: readonly Node[];
  readonly needs: ReadonlyMap<Node, readonly Need[]>;
  readonly providers: Providers;
  readonly webhooks: readonly Webhook[];
  readonly strict: boolean;
}

/** The needs that lead from an object in its own stage to the one that would have to move. */
type Chain = readonly { readonly of: Node; readonly need: Need }[];

type Moves = ReadonlyMap<Node, Move>;

/** Why the last object of a chain may not be written in an earlier stage. */
function objection(chain: Chain, to: Stage, { webhooks, strict }: Ordering): string | undefined {
  const { need } = chain.at(-1) ?? {};
  if (!need) return undefined;
  const { on } = need;
  if (need.structural) {
    const isNewKind = on.kind === CRD && !need.met && chain.length > 1;
    return isNewKind ? "Its operator would not be running yet, so creating it early would not help." : undefined;
  }
  if (!PASSIVE.has(on.kind)) return `Fairlead creates only passive objects early, and ${nameOf(on)} is not one.`;
  if (on.live)
    return `${nameOf(on)} exists without what is needed, and Fairlead never updates an object ahead of its wave.`;
  const skipped = webhooks.find(
    ({ configuration: { stage, live }, failsClosed, matches }) =>
      failsClosed &&
      !live &&
      compareStages(to, stage) <= 0 &&
      compareStages(stage, on.stage) < 0 &&
      matches(on) !== "no",
  );
  if (skipped) return `Creating ${nameOf(on)} early would slip it past the webhook ${skipped.name}.`;
  return strict ? `Strict order forbids creating ${nameOf(on)} early.` : undefined;
}

function deadlockOf(chain: Chain, last: Node, to: Stage, why: string): Deadlock {
  const cycle = chain.map(({ of, need }) => `${describe(of)} ${need.verb} ${nameOf(need.on)}`);
  return {
    cycle: [...cycle, `${describe(last)} waits for ${formatStage(to)} to be ready`],
    why,
    culprit: last.id,
    fix: adviseMove(last, to),
  };
}

function companions(node: Node, { needs, providers }: Ordering): readonly Need[] {
  const bindings = node.kind === "ServiceAccount" ? providers.bindingsOf(node.declared.ref) : [];
  const brought = bindings.map(
    (on): Need => ({
      on,
      verb: "gets its rights from",
      strength: "wanted",
      until: "written",
      met: on.live !== undefined,
    }),
  );
  return [...(needs.get(node) ?? []), ...brought];
}

/** The moves that bring the last object of a chain, and all that it needs, up to a stage. */
function pull(chain: Chain, to: Stage, made: (node: Node) => Move | undefined, ordering: Ordering): Moves | Deadlock {
  const moves = new Map<Node, Move>();
  const link = chain.at(-1);
  if (!link) return moves;
  const { on, verb, met, structural, strength } = link.need;
  const isInPlace = compareStages(made(on)?.to ?? on.stage, to) <= 0;
  if (isInPlace || strength === "optional" || (met && !structural)) return moves;
  const why = objection(chain, to, ordering);
  if (why) return strength === "wanted" ? moves : deadlockOf(chain, on, to, why);

  moves.set(on, { ref: on.declared.ref, from: on.stage, to, because: `${nameOf(link.of)} ${verb} it` });
  for (const need of companions(on, ordering)) {
    const more = pull([...chain, { of: on, need }], to, (node) => moves.get(node) ?? made(node), ordering);
    if ("cycle" in more) return strength === "wanted" ? new Map() : more;
    for (const [node, move] of more) moves.set(node, move);
  }
  return moves;
}

/** Finds each object that waits for a later stage, which in turn waits for it. Breaks that cycle if it safely can. */
export function planMoves(ordering: Ordering): { moves: Moves; deadlocks: Deadlock[] } {
  const moves = new Map<Node, Move>();
  const deadlocks: Deadlock[] = [];
  // Nodes come in the order of their stages, so a prerequisite moves once, to its first user.
  for (const node of ordering.nodes) {
    if (moves.has(node)) continue;
    for (const need of ordering.needs.get(node) ?? []) {
      if (need.strength === "wanted" && !waitsForPods(node) && need.on.kind !== VOLUME) continue;
      const found = pull([{ of: node, need }], node.stage, (other) => moves.get(other), ordering);
      if ("cycle" in found) deadlocks.push(found);
      else for (const [moved, move] of found) moves.set(moved, move);
    }
  }
  return { moves, deadlocks };
}
