import { APP_LABEL, type App } from "../core/app.ts";
import { type ApiCatalog, type ObjectRef, splitApiVersion, toRef } from "../core/identity.ts";
import type { Manifest } from "../core/object.ts";
import { FLAG_WORDING } from "../core/wording.ts";
import type { Cluster, ObjectCache } from "../kube/cluster.ts";
import type { RecordLocation } from "../record/parts.ts";
import type { RecordHead } from "../record/state.ts";
import { readRecord, type StoredRecord } from "../record/store.ts";
import type { ReleaseDestination } from "../release/state.ts";

/** Where an app runs, and what it is held to there. */
export interface SyncTarget extends ReleaseDestination {
  /** The cluster that holds the app's record and lock. */
  readonly recordCluster: Cluster;
  /**
   * What watches know of the two clusters. It serves a comparison and a draft. Under the lock, the record's version
   * is confirmed, each write is on condition that the cache was right, and all that is read comes from the server.
   */
  readonly caches?: { readonly objects?: ObjectCache; readonly records: ObjectCache };
  /** The cluster's address, as exclusions name it. */
  readonly server: string;
  /** How old discovery may be, in milliseconds. Without it, each run reads that afresh. */
  readonly catalogAge?: number;
  /** The Application and its destination. Its record may outlive the one, and is not in the other. */
  readonly owner?: Pick<RecordHead, "uid" | "server">;
  /** Whether reports quote no logs, as they go to people who may have no right to those. */
  readonly withholdsLogs?: boolean;
  /** Whether the app whose stamp an object carries no longer wants it. */
  isAbandoned?(ref: ObjectRef, owner: string): boolean;
  /** Another app that declares one of this app's objects, and will take it over. */
  findNextOwner?(ref: ObjectRef): string | undefined;
  /** Waits until it is known whether another app declares an object. It gives why the object must stay, if it must. */
  awaitHandover?(ref: ObjectRef, onWait: (reason: string) => void, signal: AbortSignal): Promise<string | undefined>;
  /** Whether an object cannot go before the app has, as its own Application and its project cannot. */
  waitsForApp?(ref: ObjectRef): boolean;
}

/** An app that keeps its record beside its objects. */
export function createSyncTarget(cluster: Cluster, app: App): SyncTarget {
  return { app, cluster, recordCluster: cluster, server: cluster.server, wording: FLAG_WORDING };
}

export function locateRecord({ recordCluster, cluster, app }: SyncTarget, signal?: AbortSignal): RecordLocation {
  return { cluster: recordCluster, destination: cluster, app, signal };
}

export const toAppSelector = ({ name }: App): string => `${APP_LABEL}=${name}`;

/** The record without what belongs to an earlier Application of the name, or proves something of another cluster. */
function restrictToOwner(stored: StoredRecord | undefined, owner: SyncTarget["owner"]): StoredRecord | undefined {
  if (!stored || !owner) return stored;
  const { uid = owner.uid, server = owner.server } = stored.state;
  if (uid === owner.uid && server === owner.server) return stored;
  const inventory = stored.state.inventory.map(({ expires: _expires, ...entry }) => entry);
  const unproven = { ...stored.state, inventory, digest: "", hooks: undefined, basis: undefined, renders: undefined };
  const blank = { ...unproven, ...owner, revision: 0, inventory: [], history: [], trace: undefined };
  return { ...stored, isRestored: false, state: uid === owner.uid ? unproven : blank };
}

export async function readOwnRecord(target: SyncTarget, signal?: AbortSignal): Promise<StoredRecord | undefined> {
  const { recordCluster, app, owner, caches } = target;
  return restrictToOwner(await readRecord(recordCluster, app, signal, caches?.records), owner);
}

/** The record, and a discovery that is sure to know whether the recorded and declared kinds are served. */
export async function readRecordAndKinds(
  target: SyncTarget,
  manifests: readonly Manifest[],
  signal: AbortSignal | undefined,
): Promise<{ catalog: ApiCatalog; stored: StoredRecord | undefined }> {
  const { cluster, catalogAge } = target;
  const isAfresh = catalogAge === undefined;
  const [catalog, stored] = await Promise.all([
    cluster.readCatalog({ signal, refresh: isAfresh, maxAge: catalogAge }),
    readOwnRecord(target, signal),
  ]);
  const suffices =
    isAfresh ||
    (manifests.every(({ object }) => catalog.find(toRef(object), splitApiVersion(object.apiVersion).version)) &&
      (stored?.state.inventory ?? []).every(({ ref }) => catalog.find(ref)));
  return { stored, catalog: suffices ? catalog : await cluster.readCatalog({ signal, refresh: true }) };
}
