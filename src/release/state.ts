/** The state of a release, from the app's record, Helm's Secrets and the live objects. Either tool may have acted last. */

import { APP_LABEL, type App } from "../core/app.ts";
import { type ApiCatalog, type ObjectRef, toKey, toRef } from "../core/identity.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { formatRelease, isReleaseObject, type ReleaseRef, type StoredRender } from "../core/release.ts";
import { SECOND } from "../core/units.ts";
import type { OptionWording } from "../core/wording.ts";
import { ignoreForbidden, readSnapshot } from "../kube/cache/snapshot.ts";
import type { Cluster, ObjectCache } from "../kube/cluster.ts";
import { isInstalled, isKeptAfterUninstall, isLastingHelmHook } from "../plan/desired/hooks.ts";
import type { RenderStatus } from "../record/state.ts";
import type { StoredRecord } from "../record/store.ts";
import { type HelmRevision, listRevisions, toRevisionAddress, toWriterId } from "./storage.ts";

/** The cluster that a chart is deployed to, and what the app is held to there. */
export interface ReleaseDestination {
  readonly app: App;
  readonly cluster: Cluster;
  readonly caches?: { readonly objects?: ObjectCache };
  /** When to write Helm's Secrets. Default `always`. */
  readonly helmStorage?: "always" | "if-present" | "never";
  /** How messages name options. */
  readonly wording: OptionWording;
  /** Why the app may not have an object, as a clause. No option overrides it. */
  forbids?(ref: ObjectRef): string | undefined;
}

export interface ReleaseState {
  readonly release: ReleaseRef;
  /** Whether this app keeps the release in Helm's Secrets. */
  readonly usesHelmStorage: boolean;
  /** Whether Helm may have it, although its Secrets cannot be read. */
  readonly isUnreadable?: boolean;
  /** Why it cannot, although it should, as a clause. */
  readonly storageProblem?: string;
  /** The revisions, the oldest first. */
  readonly revisions: readonly HelmRevision[];
  /** The revisions that came after all that the record knows of. */
  readonly unrecorded: readonly HelmRevision[];
  /** The renders of the app's present revision. */
  readonly recorded: readonly RenderStatus[];
  /** The highest revision that either has. */
  readonly version: number;
}

/**
 * Whether the app has been deleted. A record outlives a deletion that had to keep something, and then speaks of a
 * release that is over.
 */
export function isDeleted(stored: StoredRecord | undefined): boolean {
  const { type, outcome } = stored?.state.operation ?? {};
  return type === "delete" && outcome === "succeeded";
}

/** Whether Helm has the release as installed, or as on its way to that. */
export function isInstalledInHelm(revisions: readonly HelmRevision[]): boolean {
  return revisions.length > 0 && revisions.at(-1)?.status !== "uninstalled";
}

export function hasBeenDeployed({ status }: HelmRevision): boolean {
  return status === "deployed" || status === "superseded";
}

/** The revision that last succeeded. */
export function findDeployed(revisions: readonly HelmRevision[]): HelmRevision | undefined {
  return isInstalledInHelm(revisions) ? revisions.findLast(hasBeenDeployed) : undefined;
}

export function combineStates(
  release: ReleaseRef,
  stored: StoredRecord | undefined,
  revisions: readonly HelmRevision[],
): Omit<ReleaseState, "usesHelmStorage"> {
  const renders = isDeleted(stored) ? [] : (stored?.state.renders ?? []);
  const recorded = renders.filter((each) => formatRelease(each.release) === formatRelease(release));
  const recordedVersion = Math.max(0, ...recorded.map(({ version }) => version));
  // An app whose record has no renders left Helm's Secrets as they were, however long ago it took over.
  const history = stored && !stored.state.renders ? stored.state.history : [];
  const lastSuccess = history.findLast(({ hasSucceeded }) => hasSucceeded);
  const isKnown = ({ writer, version, uid, createdAt }: HelmRevision): boolean =>
    (writer !== undefined && version <= recordedVersion) ||
    recorded.some(({ lastImportedUid }) => lastImportedUid === uid) ||
    (lastSuccess?.outcome === "succeeded" && Date.parse(createdAt) + SECOND <= Date.parse(lastSuccess.startedAt));
  const unrecorded = isInstalledInHelm(revisions) ? revisions.slice(revisions.findLastIndex(isKnown) + 1) : [];
  const version = Math.max(recordedVersion, revisions.at(-1)?.version ?? 0);
  return { release, revisions, recorded, unrecorded, version };
}

/** Whether another app has written the release since this one did. The two would otherwise take turns for ever. */
function hasPassedOn(app: App, revisions: readonly HelmRevision[], recorded: readonly RenderStatus[]): boolean {
  const writer = revisions.findLast((each) => each.writer)?.writer;
  const isSettled = recorded.some(({ isDeployed, usesHelmStorage }) => isDeployed || !usesHelmStorage);
  return isSettled && writer !== undefined && writer !== toWriterId(app);
}

export async function readReleaseState(
  { app, cluster, forbids, helmStorage = "always" }: ReleaseDestination,
  release: ReleaseRef,
  stored: StoredRecord | undefined,
  signal: AbortSignal | undefined,
): Promise<ReleaseState> {
  const withoutHelm = { ...combineStates(release, stored, []), usesHelmStorage: false };
  if (helmStorage === "never" || release.isKustomization) return withoutHelm;
  const { namespace, name } = toRevisionAddress(release, 1);
  const forbidden = forbids?.({ group: "", kind: "Secret", namespace, name });
  const listed = forbidden ? undefined : await ignoreForbidden(listRevisions({ cluster, release, signal }));
  if (helmStorage === "if-present" && !isInstalledInHelm(listed ?? [])) return withoutHelm;
  if (!listed) {
    const storageProblem = forbidden ?? `this user may not list Secrets in ${namespace}`;
    return { ...withoutHelm, storageProblem, isUnreadable: true };
  }
  if (hasPassedOn(app, listed, withoutHelm.recorded))
    return { ...withoutHelm, storageProblem: "another app has deployed a release of that name" };
  return { ...combineStates(release, stored, listed), usesHelmStorage: true };
}

/** Whether a render is the one that is deployed, or follows it. Any other was made before something else was deployed. */
export function isUpToDate({ id, version }: StoredRender, state: ReleaseState): boolean {
  return version > state.version || (state.unrecorded.length === 0 && state.recorded.some((each) => each.id === id));
}

/** A release, with what it takes to read its live objects. */
export interface ReleaseContext {
  readonly destination: ReleaseDestination;
  readonly state: ReleaseState;
  readonly catalog: ApiCatalog;
  readonly signal?: AbortSignal;
}

/** The live object of each manifest that the app may have, or undefined where there is none. */
export async function readLive(
  { destination, state, catalog, signal }: ReleaseContext,
  manifests: readonly Manifest[],
) {
  const { app, cluster, forbids, caches } = destination;
  const { namespace } = state.release;
  const refs = manifests.flatMap(({ object }) => {
    const ref = toRef(object);
    const placed = { ...ref, namespace: catalog.find(ref)?.namespaced ? (ref.namespace ?? namespace) : undefined };
    return object.metadata.name && !forbids?.(placed) ? placed : [];
  });
  // The sync creates such objects only on condition that they are absent.
  const acceptsCached = (cached: KubeObject | undefined): boolean => !cached && state.version === 0;
  const wanted = refs.map((ref) => ({ ref, essential: true, acceptsCached }));
  const live = await readSnapshot(wanted, {
    cluster,
    catalog,
    signal,
    cache: caches?.objects,
    labelSelector: `${APP_LABEL}=${app.name}`,
  });
  return refs.map((ref) => live.get(toKey(ref)));
}

/** Whether any tool has deployed these manifests already. */
export async function detectInstalled(context: ReleaseContext, manifests: readonly Manifest[]): Promise<boolean> {
  return isInstalled(await readLive(context, manifests.filter(isReleaseObject)));
}

function isMadeByInstall({ object }: Manifest): boolean {
  const { "helm.sh/hook": events = "", "helm.sh/hook-delete-policy": policies = "" } =
    object.metadata.annotations ?? {};
  return isLastingHelmHook(object) && events.includes("-install") && !policies.includes("hook-succeeded");
}

/** Whether a render has lost all its objects, as with its namespace, and only its install hooks can restore them. */
export async function detectWiped(context: ReleaseContext, { output }: StoredRender): Promise<boolean> {
  if (!output.some(isMadeByInstall)) return false;
  const telling = output.filter(
    ({ object }) => context.catalog.find(toRef(object))?.namespaced && !isKeptAfterUninstall(object),
  );
  const live = await readLive(context, telling);
  // With nothing to look for, something may be left.
  return live.length > 0 && live.every((object) => !object || object.metadata.deletionTimestamp);
}
