/** An Application as part of a set. Pure. */
import type { Application } from "../../application/application.ts";
import { ANNOTATIONS, isBookkeeping, isHookFinalizer } from "../../application/names.ts";
import type { SetSpec } from "../../appset/spec.ts";
import type { Ignorer } from "../../plan/ignore/rule.ts";
import { textAt } from "../../resource/json.ts";
import type { Labels, OwnerReference } from "../../resource/object.ts";
import type { Subject } from "../ports.ts";

/** It needs no valid spec, and allows least for a policy that it does not know. */
export function policyOf(set: Subject): { readonly updates: boolean; readonly deletes: boolean } {
  const policy = textAt(set, "spec", "syncPolicy", "applicationsSync") ?? "sync";
  return { updates: ["sync", "create-update"].includes(policy), deletes: ["sync", "create-delete"].includes(policy) };
}

export function controllerOf({ metadata }: Application): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

export function isMemberOf(set: Subject, application: Application): boolean {
  return controllerOf(application)?.uid === set.metadata.uid;
}

/** All that a set writes. */
export function shapeOf({ spec, metadata }: Application) {
  const { labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  return { spec, metadata: { labels, annotations, finalizers, ownerReferences } };
}

export function adopted(application: Application, set: Subject): Application {
  if (isMemberOf(set, application)) return application;
  const { name, uid = "" } = set.metadata;
  const reference = {
    apiVersion: set.apiVersion,
    kind: set.kind,
    name,
    uid,
    controller: true,
    blockOwnerDeletion: true,
  };
  return withMetadata(application, { ownerReferences: [...(application.metadata.ownerReferences ?? []), reference] });
}

export function withMetadata(application: Application, metadata: Partial<Application["metadata"]>): Application {
  return { ...application, metadata: { ...application.metadata, ...metadata } };
}

/** As generated, but for what the set says to leave and what controllers keep there. */
export function revised(
  live: Application,
  generated: Application,
  { preservedFields }: SetSpec,
  ignorer: Ignorer,
): Application {
  const { spec, metadata } = ignorer(generated, live, "replace") as Application;
  const having = (fields: Labels = {}, stays: (key: string) => boolean): Labels =>
    Object.fromEntries(Object.entries(fields).filter(([key]) => stays(key)));
  const { labels = [], annotations = [] } = preservedFields ?? {};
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
