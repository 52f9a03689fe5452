import type { Cluster } from "../cluster/cluster.ts";
import { Observer } from "../observe/observer.ts";
import type { Step } from "../plan/plan.ts";
import { planDeletion, removalId } from "../plan/removal.ts";
import { readRecord, recordVersion } from "../record/store.ts";
import type { App } from "../resource/app.ts";
import { refTo } from "../resource/identity.ts";
import { Board } from "./board.ts";
import { type Ending, execute, reportOf } from "./execution.ts";
import { inventoryOf } from "./inventory.ts";
import { Journal } from "./journal.ts";
import { DEFAULT_TIMEOUT, type DeleteOptions } from "./options.ts";
import { Presenter } from "./presenter.ts";
import { Remover } from "./remover.ts";
import type { SyncEvent, SyncResult } from "./report.ts";
import { newOperation, type Write, withLock } from "./session.ts";

export async function deleteApp(cluster: Cluster, app: App, options: DeleteOptions): Promise<SyncResult | undefined> {
  const startedAt = performance.now();
  const { signal, timeout = DEFAULT_TIMEOUT, pruneProtected = false } = options;
  const [catalog, exists] = await Promise.all([
    cluster.catalog({ signal, refresh: true }),
    recordVersion(cluster, app, signal),
  ]);
  if (!exists) return undefined;

  const emit = (event: SyncEvent): void => options.onEvent?.(event);
  const board = new Board(new Presenter(cluster, {}), emit);
  const observer = new Observer(cluster, catalog);
  const remove = (steps: readonly Step[], journal: Journal, write: Write, stops: AbortSignal): Promise<Ending> => {
    const remover = new Remover({ cluster, app, observer, journal, write, emit, operation: "Delete", pruneProtected });
    return execute(steps, {
      observer,
      board,
      emit,
      timeout,
      signal: stops,
      now: () => cluster.now(),
      taskFor: ({ ref }) => remover.task(ref),
    });
  };
  try {
    const run = await withLock(cluster, app, options, async (session) => {
      const stored = await readRecord(cluster, app, signal);
      if (!stored) return undefined;
      const inventory = [...inventoryOf(stored, app, catalog).values()];
      const { revision, digest, source } = stored.state;
      const journal = new Journal(
        session,
        stored,
        { revision, digest, source, operation: newOperation("delete", cluster.now()) },
        inventory,
      );
      const plan = planDeletion(app, inventory);
      await journal.save();
      emit({ type: "started", plan, revision, resumed: stored.state.operation.type === "delete" });
      const home = plan.steps.find(({ id }) => id === removalId(refTo("Namespace", app.namespace)));
      const ending = await remove(
        plan.steps.filter((step) => step !== home),
        journal,
        session.write,
        session.signal,
      );
      await (ending.outcome === "succeeded" ? journal.erase() : journal.finish(ending));
      return { plan, revision, journal, home, ending };
    });
    if (!run) return undefined;

    // The app's own namespace holds the record and the lock, so it goes after them.
    const { plan, revision, journal, home } = run;
    let { ending } = run;
    if (home?.type === "remove" && ending.outcome !== "succeeded")
      board.post(reportOf(home, "held", "behind the rest of the app"));
    else if (home)
      ending = await remove(
        [{ ...home, after: [] }],
        journal,
        (turn, request) => request(turn.cutOff),
        signal ?? new AbortController().signal,
      );
    const objects = plan.steps.flatMap(({ id }) => board.get(id) ?? []);
    return { app, revision, ...ending, objects, elapsed: Math.round(performance.now() - startedAt) };
  } finally {
    observer.close();
  }
}
