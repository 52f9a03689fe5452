import type { Cluster } from "../cluster/cluster.ts";
import { ifAllowed } from "../observe/survey.ts";
import { declare } from "../plan/declared.ts";
import { describeForeignFields } from "../plan/foreign-fields.ts";
import { findHookProducts } from "../plan/hook-products.ts";
import { rivalOf } from "../plan/obstacles.ts";
import { isLocked } from "../record/lock.ts";
import { DamagedRecord, type Place } from "../record/parts.ts";
import type { Head } from "../record/state.ts";
import { listHeads, readArchive, readRecord, type Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { APP_LABEL, type App } from "../resource/app.ts";
import { type InspectOptions, inspect } from "./inspect.ts";
import { inventoryOf } from "./inventory.ts";
import type { StatusOptions } from "./options.ts";
import { recall } from "./revisions.ts";
import type { AppStatus, AppSummary, Revision } from "./summary.ts";

export async function summaryOf(cluster: Cluster, app: App, head: Head, signal?: AbortSignal): Promise<AppSummary> {
  const { revision, source, size, instance } = head;
  const { type, by, startedAt, finishedAt, message, outcome: recorded } = head.operation;
  const outcome = recorded ?? ((await ifAllowed(isLocked(cluster, app, signal))) === false ? "interrupted" : "running");
  return {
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
    ...(instance && { instance }),
  };
}

/** With no namespace, of every namespace. */
export async function listApps(
  cluster: Cluster,
  namespace: string | undefined,
  onWarning: (message: string) => void,
  signal?: AbortSignal,
): Promise<AppSummary[]> {
  const heads = await listHeads(cluster, namespace, onWarning, signal);
  return Promise.all(heads.map(({ app, head }) => summaryOf(cluster, app, head, signal)));
}

/** What the hooks of the present revision may make. A damaged archive costs only that, and not the status. */
async function readHookProducts(
  place: Place,
  stored: Stored,
  catalog: Catalog,
): Promise<InspectOptions["hookProducts"]> {
  try {
    const { manifests = [] } = recall(place.app, await readArchive(place, stored), stored.state.revision) ?? {};
    return findHookProducts(declare(manifests, place.app.namespace, catalog));
  } catch (error) {
    if (error instanceof DamagedRecord) return undefined;
    throw error;
  }
}

export async function statusOf(
  cluster: Cluster,
  app: App,
  { signal, healthCheck }: StatusOptions,
): Promise<AppStatus | undefined> {
  const [catalog, stored] = await Promise.all([
    cluster.catalog({ signal, refresh: true }),
    readRecord(cluster, app, signal),
  ]);
  if (!stored) return undefined;
  const entries = [...inventoryOf(stored, app, catalog).values()];
  const hookProducts = cluster.rehearsal
    ? await readHookProducts({ cluster, app, signal }, stored, catalog)
    : undefined;
  const [summary, inspections] = await Promise.all([
    summaryOf(cluster, app, stored.state, signal),
    inspect(
      cluster,
      entries.map(({ ref }) => ref),
      { labelSelector: `${APP_LABEL}=${app.name}`, signal, healthCheck, hookProducts },
    ),
  ]);
  const objects = inspections.flatMap(({ ref, live, verdict }, index) => {
    const { hook = false, uid, left = false, expires } = entries[index] ?? {};
    // A hook is not meant to last, and one that has left the manifests says nothing of this revision.
    if (live ? (hook && left) || rivalOf(live, app) : hook || left || expires) return [];
    const neverApplied = verdict.reason === "ObjectMissing" && !live && !uid;
    return {
      ref,
      hook,
      declared: !left,
      verdict: neverApplied ? { ...verdict, message: "has not been applied yet" } : verdict,
    };
  });
  const notes = inspections.flatMap(({ live }) => (live && !rivalOf(live, app) ? describeForeignFields(live) : []));
  return { ...summary, objects, ...(notes.length > 0 && { notes }) };
}

export async function historyOf(cluster: Cluster, app: App, signal?: AbortSignal): Promise<Revision[] | undefined> {
  const stored = await readRecord(cluster, app, signal);
  if (!stored) return undefined;
  const head = await summaryOf(cluster, app, stored.state, signal);
  return stored.state.history.map(
    ({ revision, source, size, rollbackOf, outcome, message, by, startedAt, finishedAt, hasSucceeded }) => {
      const unfinished = revision === head.revision && head.operation === "sync" ? head.outcome : "interrupted";
      const earlier = hasSucceeded && outcome !== "succeeded" && ({ succeededBefore: true } as const);
      const last = { outcome: outcome ?? unfinished, message, by, startedAt, finishedAt };
      return { revision, source, size, rollbackOf, ...earlier, ...last };
    },
  );
}
