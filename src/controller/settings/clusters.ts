import { IN_CLUSTER, IN_CLUSTER_NAME } from "../../application/names.ts";
import { FairleadError } from "../../resource/errors.ts";
import { withoutCredentials } from "../../source/render/url.ts";
import { type Entry, isOpenTo, ownerOf, ownFirst } from "./entry.ts";

/** A cluster as a Secret registers it. */
export interface KnownCluster {
  readonly server: string;
  /** These two may be empty. */
  readonly name: string;
  readonly project: string;
  /** How messages name it. */
  readonly label: string;
  /** Empty is all of them. */
  readonly namespaces: readonly string[];
  readonly clusterResources: boolean;
  /** The controller's own cluster needs none. */
  readonly secret?: Entry;
}

export class UnknownClusterError extends FairleadError {}

const OWN: KnownCluster = {
  server: IN_CLUSTER,
  name: IN_CLUSTER_NAME,
  project: "",
  label: IN_CLUSTER_NAME,
  namespaces: [],
  clusterResources: true,
};

/** The clusters that a project can see. Of two with the same address, the first wins. */
export function clustersOf(project: string, secrets: readonly Entry[]): KnownCluster[] {
  const visible = secrets.filter((secret) => isOpenTo(project, secret)).sort(ownFirst);
  return [...visible.map(knownCluster), OWN];
}

export function knownCluster(secret: Entry): KnownCluster {
  const { data } = secret;
  const [server, name] = [serverOf(data.server), data.name?.trim() ?? ""];
  const namespaces = data.namespaces?.match(/[^\s,]+/g) ?? [];
  const clusterResources = namespaces.length === 0 || data.clusterResources?.trim() === "true";
  return { server, name, project: ownerOf(secret), label: name || server, namespaces, clusterResources, secret };
}

function serverOf(text = ""): string {
  return withoutCredentials(text.trim()).replace(/\/+$/, "");
}

export function clusterAt(
  { server, name }: { readonly server?: string; readonly name?: string },
  clusters: readonly KnownCluster[],
  project: string,
): KnownCluster {
  if (Boolean(server) === Boolean(name)) {
    throw new FairleadError("input", `spec.destination needs a server or a name${server ? ", and not both" : ""}.`);
  }
  const address = name ? addressOfName(name, clusters) : serverOf(server);
  const found = clusters.find((cluster) => cluster.server === address);
  if (found) return found;
  const remedy = "Register it with a Secret that is labelled argocd.argoproj.io/secret-type: cluster";
  throw new UnknownClusterError("input", `The project ${project} knows no cluster ${name || address}. ${remedy}.`);
}

function addressOfName(name: string, clusters: readonly KnownCluster[]): string | undefined {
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
export function outOfScope(cluster: KnownCluster, namespace: string | undefined): string | undefined {
  const { namespaces, clusterResources, secret, label } = cluster;
  if (namespace ? namespaces.length === 0 || namespaces.includes(namespace) : clusterResources) return undefined;
  const limit = `the Secret ${secret?.name} limits the cluster ${label} to the namespaces ${namespaces.join(", ")}`;
  return namespace ? `${limit}, without ${namespace}` : `${limit}, and does not set clusterResources`;
}
