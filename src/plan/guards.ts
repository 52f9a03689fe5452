import { hasEnded } from "../health/pod/pod.ts";
import { annotationOf } from "../resource/annotation.ts";
import { APP_LABEL, type App, formatApp, ownerOf } from "../resource/app.ts";
import { formatRef, keyOf, kindKey, kindKeyOf, type ObjectRef, refOf } from "../resource/identity.ts";
import { at } from "../resource/json.ts";
import { CLAIM, CRD, VOLUME } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { referencesOf } from "../resource/references.ts";
import { releaseOf } from "../resource/release.ts";
import type { Pod } from "../resource/typed.ts";
import { definedKind } from "./declared.ts";
import type { Handling } from "./sync-options.ts";

/* Each guard gives the reason to keep a live object, worded to follow "kept: ", or undefined. */

/**
 * The record and the stamp must agree. An entry has no UID if its run died between the intent and the result. Where Helm
 * deployed the object last, its marks serve as the stamp.
 */
export function notOurs(
  live: KubeObject,
  app: App,
  { uid: recordedUid, release }: { readonly uid?: string; readonly release?: string } = {},
): string | undefined {
  const isReleases = release !== undefined && releaseOf(live) === release;
  const owner = ownerOf(live) ?? (isReleases ? formatApp(app) : undefined);
  if (owner !== formatApp(app))
    return owner ? `it now belongs to the app ${owner}` : "it does not carry this app's stamp";
  return recordedUid && recordedUid !== live.metadata.uid ? "someone else has made it anew" : undefined;
}

/** For an object that only its stamp ties to the app. A deleted app of the same name may have been told to keep it. */
export function describeUnproven(
  entry: { readonly unproven?: true } | undefined,
  pruneProtected = false,
): string | undefined {
  const reason = "it carries this app's stamp, and the record had no word of it; --prune-protected deletes it";
  return entry?.unproven && !pruneProtected ? reason : undefined;
}

export function optedOut(
  live: KubeObject,
  handling: Handling,
  operation: "Prune" | "Delete",
  confirmed: boolean,
): string | undefined {
  if (handling[operation] === "false") return `its sync options say ${operation}=false`;
  if (handling[operation] === "confirm" && !confirmed)
    return `its sync options say ${operation}=confirm; --confirm-deletion deletes it`;
  const keeps = annotationOf(live, "helm.sh/resource-policy")?.value === "keep";
  return keeps ? "its helm.sh/resource-policy is keep" : undefined;
}

export function holdsData(live: KubeObject): string | undefined {
  const kind = kindKeyOf(live);
  if (kind === VOLUME) return "it is a volume, and may hold data";
  return kind === CLAIM && at(live, "status", "phase") === "Bound" ? "it is bound, and may hold data" : undefined;
}

/**
 * The guard on what only `pruneProtected` deletes, whatever else is in the cluster. A CRD with no objects counts too:
 * another app may be about to make one, and an operator that watches its kind fails without it.
 */
export function needsPruneProtected(live: KubeObject): string | undefined {
  return kindKeyOf(live) === CRD ? "it is a CRD, and every object of its kind would go with it" : holdsData(live);
}

export function isContainer(live: KubeObject): boolean {
  return [CRD, "Namespace"].includes(kindKeyOf(live));
}

const COMES_WITH_NAMESPACE =
  /^(ServiceAccount:.*\/default|ConfigMap:.*\/(kube-root-ca\.crt|openshift-service-ca\.crt))$/;

/** `contents` is what is in a namespace once the app's own objects have had their turn. */
export function holdsOthers(
  contents: readonly KubeObject[] | undefined,
  goesToo: (object: KubeObject) => boolean,
): string | undefined {
  if (!contents) return "what it holds cannot be read";
  const remaining = contents.filter((object) => {
    const { deletionTimestamp, labels } = object.metadata;
    // These follow a Service that has just gone.
    const isEcho = /^Endpoint(s|Slice)$/.test(object.kind) && labels?.[APP_LABEL] !== undefined && !ownerOf(object);
    return !deletionTimestamp && !isEcho && !goesToo(object) && !COMES_WITH_NAMESPACE.test(keyOf(refOf(object)));
  });
  const [first] = remaining;
  return first && `it holds ${formatRef(refOf(first))}${remaining.length > 1 ? " and more" : ""}`;
}

/** `staying` are the app's objects that must outlast the run. No flag overrides this guard. */
export function holdsStaying(live: KubeObject, staying: readonly ObjectRef[]): string | undefined {
  const kind = kindKeyOf(live);
  const isInside = (ref: ObjectRef): boolean =>
    kind === CRD ? kindKey(ref) === definedKind(live) : kind === "Namespace" && ref.namespace === live.metadata.name;
  const held = isContainer(live) ? staying.find(isInside) : undefined;
  return held && `it holds ${formatRef(held)}, which stays`;
}

export function canBeInUse(ref: ObjectRef): boolean {
  return ["Secret", "ConfigMap", "ServiceAccount", CLAIM].includes(kindKey(ref));
}

/** By the key of each object that is referred to, the name of one of its users. */
export type Usage = ReadonlyMap<string, string>;

/** `users` are pods or declared workloads. Thousands of guards may ask, so they are gone through once. */
export function usageBy(users: readonly KubeObject[]): Usage {
  const current = users.filter((each) => !each.metadata.deletionTimestamp && !hasEnded(each as Pod));
  return new Map(
    current.flatMap((user) => referencesOf(user).map(({ to }) => [keyOf(to), formatRef(refOf(user))] as const)),
  );
}

export function inUse(ref: ObjectRef, usages: readonly Usage[]): string | undefined {
  const user = usages.map((usage) => usage.get(keyOf(ref))).find(Boolean);
  return user && `${user} still uses it`;
}
