import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { Observer } from "../observe/observer.ts";
import type { Plan } from "../plan/plan.ts";
import { removalId } from "../plan/removal.ts";
import { recordVersion } from "../record/store.ts";
import type { App } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { formatRef } from "../resource/identity.ts";
import type { Ending } from "./execution.ts";
import type { SyncOptions } from "./options.ts";
import { prepare } from "./prepare.ts";
import type { Prepared } from "./prepared.ts";
import type { ObjectReport, SyncResult } from "./report.ts";
import { Run } from "./run.ts";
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

async function carryOut(run: Run, { steps, onFailure }: Plan, { onEvent }: SyncOptions): Promise<Ending> {
  await run.begin();
  const ending = await run.walk(steps);
  await run.cleanUpHooks(steps, ending);
  if (onFailure.length > 0 && (ending.outcome === "failed" || ending.outcome === "timed-out")) {
    // Recorded first, so that no rerun resumes an operation that these hooks have begun to undo.
    await run.journal.finish(ending);
    const aftermath = await run.walk(onFailure);
    if (aftermath.message) onEvent?.({ type: "warning", message: `SyncFail hooks: ${aftermath.message}` });
    await run.cleanUpHooks(onFailure, aftermath);
  }
  await run.journal.finish(ending);
  return ending;
}

function untouchedBy({ plan, leavers }: Prepared, { prune }: SyncOptions): ObjectReport[] {
  const skipped = plan.skipped.map(({ ref, origin, message }, index): ObjectReport => {
    const note = `it${message.slice(formatRef(ref).length, -1)}`;
    return { id: `skipped:${index}`, ref, origin, hook: true, action: "skipped", note };
  });
  const note = "it is no longer declared; --prune deletes it";
  // Each operation leaves its generated hooks behind, which is no news.
  const kept = prune ? [] : leavers.filter(({ hook }) => !hook);
  return [
    ...skipped,
    ...kept.map(({ ref }): ObjectReport => ({ id: removalId(ref), ref, hook: false, action: "kept", note })),
  ];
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
      const run = new Run(session, prepared, observer, options);
      return run.result(await carryOut(run, prepared.plan, options), startedAt, untouchedBy(prepared, options));
    } finally {
      observer.close();
    }
  });
}
