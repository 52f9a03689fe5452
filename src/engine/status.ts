/** Reads how apps stand: their list, the status of one, and its history. */

import type { App } from "../core/app.ts";
import type { ApiCatalog, ObjectRef } from "../core/identity.ts";
import type { Verdict } from "../health/verdict.ts";
import { ignoreForbidden } from "../kube/cache/snapshot.ts";
import type { Cluster } from "../kube/cluster.ts";
import { toDesiredObjects } from "../plan/desired/objects.ts";
import { describeForeignFields } from "../plan/diff/foreign-fields.ts";
import { findHookProducts } from "../plan/hazards/hook-products.ts";
import { findOtherOwner } from "../plan/hazards/preflight.ts";
import { isLocked } from "../record/lock.ts";
import { DamagedRecordError, type RecordLocation } from "../record/parts.ts";
import type { RecordHead } from "../record/state.ts";
import { listHeads, readArchive, readRecord, type StoredRecord } from "../record/store.ts";
import { readDeployedApp } from "./history/deployed.ts";
import { unpackRevision } from "./history/revisions.ts";
import type { StatusOptions } from "./options.ts";
import type { Outcome } from "./result.ts";
import { createSyncTarget, toAppSelector } from "./target.ts";
import { type InspectOptions, inspect } from "./watch/inspect.ts";

/** An app as its record has it. In a status, a later revision of Helm's takes the place of the record's. */
export interface AppSummary {
  readonly app: App;
  readonly revision: number;
  readonly source?: string;
  /** How many objects it owns. */
  readonly size: number;
  readonly operation: "sync" | "delete";
  /** `running` while a live run holds the lock. A run that died counts as `interrupted`. */
  readonly outcome: Outcome | "running";
  readonly message?: string;
  /** @internal */
  readonly instance?: string;
  /** Who ran the last operation. */
  readonly by: string;
  /** RFC 3339. */
  readonly startedAt: string;
  readonly finishedAt?: string;
}

/** An app's record, and how its objects are doing now. */
export interface AppStatus extends AppSummary {
  readonly objects: readonly {
    readonly ref: ObjectRef;
    readonly hook: boolean;
    /** False for one that left the manifests and was not pruned. */
    readonly declared: boolean;
    readonly verdict: Verdict;
  }[];
  /** A sentence on each set of fields that a person or another program has set in them, if there is any. */
  readonly notes?: readonly string[];
}

/** A set of manifests that the app has had, and how its last operation ended. */
export interface Revision extends Omit<AppSummary, "app" | "operation" | "instance"> {
  /** How many objects it declares. */
  readonly size: number;
  /** The revision whose manifests a rollback took. */
  readonly rollbackOf?: number;
  /** Set if its last sync did not succeed, and an earlier one of the same manifests did. */
  readonly succeededBefore?: true;
}

export async function readSummary(
  cluster: Cluster,
  app: App,
  head: RecordHead,
  signal?: AbortSignal,
): Promise<AppSummary> {
  const { revision, source, size, instance } = head;
  const { type, by, startedAt, finishedAt, message, outcome: recorded } = head.operation;
  const outcome =
    recorded ?? ((await ignoreForbidden(isLocked(cluster, app, signal))) === false ? "interrupted" : "running");
  const summary = {
    app,
    revision,
    source,
    size,
    operation: type,
    outcome,
    message,
    by,
    startedAt,
    finishedAt,
  } as const;
  return instance ? { ...summary, instance } : summary;
}

async function readWithHelm(cluster: Cluster, app: App, stored: StoredRecord, signal?: AbortSignal) {
  const catalog = await cluster.readCatalog({ signal });
  return readDeployedApp(createSyncTarget(cluster, app), { stored, catalog }, signal);
}

/** Lists the apps of a namespace or, with none, of every namespace. */
export async function listApps(
  cluster: Cluster,
  namespace: string | undefined,
  onWarning: (message: string) => void,
  signal?: AbortSignal,
): Promise<AppSummary[]> {
  const heads = await listHeads(cluster, namespace, onWarning, signal);
  return Promise.all(heads.map(({ app, head }) => readSummary(cluster, app, head, signal)));
}

/** What the hooks of the present revision may make. A damaged archive costs only that, and not the status. */
async function readHookProducts(
  place: RecordLocation,
  stored: StoredRecord,
  catalog: ApiCatalog,
): Promise<InspectOptions["hookProducts"]> {
  try {
    const { manifests = [] } = unpackRevision(place.app, await readArchive(place, stored), stored.state.revision) ?? {};
    return findHookProducts(toDesiredObjects(manifests, place.app.namespace, catalog));
  } catch (error) {
    if (error instanceof DamagedRecordError) return undefined;
    throw error;
  }
}

export async function readStatus(cluster: Cluster, app: App, options: StatusOptions): Promise<AppStatus | undefined> {
  const { signal, healthCheck } = options;
  const [catalog, stored] = await Promise.all([
    cluster.readCatalog({ signal, refresh: true }),
    readRecord(cluster, app, signal),
  ]);
  if (!stored) return undefined;
  const { head, inventory: entries } = await readDeployedApp(
    createSyncTarget(cluster, app),
    { stored, catalog },
    signal,
  );
  const place = { cluster, app, signal };
  const hookProducts = cluster.rehearsal ? await readHookProducts(place, stored, catalog) : undefined;
  const refs = entries.map(({ ref }) => ref);
  const [summary, inspections] = await Promise.all([
    readSummary(cluster, app, head, signal),
    inspect(cluster, refs, { labelSelector: toAppSelector(app), signal, healthCheck, hookProducts }),
  ]);
  const objects = inspections.flatMap(({ ref, live, verdict }, index) => {
    const { hook = false, uid, left = false, expires, release } = entries[index] ?? {};
    // A hook is not meant to last, and one that has left the manifests says nothing of this revision.
    if (live ? (hook && left) || findOtherOwner(live, app) : hook || left || expires) return [];
    const neverApplied =
      verdict.reason === "ObjectMissing" && !live && !uid && !(release && summary.outcome === "succeeded");
    const shown = neverApplied ? { ...verdict, message: "has not been applied yet" } : verdict;
    return { ref, hook, declared: !left, verdict: shown };
  });
  const notes = inspections.flatMap(({ live }) =>
    live && !findOtherOwner(live, app) ? describeForeignFields(live) : [],
  );
  return { ...summary, objects, ...(notes.length > 0 && { notes }) };
}

export async function readRevisions(cluster: Cluster, app: App, signal?: AbortSignal): Promise<Revision[] | undefined> {
  const stored = await readRecord(cluster, app, signal);
  if (!stored) return undefined;
  const { state } = stored;
  const head = await readSummary(cluster, app, state, signal);
  const { history } = state.renders ? await readWithHelm(cluster, app, stored, signal) : state;
  return history.map(
    ({ revision, source, size, rollbackOf, outcome, message, by, startedAt, finishedAt, hasSucceeded }) => {
      const unfinished = revision === head.revision && head.operation === "sync" ? head.outcome : "interrupted";
      const earlier = hasSucceeded && outcome !== "succeeded" && ({ succeededBefore: true } as const);
      const last = { outcome: outcome ?? unfinished, message, by, startedAt, finishedAt };
      return { revision, source, size, rollbackOf, ...earlier, ...last };
    },
  );
}
