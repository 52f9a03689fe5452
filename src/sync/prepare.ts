import type { Cluster } from "../cluster/cluster.ts";
import { type Survey, survey, type Wanted } from "../observe/survey.ts";
import { type Declared, declare, stepId } from "../plan/declared.ts";
import { reliancesOf } from "../plan/hazards.ts";
import { compareText } from "../plan/node.ts";
import type { Plan } from "../plan/plan.ts";
import { planSync } from "../plan/planner.ts";
import type { Entry, Operation } from "../record/state.ts";
import { isRecordOf, readRecord, type Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { APP_LABEL, type App, formatApp, ownerOf } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { formatRef, keyOf, refTo, splitApiVersion } from "../resource/identity.ts";
import { digestOf } from "../resource/json.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import { formatOrigin } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { lookUp } from "../resource/view.ts";
import { inventoryOf, refIn } from "./inventory.ts";
import type { PlanOptions } from "./options.ts";
import { preflight } from "./preflight.ts";
import { newOperation, noNamespace, resumed } from "./session.ts";
import { Updater } from "./update.ts";

/** All that is read and decided before the first write. */
export interface Prepared {
  readonly plan: Plan;
  readonly catalog: Catalog;
  /** By the id of each step that applies it. */
  readonly declared: ReadonlyMap<string, Declared>;
  readonly digest: string;
  readonly operation: Operation;
  readonly stored: Stored | undefined;
  /** The recorded objects that are declared or still live, by key. */
  readonly inventory: ReadonlyMap<string, Entry>;
  /** Live, and no longer declared. */
  readonly leavers: readonly Entry[];
  readonly live: Survey;
  readonly unchanged: ReadonlySet<Declared>;
  readonly lacksNamespace: boolean;
  readonly updater: Updater;
  readonly redact: (text: string) => string;
}

function wantedFor(app: App, declared: readonly Declared[], inventory: ReadonlyMap<string, Entry>): Wanted[] {
  return [
    ...declared
      .filter(({ object, placement }) => object.metadata.name && placement.phases.length > 0)
      .map(({ ref, object }) => ({ ref, version: splitApiVersion(object.apiVersion).version, essential: true })),
    ...[...inventory.values()].map(({ ref, version }) => ({ ref, version, essential: true })),
    ...[refTo("Namespace", app.namespace), ...declared.flatMap(reliancesOf).map(({ to }) => to)].map((ref) => ({
      ref,
      essential: false,
    })),
  ];
}

/** Why an object can never be applied, as far as that shows without a request. */
function obstacleTo(declared: Declared, app: App, catalog: Catalog, live: Survey, adopt: boolean): string | undefined {
  const { ref, api, object, key } = declared;
  if (!api && isBuiltInGroup(ref.group)) {
    const served = catalog.kinds.filter(({ kind }) => kind.toLowerCase() === ref.kind.toLowerCase());
    const instead = served
      .map(({ group, version, kind }) => `${group ? `${group}/` : ""}${version} ${kind}`)
      .join(", ");
    return `is a ${object.apiVersion} ${ref.kind}, which the cluster does not serve${instead && `. It serves ${instead}`}`;
  }
  if (isRecordOf(app, object)) return "has the name of this app's own record";
  const found = live.get(key);
  const owner = found && ownerOf(found);
  if (!owner || owner === formatApp(app) || adopt) return undefined;
  return `belongs to the app ${owner}. Sync under that name, or pass --adopt to take it over`;
}

function checkObstacles(declared: readonly Declared[], obstacleOf: (each: Declared) => string | undefined): void {
  const lines = declared.flatMap((each) => {
    const obstacle = obstacleOf(each);
    return obstacle ? `  ${formatOrigin(each.origin)}: ${formatRef(each.ref)} ${obstacle}.` : [];
  });
  if (lines.length === 0) return;
  const more = lines.length > 10 ? [`  and ${lines.length - 10} more`] : [];
  throw new FairleadError(
    "refused",
    ["Some objects cannot be applied, so nothing was written.", ...lines.slice(0, 10), ...more].join("\n"),
  );
}

/** An operation that did not come to an end is finished, not repeated, as long as the manifests are the same. */
function operationFor(stored: Stored | undefined, digest: string, now: number): Operation {
  const last = stored?.state.operation;
  const isUnfinished = last?.type === "sync" && [undefined, "interrupted", "timed-out"].includes(last.outcome);
  if (last && isUnfinished && stored?.state.digest === digest) return resumed(last);
  // Generated names hold the start in seconds, so no two operations may share one.
  return newOperation("sync", Math.max(now, last ? Date.parse(last.startedAt) + 1000 : 0));
}

export async function prepare(cluster: Cluster, app: App, options: PlanOptions): Promise<Prepared> {
  const { signal, prune = false, strictOrder = false, adopt = false } = options;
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

  const home = refTo("Namespace", app.namespace);
  const homeState = lookUp(live, home);
  const mayCreateHome = options.createNamespace === true || all.some(({ key }) => key === keyOf(home));
  if (homeState === "absent" && !mayCreateHome) throw noNamespace(app);

  const digest = digestOf(all.map(({ object }) => digestOf(object)).sort(compareText));
  const operation = operationFor(stored, digest, cluster.now());
  const keys = new Set(
    all.flatMap((each) => [
      each.key,
      ...each.placement.phases.map((phase) => keyOf(refIn(each, phase, digest, operation))),
    ]),
  );
  const inventory = new Map([...recorded].filter(([key, { ref }]) => keys.has(key) || lookUp(live, ref) !== "absent"));
  const leavers = [...inventory].flatMap(([key, entry]) => (keys.has(key) ? [] : [entry]));
  const plan = planSync({ app, declared: all, view: live, leavers: prune ? leavers : [], strictOrder });

  const stepIds = new Set([...plan.steps, ...plan.onFailure].map(({ id }) => id));
  const byId = all.flatMap((each) => each.placement.phases.map((phase) => [stepId(each, phase), each] as const));
  const declared = new Map(byId.filter(([id]) => stepIds.has(id)));
  const applied = [...new Set(declared.values())];
  checkObstacles(applied, (each) => obstacleTo(each, app, catalog, live, adopt));
  const redact = redactorFor([...all.map(({ object }) => object), ...live.objects]);
  const updater = new Updater(cluster, catalog, applied);
  const unchanged = await preflight({ cluster, app, declared: applied, live, inventory, updater, redact, signal });
  const lacksNamespace = mayCreateHome && typeof homeState === "string" && !stored;
  return {
    plan,
    catalog,
    declared,
    digest,
    operation,
    stored,
    inventory,
    leavers,
    live,
    unchanged,
    lacksNamespace,
    updater,
    redact,
  };
}
