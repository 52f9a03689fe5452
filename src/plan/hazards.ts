import { plural } from "../health/signals.ts";
import { ownerOf } from "../resource/app.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf, kindKey, type ObjectRef, refTo } from "../resource/identity.ts";
import { at, fieldsAt } from "../resource/json.ts";
import { hasKey } from "../resource/kinds.ts";
import { type KubeObject, originOf } from "../resource/object.ts";
import { type Reference, referencesOf } from "../resource/references.ts";
import { releaseOf, renderOf } from "../resource/release.ts";
import { lookUp, type View } from "../resource/view.ts";
import { listInjectors } from "./change.ts";
import type { Declared } from "./declared.ts";
import { withTrueOwners } from "./hand-edits.ts";
import { findHookProducts } from "./hook-products.ts";
import type { Providers } from "./needs.ts";
import type { Node } from "./node.ts";
import type { Notice } from "./plan.ts";
import { ownOptionsOf, remarkOn, SYNC_OPTIONS } from "./sync-options.ts";
import { deployerOf, MANAGER } from "./takeover.ts";

/** Kubernetes makes these itself. */
const ALWAYS_THERE =
  /^(ServiceAccount:.*\/default|ConfigMap:.*\/kube-root-ca\.crt|scheduling\.k8s\.io\/PriorityClass:\/system-.*|Namespace:\/(default|kube-system|kube-public))$/;

/** What a declared object relies on: its namespace, and what it refers to. */
export function reliancesOf({ object, ref }: Declared): Reference[] {
  const namespaces = ref.namespace ? [refTo("Namespace", ref.namespace)] : [];
  return [
    ...namespaces.map(
      (to): Reference => ({ to, path: ["metadata", "namespace"], strength: "required", verb: "is in", keys: [] }),
    ),
    ...referencesOf(object).filter(({ to, strength }) => strength !== "optional" && !ALWAYS_THERE.test(keyOf(to))),
  ];
}

const UNPROVIDED = "is neither declared nor in the cluster";
const GONE_HOOK = "has gone, and is a Helm hook that is not due. `helm get hooks --revision` shows it as it was made";

export interface Outlook {
  readonly hazards: readonly Notice[];
  readonly assumptions: readonly string[];
}

function isOwnKey({ metadata }: KubeObject, key: string, own = MANAGER): boolean {
  const owners = metadata.managedFields?.filter(({ fieldsV1 }) => at(fieldsV1, "f:data", `f:${key}`)) ?? [];
  return owners.length > 0 && owners.every(({ manager }) => manager === own);
}

function lackOf({ to, keys }: Reference, providers: Providers, view: View): string | "unknown" | undefined {
  const [provider] = providers.of(to);
  if (provider && provider.declared.key !== keyOf(to)) return undefined;
  const live = lookUp(view, to);
  if (!provider && live === "absent") return UNPROVIDED;
  if (!provider && live === "unknown") return ALWAYS_THERE.test(keyOf(to)) ? undefined : "unknown";
  // A live key that Fairlead wrote goes when it leaves the manifest.
  const staysLive = (key: string): boolean =>
    typeof live !== "string" && hasKey(live, key) && !(provider && isOwnKey(live, key, provider.declared.manager));
  const lacking = keys.filter((key) => !(provider && hasKey(provider.declared.object, key)) && !staysLive(key));
  return lacking.length > 0 ? `has no key ${lacking.join(", ")}` : undefined;
}

/**
 * References that nothing satisfies, and those that could not be checked. `home` is sure to exist, and `idleHooks` are
 * the hooks that are not due.
 */
export function outlookOf(
  declared: readonly Declared[],
  providers: Providers,
  view: View,
  home: string,
  idleHooks: readonly Declared[] = [],
): Outlook {
  const hazards = new Map<string, Notice>();
  const assumptions = new Set<string>();
  // Most plans lack nothing, and so never ask.
  let hookProducts: ReturnType<typeof findHookProducts> | undefined;
  const isMadeByHook = (ref: ObjectRef): boolean => {
    hookProducts ??= findHookProducts([...declared, ...idleHooks]);
    return hookProducts.has(keyOf(ref));
  };
  const name = (ref: ObjectRef): string => formatRef(ref, home);
  for (const each of declared) {
    const { ref, origin, object, api } = each;
    if (!api && providers.definitionsOf(kindKey(ref)).length === 0) {
      const kind = `${object.apiVersion} ${ref.kind}`;
      const message = `The cluster does not serve ${kind}, and no declared CRD does. ${name(ref)} waits for an operator to add it.`;
      if (view.find({ kind: kindKey(ref), namespace: ref.namespace, name: ref.name }))
        hazards.set(kind, { ref, origin, message });
      else assumptions.add(`The cluster serves ${kind}, and it is ${ref.namespace ? "namespaced" : "cluster-scoped"}.`);
    }
    for (const reference of reliancesOf(each)) {
      const { to, verb, path } = reference;
      const lack = keyOf(to) === `Namespace:/${home}` ? undefined : lackOf(reference, providers, view);
      const key = `${keyOf(to)} ${lack}`;
      if (lack === "unknown") assumptions.add(`${name(to)} exists.`);
      else if (lack && !hazards.has(key) && !isMadeByHook(to)) {
        const isGoneHook = lack === UNPROVIDED && idleHooks.some((hook) => hook.key === keyOf(to));
        hazards.set(key, {
          ref,
          origin: originOf(each, path),
          message: `${name(ref)} ${verb} ${name(to)}, which ${isGoneHook ? GONE_HOOK : lack}.`,
        });
      }
    }
  }
  return { hazards: [...hazards.values()], assumptions: [...assumptions].sort() };
}

/** One for each option that is unknown or has no effect, at its first use. */
export function optionNotices(appOptions: readonly string[], declared: readonly Declared[]): Notice[] {
  const uses = [
    ...appOptions.map((option) => ({ option, each: undefined })),
    ...declared.flatMap((each) => ownOptionsOf(each.object).map((option) => ({ option, each }))),
  ];
  return [...groupBy(uses, ({ option }) => remarkOn(option))].map(([message, [first]]) => {
    const each = first?.each;
    return each
      ? { message, ref: each.ref, origin: originOf(each, ["metadata", "annotations", SYNC_OPTIONS]) }
      : { message };
  });
}

/** One for each Helm release or Argo CD Application that still believes it has objects which this run takes over. */
export function takeoverNotices(nodes: readonly Node[]): Notice[] {
  const taken = groupBy(nodes, ({ live, declared }) => {
    // A release that the sync keeps up goes on having its objects.
    const isKept = live && releaseOf(declared.object) !== undefined && releaseOf(declared.object) === releaseOf(live);
    const found = live && !ownerOf(live) ? deployerOf(live) : undefined;
    const deployer = isKept && found?.tool === "Helm release" ? undefined : found;
    return deployer && `${deployer.tool} ${deployer.name}`;
  });
  return [...taken].map(([deployer, { length }]) => ({
    message: `This takes over ${plural(length, "object")} from the ${deployer}. Retire that without deleting its objects.`,
  }));
}

const bytesOf = (value: unknown): Buffer => Buffer.from(String(value ?? ""), "base64");

function describeLosses(declared: Declared, live: KubeObject): string | undefined {
  const { ref, object, manager } = declared;
  const [before, after] = [fieldsAt(live, "data"), fieldsAt(object, "data")];
  const keys = Object.keys(before).filter((key) => before[key]);
  const replaced = keys.filter((key) => Object.hasOwn(after, key) && !bytesOf(after[key]).equals(bytesOf(before[key])));
  const owned = withTrueOwners(live, undefined, object);
  const removed = keys.filter((key) => !Object.hasOwn(after, key) && isOwnKey(owned, key, manager));
  const list = (verb: string, some: readonly string[]): string[] =>
    some.length > 0 ? [`${verb} the ${some.length > 1 ? "values" : "value"} of ${some.join(", ")}`] : [];
  const losses = [...list("replaces", replaced), ...list("removes", removed)];
  return losses.length > 0 ? `This ${losses.join(", and ")} in ${formatRef(ref)}.` : undefined;
}

/** One for each of a chart's Secrets that is about to lose a value, which may be the only copy of a password. */
export function secretNotices(nodes: readonly Node[]): Notice[] {
  const secrets = new Map(nodes.filter(({ kind }) => kind === "Secret").map((node) => [node.declared, node.live]));
  return [...secrets].flatMap(([declared, live]): Notice[] => {
    const message = live && renderOf(declared) && describeLosses(declared, live);
    return message ? [{ ref: declared.ref, origin: declared.origin, message, reason: "SecretReplaced" }] : [];
  });
}

/** One for each object that keeps an injected CA bundle where its manifest has another. */
export function findInjectionNotices(nodes: readonly Node[]): Notice[] {
  return nodes.flatMap(({ declared: { ref, origin, object }, live }) =>
    (live ? listInjectors(object, live) : []).map((manager) => ({
      ref,
      origin,
      message: `${formatRef(ref)} keeps the CA bundle that ${manager} has injected, in place of the manifest's.`,
    })),
  );
}
