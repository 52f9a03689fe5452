import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { present } from "../health/present.ts";
import { judgeRequestError, lacksRight, type Rejection } from "../health/rejection.ts";
import { explain } from "../health/verdict.ts";
import type { Survey } from "../observe/survey.ts";
import { fingerprintOf } from "../plan/change.ts";
import type { Declared } from "../plan/declared.ts";
import { isFinal } from "../plan/preflight.ts";
import type { Entry } from "../record/state.ts";
import { type App, stamped } from "../resource/app.ts";
import { FairleadError, firstFew } from "../resource/errors.ts";
import { digestOf } from "../resource/json.ts";
import { rejectionOf } from "./attempt.ts";
import type { Updater } from "./update.ts";

export interface PreflightInput {
  readonly cluster: Cluster;
  readonly app: App;
  /** Those that the run applies. */
  readonly declared: readonly Declared[];
  readonly live: Survey;
  readonly inventory: ReadonlyMap<string, Entry>;
  readonly updater: Updater;
  readonly redact: (text: string) => string;
  readonly thorough: boolean;
  readonly signal?: AbortSignal;
}

type Trial = "unchanged" | "changes" | Rejection;

async function dryRun(declared: Declared, input: PreflightInput): Promise<Trial> {
  const { cluster, app, updater, signal } = input;
  const { api, key, placement } = declared;
  const found = input.live.get(key);
  const live = found?.metadata.deletionTimestamp ? undefined : found;
  const entry = input.inventory.get(key);
  const isAsApplied = !placement.hook && live !== undefined && entry?.digest === digestOf(declared.object);
  if (isAsApplied && entry?.fingerprint === fingerprintOf(live)) return "unchanged";
  if (!api) return "changes";

  const object = stamped(declared.object, app);
  // The real write shows the warnings.
  const options = { dryRun: true, signal, onWarning: (): void => undefined };
  try {
    if (placement.hook || found !== live) {
      await cluster.create(api, object, options);
      return "changes";
    }
    const { object: after, before } = await updater.apply(api, object, live, options);
    // A new manifest is written even so, since it may own fewer fields.
    return isAsApplied && before && fingerprintOf(after) === fingerprintOf(before) ? "unchanged" : "changes";
  } catch (error) {
    signal?.throwIfAborted();
    // The server looks for a namesake only after it has accepted the object.
    return hasStatus(error, 409) ? "changes" : rejectionOf(error);
  }
}

function refusal(rejected: readonly [Declared, Rejection][], { app, redact }: PreflightInput): FairleadError {
  const chains = rejected.map(([declared, rejection]) => {
    const verdict = present(judgeRequestError(declared.ref, rejection), { manifestOf: () => declared, redact });
    return explain(verdict, app.namespace).join("\n");
  });
  const code = rejected.some(([, rejection]) => lacksRight(rejection)) ? "denied" : "refused";
  return new FairleadError(code, ["A dry run failed, so nothing was written.", ...firstFew(chains)].join("\n"));
}

/** Tries every change on the server, and throws if one is sure to be rejected. Gives the objects that need no write. */
export async function preflight(input: PreflightInput): Promise<Set<Declared>> {
  const { declared, live } = input;
  // A first install has nothing to leave half changed.
  if (!input.thorough && !declared.some(({ key }) => live.get(key))) return new Set();
  const trials = await Promise.all(declared.map(async (each) => [each, await dryRun(each, input)] as const));
  const changing = trials.flatMap(([each, trial]) => (trial === "unchanged" ? [] : [each]));
  const rejected = trials.flatMap(([each, trial]): [Declared, Rejection][] =>
    typeof trial !== "string" && isFinal(trial, each, changing, declared) ? [[each, trial]] : [],
  );
  if (rejected.length > 0) throw refusal(rejected, input);
  return new Set(trials.flatMap(([each, trial]) => (trial === "unchanged" ? [each] : [])));
}
