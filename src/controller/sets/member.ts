/** An Application as part of a set. Pure. */
import type { Application } from "../../application/application.ts";
import { ANNOTATIONS, isBookkeeping, isCascading, isHookFinalizer } from "../../application/names.ts";
import { POLICIES } from "../../appset/spec.ts";
import type { Ignorer } from "../../plan/ignore/rule.ts";
import { textAt } from "../../resource/json.ts";
import type { Labels } from "../../resource/object.ts";
import type { Subject } from "../ports.ts";
import type { SetRules } from "../settings/parameters.ts";

/** It needs no valid spec, and allows least for a policy that it does not know. */
export function policyOf(set: Subject, rules: SetRules): { readonly updates: boolean; readonly deletes: boolean } {
  const own = rules.mayOverride ? textAt(set, "spec", "syncPolicy", "applicationsSync") : undefined;
  return Object.entries(POLICIES).find(([name]) => name === (own ?? rules.policy))?.[1] ?? POLICIES["create-only"];
}

/** All that a set writes. */
export function shapeOf({ spec, metadata }: Application) {
  const { labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  return { spec, metadata: { labels, annotations, finalizers, ownerReferences } };
}

/** Without the finalizer that would take its objects with it. */
export function disarmed(application: Application): Application {
  return withMetadata(application, {
    finalizers: application.metadata.finalizers?.filter((each) => !isCascading(each)),
  });
}

export function withMetadata(application: Application, metadata: Partial<Application["metadata"]>): Application {
  return { ...application, metadata: { ...application.metadata, ...metadata } };
}

/** As generated, but for what the set says to leave and what controllers keep there. */
export function revised(
  live: Application,
  generated: Application,
  { labels, annotations }: SetRules["preserved"],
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
