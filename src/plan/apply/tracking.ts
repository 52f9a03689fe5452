/** The marks by which Argo CD and Helm know their objects. */
import type { App } from "../../core/app.ts";
import { toRef } from "../../core/identity.ts";
import type { KubeObject, Labels } from "../../core/object.ts";

export const TRACKING_ID = "argocd.argoproj.io/tracking-id";
export const INSTALLATION_ID = "argocd.argoproj.io/installation-id";
const TRACKING_LABELS = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];

/** What Argo CD puts on a hook for as long as its sync needs the result. */
export const HOOK_FINALIZER = "argocd.argoproj.io/hook-finalizer";

export function isAppliedByArgoCd({ metadata }: KubeObject): boolean {
  return (metadata.managedFields ?? []).some(({ manager }) => manager?.startsWith("argocd-"));
}

export function listTrackingLabels({ tracking }: App): string[] {
  return [TRACKING_LABELS, tracking?.label ?? []].flat();
}

/** The names by which Argo CD may know an app's Application. One outside its own namespace has that in its name. */
export function listInstanceNames({ application, tracking }: App): string[] {
  if (!application) return [];
  const namespaces = [application.namespace, tracking?.namespace ?? []].flat();
  return [application.name, ...namespaces.map((namespace) => `${namespace}_${application.name}`)];
}

/** Whether Argo CD counts this very object as one of the Application's. Controllers copy its marks to other objects. */
export function isTrackedByArgoCd(live: KubeObject | undefined, app: App): boolean {
  if (!live) return false;
  const [names, { installation }] = [listInstanceNames(app), app];
  const { annotations = {}, labels = {} } = live.metadata;
  const { group, kind, namespace, name } = toRef(live);
  if (installation?.configuredId && annotations[INSTALLATION_ID] !== installation.configuredId) return false;
  const id = annotations[TRACKING_ID];
  // The ID of a cluster-scoped object has the destination's namespace.
  const isOwnId = (instance: string): boolean =>
    namespace
      ? id === `${instance}:${group}/${kind}:${namespace}/${name}`
      : id?.startsWith(`${instance}:${group}/${kind}:`) === true && id.endsWith(`/${name}`);
  if (id !== undefined) return names.some(isOwnId);
  const isLabelled = listTrackingLabels(app).some((label) => names.includes(labels[label] ?? ""));
  return isLabelled && isAppliedByArgoCd(live);
}

/** An object without Argo CD's marks of ownership, which a takeover removes. */
export function withoutArgoCdTracking(object: KubeObject, app: App): KubeObject {
  const without = (fields: Labels = {}, ...keys: string[]): Labels =>
    Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
  const annotations = without(object.metadata.annotations, TRACKING_ID, INSTALLATION_ID);
  return {
    ...object,
    metadata: { ...object.metadata, annotations, labels: without(object.metadata.labels, ...listTrackingLabels(app)) },
  };
}

interface DeployingTool {
  readonly tool: "Argo CD Application" | "Helm release";
  readonly name: string;
}

/** The Helm release or Argo CD Application that an object says it belongs to. */
export function findDeployingTool({ metadata: { annotations = {} } }: KubeObject): DeployingTool | undefined {
  const application = annotations[TRACKING_ID]?.split(":")[0]?.replace(/^.*_/, "");
  if (application) return { tool: "Argo CD Application", name: application } as const;
  const release = annotations["meta.helm.sh/release-name"];
  return release ? ({ tool: "Helm release", name: release } as const) : undefined;
}
