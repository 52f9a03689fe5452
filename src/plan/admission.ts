import { CLUSTER_ROLE, grants } from "../resource/kinds.ts";
import { compareStages, formatStage, type Stage } from "../resource/stage.ts";
import type { Deadlock } from "./deadlock.ts";
import type { Graph } from "./graph.ts";
import type { Providers } from "./needs.ts";
import { adviseMove, describe, type Node, nameOf, type StageOf, waitsForPods } from "./node.ts";
import type { Edge } from "./plan.ts";
import type { Webhook } from "./webhook.ts";

export interface Layout {
  readonly nodes: readonly Node[];
  readonly stageOf: StageOf;
  readonly providers: Providers;
  readonly graph: Graph;
}

const idsOf = (nodes: readonly Node[]): string[] => nodes.map(({ id }) => id);

function inStage(nodes: readonly Node[], stage: Stage, { stageOf }: Layout): Node[] {
  return nodes.filter((node) => compareStages(stageOf(node), stage) === 0);
}

function backendEdges({ service, workloads, name }: Webhook, stage: Stage, layout: Layout): Edge[] {
  return inStage(service ? [service, ...workloads] : [], stage, layout).map(({ id }) => ({
    on: id,
    until: "ready",
    because: `needs the webhook ${name}, served by`,
  }));
}

/** The stage by whose end the webhook can answer, if that is still to come. */
function backendStage({ configuration, service, workloads }: Webhook, { stageOf }: Layout): Stage | undefined {
  // Behind a live Service, pods that are not declared may be serving it, as when a workload is renamed.
  if (!service || (service.live && configuration.live)) return undefined;
  const first = workloads.some(({ live }) => live) ? [] : workloads.map(stageOf).sort(compareStages).slice(0, 1);
  return [...(service.live ? [] : [stageOf(service)]), ...first].sort(compareStages).at(-1);
}

/** A backend that writes its own CA bundle into its configuration may not start until that exists. */
function isSelfManaged(configuration: Node, { providers }: Layout): boolean {
  const resource = `${configuration.declared.ref.kind.toLowerCase()}s`;
  return providers.ofKind(CLUSTER_ROLE).some(({ declared }) => grants(declared.object, ["update", "patch"], resource));
}

/** In the stage of a new configuration: the backend first, then the configuration, then what it matches. */
function orderAroundConfiguration(webhook: Webhook, layout: Layout): void {
  const { configuration, failsClosed, service } = webhook;
  const { graph } = layout;
  const stage = layout.stageOf(configuration);
  const matched = inStage(layout.nodes, stage, layout).filter((node) => webhook.matches(node) !== "no");
  const before = (node: Node): Edge => ({
    on: node.id,
    until: waitsForPods(node) ? "ready" : "written",
    because: "would block",
  });
  const arrival = backendStage(webhook, layout);
  if (arrival && compareStages(arrival, stage) > 0) {
    if (failsClosed) for (const node of matched) graph.add([configuration.id], [before(node)]);
    return;
  }
  const backend = backendEdges(webhook, stage, layout);
  const needed = matched.filter(webhook.mayNeed);
  const upstream = graph.closureOf([...backend.map(({ on }) => on), ...idsOf(needed)]);
  const blocksOwnBackend = failsClosed && matched.some(({ id }) => upstream.has(id));
  if (blocksOwnBackend || !isSelfManaged(configuration, layout)) {
    graph.add(
      [configuration.id],
      backend.map((edge) => ({ ...edge, because: "is served by" })),
    );
  }
  // A webhook that may be skipped is not worth holding up its own neighbours, which it may need to start.
  const held = matched.filter(
    ({ declared }) => failsClosed || declared.ref.namespace !== service?.declared.ref.namespace,
  );
  graph.add(
    idsOf(held).filter((id) => !upstream.has(id)),
    [{ on: configuration.id, until: "written", because: "must pass" }, ...backend],
  );
}

function deadlockOf(webhook: Webhook, victim: Node, arrival: Stage, layout: Layout): Deadlock {
  const { configuration, service, workloads } = webhook;
  const [backend = configuration] = inStage([...workloads, ...(service ? [service] : [])], arrival, layout);
  const stage = layout.stageOf(victim);
  const isOwn = compareStages(stage, arrival) === 0;
  const last = isOwn
    ? `cannot start without ${victim === backend ? "its pods" : nameOf(victim)}`
    : `waits for ${formatStage(stage)} to be ready`;
  return {
    cycle: [
      `${describe(victim, stage)} must pass the webhook ${webhook.name}`,
      `${describe(configuration)} fails closed until ${nameOf(backend)} answers`,
      `${describe(backend, arrival)} ${last}`,
    ],
    why: "Fairlead neither moves a workload nor slips an object past a webhook.",
    culprit: configuration.id,
    fix: configuration.live
      ? `delete the live ${nameOf(configuration)}, whose backend is gone, and the sync makes it again`
      : adviseMove(configuration, arrival),
  };
}

/** Between a fail-closed webhook's registration and its backend's start, nothing that it matches can be written. */
function orderAroundBackend(webhook: Webhook, layout: Layout): Deadlock[] {
  const { configuration } = webhook;
  const arrival = backendStage(webhook, layout);
  const isRegisteredBy = (stage: Stage): boolean =>
    configuration.live !== undefined || compareStages(layout.stageOf(configuration), stage) < 0;
  if (!webhook.failsClosed || !arrival || !isRegisteredBy(arrival)) return [];

  const backend = backendEdges(webhook, arrival, layout);
  const upstream = layout.graph.closureOf(backend.map(({ on }) => on));
  const victim = layout.nodes.find((node) => {
    const stage = layout.stageOf(node);
    const comesFirst = compareStages(stage, arrival) < 0 || upstream.has(node.id);
    return comesFirst && isRegisteredBy(stage) && webhook.matches(node) === "yes";
  });
  if (victim) return [deadlockOf(webhook, victim, arrival, layout)];
  const matched = inStage(layout.nodes, arrival, layout).filter((node) => webhook.matches(node) !== "no");
  layout.graph.add(idsOf(matched), backend);
  return [];
}

/** Adds the edges that admission webhooks call for, and gives the cycles that no edge can undo. */
export function orderAroundWebhooks(webhooks: readonly Webhook[], layout: Layout): Deadlock[] {
  return webhooks.flatMap((webhook) => {
    if (!webhook.configuration.live) orderAroundConfiguration(webhook, layout);
    return orderAroundBackend(webhook, layout);
  });
}
