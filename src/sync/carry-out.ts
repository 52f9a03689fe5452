import { Observer } from "../observe/observer.ts";
import { removalId } from "../plan/removal.ts";
import { formatRef, keyOf, kindKey, type ObjectRef, refTo } from "../resource/identity.ts";
import { CRD } from "../resource/kinds.ts";
import { type ChartRender, rendersOf } from "../resource/release.ts";
import type { Ending } from "./execution.ts";
import { HelmStorage } from "./helm-storage.ts";
import { applyNamespace, createNamespace } from "./namespace.ts";
import type { Order } from "./order.ts";
import { prepare } from "./prepare.ts";
import type { Prepared } from "./prepared.ts";
import type { ObjectReport, SyncResult } from "./report.ts";
import { chronicleOf } from "./revisions.ts";
import { Run } from "./run.ts";
import { type Session, withCurrent } from "./session.ts";
import { recordPlace, type Site } from "./site.ts";

/** Those of the charts that this sync has deployed for the first time. */
function findNotes({ manifests, renders = [], isPartial }: Prepared): string[] {
  const isNew = ({ id }: ChartRender): boolean => renders.some((each) => each.id === id && !each.isDeployed);
  return isPartial ? [] : rendersOf(manifests).flatMap((render) => (isNew(render) && render.summary.notes) || []);
}

async function walkPlan(run: Run, session: Session, prepared: Prepared, order: Order): Promise<Ending> {
  const { steps, onFailure } = prepared.plan;
  const { onEvent } = order;
  const helm = new HelmStorage(session, order);
  await run.begin();
  await helm.openRevisions(prepared);
  const ending = await run.walk(steps);
  await run.cleanUpHooks(steps, ending);
  await helm.closeRevisions(prepared, ending);
  if (onFailure.length > 0 && (ending.outcome === "failed" || ending.outcome === "timed-out")) {
    // Recorded first, so that no rerun resumes an operation that these hooks have begun to undo.
    await run.finish(ending);
    order.supervision?.deadline.restart();
    const aftermath = await run.walk(onFailure);
    if (aftermath.message) onEvent?.({ type: "warning", message: `SyncFail hooks: ${aftermath.message}` });
    await run.cleanUpHooks(onFailure, aftermath);
  }
  await run.finish(ending);
  if (ending.outcome === "succeeded") for (const notes of findNotes(prepared)) order.onNotes?.(notes);
  return ending;
}

function untouchedBy({ plan, leavers, manifests, isPartial }: Prepared, { forbids }: Site): ObjectReport[] {
  if (isPartial) return [];
  const plain = new Set(manifests.flatMap(({ key, placement }) => (placement.hook ? [] : key)));
  const skipped = plan.skipped.map(({ ref, origin, message }, index): ObjectReport => {
    const note = `it${message.slice(formatRef(ref).length, -1)}`;
    return { id: `skipped:${index}`, ref, origin, hook: !plain.has(keyOf(ref)), action: "skipped", note };
  });
  const noteOn = (ref: ObjectRef): string =>
    `it is no longer declared; --prune ${kindKey(ref) === CRD ? "and --prune-protected delete" : "deletes"} it`;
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
        note: forbids?.(ref) ?? noteOn(ref),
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
    return run.result(await walkPlan(run, session, prepared, order), startedAt, untouchedBy(prepared, session));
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
