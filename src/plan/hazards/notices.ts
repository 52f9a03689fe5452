/** The hazards that a plan warns of, and what it has to assume. */

import type { App } from "../../core/app.ts";
import { getOwnerApp } from "../../core/app.ts";
import { groupBy } from "../../core/collections.ts";
import { formatRef, makeRef, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { getFields, getIn } from "../../core/json.ts";
import { hasKey } from "../../core/kinds.ts";
import { type KubeObject, locateField } from "../../core/object.ts";
import { findReferences, type Reference } from "../../core/references.ts";
import { getReleaseMark, getRender } from "../../core/release.ts";
import { type ClusterView, findObject } from "../../core/view.ts";
import { formatCount } from "../../core/wording.ts";
import { findOverridingInjectors } from "../apply/controller-fields.ts";
import { withCorrectedOwners } from "../apply/managed-fields.ts";
import { MANAGER } from "../apply/migration.ts";
import { findDeployingTool } from "../apply/tracking.ts";
import { describeOptionProblem, getOwnSyncOptions, SYNC_OPTIONS } from "../desired/annotations.ts";
import type { DesiredObject } from "../desired/objects.ts";
import { indexProviders, type ProviderIndex } from "../order/dependencies.ts";
import type { PlanNode } from "../order/graph.ts";
import type { Notice, Plan } from "../plan.ts";
import { findHookProducts } from "./hook-products.ts";
import { findClaimNotices } from "./unapplied.ts";

/** The objects that Kubernetes makes itself. */
const ALWAYS_THERE =
  /^(ServiceAccount:.*\/default|ConfigMap:.*\/kube-root-ca\.crt|scheduling\.k8s\.io\/PriorityClass:\/system-.*|Namespace:\/(default|kube-system|kube-public))$/;

/** What a declared object relies on: its namespace, and what it refers to. */
export function findRequiredReferences({ object, ref }: DesiredObject): Reference[] {
  const named = findReferences(object).filter(
    ({ to, strength }) => strength !== "optional" && !ALWAYS_THERE.test(toKey(to)),
  );
  if (!ref.namespace) return named;
  const to = makeRef("Namespace", ref.namespace);
  return [{ to, path: ["metadata", "namespace"], strength: "required", verb: "is in", keys: [] }, ...named];
}

const UNPROVIDED = "is neither declared nor in the cluster";
const GONE_HOOK = "has gone, and is a Helm hook that is not due. `helm get hooks --revision` shows it as it was made";

export interface WarningInput {
  readonly app: App;
  readonly declared: readonly DesiredObject[];
  /** The cluster, as far as the declared objects, their namespaces and what they refer to go. */
  readonly view: ClusterView;
  readonly syncOptions?: readonly string[];
}

function isOwnKey({ metadata }: KubeObject, key: string, own = MANAGER): boolean {
  const owners = metadata.managedFields?.filter(({ fieldsV1 }) => getIn(fieldsV1, "f:data", `f:${key}`)) ?? [];
  return owners.length > 0 && owners.every(({ manager }) => manager === own);
}

/** Whether the target of a reference is neither declared nor readable, so that the plan has to assume it. */
function isAssumed({ to }: Reference, providers: ProviderIndex, view: ClusterView): boolean {
  return providers.find(to).length === 0 && findObject(view, to) === "unknown" && !ALWAYS_THERE.test(toKey(to));
}

/** What is known to be wrong with the target of a reference, as a clause. */
function describeMissing({ to, keys }: Reference, providers: ProviderIndex, view: ClusterView): string | undefined {
  const [provider] = providers.find(to);
  if (provider && provider.declared.key !== toKey(to)) return undefined;
  const live = findObject(view, to);
  if (!provider && live === "absent") return UNPROVIDED;
  if (!provider && live === "unknown") return undefined;
  // A live key that Fairlead wrote goes when it leaves the manifest.
  const staysLive = (key: string): boolean =>
    typeof live !== "string" && hasKey(live, key) && !(provider && isOwnKey(live, key, provider.declared.manager));
  const lacking = keys.filter((key) => !(provider && hasKey(provider.declared.object, key)) && !staysLive(key));
  return lacking.length > 0 ? `has no key ${lacking.join(", ")}` : undefined;
}

/** References that nothing satisfies, and those that could not be checked. The app's namespace is sure to exist. */
function findReferenceWarnings(applied: readonly DesiredObject[], providers: ProviderIndex, input: WarningInput) {
  const { view, app, declared } = input;
  // The hooks that are not due.
  const idleHooks = declared.filter(({ placement }) => placement.helmEvents && placement.phases.length === 0);
  const hazards = new Map<string, Notice>();
  const assumptions = new Set<string>();
  // Most plans lack nothing, and so never ask.
  let hookProducts: ReturnType<typeof findHookProducts> | undefined;
  const isMadeByHook = (ref: ObjectRef): boolean => {
    hookProducts ??= findHookProducts([...applied, ...idleHooks]);
    return hookProducts.has(toKey(ref));
  };
  const name = (ref: ObjectRef): string => formatRef(ref, app.namespace);
  for (const each of applied) {
    const { ref, origin, object, api } = each;
    if (!api && providers.findCrds(toKindKey(ref)).length === 0) {
      const kind = `${object.apiVersion} ${ref.kind}`;
      const message = `The cluster does not serve ${kind}, and no declared CRD does. ${name(ref)} waits for an operator to add it.`;
      if (findObject(view, ref) !== "unknown") hazards.set(kind, { ref, origin, message });
      else assumptions.add(`The cluster serves ${kind}, and it is ${ref.namespace ? "namespaced" : "cluster-scoped"}.`);
    }
    for (const reference of findRequiredReferences(each)) {
      const { to, verb, path } = reference;
      if (toKey(to) === `Namespace:/${app.namespace}`) continue;
      if (isAssumed(reference, providers, view)) assumptions.add(`${name(to)} exists.`);
      const lack = describeMissing(reference, providers, view);
      const key = `${toKey(to)} ${lack}`;
      if (lack && !hazards.has(key) && !isMadeByHook(to)) {
        const isGoneHook = lack === UNPROVIDED && idleHooks.some((hook) => hook.key === toKey(to));
        const message = `${name(ref)} ${verb} ${name(to)}, which ${isGoneHook ? GONE_HOOK : lack}.`;
        hazards.set(key, { ref, origin: locateField(each, path), message });
      }
    }
  }
  return { hazards: [...hazards.values()], assumptions: [...assumptions].sort() };
}

/** A notice for each option that is unknown or has no effect, at its first use. */
export function findOptionNotices(appOptions: readonly string[], declared: readonly DesiredObject[]): Notice[] {
  const uses = [
    ...appOptions.map((option) => ({ option, each: undefined })),
    ...declared.flatMap((each) => getOwnSyncOptions(each.object).map((option) => ({ option, each }))),
  ];
  return [...groupBy(uses, ({ option }) => describeOptionProblem(option))].map(([message, [{ each }]]) =>
    each
      ? { message, ref: each.ref, origin: locateField(each, ["metadata", "annotations", SYNC_OPTIONS]) }
      : { message },
  );
}

/** A notice for each Helm release or Argo CD Application that believes it has objects which this run takes over. */
function findTakeoverNotices(nodes: readonly PlanNode[]): Notice[] {
  const taken = groupBy(nodes, ({ live, declared }) => {
    if (!live || getOwnerApp(live)) return undefined;
    const [deployer, mark] = [findDeployingTool(live), getReleaseMark(declared.object)];
    // A release that the sync keeps up goes on having its objects.
    if (deployer?.tool === "Helm release" && mark === getReleaseMark(live)) return undefined;
    return deployer && `${deployer.tool} ${deployer.name}`;
  });
  return [...taken].map(([deployer, { length }]) => ({
    message: `This takes over ${formatCount(length, "object")} from the ${deployer}. Retire that without deleting its objects.`,
  }));
}

const decodeBytes = (value: unknown): Buffer => Buffer.from(String(value ?? ""), "base64");

function describeLosses(declared: DesiredObject, live: KubeObject): string | undefined {
  const { ref, object, manager } = declared;
  const [before, after] = [getFields(live, "data"), getFields(object, "data")];
  const keys = Object.keys(before).filter((key) => before[key]);
  const differs = (key: string): boolean => !decodeBytes(after[key]).equals(decodeBytes(before[key]));
  const replaced = keys.filter((key) => Object.hasOwn(after, key) && differs(key));
  const owned = withCorrectedOwners(live, undefined, object);
  const removed = keys.filter((key) => !Object.hasOwn(after, key) && isOwnKey(owned, key, manager));
  const list = (verb: string, some: readonly string[]): string[] =>
    some.length > 0 ? [`${verb} the ${some.length > 1 ? "values" : "value"} of ${some.join(", ")}`] : [];
  const losses = [...list("replaces", replaced), ...list("removes", removed)];
  return losses.length > 0 ? `This ${losses.join(", and ")} in ${formatRef(ref)}.` : undefined;
}

/** A notice for each of a chart's Secrets that is about to lose a value, which may be a password's only copy. */
function findSecretNotices(nodes: readonly PlanNode[]): Notice[] {
  const secrets = new Map(nodes.filter(({ kind }) => kind === "Secret").map((node) => [node.declared, node.live]));
  return [...secrets].flatMap(([declared, live]): Notice[] => {
    const message = live && getRender(declared) && describeLosses(declared, live);
    return message ? [{ ref: declared.ref, origin: declared.origin, message, reason: "SecretReplaced" }] : [];
  });
}

/** A notice for each object that keeps an injected CA bundle where its manifest has another. */
function findInjectionNotices(nodes: readonly PlanNode[]): Notice[] {
  return nodes.flatMap(({ declared: { ref, origin, object }, live }) =>
    (live ? findOverridingInjectors(object, live) : []).map((manager) => ({
      ref,
      origin,
      message: `${formatRef(ref)} keeps the CA bundle that ${manager} has injected, in place of the manifest's.`,
    })),
  );
}

/** All that a plan warns of. `nodes` are what the sync applies, of the objects in `declared`. */
export function findWarnings(nodes: readonly PlanNode[], input: WarningInput): Pick<Plan, "hazards" | "assumptions"> {
  const objects = [...new Set(nodes.map((node) => node.declared))];
  const references = findReferenceWarnings(objects, indexProviders(nodes), input);
  const hazards = [
    ...findOptionNotices(input.syncOptions ?? [], objects),
    ...findTakeoverNotices(nodes),
    ...findSecretNotices(nodes),
    ...findClaimNotices(objects, input.view),
    ...findInjectionNotices(nodes),
    ...references.hazards,
  ];
  return { hazards, assumptions: references.assumptions };
}
