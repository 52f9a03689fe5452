/** The guards on a prune. Each gives the reason to keep a live object, worded to follow "kept: ", or undefined. */
import { type App, formatApp, getOwnerApp, hasAppLabel } from "../../core/app.ts";
import type { Pod } from "../../core/built-in-types.ts";
import { formatRef, getKindKey, type ObjectRef, toKey, toKindKey, toRef } from "../../core/identity.ts";
import { getIn } from "../../core/json.ts";
import { CLAIM, CRD, VOLUME } from "../../core/kinds.ts";
import { getAnnotation, type KubeObject } from "../../core/object.ts";
import { findReferences } from "../../core/references.ts";
import { getReleaseMark } from "../../core/release.ts";
import type { OptionWording } from "../../core/wording.ts";
import { hasEnded } from "../../health/kinds/pod/state.ts";
import type { ResolvedSyncOptions } from "../desired/annotations.ts";
import { getDefinedKind } from "../desired/objects.ts";

/**
 * Keeps an object unless the record and the stamp agree that it is the app's. An entry has no UID if its run died
 * between the intent and the result. Where Helm deployed the object last, its marks serve as the stamp.
 */
export function guardOwnership(
  live: KubeObject,
  app: App,
  entry: { uid?: string; release?: string } = {},
): string | undefined {
  const { uid: recordedUid, release } = entry;
  const isReleases = release !== undefined && getReleaseMark(live) === release;
  const owner = getOwnerApp(live, app) ?? (isReleases ? formatApp(app) : undefined);
  if (owner !== formatApp(app))
    return owner ? `it now belongs to the app ${owner}` : "it does not carry this app's stamp";
  return recordedUid && recordedUid !== live.metadata.uid ? "someone else has made it anew" : undefined;
}

/** Keeps an object that only its stamp ties to the app. A deleted app of that name may have been told to keep it. */
export function describeUnproven(
  entry: { readonly unproven?: true } | undefined,
  pruneProtected: boolean | undefined,
  wording: OptionWording,
): string | undefined {
  const reason = `it carries this app's stamp, and the record had no word of it; ${wording.name("pruneProtected")} deletes it`;
  return entry?.unproven && !pruneProtected ? reason : undefined;
}

export function guardOptOut(
  live: KubeObject,
  handling: ResolvedSyncOptions,
  operation: "Prune" | "Delete",
  confirmed: boolean,
  wording: OptionWording,
): string | undefined {
  if (handling[operation] === "false") return `its sync options say ${operation}=false`;
  if (handling[operation] === "confirm" && !confirmed)
    return `its sync options say ${operation}=confirm; ${wording.name("confirmDeletion")} deletes it`;
  const keeps = getAnnotation(live, "helm.sh/resource-policy")?.value === "keep";
  return keeps ? "its helm.sh/resource-policy is keep" : undefined;
}

export function guardData(live: KubeObject): string | undefined {
  const kind = getKindKey(live);
  if (kind === VOLUME) return "it is a volume, and may hold data";
  return kind === CLAIM && getIn(live, "status", "phase") === "Bound" ? "it is bound, and may hold data" : undefined;
}

/**
 * Keeps what only `pruneProtected` deletes, whatever else is in the cluster. A CRD with no objects counts too:
 * another app may be about to make one, and an operator that watches its kind fails without it.
 */
export function guardProtected(live: KubeObject): string | undefined {
  return getKindKey(live) === CRD ? "it is a CRD, and every object of its kind would go with it" : guardData(live);
}

export function isNamespaceOrCrd(live: KubeObject): boolean {
  return [CRD, "Namespace"].includes(getKindKey(live));
}

const COMES_WITH_NAMESPACE =
  /^(ServiceAccount:.*\/default|ConfigMap:.*\/(kube-root-ca\.crt|openshift-service-ca\.crt))$/;

/** Keeps what holds others' objects. `contents` is what is in it once the app's own objects have had their turn. */
export function guardForeignContents(
  contents: readonly KubeObject[] | undefined,
  goesToo: (object: KubeObject) => boolean,
): string | undefined {
  if (!contents) return "what it holds cannot be read";
  const remaining = contents.filter((object) => {
    const { deletionTimestamp } = object.metadata;
    // These follow a Service that has just gone.
    const isEcho = /^Endpoint(s|Slice)$/.test(object.kind) && hasAppLabel(object) && !getOwnerApp(object);
    return !deletionTimestamp && !isEcho && !goesToo(object) && !COMES_WITH_NAMESPACE.test(toKey(toRef(object)));
  });
  const [first] = remaining;
  return first && `it holds ${formatRef(toRef(first))}${remaining.length > 1 ? " and more" : ""}`;
}

/** Keeps what holds one of `staying`, the app's objects that must outlast the run. No flag overrides this guard. */
export function guardRetainedContents(live: KubeObject, staying: readonly ObjectRef[]): string | undefined {
  if (!isNamespaceOrCrd(live)) return undefined;
  const isCrd = getKindKey(live) === CRD;
  const held = staying.find((ref) =>
    isCrd ? toKindKey(ref) === getDefinedKind(live) : ref.namespace === live.metadata.name,
  );
  return held && `it holds ${formatRef(held)}, which stays`;
}

export function canBeInUse(ref: ObjectRef): boolean {
  return ["Secret", "ConfigMap", "ServiceAccount", CLAIM].includes(toKindKey(ref));
}

/** By the key of each object that is referred to, the name of one of its users. */
export type UsageIndex = ReadonlyMap<string, string>;

/** Indexes what pods or declared workloads use. Thousands of guards may ask, so they are gone through once. */
export function indexUsage(users: readonly KubeObject[]): UsageIndex {
  const current = users.filter((each) => !each.metadata.deletionTimestamp && !hasEnded(each as Pod));
  return new Map(
    current.flatMap((user) => findReferences(user).map(({ to }) => [toKey(to), formatRef(toRef(user))] as const)),
  );
}

export function guardInUse(ref: ObjectRef, usages: readonly UsageIndex[]): string | undefined {
  const user = usages.map((usage) => usage.get(toKey(ref))).find(Boolean);
  return user && `${user} still uses it`;
}
