import { Observer } from "../observe/observer.ts";
import type { Plan } from "../plan/plan.ts";
import { removalId } from "../plan/removal.ts";
import { formatRef, keyOf, refTo } from "../resource/identity.ts";
import type { Ending } from "./execution.ts";
import { applyNamespace, createNamespace } from "./namespace.ts";
import type { Order } from "./order.ts";
import { prepare } from "./prepare.ts";
import type { Prepared } from "./prepared.ts";
import type { ObjectReport, SyncResult } from "./report.ts";
import { chronicleOf } from "./revisions.ts";
import { Run } from "./run.ts";
import { type Session, withCurrent } from "./session.ts";
import { recordPlace, type Site } from "./site.ts";

async function walkPlan(run: Run, { steps, onFailure }: Plan, { onEvent }: Order): Promise<Ending> {
  await run.begin();
  const ending = await run.walk(steps);
  await run.cleanUpHooks(steps, ending);
  if (onFailure.length > 0 && (ending.outcome === "failed" || ending.outcome === "timed-out")) {
    // Recorded first, so that no rerun resumes an operation that these hooks have begun to undo.
    await run.finish(ending);
    const aftermath = await run.walk(onFailure);
    if (aftermath.message) onEvent?.({ type: "warning", message: `SyncFail hooks: ${aftermath.message}` });
    await run.cleanUpHooks(onFailure, aftermath);
  }
  await run.finish(ending);
  return ending;
}

function untouchedBy({ plan, leavers, manifests, isPartial }: Prepared, { forbids }: Site): ObjectReport[] {
  if (isPartial) return [];
  const excluded = new Set(
    manifests.flatMap(({ key, excludedBy, placement }) => (excludedBy && !placement.hook ? key : [])),
  );
  const skipped = plan.skipped.map(({ ref, origin, message }, index): ObjectReport => {
    const note = `it${message.slice(formatRef(ref).length, -1)}`;
    return { id: `skipped:${index}`, ref, origin, hook: !excluded.has(keyOf(ref)), action: "skipped", note };
  });
  const note = "it is no longer declared; --prune deletes it";
  // Each operation leaves its generated hooks behind, which is no news.
  const stepIds = new Set(plan.steps.map(({ id }) => id));
  const kept = leavers.filter(({ ref, hook }) => !hook && !stepIds.has(removalId(ref)));
  return [
    ...skipped,
    ...kept.map(
      ({ ref }): ObjectReport => ({
        id: removalId(ref),
        ref,
        hook: false,
        action: "kept",
        note: forbids?.(ref) ?? note,
      }),
    ),
  ];
}

/** One sync, from its recorded intent to its recorded result. */
export async function carryOut(
  session: Session,
  prepared: Prepared,
  order: Order,
  startedAt: number,
): Promise<SyncResult> {
  const { cluster, app } = session;
  const chronicle = await chronicleOf(recordPlace(session, session.signal), prepared, order, order.rollback?.of);
  const former = prepared.stored?.state.server;
  if (former && former !== session.subject?.server) {
    order.onEvent?.({ type: "warning", message: `The app has moved from ${former}, and its objects there stay.` });
  }
  // As in Argo CD, a declared Namespace wins.
  const isDeclared = prepared.declared.has(keyOf(refTo("Namespace", app.namespace)));
  const managed = isDeclared || prepared.isPartial || !app.namespace ? undefined : order.managedNamespaceMetadata;
  if (managed) await session.lock.guard((signal) => applyNamespace(cluster, app, managed, { signal }), session.signal);
  const observer = new Observer(cluster, prepared.catalog);
  try {
    const run = new Run(session, prepared, chronicle, observer, order);
    return run.result(await walkPlan(run, prepared.plan, order), startedAt, untouchedBy(prepared, session));
  } finally {
    observer.close();
  }
}

/** Prepares a sync, makes its namespace, and works under its lock. */
export async function withPrepared<T>(
  site: Site,
  order: Order,
  work: (session: Session, prepared: Prepared, startedAt: number) => Promise<T>,
): Promise<T> {
  const startedAt = performance.now();
  const { cluster, app } = site;
  const draft = await prepare(site, order);
  if (draft.home !== "there") await createNamespace(cluster, app.namespace, draft.home === "unknown", order.signal);
  const again = (): Promise<Prepared> => prepare(site, order);
  return withCurrent(site, order, draft, again, (session, prepared) => work(session, prepared, startedAt));
}
