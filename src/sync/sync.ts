import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { Observer } from "../observe/observer.ts";
import { recordVersion } from "../record/store.ts";
import type { App } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import type { SyncOptions } from "./options.ts";
import { prepare } from "./prepare.ts";
import type { SyncResult } from "./report.ts";
import { SyncRun } from "./run.ts";
import { withLock } from "./session.ts";

const NAMESPACES = { group: "", version: "v1", kind: "Namespace", plural: "namespaces" };

/** The record and the lock live in it, so it comes before them. Where the app declares it, its step does the rest. */
async function createNamespace(cluster: Cluster, name: string, signal: AbortSignal | undefined): Promise<void> {
  try {
    await cluster.create(NAMESPACES, { apiVersion: "v1", kind: "Namespace", metadata: { name } }, { signal });
  } catch (error) {
    // A user who may not even read namespaces may well have this one. If not, taking the lock says so.
    if (!hasStatus(error, 409, 403)) throw error;
  }
}

export async function sync(cluster: Cluster, app: App, options: SyncOptions): Promise<SyncResult> {
  const startedAt = performance.now();
  const { signal } = options;
  if (options.manifests.length === 0 && !options.allowEmpty) {
    throw new FairleadError(
      "input",
      "There are no objects to sync. If the app is meant to be empty, pass --allow-empty.",
    );
  }
  // Planning comes before the lock, so that a refused run writes nothing at all.
  const draft = await prepare(cluster, app, options);
  if (draft.lacksNamespace) await createNamespace(cluster, app.namespace, signal);

  let waited = false;
  const onEvent: SyncOptions["onEvent"] = (event) => {
    waited = true;
    options.onEvent?.(event);
  };
  return withLock(cluster, app, { signal, onEvent }, async (session) => {
    const isCurrent = !waited && (await recordVersion(cluster, app, signal)) === draft.stored?.resourceVersion;
    const prepared = isCurrent ? draft : await prepare(cluster, app, options);
    const observer = new Observer(cluster, prepared.catalog);
    try {
      const result = await new SyncRun(session, prepared, observer, options).run();
      return { ...result, elapsed: Math.round(performance.now() - startedAt) };
    } finally {
      observer.close();
    }
  });
}
