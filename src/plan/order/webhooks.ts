/** Finds the objects that the declared admission webhooks match, and orders those around each webhook's backend. */

import { makeRef } from "../../core/identity.ts";
import { getIn, getList, getText, getTexts, toJson } from "../../core/json.ts";
import { CLUSTER_ROLE, getPodLabels, grantsAccess, WEBHOOK_CONFIGURATIONS } from "../../core/kinds.ts";
import type { Labels } from "../../core/object.ts";
import { findReferences, type Reference } from "../../core/references.ts";
import { compareStages, formatStage, type Stage } from "../../core/stage.ts";
import { type ClusterView, findLive, findObject, getSelectorKeys, matchesSelector } from "../../core/view.ts";
import { isJobOrPod } from "../desired/hooks.ts";
import type { Edge } from "../plan.ts";
import type { ProviderIndex } from "./dependencies.ts";
import {
  adviseMove,
  type Deadlock,
  describeNode,
  formatNode,
  type GetStage,
  isWaitingForPods,
  type PlanNode,
  type StepGraph,
} from "./graph.ts";

/** Whether a webhook is asked about an object. `maybe` is enough to order two objects, and never to refuse a plan. */
type WebhookMatch = "yes" | "maybe" | "no";

/** One webhook of a declared configuration. */
export interface AdmissionWebhook {
  readonly configuration: PlanNode;
  readonly name: string;
  readonly failsClosed: boolean;
  /** The declared Service, if it is one, and the declared workloads behind it. */
  readonly service?: PlanNode;
  readonly workloads: readonly PlanNode[];
  /** Whether its backend may need this object to start, though no reference says so. */
  mayNeed(node: PlanNode): boolean;
  /** Whether it is asked about this object, or about the pods that this object makes. */
  matches(node: PlanNode): WebhookMatch;
}

interface AdmissionRequest {
  readonly group: string;
  readonly resource: string;
  readonly namespace?: string;
  readonly labels?: Labels;
  readonly operation: "CREATE" | "UPDATE";
  /** Whether the request is sure to be made. An object that is live may be left as it is. */
  readonly certain: boolean;
}

/** Guesses the plural of a kind that discovery does not have. */
export function guessPlural(kind: string): string {
  const lower = kind.toLowerCase();
  if (lower === "endpoints") return lower;
  return lower.endsWith("s") ? `${lower}es` : `${lower.replace(/(?<![aeiou])y$/, "ie")}s`;
}

function predictRequests(node: PlanNode, providers: ProviderIndex): AdmissionRequest[] {
  const { ref, api, object, placement } = node.declared;
  const [definition] = providers.findCrds(node.kind);
  const resource =
    api?.plural ?? getText(definition?.declared.object, "spec", "names", "plural") ?? guessPlural(ref.kind);
  const certain = !node.live || placement.hook;
  const { group, namespace } = ref;
  const operation = certain ? "CREATE" : "UPDATE";
  const own: AdmissionRequest = { group, resource, namespace, labels: object.metadata.labels, operation, certain };
  if (!isWaitingForPods(node)) return [own];
  return [own, { ...own, group: "", resource: "pods", labels: getPodLabels(object), operation: "CREATE" }];
}

function matchesRule(rule: unknown, { group, resource, operation, namespace }: AdmissionRequest): boolean {
  const lists = (field: string, ...values: string[]): boolean =>
    getTexts(rule, field).some((item) => item === "*" || values.includes(item));
  const isInScope = [namespace ? "Namespaced" : "Cluster", "*"].includes(getText(rule, "scope") ?? "*");
  return (
    isInScope && lists("apiGroups", group) && lists("resources", resource, "*/*") && lists("operations", operation)
  );
}

function matchNamespace(selector: unknown, name: string, providers: ProviderIndex, view: ClusterView): WebhookMatch {
  const NAME = "kubernetes.io/metadata.name";
  const namespace = makeRef("Namespace", name);
  const live = findObject(view, namespace);
  const declared = providers.find(namespace)[0]?.declared.object;
  if (live === "unknown" && !declared && getSelectorKeys(selector).some((key) => key !== NAME)) return "maybe";
  const labels = { ...findLive(view, namespace)?.metadata.labels, ...declared?.metadata.labels, [NAME]: name };
  return matchesSelector(selector, labels) ? "yes" : "no";
}

function createMatcher(hook: unknown, providers: ProviderIndex, view: ClusterView): AdmissionWebhook["matches"] {
  const matchRequest = (request: AdmissionRequest, node: PlanNode): WebhookMatch => {
    if (!getList(hook, "rules").some((rule) => matchesRule(rule, request))) return "no";
    if (!matchesSelector(getIn(hook, "objectSelector"), request.labels)) return "no";
    const namespace = node.kind === "Namespace" ? node.declared.ref.name : request.namespace;
    const match = namespace ? matchNamespace(getIn(hook, "namespaceSelector"), namespace, providers, view) : "yes";
    const isConditional = getList(hook, "matchConditions").length > 0 || !request.certain;
    return match === "yes" && isConditional ? "maybe" : match;
  };
  return (node) => {
    // The API server never asks a webhook about these.
    if (node.declared.ref.group === "admissionregistration.k8s.io") return "no";
    const matches = predictRequests(node, providers).map((request) => matchRequest(request, node));
    return (["yes", "maybe"] as const).find((match) => matches.includes(match)) ?? "no";
  };
}

/**
 * Guesses what a backend needs beyond its references. A Secret that nothing declares may be a Job's work, and a Service
 * that the backend's spec mentions is one that it calls.
 */
function guessHiddenDependencies(workloads: readonly PlanNode[], providers: ProviderIndex, view: ClusterView) {
  const objects = workloads.map(({ declared }) => declared.object);
  const isUnprovided = ({ to, strength }: Reference): boolean =>
    strength === "required" && providers.find(to).length === 0 && !findLive(view, to);
  const lacksSomething = objects.flatMap(findReferences).some(isUnprovided);
  const words = new Set(objects.flatMap((object) => toJson(object.spec).split(/[^a-z0-9-]+/)));
  const called = providers.findByKind("Service").filter(({ declared }) => words.has(declared.ref.name));
  const callees = new Set(called.flatMap((service) => [service, ...providers.findBackends(service)]));
  return (node: PlanNode): boolean =>
    objects.some(({ metadata }) => metadata.namespace === node.declared.ref.namespace) &&
    (callees.has(node) || (lacksSomething && isJobOrPod(node.declared.ref)));
}

export function findWebhooks(providers: ProviderIndex, view: ClusterView): AdmissionWebhook[] {
  return WEBHOOK_CONFIGURATIONS.flatMap(providers.findByKind).flatMap((configuration) =>
    getList(configuration.declared.object, "webhooks").map((hook) => {
      const [name, namespace] = ["name", "namespace"].map((key) => getText(hook, "clientConfig", "service", key));
      const [service] = name ? providers.find(makeRef("Service", name, namespace)) : [];
      const workloads = service ? providers.findBackends(service) : [];
      return {
        configuration,
        name: getText(hook, "name") ?? "",
        failsClosed: getText(hook, "failurePolicy") !== "Ignore",
        service,
        workloads,
        mayNeed: guessHiddenDependencies(workloads, providers, view),
        matches: createMatcher(hook, providers, view),
      };
    }),
  );
}

interface GraphLayout {
  readonly nodes: readonly PlanNode[];
  readonly getStage: GetStage;
  readonly providers: ProviderIndex;
  readonly graph: StepGraph;
}

const toIds = (nodes: readonly PlanNode[]): string[] => nodes.map(({ id }) => id);

function filterByStage(nodes: readonly PlanNode[], stage: Stage, { getStage }: GraphLayout): PlanNode[] {
  return nodes.filter((node) => compareStages(getStage(node), stage) === 0);
}

function createBackendEdges({ service, workloads, name }: AdmissionWebhook, stage: Stage, layout: GraphLayout): Edge[] {
  const backend = filterByStage(service ? [service, ...workloads] : [], stage, layout);
  return backend.map(({ id }) => ({ on: id, until: "ready", because: `needs the webhook ${name}, served by` }));
}

/** The stage by whose end the webhook can answer, if that is still to come. */
function findBackendStage({ configuration, service, workloads }: AdmissionWebhook, { getStage }: GraphLayout) {
  // Behind a live Service, pods that are not declared may be serving it, as when a workload is renamed.
  if (!service || (service.live && configuration.live)) return undefined;
  const first = workloads.some(({ live }) => live) ? [] : workloads.map(getStage).sort(compareStages).slice(0, 1);
  return [...(service.live ? [] : [getStage(service)]), ...first].sort(compareStages).at(-1);
}

/** Whether a backend may write its own CA bundle into its configuration, and so may not start until that exists. */
function isSelfManaged(configuration: PlanNode, { providers }: GraphLayout): boolean {
  const resource = `${configuration.declared.ref.kind.toLowerCase()}s`;
  const roles = providers.findByKind(CLUSTER_ROLE);
  return roles.some(({ declared }) => grantsAccess(declared.object, ["update", "patch"], resource));
}

/** Orders the stage of a new configuration: the backend first, then the configuration, then what it matches. */
function orderAroundConfiguration(webhook: AdmissionWebhook, layout: GraphLayout): void {
  const { configuration, failsClosed, service } = webhook;
  const { graph } = layout;
  const stage = layout.getStage(configuration);
  const matched = filterByStage(layout.nodes, stage, layout).filter((node) => webhook.matches(node) !== "no");
  const arrival = findBackendStage(webhook, layout);
  if (arrival && compareStages(arrival, stage) > 0) {
    for (const node of failsClosed ? matched : []) {
      const until = isWaitingForPods(node) ? "ready" : "written";
      graph.add([configuration.id], [{ on: node.id, until, because: "would block" }]);
    }
    return;
  }
  const backend = createBackendEdges(webhook, stage, layout);
  const needed = matched.filter(webhook.mayNeed);
  const upstream = graph.findUpstream([...backend.map(({ on }) => on), ...toIds(needed)]);
  const blocksOwnBackend = failsClosed && matched.some(({ id }) => upstream.has(id));
  if (blocksOwnBackend || !isSelfManaged(configuration, layout)) {
    const served = backend.map((edge) => ({ ...edge, because: "is served by" }));
    graph.add([configuration.id], served);
  }
  // A webhook that may be skipped is not worth holding up its own neighbours, which it may need to start.
  const isHeld = ({ id, declared }: PlanNode): boolean =>
    !upstream.has(id) && (failsClosed || declared.ref.namespace !== service?.declared.ref.namespace);
  graph.add(toIds(matched.filter(isHeld)), [
    { on: configuration.id, until: "written", because: "must pass" },
    ...backend,
  ]);
}

function describeDeadlock(webhook: AdmissionWebhook, blocked: PlanNode, arrival: Stage, layout: GraphLayout): Deadlock {
  const { configuration, service, workloads } = webhook;
  const [backend = configuration] = filterByStage([...workloads, ...(service ? [service] : [])], arrival, layout);
  const stage = layout.getStage(blocked);
  const isOwn = compareStages(stage, arrival) === 0;
  const last = isOwn
    ? `cannot start without ${blocked === backend ? "its pods" : formatNode(blocked)}`
    : `waits for ${formatStage(stage)} to be ready`;
  return {
    cycle: [
      `${describeNode(blocked, stage)} must pass the webhook ${webhook.name}`,
      `${describeNode(configuration)} fails closed until ${formatNode(backend)} answers`,
      `${describeNode(backend, arrival)} ${last}`,
    ],
    why: "Fairlead neither moves a workload nor slips an object past a webhook.",
    stepToFix: configuration.id,
    fix: configuration.live
      ? `delete the live ${formatNode(configuration)}, whose backend is gone, and the sync makes it again`
      : adviseMove(configuration, arrival),
  };
}

/** Holds what a fail-closed webhook matches: none of it can be written from its registration to its backend's start. */
function orderAroundBackend(webhook: AdmissionWebhook, layout: GraphLayout): Deadlock[] {
  const { configuration } = webhook;
  const arrival = findBackendStage(webhook, layout);
  const isRegisteredBy = (stage: Stage): boolean =>
    configuration.live !== undefined || compareStages(layout.getStage(configuration), stage) < 0;
  if (!webhook.failsClosed || !arrival || !isRegisteredBy(arrival)) return [];

  const backend = createBackendEdges(webhook, arrival, layout);
  const upstream = layout.graph.findUpstream(backend.map(({ on }) => on));
  const blocked = layout.nodes.find((node) => {
    const stage = layout.getStage(node);
    const comesFirst = compareStages(stage, arrival) < 0 || upstream.has(node.id);
    return comesFirst && isRegisteredBy(stage) && webhook.matches(node) === "yes";
  });
  if (blocked) return [describeDeadlock(webhook, blocked, arrival, layout)];
  const matched = filterByStage(layout.nodes, arrival, layout).filter((node) => webhook.matches(node) !== "no");
  layout.graph.add(toIds(matched), backend);
  return [];
}

/** Adds the edges that admission webhooks call for, and gives the cycles that no edge can undo. */
export function orderAroundWebhooks(webhooks: readonly AdmissionWebhook[], layout: GraphLayout): Deadlock[] {
  return webhooks.flatMap((webhook) => {
    if (!webhook.configuration.live) orderAroundConfiguration(webhook, layout);
    return orderAroundBackend(webhook, layout);
  });
}
