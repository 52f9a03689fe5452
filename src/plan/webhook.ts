import { type ObjectRef, refTo } from "../resource/identity.ts";
import { at, listAt, textAt, textsAt, toJson } from "../resource/json.ts";
import { podLabelsOf, WEBHOOK_CONFIGURATIONS } from "../resource/kinds.ts";
import type { Labels } from "../resource/object.ts";
import { type Reference, referencesOf } from "../resource/references.ts";
import { selectorKeys, selects } from "../resource/selector.ts";
import { lookUp, type View } from "../resource/view.ts";
import { endsByItself } from "./hooks.ts";
import type { Providers } from "./needs.ts";
import { type Node, waitsForPods } from "./node.ts";

/** `maybe` is enough to order two objects, and never to refuse a plan. */
export type Match = "yes" | "maybe" | "no";

/** One webhook of a declared configuration. */
export interface Webhook {
  readonly configuration: Node;
  readonly name: string;
  readonly failsClosed: boolean;
  /** The declared Service, if it is one, and the declared workloads behind it. */
  readonly service?: Node;
  readonly workloads: readonly Node[];
  /** Whether its backend may need this object to start, though no reference says so. */
  mayNeed(node: Node): boolean;
  /** Whether it is asked about this object, or about the pods that this object makes. */
  matches(node: Node): Match;
}

interface Request {
  readonly group: string;
  readonly resource: string;
  readonly namespace?: string;
  readonly labels?: Labels;
  readonly operation: "CREATE" | "UPDATE";
  /** An object that is live may be left as it is. */
  readonly certain: boolean;
}

/** For a kind that discovery does not have. */
export function guessPlural(kind: string): string {
  const lower = kind.toLowerCase();
  if (lower === "endpoints") return lower;
  return lower.endsWith("s") ? `${lower}es` : `${lower.replace(/(?<![aeiou])y$/, "ie")}s`;
}

function requestsOf(node: Node, providers: Providers): Request[] {
  const { ref, api, object, placement } = node.declared;
  const [definition] = providers.definitionsOf(node.kind);
  const resource =
    api?.plural ?? textAt(definition?.declared.object, "spec", "names", "plural") ?? guessPlural(ref.kind);
  const certain = !node.live || placement.hook;
  const { group, namespace } = ref;
  const own: Request = {
    group,
    resource,
    namespace,
    labels: object.metadata.labels,
    operation: certain ? "CREATE" : "UPDATE",
    certain,
  };
  if (!waitsForPods(node)) return [own];
  return [own, { ...own, group: "", resource: "pods", labels: podLabelsOf(object), operation: "CREATE" }];
}

function ruleCovers(rule: unknown, { group, resource, operation, namespace }: Request): boolean {
  const lists = (field: string, ...values: string[]): boolean =>
    textsAt(rule, field).some((item) => item === "*" || values.includes(item));
  const scope = textAt(rule, "scope") ?? "*";
  return (
    lists("apiGroups", group) &&
    lists("resources", resource, "*/*") &&
    lists("operations", operation) &&
    [namespace ? "Namespaced" : "Cluster", "*"].includes(scope)
  );
}

function namespaceMatch(selector: unknown, namespace: ObjectRef, providers: Providers, view: View): Match {
  const NAME = "kubernetes.io/metadata.name";
  const live = lookUp(view, namespace);
  const declared = providers.of(namespace)[0]?.declared.object;
  if (live === "unknown" && !declared && selectorKeys(selector).some((key) => key !== NAME)) return "maybe";
  const labels = {
    ...(typeof live === "string" ? {} : live.metadata.labels),
    ...declared?.metadata.labels,
    [NAME]: namespace.name,
  };
  return selects(selector, labels) ? "yes" : "no";
}

function matcherOf(hook: unknown, providers: Providers, view: View): Webhook["matches"] {
  const matchRequest = (request: Request, node: Node): Match => {
    if (!listAt(hook, "rules").some((rule) => ruleCovers(rule, request))) return "no";
    if (!selects(at(hook, "objectSelector"), request.labels)) return "no";
    const namespace = node.kind === "Namespace" ? node.declared.ref.name : request.namespace;
    const match = namespace
      ? namespaceMatch(at(hook, "namespaceSelector"), refTo("Namespace", namespace), providers, view)
      : "yes";
    const isConditional = listAt(hook, "matchConditions").length > 0 || !request.certain;
    return match === "yes" && isConditional ? "maybe" : match;
  };
  return (node) => {
    // The API server never asks a webhook about these.
    if (node.declared.ref.group === "admissionregistration.k8s.io") return "no";
    const matches = requestsOf(node, providers).map((request) => matchRequest(request, node));
    return (["yes", "maybe"] as const).find((match) => matches.includes(match)) ?? "no";
  };
}

/** A Secret that nothing declares may be a Job's work, and a Service that the backend's spec mentions is one that it calls. */
function hiddenNeedsOf(workloads: readonly Node[], providers: Providers, view: View): Webhook["mayNeed"] {
  const objects = workloads.map(({ declared }) => declared.object);
  const isUnprovided = ({ to, strength }: Reference): boolean =>
    strength === "required" && providers.of(to).length === 0 && typeof lookUp(view, to) === "string";
  const lacksSomething = objects.flatMap(referencesOf).some(isUnprovided);
  const words = new Set(objects.flatMap((object) => toJson(object.spec).split(/[^a-z0-9-]+/)));
  const called = providers.ofKind("Service").filter(({ declared }) => words.has(declared.ref.name));
  const callees = new Set(called.flatMap((service) => [service, ...providers.behind(service)]));
  return (node) =>
    objects.some(({ metadata }) => metadata.namespace === node.declared.ref.namespace) &&
    (callees.has(node) || (lacksSomething && endsByItself(node.declared.ref)));
}

export function webhooksOf(providers: Providers, view: View): Webhook[] {
  return WEBHOOK_CONFIGURATIONS.flatMap(providers.ofKind).flatMap((configuration) =>
    listAt(configuration.declared.object, "webhooks").map((hook) => {
      const [name, namespace] = ["name", "namespace"].map((key) => textAt(hook, "clientConfig", "service", key));
      const [service] = name ? providers.of(refTo("Service", name, namespace)) : [];
      const workloads = service ? providers.behind(service) : [];
      return {
        configuration,
        name: textAt(hook, "name") ?? "",
        failsClosed: textAt(hook, "failurePolicy") !== "Ignore",
        service,
        workloads,
        mayNeed: hiddenNeedsOf(workloads, providers, view),
        matches: matcherOf(hook, providers, view),
      };
    }),
  );
}
