import { byStep, type Declared } from "../plan/declared.ts";
import { beforeOperators } from "../plan/deletion.ts";
import { describeDisplacement, findDisplacements } from "../plan/displacement.ts";
import { describeForeignFields } from "../plan/foreign-fields.ts";
import { describeUnproven, optedOut } from "../plan/guards.ts";
import { isLastingHelmHook } from "../plan/helm-hooks.ts";
import { checkObstacles, checkSweep } from "../plan/obstacles.ts";
import type { Notice, Plan } from "../plan/plan.ts";
import { planSync } from "../plan/planner.ts";
import type { Leaver } from "../plan/removal.ts";
import { handlingOf } from "../plan/sync-options.ts";
import { findRestartNotices } from "../plan/unapplied.ts";
import type { Entry } from "../record/state.ts";
import { FairleadError } from "../resource/errors.ts";
import { keyOf, refTo } from "../resource/identity.ts";
import { formatRelease } from "../resource/release.ts";
import { lookUp } from "../resource/view.ts";
import { type Assessment, assessWithRecovery } from "./assess.ts";
import { leaversOf } from "./inventory.ts";
import type { Order } from "./order.ts";
import { checkTrials, type Purpose, tryChanges } from "./preflight.ts";
import type { Prepared } from "./prepared.ts";
import { describeRecovery } from "./recovery.ts";
import { findOutdated } from "./releases.ts";
import { checkRights } from "./rights.ts";
import { noNamespace } from "./session.ts";
import type { Site } from "./site.ts";

export interface Draft extends Prepared {
  /** The app's namespace. */
  readonly home: "there" | "absent" | "unknown";
}

/** Whether the app's namespace may have to be made. Throws if it is absent, is needed and may not be made. */
function homeOf({ app, forbids }: Site, { stored, manifests, live }: Assessment, order: Order): Draft["home"] {
  if (app.application ? !app.namespace : stored) return "there";
  const home = refTo("Namespace", app.namespace);
  const found = lookUp(live, home);
  const isAsked =
    order.createNamespace ||
    order.managedNamespaceMetadata ||
    handlingOf(order.syncOptions ?? []).CreateNamespace === "true";
  const bar = isAsked && (found === "absent" || order.managedNamespaceMetadata) && forbids?.(home);
  if (bar) throw new FairleadError("refused", `The namespace ${app.namespace} cannot be made or changed: ${bar}.`);
  const mayCreate = isAsked || manifests.some(({ key }) => key === keyOf(home));
  const isNeeded = !app.application || manifests.some(({ ref }) => ref.namespace === app.namespace);
  if (found === "absent" && isNeeded && !mayCreate) throw noNamespace(app.namespace);
  return mayCreate && typeof found === "string" && !forbids?.(home) ? found : "there";
}

/** Whether a revision after a rollback's target created this object. One that Helm deployed counts as the app's own. */
function wasCreatedSince(
  { ref, adopted, release, createdIn }: Entry,
  { of, added }: NonNullable<Order["rollback"]>,
): boolean {
  return added.has(keyOf(ref)) && (!adopted || release !== undefined) && (createdIn === undefined || createdIn > of);
}

/** What the app is to lose. Throws if that looks like an accident. */
function prunedOf({ app, forbids }: Site, { manifests, inventory, leavers, live }: Assessment, order: Order): Entry[] {
  const { prune = false, allowEmpty = false, requireOverlap = false, rollback, only = () => true } = order;
  const isDue = (entry: Entry): boolean => prune || (rollback !== undefined && wasCreatedSince(entry, rollback));
  const isLasting = ({ ref, hook }: Entry): boolean => hook === true && isLastingHelmHook(live.get(keyOf(ref)));
  const pruned = leavers.filter(
    (entry) => isDue(entry) && !isLasting(entry) && only(entry.ref) && !forbids?.(entry.ref),
  );
  const plain = manifests.filter(({ placement }) => !placement.hook);
  const known = plain.filter(({ key }) => inventory.has(key)).length;
  const leaving = pruned.filter(({ hook, unproven }) => !hook && !unproven).length;
  checkSweep(app, { declared: plain.length, known, leaving }, allowEmpty, requireOverlap);
  return pruned;
}

/** Whether a prune will keep an object whatever else is in the cluster. */
function isKeptByItself(entry: Entry, { live, syncOptions }: Assessment, order: Order): boolean {
  const found = live.get(keyOf(entry.ref));
  const optOut = found && optedOut(found, handlingOf(syncOptions, found), "Prune", order.confirmDeletion ?? false);
  return Boolean(optOut ?? describeUnproven(entry, order.pruneProtected));
}

function chosenOf(manifests: readonly Declared[], { only, leavesLastWave }: Order): readonly Declared[] {
  const chosen = only ? manifests.filter(({ ref, placement }) => !placement.hook && only(ref)) : manifests;
  if (!leavesLastWave) return chosen;
  const last = chosen.reduce((most, { placement }) => Math.max(most, placement.wave), Number.NEGATIVE_INFINITY);
  return chosen.map((each) => (each.placement.wave === last ? { ...each, rules: { skip: true } } : each));
}

/** The hazards that take more than the order to see. */
function findHazards({ live, recovered }: Assessment, trials: Prepared["trials"]): Notice[] {
  const updates = new Map([...trials].flatMap(([each, { effects }]) => (effects ? [[each, effects] as const] : [])));
  const foreign = [...trials.keys()].flatMap(({ key, ref, object, placement, handling }) => {
    const found = placement.hook || handling.Replace === "true" ? undefined : live.get(key);
    const sentences = found ? describeForeignFields(found, object) : [];
    return sentences.map((sentence) => ({ ref, message: `${sentence} A sync leaves that as it is.` }));
  });
  return [...describeRecovery(recovered), ...findRestartNotices(updates), ...foreign];
}

/** A sync of some objects must not pass for one of the revision. */
function asPartial({ stored, operation }: Assessment): Partial<Prepared> {
  const { revision = 0, digest = "", source, hooks, basis, renders, operation: last } = stored?.state ?? {};
  return {
    isPartial: true,
    revision,
    digest,
    source,
    hooks,
    basis,
    renders,
    operation: last?.type === "sync" ? last : operation,
  };
}

/** Assesses an order, with its chart rendered afresh if its release has been deployed since that was rendered. */
async function assessUpToDate(site: Site, order: Order): Promise<Assessment> {
  const first = await assessWithRecovery(site, order);
  const outdated = findOutdated(first.releases);
  if (!outdated) return first;
  const manifests = await outdated.renderAgain?.(order.manifests);
  const second = manifests && (await assessWithRecovery(site, { ...order, manifests }));
  if (second && !findOutdated(second.releases)) return second;
  const release = formatRelease(outdated.release);
  throw new FairleadError(
    "locked",
    `The release ${release} has changed since its chart was rendered, so nothing was written. Try again.`,
  );
}

/** Reads, plans and tries. */
export async function prepare(site: Site, order: Order, purpose: Purpose = "sync"): Promise<Draft> {
  const { app, cluster } = site;
  const { skipHooks, syncOptions = [], strictOrder = false } = order;
  if (order.manifests.length === 0 && !order.allowEmpty) {
    throw new FairleadError(
      "input",
      "There are no objects to sync. If the app is meant to be empty, pass --allow-empty.",
    );
  }
  const assessment = await (purpose === "sync" ? assessUpToDate(site, order) : assessWithRecovery(site, order));
  const { catalog, live, mayAdopt, forbidden, excluded } = assessment;
  const objection = forbidden ?? excluded;
  if (objection) throw new FairleadError("refused", `Nothing was written.\n${objection}`);
  const home = homeOf(site, assessment, order);
  const pruned = prunedOf(site, assessment, order);

  const chosen = chosenOf(assessment.manifests, order);
  const leavers = beforeOperators(leaversOf(pruned, live, syncOptions), live);
  const going = new Set<Leaver>(pruned.filter((entry) => !isKeptByItself(entry, assessment, order)));
  const clashes = findDisplacements(chosen, assessment.leavers, live);
  const displacements = clashes.filter(({ holder }) => going.has(holder));
  const blocked = clashes.filter(({ holder }) => !going.has(holder)).map(describeDisplacement);
  const ordered = planSync({
    app,
    declared: chosen,
    view: live,
    leavers,
    displacements,
    strictOrder,
    skipHooks,
    syncOptions,
  });
  const declared = byStep(chosen, ordered);
  const applied = [...new Set(declared.values())];
  checkObstacles(applied, { app, catalog, view: live, mayAdopt });

  const { input, trials } = await tryChanges(site, order, assessment, { applied, pruned: [...going] }, purpose);
  const plan = { ...ordered, hazards: [...ordered.hazards, ...blocked, ...findHazards(assessment, trials)] };
  const partial = order.only && asPartial(assessment);
  const draft = { ...assessment, ...partial, home, plan, declared, trials, updater: input.updater };
  if (purpose !== "diff") await checkRights(cluster, draft, order);
  checkTrials(trials, input, displacements, blocked);
  return draft;
}

/** What a sync would do, with the server's warnings on its dry run among the hazards. */
export async function planOnCluster(site: Site, order: Order): Promise<Plan> {
  const { plan, trials, redact } = await prepare(site, order, "plan");
  const warned = [...trials].flatMap(([{ ref, origin }, { warnings = [] }]) =>
    warnings.map((text) => ({ ref, origin, message: redact(text) })),
  );
  return { ...plan, hazards: [...plan.hazards, ...warned] };
}
