import type { Cluster } from "../cluster/cluster.ts";
import { type Survey, survey, type Wanted } from "../observe/survey.ts";
import { byStep, type Declared, declare } from "../plan/declared.ts";
import { beforeOperators } from "../plan/deletion.ts";
import { handEditsOf } from "../plan/hand-edits.ts";
import { reliancesOf } from "../plan/hazards.ts";
import { refIn } from "../plan/hooks.ts";
import { compareText } from "../plan/node.ts";
import { checkObstacles, checkSweep, rivalOf } from "../plan/obstacles.ts";
import type { Plan } from "../plan/plan.ts";
import { planSync } from "../plan/planner.ts";
import { type Handling, handlingOf } from "../plan/sync-options.ts";
import type { Entry, Operation } from "../record/state.ts";
import { readRecord, type Stored } from "../record/store.ts";
import { APP_LABEL, type App } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { keyOf, refTo, splitApiVersion } from "../resource/identity.ts";
import { digestOf } from "../resource/json.ts";
import { redactorFor } from "../resource/redact.ts";
import { lookUp } from "../resource/view.ts";
import { Autoscalers } from "./autoscalers.ts";
import { loadIgnorer } from "./ignorer.ts";
import { inventoryOf, leaversOf } from "./inventory.ts";
import type { SyncOptions } from "./options.ts";
import { checkTrials, preflight } from "./preflight.ts";
import type { Prepared } from "./prepared.ts";
import { earlierManifests, settingsOf } from "./revisions.ts";
import { checkRights } from "./rights.ts";
import { newOperation, noNamespace, resumed } from "./session.ts";
import { Updater } from "./update.ts";

/** What a sync is asked to do. A rollback prunes the objects, by key, that the revisions after its target declared. */
export interface Order extends SyncOptions {
  readonly rollback?: { readonly of: number; readonly added: ReadonlySet<string> };
}

export interface Draft extends Prepared {
  /** The app's namespace. */
  readonly home: "there" | "absent" | "unknown";
}

type Reckoning = Pick<Prepared, "digest" | "revision" | "operation" | "inventory" | "leavers"> & {
  readonly pruned: readonly Entry[];
};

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
  return newOperation("sync", now, last);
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

/** Whether the app's namespace may have to be made. Throws if it is absent and may not be. */
function homeOf(app: App, declared: readonly Declared[], live: Survey, order: Order): Draft["home"] {
  const home = refTo("Namespace", app.namespace);
  const found = lookUp(live, home);
  const isAsked =
    order.createNamespace ||
    order.managedNamespaceMetadata ||
    handlingOf(order.syncOptions ?? []).CreateNamespace === "true";
  const mayCreate = isAsked || declared.some(({ key }) => key === keyOf(home));
  if (found === "absent" && !mayCreate) throw noNamespace(app);
  return mayCreate && typeof found === "string" ? found : "there";
}

/** What the app has, what it is to lose, and under which revision and operation. */
function reckon(
  app: App,
  all: readonly Declared[],
  stored: Stored | undefined,
  recorded: ReadonlyMap<string, Entry>,
  live: Survey,
  order: Order,
  now: number,
): Reckoning {
  const { prune = false, allowEmpty = false, requireOverlap = false, rollback } = order;
  const digest = digestOf([all.map((each) => each.digest).sort(compareText), settingsOf(order)]);
  const revision = (stored?.state.revision ?? 0) + Number(stored?.state.digest !== digest);
  const operation = operationFor(stored, digest, all, now);
  const namesOf = (each: Declared): string[] =>
    each.placement.phases.map((phase) => keyOf(refIn(each, phase, digest, operation)));
  const keys = new Set(all.flatMap((each) => (each.object.metadata.name ? each.key : namesOf(each))));
  const inventory = reconciled(recorded, keys, live, app);
  const leavers = [...inventory].flatMap(([key, entry]) => (keys.has(key) ? [] : [entry]));
  const pruned = leavers.filter(({ ref, adopted }) => prune || (!adopted && rollback?.added.has(keyOf(ref))));

  const plain = all.filter(({ placement }) => !placement.hook);
  const known = plain.filter(({ key }) => inventory.has(key)).length;
  checkSweep(
    app,
    { declared: plain.length, known, leaving: pruned.filter(({ hook }) => !hook).length },
    allowEmpty,
    requireOverlap,
  );
  return { digest, revision, operation, inventory, leavers, pruned };
}

/** Reads, plans and tries. For a plan or a diff even a first install is dry-run, and a diff ignores what it is told to. */
export async function prepare(
  cluster: Cluster,
  app: App,
  order: Order,
  purpose: "sync" | "plan" | "diff" = "sync",
): Promise<Draft> {
  const { signal, source, skipHooks, syncOptions = [], strictOrder = false, adopt = false } = order;
  if (order.manifests.length === 0 && !order.allowEmpty) {
    throw new FairleadError(
      "input",
      "There are no objects to sync. If the app is meant to be empty, pass --allow-empty.",
    );
  }
  const [catalog, stored, ignorer] = await Promise.all([
    cluster.catalog({ signal, refresh: true }),
    readRecord(cluster, app, signal),
    loadIgnorer(order.ignoreDifferences ?? []),
  ]);
  const manifests = declare(order.manifests, app.namespace, catalog, syncOptions);
  const recorded = inventoryOf(stored, app, catalog);
  const live = await survey(wantedFor(app, manifests, recorded), {
    cluster,
    catalog,
    signal,
    labelSelector: `${APP_LABEL}=${app.name}`,
  });
  const home = stored ? "there" : homeOf(app, manifests, live, order);
  const { pruned, ...reckoning } = reckon(app, manifests, stored, recorded, live, order, cluster.now());

  const leavers = beforeOperators(leaversOf(pruned, live, syncOptions), live);
  const plan = planSync({ app, declared: manifests, view: live, leavers, strictOrder, skipHooks, syncOptions });
  const declared = byStep(manifests, plan);
  const applied = [...new Set(declared.values())];
  checkObstacles(applied, { app, catalog, view: live, adopt });

  const redact = redactorFor([...manifests.map(({ object }) => object), ...live.objects]);
  const ignores = ({ RespectIgnoreDifferences }: Handling): boolean =>
    purpose === "diff" || RespectIgnoreDifferences === "true";
  const isEditedAndChanged = ({ key, digest }: Declared): boolean => {
    const found = live.get(key);
    return found !== undefined && recorded.get(key)?.digest !== digest && handEditsOf(found).length > 0;
  };
  const earlier = await earlierManifests({ cluster, app, signal }, stored, applied.filter(isEditedAndChanged));
  const autoscalers = new Autoscalers(cluster, catalog, applied, pruned);
  const updater = new Updater(cluster, autoscalers, (handling) => (ignores(handling) ? ignorer : undefined), earlier);
  const input = {
    ...order,
    app,
    declared: applied,
    live,
    inventory: reckoning.inventory,
    updater,
    redact,
    thorough: purpose !== "sync",
  };
  const trials = await preflight(input);
  const draft = {
    ...reckoning,
    catalog,
    stored,
    live,
    home,
    plan,
    manifests,
    declared,
    source,
    syncOptions,
    trials,
    updater,
    redact,
  };
  if (purpose !== "diff") await checkRights(cluster, draft, order);
  checkTrials(trials, input);
  return draft;
}

/** What a sync would do, with the server's warnings on its dry run among the hazards. */
export async function planOnCluster(cluster: Cluster, app: App, order: Order): Promise<Plan> {
  const { plan, trials, redact } = await prepare(cluster, app, order, "plan");
  const warned = [...trials].flatMap(([{ ref, origin }, { warnings = [] }]) =>
    warnings.map((text) => ({ ref, origin, message: redact(text) })),
  );
  return { ...plan, hazards: [...plan.hazards, ...warned] };
}
