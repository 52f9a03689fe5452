/** The clusters that Secrets register, and which of them a destination names. */
import { FairleadError } from "../../core/errors.ts";
import { withoutCredentials } from "../../source/url.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../api/names.ts";
import {
  compareOwnFirst,
  getSecretProject,
  isOpenTo,
  parseBoolean,
  type SettingsObject,
  type UnsupportedSetting,
} from "./objects.ts";

/** A cluster as a Secret registers it. */
export interface RegisteredCluster {
  readonly server: string;
  /** The cluster's name, and the project that it is for. Either may be empty. */
  readonly name: string;
  readonly project: string;
  /** How messages name it. */
  readonly label: string;
  /** The namespaces that it is limited to. Empty is all of them. */
  readonly namespaces: readonly string[];
  readonly clusterResources: boolean;
  /** The Secret that registers it. The controller's own cluster needs none. */
  readonly secret?: SettingsObject;
  /** What further Secrets say of it, where none of them is for this project. The limits of all of them hold. */
  readonly others?: readonly RegisteredCluster[];
}

export class UnknownClusterError extends FairleadError {}

const OWN: RegisteredCluster = {
  server: IN_CLUSTER,
  name: IN_CLUSTER_NAME,
  project: "",
  label: IN_CLUSTER_NAME,
  namespaces: [],
  clusterResources: true,
};

/**
 * The clusters that a project can see. Of two with the same address, the first wins. The controller's own needs no
 * Secret, so another project's Secret for it cannot be hidden: that would lift its limits.
 */
export function getProjectClusters(project: string, secrets: readonly SettingsObject[]): RegisteredCluster[] {
  const visible = secrets.filter((secret) => isOpenTo(project, secret)).sort(compareOwnFirst);
  const clusters = visible.map(toRegisteredCluster);
  if (clusters.some(({ server }) => server === IN_CLUSTER)) return clusters;
  const [own = OWN, ...others] = secrets
    .filter(({ data }) => normalizeServer(data.server) === IN_CLUSTER)
    .map(toRegisteredCluster);
  return [...clusters, { ...own, others }];
}

export function toRegisteredCluster(secret: SettingsObject): RegisteredCluster {
  const { data } = secret;
  const [server, name] = [normalizeServer(data.server), data.name?.trim() ?? ""];
  const namespaces = data.namespaces?.match(/[^\s,]+/g) ?? [];
  const clusterResources = namespaces.length === 0 || data.clusterResources?.trim() === "true";
  return {
    server,
    name,
    project: getSecretProject(secret),
    label: name || server,
    namespaces,
    clusterResources,
    secret,
  };
}

const AUTO_LABEL = "argocd.argoproj.io/auto-label-cluster-info";

export function findUnsupportedLabels({ secret }: RegisteredCluster): UnsupportedSetting[] {
  if (!secret || !parseBoolean(secret.labels[AUTO_LABEL])) return [];
  const { name } = secret;
  return [{ kind: "Secret", name, message: `The Secret ${name} has the label ${AUTO_LABEL}, which is not supported.` }];
}

function normalizeServer(text = ""): string {
  return withoutCredentials(text.trim()).replace(/\/+$/, "");
}

export function findCluster(
  { server, name }: { readonly server?: string; readonly name?: string },
  clusters: readonly RegisteredCluster[],
  project: string,
): RegisteredCluster {
  if (Boolean(server) === Boolean(name)) {
    throw new FairleadError("input", `spec.destination needs a server or a name${server ? ", and not both" : ""}.`);
  }
  const address = name ? findServerByName(name, clusters) : normalizeServer(server);
  const found = clusters.find((cluster) => cluster.server === address);
  if (found) return found;
  const remedy = "Register it with a Secret that is labelled argocd.argoproj.io/secret-type: cluster";
  throw new UnknownClusterError("input", `The project ${project} knows no cluster ${name || address}. ${remedy}.`);
}

function findServerByName(name: string, clusters: readonly RegisteredCluster[]): string | undefined {
  const named = clusters.filter((cluster) => cluster.secret && cluster.name === name);
  if (new Set(named.map(({ server }) => server)).size <= 1) {
    return named[0]?.server ?? (name === IN_CLUSTER_NAME ? IN_CLUSTER : undefined);
  }
  const secrets = named.map(({ secret }) => secret?.name).join(", ");
  throw new FairleadError(
    "input",
    `Several clusters are named ${name}, by the Secrets ${secrets}. Rename all but one.`,
  );
}

/** Why the cluster's Secret rules out a namespace or, with none, cluster-scoped objects. */
export function checkClusterScope(cluster: RegisteredCluster, namespace: string | undefined): string | undefined {
  return [cluster, ...(cluster.others ?? [])].map((each) => checkSecretScope(each, namespace)).find(Boolean);
}

function checkSecretScope(cluster: RegisteredCluster, namespace: string | undefined): string | undefined {
  const { namespaces, clusterResources, secret, label } = cluster;
  if (namespace ? namespaces.length === 0 || namespaces.includes(namespace) : clusterResources) return undefined;
  const limit = `the Secret ${secret?.name} limits the cluster ${label} to the namespaces ${namespaces.join(", ")}`;
  return namespace ? `${limit}, without ${namespace}` : `${limit}, and does not set clusterResources`;
}
