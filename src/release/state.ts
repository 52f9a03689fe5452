/** How a release stands, by the app's record and by Helm's Secrets together. Either tool may have acted last. */
import type { Cluster } from "../cluster/cluster.ts";
import { ifAllowed } from "../observe/survey.ts";
import type { RecordedRender } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import type { ObjectRef } from "../resource/identity.ts";
import { formatRelease, type ReleaseRef, type StoredRender } from "../resource/release.ts";
import { addressOfRevision, type HelmRevision, listRevisions } from "./storage.ts";

/** Whether a chart's revisions are written to Helm's Secrets. */
export type HelmStoragePolicy = "always" | "if-present" | "never";

/** The cluster that a chart is deployed to, and what the app is held to there. */
export interface ReleaseDestination {
  readonly cluster: Cluster;
  /** Default `always`. */
  readonly helmStorage?: HelmStoragePolicy;
  /** Why the app may not have an object, as a clause. No option overrides it. */
  forbids?(ref: ObjectRef): string | undefined;
}

export interface ReleaseState {
  readonly release: ReleaseRef;
  /** Whether this app keeps the release in Helm's Secrets. */
  readonly isInHelm: boolean;
  /** Why it cannot, although it should, as a clause. */
  readonly obstacle?: string;
  /** The oldest first. */
  readonly revisions: readonly HelmRevision[];
  /** Those that came after all that the record knows of. */
  readonly unrecorded: readonly HelmRevision[];
  /** The renders of the app's present revision. */
  readonly recorded: readonly RecordedRender[];
  /** The highest revision that either has. */
  readonly version: number;
}

/** A record outlives a deletion that had to keep something, and then speaks of a release that is over. */
export function isDeleted(stored: Stored | undefined): boolean {
  const { type, outcome } = stored?.state.operation ?? {};
  return type === "delete" && outcome === "succeeded";
}

/** Whether Helm has the release as installed, or as on its way to that. */
export function isInstalledInHelm(revisions: readonly HelmRevision[]): boolean {
  const last = revisions.at(-1);
  return last !== undefined && last.status !== "uninstalled";
}

/** The revision that last succeeded. */
export function findDeployed(revisions: readonly HelmRevision[]): HelmRevision | undefined {
  if (!isInstalledInHelm(revisions)) return undefined;
  return revisions.findLast(({ status }) => status === "deployed" || status === "superseded");
}

export function combineStates(
  release: ReleaseRef,
  stored: Stored | undefined,
  revisions: readonly HelmRevision[],
): Omit<ReleaseState, "isInHelm"> {
  const renders = isDeleted(stored) ? [] : (stored?.state.renders ?? []);
  const recorded = renders.filter((each) => formatRelease(each.release) === formatRelease(release));
  const recordedVersion = Math.max(0, ...recorded.map(({ version }) => version));
  const isKnown = ({ isByFairlead, version, uid }: HelmRevision): boolean =>
    (isByFairlead && version <= recordedVersion) || recorded.some(({ takenOver }) => takenOver === uid);
  return {
    ...{ release, revisions, recorded },
    unrecorded: isInstalledInHelm(revisions) ? revisions.slice(revisions.findLastIndex(isKnown) + 1) : [],
    version: Math.max(recordedVersion, revisions.at(-1)?.version ?? 0),
  };
}

export async function readReleaseState(
  { cluster, forbids, helmStorage: policy = "always" }: ReleaseDestination,
  release: ReleaseRef,
  stored: Stored | undefined,
  signal: AbortSignal | undefined,
): Promise<ReleaseState> {
  const helmStorage = release.isKustomization ? "never" : policy;
  const { namespace, name } = addressOfRevision(release, 1);
  const forbidden = forbids?.({ group: "", kind: "Secret", namespace, name });
  const listed =
    helmStorage === "never" || forbidden ? undefined : await ifAllowed(listRevisions({ cluster, release, signal }));
  const isWanted = helmStorage === "always" || isInstalledInHelm(listed ?? []);
  const isInHelm = isWanted && listed !== undefined;
  const obstacle = isWanted && !listed ? (forbidden ?? `this user may not list Secrets in ${namespace}`) : undefined;
  return { ...combineStates(release, stored, isInHelm ? listed : []), isInHelm, obstacle };
}

/** Whether a render is the one that is deployed, or follows it. Any other was made before something else was deployed. */
export function isUpToDate({ id, version }: StoredRender, state: ReleaseState): boolean {
  return version > state.version || (state.unrecorded.length === 0 && state.recorded.some((each) => each.id === id));
}
