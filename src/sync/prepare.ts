import type { Cluster } from "../cluster/cluster.ts";
import { type Survey, survey, type Wanted } from "../observe/survey.ts";
import { byStep, type Declared, declare } from "../plan/declared.ts";
import { reliancesOf } from "../plan/hazards.ts";
import { refIn } from "../plan/hooks.ts";
import { compareText } from "../plan/node.ts";
import { checkObstacles, checkSweep, rivalOf } from "../plan/obstacles.ts";
import { planSync } from "../plan/planner.ts";
import type { Entry, Operation } from "../record/state.ts";
import { readRecord, type Stored } from "../record/store.ts";
import { APP_LABEL, type App } from "../resource/app.ts";
import { SECOND } from "../resource/duration.ts";
import { keyOf, refTo, splitApiVersion } from "../resource/identity.ts";
import { digestOf } from "../resource/json.ts";
import { redactorFor } from "../resource/redact.ts";
import { lookUp } from "../resource/view.ts";
import { inventoryOf } from "./inventory.ts";
import type { PlanOptions, SyncOptions } from "./options.ts";
import { preflight } from "./preflight.ts";
import type { Prepared } from "./prepared.ts";
import { newOperation, noNamespace, resumed } from "./session.ts";
import { Updater } from "./update.ts";

function wantedFor(app: App, declared: readonly Declared[], inventory: ReadonlyMap<string, Entry>): Wanted[] {
  const reliances = [refTo("Namespace", app.namespace), ...declared.flatMap(reliancesOf).map(({ to }) => to)];
  return [
    ...declared
      .filter(({ object, placement }) => object.metadata.name && placement.phases.length > 0)
      .map(({ ref, object }) => ({ ref, version: splitApiVersion(object.apiVersion).version, essential: true })),
    ...[...inventory.values()].map(({ ref, version }) => ({ ref, version, essential: true })),
    ...reliances.map((ref) => ({ ref, essential: false })),
  ];
}

/** An operation that did not come to an end is finished, not repeated, as long as the manifests are the same. */
function operationFor(
  stored: Stored | undefined,
  digest: string,
  declared: readonly Declared[],
  now: number,
): Operation {
  const last = stored?.state.operation;
  // A timeout runs the SyncFail hooks, which may undo what the others did.
  const wasUndone = declared.some(({ placement }) => placement.phases.includes("SyncFail"));
  const isUnfinished =
    [undefined, "interrupted"].includes(last?.outcome) || (last?.outcome === "timed-out" && !wasUndone);
  if (last?.type === "sync" && isUnfinished && stored?.state.digest === digest) return resumed(last);
  // Generated names hold the start in seconds, so no two operations may share one.
  return newOperation("sync", Math.max(now, last ? Date.parse(last.startedAt) + SECOND : 0));
}

/** Drops from the record what is not declared and has gone, or has been adopted by another app. */
function reconciled(
  recorded: ReadonlyMap<string, Entry>,
  keys: ReadonlySet<string>,
  live: Survey,
  app: App,
): Map<string, Entry> {
  const isOurs = ({ ref }: Entry): boolean => {
    const found = lookUp(live, ref);
    return typeof found === "string" ? found === "unknown" : rivalOf(found, app) === undefined;
  };
  return new Map([...recorded].filter(([key, entry]) => keys.has(key) || isOurs(entry)));
}

/** Whether the app's namespace is yet to be made. Throws if it may not be. */
function lacksHome(app: App, declared: readonly Declared[], live: Survey, options: PlanOptions): boolean {
  const home = refTo("Namespace", app.namespace);
  const found = lookUp(live, home);
  const mayCreate = options.createNamespace === true || declared.some(({ key }) => key === keyOf(home));
  if (found === "absent" && !mayCreate) throw noNamespace(app);
  return mayCreate && typeof found === "string";
}

/** With `thorough`, even a first install is dry-run. */
export async function prepare(
  cluster: Cluster,
  app: App,
  options: PlanOptions & Pick<SyncOptions, "source">,
  thorough = false,
): Promise<Prepared & { readonly lacksNamespace: boolean }> {
  const {
    signal,
    source,
    prune = false,
    strictOrder = false,
    adopt = false,
    allowEmpty = false,
    requireOverlap = false,
  } = options;
  const [catalog, stored] = await Promise.all([
    cluster.catalog({ signal, refresh: true }),
    readRecord(cluster, app, signal),
  ]);
  const all = declare(options.manifests, app.namespace, catalog);
  const recorded = inventoryOf(stored, app, catalog);
  const live = await survey(wantedFor(app, all, recorded), {
    cluster,
    catalog,
    signal,
    labelSelector: `${APP_LABEL}=${app.name}`,
  });
  const lacksNamespace = lacksHome(app, all, live, options) && !stored;

  const digest = digestOf(all.map(({ object }) => digestOf(object)).sort(compareText));
  const revision = (stored?.state.revision ?? 0) + Number(stored?.state.digest !== digest);
  const operation = operationFor(stored, digest, all, cluster.now());
  const namesOf = (each: Declared): string[] =>
    each.placement.phases.map((phase) => keyOf(refIn(each, phase, digest, operation.startedAt)));
  const keys = new Set(all.flatMap((each) => [each.key, ...namesOf(each)]));
  const inventory = reconciled(recorded, keys, live, app);
  const leavers = [...inventory].flatMap(([key, entry]) => (keys.has(key) ? [] : [entry]));
  const pruned = prune ? leavers : [];
  const plain = all.filter(({ placement }) => !placement.hook);
  const known = plain.filter(({ key }) => inventory.has(key)).length;
  checkSweep(
    app,
    { declared: plain.length, known, leaving: pruned.filter(({ hook }) => !hook).length },
    allowEmpty,
    requireOverlap,
  );

  const plan = planSync({ app, declared: all, view: live, leavers: pruned, strictOrder });
  const declared = byStep(all, plan);
  const applied = [...new Set(declared.values())];
  checkObstacles(applied, { app, catalog, view: live, adopt });
  const redact = redactorFor([...all.map(({ object }) => object), ...live.objects]);
  const updater = new Updater(cluster, catalog, applied, pruned);
  const unchanged = await preflight({
    cluster,
    app,
    declared: applied,
    live,
    inventory,
    updater,
    redact,
    thorough,
    signal,
  });
  const read = { catalog, stored, live, inventory, leavers, lacksNamespace };
  return { ...read, plan, declared, revision, digest, source, operation, unchanged, updater, redact };
}
