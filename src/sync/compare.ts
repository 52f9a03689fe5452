import type { WaitRules } from "../health/wait-rules.ts";
import type { Declared } from "../plan/declared.ts";
import { notOurs, type Usage } from "../plan/guards.ts";
import { findHookProducts } from "../plan/hook-products.ts";
import { refIn } from "../plan/hooks.ts";
import { rivalOf } from "../plan/obstacles.ts";
import { handlingOf } from "../plan/sync-options.ts";
import { type Entry, FORMAT, type Head, type Operation } from "../record/state.ts";
import { annotationOf, itemsOf } from "../resource/annotation.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { formatApp, ownerOf } from "../resource/app.ts";
import { keyOf, type ObjectRef, splitApiVersion } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { rendersOf } from "../resource/release.ts";
import { type Assessment, assess } from "./assess.ts";
import { afterTheSync, changeOf, namespaceChangeOf, reasonToKeep } from "./diff.ts";
import type { Order } from "./order.ts";
import { tryChanges } from "./preflight.ts";
import type { Trial } from "./prepared.ts";
import { type Circumstances, usageByPods } from "./protection.ts";
import type { Site } from "./site.ts";

/** How one object stands to its manifest. */
export interface Compared {
  readonly ref: ObjectRef;
  readonly version: string;
  readonly wave: number;
  /**
   * - `drifted`: it is not, or no longer is, what its manifest made it.
   * - `changed`: its manifest has yet to be applied.
   * - `left`: it is the app's, and is no longer declared.
   * - `hook`: a hook of the record's operation, which is not compared.
   */
  readonly state: "same" | "drifted" | "changed" | "left" | "hook";
  readonly live?: KubeObject;
  readonly rules?: WaitRules;
  /** The app may not have it, so it was not read, and must not be watched. */
  readonly isForbidden?: boolean;
  /** The other app that has it and wants it. */
  readonly rival?: string;
  /** For one that has left: why a prune would not take it. */
  readonly kept?: string;
  readonly needsConfirmation?: boolean;
  /** For one that has left: its compare options say that it does not count. */
  readonly isExtraneous?: boolean;
}

/** How an app stands to its manifests and to its record. */
export interface Comparison extends Pick<Assessment, "digest" | "hooks" | "forbidden" | "excluded" | "redact"> {
  readonly catalog: Catalog;
  readonly objects: readonly Compared[];
  /** Declared, and left out under an exclusion. */
  readonly skipped: readonly ObjectRef[];
  /** Whether the app's namespace lacks the metadata that it is to have. */
  readonly namespaceDiffers: boolean;
  /** In a rehearsal: what the app's hooks may make, for the judges. */
  readonly hookProducts?: ReadonlyMap<string, ObjectRef>;
  /** Set if a chart's render is one that the record does not have. */
  readonly newRender?: { readonly usesHelmStorage: boolean; readonly isInstall: boolean };
  /** Whether the record has an earlier format. */
  readonly needsMigration?: boolean;
  readonly recorded?: Pick<Head, "digest" | "hooks" | "basis"> & Pick<Operation, "outcome">;
}

function placeOf({ ref, object, placement, rules }: Declared): Omit<Compared, "state"> {
  return { ref, version: splitApiVersion(object.apiVersion).version, wave: placement.wave, rules };
}

function declaredOne(
  declared: Declared,
  trial: Trial | undefined,
  assessment: Assessment,
  { app, forbids }: Site,
): Compared {
  const live = assessment.live.get(declared.key);
  const isSame = trial !== undefined && changeOf(declared, trial, assessment).length === 0;
  const wasApplied = assessment.inventory.get(declared.key)?.digest === declared.digest;
  const rival = live && !assessment.mayAdopt(live) ? rivalOf(live, app) : undefined;
  const isForbidden = forbids?.(declared.ref) !== undefined;
  return {
    ...placeOf(declared),
    live,
    rival,
    isForbidden,
    state: isSame ? "same" : wasApplied ? "drifted" : "changed",
  };
}

/** Under the names that the record's operation gave them, so that one that held it up can be followed. */
function hooksOf({ manifests, stored, digest, operation, live }: Assessment): Compared[] {
  const named = stored?.state.digest === digest ? stored.state.operation : operation;
  const plain = new Set(manifests.flatMap((each) => (each.placement.hook ? [] : each.key)));
  const hooks = manifests
    .filter(({ key, placement }) => placement.hook && !plain.has(key))
    .flatMap((each) =>
      each.placement.phases.map((phase): [string, Compared] => {
        const ref = refIn(each, phase, digest, named);
        return [keyOf(ref), { ...placeOf(each), ref, state: "hook", live: live.get(keyOf(ref)) }];
      }),
    );
  return [...new Map(hooks).values()].filter((each) => each.live);
}

/** Unlike a diff's, these count the pods that are running. What a prune would keep just now must not call for one. */
function guardsOf(site: Site, assessment: Assessment, order: Order): Circumstances {
  const declared = afterTheSync(site, assessment, order);
  const pods = new Map<string | undefined, Promise<Usage | undefined>>();
  const usageBeside = async (ref: ObjectRef): Promise<Usage[]> => {
    const listing = pods.get(ref.namespace) ?? usageByPods(site.cluster, ref.namespace, order.signal);
    pods.set(ref.namespace, listing);
    return [...(await declared.usageBeside(ref)), (await listing) ?? new Map()];
  };
  return { ...declared, usageBeside, heirOf: site.heirOf };
}

async function leaversOf(site: Site, assessment: Assessment, order: Order): Promise<Compared[]> {
  const circumstances = guardsOf(site, assessment, order);
  const leaverOf = async (entry: Entry): Promise<Compared[]> => {
    const { ref, version, wave, hook } = entry;
    const live = assessment.live.get(keyOf(ref));
    if (hook || !live || notOurs(live, site.app, entry)) return [];
    const kept = live.metadata.deletionTimestamp
      ? "it is being deleted"
      : await reasonToKeep(live, entry, circumstances, order);
    const needsConfirmation = handlingOf(assessment.syncOptions, live).Prune === "confirm";
    const compareOptions = itemsOf(annotationOf(live, "argocd.argoproj.io/compare-options"));
    const isExtraneous = entry.unproven || compareOptions.includes("IgnoreExtraneous");
    return [{ ref, version, wave, live, kept, needsConfirmation, isExtraneous, state: "left" }];
  };
  return (await Promise.all(assessment.leavers.map(leaverOf))).flat();
}

/** It writes nothing and, unlike a diff, gives an answer for manifests that a sync would refuse. */
export async function compare(site: Site, order: Order): Promise<Comparison> {
  const assessment = await assess(site, order);
  const { manifests, live, stored, digest, hooks, forbidden, excluded, catalog } = assessment;
  const plain = manifests.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
  // Anything else needs a write whatever a dry run says, if only for its stamp.
  const owned = plain.filter(({ key }) => {
    const found = live.get(key);
    return found && !found.metadata.deletionTimestamp && ownerOf(found) === formatApp(site.app);
  });
  const [{ trials }, leavers, namespaceChanges] = await Promise.all([
    tryChanges(site, order, assessment, { applied: owned, pruned: [] }, "diff"),
    leaversOf(site, assessment, order),
    // What keeps the namespace from being tried is for the sync to report.
    site.app.namespace ? namespaceChangeOf(site, assessment, order).catch(() => [undefined]) : [],
  ]);
  const head = stored?.state.digest ? stored.state : undefined;
  const unrecorded = (assessment.renders ?? []).filter(({ id }) => !head?.renders?.some((each) => each.id === id));
  const isInstall = rendersOf(manifests).some(
    ({ id, action }) => action === "install" && unrecorded.some((each) => each.id === id),
  );
  const secrets = [...manifests.map(({ object }) => object), ...live.objects].filter(({ kind }) => kind === "Secret");
  return {
    ...{ digest, hooks, forbidden, excluded, catalog, redact: redactorFor(secrets) },
    objects: [
      ...plain.map((each) => declaredOne(each, trials.get(each), assessment, site)),
      ...leavers,
      ...hooksOf(assessment),
    ],
    skipped: manifests.flatMap(({ ref, excludedBy }) => (excludedBy ? ref : [])),
    namespaceDiffers: namespaceChanges.length > 0,
    newRender:
      unrecorded.length > 0
        ? { usesHelmStorage: unrecorded.some(({ usesHelmStorage }) => usesHelmStorage), isInstall }
        : undefined,
    hookProducts: site.cluster.rehearsal ? findHookProducts(manifests) : undefined,
    needsMigration: stored && stored.format < FORMAT,
    recorded: head && {
      ...{ digest: head.digest, hooks: head.hooks, basis: head.basis },
      outcome: head.operation.type === "sync" ? head.operation.outcome : undefined,
    },
  };
}
