/** What an edit through Argo CD's API makes of an Application. Pure. */
import { type Fields, getFields, getTexts } from "../../core/json.ts";
import { type MergeRules, mergeEdit } from "../../core/merge.ts";
import type { Labels } from "../../core/object.ts";
import type { Application } from "./application.ts";
import { ANNOTATIONS, isBookkeeping, isHookFinalizer } from "./names.ts";

/** The parts of an Application that its author writes. */
export interface Declaration {
  readonly spec: Application["spec"];
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly finalizers: readonly string[];
}

/** The bookkeeping with which a user asks something of the controller. The rest is not a user's to write. */
const REQUESTS: readonly string[] = [ANNOTATIONS.refresh, ANNOTATIONS.deletionApproved];

const SPEC_RULES: MergeRules = {
  // `automated` is not one, since an empty one turns automation on.
  groups: ["syncPolicy", "helm", "kustomize", "directory", "jsonnet", "backoff"],
  identities: [["ref"], ["repoURL", "chart", "path"], ["repoURL", "chart"]],
};

/** All that an author has written, without the annotations and finalizers that are the controller's. */
export function toDeclaration({ metadata, spec }: Fields): Declaration {
  const annotations = Object.entries(getFields(metadata, "annotations")).filter(
    ([key]) => !isBookkeeping(key) || REQUESTS.includes(key),
  );
  return {
    spec: getFields(spec) as unknown as Application["spec"],
    labels: getFields(metadata, "labels") as Labels,
    annotations: Object.fromEntries(annotations) as Labels,
    finalizers: getTexts(metadata, "finalizers").filter((each) => !isHookFinalizer(each)),
  };
}

/** The Application with the changes that lead from `view`, which is what an editor was shown of it, to `edited`. */
export function applyEdit(application: Application, view: Declaration, edited: Declaration): Application {
  const { labels = {}, annotations = {}, finalizers = [] } = application.metadata;
  const isRemoved = (each: string): boolean => view.finalizers.includes(each) && !edited.finalizers.includes(each);
  const added = edited.finalizers.filter((each) => !view.finalizers.includes(each));
  const metadata = {
    ...application.metadata,
    labels: mergeEdit(labels, view.labels, edited.labels) as Labels,
    annotations: mergeEdit(annotations, view.annotations, edited.annotations) as Labels,
    finalizers: [...new Set([...finalizers, ...added])].filter((each) => !isRemoved(each)),
  };
  return {
    ...application,
    metadata,
    spec: mergeEdit(application.spec, view.spec, edited.spec, SPEC_RULES) as Application["spec"],
  };
}
