import { present } from "../health/present.ts";
import { isImmutable, judgeImmutable, judgeRequestError, lacksRight, type Rejection } from "../health/rejection.ts";
import { explain } from "../health/verdict.ts";
import type { Survey } from "../observe/survey.ts";
import { fingerprintOf } from "../plan/change.ts";
import type { Declared } from "../plan/declared.ts";
import { isFinal } from "../plan/preflight.ts";
import { barToRecreation, immutableFields, type RecreationConsents } from "../plan/recreation.ts";
import type { Entry } from "../record/state.ts";
import { type App, stamped } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import type { KubeObject } from "../resource/object.ts";
import { rejectionOf } from "./attempt.ts";
import type { Updater } from "./update.ts";

export interface PreflightInput extends RecreationConsents {
  readonly app: App;
  /** Those that the run applies. */
  readonly declared: readonly Declared[];
  readonly live: Survey;
  readonly inventory: ReadonlyMap<string, Entry>;
  readonly updater: Updater;
  readonly redact: (text: string) => string;
  /** Even a first install is tried, and each result is kept. */
  readonly thorough: boolean;
  readonly signal?: AbortSignal;
}

/** What a dry run showed of one object. */
export interface Trial {
  readonly need: "nothing" | "apply" | "recreate";
  readonly before?: KubeObject;
  readonly after?: KubeObject;
  readonly ceded?: boolean;
  readonly rejection?: Rejection;
  /** The server's, for a plan to show. A real write shows its own. */
  readonly warnings?: readonly string[];
}

const APPLY: Trial = { need: "apply" };

async function dryRun(declared: Declared, input: PreflightInput): Promise<Trial> {
  const { app, updater, signal } = input;
  const { api, key, placement, handling } = declared;
  const found = input.live.get(key);
  const live = placement.hook || found?.metadata.deletionTimestamp ? undefined : found;
  const entry = input.inventory.get(key);
  const isAsApplied = live !== undefined && entry?.digest === declared.digest;
  if (isAsApplied && entry?.fingerprint === fingerprintOf(live)) return { need: "nothing" };
  if (!api) return APPLY;

  const update = { api, handling, object: stamped(declared.object, app) };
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
    return { need: isSame ? "nothing" : "apply", ceded, ...(input.thorough && { before, after, warnings }) };
  } catch (error) {
    if (!live || !isImmutable(rejectionOf(error)) || barToRecreation(declared, live, input)) throw error;
    await updater.tryCreate(update, signal);
    return { need: "recreate", after: input.thorough ? await updater.asNew(update, signal) : undefined };
  }
}

/** Tries every change on the server. */
export async function preflight(input: PreflightInput): Promise<Map<Declared, Trial>> {
  const { declared, live, signal } = input;
  // A first install has nothing to leave half changed.
  if (!input.thorough && !declared.some(({ key }) => live.get(key)))
    return new Map(declared.map((each) => [each, APPLY]));
  const rejected = (error: unknown): Trial => {
    signal?.throwIfAborted();
    return { ...APPLY, rejection: rejectionOf(error) };
  };
  return new Map(
    await Promise.all(declared.map(async (each) => [each, await dryRun(each, input).catch(rejected)] as const)),
  );
}

function describe(declared: Declared, rejection: Rejection, input: PreflightInput): string {
  const { ref, object, key } = declared;
  const live = input.live.get(key);
  const remedy = live && isImmutable(rejection) ? barToRecreation(declared, live, input) : undefined;
  const found = remedy
    ? judgeImmutable(ref, immutableFields(rejection, object, live), rejection, remedy)
    : judgeRequestError(ref, rejection);
  return explain(present(found, { manifestOf: () => declared, redact: input.redact }), input.app.namespace).join("\n");
}

/** Throws if a change is sure to be rejected. */
export function checkTrials(trials: ReadonlyMap<Declared, Trial>, input: PreflightInput): void {
  const changing = input.declared.filter((each) => trials.get(each)?.need !== "nothing");
  const rejected = changing.flatMap((each) => {
    const rejection = trials.get(each)?.rejection;
    return rejection && isFinal(rejection, each, changing, input.declared) ? { each, rejection } : [];
  });
  if (rejected.length === 0) return;
  const code = rejected.some(({ rejection }) => lacksRight(rejection)) ? "denied" : "refused";
  const chains = rejected.map(({ each, rejection }) => describe(each, rejection, input));
  throw new FairleadError(code, ["A dry run failed, so nothing was written.", ...firstFew(chains)].join("\n"));
}
