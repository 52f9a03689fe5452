import { type Survey, survey, type Wanted } from "../observe/survey.ts";
import { type Declared, declare } from "../plan/declared.ts";
import { excluderOf, objectionTo, withoutExcluded } from "../plan/exclusions.ts";
import { skipExpiredJobs } from "../plan/finished-jobs.ts";
import { reliancesOf } from "../plan/hazards.ts";
import { refIn } from "../plan/hooks.ts";
import { compareText } from "../plan/node.ts";
import { rivalOf } from "../plan/obstacles.ts";
import { skipSharedCrds } from "../plan/shared-crds.ts";
import { listTemplateClaims } from "../plan/unapplied.ts";
import type { Entry } from "../record/state.ts";
import type { ReleaseState } from "../release/state.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { APP_LABEL, type App, formatApp, ownerOf } from "../resource/app.ts";
import { firstFew } from "../resource/errors.ts";
import { formatRef, keyOf, refOf, refTo, splitApiVersion } from "../resource/identity.ts";
import { digestOf } from "../resource/json.ts";
import { formatOrigin, type KubeObject } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { lookUp } from "../resource/view.ts";
import { readTakeover, withTakenOver } from "./helm-takeover.ts";
import { inventoryOf } from "./inventory.ts";
import { chooseOperation } from "./operation.ts";
import type { Order } from "./order.ts";
import type { Prepared } from "./prepared.ts";
import { recoverEntries } from "./recovery.ts";
import { assignManagers, markReleaseObjects, readReleases, recordRenders } from "./releases.ts";
import { settingsOf } from "./revisions.ts";
import { readGround, type Site } from "./site.ts";

/** What is declared, recorded and live, before anything is planned or tried. */
export interface Assessment extends Omit<Prepared, "plan" | "declared" | "trials" | "updater"> {
  /** The record's entries as they were read, by key. */
  readonly recorded: ReadonlyMap<string, Entry>;
  /** Those of them that the record had forgotten. */
  readonly recovered: readonly Entry[];
  /** Names the declared objects that the app may not have. */
  readonly forbidden?: string;
  /** Names those that are ruled out with no word from the app. */
  readonly excluded?: string;
}

function wantedFor({ app, forbids }: Site, declared: readonly Declared[], recorded: Iterable<Entry>): Wanted[] {
  const home = app.namespace ? [refTo("Namespace", app.namespace)] : [];
  const active = declared.filter(({ ref, placement }) => placement.phases.length > 0 && !forbids?.(ref));
  const claims = active.flatMap(listTemplateClaims).flatMap((each) => each.claims.filter((ref) => !forbids?.(ref)));
  const reliances = [...home, ...active.flatMap(reliancesOf).map(({ to }) => to), ...claims];
  return [
    ...active
      .filter(({ object }) => object.metadata.name)
      .map(({ ref, object }) => ({ ref, version: splitApiVersion(object.apiVersion).version, essential: true })),
    ...[...recorded].flatMap(({ ref, version }) => (forbids?.(ref) ? [] : { ref, version, essential: true })),
    ...reliances.map((ref) => ({ ref, essential: false })),
  ];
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

const digestsOf = (declared: readonly Declared[]): string[] => declared.map(({ digest }) => digest).sort(compareText);

/** Says which of these objects the app may not have. */
function trespassOf(declared: readonly Declared[], { forbids }: Site): string | undefined {
  const lines = declared.flatMap(({ ref, origin, placement }) => {
    const why = placement.phases.length > 0 && forbids?.(ref);
    return why ? `${formatOrigin(origin)}: ${formatRef(ref)} is not allowed: ${why}.` : [];
  });
  return lines.length > 0 ? firstFew(lines).join("\n") : undefined;
}

/** The order's manifests, with every one of Helm's hooks still in the phases of all its events. */
function declareAll(site: Site, order: Order, catalog: Catalog, states: readonly ReleaseState[]): Declared[] {
  const declared = declare(markReleaseObjects(order.manifests, states), site.app.namespace, catalog, order.syncOptions);
  return withoutExcluded(assignManagers(declared, states), excluderOf(order, site.server));
}

/** It only reads, and nothing that the app may not have. */
export async function assess(site: Site, order: Order, recovered: readonly Entry[] = []): Promise<Assessment> {
  const { app, cluster } = site;
  const { signal, source, basis, syncOptions = [] } = order;
  const ground = await readGround(site, order.manifests, signal);
  const { catalog, stored } = ground;
  const releases = await readReleases(site, order.manifests, stored, signal);
  const states = releases.map(({ state }) => state);
  const all = declareAll(site, order, catalog, states);
  const takeover = await readTakeover(site, states, ground, signal);
  const recorded = withTakenOver(inventoryOf(stored, app, catalog, recovered), takeover);
  const labelSelector = `${APP_LABEL}=${app.name}`;
  const live = await survey(wantedFor(site, all, recorded.values()), { cluster, catalog, signal, labelSelector });
  const mayAdopt = (object: KubeObject): boolean => {
    const rival = rivalOf(object, app);
    return order.adopt === true || (rival !== undefined && site.isAbandoned?.(refOf(object), rival) === true);
  };

  const renders = recordRenders(releases);
  // A release's new revision is one of the app's too, even where only its values or its notes differ.
  const digest = digestOf([digestsOf(all), settingsOf(order), ...renders.map(({ id }) => id)]);
  const hookDigests = digestsOf(all.filter(({ placement }) => placement.hook && placement.phases.length > 0));
  const due = skipExpiredJobs(all, recorded, stored?.state.operation.finishedAt, live);
  const declared = skipSharedCrds(due, { app, view: live, mayAdopt, isRollback: order.rollback !== undefined });
  const { operation, manifests } = chooseOperation(
    { stored, digest, declared, renders, live, now: cluster.now() },
    order,
  );
  const namesOf = (each: Declared): string[] =>
    each.placement.phases.map((phase) => keyOf(refIn(each, phase, digest, operation)));
  const keys = new Set(manifests.flatMap((each) => (each.object.metadata.name ? each.key : namesOf(each))));
  const inventory = reconciled(recorded, keys, live, app);
  const lastRevision = takeover.revisions.at(-1)?.revision ?? stored?.state.revision ?? 0;
  return {
    ...{ catalog, stored, manifests, recorded, recovered, live, inventory, digest, operation },
    ...{ source, basis, syncOptions, mayAdopt, releases, imported: takeover.revisions },
    renders: renders.length > 0 ? renders : undefined,
    revision:
      stored?.state.digest === digest
        ? stored.state.revision
        : Math.max(lastRevision + 1, ...renders.map(({ version }) => version)),
    hooks: hookDigests.length > 0 ? digestOf(hookDigests) : undefined,
    leavers: [...inventory].flatMap(([key, entry]) => (keys.has(key) ? [] : [entry])),
    redact: redactorFor([...manifests.map(({ object }) => object), ...live.objects]),
    forbidden: trespassOf(manifests, site),
    excluded: objectionTo(manifests, excluderOf(order, site.server)),
  };
}

/** As `assess`, with the app's objects that its record lacks, if there is a sign that it lacks any. */
export async function assessWithRecovery(site: Site, order: Order): Promise<Assessment> {
  const assessment = await assess(site, order);
  const { stored, manifests, recorded, live } = assessment;
  const isForgotten = ({ key, placement }: Declared): boolean => {
    const found = placement.hook || recorded.has(key) ? undefined : live.get(key);
    return found !== undefined && ownerOf(found) === formatApp(site.app);
  };
  if (!stored?.isRestored && !manifests.some(isForgotten)) return assessment;
  const recovered = await recoverEntries(site, stored, [...manifests, ...recorded.values()], order.signal);
  return recovered.length > 0 ? assess(site, order, recovered) : assessment;
}
