/** The names that Argo CD and Fairlead give to resources, annotations and finalizers. */
import { type App, isDnsLabel } from "../../core/app.ts";
import { toDigest } from "../../core/json.ts";
import type { Application } from "./application.ts";

const ARGO = { group: "argoproj.io", version: "v1alpha1" } as const;

export const APPLICATIONS = { ...ARGO, kind: "Application", plural: "applications" } as const;
export const APPLICATION_SETS = { ...ARGO, kind: "ApplicationSet", plural: "applicationsets" } as const;
export const PROJECTS = { ...ARGO, kind: "AppProject", plural: "appprojects" } as const;

/** What an Application may call the cluster at `IN_CLUSTER`. */
export const IN_CLUSTER_NAME = "in-cluster";

/** The address of the cluster that the controller itself is connected to. */
export const IN_CLUSTER = "https://kubernetes.default.svc";

/** Where Applications are, unless the user says otherwise. */
export const DEFAULT_NAMESPACE = "fairlead";

/** The field manager of what the controller writes to an Application. */
export const CONTROLLER = "fairlead-controller";

export const ANNOTATIONS = {
  refresh: "argocd.argoproj.io/refresh",
  /** A new value keeps a comparison that is under way from passing for the one that is asked for. */
  refreshTime: "argocd.argoproj.io/refresh-timestamp",
  skipReconcile: "argocd.argoproj.io/skip-reconcile",
  deletionApproved: "argocd.argoproj.io/deletion-approved",
  generatePaths: "argocd.argoproj.io/manifest-generate-paths",
  /** These two go on an ApplicationSet. */
  refreshSet: "argocd.argoproj.io/application-set-refresh",
  allowEmpty: "fairlead.dev/allow-empty",
  /** Which generators of its set an Application came from. */
  generatedBy: "fairlead.dev/generated-by",
  /** A set writes this on an Application that it deletes because its pull request is no longer listed. */
  pullRequestGone: "fairlead.dev/pull-request-gone",
  include: "fairlead.dev/include",
  /** On an AppProject: the kinds that its Applications may name in `include`. */
  allowInclude: "fairlead.dev/allow-include",
  acknowledgeExcluded: "fairlead.dev/acknowledge-excluded",
  adopt: "fairlead.dev/adopt",
  recreate: "fairlead.dev/recreate",
  pruneProtected: "fairlead.dev/prune-protected",
  helmRelease: "fairlead.dev/helm-release",
  reuseValues: "fairlead.dev/reuse-values",
  resetValues: "fairlead.dev/reset-values",
  valuesFrom: "fairlead.dev/values-from",
  timeout: "fairlead.dev/timeout",
  grace: "fairlead.dev/grace",
  patches: "fairlead.dev/patches",
  dependsOn: "fairlead.dev/depends-on",
  soak: "fairlead.dev/soak",
  rollbackOnFailure: "fairlead.dev/rollback-on-failure",
  /** On an ApplicationSet: its rollout starts no further sync. */
  paused: "fairlead.dev/paused",
  /** A set with `RollingSync` writes these two on its Applications, so that they hold when the set has gone. */
  step: "fairlead.dev/step",
  deletionOrder: "fairlead.dev/deletion-order",
  /** The ID of the Terraform or Pulumi resource that manages the Application. */
  instance: "fairlead.dev/instance",
  /** Written by `app adopt` on an original and on its copy, for as long as it holds them. */
  movingTo: "fairlead.dev/moving-to",
  movingFrom: "fairlead.dev/moving-from",
  /** Written by `app adopt` on a copy, and kept: the namespace of its original. */
  movedFrom: "fairlead.dev/moved-from",
  /** Written by the controller, to say which spec the status describes. */
  observed: "fairlead.dev/observed",
  /** Written by the controller, to say how far an Application or a set has followed its repositories. */
  progress: "fairlead.dev/progress",
  /** Written by the controller, to say which revision an Application has passed, and what holds it. */
  rollout: "fairlead.dev/rollout",
  /** Written by the controller, to say which entries of `status.history` are failures or rollbacks. */
  history: "fairlead.dev/history",
  /** Written by the controller: Argo CD's marks of the notifications that were sent, and the outbox of those that wait. */
  notified: "notified.notifications.argoproj.io",
  notifications: "fairlead.dev/notifications",
} as const;

/** The label of the Lease that each replica of the controller holds. */
export const REPLICA_LABEL = "fairlead.dev/replica";

/** The annotation of such a Lease that lists the namespaces which its replica serves. */
export const REPLICA_NAMESPACES = "fairlead.dev/namespaces";

/** The condition of an Application that waits for a Secret or a ConfigMap with its values. */
export const MISSING_VALUES = "MissingValuesWarning";

/** The condition of an Application whose notifications or commit statuses cannot be sent. */
export const NOTIFICATION_WARNING = "NotificationWarning";

export const RESOURCES_FINALIZER = "resources-finalizer.argocd.argoproj.io";

export function isCascading(finalizer: string): boolean {
  return finalizer.split("/")[0] === RESOURCES_FINALIZER;
}

/** Whether it is one that a controller adds for delete hooks. */
export function isHookFinalizer(finalizer: string): boolean {
  return /^(pre|post)-delete-finalizer\.argocd\.argoproj\.io(\/cleanup)?$/.test(finalizer);
}

const HOOK_FINALIZERS = {
  PreDelete: "pre-delete-finalizer.argocd.argoproj.io",
  PostDelete: "post-delete-finalizer.argocd.argoproj.io",
};

/** The finalizers that an Application with delete hooks of these phases is to have, unless it has them already. */
export function withHookFinalizers(
  finalizers: readonly string[] = [],
  phases: readonly string[] = [],
): string[] | undefined {
  const wanted = Object.entries(HOOK_FINALIZERS).flatMap(([phase, name]) => (phases.includes(phase) ? name : []));
  const kept = finalizers.filter((each) => wanted.length > 0 || !isHookFinalizer(each));
  const added = wanted.filter((each) => !kept.includes(each));
  return added.length > 0 || kept.length < finalizers.length ? [...kept, ...added] : undefined;
}

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const BOOKKEEPING: readonly string[] = [
  ...[ANNOTATIONS.refresh, ANNOTATIONS.refreshTime, ANNOTATIONS.deletionApproved, ANNOTATIONS.observed],
  ...[ANNOTATIONS.instance, ANNOTATIONS.movedFrom],
  ...[ANNOTATIONS.progress, ANNOTATIONS.rollout, ANNOTATIONS.history],
  ...[ANNOTATIONS.notified, ANNOTATIONS.notifications],
  LAST_APPLIED,
];

/** Whether an annotation is one that others write in the course of their work, and that no author means to declare. */
export function isBookkeeping(annotation: string): boolean {
  return BOOKKEEPING.includes(annotation);
}

/** The engine's app for an Application. Its name is made a label, as an Application's may be longer and have dots. */
export function toApp({ metadata: { name, namespace } }: Application, destination = "", isElsewhere = false): App {
  const label = isDnsLabel(name) ? name : `${name.replaceAll(".", "-").slice(0, 52)}-${toDigest(name).slice(0, 10)}`;
  return { name: label, namespace: destination, application: { name, namespace, isElsewhere } };
}

/** The finalizers of an Application that are not the controller's to act on. */
export function getForeignFinalizers(finalizers: readonly string[] = []): string[] {
  return finalizers.filter((each) => !isCascading(each) && !isHookFinalizer(each));
}
