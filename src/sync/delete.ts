import { Observer } from "../observe/observer.ts";
import { byStep } from "../plan/declared.ts";
import { beforeOperators, planDeletion } from "../plan/deletion.ts";
import { isInstalled } from "../plan/helm-hooks.ts";
import { refIn } from "../plan/hooks.ts";
import { handlingOf } from "../plan/sync-options.ts";
import { deleteKeys } from "../record/keys.ts";
import type { Entry, Head, Operation } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import { isInstalledInHelm } from "../release/state.ts";
import { type App, formatApp, isHomeOf } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import { formatRef, kindKey, refOf } from "../resource/identity.ts";
import { CRD } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { lookUp } from "../resource/view.ts";
import { HelmStorage } from "./helm-storage.ts";
import { leaversOf } from "./inventory.ts";
import type { AppSettings, DeleteOptions } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import { type RecordedApp, readRecordedApp } from "./recorded-app.ts";
import type { SyncResult } from "./report.ts";
import { checkRights } from "./rights.ts";
import { Run } from "./run.ts";
import { newOperation, resumed, withCurrent } from "./session.ts";
import { recordPlace, type Site } from "./site.ts";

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

/** For a damaged archive. The head tells whether there were hooks and, from format 2 on, what must be kept. */
function checkDeletableWithoutArchive(app: App, { hooks, syncOptions }: Head): void {
  const lost = hooks ? "hooks" : !syncOptions && !app.application && "sync options";
  if (!lost) return;
  const remedy = "Sync it to mend the record, or pass --no-hooks to delete it without them";
  throw new FairleadError(
    "refused",
    `The record of ${formatApp(app)} has lost its ${lost}, which may bear on a deletion. ${remedy}.`,
  );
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

interface Draft extends Prepared, Pick<RecordedApp, "releaseStates"> {
  readonly stored: Stored;
  readonly warning?: string;
}

async function prepareDeletion(site: Site, options: Deletion): Promise<Draft | undefined> {
  const { skipHooks } = options;
  const { app, cluster, forbids } = site;
  // Its manifests have the delete hooks, and the options that may forbid deleting.
  const deployed = await readRecordedApp(site, options, undefined);
  if (!deployed) return undefined;
  const { stored, digest, live, syncOptions, manifests: all, inventory: listed } = deployed;
  if (deployed.lacksManifests && !skipHooks) checkDeletableWithoutArchive(app, stored.state);
  if (options.awaitsConfirmation && !options.confirmDeletion) checkConfirmed(live.objects, syncOptions);
  const inventory = new Map(
    [...listed].filter(([, { ref, adopted }]) => lookUp(live, ref) !== "absent" && !(adopted && options.keepAdopted)),
  );
  const leavers = [...inventory.values()].filter(({ ref }) => !forbids?.(ref));

  const hasHooks = all.some(({ placement }) => placement.phases.some((phase) => phase.endsWith("Delete")));
  const heir = hasHooks && !skipHooks ? successorOf(site, leavers) : undefined;
  // Helm has run the delete hooks already.
  const wasUninstalled =
    deployed.releaseStates.some(
      ({ recorded, revisions }) => recorded[0]?.usesHelmStorage && !isInstalledInHelm(revisions),
    ) && !isInstalled(all.filter(({ placement }) => !placement.hook).map(({ key }) => live.get(key)));
  const operation = operationAfter(stored.state.operation, cluster.now());
  const plan = planDeletion({
    ...{ app, declared: all, view: live, leavers: beforeOperators(leaversOf(leavers, live, syncOptions), live) },
    isDue: (id) => !skipHooks && !heir && !wasUninstalled && !operation.hooksDone.includes(id),
    nameOf: (hook, phase) => refIn(hook, phase, digest, operation),
  });
  const prepared = {
    ...{ ...deployed, plan, operation, inventory, leavers },
    warning: heir && `The delete hooks do not run, since ${heir} takes objects over.`,
    declared: byStep(all, plan),
    // A release goes on for whoever keeps its objects.
    releaseStates:
      (options.keepAdopted && deployed.renders?.some(({ lastImportedUid }) => lastImportedUid)) ||
      successorOf(site, leavers)
        ? []
        : deployed.releaseStates,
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
      if (ending.outcome === "succeeded" && !home)
        await new HelmStorage(session, options).deleteReleases(prepared.releaseStates);
      if (!home) await (isDone ? run.journal.erase() : run.journal.finish(ending));
      else await deleteKeys(recordPlace(site, session.signal), prepared.stored.keyNamespaces);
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
