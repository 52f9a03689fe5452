/**
 * The messages of Argo CD's API, as far as they are served. A field is `NUMBER NAME:TYPE`, with the name that it has in
 * JSON, and a string needs no type.
 *
 * - `TYPE[]` is a list, and `TYPE{}` a map from strings.
 * - `...TYPE` is a message whose fields JSON has in its parent.
 * - `NAME!` is kept even when it is false, 0 or empty, because that differs from its absence.
 * - `@VERSION` is the first version of Argo CD to have a field that users write.
 */

const KUBERNETES = {
  ObjectMeta: `1 name, 2 generateName, 3 namespace, 5 uid, 6 resourceVersion, 7 generation:int, 8 creationTimestamp:time,
    9 deletionTimestamp:time, 11 labels:string{}, 12 annotations:string{}, 13 ownerReferences:OwnerReference[],
    14 finalizers:string[]`,
  OwnerReference: "1 kind, 3 name, 4 uid, 5 apiVersion, 6 controller:bool, 7 blockOwnerDeletion:bool",
  ListMeta: "2 resourceVersion",
};

const SPEC = {
  Application: "1 metadata:ObjectMeta, 2 spec:Spec, 3 status:Status, 4 operation:Operation",
  Spec: `1 source:Source, 2 destination!:Destination, 3 project, 4 syncPolicy:SyncPolicy,
    5 ignoreDifferences:IgnoreRule[], 6 info:Pair[], 7 revisionHistoryLimit!:int, 8 sources:Source[] @2.6`,
  Destination: "1 server, 2 namespace, 3 name",
  IgnoreRule: `1 group, 2 kind!, 3 name, 4 namespace, 5 jsonPointers:string[], 6 jqPathExpressions:string[],
    7 managedFieldsManagers:string[]`,
  Pair: "1 name!, 2 value!",
  SyncPolicy: `1 automated!:Automated, 2 syncOptions:string[], 3 retry!:Retry,
    4 managedNamespaceMetadata!:NamespaceMetadata @2.6`,
  Automated: "1 prune:bool, 2 selfHeal:bool, 3 allowEmpty:bool, 4 enabled!:bool @3.1",
  Retry: "1 limit:int, 2 backoff:Backoff, 3 refresh:bool @3.2",
  Backoff: "1 duration, 2 factor!:int, 3 maxDuration",
  NamespaceMetadata: "1 labels:string{}, 2 annotations:string{}",

  Source: `1 repoURL, 2 path, 4 targetRevision, 7 helm:Helm, 8 kustomize:Kustomize, 10 directory:Directory,
    11 plugin!:Plugin, 12 chart, 13 ref @2.6, 14 name @2.14, 15 tagPrefix @3.5`,
  Helm: `1 valueFiles:string[], 2 parameters:HelmParameter[], 3 releaseName, 4 values, 5 fileParameters:HelmFile[],
    6 version, 7 passCredentials:bool, 8 ignoreMissingValueFiles:bool, 9 skipCrds:bool, 10 valuesObject:json @2.8,
    11 namespace @2.13, 12 kubeVersion @2.13, 13 apiVersions:string[] @2.13, 14 skipTests:bool @2.14,
    15 skipSchemaValidation:bool @2.14`,
  HelmParameter: "1 name, 2 value, 3 forceString:bool",
  HelmFile: "1 name, 2 path",
  Kustomize: `1 namePrefix, 2 nameSuffix, 3 images:string[], 4 commonLabels:string{}, 5 version,
    6 commonAnnotations:string{}, 7 forceCommonLabels:bool, 8 forceCommonAnnotations:bool, 9 namespace @2.7,
    10 commonAnnotationsEnvsubst:bool @2.7, 11 replicas:Replica[] @2.7, 12 patches:Patch[] @2.9,
    13 components:string[] @2.10, 14 labelWithoutSelector:bool @2.11, 15 kubeVersion @2.13,
    16 apiVersions:string[] @2.13, 17 ignoreMissingComponents:bool @3.0, 18 labelIncludeTemplates:bool @3.0`,
  Replica: "1 name, 2 count!:intOrString",
  Patch: "1 path, 2 patch, 3 target!:PatchTarget, 4 options:bool{}",
  PatchTarget: "1 ...ResourceId, 2 annotationSelector, 3 labelSelector",
  ResourceId: "1 ...GroupVersionKind, 2 name, 3 namespace",
  GroupVersionKind: "1 group, 2 version, 3 kind",
  Directory: "1 recurse:bool, 2 jsonnet:Jsonnet, 3 exclude, 4 include, 5 disableExtensionFilter:bool @3.6",
  Jsonnet: "1 extVars:JsonnetVariable[], 2 tlas:JsonnetVariable[], 3 libs:string[]",
  JsonnetVariable: "1 name!, 2 value!, 3 code:bool",
  Plugin: "1 name, 2 env:Pair[], 3 parameters:PluginParameter[] @2.6",
  PluginParameter: "1 name, 3 ...OptionalMap, 4 ...OptionalArray, 5 string!",
  OptionalMap: "1 map!:string{}",
  OptionalArray: "1 array!:string[]",
};

const STATUS = {
  Status: `1 resources:ResourceStatus[], 2 sync:SyncStatus, 3 health:Health, 4 history:History[],
    5 conditions:Condition[], 6 reconciledAt:time, 7 operationState:OperationState, 9 sourceType, 10 summary:Summary,
    11 resourceHealthSource, 12 sourceTypes:string[], 13 controllerNamespace`,
  ResourceStatus: `1 group, 2 version, 3 kind, 4 namespace, 5 name, 6 status, 7 health:Health, 8 hook:bool,
    9 requiresPruning:bool, 10 syncWave:int, 11 requiresDeletionConfirmation:bool`,
  Health: "1 status, 2 message, 3 lastTransitionTime:time",
  SyncStatus: "1 status, 2 comparedTo:ComparedTo, 3 revision, 4 revisions:string[]",
  ComparedTo: "1 source:Source, 2 destination:Destination, 3 sources:Source[], 4 ignoreDifferences:IgnoreRule[]",
  History: `2 revision, 4 deployedAt:time, 5 id:int, 6 source:Source, 7 deployStartedAt:time, 8 sources:Source[],
    9 revisions:string[], 10 initiatedBy:Initiator`,
  Initiator: "1 username, 2 automated:bool",
  Condition: "1 type, 2 message, 3 lastTransitionTime:time",
  Summary: "1 externalURLs:string[], 2 images:string[], 3 isAppOfApps:bool",
  OperationState: `1 operation:Operation, 2 phase, 3 message, 4 syncResult:SyncResult, 6 startedAt:time,
    7 finishedAt:time, 8 retryCount:int`,
  Operation: "1 sync:SyncOperation, 2 initiatedBy:Initiator, 3 info:Pair[], 4 retry:Retry",
  SyncOperation: `1 revision, 2 prune:bool, 3 dryRun:bool, 4 syncStrategy:Strategy, 6 resources:SyncResource[],
    7 source:Source, 8 manifests:string[], 9 syncOptions:string[], 10 sources:Source[], 11 revisions:string[],
    12 autoHealAttemptsCount:int`,
  Strategy: "1 apply!:ApplyStrategy, 2 hook:HookStrategy",
  ApplyStrategy: "1 force:bool",
  HookStrategy: "1 ...ApplyStrategy",
  SyncResource: "1 group, 2 kind, 3 name, 4 namespace",
  SyncResult: `1 resources:ResourceResult[], 2 revision, 3 source:Source, 4 sources:Source[], 5 revisions:string[],
    6 managedNamespaceMetadata:NamespaceMetadata`,
  ResourceResult: `1 group, 2 version, 3 kind, 4 namespace, 5 name, 6 status, 7 message, 8 hookType, 9 hookPhase,
    10 syncPhase, 11 images:string[]`,
};

const APPLICATION_SERVICE = {
  ApplicationQuery: `1 name, 2 refresh, 3 projects:string[], 4 resourceVersion, 5 selector, 6 repo, 7 appNamespace,
    8 project:string[]`,
  ApplicationList: "1 metadata:ListMeta, 2 items:Application[]",
  WatchEvent: "1 type, 2 application:Application",
  CreateRequest: "1 application:Application, 2 upsert:bool, 3 validate!:bool",
  UpdateRequest: "1 application:Application, 2 validate!:bool, 3 project",
  UpdateSpecRequest: "1 name, 2 spec:Spec, 3 validate!:bool, 4 appNamespace, 5 project",
  DeleteRequest: "1 name, 2 cascade!:bool, 3 propagationPolicy, 4 appNamespace, 5 project",
  SyncRequest: `1 name, 2 revision, 3 dryRun:bool, 4 prune:bool, 5 strategy:Strategy, 7 resources:SyncResource[],
    8 manifests:string[], 9 infos:Pair[], 10 retryStrategy:Retry, 11 syncOptions!:SyncOptions, 12 appNamespace,
    13 project, 14 sourcePositions:int[], 15 revisions:string[]`,
  SyncOptions: "1 items:string[]",
  RollbackRequest: "1 name, 2 id!:int, 3 dryRun:bool, 4 prune:bool, 6 appNamespace, 7 project",
  TerminateRequest: "1 name, 2 appNamespace, 3 project",
  ManifestQuery: `1 name, 2 revision, 3 appNamespace, 4 project, 5 sourcePositions:int[], 6 revisions:string[],
    7 noCache:bool`,
  Manifests: "1 manifests:string[], 4 revision",
  ResourcesQuery: "1 applicationName, 2 namespace, 3 name, 4 version, 5 group, 6 kind, 7 appNamespace, 8 project",
  ManagedResources: "1 items:ResourceDiff[]",
  ResourceDiff: `1 group, 2 kind, 3 namespace, 4 name, 5 targetState, 6 liveState, 7 diff, 8 hook:bool,
    9 normalizedLiveState, 10 predictedLiveState, 11 resourceVersion, 12 modified:bool`,
  DiffQuery: "1 appName, 2 appNamespace, 3 project, 4 liveResources:ResourceDiff[], 5 targetManifests:string[]",
  Diff: "1 items:ResourceDiff[], 2 modified:bool",
  Tree: "1 nodes:ResourceNode[]",
  ResourceNode: "1 ...ResourceRef, 2 parentRefs:ResourceRef[], 5 resourceVersion, 7 health:Health, 8 createdAt:time",
  ResourceRef: "1 group, 2 version, 3 kind, 4 namespace, 5 name, 6 uid",
  LogsQuery: `1 name, 2 namespace, 3 podName, 4 container, 5 sinceSeconds:int, 6 sinceTime:time, 7 tailLines:int,
    8 follow:bool, 9 untilTime, 10 filter, 11 kind, 12 group, 13 resourceName, 14 previous:bool, 15 appNamespace,
    16 project, 17 matchCase:bool`,
  LogEntry: "1 content, 2 timeStamp:time, 3 last:bool, 4 timeStampStr, 5 podName",
};

const OTHER_SERVICES = {
  Empty: "",
  Version: "1 Version, 14 ExtraBuildInfo",
  Login: "1 username, 2 password, 3 token",
  Session: "1 token",
  UserInfo: "1 loggedIn:bool, 2 username, 3 iss, 4 groups:string[]",
  Settings: `1 url, 3 oidcConfig:OidcConfig, 4 appLabelKey, 8 kustomizeOptions:KustomizeOptions,
    11 userLoginsDisabled:bool, 18 trackingMethod, 23 controllerNamespace, 24 appsInAnyNamespaceEnabled:bool`,
  OidcConfig: `1 name, 2 issuer, 3 clientID, 4 cliClientID, 5 scopes:string[], 6 idTokenClaims:Claim{},
    7 enablePKCEAuthentication:bool`,
  Claim: "1 essential:bool, 2 value, 3 values:string[]",
  KustomizeOptions: "1 BuildOptions",
  ProjectQuery: "1 name",
  DetailedProject: "2 project:Project",
  Project: "1 metadata:ObjectMeta, 2 spec:ProjectSpec",
  ProjectSpec: `1 sourceRepos:string[], 2 destinations:Destination[], 3 description, 4 roles:Role[],
    5 clusterResourceWhitelist:KindRule[], 6 namespaceResourceBlacklist:KindRule[], 7 orphanedResources:Orphans,
    8 syncWindows:SyncWindow[], 9 namespaceResourceWhitelist:KindRule[], 10 signatureKeys:SignatureKey[],
    11 clusterResourceBlacklist:KindRule[], 12 sourceNamespaces:string[], 13 permitOnlyProjectScopedClusters:bool,
    14 destinationServiceAccounts:DestinationAccount[]`,
  Role: "1 name, 2 description, 3 policies:string[], 4 jwtTokens:RoleToken[], 5 groups:string[]",
  RoleToken: "1 iat:int, 2 exp:int, 3 id",
  KindRule: "1 group, 2 kind, 3 name",
  Orphans: "1 warn:bool, 2 ignore:KindRule[]",
  SyncWindow: `1 kind, 2 schedule, 3 duration, 4 applications:string[], 5 namespaces:string[], 6 clusters:string[],
    7 manualSync:bool, 8 timeZone, 9 andOperator:bool, 10 description, 11 syncOverrun:bool`,
  SignatureKey: "1 keyID",
  DestinationAccount: "1 server, 2 namespace, 3 defaultServiceAccount",
  ClusterQuery: "1 server, 2 name",
  Cluster: "1 server, 2 name, 8 info:ClusterInfo",
  ClusterInfo: "2 serverVersion, 5 apiVersions:string[]",
};

/** The wire forms of the types that JSON has as one value. */
const WRAPPERS = {
  time: "1 seconds:int, 2 nanos:int",
  json: "1 raw",
  intOrString: "1 type:int, 2 intVal:int, 3 strVal",
};

export const MESSAGES = { ...KUBERNETES, ...SPEC, ...STATUS, ...APPLICATION_SERVICE, ...OTHER_SERVICES, ...WRAPPERS };

export type MessageName = keyof typeof MESSAGES;
