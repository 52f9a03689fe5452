/** An app's Helm releases before a sync writes: their state, and what Helm has deployed that the record lacks. */

import { groupBy } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import { type ApiCatalog, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { getText, toDigest } from "../../core/json.ts";
import type { Manifest } from "../../core/object.ts";
import {
  type ChartRender,
  collectRenders,
  formatRelease,
  getRender,
  isReleaseObject,
  markForRelease,
  type StoredRender,
  withRender,
} from "../../core/release.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { HELM_MANAGER } from "../../plan/apply/migration.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { RevisionContents } from "../../record/history.ts";
import type { InventoryEntry, RenderStatus, RevisionRecord } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { importRelease } from "../../release/document.ts";
import { findDeployed, hasBeenDeployed, isUpToDate, type ReleaseState, readReleaseState } from "../../release/state.ts";
import { type HelmRevision, type RevisionDraft, readRevision } from "../../release/storage.ts";
import { type AppSettings, DEFAULT_HISTORY_LIMIT } from "../options.ts";
import type { SyncTarget } from "../target.ts";

/** A release, with the revision that a sync gives it. */
export interface DeclaredRelease extends RevisionDraft {
  readonly state: ReleaseState;
}

/** An Application's charts may share a release's name. They are then one release, whose revision is the latest of theirs. */
export async function readReleases(
  target: SyncTarget,
  manifests: readonly Manifest[],
  stored: StoredRecord | undefined,
  signal: AbortSignal | undefined,
): Promise<DeclaredRelease[]> {
  const byRelease = groupBy(collectRenders(manifests), ({ release }) => formatRelease(release));
  const read = async (renders: readonly [ChartRender, ...ChartRender[]]): Promise<DeclaredRelease> => {
    const render = renders.reduce((latest, each) => (each.version > latest.version ? each : latest));
    const members = manifests.filter((manifest) => renders.some((each) => each === getRender(manifest)));
    return { render, manifests: members, state: await readReleaseState(target, render.release, stored, signal) };
  };
  return Promise.all([...byRelease.values()].map(read));
}

/** The name of the release that a manifest is of. */
function getReleaseName(manifest: Manifest | undefined): string | undefined {
  const release = manifest && getRender(manifest)?.release;
  return release && formatRelease(release);
}

/** Whether a manifest is of a release that Helm may go on with. */
function isForHelm(manifest: Manifest, states: readonly ReleaseState[]): boolean {
  const name = getReleaseName(manifest);
  return states.some((state) => (state.usesHelmStorage || state.isUnreadable) && formatRelease(state.release) === name);
}

/** Gives a release's objects the marks that Helm would. */
export function markReleaseObjects(manifests: readonly Manifest[], states: readonly ReleaseState[]): Manifest[] {
  return manifests.map((manifest) => {
    const render = isForHelm(manifest, states) && isReleaseObject(manifest) && getRender(manifest);
    return render ? { ...manifest, object: markForRelease(manifest.object, render.release) } : manifest;
  });
}

export function assignManagers(declared: readonly DesiredObject[], states: readonly ReleaseState[]): DesiredObject[] {
  return declared.map((each) => (isForHelm(each, states) ? { ...each, manager: HELM_MANAGER } : each));
}

/** What the record's head is to say of the renders. */
export function recordRenders(releases: readonly DeclaredRelease[]): RenderStatus[] {
  return releases.flatMap(({ state, manifests }) =>
    collectRenders(manifests).map(({ id, release, version, inputs }) => ({
      id,
      release,
      version,
      inputsDigest: toDigest(inputs),
      usesHelmStorage: state.usesHelmStorage,
      isDeployed: state.recorded.find((each) => each.id === id)?.isDeployed,
      lastImportedUid:
        state.recorded.length > 0 && state.unrecorded.length === 0
          ? state.recorded[0]?.lastImportedUid
          : state.revisions.at(-1)?.uid,
    })),
  );
}

/** A render that was made before another run, or Helm, deployed its release. It may hold a password that is not the live one. */
export function findOutdated(releases: readonly DeclaredRelease[]): ChartRender | undefined {
  return releases.flatMap(({ state, manifests }) =>
    collectRenders(manifests).filter((each) => !isUpToDate(each, state)),
  )[0];
}

/** A revision of Helm's, as one of the app's. */
export interface ImportedRevision extends RevisionContents {
  readonly past: RevisionRecord;
  readonly settings: AppSettings;
}

export interface HelmTakeover {
  /** The oldest first. */
  readonly revisions: readonly ImportedRevision[];
  /** The objects that those revisions may have left in the cluster. */
  readonly entries: readonly InventoryEntry[];
}

interface ReadRevision {
  readonly helm: HelmRevision;
  readonly render: StoredRender;
  readonly deployedAt: string;
  /** Whether it is the deployed revision, or a later one that got part of the way. */
  readonly isLive: boolean;
}

async function readUnrecorded(cluster: Cluster, state: ReleaseState, signal?: AbortSignal): Promise<ReadRevision[]> {
  const { release, unrecorded } = state;
  const liveFrom = findDeployed(unrecorded)?.version ?? 0;
  const read = async (helm: HelmRevision): Promise<ReadRevision[]> => {
    const isLive = helm.version >= liveFrom;
    try {
      const stored = await readRevision({ cluster, release, signal }, helm.version);
      const deployedAt = new Date(Date.parse(getText(stored, "info", "last_deployed") ?? "") || 0).toISOString();
      return stored ? [{ helm, isLive, deployedAt, render: importRelease(stored, release, helm.uid) }] : [];
    } catch (error) {
      // An old revision that cannot be read costs only the way back to it.
      if (isLive || !(error instanceof FairleadError)) throw error;
      return [];
    }
  };
  const wanted = unrecorded.filter(
    ({ version }, index) => version >= liveFrom || index >= unrecorded.length - DEFAULT_HISTORY_LIMIT,
  );
  return (await Promise.all(wanted.map(read))).flat();
}

function toInventoryEntries({ render: { output, release } }: ReadRevision, catalog: ApiCatalog): InventoryEntry[] {
  return output.filter(isReleaseObject).flatMap(({ object }) => {
    const { namespace = release.namespace, ...ref } = toRef(object);
    const api = catalog.find(ref);
    const { version } = splitApiVersion(object.apiVersion);
    const entry = { version, wave: 0, adopted: true, release: formatRelease(release) } as const;
    return api ? { ...entry, ref: api.namespaced ? { ...ref, namespace } : ref } : [];
  });
}

function toImportedRevision({ helm, render, deployedAt }: ReadRevision, revision: number): ImportedRevision {
  const hasSucceeded = hasBeenDeployed(helm);
  const outcome = hasSucceeded ? "succeeded" : helm.status === "failed" ? "failed" : "interrupted";
  const past: RevisionRecord = {
    revision,
    outcome,
    hasSucceeded,
    digest: render.id,
    size: render.output.length,
    source: `revision ${helm.version} of the Helm release ${render.release.name}`,
    by: "helm",
    startedAt: deployedAt,
    finishedAt: deployedAt,
  };
  return { revision, past, manifests: render.output.map((manifest) => withRender(manifest, render)), settings: {} };
}

/** Revisions keep Helm's numbers where those are free. */
export async function readTakeover(
  { cluster }: SyncTarget,
  states: readonly ReleaseState[],
  { stored, catalog }: { readonly stored: StoredRecord | undefined; readonly catalog: ApiCatalog },
  signal: AbortSignal | undefined,
): Promise<HelmTakeover> {
  const read = (await Promise.all(states.map((state) => readUnrecorded(cluster, state, signal)))).flat();
  const revisions: ImportedRevision[] = [];
  for (const each of read) {
    const last = revisions.at(-1)?.revision ?? stored?.state.revision ?? 0;
    revisions.push(toImportedRevision(each, Math.max(last + 1, each.helm.version)));
  }
  const entries = read.filter(({ isLive }) => isLive).flatMap((each) => toInventoryEntries(each, catalog));
  return { revisions, entries };
}

/** The inventory with Helm's objects. Helm may have made one of the app's anew, so nothing is proven of those any more. */
export function withTakenOver(
  inventory: ReadonlyMap<string, InventoryEntry>,
  { entries }: HelmTakeover,
): Map<string, InventoryEntry> {
  const taken = entries.map((entry): [string, InventoryEntry] => {
    const key = toKey(entry.ref);
    const known = inventory.get(key);
    return [key, known ? { ...entry, wave: known.wave, adopted: known.adopted, createdIn: known.createdIn } : entry];
  });
  return new Map([...inventory, ...taken]);
}

/** An imported revision with what Helm did not touch: the settings and the other manifests of the app's own revision before it. */
export function completeImported(
  imported: ImportedRevision,
  before?: Pick<ImportedRevision, "manifests" | "settings">,
): ImportedRevision {
  const { manifests = [], settings = {} } = before ?? {};
  const toLocalKey = ({ object }: Manifest): string => toKey({ ...toRef(object), namespace: undefined });
  const keys = new Set(imported.manifests.map(toLocalKey));
  const own = getReleaseName(imported.manifests[0]);
  const others = manifests.filter((each) => getReleaseName(each) !== own && !keys.has(toLocalKey(each)));
  return { ...imported, manifests: [...imported.manifests, ...others], settings };
}
