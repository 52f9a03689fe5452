/** An Application as part of a set: which set owns it, and which of its fields the set writes. */

import { getText } from "../../core/json.ts";
import type { KubeObject, Labels, OwnerReference } from "../../core/object.ts";
import type { Ignorer } from "../../plan/diff/ignore/rules.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS, isBookkeeping, isCascading, isHookFinalizer } from "../api/names.ts";
import type { AppSetConfig } from "../settings/parameters.ts";
import { type ApplicationSet, POLICIES } from "./spec.ts";

/**
 * Whether a set may update and delete its Applications. It needs no valid spec, and allows least for a policy that it
 * does not know.
 */
export function getSetPolicy(
  set: ApplicationSet,
  rules: AppSetConfig,
): { readonly updates: boolean; readonly deletes: boolean } {
  const own = rules.mayOverride ? getText(set, "spec", "syncPolicy", "applicationsSync") : undefined;
  return Object.entries(POLICIES).find(([name]) => name === (own ?? rules.policy))?.[1] ?? POLICIES["create-only"];
}

interface ManagedPart {
  readonly spec: Application["spec"];
  readonly metadata: Required<
    Pick<Application["metadata"], "labels" | "annotations" | "finalizers" | "ownerReferences">
  >;
}

/** All the fields of an Application that a set writes. */
export function pickManagedFields({ spec, metadata }: Application): ManagedPart {
  const { labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  return { spec, metadata: { labels, annotations, finalizers, ownerReferences } };
}

/** The Application without the finalizer that would take its objects with it. */
export function withoutCascade(application: Application): Application {
  return withMetadata(application, {
    finalizers: application.metadata.finalizers?.filter((each) => !isCascading(each)),
  });
}

export function withMetadata(application: Application, metadata: Partial<Application["metadata"]>): Application {
  return { ...application, metadata: { ...application.metadata, ...metadata } };
}

/** The live Application as generated, but for what the set says to leave and what controllers keep there. */
export function mergeGenerated(
  live: Application,
  generated: Application,
  { labels, annotations }: AppSetConfig["preserved"],
  ignorer: Ignorer,
): Application {
  const { spec, metadata } = ignorer(generated, live, "replace") as Application;
  const having = (fields: Labels = {}, stays: (key: string) => boolean): Labels =>
    Object.fromEntries(Object.entries(fields).filter(([key]) => stays(key)));
  return withMetadata(
    { ...live, spec },
    {
      labels: { ...metadata.labels, ...having(live.metadata.labels, (key) => labels.includes(key)) },
      annotations: {
        ...metadata.annotations,
        ...having(live.metadata.annotations, (key) => annotations.includes(key) || isBookkeeping(key)),
        ...having(generated.metadata.annotations, (key) => key === ANNOTATIONS.generatedBy),
      },
      finalizers: [
        ...new Set([...(metadata.finalizers ?? []), ...(live.metadata.finalizers ?? []).filter(isHookFinalizer)]),
      ],
    },
  );
}

const getOwners = ({ metadata }: KubeObject): readonly OwnerReference[] => metadata.ownerReferences ?? [];

export function getController(application: KubeObject): OwnerReference | undefined {
  return getOwners(application).find(({ controller }) => controller);
}

export function isControlledBy(set: ApplicationSet, application: Application): boolean {
  return getController(application)?.uid === set.metadata.uid;
}

/** Whether the set is among the Application's owners, as its controller or by a claim. */
export function isOwnedBy(set: ApplicationSet, application: Application): boolean {
  return getOwners(application).some(({ uid }) => uid === set.metadata.uid);
}

export function isClaimed(member: Application, set: ApplicationSet): boolean {
  return getOwners(member).some(({ kind, uid }) => kind === set.kind && uid !== set.metadata.uid);
}

export function withController(application: Application, set: ApplicationSet): Application {
  if (isControlledBy(set, application)) return application;
  return withOwner(withoutOwner(application, set), set, { controller: true, blockOwnerDeletion: true });
}

/**
 * Adds the set as a second owner. Kubernetes keeps an object while any owner is left, so a set that is renamed passes
 * its Applications on.
 */
export function withClaim(application: Application, set: ApplicationSet): Application {
  return isOwnedBy(set, application) ? application : withOwner(application, set, {});
}

/**
 * Makes an Application one of its own owners, or no longer. A foreground deletion of a set takes its Applications at
 * once, before any finalizer can free them, unless they have another owner that stays.
 */
export function withSelfReference(application: Application, isWanted: boolean): Application {
  const { uid } = application.metadata;
  if (!uid || isOwnedBy(application, application) === isWanted) return application;
  return isWanted ? withOwner(application, application, {}) : withoutOwner(application, application);
}

export function withoutOwner(application: Application, set: ApplicationSet): Application {
  return withMetadata(application, {
    ownerReferences: getOwners(application).filter(
      ({ uid }) => uid !== set.metadata.uid && uid !== application.metadata.uid,
    ),
  });
}

function withOwner(application: Application, set: ApplicationSet, role: object): Application {
  const { name, uid = "" } = set.metadata;
  const reference = { apiVersion: set.apiVersion, kind: set.kind, name, uid, ...role };
  return withMetadata(application, { ownerReferences: [...getOwners(application), reference] });
}

/** Whether a set's status describes its present spec. Argo CD's CRD has no field for that, so an annotation says it. */
export function isSetObserved({ metadata }: ApplicationSet): boolean {
  return metadata.annotations?.[ANNOTATIONS.observed] === String(metadata.generation);
}
