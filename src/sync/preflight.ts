import { present } from "../health/present.ts";
import { judgeImmutable, judgeRequestError, lacksRight, type Rejection } from "../health/rejection.ts";
import { explain } from "../health/verdict.ts";
import type { Survey } from "../observe/survey.ts";
import { fingerprintOf } from "../plan/change.ts";
import type { Declared } from "../plan/declared.ts";
import type { Displacement } from "../plan/displacement.ts";
import { handEditsOf } from "../plan/hand-edits.ts";
import { isAllocated, listImmutableFields } from "../plan/immutability.ts";
import type { Notice } from "../plan/plan.ts";
import { isFinal } from "../plan/preflight.ts";
import { barToRecreation, type RecreationConsents } from "../plan/recreation.ts";
import type { Leaver } from "../plan/removal.ts";
import type { Handling } from "../plan/sync-options.ts";
import { findEffects, NO_EFFECTS } from "../plan/unapplied.ts";
import type { Entry } from "../record/state.ts";
import { type App, stamped } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import type { Assessment } from "./assess.ts";
import { rejectionOf } from "./attempt.ts";
import { Autoscalers } from "./autoscalers.ts";
import { loadIgnorer } from "./ignorer.ts";
import type { Order } from "./order.ts";
import type { Trial } from "./prepared.ts";
import { earlierManifests } from "./revisions.ts";
import { recordPlace, type Site } from "./site.ts";
import { Updater } from "./update.ts";

/** For a plan or a diff even a first install is dry-run, and a diff ignores what it is told to. */
export type Purpose = "sync" | "plan" | "diff";

interface PreflightInput extends RecreationConsents {
  readonly app: App;
  /** Those that the run applies. */
  readonly declared: readonly Declared[];
  readonly live: Survey;
  readonly inventory: ReadonlyMap<string, Entry>;
  readonly updater: Updater;
  readonly redact: (text: string) => string;
  /** Even a first install is tried, and each result is kept. */
  readonly thorough: boolean;
  readonly prunes: boolean;
  readonly signal?: AbortSignal;
}

const APPLY: Trial = { need: "apply" };

async function dryRun(declared: Declared, input: PreflightInput): Promise<Trial> {
  const { app, updater, signal } = input;
  const { api, key, placement, handling, manager } = declared;
  const found = input.live.get(key);
  const live = placement.hook || found?.metadata.deletionTimestamp ? undefined : found;
  const entry = input.inventory.get(key);
  const isAsApplied = live !== undefined && entry?.digest === declared.digest;
  if (isAsApplied && entry?.fingerprint === fingerprintOf(live)) return { need: "nothing", effects: NO_EFFECTS };
  if (!api) return APPLY;

  const update = { api, handling, manager, object: stamped(declared.object, app) };
  if (placement.hook || found !== live) return updater.tryCreate(update, signal).then(() => APPLY);
  try {
    const warnings: string[] = [];
    const {
      object: after,
      before,
      ceded,
    } = await updater.apply(update, live, { dryRun: true, signal, onWarning: (text) => warnings.push(text) });
    // A new manifest is written even if it changes nothing, since it may own fewer fields.
    const isSame = isAsApplied && before !== undefined && fingerprintOf(after) === fingerprintOf(before);
    const effects = before && findEffects(before, after);
    return { need: isSame ? "nothing" : "apply", ceded, effects, ...(input.thorough && { before, after, warnings }) };
  } catch (error) {
    // A port that is taken may yet be freed, and hides whatever else is wrong.
    if (isAllocated(rejectionOf(error))) await updater.tryCreate(update, signal);
    if (!live || !rejectionOf(error).isImmutable || barToRecreation(declared, live, input)) throw error;
    await updater.tryCreate(update, signal);
    const effects = { ...findEffects(live, declared.object), replacesPods: true };
    return { need: "recreate", effects, after: input.thorough ? await updater.asNew(update, signal) : undefined };
  }
}

async function preflight(input: PreflightInput): Promise<Map<Declared, Trial>> {
  const { declared, live, signal } = input;
  // A first install has nothing to leave half changed.
  if (!input.thorough && !input.prunes && !declared.some(({ key }) => live.get(key)))
    return new Map(declared.map((each) => [each, APPLY]));
  const rejected = (error: unknown): Trial => {
    signal?.throwIfAborted();
    return { ...APPLY, rejection: rejectionOf(error) };
  };
  return new Map(
    await Promise.all(declared.map(async (each) => [each, await dryRun(each, input).catch(rejected)] as const)),
  );
}

/** Tries every change on the server. */
export async function tryChanges(
  site: Site,
  order: Order,
  { catalog, stored, manifests, recorded, inventory, live, redact }: Assessment,
  { applied, pruned }: { readonly applied: readonly Declared[]; readonly pruned: readonly Leaver[] },
  purpose: Purpose,
): Promise<{ input: PreflightInput; trials: Map<Declared, Trial> }> {
  const { app, cluster } = site;
  const ignorer = await loadIgnorer(order.ignoreDifferences ?? []);
  const ignores = ({ RespectIgnoreDifferences }: Handling): boolean =>
    purpose === "diff" || RespectIgnoreDifferences === "true";
  const isEditedAndChanged = ({ key, digest }: Declared): boolean => {
    const found = live.get(key);
    return found !== undefined && recorded.get(key)?.digest !== digest && handEditsOf(found).length > 0;
  };
  const earlier = await earlierManifests(recordPlace(site, order.signal), stored, applied.filter(isEditedAndChanged));
  const active = manifests.filter(({ placement }) => placement.phases.length > 0);
  const autoscalers = new Autoscalers(cluster, catalog, active, pruned);
  const updater = new Updater(cluster, autoscalers, (handling) => (ignores(handling) ? ignorer : undefined), earlier);
  const input = {
    ...order,
    app,
    declared: applied,
    live,
    inventory,
    updater,
    redact,
    thorough: purpose !== "sync",
    prunes: pruned.length > 0,
  };
  return { input, trials: await preflight(input) };
}

function describe(declared: Declared, rejection: Rejection, input: PreflightInput): string {
  const { ref, object, key } = declared;
  const live = input.live.get(key);
  const remedy = live && rejection.isImmutable ? barToRecreation(declared, live, input) : undefined;
  const found =
    live && remedy
      ? judgeImmutable(ref, listImmutableFields(rejection, object, live), rejection, remedy)
      : judgeRequestError(ref, rejection);
  return explain(present(found, { manifestOf: () => declared, redact: input.redact }), input.app.namespace).join("\n");
}

/** Whether a rejection is for what one of these objects holds, which is pruned before the write. */
function isDisplaced(rejection: Rejection, displacements: readonly Displacement[]): boolean {
  const namesHolder = ({ holder: { ref } }: Displacement): boolean =>
    rejection.message.includes(`${ref.namespace}/${ref.name}`);
  return displacements.some((each) => isAllocated(rejection) || namesHolder(each));
}

/** Throws if a change is sure to be rejected. `blocked` tells of the objects in whose way something stays. */
export function checkTrials(
  trials: ReadonlyMap<Declared, Trial>,
  input: PreflightInput,
  displacements: readonly Displacement[],
  blocked: readonly Notice[],
): void {
  const changing = input.declared.filter((each) => trials.get(each)?.need !== "nothing");
  const rejected = changing.flatMap((each) => {
    const rejection = trials.get(each)?.rejection;
    if (
      rejection &&
      isDisplaced(
        rejection,
        displacements.filter(({ successor }) => successor === each),
      )
    )
      return [];
    return rejection && isFinal(rejection, each, changing, input.declared) ? { each, rejection } : [];
  });
  if (rejected.length === 0) return;
  const code = rejected.some(({ rejection }) => lacksRight(rejection)) ? "denied" : "refused";
  const chains = rejected.map(({ each, rejection }) => describe(each, rejection, input));
  throw new FairleadError(
    code,
    [
      "A dry run failed, so nothing was written.",
      ...firstFew([...chains, ...blocked.map(({ message }) => message)]),
    ].join("\n"),
  );
}
