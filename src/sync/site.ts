import type { Cluster } from "../cluster/cluster.ts";
import type { Place } from "../record/parts.ts";
import type { Head } from "../record/state.ts";
import { readRecord, type Stored } from "../record/store.ts";
import type { ReleaseDestination } from "../release/state.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { App } from "../resource/app.ts";
import { type ObjectRef, refOf, splitApiVersion } from "../resource/identity.ts";
import type { Manifest } from "../resource/object.ts";

/** Where an app runs, and what it is held to there. */
export interface Site extends ReleaseDestination {
  /** Has its record and lock. */
  readonly keeper: Cluster;
  /** The cluster's address, as exclusions name it. */
  readonly server: string;
  /** How old discovery may be, in milliseconds. Without it, each run reads that afresh. */
  readonly catalogAge?: number;
  /** For an Application, whose record may outlive it and is not in the cluster that it speaks of. */
  readonly subject?: Pick<Head, "uid" | "server">;
  /** Its reports go to people who may have no right to pods' logs, so they quote none. */
  readonly withholdsLogs?: boolean;
  /** Whether the app whose stamp an object carries no longer wants it. */
  isAbandoned?(ref: ObjectRef, owner: string): boolean;
  /** Another app that declares one of this app's objects, and will take it over. */
  heirOf?(ref: ObjectRef): string | undefined;
}

/** An app that keeps its record beside its objects. */
export function siteOf(cluster: Cluster, app: App): Site {
  return { app, cluster, keeper: cluster, server: cluster.server };
}

export function recordPlace({ keeper, cluster, app }: Site, signal: AbortSignal | undefined): Place {
  return { cluster: keeper, destination: cluster, app, signal };
}

/** A predecessor's record gives an Application nothing, and one of another cluster proves nothing about this one. */
function asItApplies(stored: Stored | undefined, subject: Site["subject"]): Stored | undefined {
  if (!stored || !subject) return stored;
  const { uid = subject.uid, server = subject.server } = stored.state;
  if (uid === subject.uid && server === subject.server) return stored;
  const inventory = stored.state.inventory.map(({ expires: _expires, ...entry }) => entry);
  const unproven = { ...stored.state, inventory, digest: "", hooks: undefined, basis: undefined, renders: undefined };
  const blank = { ...unproven, ...subject, revision: 0, inventory: [], history: [], trace: undefined };
  return { ...stored, isRestored: false, state: uid === subject.uid ? unproven : blank };
}

export async function readOwnRecord(
  { app, keeper, subject }: Site,
  signal: AbortSignal | undefined,
): Promise<Stored | undefined> {
  return asItApplies(await readRecord(keeper, app, signal), subject);
}

/** The record, and a discovery that is sure to know whether the recorded and declared kinds are served. */
export async function readGround(
  site: Site,
  manifests: readonly Manifest[],
  signal: AbortSignal | undefined,
): Promise<{ catalog: Catalog; stored: Stored | undefined }> {
  const { cluster, catalogAge } = site;
  const isAfresh = catalogAge === undefined;
  const [catalog, stored] = await Promise.all([
    cluster.catalog({ signal, refresh: isAfresh, maxAge: catalogAge }),
    readOwnRecord(site, signal),
  ]);
  const suffices =
    isAfresh ||
    (manifests.every(({ object }) => catalog.find(refOf(object), splitApiVersion(object.apiVersion).version)) &&
      (stored?.state.inventory ?? []).every(({ ref }) => catalog.find(ref)));
  return { stored, catalog: suffices ? catalog : await cluster.catalog({ signal, refresh: true }) };
}
