/**
 * The fields and settings of Argo CD 3.6 that are implemented, or that have no bearing on a controller. The rest are in
 * unsupported.ts. What is implemented has its tests with its feature.
 */
const words = (text: string) => text.trim().split(/\s+/);
const all = (names: string, value: unknown) => Object.fromEntries(words(names).map((name) => [name, value]));

const variables = [{ name: "a", value: "1", code: true }];
const target = all("group version kind name namespace labelSelector annotationSelector", "a");
const cluster = { namespace: "a", kubeVersion: "1.34", apiVersions: ["v1"] };

export const SOURCE = {
  ...all("repoURL path targetRevision tagPrefix chart ref name", "a"),
  directory: {
    ...all("recurse disableExtensionFilter", true),
    ...all("include exclude", "*"),
    jsonnet: { extVars: variables, tlas: variables, libs: ["lib"] },
  },
  helm: {
    ...cluster,
    ...all("releaseName values version", "a"),
    ...all("passCredentials ignoreMissingValueFiles skipCrds skipTests skipSchemaValidation", true),
    valueFiles: ["a"],
    valuesObject: {},
    parameters: [{ name: "a", value: "1", forceString: true }],
    fileParameters: [{ name: "a", path: "a" }],
  },
  kustomize: {
    ...cluster,
    ...all("namePrefix nameSuffix", "a"),
    ...all("images components", ["a"]),
    ...all("commonLabels commonAnnotations", { a: "1" }),
    ...all("forceCommonLabels forceCommonAnnotations commonAnnotationsEnvsubst ignoreMissingComponents", true),
    ...all("labelWithoutSelector labelIncludeTemplates", true),
    replicas: [{ name: "a", count: 1 }],
    patches: [{ path: "a", patch: "a", target, options: {} }],
  },
  plugin: {
    name: "a",
    env: [{ name: "a", value: "1" }],
    parameters: [{ name: "a", string: "1", array: ["1"], map: { a: "1" } }],
  },
};

const retry = { limit: 1, refresh: true, backoff: { duration: "1s", factor: 2, maxDuration: "1m" } };
const info = [{ name: "a", value: "1" }];

export const IGNORE_RULE = {
  ...all("group kind name namespace", "a"),
  ...{ jsonPointers: ["/a"], jqPathExpressions: [".a"], managedFieldsManagers: ["a"] },
};

export const APPLICATION = {
  ...{ source: SOURCE, sources: [SOURCE], project: "a", destination: all("server name namespace", "a") },
  ...{ ignoreDifferences: [IGNORE_RULE], revisionHistoryLimit: 1, info },
  syncPolicy: {
    automated: all("prune selfHeal allowEmpty enabled", true),
    syncOptions: [],
    retry,
    managedNamespaceMetadata: { labels: {}, annotations: {} },
  },
};

export const OPERATION = {
  sync: {
    ...{ source: SOURCE, sources: [SOURCE], revision: "a", revisions: ["a"], prune: true, dryRun: true },
    ...{ syncOptions: [], autoHealAttemptsCount: 1, resources: [all("group kind name namespace", "a")] },
    syncStrategy: { apply: { force: true }, hook: { force: true } },
  },
  initiatedBy: { username: "a", automated: true },
  retry,
  info,
};

export const SYNC_OPTIONS = words(`
  Prune=false Prune=confirm Delete=false Delete=confirm PruneLast=true Validate=false Replace=true Replace=false Force=true
  PrunePropagationPolicy=foreground PrunePropagationPolicy=background PrunePropagationPolicy=orphan CreateNamespace=true
  ServerSideApply=true ApplyOutOfSyncOnly=true ApplyOutOfSyncOnly=false RespectIgnoreDifferences=true
  FailOnSharedResource=true SkipDryRunOnMissingResource=true ClientSideApplyMigration=true ClientSideApplyMigration=false`);

const kinds = [{ group: "*", kind: "*" }];

export const PROJECT = {
  ...all("sourceRepos sourceNamespaces", ["*"]),
  ...all("clusterResourceWhitelist clusterResourceBlacklist", [{ group: "a", kind: "A", name: "a" }]),
  ...all("namespaceResourceWhitelist namespaceResourceBlacklist", kinds),
  destinations: [all("server name namespace", "*")],
  permitOnlyProjectScopedClusters: false,
  // `signatureKeys` is the older form of this, and draws a warning beside it.
  sourceIntegrity: {
    git: { policies: [{ repos: [{ url: "*" }], gpg: { mode: "head", keys: ["4AEE18F83AFDEB23"] } }] },
  },
  destinationServiceAccounts: [{ server: "*", namespace: "*", defaultServiceAccount: "a" }],
  syncWindows: [
    {
      ...{ kind: "allow", schedule: "* * * * *", duration: "1h", timeZone: "UTC", description: "a" },
      ...all("applications namespaces clusters", ["*"]),
      ...all("manualSync andOperator syncOverrun", true),
    },
  ],
  // These have no bearing. Roles are for Argo CD's API server, and without `warn` only its page lists orphans.
  description: "a",
  roles: [{ name: "a", description: "a", policies: [], groups: [], jwtTokens: [{ iat: 1, exp: 1, id: "a" }] }],
  orphanedResources: { warn: false, ignore: [all("group kind name", "a")] },
};

const template = {
  metadata: { name: "a", namespace: "a", labels: {}, annotations: {}, finalizers: [] },
  spec: APPLICATION,
};
const selector = { matchLabels: {}, matchExpressions: [{ key: "a", operator: "In", values: ["a"] }] };
const paths = [{ path: "a", exclude: true }];

export const APPLICATION_SET = {
  generators: [
    { selector, list: { elements: [], elementsYaml: "[]", template } },
    { clusters: { selector, values: {}, flatList: true, template } },
    {
      git: {
        ...all("repoURL revision pathParamPrefix", "a"),
        ...{ directories: paths, files: paths, requeueAfterSeconds: 1, values: {}, template },
      },
    },
    { pullRequest: { gitea: all("api owner repo", "a"), filters: [], continueOnRepoNotFoundError: true, template } },
    { scmProvider: { gitlab: all("group topic", "a"), filters: [], cloneProtocol: "ssh", values: {}, template } },
    { plugin: { configMapRef: { name: "a" }, input: { parameters: {} }, requeueAfterSeconds: 1, template } },
    { matrix: { generators: [], template } },
    { merge: { generators: [], mergeKeys: ["a"], template } },
  ],
  ...{ template, templatePatch: "{}", goTemplate: true, goTemplateOptions: ["missingkey=error"] },
  syncPolicy: { preserveResourcesOnDeletion: true, applicationsSync: "sync" },
  strategy: {
    ...{ type: "RollingSync", deletionOrder: "Reverse" },
    rollingSync: { steps: [{ matchExpressions: [{ key: "a", operator: "NotIn", values: ["a"] }], maxUpdate: "10%" }] },
  },
  preservedFields: { annotations: [], labels: [] },
  ignoreApplicationDifferences: [{ name: "a", jsonPointers: [], jqPathExpressions: [] }],
  applyNestedSelectors: true,
};

export interface KeyList {
  /** The manual must name each. */
  readonly implemented: readonly string[];
  /** By the reason, the keys that have no bearing on this controller. A `*` stands for the rest of a key. */
  readonly noBearing: Readonly<Record<string, readonly string[]>>;
}

const API_SERVER =
  "It is for Argo CD's API server or page. Here, Kubernetes RBAC decides who may write an Application.";
const HYDRATOR = "It is for the source hydrator, and an Application that uses that is refused.";
const TUNING = "It tunes Argo CD's own processes, caches or connections, and changes nothing that is deployed.";
const DRY_RUN = "Objects are always compared with the server's dry run, after its defaults and its webhooks.";

export const KEYS: Readonly<Record<string, KeyList>> = {
  "argocd-cm": {
    implemented: words(`
      resource.customizations resource.exclusions resource.inclusions kustomize.buildOptions helm.enable kustomize.enable
      jsonnet.enable helm.valuesFileSchemes timeout.reconciliation globalProjects cluster.inClusterEnabled installationID
      application.sync.impersonation.enabled application.sync.impersonation.enforced`),
    noBearing: {
      [API_SERVER]: words(`
        url additionalUrls statusbadge.* users.* passwordPattern admin.enabled accounts.* dex.* oidc.* ga.* help.* ui.*
        exec.* server.* extension.config* project.links application.links resource.links resource.customLabels
        resource.customizations.actions.* application.allowedNodeLabels
        application.sync.requireOverridePrivilegeForRevisionSync`),
      "The controller publishes no manifest, so no Secret's annotations.": ["resource.sensitive.mask.annotations"],
      "No labels are copied to Events, so there are none to leave out.": ["resource.excludeEventLabelKeys"],
      "Fairlead has its own stamp, and a takeover knows the marks of each method.": [
        "application.resourceTrackingMethod",
      ],
      "Only the kinds that an app declares are watched.": ["resource.respectRBAC"],
      [DRY_RUN]: ["resource.customizations.knownTypeFields.*"],
      [HYDRATOR]: words("commit.author.* sourceHydrator.*"),
      [TUNING]: words(`
        resource.ignoreResourceUpdatesEnabled resource.customizations.ignoreResourceUpdates.* timeout.reconciliation.jitter
        webhook.*`),
    },
  },
  "argocd-cmd-params-cm": {
    implemented: [
      ...words(`
        application.namespaces applicationsetcontroller.namespaces controller.sync.timeout.seconds
        reposerver.enable.git.submodule reposerver.max.combined.directory.manifests.size`),
      ...words(`
        policy enable.policy.override dryrun enable.new.git.file.globbing global.preserved.labels
        global.preserved.annotations allowed.scm.providers enable.scm.providers enable.tokenref.strict.mode`).map(
        (key) => `applicationsetcontroller.${key}`,
      ),
    ],
    noBearing: {
      [API_SERVER]: words("server.* dexserver.*"),
      [HYDRATOR]: words("hydrator.enabled commit.server commitserver.* controller.hydration.processors"),
      [DRY_RUN]: ["controller.diff.server.side"],
      "It tunes the process that sends notifications.": ["notificationscontroller.*"],
      "It trims what a plugin is sent. Here it gets the whole repository, without .git.": ["reposerver.plugin.*"],
      "It is for files that Argo CD's command line uploads.": ["reposerver.streamed.*"],
      "It is for tracing, and otlp.address is flagged.": words(
        "otlp.insecure otlp.headers otlp.attrs otlp.sample.ratio",
      ),
      "RollingSync needs no switch.": ["applicationsetcontroller.enable.progressive.syncs"],
      "It names a file in Argo CD's pod. Here argocd-tls-certs-cm has those certificates.": [
        "applicationsetcontroller.scm.root.ca.path",
      ],
      "Each object's health is always in the status.": ["controller.resource.health.persist"],
      [TUNING]: [
        ...words("repo.server redis.* log.format.timestamp"),
        ...words(`
          repo.* status.processors operation.processors log.* metrics.cache.expiration app.state.cache.expiration
          default.cache.expiration sharding.algorithm kubectl.parallelism.limit k8s* profile.enabled cluster.cache.*
          grpc.*`).map((key) => `controller.${key}`),
        ...words(`
          listen.address metrics.* log.* parallelism.limit disable.* tls.* client.ca.path repo.cache.expiration
          default.cache.expiration git.* enable.builtin.git.config grpc.* profile.enabled`).map(
          (key) => `reposerver.${key}`,
        ),
        ...words(`
          enable.leader.election concurrent.reconciliations.max debug log.* webhook.* status.max.resources.count
          profile.enabled k8s.* grpc.* repo.* enable.github.api.metrics`).map(
          (key) => `applicationsetcontroller.${key}`,
        ),
      ],
    },
  },
  "a repository's Secret": {
    implemented: words(`
      url name project type username password bearerToken sshPrivateKey tlsClientCertData tlsClientCertKey insecure
      insecureIgnoreHostKey insecureOCIForceHttp enableLfs enableOCI proxy noProxy forceHttpBasicAuth githubAppID
      githubAppInstallationID githubAppPrivateKey githubAppEnterpriseBaseUrl`),
    noBearing: {
      [TUNING]: words("depth webhookManifestCacheWarmDisabled"),
      "It goes with an Azure login, which is flagged.": words(`
        azureActiveDirectoryEndpoint azureServicePrincipalClientID azureServicePrincipalTenantID`),
    },
  },
  "a cluster's Secret": {
    implemented: words(`
      name server project namespaces clusterResources config username password bearerToken tlsClientConfig awsAuthConfig
      execProviderConfig disableCompression proxyUrl`),
    noBearing: { "Replicas share out Applications, and not clusters.": ["shard"] },
  },
  annotations: {
    implemented: words(`
      hook hook-delete-policy sync-wave sync-options compare-options ignore-healthcheck ignore-restart-policy refresh
      application-set-refresh skip-reconcile deletion-approved manifest-generate-paths secret-type tracking-id
      installation-id`).map((name) => `argocd.argoproj.io/${name}`),
    noBearing: {
      [API_SERVER]: words(
        "link.argocd.argoproj.io/* argocd.argoproj.io/ignore-default-links argocd.argoproj.io/managed-by-url",
      ),
      [HYDRATOR]: ["argocd.argoproj.io/hydrate*"],
    },
  },
};
