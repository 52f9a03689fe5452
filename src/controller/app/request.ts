import type { Info, Operation, OperationState, Revised, Sourced } from "../../application/application.ts";
import { isAlike, revisionsIn, sourcesIn } from "../../application/currency.ts";
import type { ObjectRef } from "../../resource/identity.ts";
import type { Source } from "../../source/render/source.ts";
import type { Order } from "../../sync/order.ts";
import type { Brief } from "./brief.ts";
import type { Seen, Sight } from "./sight.ts";

/* What an `operation` means, and the ones that the controller asks of itself. */

/** Items of an automated operation's `info`. Another replica must be able to tell these from the Application alone. */
const BASIS = "fairlead.dev/basis";
const INTENT = "fairlead.dev/intent";
const RESUMES = "fairlead.dev/resumes";

const infoIn = ({ info }: Operation, item: string): string | undefined =>
  info?.find(({ name }) => name === item)?.value;

export function revisedFor({ spec }: Brief, revisions: readonly string[]): Revised {
  return spec.sources?.length ? { revisions } : { revision: revisions[0] };
}

export function sourcedFor({ spec }: Brief, sources: readonly Source[]): Sourced {
  return spec.sources?.length ? { sources } : { source: sources[0] };
}

export interface Scope {
  /** Only these, with no hook. */
  readonly objects?: readonly Seen[];
  /** It takes up the last whole sync, and repeats no hook that has succeeded. */
  readonly resumes?: boolean;
  readonly heals?: number;
}

export function automatedOperation(brief: Brief, sight: Sight, { objects, resumes, heals }: Scope = {}): Operation {
  const info: Info[] = [
    { name: BASIS, value: sight.basis },
    { name: INTENT, value: brief.intent },
    ...(resumes ? [{ name: RESUMES, value: "true" }] : []),
  ];
  return {
    sync: {
      ...revisedFor(brief, sight.desired.revisions),
      prune: brief.automated?.prune || undefined,
      syncOptions: brief.spec.syncPolicy?.syncOptions,
      resources: objects?.map(({ ref }) => ({ ...ref, group: ref.group || undefined })),
      autoHealAttemptsCount: heals,
    },
    initiatedBy: { automated: true },
    retry: brief.spec.syncPolicy?.retry,
    info,
  };
}

/** Whether an operation was for what the Application asks for now. */
export function isAtBasis({ operation, syncResult }: OperationState, brief: Brief, sight: Sight): boolean {
  const basis = infoIn(operation, BASIS);
  // In a repository of many apps, most commits leave this one's manifests as they were.
  const hasSameManifests = sight.recorded?.basis === basis && sight.recorded?.digest === sight.digest;
  if (basis !== undefined) return basis === sight.basis || (hasSameManifests && !isOfAnotherSpec(operation, brief));
  const isSameSource = isAlike(sourcesIn(syncResult), brief.sources);
  return !syncResult || (isSameSource && isAlike(revisionsIn(syncResult), sight.desired.revisions));
}

/** Whether it is an automated operation that carries the options of an earlier spec, such as its `prune`. */
export function isOfAnotherSpec(operation: Operation, brief: Brief | undefined): boolean {
  const intent = infoIn(operation, INTENT);
  return brief !== undefined && intent !== undefined && intent !== brief.intent;
}

export function isWhole({ sync }: Operation): boolean {
  return !sync?.resources?.length && !sync?.dryRun;
}

/** Undefined for an operation that takes all. A resource with no namespace stands for that name in any. */
export function chooserOf({ sync }: Operation): ((ref: ObjectRef) => boolean) | undefined {
  if (!sync?.resources?.length) return undefined;
  const keyAt = (group = "", kind = "", name = "", namespace = ""): string => [group, kind, name, namespace].join(" ");
  const chosen = new Set(sync.resources.map(({ group, kind, name, namespace }) => keyAt(group, kind, name, namespace)));
  return ({ group, kind, name, namespace }) =>
    chosen.has(keyAt(group, kind, name, namespace)) || chosen.has(keyAt(group, kind, name));
}

/** What the engine is told beside the brief's own options. */
export function optionsFor(operation: Operation, { options }: Brief): Partial<Order> {
  const { prune, syncOptions = options.syncOptions, syncStrategy } = operation.sync ?? {};
  const only = chooserOf(operation);
  return {
    ...{ prune, syncOptions, only },
    skipHooks: syncStrategy?.apply !== undefined,
    recreate: options.recreate || syncStrategy?.apply?.force || syncStrategy?.hook?.force,
    // A heal that waited for a rollout would keep the next drift waiting too.
    leavesLastWave: only && operation.initiatedBy?.automated,
    continues: infoIn(operation, RESUMES) ? 0 : undefined,
  };
}
