/** Works out, from the settings at one moment, what an Application is given and held to. */

import { FairleadError } from "../../core/errors.ts";
import { getIn, getList, getText, toDigest } from "../../core/json.ts";
import type { Labels } from "../../core/object.ts";
import { type Application, toInstanceName } from "../api/application.ts";
import { ANNOTATIONS, IN_CLUSTER } from "../api/names.ts";
import { compileSourceIntegrity, type SourceIntegrity } from "../integrity/policy.ts";
import {
  checkClusterScope,
  findCluster,
  findUnsupportedLabels,
  getProjectClusters,
  type RegisteredCluster,
} from "./clusters.ts";
import type { ArgoCdConfig, ArgoCdConfigState } from "./config.ts";
import type { InstallationState } from "./installation.ts";
import {
  blameObject,
  getSecretProject,
  parseBoolean,
  SECRET_TYPE,
  type SettingsData,
  type SettingsObject,
  splitList,
  type UnsupportedSetting,
} from "./objects.ts";
import { checkParameters, PARAMETERS, parseRepoLimits, parseSyncTimeout } from "./parameters.ts";
import {
  type AppProject,
  BUILT_IN_DEFAULT,
  compileGlobOrRegExp,
  compilePermissions,
  findProject,
  type ProjectPermissions,
} from "./projects.ts";
import { createRepoAccess, getSecretUrl, type ProjectRepositories } from "./repositories.ts";
import type { TrustStore } from "./repository-secret.ts";
import { type ProjectKeys, selectProjectKeys } from "./sops-keys.ts";
import type { ClusterAddress, ControllerSettings, ProjectContext, ProjectResolver } from "./types.ts";
import { findUnsupportedKeys, PARAMETER_RULES } from "./unsupported.ts";
import { combineWindows, parseSyncWindow, type SyncWindow } from "./windows.ts";

/** The settings at one moment. Lists are in the order of their names. */
export interface SettingsSnapshot extends ArgoCdConfigState {
  readonly namespace: string;
  readonly projects: readonly SettingsObject[];
  /** The Secrets that have the label of a type. */
  readonly secrets: readonly SettingsObject[];
  /** The Secrets with keys for SOPS. */
  readonly sopsSecrets?: readonly SettingsObject[];
  readonly trust: TrustStore;
  /** The data of `argocd-cmd-params-cm`. */
  readonly parameters?: SettingsData;
  /** The data of `argocd-gpg-keys-cm`. */
  readonly gpgKeys?: SettingsData;
  /** Absent where there is no controller, as in `check`. */
  readonly installation?: InstallationState;
}

/** Gives the connection to a cluster, and a value that changes whenever that does. */
export interface ClusterConnector<T> {
  connect(cluster: RegisteredCluster, user: string | undefined): { target: T; identity: unknown };
}

/** What all Applications of a project share. */
interface CompiledProject extends AppProject {
  readonly permissions: ProjectPermissions;
  readonly windows: readonly SyncWindow[];
  readonly repositories: ProjectRepositories;
  readonly integrity: SourceIntegrity;
  readonly sopsKeys: ProjectKeys;
  readonly clusters: readonly RegisteredCluster[];
}

/** Creates the resolver for one snapshot. A project is compiled when its first Application asks. */
export function createProjectResolver<T extends ClusterAddress>(
  snapshot: SettingsSnapshot,
  connections: ClusterConnector<T>,
  onUnsupported?: (setting: UnsupportedSetting) => void,
): ProjectResolver<T> {
  const compiledByName = new Map<string, CompiledProject>();
  const unsupportedParameters = findUnsupportedKeys(PARAMETERS, snapshot.parameters ?? {}, PARAMETER_RULES);
  return (application) => {
    const { argoCdConfig, problem = "" } = snapshot;
    if (!argoCdConfig) throw new FairleadError("input", problem);
    const name = getText(application, "spec", "project") || "default";
    const compiled = compiledByName.get(name) ?? compileProject(name, snapshot, argoCdConfig);
    compiledByName.set(name, compiled);
    checkSourceNamespace(application.metadata.namespace, compiled, snapshot);
    const ofSources = checkSources(application, compiled, snapshot);
    const field = (key: string) => getText(application, "spec", "destination", key);
    const cluster = findCluster({ server: field("server"), name: field("name") }, compiled.clusters, name);
    const settings = [...compiled.unsupported, ...ofSources, ...findUnsupportedLabels(cluster)];
    const notes = [
      ...(problem ? [problem] : []),
      ...[...argoCdConfig.unsupported, ...unsupportedParameters, ...settings].map(({ message }) => message),
    ];
    const context = buildProjectContext(application, compiled, cluster, argoCdConfig, connections, [...new Set(notes)]);
    for (const setting of settings) onUnsupported?.(setting);
    const shared = {
      instanceName: toInstanceName(application.metadata, snapshot.namespace),
      limits: { ...argoCdConfig.limits, ...parseRepoLimits(snapshot.parameters) },
      trackingLabel: argoCdConfig.trackingLabel,
      installation: snapshot.installation && {
        id: snapshot.installation.id,
        configuredId: argoCdConfig.installationId,
      },
    };
    const digest = toDigest([context.digest, shared]);
    return { ...context, ...shared, digest, syncTimeout: parseSyncTimeout(snapshot.parameters) };
  };
}

/** Whether these annotations have `skip-reconcile`, in any of the spellings of truth that Argo CD takes. */
export function skipsReconcile(annotations: Labels = {}): boolean {
  return parseBoolean(annotations[ANNOTATIONS.skipReconcile]) === true;
}

/** Creates the test of whether an Application, or the Secret of its cluster, says that it is not to be reconciled. */
export function createPauseTest({ secrets }: SettingsSnapshot): ControllerSettings["isPaused"] {
  const clusters = secrets.filter(({ labels }) => labels[SECRET_TYPE] === "cluster");
  const hasPausedCluster = clusters.some(({ annotations }) => skipsReconcile(annotations));
  return ({ metadata, spec }) => {
    if (skipsReconcile(metadata.annotations)) return true;
    if (!hasPausedCluster) return false;
    const [server, name] = ["server", "name"].map((field) => getText(spec, "destination", field));
    const project = getText(spec, "project") || "default";
    try {
      return skipsReconcile(
        findCluster({ server, name }, getProjectClusters(project, clusters), project).secret?.annotations,
      );
    } catch (error) {
      if (error instanceof FairleadError) return false;
      throw error;
    }
  };
}

/** Why a list of namespaces rules one out, as a clause. A blank list leaves it to the controller's own flag. */
export function checkListedNamespace(
  key: "application.namespaces" | "applicationsetcontroller.namespaces",
  namespace: string,
  parameters: SettingsData = {},
): string | undefined {
  const patterns = splitList(parameters[key]);
  const isListed = blameObject(`${key} in ${PARAMETERS}`, () =>
    patterns.some((each) => compileGlobOrRegExp(each)(namespace)),
  );
  return patterns.length === 0 || isListed
    ? undefined
    : `the namespace ${namespace} is not among ${key} in ${PARAMETERS}`;
}

export function checkSourceNamespace(
  namespace: string,
  { name, permissions }: CompiledProject,
  snapshot: SettingsSnapshot,
): void {
  if (namespace === snapshot.namespace) return;
  refuse(checkListedNamespace("application.namespaces", namespace, snapshot.parameters));
  if (permissions.isSourceNamespace(namespace)) return;
  const remedy = `Add it to sourceNamespaces of the AppProject ${name} in ${snapshot.namespace}`;
  refuse(`the project ${name} takes no Applications from the namespace ${namespace}. ${remedy}`);
}

export function compileProject(
  name: string,
  { namespace, projects, secrets, sopsSecrets, trust, gpgKeys, installation }: SettingsSnapshot,
  argoCdConfig: ArgoCdConfig,
): CompiledProject {
  const entries = installation?.hadDefaultProject ? projects : [...projects, BUILT_IN_DEFAULT];
  const project = findProject(name, entries, argoCdConfig.globalProjects, namespace);
  const ofType = (type: string) => secrets.filter(({ labels }) => labels[SECRET_TYPE] === type);
  const own = ofType("repository").filter((secret) => getSecretProject(secret) === name);
  return blameObject(`The project ${name}`, () => {
    const permissions = compilePermissions(project, own.map(getSecretUrl));
    return {
      ...project,
      permissions,
      windows: project.spec.syncWindows.map(parseSyncWindow),
      repositories: createRepoAccess(name, secrets, trust, permissions),
      sopsKeys: selectProjectKeys(name, sopsSecrets),
      integrity: compileSourceIntegrity(name, project.spec, gpgKeys),
      clusters: getProjectClusters(name, ofType("cluster")),
    };
  });
}

/**
 * Throws if the project forbids a source. Otherwise it gives what the repositories' Secrets ask for that is not
 * supported.
 */
function checkSources(
  { spec }: Application,
  { repositories }: CompiledProject,
  { parameters }: SettingsSnapshot,
): UnsupportedSetting[] {
  const several = getList(spec, "sources");
  const sources = several.length > 0 ? several : [getIn(spec, "source")].filter(Boolean);
  return sources.flatMap((source, index) => {
    const url = getText(source, "repoURL");
    if (!url)
      throw new FairleadError("input", `spec.source${several.length > 0 ? `s[${index}]` : ""} needs a repoURL.`);
    refuse(repositories.forbids(url));
    if (/^\s*oci:\/\//i.test(url)) refuse(checkParameters("an oci:// source", parameters));
    return repositories.unsupportedFor(url);
  });
}

function buildProjectContext<T extends ClusterAddress>(
  application: Application,
  compiled: CompiledProject,
  cluster: RegisteredCluster,
  argoCdConfig: ArgoCdConfig,
  connections: ClusterConnector<T>,
  unsupported: readonly string[],
): Omit<ProjectContext<T>, "limits"> {
  const { permissions, repositories, integrity, sopsKeys } = compiled;
  const namespace = getText(application, "spec", "destination", "namespace") ?? "";
  if (cluster.server === IN_CLUSTER && !argoCdConfig.allowsInCluster) {
    refuse("the controller's own cluster is ruled out by cluster.inClusterEnabled in argocd-cm");
  }
  refuse(permissions.checkDestination(cluster, namespace) ?? (namespace && checkClusterScope(cluster, namespace)));
  const user = chooseServiceAccount(compiled, argoCdConfig, cluster, namespace, application.metadata.namespace);
  const { target, identity } = connections.connect(cluster, user);
  const clusters = [cluster.server, cluster.name].filter(Boolean);
  const windowTarget = { applications: [application.metadata.name], namespaces: [namespace], clusters };
  const windows = compiled.windows.filter((window) => window.selects(windowTarget));
  const schedules = windows.map(({ spec }) => spec);
  const connection = [identity, cluster.others?.map(({ secret }) => secret?.digest)];
  const rules = [compiled.digest, repositories.digest, integrity.digest, sopsKeys.digest];
  return {
    digest: toDigest([rules, argoCdConfig.digest, connection, schedules, unsupported]),
    target,
    repositories,
    findCommitStatusTarget: repositories.findCommitStatusTarget,
    integrity,
    sopsKeys,
    config: argoCdConfig.config,
    includableKinds: compiled.includableKinds,
    forbids: (ref) =>
      permissions.checkKind(ref) ??
      (ref.namespace ? permissions.checkDestination(cluster, ref.namespace) : undefined) ??
      checkClusterScope(cluster, ref.namespace),
    allowsNamespace: (namespace) =>
      !permissions.checkDestination(cluster, namespace) && !checkClusterScope(cluster, namespace),
    windowAt: combineWindows(compiled.name, windows),
    unsupported,
  };
}

/** The user to impersonate. `appNamespace` is the Application's own namespace. */
function chooseServiceAccount(
  compiled: CompiledProject,
  argoCdConfig: ArgoCdConfig,
  cluster: RegisteredCluster,
  namespace: string,
  appNamespace: string,
) {
  const account = compiled.permissions.findAccount(cluster.server, namespace);
  if (account) return `system:serviceaccount:${account.includes(":") ? "" : `${namespace || appNamespace}:`}${account}`;
  if (argoCdConfig.requiresAccount || compiled.spec.destinationServiceAccounts.length > 0) {
    const place = `the server ${cluster.server} and the namespace "${namespace}"`;
    refuse(
      `the project ${compiled.name} has no service account for ${place}. Add one to its destinationServiceAccounts`,
    );
  }
  return undefined;
}

export function refuse(clause: string | undefined): void {
  if (clause) throw new FairleadError("input", `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`);
}
