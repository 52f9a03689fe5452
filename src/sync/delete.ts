import type { Cluster } from "../cluster/cluster.ts";
import { Observer } from "../observe/observer.ts";
import { survey } from "../observe/survey.ts";
import { planDeletion, removalId } from "../plan/removal.ts";
import { readRecord, recordVersion, type Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { App } from "../resource/app.ts";
import { refTo } from "../resource/identity.ts";
import { inventoryOf } from "./inventory.ts";
import type { DeleteOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import type { SyncResult } from "./report.ts";
import { Run } from "./run.ts";
import { newOperation, resumed, withLock } from "./session.ts";
import { Updater } from "./update.ts";

async function prepareDeletion(cluster: Cluster, app: App, stored: Stored, catalog: Catalog): Promise<Prepared> {
  const { revision, digest, source, operation: last } = stored.state;
  const inventory = inventoryOf(stored, app, catalog);
  const leavers = [...inventory.values()];
  const isUnfinished = last.type === "delete" && last.outcome !== "failed";
  return {
    ...{ catalog, stored, revision, digest, source, inventory, leavers },
    plan: planDeletion(app, leavers),
    operation: isUnfinished ? resumed(last) : newOperation("delete", cluster.now()),
    declared: new Map(),
    unchanged: new Set(),
    live: await survey([], { cluster, catalog, labelSelector: "" }),
    updater: new Updater(cluster, catalog, [], []),
    redact: (text) => text,
  };
}

export async function deleteApp(cluster: Cluster, app: App, options: DeleteOptions): Promise<SyncResult | undefined> {
  const startedAt = performance.now();
  const { signal } = options;
  const [catalog, exists] = await Promise.all([
    cluster.catalog({ signal, refresh: true }),
    recordVersion(cluster, app, signal),
  ]);
  if (!exists) return undefined;

  const observer = new Observer(cluster, catalog);
  try {
    const locked = await withLock(cluster, app, options, async (session) => {
      const stored = await readRecord(cluster, app, signal);
      if (!stored) return undefined;
      const prepared = await prepareDeletion(cluster, app, stored, catalog);
      const { steps } = prepared.plan;
      const run = new Run(session, prepared, observer, options);
      await run.begin();
      const ending = await run.walk(steps);
      const homeId = removalId(refTo("Namespace", app.namespace));
      const home = steps.find(({ id }) => id === homeId && run.board.get(id)?.action === "deleting");
      // The app's own namespace takes the record with it. Otherwise the record stays for as long as it lists anything.
      if (!home)
        await (ending.outcome === "succeeded" && run.journal.isEmpty
          ? run.journal.erase()
          : run.journal.finish(ending));
      return { run, home, ending };
    });
    if (!locked) return undefined;
    const { run, home, ending } = locked;
    // The lock goes with that namespace too, so the wait for it comes after the release.
    return run.result(
      home && ending.outcome === "succeeded" ? await run.walk([{ ...home, after: [] }]) : ending,
      startedAt,
    );
  } finally {
    observer.close();
  }
}
