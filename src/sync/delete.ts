import { Observer } from "../observe/observer.ts";
import { survey } from "../observe/survey.ts";
import { byStep, declare } from "../plan/declared.ts";
import { beforeOperators, planDeletion } from "../plan/deletion.ts";
import { refIn } from "../plan/hooks.ts";
import { handlingOf } from "../plan/sync-options.ts";
import type { Entry, Operation } from "../record/state.ts";
import { readArchive, type Stored } from "../record/store.ts";
import { APP_LABEL, isHomeOf } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import { formatRef, kindKey, refOf } from "../resource/identity.ts";
import { CRD } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { lookUp } from "../resource/view.ts";
import { Autoscalers } from "./autoscalers.ts";
import { inventoryOf, leaversOf } from "./inventory.ts";
import type { AppSettings, DeleteOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import type { SyncResult } from "./report.ts";
import { recall } from "./revisions.ts";
import { checkRights } from "./rights.ts";
import { Run } from "./run.ts";
import { newOperation, resumed, withCurrent } from "./session.ts";
import { readGround, recordPlace, type Site } from "./site.ts";
import { Updater } from "./update.ts";

/** The sync options add to those of the last revision. */
interface Deletion extends DeleteOptions, Pick<AppSettings, "syncOptions"> {
  /** Delete nothing while something awaits confirmation, where the default is to keep just that. */
  readonly awaitsConfirmation?: boolean;
}

function checkConfirmed(live: readonly KubeObject[], syncOptions: readonly string[]): void {
  const unconfirmed = live.filter((object) => handlingOf(syncOptions, object).Delete === "confirm");
  if (unconfirmed.length === 0) return;
  const names = firstFew(unconfirmed.map((object) => formatRef(refOf(object)))).join(", ");
  throw new FairleadError("refused", `Delete=confirm is set for ${names}; --confirm-deletion lets the deletion begin.`);
}

/** A hook that has succeeded is never run again, as what it needed may have gone since. One that failed is. */
function operationAfter(last: Operation, now: number): Operation {
  if (last.type !== "delete") return newOperation("delete", now, last);
  return last.outcome === "failed"
    ? { ...newOperation("delete", now, last), hooksDone: last.hooksDone }
    : resumed(last);
}

/** Who goes on with the app's objects, as after a rename. Its delete hooks would then act on what is still in use. */
function successorOf({ heirOf }: Site, leavers: readonly Entry[]): string | undefined {
  for (const { ref, hook } of leavers) {
    const heir = hook || [CRD, "Namespace"].includes(kindKey(ref)) ? undefined : heirOf?.(ref);
    if (heir) return heir;
  }
  return undefined;
}

interface Draft extends Prepared {
  readonly stored: Stored;
  readonly warning?: string;
}

async function prepareDeletion(site: Site, options: Deletion): Promise<Draft | undefined> {
  const { signal, skipHooks } = options;
  const { app, cluster, forbids } = site;
  const { catalog, stored } = await readGround(site, [], signal);
  if (!stored) return undefined;
  const { revision, digest, source, hooks, basis } = stored.state;
  // It has the delete hooks, and the options that may forbid deleting.
  const archive = await readArchive(recordPlace(site, signal), stored);
  const { manifests = [], settings } = recall(app, archive, revision) ?? {};
  const syncOptions = [...(settings?.syncOptions ?? []), ...(options.syncOptions ?? [])];
  // Whoever can edit the record must gain nothing by it.
  const all = declare(manifests, app.namespace, catalog, syncOptions).filter(({ ref }) => !forbids?.(ref));
  const recorded = inventoryOf(stored, app, catalog);
  const wanted = [...recorded.values()].flatMap(({ ref, version }) =>
    forbids?.(ref) ? [] : { ref, version, essential: true },
  );
  const live = await survey(wanted, { cluster, catalog, signal, labelSelector: `${APP_LABEL}=${app.name}` });
  if (options.awaitsConfirmation && !options.confirmDeletion) checkConfirmed(live.objects, syncOptions);
  const inventory = new Map(
    [...recorded].filter(([, { ref, adopted }]) => lookUp(live, ref) !== "absent" && !(adopted && options.keepAdopted)),
  );
  const leavers = [...inventory.values()].filter(({ ref }) => !forbids?.(ref));

  const hasHooks = all.some(({ placement }) => placement.phases.some((phase) => phase.endsWith("Delete")));
  const heir = hasHooks && !skipHooks ? successorOf(site, leavers) : undefined;
  const operation = operationAfter(stored.state.operation, cluster.now());
  const plan = planDeletion({
    ...{ app, declared: all, view: live, leavers: beforeOperators(leaversOf(leavers, live, syncOptions), live) },
    isDue: (id) => !skipHooks && !heir && !operation.hooksDone.includes(id),
    nameOf: (hook, phase) => refIn(hook, phase, digest, operation),
  });
  const prepared = {
    ...{
      plan,
      catalog,
      stored,
      revision,
      digest,
      source,
      hooks,
      basis,
      operation,
      inventory,
      leavers,
      live,
      syncOptions,
    },
    warning: heir && `The delete hooks do not run, since ${heir} takes objects over.`,
    manifests: all,
    declared: byStep(all, plan),
    trials: new Map(),
    mayAdopt: () => false,
    updater: new Updater(cluster, new Autoscalers(cluster, catalog, [], []), () => undefined),
    redact: redactorFor([...all.map(({ object }) => object), ...live.objects]),
  };
  await checkRights(cluster, prepared, options);
  return prepared;
}

export async function deleteApp(site: Site, options: Deletion): Promise<SyncResult | undefined> {
  const { app, cluster } = site;
  const startedAt = performance.now();
  const draft = await prepareDeletion(site, options);
  if (!draft) return undefined;

  const observer = new Observer(cluster, draft.catalog);
  try {
    const again = (): ReturnType<typeof prepareDeletion> => prepareDeletion(site, options);
    const locked = await withCurrent(site, options, draft, again, async (session, prepared) => {
      if (!prepared) return undefined;
      const { steps } = prepared.plan;
      const run = new Run(session, prepared, { history: prepared.stored.state.history }, observer, options);
      await run.begin();
      if (prepared.warning) options.onEvent?.({ type: "warning", message: prepared.warning });
      const ending = await run.walk(steps);
      const home = steps.find(
        (step) => step.type === "remove" && isHomeOf(app, step.ref) && run.board.get(step.id)?.action === "deleting",
      );
      // The app's own namespace takes the record with it. Otherwise the record stays for as long as it lists anything.
      const isDone = ending.outcome === "succeeded" && run.isSpent;
      if (!home) await (isDone ? run.journal.erase() : run.journal.finish(ending));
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
