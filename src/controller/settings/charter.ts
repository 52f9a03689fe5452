import type { Application } from "../../application/application.ts";
import { IN_CLUSTER } from "../../application/names.ts";
import { FairleadError } from "../../resource/errors.ts";
import { at, digestOf, listAt, textAt } from "../../resource/json.ts";
import { clusterAt, clustersOf, type KnownCluster, outOfScope } from "./clusters.ts";
import type { Policy, PolicyReading } from "./config.ts";
import { type Data, type Entry, ownerOf, readingOf, SECRET_TYPE } from "./entry.ts";
import { type Permissions, permissionsOf } from "./permissions.ts";
import { type Project, projectNamed } from "./project.ts";
import { type ProjectRepositories, repositoriesOf, type Trust, urlOf } from "./repositories.ts";
import type { Address, Charter, CharterFor } from "./settings.ts";
import { gateOf, type SyncWindow, syncWindowOf } from "./windows.ts";

/** The settings at one moment. Lists are in the order of their names. */
export interface Snapshot extends PolicyReading {
  readonly namespace: string;
  readonly projects: readonly Entry[];
  /** Those with the label of a type. */
  readonly secrets: readonly Entry[];
  readonly trust: Trust;
  /** Of `argocd-cmd-params-cm`. */
  readonly parameters?: Data;
}

/** Gives the way to a cluster, and a value that changes whenever that does. */
export interface Targets<T> {
  targetOf(cluster: KnownCluster, user: string | undefined): { target: T; identity: unknown };
}

/** What all Applications of a project share. */
interface Tenant extends Project {
  readonly permissions: Permissions;
  readonly windows: readonly SyncWindow[];
  readonly repositories: ProjectRepositories;
  readonly clusters: readonly KnownCluster[];
}

/** A project is read when its first Application asks. */
export function chartersOf<T extends Address>(snapshot: Snapshot, connections: Targets<T>): CharterFor<T> {
  const tenants = new Map<string, Tenant>();
  return (application) => {
    const { policy, problem = "" } = snapshot;
    if (!policy) throw new FairleadError("input", problem);
    const name = textAt(application, "spec", "project") || "default";
    const tenant = tenants.get(name) ?? tenantOf(name, snapshot, policy);
    tenants.set(name, tenant);
    checkHome(application.metadata.namespace, tenant, snapshot);
    const notes = [...(problem ? [problem] : []), ...policy.unsupported, ...tenant.unsupported];
    return charterOf(application, tenant, policy, connections, [...notes, ...checkSources(application, tenant)]);
  };
}

export function checkHome(namespace: string, { name, permissions }: Tenant, snapshot: Snapshot): void {
  if (namespace === snapshot.namespace || permissions.takesApplicationsIn(namespace)) return;
  const remedy = `Add it to sourceNamespaces of the AppProject ${name} in ${snapshot.namespace}`;
  refuse(`the project ${name} takes no Applications from the namespace ${namespace}. ${remedy}`);
}

export function tenantOf(name: string, { namespace, projects, secrets, trust }: Snapshot, policy: Policy): Tenant {
  const project = projectNamed(name, projects, policy.globalProjects, namespace);
  const ofType = (type: string) => secrets.filter(({ labels }) => labels[SECRET_TYPE] === type);
  const own = ofType("repository").filter((secret) => ownerOf(secret) === name);
  return readingOf(`The project ${name}`, () => {
    const permissions = permissionsOf(project, own.map(urlOf));
    return {
      ...project,
      permissions,
      windows: project.spec.syncWindows.map(syncWindowOf),
      repositories: repositoriesOf(name, secrets, trust, permissions.againstRepository),
      clusters: clustersOf(name, ofType("cluster")),
    };
  });
}

/** Gives what the repositories' Secrets ask for in vain. */
function checkSources({ spec }: Application, { repositories }: Tenant): string[] {
  const several = listAt(spec, "sources");
  const sources = several.length > 0 ? several : [at(spec, "source")].filter(Boolean);
  const unsupported = sources.flatMap((source, index) => {
    const url = textAt(source, "repoURL");
    if (!url)
      throw new FairleadError("input", `spec.source${several.length > 0 ? `s[${index}]` : ""} needs a repoURL.`);
    refuse(repositories.forbids(url));
    return repositories.unsupportedFor(url);
  });
  return [...new Set(unsupported)];
}

function charterOf<T extends Address>(
  application: Application,
  tenant: Tenant,
  policy: Policy,
  connections: Targets<T>,
  unsupported: readonly string[],
): Charter<T> {
  const { permissions, repositories } = tenant;
  const field = (name: string) => textAt(application, "spec", "destination", name) ?? "";
  const namespace = field("namespace");
  const cluster = clusterAt({ server: field("server"), name: field("name") }, tenant.clusters, tenant.name);
  if (cluster.server === IN_CLUSTER && !policy.allowsInCluster) {
    refuse("the controller's own cluster is ruled out by cluster.inClusterEnabled in argocd-cm");
  }
  refuse(permissions.againstDestination(cluster, namespace) ?? (namespace && outOfScope(cluster, namespace)));
  const user = userFor(tenant, policy, cluster, namespace, application.metadata.namespace);
  const { target, identity } = connections.targetOf(cluster, user);
  const clusters = [cluster.server, cluster.name].filter(Boolean);
  const subject = { applications: [application.metadata.name], namespaces: [namespace], clusters };
  const windows = tenant.windows.filter((window) => window.selects(subject));
  const schedules = windows.map(({ spec }) => spec);
  return {
    digest: digestOf([tenant.digest, repositories.digest, policy.digest, identity, schedules, unsupported]),
    target,
    repositories,
    config: policy.config,
    forbids: (ref) =>
      permissions.againstKind(ref) ??
      (ref.namespace ? permissions.againstDestination(cluster, ref.namespace) : undefined) ??
      outOfScope(cluster, ref.namespace),
    windowAt: gateOf(tenant.name, windows),
    unsupported,
  };
}

/** Whom to impersonate. `home` is the Application's own namespace. */
function userFor(tenant: Tenant, policy: Policy, cluster: KnownCluster, namespace: string, home: string) {
  const account = tenant.permissions.accountFor(cluster.server, namespace);
  if (account) return `system:serviceaccount:${account.includes(":") ? "" : `${namespace || home}:`}${account}`;
  if (policy.requiresAccount || tenant.spec.destinationServiceAccounts.length > 0) {
    const place = `the server ${cluster.server} and the namespace "${namespace}"`;
    refuse(`the project ${tenant.name} has no service account for ${place}. Add one to its destinationServiceAccounts`);
  }
  return undefined;
}

function refuse(clause: string | undefined): void {
  if (clause) throw new FairleadError("input", `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`);
}
