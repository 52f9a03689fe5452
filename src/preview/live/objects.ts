/** Puts what a cluster's dry runs show in the place of the objects that were predicted without it. It has no I/O. */

import { groupBy } from "../../core/collections.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Redact } from "../../core/redact.ts";
import type { SyncReview } from "../../engine/review.ts";
import { SYNC_PHASES } from "../../plan/desired/annotations.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { Difference } from "../../plan/diff/difference.ts";
import { markArgoCdRemovals, type RemovalPolicy } from "../controllers.ts";
import { diffFields, normalize } from "../fields.ts";
import { type EntryTest, rollsOut, showDifference, toUpdateChange } from "../objects.ts";
import type { RandomObject } from "../random.ts";
import { decideRemoval } from "../removals.ts";
import type { FieldChange, HookRun, ObjectChange, PreviewFinding } from "../report.ts";
import { listHooks } from "../sync.ts";
import { type Concealer, mapTexts } from "./concealment.ts";
import { type DriftedField, findDrift } from "./drift.ts";

export interface ObjectContext {
  readonly head: SyncReview;
  readonly base?: SyncReview;
  readonly offline: readonly ObjectChange[];
  readonly redact: Redact;
  readonly concealer: Concealer;
  readonly hasOwnEntry: EntryTest;
  isUncertain(ref: ObjectRef): boolean;
}

const indexByKey = <T extends { readonly ref: ObjectRef }>(all: readonly T[]): Map<string, T> =>
  new Map(all.map((each) => [toKey(each.ref), each]));

/**
 * Builds the test of whether an object may differ from the live one for no reason: it has values that were drawn at
 * random or made up, or the server has refused it and so has not filled in its defaults.
 */
export function createUncertaintyTest(
  reviews: readonly (SyncReview | undefined)[],
  random: readonly RandomObject[],
  hasMadeUpValues: boolean,
): ObjectContext["isUncertain"] {
  const dryRuns = reviews.flatMap((review) => [...(review?.dryRuns ?? [])]);
  const rejected = new Set(dryRuns.flatMap(([{ key }, { rejection }]) => (rejection ? key : [])));
  return (ref) =>
    hasMadeUpValues ||
    rejected.has(toKey(ref)) ||
    random.some(({ ref: { kind, name } }) => kind === ref.kind && name === ref.name);
}

/** The drifted fields of each object that the sync changes. */
export function listDrift({ head, base, isUncertain }: ObjectContext): Map<Difference, DriftedField[]> {
  const onBase = indexByKey(base?.differences ?? []);
  const found = head.differences.flatMap((difference) => {
    const key = toKey(difference.ref);
    const [live, before] = [head.state.live.get(key), onBase.get(key)];
    const isUpdated = live && difference.after && before?.after;
    const fields = isUpdated ? findDrift(live, before, difference, isUncertain(difference.ref)) : [];
    return fields.length > 0 ? [[difference, fields] as const] : [];
  });
  return new Map(found);
}

export function describeDrift(
  drift: ReadonlyMap<Difference, readonly DriftedField[]>,
  namespace: string,
): PreviewFinding[] {
  return [...drift].flatMap(([{ ref, origin }, fields]) =>
    Array.from(
      groupBy(fields, ({ manager = "" }) => manager),
      ([manager, some]): PreviewFinding => {
        const paths = truncateList(some.map(({ path }) => path)).join(", ");
        const fact = manager
          ? `has ${paths} as ${manager} set it, and not as the base declares`
          : `lacks ${paths}, which the base declares`;
        return {
          type: "drift",
          severity: "warning",
          message: `${formatRef(ref, namespace)} ${fact}. The merge will overwrite that.`,
          origin,
        };
      },
    ),
  );
}

const overlaps = (one: string, other: string): boolean => one.startsWith(other) || other.startsWith(one);

function describeWrite(
  difference: Difference,
  declared: DesiredObject | undefined,
  known: { readonly offline?: ObjectChange; readonly drift?: readonly DriftedField[] },
  { head, redact, concealer, isUncertain, hasOwnEntry }: ObjectContext,
): ObjectChange[] {
  const { action, origin, before, after } = difference;
  const ref = concealer.conceal(difference.ref) as ObjectRef;
  const isShownElsewhere = hasOwnEntry(difference.ref);
  const show = (object: KubeObject) => showDifference(undefined, normalize(object), redact).object;
  if (!after) return [];
  if (!before) {
    // The server's version has addresses and IDs that the real one will not get.
    const object = isShownElsewhere ? undefined : (concealer.conceal(show(declared?.object ?? after)) as KubeObject);
    return [{ ref, origin, action: "create", object }];
  }
  const certain = [...(known.offline?.fields ?? []), ...(known.drift ?? [])];
  const changed = diffFields(normalize(before), normalize(after)).filter(
    ({ path }) => !isUncertain(difference.ref) || certain.some((each) => overlaps(each.path, path)),
  );
  const fields = changed.map((field) => showField(field, redact, concealer));
  const { movedFrom } = known.offline ?? {};
  if (fields.length === 0 && !movedFrom) return [];
  const dryRun = declared && head.dryRuns.get(declared);
  const replacesPods = dryRun?.effects?.replacesPods ?? (!dryRun?.rejection?.isImmutable && known.offline?.restarts);
  const likelihood = known.offline?.isRestartUncertain && !dryRun?.effects ? "perhaps" : "surely";
  const restarts = declared && replacesPods && rollsOut(declared) ? likelihood : undefined;
  const isRecreated = action === "recreate";
  return [
    toUpdateChange({ ref, origin }, { isRecreated, restarts, movedFrom, fields: isShownElsewhere ? [] : fields }),
  ];
}

function showField({ path, ...sides }: FieldChange, redact: Redact, concealer: Concealer): FieldChange {
  const shown = Object.entries(sides).map(([side, value]) => [side, concealer.conceal(mapTexts(value, redact))]);
  return { path: concealer.redact(redact(path)), ...Object.fromEntries(shown) };
}

/** The objects that the app has and does not declare, as the real guards judge them. */
export function listRemovals(
  { differences, kept, state }: SyncReview,
  offline: readonly ObjectChange[],
  policy: RemovalPolicy,
): ObjectChange[] {
  const predicted = indexByKey(offline.filter(({ isHook }) => !isHook));
  const undeclared = [
    ...differences.flatMap((each) => (each.action === "prune" ? { ref: each.ref, reason: undefined } : [])),
    ...kept,
  ];
  const removals = undeclared.map(({ ref, reason: guard }) => {
    const known = predicted.get(toKey(ref));
    const change = known?.action === "move" ? known : { ref, origin: known?.origin, ...decideRemoval(policy, guard) };
    return { change, live: state.live.get(toKey(ref)) };
  });
  return markArgoCdRemovals(removals, policy, state.syncOptions ?? []);
}

/** The objects that the sync creates or changes. */
export function listWrites(
  context: ObjectContext,
  drift: ReadonlyMap<Difference, readonly DriftedField[]>,
): ObjectChange[] {
  const { head } = context;
  const offline = indexByKey(context.offline.filter(({ isHook }) => !isHook));
  const declared = indexByKey(head.state.manifests.filter(({ placement }) => !placement.hook));
  const writes = head.differences.flatMap((each) => {
    const key = toKey(each.ref);
    return describeWrite(each, declared.get(key), { offline: offline.get(key), drift: drift.get(each) }, context);
  });
  // A takeover, and a restart by a reloader, change no field.
  const changed = indexByKey(writes);
  const silent = [...offline].filter(
    ([key, { action, fields }]) => action === "update" && fields?.length === 0 && !changed.has(key),
  );
  return [...writes, ...silent.flatMap(([, each]) => (each.movedFrom || each.restarts ? each : []))];
}

/** The hooks that run something, also where only the cluster has shown that there is anything to sync. */
export function listHookRuns(
  { state }: SyncReview,
  objects: readonly ObjectChange[],
  offline: readonly HookRun[],
): readonly HookRun[] {
  if (offline.length > 0 || objects.every(({ action }) => action === "keep" || action === "move")) return offline;
  return listHooks(state.manifests, SYNC_PHASES);
}
