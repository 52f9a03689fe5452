/** Each field and setting of Argo CD 3.6 that Fairlead does not implement, with the objects that ask for it. */
import { IN_CLUSTER } from "../../../src/argo/api/names.ts";
import { mergePatch } from "../../../src/core/json.ts";
import type { KubeObject } from "../../../src/core/object.ts";
import { typedSecret } from "../../controller/settings/fixtures.ts";
import { configMap, object, withMetadata } from "../../support/objects.ts";

export interface UnsupportedCase {
  /** What `check` and the status must both say. */
  readonly name: string;
  /** A refused one does not run. A flagged one runs, with a warning. */
  readonly outcome: "refused" | "flagged";
  /** The Application or the set whose status tells of it, as a patch to one that works. */
  readonly subject?: object;
  readonly isSet?: boolean;
  readonly settings?: (repoURL: string) => KubeObject[];
}

/** What the repository holds. */
export const FILES = {
  "plain/all.yaml": configMap("plain"),
  "client-side/all.yaml": withMetadata(
    { annotations: { "argocd.argoproj.io/sync-options": "ServerSideApply=false" } },
    configMap("client-side"),
  ),
};

const argo = (kind: string, name: string, spec: object) => object("argoproj.io/v1alpha1", kind, name, { spec });

export function buildSubject(
  { subject = {}, isSet }: UnsupportedCase,
  name: string,
  repoURL: string,
  namespace: string,
) {
  const source = { repoURL, path: "plain", targetRevision: "main" };
  const spec = { project: "default", source, destination: { server: IN_CLUSTER, namespace } };
  const generators = [{ git: { repoURL, revision: "main", directories: [{ path: "plain" }] } }];
  const set = { generators, template: { metadata: { name }, spec } };
  return mergePatch(isSet ? argo("ApplicationSet", name, set) : argo("Application", name, spec), subject) as KubeObject;
}

type Outcome = UnsupportedCase["outcome"];
const PARAMETERS = "argocd-cmd-params-cm";

const inSpec = (name: string, outcome: Outcome, spec: object): UnsupportedCase => ({
  name,
  outcome,
  subject: { spec },
});
const inSet = (name: string, spec: object): UnsupportedCase => ({ ...inSpec(name, "refused", spec), isSet: true });
const inProject = (name: string, outcome: Outcome, spec: object, annotations = {}): UnsupportedCase => ({
  ...inSpec(name, outcome, { project: "asking" }),
  settings: () => {
    const open = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
    return [withMetadata({ annotations }, argo("AppProject", "asking", { ...open, ...spec }))];
  },
});
const inConfigMap = (map: string, data: Record<string, string>, more: Partial<UnsupportedCase> = {}) =>
  Object.entries(data).map(
    ([name, value]): UnsupportedCase => ({
      name,
      outcome: "flagged",
      settings: () => [configMap(map, { [name]: value })],
      ...more,
    }),
  );

const SUBSCRIPTION = "recipients.argocd-notifications.argoproj.io";
const AUTO_LABEL = "argocd.argoproj.io/auto-label-cluster-info";

export const UNSUPPORTED: readonly UnsupportedCase[] = [
  inSpec("spec.sourceHydrator", "refused", { sourceHydrator: { drySource: {}, syncSource: {} } }),
  inSpec("kustomize.version", "flagged", { source: { kustomize: { version: "v3.5.4" } } }),
  inSpec("ServerSideApply=false", "flagged", { syncPolicy: { syncOptions: ["ServerSideApply=false"] } }),
  inSpec("ServerSideApply=false", "flagged", { source: { path: "client-side" } }),
  { name: "manifests", outcome: "refused", subject: { operation: { sync: { manifests: ["{}"] } } } },
  ...[SUBSCRIPTION, "argocd.argoproj.io/client-side-apply-migration-manager"].map(
    (name): UnsupportedCase => ({ name, outcome: "flagged", subject: { metadata: { annotations: { [name]: "a" } } } }),
  ),

  inProject("orphanedResources.warn", "flagged", { orphanedResources: { warn: true } }),
  inProject(SUBSCRIPTION, "flagged", {}, { [SUBSCRIPTION]: "a" }),

  inSet("clusterDecisionResource", { generators: [{ clusterDecisionResource: {} }] }),
  ...["bitbucket", "bitbucketServer", "azuredevops"].map((name) =>
    inSet(name, { generators: [{ pullRequest: { [name]: {} } }] }),
  ),
  ...["azureDevOps", "awsCodeCommit"].map((name) => inSet(name, { generators: [{ scmProvider: { [name]: {} } }] })),

  ...inConfigMap("argocd-cm", {
    repositories: "[]",
    "helm.repositories": "[]",
    "repository.credentials": "[]",
    configManagementPlugins: "[]",
    "kustomize.path.v3.9.1": "/tools/kustomize",
    "kustomize.version.v3.9.1": "/tools/kustomize",
    "kustomize.buildOptions.v3.9.1": "--enable-helm",
    "resource.includeEventLabelKeys": "team",
    "resource.compareoptions": "ignoreAggregatedRoles: true\nignoreResourceStatusField: none",
    "timeout.hard.reconciliation": "1h",
    "helm.valuesFileSchemes": "https, s3",
  }),
  ...inConfigMap(PARAMETERS, {
    "controller.metrics.application.labels": "team",
    "controller.metrics.application.conditions": "SyncError",
    "controller.metrics.cluster.labels": "region",
    "controller.self.heal.timeout.seconds": "60",
    "controller.self.heal.backoff.timeout.seconds": "60",
    "controller.self.heal.backoff.factor": "10",
    "controller.self.heal.backoff.cap.seconds": "60",
    "controller.sync.wave.delay.seconds": "30",
    "applicationsetcontroller.requeue.after": "1h",
    "otlp.address": "collector.invalid:4317",
    "reposerver.allow.oob.symlinks": "true",
  }),
  ...inConfigMap(
    PARAMETERS,
    { "reposerver.oci.layer.media.types": "application/x-tar", "reposerver.oci.manifest.max.extracted.size": "1M" },
    { outcome: "refused", subject: { spec: { source: { repoURL: "oci://127.0.0.1:1/web", path: "." } } } },
  ),
  ...inConfigMap(
    PARAMETERS,
    { "applicationsetcontroller.enable.git.submodule": "false", "reposerver.include.hidden.directories": "true" },
    { outcome: "refused", isSet: true },
  ),

  ...["gcpServiceAccountKey", "useAzureWorkloadIdentity", "azureServicePrincipalClientSecret"].map(
    (name): UnsupportedCase => ({
      name,
      outcome: "flagged",
      settings: (url) => [typedSecret("repository", "asking", { url, [name]: "true" })],
    }),
  ),
  {
    name: AUTO_LABEL,
    outcome: "flagged",
    settings: () => {
      const secret = typedSecret("cluster", "asking", { server: IN_CLUSTER });
      return [withMetadata({ labels: { ...secret.metadata.labels, [AUTO_LABEL]: "true" } }, secret)];
    },
  },
];
