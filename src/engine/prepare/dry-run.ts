/** Asks the server before the first write whether it would take every change. */

import { type App, withStamp } from "../../core/app.ts";
import { RefusalError, truncateList } from "../../core/errors.ts";
import { getFields, getIn } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { present } from "../../health/present.ts";
import { isForbidden, judgeImmutable, judgeRequestError, type Rejection } from "../../health/rejection.ts";
import { explain, type Verdict } from "../../health/verdict.ts";
import type { Cluster, WriteOptions } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import { findManualEdits } from "../../plan/apply/managed-fields.ts";
import {
  findImmutableFields,
  findRecreationObstacle,
  isAllocated,
  type RecreationOverrides,
  type UserInfo,
} from "../../plan/apply/recreation.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { IgnoreRuleError } from "../../plan/diff/ignore/rules.ts";
import { isFinalRejection } from "../../plan/hazards/preflight.ts";
import { findEffects, NO_EFFECTS } from "../../plan/hazards/unapplied.ts";
import type { Notice } from "../../plan/plan.ts";
import type { Displacement, PruneCandidate } from "../../plan/prune/order.ts";
import { readEarlierManifests } from "../history/revisions.ts";
import type { EngineRequest } from "../request.ts";
import { locateRecord, type SyncTarget } from "../target.ts";
import { createAutoscalerCheck } from "../tasks/autoscalers.ts";
import { toRejection } from "../tasks/rejection.ts";
import { Updater } from "../tasks/updater.ts";
import { loadIgnorer } from "../threads/ignore-rules.ts";
import type { AppState } from "./app-state.ts";
import type { ObjectDryRun, PreparedSync } from "./prepared.ts";

/** What a dry run is for. A plan or a diff tries even a first install, and a diff applies the ignore rules. */
export type DryRunPurpose = "sync" | "plan" | "diff";

export interface DryRunInput
  extends RecreationOverrides,
    Pick<PreparedSync, "live" | "inventory" | "updater" | "redact"> {
  readonly app: App;
  /** Even a first install is tried, and each result is kept. */
  readonly thorough: boolean;
  readonly signal?: AbortSignal;
}

const APPLY: ObjectDryRun = { need: "apply" };

async function dryRunObject(declared: DesiredObject, input: DryRunInput): Promise<ObjectDryRun> {
  const { app, updater, signal } = input;
  const { api, key, placement, handling, manager } = declared;
  const found = input.live.get(key);
  const live = placement.hook || found?.metadata.deletionTimestamp ? undefined : found;
  const entry = input.inventory.get(key);
  const isAsApplied = live !== undefined && entry?.digest === declared.digest;
  if (isAsApplied && entry?.fingerprint === computeFingerprint(live)) return { need: "nothing", effects: NO_EFFECTS };
  if (!api) return APPLY;

  const update = { api, handling, manager, object: withStamp(declared.object, app) };
  if (placement.hook || found !== live) return updater.tryCreate(update, signal).then(() => APPLY);
  try {
    const warnings: string[] = [];
    const options: WriteOptions = { dryRun: true, signal, onWarning: (text) => warnings.push(text) };
    // Whether a takeover runs hooks hangs on there being no difference at all.
    const trying =
      input.thorough && !entry ? updater.dryRunOnLatest(update, live, options) : updater.apply(update, live, options);
    const { object: after, before, ceded, unknownFields } = await trying;
    // A new manifest is written even if it changes nothing, since it may own fewer fields.
    const isSame = isAsApplied && before !== undefined && computeFingerprint(after) === computeFingerprint(before);
    const effects = findEffects(before, after);
    return {
      need: isSame ? "nothing" : "apply",
      wasTried: true,
      ceded,
      unknownFields,
      effects,
      ...(input.thorough && { before, after, warnings }),
    };
  } catch (error) {
    // A port that is taken may yet be freed, and hides whatever else is wrong.
    if (isAllocated(toRejection(error))) await updater.tryCreate(update, signal);
    if (!live || !toRejection(error).isImmutable || findRecreationObstacle(declared, live, input)) throw error;
    await updater.tryCreate(update, signal);
    const effects = { ...findEffects(live, declared.object), replacesPods: true };
    const after = input.thorough ? await updater.dryRunRenamed(update, signal) : undefined;
    return { need: "recreate", effects, after };
  }
}

const SELF_REVIEWS = {
  group: "authentication.k8s.io",
  version: "v1",
  kind: "SelfSubjectReview",
  plural: "selfsubjectreviews",
};

function changesRole(live: KubeObject | undefined, object: KubeObject): boolean {
  const differs = (field: string): boolean => getIn(live, "roleRef", field) !== getIn(object, "roleRef", field);
  return Boolean(live?.roleRef) && ["kind", "name"].some(differs);
}

/** Undefined on a cluster that cannot tell. */
async function readUser(cluster: Cluster, signal?: AbortSignal): Promise<UserInfo | undefined> {
  const question = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview", metadata: {} };
  const review = await cluster.create(SELF_REVIEWS, question, { signal, dryRun: true }).catch((error) => {
    if (!hasStatus(error, 403, 404)) throw error;
  });
  return getFields(review, "status", "userInfo");
}

/** Tries every change on the server. */
export async function dryRunChanges(
  target: SyncTarget,
  { desired, policy, context: { signal } }: EngineRequest,
  { catalog, stored, manifests, recorded, inventory, live, redact }: AppState,
  { applied, pruned }: { readonly applied: readonly DesiredObject[]; readonly pruned: readonly PruneCandidate[] },
  purpose: DryRunPurpose,
): Promise<{ input: DryRunInput; dryRuns: Map<DesiredObject, ObjectDryRun> }> {
  const { app, cluster, wording } = target;
  const ignorer = await loadIgnorer(desired.settings.ignoreDifferences ?? [], signal);
  const isEditedAndChanged = ({ key, digest }: DesiredObject): boolean => {
    const found = live.get(key);
    return found !== undefined && recorded.get(key)?.digest !== digest && findManualEdits(found).length > 0;
  };
  const earlier = await readEarlierManifests(locateRecord(target, signal), stored, applied.filter(isEditedAndChanged));
  const active = manifests.filter(({ placement }) => placement.phases.length > 0);
  const isAutoscaled = createAutoscalerCheck(cluster, catalog, active, pruned);
  const updater = new Updater({
    cluster,
    isAutoscaled,
    ignorer,
    alwaysIgnores: purpose === "diff",
    earlier,
    dropsUnknownFields: policy.dropsUnknownFields,
  });
  const needsUser = applied.some(({ key, object }) => changesRole(live.get(key), object));
  const user = needsUser ? await readUser(cluster, signal) : undefined;
  const thorough = purpose !== "sync";
  const input = { ...policy, app, wording, user, live, inventory, updater, redact, thorough, signal };
  // A first install has nothing to leave half changed.
  if (!thorough && pruned.length === 0 && !applied.some(({ key }) => live.get(key)))
    return { input, dryRuns: new Map(applied.map((each) => [each, APPLY])) };
  const rejected = (error: unknown): ObjectDryRun => {
    signal?.throwIfAborted();
    if (error instanceof IgnoreRuleError) throw error;
    return { ...APPLY, rejection: toRejection(error) };
  };
  const tried = applied.map(async (each) => [each, await dryRunObject(each, input).catch(rejected)] as const);
  return { input, dryRuns: new Map(await Promise.all(tried)) };
}

export function judgeDryRun(declared: DesiredObject, rejection: Rejection, input: DryRunInput): Verdict {
  const { ref, object, key } = declared;
  const live = input.live.get(key);
  const remedy = live && rejection.isImmutable ? findRecreationObstacle(declared, live, input) : undefined;
  const found =
    live && remedy
      ? judgeImmutable(ref, findImmutableFields(rejection, object, live), rejection, remedy)
      : judgeRequestError(ref, rejection);
  return present(found, { manifestOf: () => declared, redact: input.redact });
}

/** Whether a rejection is for what one of these objects holds, which is pruned before the write. */
function isDisplaced(rejection: Rejection, displacements: readonly Displacement[]): boolean {
  const namesHolder = ({ holder: { ref } }: Displacement): boolean =>
    rejection.message.includes(`${ref.namespace}/${ref.name}`);
  return displacements.some((each) => isAllocated(rejection) || namesHolder(each));
}

/** The changes that are sure to be rejected in their wave too. */
export function findFinalRejections(
  dryRuns: ReadonlyMap<DesiredObject, ObjectDryRun>,
  displacements: readonly Displacement[],
): { each: DesiredObject; rejection: Rejection }[] {
  const applied = [...dryRuns.keys()];
  const changing = applied.filter((each) => dryRuns.get(each)?.need !== "nothing");
  return changing.flatMap((each) => {
    const rejection = dryRuns.get(each)?.rejection;
    const holders = displacements.filter(({ successor }) => successor === each);
    if (rejection && isDisplaced(rejection, holders)) return [];
    return rejection && isFinalRejection(rejection, each, changing, applied) ? { each, rejection } : [];
  });
}

/** Throws if a change is sure to be rejected. `blocked` tells of the objects in whose way something stays. */
export function checkDryRuns(
  dryRuns: ReadonlyMap<DesiredObject, ObjectDryRun>,
  input: DryRunInput,
  displacements: readonly Displacement[],
  blocked: readonly Notice[],
): void {
  const rejected = findFinalRejections(dryRuns, displacements);
  if (rejected.length === 0) return;
  const code = rejected.some(({ rejection }) => isForbidden(rejection)) ? "denied" : "refused";
  const verdicts = rejected.map(({ each, rejection }) => judgeDryRun(each, rejection, input));
  const chains = verdicts.map((verdict) => explain(verdict, input.app.namespace).join("\n"));
  throw new RefusalError(code, {
    summary: "A dry run failed, so nothing was written.",
    causes: truncateList([...chains, ...blocked.map(({ message }) => message)]),
    evidence: verdicts[0]?.evidence?.[0],
  });
}
