/** Takes into an app's record what Helm has deployed: before the first sync, or between two. */

import { FairleadError } from "../../core/errors.ts";
import { type ApiCatalog, splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { getText } from "../../core/json.ts";
import type { Manifest } from "../../core/object.ts";
import { formatRelease, type HelmRelease, isReleaseObject, type StoredRender, withRender } from "../../core/release.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { RevisionContents } from "../../record/history.ts";
import type { InventoryEntry, RevisionRecord } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { importRelease } from "../../release/document.ts";
import { findDeployed, hasBeenDeployed, type ReleaseState } from "../../release/state.ts";
import { type HelmRevision, readRevision } from "../../release/storage.ts";
import { type AppSettings, DEFAULT_HISTORY_LIMIT } from "../options.ts";
import type { SyncTarget } from "../target.ts";
import { getReleaseName } from "./releases.ts";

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
  /** The release's revision that it was a rollback to. */
  readonly rollbackOf?: number;
  /** Whether it is the deployed revision, or a later one that got part of the way. */
  readonly isLive: boolean;
}

/** Helm says that only in a revision's description. */
function findRollbackTarget(stored: HelmRelease | undefined): number | undefined {
  const [, version] = /^Rollback to (\d+)$/.exec(getText(stored, "info", "description") ?? "") ?? [];
  return version ? Number(version) : undefined;
}

async function readUnrecorded(cluster: Cluster, state: ReleaseState, signal?: AbortSignal): Promise<ReadRevision[]> {
  const { release, unrecorded } = state;
  const liveFrom = findDeployed(unrecorded)?.version ?? 0;
  const read = async (helm: HelmRevision): Promise<ReadRevision[]> => {
    const isLive = helm.version >= liveFrom;
    try {
      const stored = await readRevision({ cluster, release, signal }, helm.version);
      const deployedAt = new Date(Date.parse(getText(stored, "info", "last_deployed") ?? "") || 0).toISOString();
      const rollbackOf = findRollbackTarget(stored);
      return stored ? [{ helm, isLive, deployedAt, rollbackOf, render: importRelease(stored, release, helm.uid) }] : [];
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

function toImportedRevision(
  { helm, render, deployedAt, rollbackOf }: ReadRevision,
  revision: number,
): ImportedRevision {
  const hasSucceeded = hasBeenDeployed(helm);
  const outcome = hasSucceeded ? "succeeded" : helm.status === "failed" ? "failed" : "interrupted";
  const past: RevisionRecord = {
    revision,
    outcome,
    hasSucceeded,
    message: outcome === "interrupted" ? `Helm has not finished it: its status is ${helm.status}.` : undefined,
    // Helm's number means another of the app's revisions once the two counts have parted.
    rollbackOf: revision === helm.version ? rollbackOf : undefined,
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
